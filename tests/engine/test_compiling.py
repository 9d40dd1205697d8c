"""Compiled models: lanes, the workspace, copies of built-in files, the cache, and Ctrl-C."""

import math
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import catmodel
from catmodel import Model, Parameter, models
from catmodel._data.runs import split_runs
from catmodel._engine.checking import _made_up_runs
from catmodel._engine.compiling.instance import Workspace
from catmodel._engine.playing import Player, declared_signals
from catmodel._engine.variant_options import make_variant
from catmodel._estimate.problem import Problem
from catmodel._jobs.watching import count_tried, counting_tried
from catmodel.equations import softmax
from tests.helpers import ROOT, write
from tests.strategies import seeds, tables


def uncompiled(base):
    return type(base.__name__, (base,), {"compiled": False})


class Branching(Model):
    """Its lanes part ways, by comparisons, a loop's length and an index."""

    parameters = {"rate": Parameter(0.3, 0.01, 1), "cut": Parameter(1.5, 0, 3, scale="linear")}
    compiled = True

    def start(self, task):
        self.leaning, self.table = 0, np.array([0.5, 1.0, 2.0, 4.0])

    def predict(self, trial):
        outputs = np.zeros(trial.n_options)
        outputs[0] = self.table[int(self.cut)] * math.tanh(self.leaning)
        while outputs[0] > self.rate:
            outputs[0] /= 2
        return softmax(outputs)

    def learn(self, trial, category, response):
        if trial.position > 24 or self.cut > 2:  # too late for the check in Python to see
            self.leaning += self.rate if category == 0 else -(self.rate**2)


class WithArrays(Model):
    parameters = {"rate": Parameter(0.3, 0.01, 1), "decision": Parameter(2, 0.1, 9)}
    compiled = True

    def start(self, task):
        self.links = np.zeros((task.most_options, task.stimuli.shape[1]))

    def predict(self, trial):
        self.outputs = self.links[: trial.n_options] @ trial.stimulus
        strengths = np.exp(self.decision * np.maximum(self.outputs, 0) - self.outputs.max())
        return strengths / strengths.sum()

    def learn(self, trial, category, response):
        self.links[category] += self.rate * (trial.stimulus - self.links[category])


IN_PYTHON = {
    base: uncompiled(base)
    for base in (
        models.ALCOVE,
        models.SUSTAIN,
        models.Prototype,
        models.Rule,
        Branching,
        WithArrays,
    )
}


@pytest.mark.parametrize("model", IN_PYTHON)
@given(tables(), seeds)
def test_compiled_code_gives_what_python_does_at_each_of_many_points(model, table, seed):
    runs = list(split_runs(table))
    compiled, plain = (
        Problem(make_variant(it, {}, []), tuple(runs)).likelihood()
        for it in (model, IN_PYTHON[model])
    )
    low, high = compiled.space.limits.T
    points = np.random.default_rng(seed).uniform(low, (low + 3 * high) / 4, (11, len(low)))
    np.testing.assert_allclose(
        compiled.at_each(points), plain.at_each(points), rtol=1e-7, atol=1e-9
    )


@pytest.mark.parametrize("name", models.__all__)
def test_every_built_in_model_gets_the_quickest_build(name):
    variant = make_variant(getattr(models, name))
    assert variant.model.model_class.compiled or name == "Guess"  # which is played only once
    assert not Player(variant, _made_up_runs(variant)[0]).hindrance


@pytest.mark.parametrize(
    ("model", "code"), [(Branching, "self.leaning, self.table ="), (WithArrays, "self.outputs =")]
)
def test_check_model_names_the_line_that_slows_a_model(model, code, caplog):
    catmodel.check_model(model)
    assert f"of test_compiling.py is the cause: {code}" in caplog.text


def test_the_logarithm_of_lanes_is_numpys(study):
    class Logs(Model):
        parameters = {"x": Parameter(1, 0.1, 9)}
        signals, compiled = {"logged": "question"}, True

        def predict(self, trial):
            return (0.5, 0.5)

        def logged(self, trial):
            return np.log(self.x)

    x = np.r_[0, -1, np.inf, np.nan, 5e-324, 1, 1 + 1e-9, np.geomspace(1e-310, 1e308, 900)]
    run = next(split_runs(study))
    player = Player(make_variant(Logs), run.only(run.position < 1), declared_signals(Logs))
    [played] = player.at_each(x[:, None], with_further=True)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(played.arrays()[1][:, 0, 0, 0], np.log(x), rtol=1e-15)


