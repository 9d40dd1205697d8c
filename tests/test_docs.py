"""The manual's examples run and print what it shows, and its links lead somewhere."""

import re
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest

import catmodel
from analysis.studies.scaling_recovery import disparity, simulate_sessions
from catmodel._experiment.designs.displays import DISPLAYS
from catmodel._experiment.designs.kinds import KINDS
from catmodel._experiment.designs.pages import Consent, Form, Item
from catmodel._experiment.designs.presentation import (
    Monitor,
    ResponseSettings,
    Scanner,
    Timing,
    Wording,
)
from tests.helpers import ROOT, write
from tests.lab_designs import timed
from tests.manual import DOCS, examples, follow, is_shown_truly, run_commands
from tests.reports import undrawn

pytestmark = pytest.mark.usefixtures("in_tmp")
WITH_PDFS = ("guides/first-steps.md", "guides/figures.md")


def followed(page):
    """The variables that its Python leaves. Each figure is drawn, but most only for the page."""
    names = {"__name__": "reader"}
    with nullcontext() if page in WITH_PDFS else undrawn("pdf"):
        outputs = list(follow(page, names))
    for shown, printed in outputs:
        assert is_shown_truly(shown, printed), f"{page} shows\n{shown}\nbut this printed\n{printed}"
    return names


def text_of(path):
    return Path(path).read_text(encoding="utf-8")


def test_a_wrong_output_is_noticed():
    assert is_shown_truly("...\nIts lead is\n5.2, ...", "A wins.\nIts lead is 5.2, by BIC.\n")
    assert not is_shown_truly("...\nIts lead is 5.3, ...", "A wins.\nIts lead is 5.2, by BIC.\n")
    assert not is_shown_truly("A wins.", "A wins.\nIts lead is 5.2, by BIC.\n")


def test_every_page_that_shows_output_is_followed():
    pages = [page for page in DOCS.rglob("*.md") if 'title="Output"' in text_of(page)]
    tested = re.findall(r'followed\("(.*?)"\)', text_of(__file__))
    assert pages and {page.relative_to(DOCS).as_posix() for page in pages} <= set(tested)


def test_first_steps():
    followed("guides/first-steps.md")
    listed = re.findall(r"^\| `(\w+(?:\.\w+|/))` \|", text_of(DOCS / "guides/first-steps.md"), re.M)
    assert len(listed) == 5 and all(Path("results", name).exists() for name in listed)


def test_plan_a_study():
    followed("guides/plan-a-study.md")
    assert "Simulated data" in text_of("power/report.html")
    assert len(catmodel.load_results("rehearsal").evidence) == 6


def test_run_an_experiment():
    followed("guides/run-an-experiment.md")
    rows = catmodel.read_trials("pilot.csv").frame
    edible = rows.loc[rows["category"] == "yes", ["attr_size", "attr_striped"]].drop_duplicates()
    assert sorted(edible.values.tolist()) == [[3, False], [4, False]]


def test_your_own_data():
    followed("guides/your-own-data.md")
    columns = ["trial", "attr_size", "attr_colour", "response", "feedback"]
    assert catmodel.read_trials("trials.csv").frame[columns].head(4).values.tolist() == [
        [1, 2, "red", "B", True],
        [2, 8, "blue", "B", True],
        [3, 3, "blue", "", True],
        [4, 7, "red", "B", False],
    ]
    assert "CHOOSE" in text_of("draft.toml")


def test_fit_and_compare():
    followed("guides/fit-and-compare.md")
    variant = catmodel.load_results("variant")
    free = variant.parameters.query("note != 'fixed'")["parameter"]
    assert set(free) == {"scale", "background", "lapse"}
    assert variant.manifest["models"]["gcm-nw"]["bounds"]["scale"] == "1 to 30"


def test_trust_a_fit():
    followed("guides/trust-a-fit.md")
    named = re.findall(r"^\| ([^|]+) \|", text_of(DOCS / "guides/trust-a-fit.md"), re.M)[1:]
    sections = re.findall("<h2>(.*)</h2>", text_of("results/report.html"))
    assert len(named) == 6 and set(named) <= set(sections)


def test_the_guide_to_effects(shared_data):
    trials = catmodel.load_dataset("aliens", source=shared_data / "aliens")
    catmodel.write_trials(trials, "aliens.csv")
    followed("guides/test-an-effect.md")


def test_published_analysis():
    followed("guides/published.md")


def test_phenomena_guide():
    followed("guides/phenomena.md")


def test_evidence_page():
    followed("reference/evidence.md")
    compared = (catmodel.compare(catmodel.load_results(name)) for name in ("results", "by-bic"))
    assert [each.ranking["model"][0] for each in compared] == ["gcm-mw", "rule"]


