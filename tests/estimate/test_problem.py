"""The contracts of an estimation problem, and of the optimisers and formulas beneath it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import catmodel
from catmodel._data.runs import split_runs
from catmodel._engine.variant_options import make_variant
from catmodel._estimate import search
from catmodel._estimate.bfgs import Tolerance, climb_together
from catmodel._estimate.formulas import read_formula
from catmodel._estimate.hierarchy import Gaussian
from catmodel._estimate.intervals import ProfilePoint, limit
from catmodel._estimate.problem import Problem
from catmodel._estimate.sampling import Peak
from catmodel._estimate.selection import is_in_doubt
from tests.strategies import seeds, tables

FINELY = Tolerance(1e-11, 1e-11)


def box(size, edge):
    return np.array([[-edge, edge]] * size, dtype=float)


@pytest.mark.parametrize("size", [1, 2, 5, 20])
def test_a_climb_finds_the_top_of_a_quadratic_within_bounds(size):
    rng = np.random.default_rng(size)
    for _ in range(10):
        root, top = rng.normal(size=(size + 1, size)), rng.normal(0, 2, size)

        def score(points, root=root, top=top):
            apart = (points - top) @ root.T
            return -(apart**2).sum(axis=-1), -2 * apart @ root

        found = climb_together(score, rng.uniform(-2, 2, (1, size)), box(size, 2), FINELY)
        known = minimize(lambda at: -score(at)[0], top.clip(-2, 2), bounds=box(size, 2), tol=1e-13)
        assert found.log_likelihoods[0] >= -known.fun - 1e-7
        assert (abs(found.points) <= 2).all()


def test_each_start_keeps_to_its_own_hill():
    def score(points):
        return np.cos(points[:, 0]) + points[:, 0] / 10, 0.1 - np.sin(points)

    found = climb_together(score, np.array([[-7.0], [1.5], [5.0]]), box(1, 8), FINELY)
    tops = np.arcsin(0.1) + 2 * np.pi * np.array([-1, 0, 1])
    np.testing.assert_allclose(found.points[:, 0], tops, atol=1e-5)


def test_a_climb_backs_away_from_the_impossible_and_never_starts_there():
    def score(points):
        return np.where(points[:, 0] < 0.5, points[:, 0], -np.inf), np.ones(points.shape)

    found = climb_together(score, np.array([[-3.0], [2.0]]), box(1, 4), FINELY)
    assert found.log_likelihoods == pytest.approx([0.5, -np.inf])


def test_the_climbs_for_few_and_for_many_coordinates_agree(study, monkeypatch):
    variant, runs = make_variant("gcm", {}, []), [next(split_runs(study))]
    together = Problem(variant, tuple(runs)).fit()
    monkeypatch.setattr(search, "_MOST_CLIMBED_TOGETHER", 0)
    assert Problem(variant, tuple(runs)).fit().log_likelihoods == pytest.approx(
        together.log_likelihoods
    )


def test_a_fit_gives_its_point_and_no_climb_from_there_gains(study):
    variant, runs = make_variant("gcm-mw", {}, ["gamma"]), list(split_runs(study))[:2]
    fit = Problem(variant, tuple(runs)).fit()
    again = search.climb(Problem(variant, tuple(runs)).likelihood(), fit.point)
    assert again.converged
    assert again.log_likelihood == pytest.approx(sum(fit.log_likelihoods), abs=1e-5)


def test_a_start_far_behind_gives_up_and_the_leader_reaches_the_top():
    def score(points):
        x = points[:, 0]
        peak = 50 * np.exp(-((x - 5) ** 2))
        return peak - 0.01 * x, (-2 * (x - 5) * peak - 0.01)[:, None]

    starts = np.array([[-2.0], [4.5]])
    patient = climb_together(score, starts, box(1, 8), FINELY)
    racing = climb_together(score, starts, box(1, 8), Tolerance(1e-11, 1e-3, 10))
    assert patient.points[0, 0] == -8
    assert racing.points[0, 0] > -2.1
    assert racing.points[1, 0] == pytest.approx(5 - 1e-4, abs=1e-6)


@settings(max_examples=10)
@given(tables(), seeds)
def test_the_prior_is_the_public_one_and_has_exact_gradients(table, seed):
    [run] = split_runs(table)
    variant = replace(make_variant("gcm-nw", {"scale": 3, "background": 1}, []), priors=True)
    posterior, f = Problem(variant, (run,)).objective(), catmodel.likelihood(table, "gcm-nw")
    space = posterior.space
    points = np.random.default_rng(seed).normal(size=(2, len(space.bounds))).clip(-3, 3)
    expected = []
    for values in space.values(points):
        bias = {
            block.slot.question.name: values[block.values]
            for block in space.blocks
            if block.coordinates
        }
        # The public density is over the shares, and the search's over their log ratios.
        stretch = np.log(np.concatenate(list(bias.values()))).sum()
        expected.append(f(scale=3, background=1, bias=bias) + f.log_prior(bias=bias) + stretch)
    assert np.diff(posterior.at_each(points)) == pytest.approx(np.diff(expected))
    steps = 1e-5 * np.eye(points.shape[1])
    rises = posterior.at_each(points[0] + steps) - posterior.at_each(points[0] - steps)
    np.testing.assert_allclose(posterior(points[0])[1], rises / 2e-5, rtol=1e-5, atol=1e-5)


def test_a_ridge_that_the_search_misses_is_followed_to_the_bound():
    class Ridge:
        peak, scanned = ProfilePoint(0.0, 0.0, np.empty(0)), np.array([1.0, 2.0])

        def nearby(self, at, start):
            return ProfilePoint(at, -1.0 if abs(at - start.at) <= 1 else -9.0, np.empty(0))

        def anywhere(self, at):
            return ProfilePoint(at, -9.0, np.empty(0))

    assert limit(Ridge(), 3.0) == 3.0


EXACT, BY_DIFFERENCES = "with exact gradients", "with finite-difference gradients"


@pytest.mark.parametrize(
    ("told", "stated"),
    [
        (["label"], [EXACT]),
        (["verdict"], [BY_DIFFERENCES]),
        (["label", "verdict"], [EXACT, BY_DIFFERENCES]),
    ],
)
def test_the_manifest_names_the_gradients_that_were_used(told, stated):
    """Among three options, "wrong" names no label, and the GCM's kernels need one."""
    rows = pd.DataFrame({"trial": range(6), "attr_x": range(6)})
    rows = rows.assign(category=list("ABCABC"), response=list("ABAACC"), feedback=True)
    verdicts = np.where(rows["category"] == rows["response"], "true", "false")
    table = catmodel.read_trials(
        pd.concat(
            rows.assign(participant=name, told_correct=verdicts if name == "verdict" else "")
            for name in told
        )
    )
    said = catmodel.fit(table, "gcm-nw", jobs=1, evidence="bic").manifest["search"]
    assert [words for words in (EXACT, BY_DIFFERENCES) if words in said] == stated
    for run in split_runs(table):
        problem = Problem(make_variant("gcm-nw", {}, []), (run,))
        assert (EXACT in problem.local_search) == problem.likelihood().has_exact_gradients


