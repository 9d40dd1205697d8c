import io
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import catmodel
from catmodel._cli.app import main
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.sequences import Course, longest_course

ROOT = Path(__file__).resolve().parents[1]
EXPECTED = ROOT / "tests" / "expected"
SHARED_DATA = ROOT.parent / "shared" / "data"
# In pandas 2, text may have the dtype object, and a copy shares no memory.
PANDAS_3 = not pd.__version__.startswith("2.")
MODELS = ["gcm-nw", "gcm-sw", "gcm-mw"]
LEARNER = {"scale": 10, "background": 0.2}

SMALL = """\
participant,trial,attr_size,attr_colour,category,response,rt
007,1,2.5,red,A,B,0.81
007,2,7,blue,B,B,1.25
007,3,3.25,blue,A,,
007,4,5,red,,A,0.6
"""


def frame_of(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def write(path, text, encoding="utf-8"):
    Path(path).write_bytes(text.encode(encoding))
    return Path(path)


def declared(frame, **sidecar):
    """A table that was saved with these lines in its sidecar."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "table.csv"), index=False)
        write(path.with_suffix(".json"), json.dumps(sidecar))
        return catmodel.read_trials(path)


def sidecar_of(table):
    with tempfile.TemporaryDirectory() as folder:
        catmodel.write_trials(table, Path(folder, "table.csv"))
        return json.loads(Path(folder, "table.json").read_bytes())


def refusal(function, *arguments, **keywords):
    """The message with which a call is refused."""
    with pytest.raises(catmodel.InputError) as caught:
        function(*arguments, **keywords)
    return str(caught.value)


def command(*arguments, env=None):
    return subprocess.run(
        [sys.executable, "-m", "catmodel", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
    )


def command_in_process(*arguments):
    """Like `command`, but without the seconds that a new Python spends on imports."""
    line, before = ["catmodel", *map(str, arguments)], signal.getsignal(signal.SIGTERM)
    try:
        with (
            patch.object(sys, "argv", line),
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as errors,
            pytest.raises(SystemExit) as ending,
        ):
            main()
    finally:
        signal.signal(signal.SIGTERM, before)
    return subprocess.CompletedProcess(line, ending.value.code, out.getvalue(), errors.getvalue())


def sequence(source, seed=0, slot=1):
    """The rows of someone who meets no criterion, without practice."""
    design = load_design(source)
    assignment = assign(design, slot)
    course = longest_course(design.conditions[assignment.condition], seed, assignment)
    return pd.DataFrame([row for it in course if not it.phase.practice for row in it.rows()])


def course_of(source, seed=0, slot=1, day=1):
    design = load_design(source)
    assignment = assign(design, slot)
    return Course(design.conditions[assignment.condition], seed, assignment, day)


def as_people(table):
    """Simulated rows with the mark removed, to stand in for a lab's own table."""
    return table.with_frame(table.frame.assign(simulated=""))


def with_scores(results, condition="", penalty=(), **log_likelihoods):
    """Results with made-up scores: a list of participants' log evidences for each model.

    With a `penalty`, which has each model's number of parameters, they are judged by BIC.
    """
    table = pd.DataFrame(log_likelihoods).rename(columns=lambda name: f"gcm-{name}")
    table = table.assign(participant=[f"p{at}" for at in table.index], condition=condition)
    scores = table.melt(["participant", "condition"], var_name="model", value_name="log_likelihood")
    sizes = dict(zip(scores["model"].unique(), penalty, strict=False))
    n_parameters = scores["model"].map(lambda label: sizes.get(label, 0))
    scores = scores.assign(
        problem="1",
        n_responses=200,
        n_parameters=n_parameters,
        aic=2 * n_parameters - 2 * scores["log_likelihood"],
        bic=np.log(200) * n_parameters - 2 * scores["log_likelihood"],
        chance_log_likelihood=-100.0,
    )
    models = {label: results.manifest["models"][label] for label in scores["model"]}
    evidence = scores.assign(log_evidence=scores["log_likelihood"], error=0.0)
    plan = results.manifest["plan"] | {"evidence": "bic" if penalty else "predictive"}
    return replace(
        results,
        scores=scores,
        evidence=pd.DataFrame() if penalty else evidence,
        manifest={**results.manifest, "models": models, "plan": plan},
    )
