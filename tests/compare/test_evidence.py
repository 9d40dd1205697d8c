"""The arithmetic on arrays of evidence, which `compare`, `recover` and `power` share."""

import gc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import beta
from scipy.stats import binom, ttest_rel
from statsmodels.stats.multitest import multipletests

import catmodel
from analysis.studies.inference.group_selection import disagreement
from catmodel._estimate.selection import Evidence, select, winner_of
from catmodel._planning.power import chance_of_naming, draw_studies
from tests.helpers import with_scores

evidence = st.builds(
    lambda seed, n, k, size: np.random.default_rng(seed).normal(
        np.linspace(0, size, k), size, (n, k)
    ),
    st.integers(0, 999),
    st.integers(2, 60),
    st.integers(2, 6),
    st.sampled_from([0.5, 3, 40]),
)


@given(evidence)
def test_it_agrees_with_groupbmc(log_evidence):
    for prior in (1, 1 / log_evidence.shape[1]):
        assert disagreement(log_evidence, prior) < 1e-4


@given(evidence)
def test_neither_a_persons_level_nor_the_models_order_nor_other_studies_matter(log_evidence):
    moved = log_evidence[:, ::-1] - 1000 * np.arange(len(log_evidence))[:, None]
    alone, together = select(log_evidence), select(np.stack([moved, 0 * moved]))
    np.testing.assert_allclose(
        together.protected_exceedance[0, ::-1], alone.protected_exceedance, atol=1e-6
    )


def test_with_certain_attributions_the_risk_is_that_of_a_binomial_bayes_factor():
    selection = select(np.where(np.eye(2)[[0] * 29 + [1] * 11], 0, -np.inf))
    assert selection.omnibus_risk == pytest.approx(1 / (1 + beta(30, 12) * 2**40))
    assert list(selection.frequencies) == pytest.approx([30 / 42, 12 / 42])
    assert selection.exceedance[0] == pytest.approx(binom.cdf(29, 41, 0.5))


def test_each_study_of_a_stack_has_holms_paired_tests_but_for_a_lead_that_never_varies(monkeypatch):
    monkeypatch.setattr(gc, "collect", lambda: 0)  # statsmodels spends a second on it in each call
    stack = np.random.default_rng(0).integers(-9, 9, (3, 8, 4)) + np.array([90.0, 86, 82, 0])
    stack[0, :, 3] = stack[0, :, 2] - 70
    for study, corrected in zip(stack, Evidence(stack, stack).leads.p_holm, strict=True):
        ranked = study[:, np.argsort(-study.sum(axis=0), kind="stable")].T
        pairs = [(ranked[a], ranked[b]) for a in range(4) for b in range(a + 1, 4)]
        p = [ttest_rel(*pair).pvalue for pair in pairs if np.ptp(np.subtract(*pair))]
        assert list(corrected[: len(p)]) == pytest.approx(multipletests(p, method="holm")[1])
        assert np.isnan(corrected[len(p) :]).all()


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    n=st.sampled_from([1, 2, 5, 9, 10, 16]),
    lead=st.sampled_from([1, 4, 9]),
)
def test_studies_are_judged_as_the_report_judges_them(results, seed, n, lead):
    logs = np.random.default_rng(seed).normal([-60, -60 + lead, -61], 2, (n, 3))
    scored = with_scores(results, **dict(zip(["nw", "sw", "mw"], logs.T, strict=True)))
    headline = catmodel.compare(scored).conclusion[0]
    names = headline.endswith(" best.") or "is the most common model" in headline
    studies = Evidence(np.stack([logs, logs[:, ::-1]]), np.full((2, n, 3), -100))
    named, _ = winner_of(studies, studies)
    assert ["gcm-nw", "gcm-sw", "gcm-mw", None][named] == (headline.split()[0] if names else None)


def test_the_error_is_the_spread_of_power_over_pools():
    chances = []
    for seed in range(30):
        generator = np.random.default_rng(seed)
        bic = np.stack([np.zeros((2, 100)), generator.normal([[3], [-3]], 2.5, (2, 100))], axis=2)
        pool = Evidence(-bic / 2, np.full_like(bic, -50), "ab")
        chances.append(chance_of_naming(0, draw_studies(pool, 1, 0, 1.0, 6, generator), pool))
    table = pd.DataFrame(chances)
    assert table["standard_error"].mean() == pytest.approx(table["power"].std(), rel=0.35)


def test_a_share_mixes_in_the_rivals_and_people_take_the_conditions_in_turn():
    pool = Evidence(np.zeros((3, 12, 3)), np.zeros((3, 12, 3)), "abc")
    learners = draw_studies(pool, 4, 1, 0.8, 6, np.random.default_rng(0))
    assert np.bincount(learners.ravel() // 12) / learners.size == pytest.approx(
        [0.1, 0.8, 0.1], abs=0.01
    )
    assert (learners % 4 == [0, 1, 2, 3, 0, 1]).all()
