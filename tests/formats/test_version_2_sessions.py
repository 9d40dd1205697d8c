"""Sessions with forms, days and a lab's own columns open whole, and an unfinished one resumes."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import catmodel
from tests.lab_designs import logged, planned, record, sit

DESIGN = "data/every_step.toml"


@pytest.fixture(autouse=True)
def _in_a_copy(in_tmp):
    shutil.copytree(Path(__file__).parent / "v2" / "sessions", in_tmp / "data")


def test_they_are_listed_and_fitted():
    found = catmodel.list_sessions("data")
    assert found.problems == ()
    assert found.table[["participant", "day", "status", "trials"]].values.tolist() == [
        ["001", 1, "complete", 12],
        ["001", 2, "complete", 12],
        ["002", 1, "running or cut off", 5],
    ]
    assert found.participants.iloc[0].to_dict() == logged("participants").iloc[0].to_dict()
    assert list(catmodel.fit("data", "guess").fits["n_responses"]) == [4, 1]
    frame = catmodel.read_trials("data/001.csv").frame
    assert list(frame["pupil"].astype(float)) == list(frame["trial"] / 2)


def test_an_unfinished_one_is_named_beside_a_finished_file_of_the_same_name():
    Path("other").mkdir()
    for suffix in ("csv", "json"):
        shutil.copy(f"data/001.{suffix}", f"other/002.{suffix}")
    warnings = catmodel.read_trials(["data/002.csv", "other"]).warnings
    assert any("1 session did not finish: 002.csv" in warning for warning in warnings)


def test_an_unfinished_one_resumes_on_its_sequence():
    before, had = Path("data/002.csv").read_bytes(), record("002")
    path = sit(DESIGN, "002", resume=True, autopilot=had["autopilot"], own_columns=["pupil"])

    assert path.read_bytes().startswith(before)
    pd.testing.assert_frame_equal(planned(path), planned(sit(DESIGN, "002", "fresh")))
    now = record("002")
    assert (now["ending"], now["sittings"][0]) == ("complete", had["sittings"][0])
    for key in ("answers", "consented", "assignment", "columns"):
        assert now[key] == had[key]
