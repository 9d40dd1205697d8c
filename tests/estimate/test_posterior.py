import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import binom, halfnorm, norm

import catmodel
from analysis.studies.inference import calibration
from catmodel._data.runs import split_runs
from catmodel._engine.variant_options import make_variant
from catmodel._estimate import group_posterior, posterior
from catmodel._estimate.covariates import Covariates
from catmodel._estimate.group_posterior import ManyLikelihoods
from catmodel._estimate.hierarchy import Hierarchy
from catmodel._estimate.population import fitted_population
from catmodel._estimate.problem import Problem
from catmodel._estimate.sharing import Sharing
from catmodel._jobs.workers import Computing
from catmodel._results.posteriors import file_names
from tests.groups import choosers, logistic_normal
from tests.helpers import command_in_process, refusal, write

pytestmark = pytest.mark.usefixtures("in_tmp", "without_checks")
COUNTS = logistic_normal(0.5, 5, seed=0)


@pytest.fixture
def hasty(monkeypatch):
    """For tests that need draws, but no good ones."""
    for module in (posterior, group_posterior):
        monkeypatch.setattr(module, "_N_TUNING", 30)
    monkeypatch.setattr(
        posterior.Sampling, "harder", lambda own: own._replace(n_draws=2 * own.n_draws)
    )


def test_two_parameters_agree_with_a_grid():
    below = calibration.against_a_grid(n_points=100)
    np.testing.assert_allclose(below, np.c_[below.index, below.index], atol=0.04)
    np.testing.assert_allclose(below.iloc[[0, -1]], [[0.025] * 2, [0.975] * 2], atol=0.015)


def test_true_values_have_even_ranks_among_the_draws():
    ranks = pd.DataFrame(map(calibration.one_person, range(20)))
    assert calibration.uniformity(ranks.melt()[["value"]], 5).item() > 0.01


