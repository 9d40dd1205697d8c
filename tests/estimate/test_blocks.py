"""Fitting to each block, or the last."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import catmodel
from tests.helpers import refusal


class Stay(catmodel.Model):
    """Repeats its last response, which it remembers from one block to the next."""

    parameters = {"stay": catmodel.Parameter(0.5, 0.01, 0.99)}
    learns_from_responses, many_peaks = True, False

    def start(self, task):
        self.last = 0

    def predict(self, trial):
        return [self.stay, 1 - self.stay] if self.last == 0 else [1 - self.stay, self.stay]

    def after_response(self, trial, response):
        self.last = response


class NeverEndsOnB(catmodel.Model):
    def predict(self, trial):
        return [1, 0] if trial.position == 29 else [0.5, 0.5]


def person(name, *blocks, **columns):
    """Each block is its responses, with a dot for a miss."""
    responses = [letter.strip(".") for block in blocks for letter in block]
    trial = np.arange(len(responses))
    numbers = [number for number, block in enumerate(blocks, 1) for _ in block]
    known = {"participant": name, "block": numbers, "trial": trial + 1, "attr_size": trial % 4}
    return pd.DataFrame(
        known | {"category": np.where(trial % 2, "A", "B"), "response": responses} | columns
    )


PEOPLE = pd.concat(
    [
        person("p1", "AAAAAAAABB", "BBBBBBBBBBBBAAA", "ABABA"),
        person("p2", "ABBBBBBBBB", "..........", "AAAAAABBBB"),
    ]
)


def fit(table=PEOPLE, models="guess", by="block", evidence="bic", **options):
    return catmodel.fit(table, models, by=by, evidence=evidence, jobs=1, **options)


def binomial(n_a, n_b):
    return n_a * np.log(n_a / (n_a + n_b)) + n_b * np.log(n_b / (n_a + n_b))


@pytest.fixture(scope="module")
def by_block():
    return fit(models=["guess", Stay], evidence="predictive", intervals=True, cross_validate=True)


def test_each_block_has_a_fit_of_its_own(by_block):
    fits = by_block.fits.query("model == 'guess'")
    assert fits[["participant", "block", "first_trial", "last_trial"]].values.tolist() == [
        *(["p1", 1, 1, 10], ["p1", 2, 11, 25], ["p1", 3, 26, 30]),
        *(["p2", 1, 1, 10], ["p2", 3, 21, 30]),
    ]
    counts = [(8, 2), (3, 12), (3, 2), (1, 9), (6, 4)]
    assert list(fits["log_likelihood"]) == pytest.approx([binomial(*each) for each in counts])
    biases = by_block.parameters.query("option == 'A'")
    assert list(biases["block"]) == list(fits["block"])
    assert list(biases["estimate"]) == pytest.approx([0.8, 0.2, 0.6, 0.1, 0.6], abs=1e-3)
    assert (biases["low"] < biases["estimate"]).all()


def test_the_model_lives_through_the_earlier_blocks(by_block):
    """The first B of block 2 repeats the last of block 1, so only one of 15 responses switches."""
    [stay] = by_block.parameters.query("model == 'Stay' and participant == 'p1' and block == 2")[
        "estimate"
    ]
    assert stay == pytest.approx(14 / 15, abs=1e-3)


def test_a_runs_bic_is_the_sum_of_its_blocks(by_block):
    score = by_block.scores.iloc[0]
    log_likelihood = binomial(8, 2) + binomial(3, 12) + binomial(3, 2)
    assert len(by_block.scores) == 4
    assert (score["n_responses"], score["n_parameters"]) == (30, 3)
    assert score["bic"] == pytest.approx(np.log([10, 15, 5]).sum() - 2 * log_likelihood)


def test_each_trial_is_predicted_once_by_its_own_block(by_block):
    rows = by_block.predictions.query("model == 'guess' and option == 'A'")
    expected = np.repeat([0.8, 0.2, 0.6, 0.1, 0.1, 0.6], [10, 15, 5, 10, 10, 10])
    assert list(rows["probability"]) == pytest.approx(expected, abs=1e-3)
    assert rows["scored"].sum() == 50


def test_the_checks_cover_the_whole_run(by_block):
    checks = by_block.predictive_checks.query("check == 'repeats'").set_index("model")
    assert list(checks["n_responses"]) == [47, 47]
    assert checks.loc["Stay", "predicted"] == pytest.approx(checks.loc["Stay", "human"], abs=0.04)
    # The second half of each block is predicted.
    assert list(by_block.held_out["n_responses"]) == [5 + 7 + 2] * 2 + [5 + 5] * 2


@settings(max_examples=5)
@given(st.lists(st.text("AB.", min_size=1, max_size=6), min_size=1, max_size=4))
def test_the_predictions_give_the_score(blocks):
    results = fit(person("p1", "AB", *blocks), Stay)
    chosen = results.predictions.query("scored and option == response")
    [score] = results.scores["log_likelihood"]
    assert np.log(chosen["probability"]).sum() == pytest.approx(score)


def test_the_last_block_is_the_last_that_exclusions_leave():
    plan = {"exclude": [{"reason": "alarm", "participants": "p1", "trials": [*range(26, 31)]}]}
    results = fit(by="last-block", plan=plan)
    assert list(results.fits["block"]) == [2, 3]
    assert list(results.scores["log_likelihood"]) == pytest.approx(
        [binomial(3, 12), binomial(6, 4)]
    )
    assert list(results.scores_without_exclusions["n_responses"]) == [5, 10]
    assert results.predictions.query("option == 'A'")["scored"].sum() == 25
    again = catmodel.predict(PEOPLE, results)
    assert list(again["probability"]) == pytest.approx(list(results.predictions["probability"]))


def test_blocks_are_counted_on_through_phases_and_days():
    names = {"block": [1, 1, 2, 2, 1, 1, 1, 1], "phase": [*"aaaabbbb"], "day": [1] * 6 + [2] * 2}
    fits = fit(person("p1", "ABABABAB", trial=[1, 2, 3, 4, 5, 6, 1, 2], **names)).fits
    assert fits[["block", "first_trial"]].values.tolist() == [[1, 1], [2, 3], [3, 5], [4, 7]]


def test_a_run_fails_with_any_of_its_blocks():
    results = fit(models=NeverEndsOnB)
    assert list(results.fits["status"] == "ok") == [True] * 4 + [False]
    assert list(results.scores["log_likelihood"].isna()) == [False, True]
    assert set(results.predictions["participant"]) == {"p1"}


@pytest.mark.parametrize("by", ["block", "last-block"])
def test_saved_and_merged_results_are_those_of_one_fit(by, tmp_path):
    first = fit(models="guess", by=by)
    catmodel.save_results(first, tmp_path / "first", report=False)
    merged = catmodel.merge_results([tmp_path / "first", fit(models=[Stay, NeverEndsOnB], by=by)])
    whole = fit(models=["guess", Stay, NeverEndsOnB], by=by)
    for name in ("fits", "parameters", "scores", "predictions", "predictive_checks"):
        pd.testing.assert_frame_equal(
            getattr(merged, name), getattr(whole, name), check_dtype=False
        )


def test_recovery_judges_each_block_as_the_conclusion_does(by_block):
    recovery = catmodel.recover(by_block, ["guess", Stay], learners=10, evidence="bic", jobs=1)
    sizes = recovery.scores.set_index("learner")["n_responses"]
    assert set(sizes["p1, block 2"]) == {15} and set(sizes) == {5, 10, 15}
    assert recovery.conclusion[0].startswith("One block's data")
    by_default = catmodel.recover(by_block, "guess", learners=10, jobs=1).scores
    assert set(by_default["n_responses"]) == {5, 10, 15} and (by_default["log_evidence"] < 0).all()


def test_short_blocks_get_a_warning(by_block):
    assert "fewer than 20 scored responses in 5 of the 5 blocks" in by_block.manifest["advice"][0]
    assert not fit(person("p1", "AB", "AB" * 10), by="last-block").manifest["advice"]


def test_what_cannot_be_done_by_block_is_refused(by_block):
    assert "Add the column 'block'" in refusal(fit, PEOPLE.drop(columns="block"))
    assert "Use --by last-block" in refusal(fit, hierarchical=True)
    for play in (catmodel.predict, catmodel.simulate):
        assert "block by block" in refusal(play, PEOPLE, "guess", fitted=by_block)