def test_posteriors_page():
    followed("reference/posteriors.md")


def test_write_a_model(in_tmp, monkeypatch, caplog):
    monkeypatch.syspath_prepend(in_tmp)
    names = followed("guides/write-a-model.md")
    assert catmodel.check_model(names["Delta"]) is None
    assert "could be fitted faster" not in caplog.text


def test_python_guide():
    names = followed("guides/python.md")
    assert names["weights"].iloc[-1].idxmax() == "weight_a"
    saved = catmodel.load_results("results")
    assert saved.fits["bic"].tolist() == names["results"].fits["bic"].tolist()


def test_regressors_guide():
    timed("weather-fmri", "001", model="alcove")
    told = followed("guides/regressors.md")["events"].query("trial_type == 'feedback'")
    errors = pd.read_csv("signals.csv")["prediction_error"][:50]
    assert list(told["prediction_error"]) == pytest.approx(list(errors))
    assert told["onset"].iloc[-1] == 420 - 12 - 1
    page = text_of(DOCS / "guides/regressors.md")
    classes = [getattr(catmodel.models, name) for name in catmodel.models.__all__]
    assert [name for model in classes for name in model.signals if f"`{name}" not in page] == []


def test_from_rated_pairs_the_true_places_and_the_true_model_are_found():
    simulate_sessions(Path("data"), 10)
    followed("guides/scaling.md")
    assert disparity(pd.read_csv("mds.csv")) < 0.05
    assert text_of("mds.html").count("<use ") == 30
    options = "--models gcm,gcm-nw,prototype --out results --no-report --jobs 1"
    run_commands(f"catmodel fit data --stimuli mds.csv {options}")
    results = catmodel.load_results("results")
    assert catmodel.compare(results).ranking["model"][0] == "gcm"
    assert set(results.trials.metadata.attributes) == {"spiky", "blue"}


def test_figures_guide():
    followed("guides/figures.md")
    assert {"attr_size", "attr_shade", "human"} <= set(pd.read_csv("figure-1.csv"))


def test_trial_table_page():
    followed("reference/trial-table.md")
    table = catmodel.read_trials("study.csv")
    assert (len(table.frame), table.notes) == (4, ())
    scored = catmodel.predict("kinds.csv", "guess").groupby("trial")["scored"].any()
    assert scored.to_dict() == {1: False, 2: False, 3: False, 5: True}


def test_designs_page():
    followed("reference/designs.md")
    parts = examples("reference/designs.md", "toml") + examples("reference/screens.md", "toml")
    design = write("design.toml", "\n".join(parts))
    rows = catmodel.simulate(design, "gcm-sw", participants=2).frame
    assert rows["condition"].value_counts().to_dict() == {"unhurried": 168, "speeded": 168}
    page = text_of(catmodel.preview(design).path)
    assert "unhurried" in page and "speeded" in page


def test_scanner_page():
    first = (
        examples(f"reference/{name}.md", "toml")[0] for name in ("designs", "scanner", "screens")
    )
    summary = catmodel.preview(write("design.toml", "\n".join(first))).summary
    assert summary[1] == "In the phase scanning, runs 1 and 2 each take 222 s and 148 volumes."
    page = text_of(DOCS / "reference/scanner.md")
    assert [name for name in Scanner.model_fields if f"`{name}`" not in page] == []


def test_the_design_pages_list_every_feature_and_key():
    pages = (DOCS / f"reference/{name}.md" for name in ("designs", "trials", "screens", "forms"))
    text = "".join(map(text_of, pages))
    features = [name for display in DISPLAYS.values() for name in display.offers]
    parts = [
        *DISPLAYS.values(),
        Monitor,
        ResponseSettings,
        Timing,
        Wording,
        Consent,
        Form,
        Item,
        *KINDS.values(),
    ]
    keys = [name for part in parts for name in part.model_fields]
    assert [name for name in [*features, *keys, *KINDS] if f"`{name}`" not in text] == []


def test_kinds_of_trial_and_forms_pages():
    followed("reference/trials.md")
    parts = examples("reference/trials.md", "toml") + examples("reference/forms.md", "toml")
    design = write("whole.toml", "\n".join(parts))
    page = text_of(catmodel.preview(design).path)
    assert all(words in page for words in ("Consent", "Debriefing", "with a sound"))
    rows = catmodel.simulate(design, "gcm-sw", participants=1).frame
    assert rows["trial_kind"].value_counts().to_dict() == {
        "observation": 12,
        "classification": 20,
        "rating": 20,
        "recognition": 8,
    }