@given(st.lists(st.sampled_from([*"+-*:/()01`'{}.,~ab ", "C(", "log(", "exec", "**"]), max_size=9))
def test_formulaic_sees_only_placeholders_and_signs(pieces):
    try:
        formula = read_formula("scale ~ a " + "".join(pieces))
    except catmodel.InputError as error:
        assert str(error).startswith("The formula ")
    else:
        assert set(formula.skeleton) <= set("f01234567+-*:/() ")


@given(seeds, st.floats(0.1, 30))
def test_a_slope_that_was_not_seen_to_bend_is_not_followed_without_end(seed, distance):
    prior = Gaussian(np.zeros(3), np.diag(np.random.default_rng(seed).uniform(0.5, 2, 3)))
    mode, flat = np.full(3, distance), np.zeros((3, 3))
    peak = Peak.at(mode, -100.0, flat, np.eye(3), prior)
    assert peak.given(prior).mean == pytest.approx(mode)
    assert abs(peak.given(Gaussian(prior.mean, 1e9 * prior.covariance)).mean).max() < 200


@pytest.mark.parametrize(
    ("lead", "error", "is_doubted"), [(1, 0.5, True), (1, 0, False), (9, 0.5, False)]
)
def test_a_winner_is_in_doubt_only_if_sampling_error_could_change_it(lead, error, is_doubted):
    runs = pd.DataFrame({"model": ["a", "b"], "log_evidence": [lead - 50.0, -50.0]})
    runs = runs.assign(participant="p", error=error, chance_log_likelihood=-80.0)
    assert is_in_doubt(runs, is_shared=False) == is_doubted
