"""`signals`, against the equations. All responses here are made up."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import catmodel
from catmodel import Lapse, Model, Parameter, models
from tests.helpers import ROOT, command_in_process, frame_of, refusal, write

pytestmark = pytest.mark.usefixtures("in_tmp", "without_checks")
NAN = np.nan
ROW = ["participant", "problem", "trial", "question"]
COMMON = ["surprise", "entropy", "prediction_error"]


def fit(table, model, **options):
    return catmodel.fit(table, model, evidence="bic", jobs=1, **options)


class Tally(Model):
    """Its probabilities are 1 to 2 to 3, raised to a power."""

    parameters = {"power": Parameter(1, 0.01, 10), "lapse": Lapse()}
    signals = {
        "power_used": "question",
        "tally": "option",
        "doubled": "attribute",
        "taught": "question after feedback",
    }
    learns_from_responses = many_peaks = False

    def start(self, task):
        self.counts, self.last = np.zeros((len(task.n_options), task.most_options)), 0.0

    def predict(self, trial):
        strengths = np.arange(1, trial.n_options + 1) ** self.power
        return strengths / strengths.sum()

    def learn(self, trial, category, response):
        self.counts[trial.question, category] += 1
        self.last = category + 1.0

    def rule_out(self, trial, response):
        self.last = -response - 1.0

    def power_used(self, trial):
        return self.power

    def tally(self, trial):
        """How often it was the answer."""
        return self.counts[trial.question, : trial.n_options]

    def doubled(self, trial):
        return 2 * trial.stimulus

    def taught(self, trial):
        return self.last


EVERY_KIND = frame_of("""\
participant,trial,attr_x,trial_kind,category,feedback,response,told_category,told_correct
p,1,0,classification,A,true,A,,
p,2,1,classification,B,true,C,,
p,3,0,classification,C,true,,,
p,4,1,classification,A,false,B,,
p,5,0,observation,B,true,,,
p,6,1,classification,A,true,A,C,
p,7,0,classification,B,true,B,,true
p,8,1,classification,A,true,B,,false
p,9,0,classification,C,true,C,,false
p,10,1,classification,A,true,C,,true
p,11,0,classification,A,true,,,false
p,12,1,recognition,old,false,old,,
""")


def test_the_signals_follow_what_the_person_was_told():
    rows = EVERY_KIND.assign(question=["category"] * 11 + ["seen"])
    rows = pd.concat([rows, rows.tail(1).assign(trial="13", category="new", response="new")])
    table = catmodel.signals(fit(rows, Tally, fixed={"power": 1}))
    assert list(table)[:10] == [*ROW[:2], "model", *ROW[2:], *COMMON, "familiarity", "weight_x"]
    assert table["trial"].tolist() == list(range(1, 12))
    told = np.array([1, 2, 3, NAN, 2, 3, 2, 4, 3, 3, NAN]) / 6
    chosen = np.array([1, 3, NAN, 2, NAN, 1, 2, 2, 3, 3, NAN]) / 6
    reward = np.array([1, 0, NAN, NAN, NAN, 0, 1, 0, 0, 1, NAN])
    assert_allclose(table["surprise"], -np.log(told))
    assert_allclose(table["prediction_error"], 1 - told)
    assert_allclose(table["response_probability"], chosen)
    assert_allclose(table["reward_prediction_error"], reward - chosen)
    assert_allclose(table["entropy"], np.log(6) / 6 + np.log(3) / 3 + np.log(2) / 2)
    assert_allclose(table["taught"], [1, 2, 3, NAN, 2, 3, 2, -2, -3, 3, NAN])
    assert table["tally_B"].tolist() == [0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 3]
    assert table["doubled_x"].tolist() == [0, 2] * 5 + [0]
    assert table["scored"].tolist() == list(~np.isnan(chosen))
    assert table["familiarity"].isna().all()


def test_between_two_options_a_verdict_names_the_answer():
    rows = frame_of(
        "participant,trial,attr_x,category,response,told_correct\n"
        "p,1,0,A,A,true\np,2,1,B,A,false\np,3,0,A,A,false\np,4,1,B,B,true\np,5,1,B,,false\n"
    )
    table = catmodel.signals(fit(rows, Tally, fixed={"power": 1}))
    assert_allclose(table["prediction_error"], np.array([2, 1, 1, 1, NAN]) / 3)
    assert_allclose(table["reward_prediction_error"], np.array([2, -1, -1, 1, NAN]) / 3)


def test_each_question_has_its_row_and_its_options():
    rows = frame_of(
        "participant,trial,attr_x,question,category,response\n"
        "p,1,0,big,no,yes\np,1,0,hue,C,A\np,2,1,big,yes,no\np,2,1,hue,A,B\n"
        "p,3,1,big,yes,no\np,3,1,hue,B,C\n"
    )
    table = catmodel.signals(fit(rows, Tally, fixed={"power": 1}))
    assert_allclose(table["prediction_error"], np.array([4, 3, 2, 5, 2, 4]) / 6)
    assert table["taught"].tolist() == [1, 3, 2, 1, 2, 2]
    assert_allclose(table["tally_no"], [0, NAN, 1, NAN, 1, NAN])
    assert_allclose(table["tally_C"], [NAN, 0, NAN, 1, NAN, 1])


def two_blocks(participant, responses):
    return pd.DataFrame({"response": list(responses)}).assign(
        participant=participant,
        trial=range(1, 13),
        block=[1] * 6 + [2] * 6,
        attr_x=[0, 1] * 6,
        category=["A", "B"] * 6,
    )


PEOPLE = pd.concat([two_blocks("007", "ABBABBBBBABB"), two_blocks("008", "BBBABBABBBAB")])


@pytest.mark.parametrize(
    ("options", "odds"),
    [
        ({}, [3, 3, 3, 3]),
        ({"by": "block"}, [2, 5, 5, 2]),
        ({"by": "last-block"}, [5, 5, 2, 2]),
        ({"per": {"power": "block"}}, [2, 5, 5, 2]),
        ({"by": "all", "per": {"power": "participant"}}, [3, 3, 3, 3]),
    ],
)
def test_each_trial_has_the_values_that_were_fitted_to_it(options, odds):
    table = catmodel.signals(fit(PEOPLE, Tally, **options))
    odds = np.repeat(odds, 6)
    assert_allclose(2 ** table["power_used"], odds, rtol=1e-3)
    assert_allclose(table["prediction_error"][::2], (odds / (1 + odds))[::2], rtol=1e-3)


def test_an_excluded_trial_keeps_its_row_and_an_excluded_person_has_none():
    rules = [
        {"participants": ["008"], "reason": "left"},
        {"trials": [1, 2, 3, 4, 5, 6], "reason": "practice"},
    ]
    table = catmodel.signals(fit(PEOPLE, Tally, plan={"exclude": rules}))
    assert table["participant"].tolist() == ["007"] * 12
    assert table["scored"].tolist() == [False] * 6 + [True] * 6
    assert_allclose(2 ** table["power_used"], 5, rtol=1e-3)


def test_each_representation_has_its_own_attributes():
    write("line.csv", "stimulus,u\ns0,0\ns1,1\n")
    write("plane.csv", "stimulus,v,w\ns0,1,0\ns1,0,1\n")
    rows = PEOPLE.assign(stimulus="s" + PEOPLE["attr_x"].astype(str))
    table = catmodel.signals(fit(rows, Tally, stimuli=["line.csv", "plane.csv"]))
    second = table.query("participant == '007' and trial == 2").filter(like="doubled_")
    assert list(second) == ["doubled_line:u", "doubled_plane:v", "doubled_plane:w"]
    assert_allclose(second, [[2, NAN, NAN], [NAN, 0, 2]])


class Stubborn(Model):
    def predict(self, trial):
        return [0.0, 1.0]


def test_a_failed_fit_is_named_and_has_no_rows(caplog):
    rows = pd.concat([two_blocks("007", "B" * 12), two_blocks("008", "AB" * 6)])
    table = catmodel.signals(fit(rows, [Stubborn, Tally]))
    assert table.groupby("model")["participant"].nunique().to_dict() == {"Stubborn": 1, "Tally": 2}
    assert "Stubborn has no signals for 1 run (008)" in caplog.text
    assert np.isfinite(table["surprise"]).all()
    failed = fit(PEOPLE, [Stubborn, Tally])
    assert "Every fit of Stubborn failed" in refusal(catmodel.signals, failed, "Stubborn")
    assert "Tally" in refusal(catmodel.signals, failed, "Taly")


MINE = """\
from catmodel import Model, Parameter

