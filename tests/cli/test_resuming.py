"""Long commands, stopped as a terminal, a queue or a crash stops them."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

import catmodel
from tests.helpers import command_in_process, refusal, write
from tests.long_jobs import N_PEOPLE, WITNESS, forget, people_seen, seen, set_up, wait_until

FIT = "fit people.csv --models witness.py:Witness --evidence bic --no-report".split()


@contextmanager
def running(*arguments):
    options = {"stderr": subprocess.PIPE, "text": True, "process_group": 0}
    with psutil.Popen([sys.executable, "-m", "catmodel", *arguments], **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def last_words(process):
    """The pipe closes only when every process that shares it has ended, so none is an orphan."""
    return process.communicate(timeout=60)[1]


@pytest.mark.parametrize(
    ("send", "stop"),
    [(os.killpg, signal.SIGINT), (os.killpg, signal.SIGTERM), (os.kill, signal.SIGKILL)],
)
def test_a_stopped_job_goes_on_without_redoing_finished_fits(in_tmp, send, stop):
    set_up(in_tmp)
    catmodel.save_results(
        catmodel.fit("people.csv", FIT[3], jobs=1, evidence="bic"), "whole", report=False
    )
    forget(in_tmp)
    write("hold-0", "")  # so that the others finish out of order
    with running(*FIT, "--jobs", "2") as process:
        wait_until(lambda: {0, 2} <= people_seen(in_tmp))
        wait_until(lambda: Path("results.checkpoint-wal").read_bytes().count(b':Fit"') >= 2)
        send(process.pid, stop)
        message = last_words(process)
    if stop != signal.SIGKILL:
        assert process.returncode == 130
        *progress, last = message.splitlines()
        assert "the same command goes on from there" in last
        assert not any(word in "".join(progress) for word in ["Traceback", "Warning", "Error"])
    forget(in_tmp)

    resumed = command_in_process(*FIT, "--jobs", "1")

    assert resumed.returncode == 0, resumed.stderr
    assert 0 in people_seen(in_tmp)
    assert 1 not in people_seen(in_tmp)
    assert f"Resuming: {N_PEOPLE - len(people_seen(in_tmp))} of {N_PEOPLE} are" in resumed.stderr
    for name in ["fits.csv", "parameters.csv", "predictions.csv"]:
        assert Path("results", name).read_bytes() == Path("whole", name).read_bytes()
    assert not list(in_tmp.glob("*checkpoint*"))


def test_ctrl_c_while_the_workers_start_is_quiet(in_tmp):
    def is_loading(child):
        with suppress(psutil.Error):
            return "LokyProcess" in str(child.cmdline()) and child.cpu_times().user > 0.05

    set_up(in_tmp)
    with running(*FIT, "--jobs", "2") as process:
        wait_until(lambda: any(map(is_loading, process.children())))
        os.killpg(process.pid, signal.SIGINT)
        assert last_words(process).endswith("0 of 8\nStopped. Nothing was finished yet.\n")
    assert process.returncode == 130
    assert not list(in_tmp.glob("*checkpoint*"))


def test_bad_input_leaves_no_checkpoint(in_tmp):
    set_up(in_tmp)
    done = command_in_process("fit", "people.csv", "--models", "gmc", "--out", "new/results")
    assert "Unknown model" in done.stderr
    assert not Path("new").exists()


def test_a_worker_that_dies_is_reported(in_tmp):
    table, model = set_up(in_tmp)
    write("witness.py", WITNESS.replace("person = ", "os._exit(1); person = "))
    assert "A worker process died" in refusal(catmodel.fit, table, model, jobs=2)


def test_workers_started_by_spawn_run_a_users_own_model(in_tmp):
    set_up(in_tmp)
    script = """
if __name__ == "__main__":
    from joblib.externals.loky.backend.context import set_start_method

    set_start_method("spawn")
    print(os.getpid())
    for model in [Witness, "witness.py:Witness"]:
        fits = catmodel.fit("people.csv", model, evidence="bic", jobs=2, checkpoint="kept").fits
        print(*fits["log_likelihood"])
"""
    run = partial(subprocess.check_output, [sys.executable, write("script.py", WITNESS + script)])
    parent, *fits = run(text=True).splitlines()
    assert people_seen(in_tmp) == set(range(N_PEOPLE))
    assert int(parent) not in dict(seen(in_tmp)).values()
    forget(in_tmp)
    assert run(text=True).splitlines()[1:] == fits
    assert not seen(in_tmp)
    alone = catmodel.fit("people.csv", "witness.py:Witness", jobs=1, evidence="bic").fits[
        "log_likelihood"
    ]
    assert fits == [" ".join(map(str, alone))] * 2
