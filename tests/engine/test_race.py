"""A race on any model's run, and its density: the small version of analysis/studies/race."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import invgauss

import catmodel
from catmodel import Bias, Lapse, Model, Parameter
from catmodel._data.runs import NONE, split_runs
from catmodel._engine.choice import ChoiceAlone
from catmodel._engine.race.runs import Layout
from catmodel._engine.variant import columns_read_by
from catmodel._engine.variant_options import make_variant
from catmodel._estimate.held_out import FOLDS, splits
from catmodel._estimate.problem import Problem
from catmodel.models import GCMMW
from tests.helpers import LEARNER, refusal
from tests.races import RACE, OneRace, gaps_from_hssm, random_race

DEFAULTS = [1.5, 2.5, 1, 0.3, 0.02, 0]


class Leaning(Model):
    """It has names that a race might have wanted."""

    parameters = {"threshold": Parameter(0.8, 0.1, 0.9), "bias": Bias(), "lapse": Lapse()}

    def predict(self, trial):
        self.response = [self.threshold, 1 - self.threshold]
        return self.response


class Sticky(Model):
    parameters = {"stay": Parameter(0.9, 0.5, 1)}

    def start(self, task):
        self.last = 0

    def predict(self, trial):
        return np.where(np.arange(2) == self.last, self.stay, 1 - self.stay)

    def after_response(self, trial, response):
        self.last = response


def table(**columns):
    rows = pd.DataFrame(columns)
    usual = {"participant": "1", "trial": rows.index, "attr_x": rows.index % 2}
    usual["category"] = np.resize(["A", "B"], len(rows))
    return pd.DataFrame(usual | columns)


def run_of(trials, variant):
    return next(split_runs(catmodel.read_trials(trials), columns_read_by([variant])))


def test_each_kind_of_response_gets_its_own_term(caplog):
    trials = table(
        response=["A", "B", "", "A", "", "B", "", "A"],
        rt=[0.9, 0.0, 2.0, np.nan, np.nan, -1, np.nan, 1.1],
        Deadline=["2", "2", "2", "2,5", "", "", "2", "2"],
        scored=[True] * 6 + [False] * 2,
    )
    found = catmodel.likelihood(trials, Leaning, fixed=RACE)(bias=[0.2, 0.8], lapse=0.1)

    def race(deadline):  # 0.8 * 0.2 for one option, and 0.2 * 0.8 for the other
        return OneRace([*DEFAULTS, 0.1], [0.5, 0.5], deadline)

    terms = race(2).log_p(0, 0.9), race(2).log_p(1, 0), race(2).log_p(), race(2.5).log_p(0)
    assert found == pytest.approx(sum(terms) + np.log(0.5))
    assert "missing or negative for 2 responses (1)" in caplog.text
    assert "No deadline is known for 1 response that was missed" in caplog.text


def test_predictions_are_the_races_own_choices_among_those_in_time():
    trials = table(response=["A", "B"], deadline=[0.9, 0.9])
    found = catmodel.predict(trials, Leaning, fixed=RACE | {"lapse": 0.2})["probability"]
    race = OneRace([*DEFAULTS, 0.2], [0.8, 0.2], 0.9)
    assert found[0] == pytest.approx(race.mass(0) / (1 - race.missed()))
    assert found[0] + found[1] == pytest.approx(1)


def test_questions_with_one_time_are_one_race_and_others_race_in_turn():
    asked = {"trial": [1, 1, 2, 2], "question": list("pqpq"), "attr_x": [0, 0, 1, 1]}
    asked |= {"category": list("AABB"), "response": list("ABAA"), "scored": [1, 1, 1, 0]}
    joint = OneRace([*DEFAULTS, 0], [0.64, 0.16, 0.16, 0.04])
    expected = joint.log_p(2, 0.7) + np.logaddexp(joint.log_p(0, 1.2), joint.log_p(2, 1.2))
    shared = table(**asked, rt=[0.7, 0.7, 1.2, 1.2])
    assert catmodel.likelihood(shared, Leaning, fixed=RACE)() == pytest.approx(expected)
    predicted = catmodel.predict(shared, Leaning, fixed=RACE)["probability"]
    assert predicted[0] == pytest.approx(joint.mass(0) + joint.mass(2))
    again = catmodel.simulate(shared, Leaning, fixed=RACE).frame["rt"]
    assert again[0] == again[1] != again[2] == again[3]

    alone = OneRace([*DEFAULTS, 0], [0.8, 0.2])
    expected = alone.log_p(0, 0.7) + alone.log_p(1, 0.5) + alone.log_p(0, 1.2)
    apart = table(**asked, rt=[0.7, 0.5, 1.2, 1.2])
    assert catmodel.likelihood(apart, Leaning, fixed=RACE)() == pytest.approx(expected)


@pytest.fixture(scope="module")
def timed():
    """With misses, and with some times lost."""
    trials = catmodel.simulate("overlap", "gcm-mw", participants=1, fixed=LEARNER).frame[:90]
    learner = catmodel.simulate(trials.assign(deadline=1.8), "gcm-mw", fixed=LEARNER | RACE)
    assert 3 < (learner.frame["response"] == "").sum() < 45
    return learner.frame.assign(rt=learner.frame["rt"].mask(trials.index % 9 == 0))


def test_the_tuned_kernels_give_the_readable_models_race_and_true_slopes(timed):
    class Readable(GCMMW):
        compiled = False

        def after_trial(self):
            super().after_trial()

    free = ["lapse", "gamma", "race_speedup"]
    tuned, readable = (make_variant(model, RACE, free) for model in ("gcm-mw", Readable))
    likelihood = Problem(tuned, (run_of(timed, tuned),)).likelihood()
    point = np.array([np.median(values) + 0.2 for values in likelihood.space.scanned])
    value, slopes = likelihood(point)
    assert likelihood.has_exact_gradients and not readable.accelerator
    assert Problem(readable, (run_of(timed, tuned),)).likelihood().at(point) == pytest.approx(value)
    steps = 1e-5 * np.eye(len(point))
    rises = likelihood.at_each(point + steps) - likelihood.at_each(point - steps)
    assert slopes == pytest.approx(rises / 2e-5, rel=1e-4, abs=1e-5)


def test_folds_share_out_the_misses_and_an_imitation_makes_its_own(timed):
    variant = make_variant("gcm-mw", LEARNER | RACE)
    run = run_of(timed, variant)
    values, folds = variant.given_values(run), splits(run, FOLDS, only_forward=False, seed=0)
    parts = [variant.prepare(replace(run, scored=fold.predicted)) for fold in folds]
    whole = variant.prepare(run)
    assert whole.layout.counted.all()
    assert sum(part.log_likelihood(values) for part in parts) == pytest.approx(
        whole.log_likelihood(values)
    )
    other = whole.imitation(run, values, np.random.default_rng(1))
    assert Layout(other).counted.all() and np.nanmax(other.rt) <= 1.8
    assert ((other.response == NONE) != (run.response == NONE)).any()
    assert (whole.simulate(values, np.random.default_rng(1).random(90)) != NONE).all()


def test_a_learner_of_its_own_responses_races_trial_by_trial():
    variant = make_variant(Sticky, RACE)
    run = run_of(table(response=[""] * 60, deadline=1.5), variant)
    prepared, values = variant.prepare(run), variant.given_values(run)
    draws = np.random.default_rng(0).random((60, prepared.n_draws))
    expected = np.full(60, NONE)
    for row in range(60):
        so_far = variant.prepare(replace(run, response=expected.copy()))
        expected[row] = so_far.replay(values, draws)[0][row]
    assert set(expected) == {NONE, 0, 1}
    assert prepared.answer(run, values, draws).response.tolist() == expected.tolist()


def test_a_model_cannot_have_a_response_of_its_own():
    mine = type("Mine", (Leaning,), {"settings": {"response": ("soft", "hard")}})
    assert "the setting response. Rename yours" in refusal(catmodel.check_model, mine)


def test_a_stored_plan_may_call_the_setting_catmodel_response():
    trials = table(response=["A", "B"], rt=[0.8, 1.0])
    plan = {"models": [{"model": "guess", "set": {"catmodel_response": "race"}}]}
    stored = catmodel.fit(trials, plan=plan, jobs=1, evidence="bic")
    pd.testing.assert_frame_equal(
        stored.fits, catmodel.fit(trials, "guess", fixed=RACE, jobs=1, evidence="bic").fits
    )


def test_a_model_cannot_see_the_time_that_it_is_to_predict():
    class Peeking(Model):
        def predict(self, trial):
            return [0.9, 0.1] if trial.rt < 1 else [0.5, 0.5]

    assert "reads rt" in refusal(make_variant, Peeking, RACE)


def test_choices_alone_leave_no_trace_of_a_race():
    plain, named = (make_variant("alcove", fixed, []) for fixed in ({}, {"response": "choice"}))
    assert plain == named == make_variant("alcove", RACE, []).observed_as(ChoiceAlone())
    assert not [name for name in plain.unfitted() if "race" in name or name == "response"]
    assert "Add --set response=race" in refusal(make_variant, "alcove", {"race_drift": 2})
    assert "must be choice or race" in refusal(make_variant, "alcove", {"response": "lba"})


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({}, "no scored response has one"),
        ({"rt": [800, 950, np.nan]}, "participant '1' is 875"),
        ({"rt": [0.0008, 0.0009, np.nan]}, "divided by 1,000 twice"),
        ({"rt": [0.8, 0.9, np.nan], "deadline": 2000}, "divide the column 'deadline'"),
        ({"rt": [0.8, 0.9, np.nan], "deadline": "short"}, "trial 0 of participant '1' is 'short'"),
        ({"rt": [0.8, 0.9, np.nan], "deadline": 0}, "seconds above 0"),
    ],
)
def test_unusable_times_are_refused_only_for_a_race(columns, said):
    trials = table(response=["A", "B", ""], **columns)
    assert said in refusal(catmodel.fit, trials, Leaning, fixed=RACE, jobs=1)
    assert catmodel.likelihood(trials, Leaning)() == pytest.approx(np.log(0.16))


races = st.integers(0, 10_000).map(np.random.default_rng).map(random_race)


@given(races)
def test_choices_times_and_misses_have_a_total_probability_of_1(race):
    masses = [race.mass(option) for option in range(race.n)]
    assert sum(masses) + race.missed() == pytest.approx(1, abs=1e-6)
    assert race.wins() == pytest.approx(masses, abs=1e-5)
    assert np.exp([race.log_p(option) for option in range(race.n)]) == pytest.approx(race.wins())


@pytest.mark.parametrize(
    "race",
    [
        OneRace([1.5, 2.5, 1, 0.3, 0, 0, 0], [0.7, 0.3]),
        OneRace([1, 4, 0.2, 0.2, 0.1, 0.3, 0.2], [0.05, 0.6, 0.25, 0.1], deadline=2, trial=7),
        OneRace([0.8, 3, 1, 0.1, 0, 0, 0], [1, 0, 0]),  # two of them have no drift at all
    ],
)
def test_simulation_follows_the_density(race):
    assert race.agreement_with_simulation(100_000, seed=0) > 0.001


def test_it_is_the_density_of_hssm():
    gaps = gaps_from_hssm()
    assert len(gaps) == 120 and np.abs(gaps).max() < 1e-5


@pytest.mark.parametrize(
    ("threshold", "baseline", "rt"), [(20, 20, 1.0), (20, 2, 0.002), (1, 5, 200), (0.1, 0.6, 3000)]
)
def test_far_in_the_tails_it_is_that_of_scipys_inverse_gaussians(threshold, baseline, rt):
    winner, loser = (
        invgauss(1 / (drift * threshold), scale=threshold**2)
        for drift in (baseline + 0.3, baseline - 0.3)
    )
    found = OneRace([threshold, 1, baseline, 0, 0, 0, 0], [0.8, 0.2]).log_p(0, rt)
    assert found == pytest.approx(winner.logpdf(rt) + loser.logsf(rt), rel=1e-9)


@given(
    st.tuples(*(st.sampled_from(ends) for ends in [(0.1, 20), (0.01, 50), (0.01, 20), (0, 5)])),
    st.sampled_from([0, 1e-9, 0.3, 5.000001, 1e4]),
)
def test_strays_make_every_time_possible_at_every_bound(values, rt):
    race = OneRace([*values, 1e-4, 0, 0], [1, 0, 0], deadline=2e4)
    assert np.isfinite([race.log_p(0, rt), race.log_p(1, rt), race.log_p(1), race.log_p()]).all()


def test_without_strays_no_response_comes_before_the_nondecision_time():
    assert OneRace([1, 2, 1, 0.3, 0, 0, 0], [0.5, 0.5]).log_p(0, 0.29) == -np.inf