class Leaning(Model):
    parameters = {"lean": Parameter(0.5, 0.01, 0.99)}

    def predict(self, trial):
        return [1 - self.lean, self.lean]
"""
GAINED = """
    signals = {"margin": "question"}

    def margin(self, trial):
        "How far it leans."
        return self.lean - 0.5
"""


def test_the_command_with_a_model_that_gains_a_signal_moves_and_changes(caplog):
    write("mine.py", MINE)
    results = fit(PEOPLE.assign(simulated="by hand"), "mine.py:Leaning,guess")
    catmodel.save_results(results, "results", report=False)
    write("mine.py", MINE + GAINED)
    line = ["signals", "results", "--out", "signals.csv"]
    assert "The data are simulated" in command_in_process(*line).stdout
    table = pd.read_csv("signals.csv", dtype={"participant": str})
    assert set(table["participant"]) == {"007", "008"} and set(table["simulated"]) == {"by hand"}
    assert_allclose(table["margin"], np.where(table["model"] == "guess", NAN, 0.25), atol=1e-4)
    sidecar = json.loads(Path("signals.json").read_bytes())
    assert sidecar["simulated"] == ["by hand"]
    assert sidecar["models"]["Leaning"] == {
        "estimates": "maximum likelihood",
        "signals": {"margin": {"when": "before feedback", "meaning": "How far it leans"}},
    }
    after = {name for name, it in sidecar["signals"].items() if it["when"] == "after feedback"}
    assert after == {"surprise", "prediction_error", "reward_prediction_error"}
    assert "holds signals, not trials" in refusal(catmodel.read_trials, "signals.csv")
    assert "--overwrite" in command_in_process(*line, "--models", "guess").stderr

    Path("mine.py").rename("moved.py")
    assert command_in_process(*line, "--overwrite").returncode == 0
    assert "Cannot find mine.py:Leaning" in caplog.text
    assert_allclose(pd.read_csv("signals.csv")["surprise"], table["surprise"])
    assert_allclose(catmodel.signals("results", "moved.py:Leaning")["margin"], 0.25, atol=1e-4)
    write("mine.py", MINE.replace("1 - self.lean, self.lean", "self.lean, 1 - self.lean") + GAINED)
    assert "has changed since it was fitted" in refusal(catmodel.signals, "results")


@pytest.mark.parametrize("name", ["v1/results", "v1/rivals", "v1/levels", "v1/race"])
def test_stored_results_give_signals_that_agree_with_their_predictions(name):
    shutil.copytree(ROOT / "tests" / "formats" / name, "results")
    table, predictions = catmodel.signals("results"), catmodel.load_results("results").predictions
    chosen = predictions[predictions["option"] == predictions["response"]]
    joined = chosen.merge(table, on=[*ROW, "model"], validate="one_to_one")
    assert len(joined) == len(chosen) > 0
    assert_allclose(joined["response_probability"], joined["probability"])
    assert table["familiarity"].notna().any() and (table["simulated"] != "").all()


def test_signals_keep_their_stored_columns_and_values():
    samples = ROOT / "tests" / "formats" / "v1"
    shutil.copytree(samples / "results", "results")
    assert command_in_process("signals", "results", "--out", "new.csv").returncode == 0
    stored = pd.read_csv(samples / "signals.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new.csv")[list(stored)], stored)
    old, new = (
        json.loads(path.read_bytes()) for path in (samples / "signals.json", Path("new.json"))
    )
    assert old.keys() <= new.keys() and old["signals"].keys() <= new["signals"].keys()


# The built-in models' own signals, on four trials.

STIMULI = np.array([[0, 0], [1, 0], [1, 1], [0, 0]])
FOUR = pd.DataFrame(STIMULI, columns=["attr_x", "attr_y"]).assign(
    participant="p", trial=[1, 2, 3, 4], category=list("ABBA"), response=list("ABBA")
)
# City-block distances between them, under equal weights.
APART = np.abs(STIMULI[:, None] - STIMULI).mean(axis=2)


def own_signals(built_in, rows=FOUR, **fixed):
    """It is played in Python, at these values and its defaults."""
    model = type(f"Plain{built_in.__name__}", (built_in,), {"compiled": False})
    for name, parameter in model.parameters.items():
        fixed.setdefault(name, getattr(parameter, "default", "equal"))
    return catmodel.signals(fit(rows, model, fixed=fixed))


def test_familiarity_is_the_summed_similarity_to_what_came_before():
    earlier = np.tril(np.exp(-2 * APART), -1)
    for model in (models.GCMNW, models.GCM):
        table = own_signals(model, scale=2, background=0.3, r=1, p=1)
        assert_allclose(table["familiarity"], earlier.sum(axis=1), atol=1e-12)
    table = own_signals(models.GCMEW, scale=2, r=1, growth=0, recency=0, attention_rate=0)
    assert_allclose(table["familiarity"], earlier.sum(axis=1), atol=1e-12)
    table = own_signals(models.Prototype, scale=2, background=0.3, r=1, p=1)
    assert_allclose(table["familiarity"], [*earlier.sum(axis=1)[:3], 1 + np.exp(-2 * 0.75)])


def test_weights_are_the_mean_over_a_questions_options():
    rows = catmodel.simulate("five-four", "guess", participants=1).frame.head(20)
    rows["category"] = ["A", "B", "C", "A"] * 5
    results = fit(rows, "gcm-mw")
    by_trial = results.predictions.set_index("trial").filter(like="weight_").groupby("trial")
    assert by_trial.std().to_numpy().max() > 0.01
    assert_allclose(catmodel.signals(results).filter(like="weight_"), by_trial.mean())
    assert list(catmodel.predict(rows, "gcm-mw")) == list(results.predictions)


def test_alcove():
    table = own_signals(models.ALCOVE, scale=2, learning_rate=0.1, attention_rate=0.5)
    activity = np.exp(-2 * APART[:, :3])
    assert_allclose(table["familiarity"][:2], activity[:2].sum(axis=1))
    # The first trial links each node to A by 0.1 of its activation, and to B by minus that.
    error = 1 + 0.1 * activity[0] @ activity[1]
    assert_allclose(table["network_error"][:2], [1, error**2])
    blame = -2 * error * 0.1 * activity[0] * activity[1]
    attention = 0.5 - 0.5 * 2 * blame @ np.abs(STIMULI[:3] - STIMULI[1])
    raw = table[["raw_attention_x", "raw_attention_y"]].to_numpy()
    assert_allclose(raw[:3], [[0.5, 0.5], [0.5, 0.5], attention])
    assert_allclose(table["weight_x"], raw[:, 0] / raw.sum(axis=1))
    assert list(catmodel.predict(FOUR, "alcove"))[-1] == "weight_y"


def test_sustain():
    table = own_signals(models.SUSTAIN, focus=0, competition=2, learning_rate=0.1)
    assert table["clusters"].tolist() == [0, 1, 2, 2]
    assert table["recruited"].tolist() == [1, 1, 0, 0]
    assert_allclose(table["winner"], [NAN, 1, 2, 1])
    assert_allclose(table["raw_attention_x"][:3], [1, 1.1, 1.2])
    activation = np.array([np.exp(-1.2), (1 + np.exp(-1.2)) / 2])
    third = (activation**3).sum() / (activation**2).sum()
    assert_allclose(table["familiarity"][:3], [0, (1 + np.exp(-1.1)) / 2, third])


def test_rule():
    table = own_signals(
        models.Rule,
        FOUR.rename(columns={"attr_x": "attr_z"}).sort_index(axis=1),
        switch=1,
        lapse=0.2,
    )
    assert table["rule_attribute"][2:].tolist() == [2, 2]
    # Two of the four rules fit the first trial. At the second, the response favours one by 9 to 1,
    # and the feedback shares the other's tenth between the two rules that fit it.
    assert_allclose(table["rule_probability"][:3], [0.25, 0.5, 0.95])
    assert table["rule"][1] != table["rule"][2] == table["rule"][3]


def test_rational():
    table = own_signals(models.Rational, coupling=0.5, spread=1, label_prior=1)
    old, new = 0.5 * (1 / 3) * (2 / 3), 0.5 / 4
    assert_allclose(table["familiarity"][:2], [0, old / (old + new)])
    assert table["clusters"][:3].tolist() == [0, 1, 2]
    assert table["winner"][:3].tolist() == [1, 2, 3]


def test_exit():
    rows = FOUR.assign(attr_x=[1, 1, 0, 0], attr_y=[0, 1, 1, 0])
    table = own_signals(models.EXIT, rows, capacity=2, context=0.5, shift_rate=0.1)
    assert_allclose(table["raw_attention_x"][:2], [1 / np.sqrt(1.25), 1 / 1.5])
    assert table["shifted_attention_x"][0] == pytest.approx(table["raw_attention_x"][0])
    # On the second trial x predicts the wrong category, so attention leaves it for the new cue.
    assert table["shifted_attention_x"][1] < 1 / 1.5 < table["shifted_attention_y"][1]


def test_diva():
    table = own_signals(models.DIVA, networks=1, decision=1)
    errors = table[["reconstruction_error_A", "reconstruction_error_B"]].to_numpy()
    chosen = (1 / errors)[range(4), [0, 1, 1, 0]] / (1 / errors).sum(axis=1)
    assert_allclose(table["response_probability"], chosen)
    assert chosen[3] != 0.5


def test_knn():
    assert own_signals(models.KNN, k=3)["neighbours"].tolist() == [3] * 4
    # After one exception among As, three neighbours are right where one is wrong.
    rows = pd.DataFrame({"attr_x": [0, 1, 2, 2.1, 9], "category": list("AABAA")})
    rows = rows.assign(participant="p", trial=range(1, 6), response="A")
    assert own_signals(models.KNN, rows)["neighbours"].tolist() == [1, 1, 1, 1, 3]


def test_bounds():
    table = own_signals(models.Bound1D, attribute=2, criterion=0.3, noise=0.5)
    assert_allclose(table["bound_distance"], [0.3, 0.3, 0.7, 0.3])
    table = own_signals(models.BoundLinear, coefficient=[3, 4], intercept=0.2)
    z = np.abs(norm.ppf(table["response_probability"]))
    assert_allclose(table["bound_distance"], z / 5, rtol=1e-6)


def test_compiled_signals_are_those_of_python():
    fixed = {"focus": 1, "competition": 2, "decision": 5, "learning_rate": 0.1}
    compiled = catmodel.signals(fit(FOUR, "sustain", fixed=fixed)).drop(columns="model")
    in_python = own_signals(models.SUSTAIN, **fixed).drop(columns="model")
    pd.testing.assert_frame_equal(compiled, in_python)
