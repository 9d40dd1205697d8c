"""Folders as labs keep them, and runs that turn up twice."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import catmodel
from tests.helpers import SMALL, as_people, command_in_process, frame_of, refusal, write

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.fixture
def person(study):
    rows = as_people(study).frame.query("participant == 'sim-001'")
    return rows.assign(participant="007", rt=np.random.default_rng(0).uniform(0.4, 3, len(rows)))


def test_only_the_tables_of_a_mixed_folder_are_fitted(in_tmp):
    catmodel.write_trials(frame_of(SMALL), "data/a.csv")
    frame_of(SMALL).assign(participant="b").to_excel("data/b.xlsx", index=False)
    write("data/c.txt", SMALL.replace("007", "c").replace(",", "\t"), "utf-16")
    assert command_in_process("fit", "data", "--no-report", "--out", "data/results").returncode == 0
    assert (
        command_in_process("predict", "data", "--model", "gcm-sw", "--out", "data/p.csv").returncode
        == 0
    )
    shutil.copytree("data/results", "data", dirs_exist_ok=True)
    for name, text in {
        "~$b.xlsx": "lock",
        ".~lock.a.csv#": "lock",
        "._a.csv": "\0\5\26",
        "a.log": "0.1\tEXP\tstarted",
        "a.psydat": "pickle",
        "log.csv": "participant,date,notes\n007,Monday,late, but fine\n",
        "stimuli.csv": "stimulus,attr_size,category\ns1,1,A\n",
        "empty.csv": "",
        "log.json": "[]",
        "notes.txt": "Each participant did every trial; see the category list.",
    }.items():
        write(f"data/{name}", text)

    done = command_in_process("fit", "data", "--no-report", "--out", "again")

    assert "Passed over, as not trial tables: empty.csv, evidence.csv" in done.stderr
    assert "exclusions.csv, fits.csv" in done.stderr
    results = catmodel.load_results("again")
    assert [it["name"] for it in results.manifest["inputs"]] == ["a.csv", "b.xlsx", "c.txt"]
    assert results.fits.equals(catmodel.load_results("data/results").fits)
    assert len(catmodel.read_trials("again").frame) == 12


def test_a_table_with_a_misnamed_column_is_refused_and_not_passed_over():
    write("a.csv", SMALL)
    write("b.csv", SMALL.replace("participant", "subject"))
    assert "b.csv has no column 'participant'" in refusal(catmodel.read_trials, ".")


def test_a_folder_of_exports_points_to_import():
    write("1_study.csv", "participant,corrAns,key_resp.keys,\n1,f,f,\n")
    assert "use catmodel import. Passed over: 1_study.csv" in refusal(catmodel.read_trials, ".")


def test_a_file_named_beside_its_folder_is_caught():
    tables = [".", write("a.csv", SMALL)]
    assert "If the same run is given twice" in refusal(catmodel.read_trials, tables)


@pytest.mark.parametrize(
    ("copy", "evidence"),
    [
        (lambda rows: rows.assign(participant="new", rt=rows["rt"].round(8)), "reaction times"),
        (lambda rows: rows.head(60).assign(participant="backup"), "reaction times"),
        (lambda rows: rows.assign(participant="7", rt=None), "trials and responses"),
    ],
)
def test_a_run_under_another_name_in_another_file_is_refused(person, copy, evidence):
    person.to_csv("a.csv", index=False)
    copy(person).sample(frac=1, random_state=0).to_csv("b.csv", index=False)
    message = refusal(catmodel.read_trials, Path())
    assert message.startswith("The same run is given twice: '007' in a.csv and")
    assert evidence in message


def test_what_may_be_a_copy_gets_a_warning(person):
    untimed = person.drop(columns="rt")
    [warning] = catmodel.read_trials([untimed, untimed.assign(participant="x")]).warnings
    assert "'007' and 'x' have the same trials and responses" in warning
    [warning] = catmodel.read_trials([person, untimed.head(30).assign(participant="7")]).warnings
    assert "'007' and '7' are read as different participants" in warning


def test_rows_pasted_twice_and_feedback_that_means_correct_get_warnings(person):
    again = person.assign(trial=person["trial"] + 96)
    [warning] = catmodel.read_trials([person, again]).warnings
    assert "reaction times recur for 007" in warning
    misread = person.assign(feedback=person["response"] == person["category"])
    assert "just where the response is correct" in catmodel.read_trials(misread).warnings[0]


def test_flawless_people_on_one_sequence_are_not_copies(person):
    flawless = person.drop(columns="rt").assign(response=person["category"])
    assert catmodel.read_trials([flawless, flawless.assign(participant="x")]).warnings == ()