def test_a_whole_number_that_later_takes_fractions_is_not_cut_short(study):
    found, expected = (catmodel.likelihood(study, it)() for it in (Branching, IN_PYTHON[Branching]))
    assert found == pytest.approx(expected)


def test_the_workspace_grows_when_it_is_full(study, monkeypatch):
    expected = catmodel.likelihood(study, "alcove")()
    monkeypatch.setattr(Workspace, "buffer", np.empty(16, dtype=np.uint8))
    assert catmodel.likelihood(study, "alcove")() == expected


def test_a_copy_of_alcoves_file_gives_the_same_fits(study, in_tmp):
    write("mine.py", (ROOT / "catmodel/models/alcove.py").read_text("utf-8"))
    one = study.with_frame(study.frame.query("participant == 'sim-001'"))
    ours, theirs = (catmodel.fit(one, it).parameters for it in ("alcove", "mine.py:ALCOVE"))
    pd.testing.assert_series_equal(theirs["estimate"], ours["estimate"], check_exact=True)


SCRIPT = """
import catmodel, numba.core.event as event
with event.install_recorder("numba:compile") as compiled:
    print(catmodel.likelihood("trials.csv", "mine.py:Leaning")(), len(compiled.buffer))
"""
LEANING = """
import numpy as np
from catmodel import Model
import beside

class Leaning(Model):
    compiled = True

    def predict(self, trial):
        self.test = np.abs(beside.first())  # NumPy has a member of that name too
        return (self.test, 1 - self.test)
"""


def test_a_users_model_is_compiled_once_and_again_when_what_it_calls_changes(in_tmp, monkeypatch):
    def run(share):
        write("beside.py", f"SHARE = {share}\ndef first():\n    return SHARE")
        sys.modules.pop("beside", None)
        return catmodel.likelihood("trials.csv", "mine.py:Leaning")()

    monkeypatch.setattr(sys, "path", list(sys.path))
    write("mine.py", LEANING)
    write("trials.csv", "participant,trial,attr_x,category,response\np,1,0,A,A\np,2,1,B,A\n")
    first = run(0.5)
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True)
    again, n_compiled = map(float, done.stdout.split())
    assert (again, n_compiled) == (first, 0)
    assert run(0.125) == pytest.approx(2 * np.log(0.125))


SHOWN = np.random.default_rng(0).random((1500, 2))
ROWS = pd.DataFrame(SHOWN, columns=["attr_a", "attr_b"]).assign(
    participant="p", trial=range(1500), category=SHOWN[:, 0] > 0.5, response=SHOWN[:, 1] > 0.5
)


@pytest.mark.parametrize("model", ["alcove", "gcm", "gcm-mw"])
def test_handlers_run_many_times_within_one_call(model):
    """Outside compiled code's checks, each call could let only one through."""
    variant, [run] = make_variant(model, {"lapse": 0.1}), split_runs(catmodel.read_trials(ROWS))
    prepared, values = variant.prepare(run), np.tile(variant.given_values(run), (8, 1))
    values[:, 0] = np.arange(1, 9)
    arguments = values, np.ones(values.shape[1], dtype=bool), np.empty((8, 0))
    prepared.log_likelihoods(*arguments)
    places = []
    before = signal.signal(signal.SIGALRM, lambda _, frame: places.append((frame, frame.f_lasti)))
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    try:
        prepared.log_likelihoods(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert max(map(places.count, places)) > (16 if model == "gcm" else 2)


def test_the_parameter_sets_of_a_fit_are_counted_as_it_goes(monkeypatch):
    monkeypatch.setattr("catmodel._jobs.watching._SECONDS_BETWEEN_WRITES", -1)
    likelihood = Problem(
        make_variant("guess", {}, []), tuple(split_runs(catmodel.read_trials(ROWS[:9])))
    ).likelihood()
    count_tried(0)
    with counting_tried() as so_far:
        likelihood.at_each(np.zeros((300, 1)))
        assert so_far() == 300
