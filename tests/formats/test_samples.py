"""Files from every released format open whole, and mean what they meant."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import catmodel
from tests.helpers import PANDAS_3, SMALL, frame_of, sequence
from tests.lab_designs import planned, record, sit
from tests.released_screens import hash_as_released
from tests.reports import undrawn

V1 = Path(__file__).parent / "v1"
INFERENCE_TABLES = (
    "predictive_checks held_out held_out_without_exclusions shrunken_parameters "
    "group_parameters condition_differences"
).split()


@pytest.fixture(autouse=True)
def _in_a_copy(in_tmp):
    shutil.copytree(V1, in_tmp, dirs_exist_ok=True)


def test_trial_table_keeps_every_cell_and_declaration():
    table = catmodel.read_trials("trials.csv")
    assert (len(table.frame), table.notes) == (40, ())
    assert set(table.frame["category"]) == {"+", "-", "NA", "=B", "Ç"}
    catmodel.write_trials(table, "again.csv")
    old, new = (frame_of(Path(it).read_text("utf-8-sig")) for it in ("trials.csv", "again.csv"))
    pd.testing.assert_frame_equal(new[old.columns], old)
    old, new = (json.loads(Path(it).read_bytes()) for it in ("trials.json", "again.json"))
    assert [new[key] for key in ("attributes", "questions")] == [
        old["attributes"],
        old["questions"],
    ]


def test_predictions_keep_their_columns_and_values():
    stored = pd.read_csv("predictions.csv", keep_default_na=False)
    made = catmodel.predict("trials.csv", "gcm-mw", fixed={"scale": 8})
    numbers = ["probability", *stored.filter(like="weight_")]
    assert set(stored) <= set(made)
    pd.testing.assert_frame_equal(made[numbers], stored[numbers], rtol=1e-9)


def test_design_gives_the_same_trials():
    learner = {"scale": 8, "background": 0.1}
    again = catmodel.simulate("design.toml", "gcm-mw", participants=2, seed=3, fixed=learner)
    stored = catmodel.read_trials("trials.csv").frame
    pd.testing.assert_frame_equal(again.frame[stored.columns], stored, check_dtype=PANDAS_3)
    page = catmodel.preview("design.toml").path.read_text(encoding="utf-8")
    assert all(f"→ {option} <small>" in page for option in ["NA", "=B", "Ç"])


@pytest.mark.parametrize("source", ["file", "manifest"])
def test_plan_gives_the_stored_results(source):
    stored = catmodel.load_results("results")
    plan = "plan.toml" if source == "file" else stored.manifest["plan"]
    again = catmodel.fit("trials.csv", plan=plan)
    assert list(again.fits["model"]) == ["gcm-sw", "mw, no bias"] * 2
    assert list(again.fits["n_responses"]) == list(stored.fits["n_responses"]) == [18] * 4
    assert (again.fits["log_likelihood"] > stored.fits["log_likelihood"] - 0.01).all()


def test_import_map_gives_the_stored_table():
    again = catmodel.import_trials("import/raw", "import/map.toml").trials
    stored = catmodel.read_trials("import/trials.csv")
    pd.testing.assert_frame_equal(again.frame[stored.frame.columns], stored.frame)
    assert (again.metadata.attributes, again.metadata.options) == (
        stored.metadata.attributes,
        stored.metadata.options,
    )


@undrawn("pdf")
def test_results_give_a_report():
    assert "warming up" in catmodel.write_report("results").read_text(encoding="utf-8")
    assert len(catmodel.load_results("results").predictions) == 196


@undrawn("pdf")
def test_results_with_every_inference_open_whole_and_give_a_report():
    stored = catmodel.load_results("inference")
    again = catmodel.fit(stored.trials, plan=stored.manifest["plan"])
    for name in INFERENCE_TABLES:
        old, new = getattr(stored, name), getattr(again, name)
        if name == "predictive_checks":  # that check is newer than the sample
            new = new.query("check != 'stage of learning'").reset_index(drop=True)
        assert len(old) == len(pd.read_csv(f"inference/{name}.csv")) > 0
        texts = old.select_dtypes(exclude=["float", "bool"]).drop(columns="note", errors="ignore")
        pd.testing.assert_frame_equal(new[texts.columns], texts, check_dtype=PANDAS_3)
    page = catmodel.write_report("inference").read_text(encoding="utf-8")
    assert "9 training trials" in page
    assert "<h2>Recovery</h2>" in page
    assert "<h2>Power</h2>" in page


@undrawn()
def test_a_recovery_is_left_out_once_the_fits_are_replaced():
    catmodel.save_results(catmodel.fit(frame_of(SMALL), "guess"), "inference", overwrite=True)
    assert "<h2>Recovery</h2>" not in Path("inference/report.html").read_text(encoding="utf-8")
    assert not Path("inference/held_out.csv").exists()
    assert "Recovery study" in catmodel.write_report("inference/recovery").read_text("utf-8")


def test_sessions_are_listed_and_fitted():
    found = catmodel.list_sessions("sessions")
    assert list(found.table["status"]) == ["complete", "running or cut off"]
    assert (list(found.table["trials"]), found.problems) == ([13, 3], ())
    assert list(catmodel.fit("sessions", ["gcm-nw"]).fits["n_responses"]) == [20, 6]


def test_an_unfinished_session_resumes():
    before = Path("sessions/002.csv").read_bytes()
    pilot = record("002", "sessions")["autopilot"]
    path = sit("design.toml", "002", "sessions", resume=True, autopilot=pilot)
    assert path.read_bytes().startswith(before)
    assert list(planned(path)["stimulus"])[-2:] == ["new1", "new2"]


def test_built_in_designs_keep_their_sequences():
    """A session of a built-in design may be resumed after an upgrade."""
    stored = json.loads(Path("built_in.json").read_text())
    for name, expected in stored.items():
        assert hash_as_released(name) == expected["design_sha256"]
        last = sequence(name).filter(like="attr_").iloc[-1]
        assert last.tolist() == pytest.approx(expected["last_stimulus"])


def test_parameters_saved_without_a_condition_get_that_of_their_fit():
    assert "condition" not in pd.read_csv("inference/parameters.csv")
    results = catmodel.load_results("inference")
    conditions = dict(zip(results.fits["fit"], results.fits["condition"], strict=True))
    for table in (results.parameters, results.shrunken_parameters):
        assert list(table["condition"]) == [conditions[fit] for fit in table["fit"]]


@undrawn()
def test_results_from_before_nodes_could_be_chosen_say_and_play_what_they_used():
    page = catmodel.write_report("rivals").read_text("utf-8")
    assert "nodes = all" in page and "tests = all" in page
    results = catmodel.load_results("rivals")
    for model, stored in results.predictions.groupby("model"):
        again = catmodel.predict(results.trials, model, fitted=results)
        assert list(again["probability"]) == pytest.approx(list(stored["probability"]))
    stored = results.predictions.query("model == 'alcove'")["probability"]
    assert (
        abs(catmodel.predict(results.trials, "alcove")["probability"] - stored.array).max() > 0.05
    )