def test_equipment_page():
    followed("reference/equipment.md")
    assert list(catmodel.list_sessions("sketch").table["status"]) == ["complete"]
    with catmodel.open_session("five-four", 8, data_dir="varied") as session:
        for trial in session:
            session.record(trial.categories["category"] or "A", rt=0.8)
    assert list(catmodel.list_sessions("varied").table["flags"]) == [""]
    design = catmodel.new_design("overlap", "marked.toml")
    write(design, text_of(design) + "\n" + examples("reference/equipment.md", "toml")[0])
    assert catmodel.preview(design).summary == catmodel.preview("overlap").summary


def test_the_model_pages_name_every_parameter_and_setting():
    pages = "".join(text_of(DOCS / f"reference/{it}.md") for it in ("models", "rivals", "bounds"))
    pages += "".join(map(text_of, DOCS.glob("reference/models/*.md")))
    classes = [getattr(catmodel.models, name) for name in catmodel.models.__all__]
    names = {name for model in classes for name in [*model.parameters, *model.settings]}
    assert [name for name in names if not re.search(rf"`(--set )?{name}[`=]", pages)] == []


def test_the_pages_of_single_models():
    followed("reference/models/rational.md")
    followed("reference/models/diva.md")
    followed("reference/models/exit.md")
    followed("reference/models/atrium.md")
    followed("reference/models/covis.md")


def test_bounds_page():
    followed("reference/bounds.md")
    page = text_of("bounds/report.html")
    assert "<h2>Decision bounds</h2>" in page and "its last block alone" in page
    assert len(pd.read_csv("bounds/figures/strategies.csv")) == 6
    assert list(catmodel.load_results("blocks").fits["block"][:5]) == [1, 2, 3, 4, 5]


def test_own_models_page():
    names = followed("reference/own-models.md")
    assert catmodel.check_model(names["Linear"], fixed={"slope": 1}) is None
    page = text_of(DOCS / "reference/own-models.md")
    fields = [f"task.{name}" for name in catmodel.Task._fields]
    fields += [f"trial.{name}" for name in catmodel.Trial._fields]
    declarations = [name for name in vars(catmodel.Model) if not name.startswith("_")]
    assert [name for name in fields + declarations if f"`{name}" not in page] == []


def test_simulation_page():
    followed("reference/simulation.md")
    pilot, again = (catmodel.read_trials(name).frame for name in ("pilot.csv", "same-trials.csv"))
    assert list(pilot["participant"].unique()) == [f"sim-00{n}" for n in range(1, 9)]
    assert ({*pilot["simulated"]}, {*again["simulated"]}) == ({"gcm-mw"}, {"gcm-sw"})
    sequence = ["participant", "trial", "question", "category", *pilot.filter(like="attr_")]
    pd.testing.assert_frame_equal(again[sequence], pilot[sequence])
    assert (again["response"] != pilot["response"]).any()
    written = pd.read_csv("probabilities.csv")
    expected = catmodel.predict("pilot.csv", "gcm-sw", fixed={"scale": 10})
    assert written["probability"].tolist() == pytest.approx(expected["probability"].tolist())
    totals = written.groupby(["participant", "trial", "question"])["probability"].sum()
    assert totals.tolist() == pytest.approx([1] * len(pilot))
    assert set(pd.read_csv("new-design.csv")["values_from"]) == set(pilot["participant"])


def test_many_fits_page():
    catmodel.write_trials(catmodel.simulate("five-four", "gcm-sw", participants=2), "study.csv")
    followed("reference/many-fits.md")
    fits = catmodel.load_results("all-three").fits
    assert list(fits["model"]) == ["gcm-sw", "gcm-mw", "guess"] * 2


def test_fitting_page():
    followed("reference/fitting.md")
    results = catmodel.load_results("planned")
    assert list(results.fits["model"]) == ["gcm-mw", "mw with gamma"] * 3
    assert results.manifest["models"]["mw with gamma"]["bounds"]["gamma"] == "0.5 to 5"


def test_estimators_page():
    model = followed("reference/estimators.md")["model"]
    assert [weights[1].argmax() for weights in model.weights_] == [0, 1]


def test_links_outside_the_site_lead_to_files_and_headings():
    """`mkdocs build --strict` checks those inside it."""
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("[a-z]*/README.md")]
    pages += [ROOT / "analysis" / "findings.md"]
    for page in pages:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text_of(page)):
            path = page.parent / target if target else page
            assert path.exists(), f"{page}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", text_of(path), re.MULTILINE)
                anchors = [heading.lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page}: {anchor}"
