from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import catmodel
from analysis.studies.inference.group_selection import groups
from tests.helpers import with_scores


def test_an_even_mix_is_seldom_called_and_an_uneven_one_mostly():
    scores = catmodel.recover(
        "overlap", "gcm-sw,gcm-mw", learners=160, evidence="bic", jobs=1
    ).scores
    even, uneven = (
        [it.winner for seed in range(8) for it in groups(scores, share, seed)]
        for share in (0.5, 0.8)
    )
    assert 32 - even.count(None) <= binom.ppf(0.99, 32, 0.08)
    assert uneven.count("gcm-mw") >= binom.ppf(0.01, 32, 0.8)


@pytest.fixture
def outlier(results):
    """Fifteen people for gcm-mw, and one who outweighs them in the sum."""
    return with_scores(results, sw=[-60] * 15 + [-5], mw=[-55] * 15 + [-95])


def test_from_ten_participants_the_group_has_the_headline(results, outlier):
    comparison = catmodel.compare(outlier)
    headline, numbers, *_ = comparison.conclusion
    assert headline == "gcm-mw is the most common model among these participants."
    assert "best for 15 of the 16. Among such people in general, an estimated 89%" in numbers
    assert "gcm-sw leads in the sum over people, which a few of them can decide" in numbers
    sure = comparison.attributions.query("probability > 0.99").set_index("participant")["model"]
    assert (sure["p0"], sure["p15"]) == ("gcm-mw", "gcm-sw")
    for n, opening in [(9, "gcm-mw predicts best."), (10, "gcm-mw is the most common")]:
        scored = with_scores(results, sw=-60 - np.arange(n), mw=[-50] * n)
        assert catmodel.compare(scored).conclusion[0].startswith(opening)


def test_a_split_group_has_no_winner_but_its_conditions_may(results):
    split = with_scores(results, ["a"] * 10 + ["b"] * 10, sw=[-50] * 10 + [-70] * 10, mw=[-60] * 20)
    text = catmodel.compare(split).conclusion
    assert text[:2] == (
        "No model is reliably the most common among these participants.",
        "The winner differs between conditions: gcm-sw in a; gcm-mw in b.",
    )


def test_held_out_evidence_is_used_where_there_is_some(outlier):
    held_out = outlier.scores.assign(scheme="folds", log_likelihood=[-50] * 16 + [-60] * 16)
    tests = outlier.scores.assign(scheme="test trials", log_likelihood=[-99] * 16 + [-9] * 16)
    comparison = catmodel.compare(replace(outlier, held_out=pd.concat([held_out, tests])))
    assert comparison.conclusion[0].startswith("gcm-sw is the most common")
    assert set(comparison.frequencies["evidence"]) == {"held-out log-likelihood"}
    assert "from the training trials, gcm-mw does best, by 1,440.0" in str(comparison)


def test_a_participant_counts_once_over_their_runs_and_a_model_once_however_often_fitted(
    results, outlier
):
    expected = catmodel.compare(outlier).frequencies
    halves = outlier.evidence.assign(log_evidence=outlier.evidence["log_evidence"] / 2)
    both = pd.concat([halves, halves.assign(problem="2")], ignore_index=True)
    twice = replace(outlier, scores=both.drop(columns="log_evidence"), evidence=both)
    pd.testing.assert_frame_equal(catmodel.compare(twice).frequencies, expected)
    same = with_scores(results, nw=[-60] * 15 + [-5], sw=[-60] * 15 + [-5], mw=[-55] * 15 + [-95])
    frequencies = catmodel.compare(same).frequencies
    assert list(frequencies["model"]) == ["gcm-mw", "gcm-nw = gcm-sw"]
    pd.testing.assert_frame_equal(frequencies.drop(columns="model"), expected.drop(columns="model"))
