import re

import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.groups import choosers
from tests.helpers import SMALL, frame_of
from tests.reports import Reported

WRONG = "Where each model goes wrong"


def test_the_points_are_those_of_the_reports_learning_curves(study):
    frame = study.frame[(study.frame["participant"] > "sim-001") | (study.frame["trial"] < 60)]
    frame = frame.assign(response=frame["response"].mask(frame.index % 7 == 0, ""))
    results = catmodel.fit(study.with_frame(frame), "gcm-mw", evidence="bic")
    keys = ["question", "first_trial", "n_participants", "n_responses"]
    curves = Reported(results).tables["learning-curves"].merge(results.predictive_checks, on=keys)
    assert len(curves) == 36
    np.testing.assert_allclose(curves["human_x"], curves["human_y"])
    np.testing.assert_allclose(curves["predicted_x"], curves["predicted_y"], atol=0.025)


def test_stimuli_and_repeats_are_counted_as_by_hand():
    table = frame_of(SMALL).assign(category=["A", "B", "C", ""], response=["B", "B", "", "A"])
    rows = catmodel.fit(table, "guess", evidence="bic").predictive_checks
    repeats = rows.query("check == 'repeats'")
    assert repeats[["n_responses", "human"]].values.tolist() == [[1, 1]]
    test = rows.query("trials == 'test trials'")
    assert test[["option", "human"]].values.tolist() == [["A", 1], ["B", 0], ["C", 0]]
    assert list(test["predicted"]) == pytest.approx([1 / 3, 2 / 3, 0], abs=0.1)


def test_the_true_model_stays_in_its_bands_and_a_wrong_winner_is_shown_up(study, results):
    true = results.predictive_checks.query("model == 'gcm-mw'")
    assert true["human"].between(true["low"], true["high"]).mean() > 0.92
    wrong = catmodel.fit(study, "guess", evidence="bic")
    assert wrong.predictive_checks.query("first_trial > 40")["misfit"].all()
    line = "guess learns too slowly in every question; makes too many errors later on in every"
    assert line in Reported(wrong).text(WRONG)


def test_the_only_curve_needs_no_name(study):
    one_question = study.with_frame(study.frame.query("question == 'q1'"))
    wrong = catmodel.fit(one_question, "guess", evidence="bic")
    assert "guess learns too slowly; makes too many errors later on" in Reported(wrong).text(WRONG)


@pytest.fixture(scope="module")
def to_criterion():
    """Twenty people a type, who stop at different times. The last of type II goes on alone.

    They answer A on 90% of the trials of type I, and on 10% of those of type II and III.
    """
    lengths = {
        "type I": [16] * 10 + [24] * 10,
        "type II": [96] * 15 + [192] * 4 + [400],
        "type III": [96] * 10 + [192] * 10,
    }
    runs = [
        pd.DataFrame({"trial": range(n), "participant": f"{name}-{at}", "condition": name})
        for name, of_type in lengths.items()
        for at, n in enumerate(of_type)
    ]
    frame = pd.concat(runs, ignore_index=True).assign(attr_x=0, category="A")
    frame.loc[frame["trial"] == 0, "category"] = "B"  # so that there are two options
    chance = np.where(frame["condition"] == "type I", 0.9, 0.1)
    says_a = np.random.default_rng(0).random(len(frame)) < chance
    frame = frame.assign(response=np.where(says_a, "A", "B"), rt=1.0)
    models = [
        {"model": "guess", "label": label, "set": {"bias": bias}}
        for label, bias in [("even", "equal"), ("twin", "equal"), ("mostly A", [0.9, 0.1])]
    ]
    results = catmodel.fit(frame, plan={"models": models}, evidence="bic", jobs=1)
    return results, Reported(results)


def test_each_distinct_model_gets_a_line_on_where_it_goes_wrong(to_criterion):
    _, report = to_criterion
    lines = dict(re.findall(r"^(.*?) (learns .*)$", report.text(WRONG), re.MULTILINE))
    assert list(lines) == ["even = twin", "mostly A"]
    assert "learns too slowly in type I;" in lines["even = twin"]
    assert all("learns too fast in type II and III;" in line for line in lines.values())
    assert "slowly" not in lines["mostly A"]
    for name in ["largest-misses", "learning-curves", "stimuli-feedback", "calibration"]:
        assert set(report.tables[name]["model"]) == set(lines)


def test_curves_share_their_bins_and_stop_where_too_few_remain(to_criterion):
    results, report = to_criterion
    checked = results.predictive_checks.query("check == 'learning curve'")
    for curves in [report.tables["learning-curves"], report.tables["response-times"], checked]:
        ends = curves.groupby("condition")["last_trial"].max()
        assert ends.to_dict() == {"type I": 24, "type II": 192, "type III": 192}
        assert set(curves["first_trial"]) == {1, 9, *range(17, 192, 16)}
        assert curves["n_participants"].min() == 5


def test_a_stage_of_learning_is_the_accuracy_over_its_trials(study, results):
    stages = results.predictive_checks.query("check == 'stage of learning' and question == 'q2'")
    rows = study.frame.query("question == 'q2'")
    accuracy = (rows["response"] == rows["category"]).groupby(rows["trial"] > 32).mean()
    assert stages[["first_trial", "last_trial"]].values[:2].tolist() == [[1, 32], [33, 96]]
    np.testing.assert_allclose(stages["human"][:2], accuracy)


def test_a_model_that_learns_from_responses_is_played_not_just_sampled():
    """Drawing from its probabilities, which follow the responses, would copy the person."""

    class Stubborn(catmodel.Model):
        def start(self, task):
            self.first = -1

        def predict(self, trial):
            return [0.5, 0.5] if self.first < 0 else np.arange(2) == self.first

        def learn(self, trial, category, response):
            self.first = response

    table = pd.DataFrame({"trial": range(8), "category": list("BBBBBBBA")})
    table = table.assign(participant="p", attr_x=0, response="B")
    first = catmodel.fit(table, Stubborn, evidence="bic").predictive_checks.iloc[0]
    assert list(first[["human", "low", "high"]]) == [1, 0, 1]


def test_a_reliable_but_tiny_gap_is_no_miss():
    rows = choosers([[992, 1008]] * 25, feedback=True)
    fixed = {"near": [0.504, 0.496], "far": [0.516, 0.484]}
    models = [{"model": "guess", "label": name, "set": {"bias": fixed[name]}} for name in fixed]
    checks = catmodel.fit(rows, plan={"models": models}, jobs=1, evidence="bic").predictive_checks
    checks = checks.query("check == 'stimulus'")
    assert (checks["human"] > checks["high"]).all()
    assert list(checks["misfit"]) == [False, True]