def test_the_groups_gradient_is_that_of_its_density(monkeypatch):
    """For a formula whose column changes within runs, which has every kind of deviation."""
    densities = []

    def briefly(density, n_chains, effort, seed):
        densities.append(density)
        return posterior.run_chains(
            density, n_chains, effort._replace(n_tuning=30, n_draws=8), seed
        )

    monkeypatch.setattr(group_posterior, "run_chains", briefly)
    assert len(calibration.one_group(0)) == 9
    [density] = densities
    at = density.start(np.random.default_rng(0)) / 2
    steps = 1e-6 * np.eye(len(at))
    slopes = [(density(at + step)[0] - density(at - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(density(at)[1], slopes, atol=1e-5)


@settings(max_examples=12)
@given(
    model=st.sampled_from(["gcm-nw", "gcm-mw"]),
    free=st.sampled_from([[], [], ["lapse"]]),
    seed=st.integers(0, 99),
)
def test_many_likelihoods_at_once_are_those_of_each(study, model, free, seed):
    """With runs of unequal lengths, and rows that are not scored or store nothing."""
    draw, variant = np.random.default_rng(seed), make_variant(model, {}, free)
    runs = [run.only(run.position < draw.integers(1, 96)) for run in split_runs(study)]
    runs = [
        replace(run, scored=run.scored & kept[0], feedback=run.feedback & kept[1])
        for run in runs
        for kept in [draw.random((2, len(run.trial))) < [[draw.random()], [0.8]]]
    ]
    groups = [tuple(runs[:1]), tuple(runs[1:])]
    points = draw.uniform(-2, 0, (2, 5 + len(free)))
    found, slopes = ManyLikelihoods([Problem(variant, own) for own in groups])(points)
    each = [
        Problem(variant, own).likelihood()(point) for own, point in zip(groups, points, strict=True)
    ]
    assert found == pytest.approx(sum(value for value, _ in each), rel=1e-12)
    np.testing.assert_allclose(slopes, [own for _, own in each], atol=1e-10)


def test_the_weighted_samples_give_each_persons_evidence():
    table = catmodel.read_trials(choosers(COUNTS))
    runs, variant = list(split_runs(table)), make_variant("guess", {}, [])
    problems = [Problem(variant, (run,)) for run in runs]
    hierarchy = Hierarchy(problems, Sharing({}, {}, Covariates(table, [], runs, [])))
    with Computing(jobs=1).start() as workers:
        population = fitted_population(hierarchy, [(it, it.fit()) for it in problems], 0, workers)
    x = np.linspace(-5, 5, 1001)
    for (member, sample), (n_a, n_b) in zip(population.samples.items(), COUNTS, strict=True):
        [mean], [[variance]] = normal = member.normal(population.vector)
        chance = expit(member.points(x[:, None])[:, 0])
        joint = chance**n_b * (1 - chance) ** n_a * norm.pdf(x, mean, np.sqrt(variance))
        evidence = sample.under(normal).log_evidence
        assert evidence == pytest.approx(np.log(joint.sum() * 0.01), abs=0.1)


def test_in_a_small_group_peoples_intervals_cover_their_values():
    assert calibration.own_intervals(0, 8).sum().sum() >= 14


def test_a_groups_posterior_agrees_with_quadrature():
    choosers(COUNTS).to_csv("study.csv", index=False)
    write("plan.toml", '[[models]]\nmodel = "guess"\nlabel = "a/b"\nvary = "bias ~ 1"')
    options = "--plan plan.toml --posterior --draws 400 --jobs 1 --no-report"
    done = command_in_process("fit", "study.csv", *options.split())
    assert done.returncode == 0, done.stderr
    results = catmodel.load_results("results")
    assert list(results.posterior_checks["status"]) == ["ok"]
    assert Path("results/posterior-a%2Fb.nc").is_file()

    x, means, spreads = np.linspace(-5, 5, 401), np.linspace(-2, 2, 81), np.arange(0.03, 2, 0.03)
    joint = norm.pdf(x, means[:, None, None], spreads[:, None])[:, :, None] * binom.pmf(
        COUNTS[:, 1:], 30, expit(x)
    )
    deviation = 0.3 * np.sqrt(2)
    priors = np.add.outer(norm.logpdf(means, 0, deviation), halfnorm.logpdf(spreads, 0, deviation))
    weights = softmax(np.log(joint.sum(axis=3)).sum(axis=2) + priors)
    draws, name = results.posteriors["a/b"].posterior, "bias.category[B]"
    for found, expected in [
        (draws[f"{name}_coefficient"].mean(), weights.sum(axis=1) @ means),
        (draws[f"{name}_spread"].mean(), weights.sum(axis=0) @ spreads),
        (results.effects["estimate"].item(), weights.sum(axis=1) @ means),
    ]:
        assert float(found) == pytest.approx(expected, abs=0.025)
    own = (weights * (joint[:, :, 3] @ expit(x) / joint[:, :, 3].sum(axis=2))).sum()
    assert float(draws[name].sel(participant="p3").mean()) == pytest.approx(own, abs=0.008)


def test_nothing_is_concluded_from_too_few_draws(hasty):
    rows = choosers(COUNTS).assign(age=lambda rows: rows["participant"].str[1])
    results = catmodel.fit(rows, "guess", vary="bias ~ age", posterior=True, draws=10, jobs=1)
    assert list(results.posterior_checks["status"]) == ["not converged"]
    for table in (results.effects, results.effect_values, results.shrunken_parameters):
        assert table[["estimate", "low", "high"]].isna().all(axis=None)
    assert results.group_parameters["low"].isna().all() and results.trade_offs.empty
    said = str(catmodel.compare(results))
    assert "failed its checks" in said and "nothing follows about bias" in said


class Sum(catmodel.Model):
    """Only the sum of its parameters matters."""

    parameters = dict.fromkeys("ab", catmodel.Parameter(0, -5, 5, scale="linear", prior=(0, 1)))
    many_peaks = False

    def predict(self, trial):
        return np.array([1, np.exp(self.a + self.b)]) / (1 + np.exp(self.a + self.b))


def test_a_trade_off_in_a_model_of_ones_own_is_found():
    results = catmodel.fit(
        choosers([[3, 3]]), Sum, evidence="bic", posterior=True, draws=400, jobs=1
    )
    a, b = np.meshgrid(*[np.linspace(-5, 5, 201)] * 2)
    weights = binom.pmf(3, 6, expit(a + b)) * norm.pdf(a) * norm.pdf(b)
    expected = (weights * a * b).sum() / (weights * a * a).sum()
    assert results.trade_offs["correlation"].item() == pytest.approx(expected, abs=0.08)
    assert list(results.posterior_parameters["note"]) == ["", ""]


def test_the_seed_decides_the_draws_and_they_outlive_a_merge_without_the_extra(hasty, monkeypatch):
    def fitted(label, seed=0):
        plan = {"models": [{"model": "guess", "label": label}], "seed": seed}
        return catmodel.fit(choosers(COUNTS[:1]), plan=plan, posterior=True, draws=10, jobs=1)

    first, second, other = fitted("one"), fitted("ONE"), fitted("one", seed=1)
    assert second.posteriors.files["ONE"] == first.posteriors.files["one"]
    assert other.posteriors.files != first.posteriors.files
    monkeypatch.setitem(sys.modules, "nutpie", None)
    catmodel.save_results(catmodel.merge_results([first, second]), "merged", report=False)
    merged = catmodel.load_results("merged")
    assert merged.posteriors.files == first.posteriors.files | second.posteriors.files
    assert list(merged.posterior_parameters["fit"]) == [1, 1, 2, 2]
    assert 'pip install ".[bayes]"' in refusal(merged.posteriors.get, "one")
    assert 'pip install ".[bayes]"' in refusal(fitted, "one")


def test_a_likelihood_with_steps_is_refused(study):
    assert "that of knn has steps" in refusal(catmodel.fit, study, "guess,knn", posterior=True)


def test_ctrl_c_stops_the_sampler_and_gives_no_draws():
    class Slow:
        size, n_calls = 1, 0

        def start(self, draw):
            return draw.normal(size=1)

        def __call__(self, position):
            self.n_calls += 1
            if self.n_calls == 500:
                assert threading.current_thread() is not threading.main_thread()
                signal.raise_signal(signal.SIGINT)
            time.sleep(0.002 * (self.n_calls > 500))
            return -position @ position / 2, -position

    density = Slow()
    with pytest.raises(KeyboardInterrupt):
        posterior.run_chains(density, 1, posterior.Sampling(100, 3000, 0.8), 0)
    assert density.n_calls < 3000


@given(st.lists(st.text(min_size=1) | st.text("aA/é", min_size=1, max_size=150), unique=True))
def test_every_label_gets_a_file_name_of_its_own_that_any_system_takes(labels):
    names = list(file_names(labels).values())
    assert len({name.casefold() for name in names}) == len(labels)
    assert all(len(name.encode()) < 130 and not set(name) & set('/\\:*?"<>|\0\n') for name in names)
