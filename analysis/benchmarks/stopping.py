"""How long `catmodel fit` takes to stop, for each model on 2,000 distinct simulated trials."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import catmodel
from analysis.benchmarks.everything import write_study
from catmodel._engine import built_in_names

N_TRIALS, N_MOMENTS, N_PEOPLE = 2000, 10, 8
# Seconds after the command says that it is fitting. A quick fit is repeated with half the wait.
LATEST = 3.0


def seconds_to_stop(table: Path, model: str, wait: float, number: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--models", model, "--jobs", "1", "--out", str(Path(folder, "out"))]
        command = [sys.executable, "-m", "catmodel", "fit", str(table), *options]
        with subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            # A shell's background job would ignore Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as job:
            next(line for line in job.stderr or () if line.startswith(b"Fitting"))
            time.sleep(wait)
            if job.poll() is not None:
                return seconds_to_stop(table, model, wait / 2, number)
            sent = time.monotonic()
            job.send_signal(number)
            job.communicate()
            return time.monotonic() - sent


def main() -> None:
    draw = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        write_study(table := Path(folder, "trials.csv"), N_PEOPLE, N_TRIALS, are_distinct=True)
        trials = catmodel.read_trials(table)
        for model in sys.argv[1:] or [it for it in built_in_names() if "bound-" not in it]:
            catmodel.fit(trials.with_frame(trials.frame.head(20)), model)  # which compiles it
            moments = enumerate(draw.uniform(0, LATEST, N_MOMENTS))
            signals = signal.SIGTERM, signal.SIGINT
            times = [seconds_to_stop(table, model, wait, signals[at % 2]) for at, wait in moments]
            print(
                f"{model}: median {np.median(times):.2f} s, at most {max(times):.2f} s", flush=True
            )


if __name__ == "__main__":
    main()
