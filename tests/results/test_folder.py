import hashlib
import json

import pandas as pd
import pytest
from matplotlib.figure import Figure

import catmodel
from tests.helpers import SMALL, refusal, write

pytestmark = pytest.mark.usefixtures("in_tmp")
TABLES = ["fits", "parameters", "predictions", "scores", "scores_without_exclusions"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_results_read_back_whole(in_tmp):
    text = SMALL.replace("A", "NA").replace("B", "=1+1")
    results = catmodel.fit(catmodel.read_trials(write("t.csv", text), confirmed=["option NA"]))
    catmodel.save_results(results, "deep/out", report=False)
    again = catmodel.load_results("deep/out")
    for name in TABLES:
        pd.testing.assert_frame_equal(
            getattr(again, name), getattr(results, name), check_dtype=False, check_exact=True
        )
    pd.testing.assert_frame_equal(again.trials.frame, results.trials.frame)
    assert again.manifest == results.manifest
    assert ",=1+1" not in (in_tmp / "deep/out/predictions.csv").read_text()


def test_the_manifest_is_enough_to_repeat_the_analysis(study, in_tmp):
    catmodel.write_trials(study, "study.csv")
    plan = {"exclude": [{"reason": "ill", "participants": "sim-001"}]}
    first = catmodel.fit(
        "study.csv",
        "gcm-sw",
        by="all",
        fixed={"r": 1, "bias.q1": [0.4, 0.6]},
        free=["lapse"],
        plan=plan,
    )
    catmodel.save_results(first, "out", report=False)
    manifest = json.loads((in_tmp / "out/manifest.json").read_text())

    pd.testing.assert_frame_equal(
        catmodel.fit("out/trials.csv", plan=manifest["plan"]).fits, first.fits
    )
    [source] = manifest["inputs"]
    assert source["sha256"] == hashlib.sha256((in_tmp / "study.csv").read_bytes()).hexdigest()
    assert source["origin"]["simulation"]["seed"] == 0
    assert manifest["simulated"] == ["gcm-mw"]
    assert manifest["versions"]["pandas"] == pd.__version__


def test_earlier_results_are_replaced_only_on_request_and_users_files_stay(results, in_tmp):
    out = in_tmp / "out"
    catmodel.save_results(catmodel.fit(write("t.csv", SMALL)), out, report=False)
    write(out / "notes.txt", "mine")
    write(out / "report.html", "mine too")
    before = contents(out)
    assert "pass --overwrite" in refusal(catmodel.save_results, results, out)
    assert contents(out) == before

    catmodel.save_results(results, out, report=False, overwrite=True)
    assert len(catmodel.load_results(out).fits) == 12
    assert (out / "notes.txt").read_text() == "mine"
    assert (out / "report.html").read_text() == "mine too"


def test_a_figures_numbers_do_not_replace_the_data(in_tmp):
    results = catmodel.fit(write("t.csv", SMALL), "guess")
    message = refusal(catmodel.figure, results, "learning-curves", "t.pdf", overwrite=True)
    assert "t.csv already exists, and holds something else" in message
    assert contents(in_tmp) == {"t.csv": SMALL.encode()}


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("data", "holds other files than results"),
        ("data/t.csv", "cannot be made a folder"),
        ("data/t.csv/out", "cannot be made a folder"),
        (".", "holds the working folder"),
    ],
)
def test_what_is_no_results_folder_is_never_replaced(results, in_tmp, folder, message):
    (in_tmp / "data").mkdir()
    write("data/t.csv", SMALL)
    assert message in refusal(catmodel.save_results, results, folder, overwrite=True)
    assert contents(in_tmp / "data") == {"t.csv": SMALL.encode()}


def fail_with(error):
    """It strikes when part of the report, the first figure's numbers, has been written."""

    def savefig(*arguments, **options):
        raise error

    return savefig


def test_an_interrupted_save_leaves_the_old_folder_as_it_was(results, in_tmp, monkeypatch):
    catmodel.save_results(results, "out", report=False)
    before = contents(in_tmp / "out")
    monkeypatch.setattr(Figure, "savefig", fail_with(KeyboardInterrupt()))
    for folder in ("out", "new"):
        with pytest.raises(KeyboardInterrupt):
            catmodel.save_results(results, folder, overwrite=True)
    assert [path.name for path in in_tmp.iterdir()] == ["out"]
    assert contents(in_tmp / "out") == before


def test_a_failed_report_does_not_cost_the_fits(results, in_tmp, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", fail_with(RuntimeError()))
    with pytest.raises(RuntimeError, match="the fits are saved in out"):
        catmodel.save_results(results, "out")
    assert len(catmodel.load_results("out").fits) == 12
    assert not {"report.html", "figures"} & {path.name for path in (in_tmp / "out").iterdir()}


def test_a_changed_table_or_a_newer_format_is_refused(results, in_tmp):
    assert "holds no results" in refusal(catmodel.load_results, in_tmp)
    catmodel.save_results(results, "out", report=False)
    scores, manifest = in_tmp / "out/scores.csv", in_tmp / "out/manifest.json"
    write(scores, scores.read_text().replace(",", ";"))
    assert "scores.csv is missing or was changed" in refusal(catmodel.write_report, "out")
    write(manifest, json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "Upgrade catmodel" in refusal(catmodel.load_results, "out")
