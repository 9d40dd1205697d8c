"""The real command, in a process of its own where that matters."""

import json
import signal
import subprocess
import sys
import time
from glob import glob

import pandas as pd
import pytest

import catmodel
from tests.helpers import LEARNER, PANDAS_3, SMALL, command, command_in_process, write
from tests.reports import undrawn

pytestmark = pytest.mark.usefixtures("in_tmp")


def succeed(line):
    done = command_in_process(*line.split())
    assert done.returncode == 0, done.stderr
    return done


@undrawn()
def test_simulate_predict_fit_and_report_call_their_python_functions(in_tmp, study):
    given = "--set scale=10 --set background=0.2"
    done = succeed(f"simulate overlap --model gcm-mw --participants 4 {given} --out s.csv")
    assert "marked as simulated" in done.stdout
    pd.testing.assert_frame_equal(
        catmodel.read_trials("s.csv").frame, study.frame, check_dtype=PANDAS_3
    )

    succeed(f"predict s.csv --model gcm-sw {given} --out p.csv")
    expected = catmodel.predict(study, "gcm-sw", fixed=LEARNER)["probability"]
    assert list(pd.read_csv("p.csv")["probability"]) == pytest.approx(list(expected))
    assert json.loads((in_tmp / "p.json").read_text())["simulated"] == ["gcm-mw"]

    options = "--by all --free gamma --evidence bic --jobs 1 --no-report"
    done = succeed(f"fit s.csv --models gcm-sw,gcm-mw {options}")
    assert done.stdout.startswith("The data are simulated")
    assert "Fitting: 0 of 2" in done.stderr
    assert list(pd.read_csv("results/fits.csv")["n_parameters"]) == [6, 6]
    assert not (in_tmp / "results/report.html").exists()

    succeed("report results")
    assert "Simulated data" in (in_tmp / "results/report.html").read_text()


def test_what_was_inferred_is_printed_and_recorded(in_tmp):
    write("t.csv", SMALL)
    done = succeed("fit t.csv --no-report --jobs 1")
    notes = json.loads((in_tmp / "results/manifest.json").read_text())["notes"]
    assert len(notes) == 2
    assert all(note in done.stderr for note in notes)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (SMALL.replace("trial", "step"), "", "t.csv has no column 'trial'"),
        (SMALL.replace("007,2", "007,1"), "", "t.csv, row 3, column 'trial': Trial 1"),
        (SMALL, "--models gcm-xw", "Unknown model 'gcm-xw'"),
        (SMALL, "--set lapse=2", "lapse = 2 is out of range"),
        (SMALL, "--set lapse", "as in --set scale=5"),
        (SMALL, "--by person", "Choose from run, participant, condition, all, block or last"),
        (SMALL, "--plan missing.toml", "missing.toml cannot be read"),
    ],
    ids=range(7),
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(in_tmp, text, arguments, message):
    write("t.csv", text)
    done = command_in_process("fit", "t.csv", *arguments.split())
    assert done.returncode == 2
    [error] = [line for line in done.stderr.splitlines() if "inferred" not in line]
    assert message in error
    assert [path.name for path in in_tmp.iterdir()] == ["t.csv"]


def test_existing_results_are_refused_before_any_fitting(results):
    catmodel.save_results(results, "results", report=False)
    done = command_in_process("fit", "results/trials.csv")
    assert (done.returncode, done.stderr) == (
        2,
        "Error: results already holds results. Choose another folder, or pass --overwrite.\n",
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_fit_stopped_while_saving_leaves_no_half_folder(in_tmp, study, stop):
    catmodel.write_trials(study, "s.csv")
    arguments = [sys.executable, "-m", "catmodel", "fit", "s.csv", "--models=gcm-nw", "--jobs=1"]
    arguments += ["--evidence=bic"]  # which gets there sooner
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        # Unlike Path.glob, this passes over a folder that vanishes while it looks.
        while process.poll() is None and not glob(".catmodel-*/*/results/manifest.json"):  # noqa: PTH207
            time.sleep(0.02)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert not (in_tmp / "results").exists()
    if stop == signal.SIGKILL:
        with pytest.raises(catmodel.InputError, match="holds no results"):
            catmodel.load_results("results")
    assert not list(in_tmp.glob(".catmodel-*"))


def loaded_by(*arguments):
    done = command(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_loads_nothing_heavy():
    loaded = loaded_by("--help")
    assert "typer" in loaded
    assert not loaded & {"numba", "numpy", "pandas", "matplotlib", "psychopy"}


def test_a_report_loads_no_library_that_it_does_not_use():
    catmodel.save_results(catmodel.fit(write("t.csv", SMALL), "guess"), "results", report=False)
    loaded = loaded_by("report", "results")
    assert "matplotlib" in loaded
    assert not loaded & {"formulaic", "scipy.optimize", "scipy.stats", "sklearn"}
