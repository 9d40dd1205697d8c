"""The CPU time of each model, option and command on simulated learners, with the worst first."""

import argparse
import fnmatch
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import catmodel
from analysis.benchmarks.measuring import cpu_of_children
from catmodel._engine import built_in_names

ROOT = Path(__file__).parents[2]
# People, trials each, and whether every stimulus is new.
SIZES = {
    "usual": (40, 300, False),
    "people": (400, 300, False),
    "trials": (40, 3000, False),
    "distinct": (8, 300, True),
}
_LEARNER = {"scale": 4, "background": 0.2, "response": "race"}
_ALONE = "--evidence bic --no-report"
_MW = "fit TABLE --models gcm-mw"
CASES = {
    **{name: f"fit TABLE --models {name} {_ALONE}" for name in built_in_names()},
    "own-alcove": f"fit TABLE --models {ROOT}/catmodel/models/alcove.py:ALCOVE {_ALONE}",
    "switching": f"fit TABLE --models guess+gcm-mw {_ALONE}",
    "race": f"{_MW} --set response=race {_ALONE}",
    "race-intervals": f"{_MW} --set response=race --intervals {_ALONE}",
    "by-all-per": f"{_MW} --by all --per scale=participant {_ALONE}",
    "vary": f"{_MW} --vary scale~condition {_ALONE}",
    "leave-out": f"{_MW} --leave-out participant {_ALONE}",
    **{
        name: f"{_MW} --{name} {_ALONE}"
        for name in ("priors", "intervals", "cross-validate", "hierarchical", "posterior")
    },
    "evidence": "fit TABLE --no-report",
    "evidence-rule-exemplar": "fit TABLE --models rule-exemplar --no-report",
    "default": "fit TABLE",
    "default-one-job": "fit TABLE",
    "report": "report RESULTS",
    "signals": "signals RESULTS --out OUT.csv",
    "predict": "predict TABLE --model gcm-mw --out OUT.csv",
    "simulate": "simulate TABLE --model gcm-mw --out OUT.csv",
    "recover": "recover overlap --no-report",
    "power": "power overlap --no-report",
    "phenomena": "phenomena --models alcove",
    "preview": "preview shj --out OUT.html",
    "first-demo": "demo --out OUT",
}
# In a process that has already run the command on a small table, as a script would find it.
_FROM_PYTHON = """
import sys, time
from catmodel._cli.app import app
for arguments in sys.argv[1:]:
    start = time.process_time()
    app(arguments.split(), standalone_mode=False)
print(time.process_time() - start)
"""


def write_study(path: Path, n_people: int, n_trials: int, are_distinct: bool = False) -> None:
    """Four attributes, of which two decide, in two conditions. Unless distinct, they are binary."""
    person, trial = np.divmod(np.arange(n_people * n_trials), n_trials)
    shown = (values := np.random.default_rng(n_people).random((len(trial), 4))) < 0.5
    names = [f"attr_{name}" for name in "abcd"]
    rows = pd.DataFrame(values if are_distinct else shown, columns=names).assign(
        participant=person + 1,
        condition=np.where(person % 2, "either", "both"),
        trial=trial + 1,
        category=np.where(
            np.where(person % 2, *(shown[:, 0] ^ shown[:, 1], shown[:, 0])), "A", "B"
        ),
    )
    catmodel.simulate(rows, "gcm-mw", fixed=_LEARNER).frame.to_csv(path, index=False)


def timed(checkout: Path, case: str, tables: list[Path], *, from_python: bool) -> list[float]:
    """Give the seconds, and the mean log-likelihood of any fits.

    The first table is a small one, on which the model is compiled beforehand.
    """
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"PYTHONPATH": str(checkout)}

        def run(*arguments: str) -> tuple[str, float]:
            before = cpu_of_children()
            command = [sys.executable, *arguments]
            done = subprocess.run(
                command, env=variables, cwd=folder, capture_output=True, text=True
            )
            if done.returncode:
                raise subprocess.SubprocessError(done.stderr.strip().splitlines()[-1])
            return done.stdout, cpu_of_children() - before

        def written(command: str, table: Path) -> str:
            if command.startswith(("fit", "recover", "power", "phenomena")):
                command += " --out OUT" if case == "default" else " --jobs 1 --out OUT"
            if "--evidence" not in help_text:  # an older checkout knows only BIC
                command = command.replace("--evidence bic", "")
            if "RESULTS" in command:
                fit = written("fit TABLE --no-report", table).replace("out-", "results-")
                run("-m", "catmodel", *fit.split())
            names = {"TABLE": table, "RESULTS": f"results-{table.stem}", "OUT": f"out-{table.stem}"}
            for name, value in names.items():
                command = command.replace(name, str(value))
            return command

        help_text = run("-m", "catmodel", "fit", "--help")[0]
        small, command = (written(CASES[case], table) for table in tables)
        if case == "first-demo":
            variables["NUMBA_CACHE_DIR"] = folder
        if from_python and case != "first-demo":
            seconds = float(run("-c", _FROM_PYTHON, small, command)[0].split()[-1])
        else:
            if "TABLE" in CASES[case]:
                run("-m", "catmodel", *small.split())
            seconds = run("-m", "catmodel", *command.split())[1]
        fits = Path(folder, f"out-{tables[1].stem}", "fits.csv")
        return [seconds, pd.read_csv(fits)["log_likelihood"].mean() if fits.exists() else np.nan]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["*"], help=f"patterns for: {', '.join(CASES)}")
    parser.add_argument("--size", choices=SIZES, default="usual")
    parser.add_argument("--python", action="store_true", help="leave out the start-up")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="time that one in turn")
    given, rows = parser.parse_args(), []
    checkouts = {"": ROOT} | ({"other_": given.against.resolve()} if given.against else {})
    with tempfile.TemporaryDirectory() as folder:
        tables = [Path(folder, "small.csv"), Path(folder, "study.csv")]
        write_study(tables[0], 6, 40, SIZES[given.size][2])
        write_study(tables[1], *SIZES[given.size])
        for case in CASES:
            if any(fnmatch.fnmatch(case, pattern) for pattern in given.cases):
                rows.append(row := dict[str, object](case=case))
                for name, checkout in checkouts.items():
                    try:
                        found = timed(checkout, case, tables, from_python=given.python)
                        row |= {f"{name}seconds": found[0], f"{name}log_likelihood": found[1]}
                    except subprocess.SubprocessError as error:
                        print(f"{case} failed in {checkout.name}: {error}", file=sys.stderr)
                print(row, file=sys.stderr, flush=True)
    times = pd.DataFrame(rows)
    if "other_seconds" in times:
        times["times_as_quick"] = times["other_seconds"] / times["seconds"]
    print(times.sort_values("seconds", ascending=False).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
