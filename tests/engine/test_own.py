"""Users' models, starting from one in the style of the first release."""

from typing import ClassVar

import numpy as np
import pytest

import catmodel
from catmodel import Model, Parameter
from tests.helpers import ROOT, refusal, write

pytestmark = pytest.mark.usefixtures("in_tmp")
# Word for word from the first release's manual. It must keep working as it is.
EXAMPLE = (ROOT / "tests/engine/released_model.py").read_text("utf-8")
PLAIN = EXAMPLE.replace("compiled = True", "")


def line_of(text):
    return PLAIN[: PLAIN.index(text)].count("\n") + 1


def saved(old="", new="", text=PLAIN):
    assert old in text
    return f"{write('my_model.py', text.replace(old, new, 1))}:Delta"


class Repeater(Model):
    """Repeats its last response after being right, with a leaning that may be negative."""

    parameters: ClassVar = {"stay": Parameter(0, -4, 4), "unused": Parameter(1, 0, 2, fitted=False)}

    def start(self, task):
        self.last = np.full(len(task.n_options), -1)

    def predict(self, trial):
        strengths = np.exp(self.stay * (np.arange(trial.n_options) == self.last[trial.question]))
        return list(strengths / strengths.sum())

    def learn(self, trial, category, response):
        self.last[trial.question] = response if response == category else -1

    def attribute_weights(self, trial):
        return 1 + trial.position * trial.stimulus


def test_the_compiled_example_recovers_its_rate():
    trials = catmodel.simulate("overlap", saved(), participants=4, fixed={"rate": 0.2})
    results = catmodel.fit(trials, [saved(text=EXAMPLE), "guess"], by="all", jobs=1, evidence="bic")
    assert results.parameters.query("parameter == 'rate'")["estimate"].item() == pytest.approx(
        0.2, rel=0.25
    )
    assert results.manifest["plan"]["models"][0]["model"] == "my_model.py:Delta"
    assert len(results.manifest["models"]["Delta"]["sha256"]) == 64


