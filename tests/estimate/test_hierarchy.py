import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import binom, norm

import catmodel
from analysis.studies.inference.hierarchy import one_group
from tests.groups import OF_LOG_ODDS, choosers, logistic_normal, spread_prior
from tests.helpers import refusal

pytestmark = pytest.mark.usefixtures("without_checks")


def test_a_logistic_normal_group_agrees_with_quadrature():
    counts, x = logistic_normal(0.6, 25, seed=0), np.linspace(-5, 5, 1001)
    likelihoods = binom.pmf(counts[:, 1:], 30, expit(x))

    def cost(vector):
        mean, spread = vector[0], np.exp(vector[1])
        prior = -((mean / OF_LOG_ODDS) ** 2) / 2 + spread_prior(vector[1], 25)
        return -np.log(likelihoods @ norm.pdf(x, mean, spread)).sum() - prior

    best = minimize(cost, [0, 0], method="Nelder-Mead", tol=1e-8).x
    curvature = (cost(best + [0.01, 0]) + cost(best - [0.01, 0]) - 2 * cost(best)) / 0.01**2  # noqa: RUF005
    posterior = likelihoods * norm.pdf(x, best[0], np.exp(best[1]))

    results = catmodel.fit(choosers(counts), "guess", hierarchical=True)

    group = logit(results.group_parameters.iloc[1]["estimate":"people_high"].astype(float))
    assert group["estimate"] == pytest.approx(best[0], abs=0.02)
    spread = (group["people_high"] - group["people_low"]) / (2 * 1.96)
    assert spread == pytest.approx(np.exp(best[1]), rel=0.06)
    assert (group["high"] - group["low"]) / (2 * 2.064) == pytest.approx(curvature**-0.5, rel=0.08)
    own = logit(results.shrunken_parameters.query("option == 'B'")["estimate"])
    np.testing.assert_allclose(own, posterior @ x / posterior.sum(axis=1), atol=0.06)


def test_with_32_trials_shrunken_estimates_have_lower_error():
    errors = one_group(seed=1, size=16)[0].set_index("parameter")
    squared = (errors[["separate", "shrunken"]] ** 2).groupby("parameter").mean()
    assert (squared["shrunken"] < squared["separate"]).all()


def test_conditions_that_differ_get_an_interval_around_their_difference():
    low, high = (choosers(logistic_normal(mean, 15, seed)) for seed, mean in enumerate([-1, 1]))
    table = [low.assign(condition="low"), high.assign(condition="high", problem="2")]
    table[1]["participant"] += "h"
    found = catmodel.fit(
        table, "guess", hierarchical=True, evidence="bic"
    ).condition_differences.iloc[1]
    assert list(found[["option", "condition", "other"]]) == ["B", "high", "low"]
    assert 0 < found["low"] < expit(1) - expit(-1) < found["high"]


def test_a_participants_repeated_runs_are_not_taken_for_more_people():
    once = choosers(logistic_normal(0, 15, seed=2))
    widths = [
        np.ptp(
            catmodel.fit(it, "guess", hierarchical=True, evidence="bic")
            .group_parameters.loc[0, ["low", "high"]]
            .to_numpy()
        )
        for it in (once, [once.assign(problem=at) for at in range(4)])
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


@pytest.mark.parametrize("n_few", [1, 2])
def test_nor_are_they_in_a_condition_of_very_few_people(n_few):
    once = choosers(logistic_normal(0, 8 + n_few, seed=3))
    once["condition"] = np.where(once["participant"] < f"p{n_few}", "few", "many")
    single, repeated = (
        catmodel.fit(it, "guess", hierarchical=True, evidence="bic").group_parameters.eval(
            "high - low"
        )
        for it in (once, [once.assign(problem=at) for at in range(2)])
    )
    np.testing.assert_allclose(repeated, single, rtol=0.2)


def test_no_option_is_favoured_by_coming_first():
    draw = np.random.default_rng(0)
    counts = draw.multinomial(24, draw.dirichlet([6, 3, 2], 12))
    first, second = (
        catmodel.fit(
            choosers(counts, names), "guess", hierarchical=True, evidence="bic"
        ).shrunken_parameters
        for names in ("ABC", "CBA")
    )
    mirrored = second["estimate"].to_numpy().reshape(-1, 3)[:, ::-1]
    np.testing.assert_allclose(first["estimate"], mirrored.ravel(), atol=0.015)


def test_a_parameter_without_effect_has_no_group_interval():
    table = choosers(logistic_normal(0, 6, seed=0), feedback=False)
    group = catmodel.fit(table, "gcm-nw", hierarchical=True).group_parameters
    assert list(group["note"]) == ["not identified", "not identified", "", ""]
    assert list(group["low"].isna()) == [True, True, False, False]


def test_it_needs_people_with_parameters_of_their_own(study):
    assert "5 participants or more" in refusal(catmodel.fit, study, hierarchical=True)
    assert "Drop one" in refusal(catmodel.fit, study, hierarchical=True, by="condition")


def test_a_persons_interval_allows_that_the_group_is_not_known():
    """Six people who are much alike leave the group's mean and spread in doubt."""
    counts, x = np.array([[15, 15], [14, 16], [16, 14]] * 2), np.linspace(-3, 3, 601)
    results = catmodel.fit(choosers(counts), "guess", hierarchical=True, evidence="bic")
    group = logit(results.group_parameters.iloc[1]["estimate":"people_high"].astype(float))
    spread = (group["people_high"] - group["people_low"]) / (2 * 1.96)
    as_if_known = binom.pmf(15, 30, expit(x)) * norm.pdf(x, group["estimate"], spread)
    limits = x[np.searchsorted(as_if_known.cumsum() / as_if_known.sum(), [0.025, 0.975])]
    own = results.shrunken_parameters.iloc[1]
    assert logit(own["high"]) - logit(own["low"]) > 1.15 * np.ptp(limits)
