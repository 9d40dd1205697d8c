"""Habit, which any model has once it is set or freed."""

import numpy as np
import pytest

import catmodel
from tests.helpers import frame_of, refusal
from tests.models.in_python import IN_PYTHON


class Fixed(catmodel.Model):
    def predict(self, trial):
        return [0.2, 0.3, 0.5]


def chances(rows, model, **fixed):
    return catmodel.predict(rows, model, fixed=fixed)["probability"].to_numpy()


def test_earlier_answers_pull_by_their_similarity_and_age_right_or_wrong():
    rows = frame_of(
        "participant,trial,attr_x,attr_hue,category,response,feedback\n"
        "p,1,0,red,A,B,true\np,2,4,blue,B,,true\np,3,2,blue,C,A,false\np,4,1,red,A,A,true\n"
    )
    # The miss counts for nothing. The first answer is one answer old, and 1/4 away in x alone.
    answers = np.array([np.exp(-2 * (1 / 4 + 1) / 2), np.exp(-0.5 - 2 * (1 / 4) / 2), 0])
    odds = [0.2, 0.3, 0.5] * np.exp(4 * answers / (1 + answers.sum()))
    predicted = chances(rows, Fixed, habit=4, habit_scale=2, habit_decay=0.5)
    np.testing.assert_allclose(predicted[:3], [0.2, 0.3, 0.5])
    np.testing.assert_allclose(predicted[-3:], odds / odds.sum())


def test_it_acts_over_a_models_other_extensions_and_at_0_changes_nothing():
    trials = catmodel.simulate("overlap", "gcm-mw", participants=1, fixed={"background": 0.3})
    model, fixed = IN_PYTHON["gcm-nw"], {"background": 0.3, "retrieve": 5}
    without = chances(trials, "gcm-nw", **fixed)
    np.testing.assert_allclose(chances(trials, model, habit=0, **fixed), without, atol=1e-9)
    assert abs(chances(trials, model, habit=3, **fixed) - without).max() > 0.1


@pytest.mark.usefixtures("brief_checks")
def test_a_simulated_habit_is_recovered():
    habitual = catmodel.simulate("overlap", "guess", participants=60, fixed={"habit": 3})
    results = catmodel.fit(habitual, "guess", free=["habit"], by="all", evidence="bic", jobs=1)
    [estimate] = results.parameters.query("parameter == 'habit'")["estimate"]
    assert estimate == pytest.approx(3, abs=0.5)  # three standard errors


def test_counts_are_refused():
    counts = frame_of(
        "participant,trial,attr_x,category,feedback,response,n_responses\n"
        "all,1,2,A,true,,\nall,2,7,B,true,,\nall,3,4,,false,A,31\nall,4,4,,false,B,9\n"
    )
    assert "learns from the responses" in refusal(catmodel.fit, counts, "guess", free=["habit"])


def test_a_model_keeps_its_own_use_of_the_name():
    class Mine(catmodel.Model):
        parameters = {"habit": catmodel.Parameter(0.5, 0, 1)}

        def predict(self, trial):
            return [self.habit, 1 - self.habit]

    rows = catmodel.simulate("five-four", "guess", participants=1)
    np.testing.assert_allclose(chances(rows, Mine, habit=0.9)[::2], 0.9)
