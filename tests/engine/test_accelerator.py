"""The tuned kernels against the readable classes; their derivatives, batches and cache."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import catmodel
from catmodel import Model, Parameter, models
from catmodel._data.runs import split_runs
from catmodel._engine.compiling.kernels import exp, fingerprint, lean
from catmodel._engine.gcm_kernels.sequence import DECAY
from catmodel._engine.variant import Variant
from catmodel._engine.variant_options import make_variant
from catmodel._estimate.problem import Problem
from catmodel.models.extensions.retrieval import Retrieval
from tests.helpers import LEARNER, refusal, write
from tests.strategies import fixed, seeds, tables


def unchanged(base, **more):
    """Overriding any method turns the kernels off."""
    return type(
        base.__name__,
        (base,),
        {"after_trial": base.after_trial, "extensions": base.extensions, **more},
    )


READABLE = {
    base: unchanged(base, compiled=False)
    for base in (models.GCMNW, models.GCMSW, models.GCMMW, models.GCM)
}


@pytest.mark.parametrize("base", READABLE)
@given(tables(), fixed, seeds)
def test_the_kernels_give_what_the_readable_class_does(base, table, fixed, seed):
    assert_alike(base, table, fixed, seed)


@given(
    st.sampled_from([models.GCMMW, models.GCMSW, models.GCMNW]),
    tables(),
    fixed,
    st.integers(1, 8),
    st.booleans(),
    seeds,
)
def test_they_do_when_only_the_nearest_are_retrieved(base, table, fixed, k, is_plain, seed):
    plain = {"gamma": 1, "lapse": 0, "decay": 0, "background": 0.1} if is_plain else {}
    assert_alike(base, table, fixed | plain | {"retrieve": k}, seed)


@given(tables(), st.integers(1, 8), st.sampled_from([[], ["gamma", "lapse", "decay"]]), seeds)
def test_gradients_are_exact_when_only_the_nearest_are_retrieved(table, k, free, seed):
    variant = make_variant("gcm-mw", {"retrieve": k}, free)
    likelihood = Problem(variant, tuple(split_runs(table))).likelihood()
    low, high = likelihood.space.limits.T
    point = np.random.default_rng(seed).uniform(low + 0.01, high - 0.01)
    assert_exact_slopes(likelihood, point, step=1e-5)


def assert_alike(base, table, fixed, seed):
    [run], draw = split_runs(table), np.random.default_rng(seed)
    if base is models.GCM:
        del fixed["guess"]
        fixed["weights"] = draw.dirichlet(np.ones(len(run.attributes)))
    tuned, readable = (make_variant(model, fixed) for model in (base, READABLE[base]))
    assert tuned.accelerator and not readable.accelerator
    values, draws = tuned.given_values(run), draw.random(len(run.trial))
    quick, slow = tuned.prepare(run), readable.prepare(run)
    first, second = quick.predict(values), slow.predict(values)
    np.testing.assert_allclose(first.probabilities, second.probabilities, rtol=0, atol=1e-10)
    is_option = np.arange(first.weights.shape[1]) < run.option_counts[run.question, None]
    np.testing.assert_allclose(first.weights[is_option], second.weights[is_option], atol=1e-10)
    assert quick.log_likelihood(values) == pytest.approx(slow.log_likelihood(values))
    np.testing.assert_array_equal(quick.simulate(values, draws), slow.simulate(values, draws))


@given(st.sampled_from([1e4, 1e9]), tables())
def test_the_readable_class_does_not_underflow(scale, table):
    tuned, readable = (
        catmodel.predict(table, model, fixed={"scale": scale})["probability"]
        for model in ("gcm-nw", READABLE[models.GCMNW])
    )
    np.testing.assert_allclose(readable, tuned, atol=1e-5)


def test_a_subclass_that_changes_an_equation_is_fitted_with_it(study):
    class Heavy(models.GCMMW):
        def log_similarity(self, distance, scale):
            return super().log_similarity(distance, 2 * scale)

    one = study.with_frame(study.frame.query("participant == 'sim-001'"))
    settings = {"guess": "response"}  # or the guess would change too
    doubled = catmodel.likelihood(one, "gcm-mw", fixed=settings)(**LEARNER | {"scale": 20})
    assert catmodel.likelihood(one, Heavy, fixed=settings)(**LEARNER) == pytest.approx(doubled)
    results = catmodel.fit(one, [Heavy, "gcm-mw"], fixed=settings, evidence="bic")
    heavy, plain = results.parameters.query("parameter == 'scale'")["estimate"]
    assert 2 * heavy == pytest.approx(plain, rel=1e-3)
    assert np.ptp(results.fits["log_likelihood"]) < 1e-5


def test_a_class_that_lays_retrieval_over_itself_is_played_as_written(study):
    class Nearest(Retrieval, models.GCMNW):
        retrieve, compiled = 1, False

    one = study.with_frame(study.frame.query("participant == 'sim-001' and trial <= 10"))
    expected = catmodel.predict(one, "gcm-nw", fixed={"retrieve": 1})["probability"]
    np.testing.assert_allclose(catmodel.predict(one, Nearest)["probability"], expected)


def test_other_bounds_keep_the_kernels_and_another_parameter_does_not():
    def accelerator(**parameters):
        declared = {"parameters": {**models.GCMSW.parameters, **parameters}}
        return make_variant(type("Mine", (models.GCMSW,), declared)).accelerator

    assert accelerator(scale=Parameter(2, 1, 3))
    assert not accelerator(extra=Parameter(2, 1, 3))
    assert not accelerator(decay=Parameter(0, -1, 1))


@lean
def exp_in_place(numbers):
    for at in range(len(numbers)):
        numbers[at] = exp(numbers[at])


def fast_exp(numbers):
    numbers = np.array(numbers, dtype=float)
    exp_in_place(numbers)
    return numbers


def assert_exact_slopes(likelihood, point, step, tolerance=1e-5):
    moves = step * np.eye(len(point))
    differences = (likelihood.at_each(point + moves) - likelihood.at_each(point - moves)) / step / 2
    np.testing.assert_allclose(likelihood(point)[1], differences, rtol=tolerance, atol=tolerance)


def test_the_fast_exponential_is_numpys_to_fifteen_places():
    rng = np.random.default_rng(0)
    numbers = np.concatenate([rng.uniform(-708, 709, 100_000), rng.normal(0, 2, 100_000)])
    np.testing.assert_allclose(fast_exp(numbers), np.exp(numbers), rtol=1e-15)


def test_the_fast_exponential_at_the_extremes():
    found = fast_exp([0, -0.0, -709, -1e300, -np.inf, np.nan] * 7)
    np.testing.assert_array_equal(found, [1, 1, 0, 0, 0, np.nan] * 7)


@pytest.mark.parametrize("form", ["softmax", "background-noise"])
@pytest.mark.parametrize("attention", ["shared", "per-question"])
def test_the_engines_gradients_of_alcove_agree_with_central_differences(study, form, attention):
    variant = make_variant("alcove", {"form": form, "attention": attention}, ["lapse", "bias"])
    likelihood = Problem(variant, (next(split_runs(study)),)).likelihood()
    rng = np.random.default_rng(0)
    for _ in range(10):  # at rates where learning is stable, and attention still meets its floor
        scalars = rng.uniform([0.5, 0.3, 0.001, 0.005, 0.02], [4, 4, 0.08, 0.06, 0.3])
        point = np.concatenate([np.log(scalars), rng.normal(size=3)])
        assert_exact_slopes(likelihood, point, step=1e-6, tolerance=1e-4)


@given(tables(), st.sampled_from(["gcm-mw", "gcm"]), seeds)
def test_gradients_are_exact_without_a_background(table, model, seed):
    variant = make_variant(model, {"background": 0}, ["gamma", "lapse", "decay"])
    likelihood = Problem(variant, tuple(split_runs(table))).likelihood()
    low, high = likelihood.space.limits.T
    point = np.random.default_rng(seed).uniform(low + 0.01, high - 0.01)
    assert_exact_slopes(likelihood, point, step=1e-5)


@given(tables(), st.sampled_from([{}, {"p": 2}, {"retrieve": 3}]), st.booleans(), seeds)
def test_many_scales_at_once_give_what_each_does_alone(table, settings, decays, seed):
    variant = make_variant("gcm-mw", settings, ["lapse", "decay"])
    likelihood, rng = (
        Problem(variant, tuple(split_runs(table))).likelihood(),
        np.random.default_rng(seed),
    )
    points = rng.uniform(*likelihood.space.limits.T, (200, len(likelihood.space.limits)))
    points[:, 0] = rng.normal(points[0, 0], 0.6, len(points))
    values = likelihood.space.values(points)
    values[int(decays) * 20 :, DECAY] = 0
    alone = [likelihood.prepared[0].log_likelihood(row) for row in values]
    at_once = likelihood.of_values(values, likelihood.space.is_free)
    np.testing.assert_allclose(at_once, alone, rtol=0, atol=1e-7)
    values[1:3, 0], [prepared] = values[0, 0], likelihood.prepared
    each = [prepared.predict(row).probabilities for row in values[:24]]
    np.testing.assert_allclose(prepared.probabilities_at(values[:24]), each, rtol=0, atol=1e-12)


@given(tables(), st.sampled_from(["gcm-nw", "gcm-mw"]), st.sampled_from([[], ["lapse"]]), seeds)
def test_the_default_fits_shortcut_gives_what_the_whole_model_does(table, model, free, seed):
    likelihood = Problem(make_variant(model, {}, free), tuple(split_runs(table))).likelihood()
    point = np.random.default_rng(seed).uniform(*likelihood.space.limits.T)
    values, [run] = likelihood.space.values(point), split_runs(table)
    variant = make_variant(model)
    gradient, everything = np.zeros(len(values)), np.ones(len(values), dtype=bool)
    [whole] = variant.prepare(run).log_likelihoods(values[None], everything, gradient[None])
    log_likelihood, slopes = likelihood(point)
    assert log_likelihood == pytest.approx(whole, abs=1e-10)
    expected = likelihood.space.gradients(values[None], gradient[None])[0]
    np.testing.assert_allclose(slopes, expected, rtol=1e-8, atol=1e-8)


@given(tables(), st.sampled_from(["gcm-sw", "gcm", "alcove"]), seeds)
def test_a_batch_gives_what_each_run_gives_point_by_point(table, model, seed):
    rng, [run] = np.random.default_rng(seed), split_runs(table)
    runs = [run, replace(run, scored=run.scored & (rng.random(len(run.scored)) < 0.5))]
    variant = make_variant(model, {}, ["lapse"] if model == "alcove" else ["decay"])
    both = Problem(variant, tuple(runs)).likelihood()
    noise = 1e-9 if both.has_exact_gradients else 1e-4  # rounding, over the step of a difference
    low, high = both.space.limits.T
    points = rng.uniform(low - 1, high + 1, (8, len(low)))
    points[:4, 0], points[:2, 2] = points[0, 0], points[0, 2]  # so that some share their sums
    log_likelihoods, slopes = both.with_gradients(points)
    np.testing.assert_array_equal(both.at_each(points), log_likelihoods)
    for point, log_likelihood, slope in zip(points, log_likelihoods, slopes, strict=True):
        one, two = (Problem(variant, (it,)).likelihood()(point) for it in runs)
        assert log_likelihood == one[0] + two[0]
        if np.isfinite([log_likelihood, *slope]).all():
            np.testing.assert_allclose(slope, one[1] + two[1], atol=noise * (1 + abs(slope).max()))


def test_a_change_to_any_kernels_file_starts_a_new_cache(tmp_path):
    write(tmp_path / "caller.py", "from compiling import kernel")
    write(tmp_path / "callee.py", "from compiling import kernel")
    uncached = fingerprint.__wrapped__
    before = uncached(tmp_path)
    write(tmp_path / "words.py", "NAME = 'gcm'")
    assert uncached(tmp_path) == before
    write(tmp_path / "callee.py", "from compiling import lean")
    assert uncached(tmp_path) != before


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (lambda run: run.category, "It looks ahead"),
        (
            lambda run: np.where(np.roll(run.feedback, 2), 0, np.roll(run.category, 2) % 2),
            "had no feedback",
        ),
    ],
)
def test_a_fast_path_that_peeks_at_the_run_is_caught(monkeypatch, known, message):
    honest = Variant.prepare

    def prepare(variant, run):
        return honest(variant, replace(run, rt=known(run).astype(float)))

    class Timed(Model):
        def predict(self, trial):
            strengths = 1 + 4 * (np.arange(trial.n_options) == trial.rt)
            return strengths / strengths.sum()

    monkeypatch.setattr(Variant, "prepare", prepare)
    assert message in refusal(catmodel.check_model, Timed)