@pytest.mark.usefixtures("brief_checks")
def test_a_class_that_learns_from_its_own_responses_with_a_negative_parameter():
    trials = catmodel.simulate("overlap", Repeater, participants=3, fixed={"stay": -1.5})
    results = catmodel.fit(trials, Repeater, by="all", evidence="bic", jobs=1)
    assert set(trials.frame["simulated"]) == {"Repeater"}
    assert results.manifest["plan"]["models"][0]["model"] == "test_own.py:Repeater"
    assert list(results.parameters["estimate"]) == pytest.approx([-1.5, 1], abs=0.4)
    np.testing.assert_allclose(results.predictions.filter(like="weight_").sum(axis=1), 1)
    assert "at least -4 and at most 4" in refusal(
        catmodel.predict, trials, Repeater, fixed={"stay": 5}
    )
    assert refusal(catmodel.check_model, Repeater).endswith(
        "\n- The parameter unused changes no probability."
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "strengths / strengths.sum()",
            "strengths",
            "sum to 1, but on trial 0 predict gave [1. 1.]",
        ),
        ("strengths / strengths.sum()", "np.array([0.5, 0.5])", "one probability for each"),
        (
            "strengths / strengths.sum()",
            "strengths * np.nan",
            "gives no probabilities from trial 0",
        ),
        ("outputs.max())", "outputs.max() + np.random.rand(trial.n_options))", "the second time"),
        ("self.rate * ", "0.1 * ", "The parameter rate changes no probability"),
        ("self.rate", "self.rat", f"Delta, line {line_of('self.rate')}: AttributeError"),
        ("import numpy", "import numpi", "my_model.py, line 1: ModuleNotFoundError"),
        (
            "def start(self, task):",
            "def start(self, task)",
            f"':' (my_model.py, line {line_of('def start')})",
        ),
        ("class Delta", "class Delt", "Unknown subclass of catmodel.Model 'Delta'"),
        (
            "    def start",
            "    def before_run(self, task):\n        self.rate\n\n    def start",
            "Move that work",
        ),
        ("def predict", "def predikt", "Write predict(self, trial)"),
        ("default=4", "default=400", "with the default inside"),
        ('"rate":', '"outputs":', "names that the class uses for nothing else"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    assert message in refusal(catmodel.check_model, saved(old, new))


def test_memory_kept_on_the_class_is_a_leak():
    leaky = PLAIN.replace("self.links = np", "_ = np").replace(
        "    def start", "    links = np.zeros((2, 3, 3))\n\n    def start"
    )
    assert "keep none on the class" in refusal(catmodel.check_model, saved(text=leaky))
    assert "keep none on the class" in refusal(catmodel.simulate, "shj", saved(text=leaky))
    trials = catmodel.simulate("shj", "guess", participants=1)
    assert "keep none on the class" in catmodel.fit(trials, saved(text=leaky)).fits["status"][0]


NATURAL = """
import numpy as np
from catmodel import Model, Parameter
from settings_beside import SIZE

class Streak(Model):
    parameters = {"criterion": Parameter(50, 1, 99)}
    compiled, many_peaks = True, False
    STEP = 0.1

    def __init__(self):
        self.weights = np.zeros(SIZE)

    def start(self, task):
        self.boost = 0

    @property
    def strength(self):
        return 1 + self.boost

    def predict(self, trial):
        return np.array([1, self.strength]) / (1 + self.strength)

    def learn(self, trial, category, response):
        self.weights[int(trial.position + self.criterion)] = 1
        if self.criterion > 60:
            self.boost += self.STEP

class Plain(Streak):
    compiled = False
"""


def test_a_class_in_natural_style_compiles_to_the_same_fit_from_a_plan(in_tmp):
    (in_tmp / "study").mkdir()
    write("study/mine.py", NATURAL)
    write("study/settings_beside.py", "SIZE = 200")
    plan = write(
        "study/plan.toml", 'models = [{ model = "mine.py:Streak" }, { model = "mine.py:Plain" }]'
    )
    trials = catmodel.simulate(
        "five-four", "guess", participants=1, fixed={"bias": [0.1, 0.9]}
    ).frame
    catmodel.fit(
        trials, "guess,gcm-nw", jobs=2, evidence="bic"
    )  # these workers have never seen the folder
    compiled, plain = catmodel.fit(trials.head(60), plan=plan, jobs=2, evidence="bic").fits[
        "log_likelihood"
    ]
    assert compiled == pytest.approx(plain)
    assert plain > 60 * np.log(0.5)


def test_a_compiled_model_cannot_write_past_an_array():
    class Overrun(Model):
        parameters: ClassVar = {"place": Parameter(1, 0, 9)}
        compiled = True

        def start(self, task):
            self.slots = np.zeros(3)

        def predict(self, trial):
            self.slots[10**6 if 2 < self.place < 8 else 0] = 1
            return np.full(2, 0.5)

    [status] = catmodel.fit(catmodel.simulate("shj", "guess", participants=1), Overrun).fits[
        "status"
    ]
    assert "IndexError" in status


def test_what_numba_cannot_compile_gets_the_remedy():
    class Remembering(Model):
        compiled = True

        def start(self, task):
            self.seen = {}

        def predict(self, trial):
            return np.full(trial.n_options, 1 / trial.n_options)

    assert "leave out compiled = True" in refusal(catmodel.check_model, Remembering)
    assert len(catmodel.simulate("five-four", Remembering, participants=1).frame)


class Peeker(Model):
    table_columns = ("answer",)

    def predict(self, trial):
        return np.full(trial.n_options, 1 / trial.n_options)


def test_a_model_cannot_ask_for_the_answer():
    peeker = type("Peeker", (Peeker,), {"table_columns": ("category",)})
    assert "Take it out of table_columns" in refusal(catmodel.check_model, peeker)
