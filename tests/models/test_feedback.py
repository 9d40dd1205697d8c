"""A model learns what the person was told, and nothing else."""

import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.helpers import ROOT, refusal

ELIMINATING = ["gcm-nw", "gcm-mw", "gcm-ew", "prototype", "alcove", "rule", "atrium", "covis"]
ELIMINATING += ["rule-exemplar"]
# Their teacher for a wrong option is 0, so they can only weaken what they have learned.
WEAKENING = ["exit", "sustain"]


def session(options, n_trials=24, seed=0):
    """Someone who answers at random, and is told only right or wrong."""
    draw = np.random.default_rng(seed)
    shown = np.resize(np.arange(4), n_trials)
    frame = pd.DataFrame(
        {
            "participant": "p",
            "trial": np.arange(n_trials),
            "attr_big": shown > 1,
            "attr_red": shown % 2 == 1,
            "category": np.resize(list(options), 4)[shown],
            "response": draw.choice(list(options), n_trials),
            "simulated": "made up",
        }
    )
    return frame.assign(told_correct=frame["category"] == frame["response"])


def chances(frame, model, **fixed):
    rows = catmodel.predict(frame, model, fixed=fixed)
    return rows.pivot(index="trial", columns="option", values="probability")


@pytest.mark.parametrize("model", ELIMINATING + WEAKENING)
def test_the_truth_behind_a_verdict_changes_no_prediction(model):
    frame = session("ABCD")
    other_truth = frame.assign(category=np.roll(frame["category"], 1))
    pd.testing.assert_frame_equal(chances(frame, model), chances(other_truth, model))


@pytest.mark.parametrize("model", ELIMINATING)
def test_after_one_error_the_other_three_options_are_alike_and_likelier(model):
    frame = session("ABCD", 5).assign(response="B", told_correct=["false", "", "", "", ""])
    again = chances(frame.assign(feedback=frame["trial"] == 0), model).loc[4]
    assert again["A"] == pytest.approx(again["C"]) == pytest.approx(again["D"])
    assert again["B"] < 0.25 < again["A"] <= 1 / 3 + 1e-12


@pytest.mark.parametrize("model", ELIMINATING + WEAKENING)
def test_a_response_that_was_right_and_is_then_wrong_becomes_less_likely(model):
    frame = session("ABCD", 4).assign(attr_big=True, attr_red=True, response="A")
    frame = pd.concat([frame, session("ABCD", 5).iloc[4:]])
    of_a = chances(frame.assign(told_correct=[True, True, False, False, False]), model)["A"]
    assert of_a[2] > of_a[3]


def test_an_exemplar_that_was_called_wrong_is_shared_by_the_other_options():
    frame = session("ABCD", 9).assign(response=list("BAAACAAAA"), told_correct=False)
    frame = frame.assign(feedback=frame["trial"] % 4 == 0)
    frame["told_correct"] = frame["told_correct"].where(frame["feedback"], None)
    assert chances(frame, "gcm-nw").loc[8].tolist() == pytest.approx([2 / 6, 1 / 6, 1 / 6, 2 / 6])


@pytest.mark.parametrize("model", ["gcm-mw", "alcove"])
def test_between_two_options_a_verdict_is_a_label_true_or_false(model):
    frame = session("AB")
    is_lie = frame["trial"] % 3 == 0
    other = frame["category"].map({"A": "B", "B": "A"})
    labelled = frame.drop(columns="told_correct")
    expected = chances(labelled.assign(category=other.where(is_lie, frame["category"])), model)
    by_verdict = frame.assign(told_correct=frame["told_correct"] != is_lie)
    pd.testing.assert_frame_equal(chances(by_verdict, model), expected)
    by_label = labelled.assign(told_category=other.where(is_lie, ""))
    pd.testing.assert_frame_equal(chances(by_label, model), expected)


def test_a_verdict_on_a_missed_response_teaches_nothing():
    frame = session("AB").assign(told_correct=lambda rows: rows["told_correct"].astype(object))
    frame.loc[2, ["response", "told_correct"]] = "", False
    silent = frame.assign(feedback=frame["trial"] != 2)
    silent.loc[2, "told_correct"] = None
    pd.testing.assert_frame_equal(chances(frame, "gcm-nw"), chances(silent, "gcm-nw"))


class Listener(catmodel.Model):
    def start(self, task):
        self.avoided = -1

    def predict(self, trial):
        support = 1.0 * (np.arange(trial.n_options) != self.avoided)
        return support / support.sum()

    def learn(self, trial, category, response):
        assert category == response
        self.avoided = -1

    def rule_out(self, trial, response):
        self.avoided = response


def test_a_simulated_learner_gets_verdicts_on_its_own_responses():
    frame = session("ABCD", 200)
    is_lie = (frame["trial"] % 5 == 0).to_numpy()
    lying = frame.assign(told_correct=frame["told_correct"] != is_lie)
    rows = catmodel.simulate(lying, Listener).frame
    told_right = (rows["told_correct"] == "true").to_numpy()
    assert (told_right == ((rows["response"] == rows["category"]) != is_lie)).all()
    is_repeated = (rows["response"] == rows["response"].shift(-1)).to_numpy()
    assert not is_repeated[~told_right].any()
    assert is_repeated[told_right].any()


def test_a_fit_recovers_a_learner_who_heard_only_verdicts():
    truth = {"scale": 4, "background": 0.3, "bias": "equal"}
    study = catmodel.simulate(session("ABCD", 120), "gcm-nw", participants=8, fixed=truth)
    results = catmodel.fit(
        study, "gcm-nw", by="all", fixed={"bias": "equal"}, intervals=True, evidence="bic"
    )
    scale = results.parameters.set_index("parameter").loc["scale"]
    assert 2 < scale["low"] < 4 < scale["high"] < 8
    assert not results.predictive_checks["misfit"].any()
    as_if_labelled = study.frame.drop(columns="told_correct")
    rival = catmodel.fit(
        as_if_labelled, "gcm-nw", by="all", fixed={"bias": "equal"}, jobs=1, evidence="bic"
    )
    assert results.fits["log_likelihood"].item() > rival.fits["log_likelihood"].item() + 5


def test_verdicts_without_their_responses_cannot_be_predicted_from():
    frame = session("ABCD").drop(columns="response")
    assert "teaches nothing without the responses" in refusal(catmodel.predict, frame, "gcm-nw")


def test_fitted_alcove_unlearns_under_random_feedback(shared_data):
    people = catmodel.import_trials(
        shared_data / "unlearning", ROOT / "experiments" / "maps" / "unlearning.toml"
    ).trials
    rows = people.frame.query("participant == '3' and phase != 'after'")
    predicted = catmodel.fit(people.with_frame(rows), "alcove", jobs=1, evidence="bic").predictions
    of_truth = rows.merge(predicted, left_on=["trial", "category"], right_on=["trial", "option"])
    accuracy = of_truth.groupby("block")["probability"].mean()
    assert accuracy["3"] > 0.7
    assert accuracy["6"] < 0.6
