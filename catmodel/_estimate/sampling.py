"""One fit's likelihood as a weighted sample, which integrates it under any distribution nearby.

This is importance sampling, so steps, plateaus and bounds do it no harm. A sample that no longer
serves is replaced by a better aimed one. Keeping the draws that aimed it would bias the integral
downwards, and the more so the more values a model has.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import lgamma
from typing import NamedTuple

import numpy as np

from catmodel._arrays import Floats, Integers
from catmodel._engine.simulation import Stream, generator_for
from catmodel._estimate.bfgs import Tolerance, climb_together
from catmodel._estimate.hierarchy import Gaussian, Member, times
from catmodel._estimate.problem import FAILURES, Fit, Problem, effort
from catmodel._jobs.workers import Workers

# Draws come in eight equal strata, each from one multivariate t.
_N_STRATA, _DEGREES_OF_FREEDOM = 8, 7
_FEWEST_DRAWS, _MOST_GROWTH, _GAIN_FROM_AIMING = 320, 4, 2
_NEAR_THE_PEAK = Tolerance(0.02, 0.02, 10)
# A first guess at a posterior's width, as a share of the prior's; and where no latent value lies.
_FIRST_WIDTH, _FAR = 0.1, 1e3
# Of a curvature, beside the prior's. Rounding would spoil the arithmetic of a sharper one.
_SHARPEST = 1e7
# In the prior's deviations, how far beyond the mode a steep likelihood is taken to go on rising.
_FURTHEST_TOP = 4
_LOWEST_LOG_LIKELIHOOD = -1e4


class Peak(NamedTuple):
    """Near the posterior's mode, the log-likelihood is about shift @ z - z @ curvature @ z / 2."""

    log_likelihood: float
    shift: Floats
    curvature: Floats

    @classmethod
    def at(
        cls, mode: Floats, log_likelihood: float, bends: Floats, root: Floats, prior: Gaussian
    ) -> "Peak":
        """`bends` is the curvature along the columns of `root`. Under the prior, the mode stays."""
        of_prior = np.linalg.cholesky(prior.covariance)
        stretch = np.linalg.solve(root, of_prior)
        sizes, directions = np.linalg.eigh(stretch.T @ bends @ stretch)
        along = np.linalg.solve(of_prior.T, directions)
        slopes = (mode - prior.mean) @ along
        # A slope that never bent would reward ever wider populations, without end.
        least = np.minimum(slopes**2, abs(slopes)) / _FURTHEST_TOP
        curvature, pull = (along * sizes.clip(least, _SHARPEST)) @ along.T, along @ slopes
        return cls(log_likelihood, curvature @ mode + pull, curvature)

    def given(self, prior: Gaussian) -> Gaussian:
        """Both may be stacks."""
        precision = np.linalg.inv(prior.covariance)
        covariance = np.linalg.inv(self.curvature + precision).astype(float)
        covariance = (covariance + covariance.swapaxes(-1, -2)) / 2
        return Gaussian(times(covariance, self.shift + times(precision, prior.mean)), covariance)


class Weighed(NamedTuple):
    """A sample under one distribution of its latent values."""

    log_evidence: float
    weights: Floats

    @classmethod
    def of(cls, logs: Floats) -> "Weighed":
        largest = logs.max()
        weights = np.exp(logs - largest)
        total = weights.sum()
        return cls(float(largest + np.log(total / len(logs))), weights / total)

    @property
    def effective_size(self) -> float:
        return float(1 / (self.weights @ self.weights))

    @property
    def error(self) -> float:
        """This is the standard error of the log evidence."""
        sums, n = self.weights.reshape(_N_STRATA, -1).sum(axis=1), len(self.weights) / _N_STRATA
        return float(np.sqrt(max(n / self.effective_size - sums @ sums, 0) / (n - 1)))


class Accuracy(NamedTuple):
    """What a sample is grown to, within a limit on its draws."""

    effective_size: float
    error: float = np.inf
    most_draws: int = 4096

    def lack(self, weighed: Weighed) -> float:
        """Says how many times as many draws it would take."""
        return max(self.effective_size / weighed.effective_size, (weighed.error / self.error) ** 2)


class WeightedSample:
    def __init__(self, member: Member, problem: Problem, peak: Peak, seed: int) -> None:
        """The problem is the member's, or the same with another alternative of a `OneOf`."""
        self.member, self.problem, self.peak = member, problem, peak
        self._generator = generator_for(problem.runs[0], seed, Stream.HIERARCHY)
        # What it was aimed at, and whether earlier draws helped with that.
        self._aim, self._is_aimed_by_draws = member.declared, False
        self.latents: Floats = np.empty((0, len(peak.shift)))
        # By draw: the log of the density that it came from, and its log-likelihood.
        self.log_proposal: Floats = np.empty(0)
        self.log_likelihoods: Floats = np.empty(0)
        self._last_weighed: dict[bytes, Weighed] = {}

    def weigh(self, log_prior: Floats) -> Weighed:
        """Takes the prior's log density at each draw."""
        return Weighed.of(self.log_likelihoods + log_prior - self.log_proposal)

    def under(self, prior: Gaussian) -> Weighed:
        """A population asks several times at each step."""
        if (key := prior.mean.tobytes() + prior.covariance.tobytes()) not in self._last_weighed:
            self._last_weighed = {key: self.weigh(prior.log_density(self.latents))}
        return self._last_weighed[key]

    def moments(self, prior: Gaussian) -> Gaussian:
        """Gives the posterior's mean and covariance."""
        return _moments(self.latents, self.under(prior).weights)

    def measured(self, log_likelihoods: Floats) -> None:
        """Takes those of the points proposed, and corrects the peak as far as they can."""
        lowest = self.peak.log_likelihood + _LOWEST_LOG_LIKELIHOOD
        self.log_likelihoods, self._last_weighed = np.fmax(log_likelihoods, lowest), {}
        prior = self._aim
        weighed, guess, n_axes = self.under(prior), self.peak.given(prior), len(prior.mean)
        size, (centre, covariance) = weighed.effective_size, _moments(self.latents, weighed.weights)
        of_centre, of_shape = size / (size + n_axes), size / (size + n_axes + n_axes**2 / 4)
        apart = centre - guess.mean
        covariance = covariance + (1 - of_centre) * np.outer(apart, apart)
        root = np.linalg.cholesky(of_shape * covariance + (1 - of_shape) * guess.covariance)
        bends = np.eye(n_axes) - root.T @ np.linalg.solve(prior.covariance, root)
        mode = guess.mean + of_centre * apart
        self.peak = Peak.at(mode, self.peak.log_likelihood, bends, root.astype(float), prior)

    def is_astray_under(self, prior: Gaussian) -> bool:
        """Says whether so few of its draws count that they could not aim the next."""
        return len(self.latents) > 0 and self.under(prior).effective_size < 2 * len(prior.mean)

    def draws_needed(self, weighed: Weighed, accuracy: Accuracy) -> int:
        """Gives the size of the sample that should replace this one, or 0 if it will do."""
        n_draws, lack = len(self.latents), accuracy.lack(weighed)
        if lack <= 1:
            return 0
        # Where the population has moved away, it needs a new aim rather than more draws.
        as_aimed = min(accuracy.lack(self.under(self._aim)), lack)
        if n_draws >= accuracy.most_draws and lack < 2 * as_aimed:
            return 0
        growth = 1.2 * as_aimed if self._is_aimed_by_draws else as_aimed / _GAIN_FROM_AIMING
        return min(int(n_draws * np.clip(growth, 1, _MOST_GROWTH)), accuracy.most_draws)

    def propose(self, prior: Gaussian, n_draws: int) -> Floats:
        """Draws anew, and gives the points. `measured` must follow."""
        shapes = self.peak.given(prior), prior, self.member.declared
        self._aim, self._is_aimed_by_draws = prior, len(self.latents) > 0
        n_strata = np.array([6, 1, 1] if self._is_aimed_by_draws else [5, 2, 1])
        centres = np.array([shape.mean for shape in shapes])
        roots = np.linalg.cholesky(np.array([shape.covariance for shape in shapes]))
        n_axes, source = centres.shape[1], np.arange(len(shapes)).repeat(n_strata)
        size = _N_STRATA, -(-max(n_draws, _FEWEST_DRAWS) // _N_STRATA)
        normal = self._generator.standard_normal((*size, n_axes))
        scales = self._generator.chisquare(_DEGREES_OF_FREEDOM, (*size, 1)) / _DEGREES_OF_FREEDOM
        offsets = (normal / np.sqrt(scales)) @ roots[source].swapaxes(1, 2)
        self.latents = (centres[source, None] + offsets).reshape(size[0] * size[1], n_axes)
        self.log_proposal = _log_mixture(self.latents, centres, roots, n_strata / _N_STRATA)
        return self.member.points(self.latents)


def _moments(latents: Floats, weights: Floats) -> Gaussian:
    weights = weights / weights.sum()
    offsets = latents - (centre := weights @ latents)
    return Gaussian(centre, (offsets.T * weights) @ offsets)


def _log_mixture(latents: Floats, centres: Floats, roots: Floats, shares: Floats) -> Floats:
    """Gives the density of several multivariate t. SciPy's takes longer than the likelihoods."""
    freedom, n_axes = _DEGREES_OF_FREEDOM, centres.shape[1]
    scores = (latents - centres[:, None]) @ np.linalg.inv(roots).swapaxes(1, 2)
    tails = np.log1p(np.einsum("cij,cij->ci", scores, scores) / freedom)
    heights = np.log(shares) - np.log(np.einsum("cii->ci", roots)).sum(axis=1)
    logs = heights[:, None] - (freedom + n_axes) / 2 * tails
    constant = lgamma((freedom + n_axes) / 2) - lgamma(freedom / 2)
    largest = logs.max(axis=0)
    summed = largest + np.log(np.exp(logs - largest).sum(axis=0))
    return np.asarray(summed + constant - n_axes / 2 * np.log(freedom * np.pi))


def new_samples(
    wanted: Sequence[tuple[Member, Problem, Floats]], seed: int, workers: Workers
) -> list[WeightedSample | None]:
    """Each problem comes with a start. It gets None if its model breaks down on those runs."""
    calls = []
    for member, problem, start in wanted:
        prior, latent = member.declared, np.linalg.solve(member.basis, start).astype(float)
        guess = Gaussian(latent, _FIRST_WIDTH**2 * prior.covariance)
        calls.append((problem, member.basis, prior, guess, prior.mean))
    peaks = workers.map(_peak, calls, effort=effort(problem for _, problem, _ in wanted))
    return [
        WeightedSample(member, problem, peak, seed) if peak else None
        for (member, problem, _), peak in zip(wanted, peaks, strict=True)
    ]


def start_from(fitted: Problem, fit: Fit, member: Member) -> Floats:
    """Gives the fit's optimum as a point of the member, with the prior's mode for what it lacks."""
    start = member.basis @ member.declared.mean
    if len(fit.point):
        known = {(block.slot, block.level): block.coordinates for block in fitted.space.free_blocks}
        for block in member.problem.space.free_blocks:
            if at := known.get((block.slot, block.level)):
                start[block.coordinates] = fit.point[at]
    return start


def find_peaks(priors: Mapping[WeightedSample, Gaussian], workers: Workers) -> None:
    """Measures each likelihood again, where its posterior lies under this prior."""
    calls = [
        (sample.problem, sample.member.basis, prior, sample.peak.given(prior), prior.mean)
        for sample, prior in priors.items()
    ]
    peaks = workers.map(_peak, calls, effort=effort(sample.problem for sample in priors))
    for sample, peak in zip(priors, peaks, strict=True):
        sample.peak = peak or sample.peak


def _peak(
    problem: Problem, basis: Floats, prior: Gaussian, guess: Gaussian, other_start: Floats
) -> Peak | None:
    """The curvature is a mean over the guess's width, which smooths over kinks and bounds."""
    starts, limits = np.array([guess.mean, other_start]), problem.space.limits.T
    precision, n_axes = np.linalg.inv(prior.covariance), len(basis)

    def of_likelihood(latents: Floats) -> tuple[Floats, Floats]:
        points = np.clip(unclipped := latents @ basis.T, *limits)
        scores, gradients = likelihood.with_gradients(points)
        return scores, np.where(points == unclipped, gradients, 0) @ basis

    def of_posterior(latents: Floats) -> tuple[Floats, Floats]:
        scores, gradients = of_likelihood(latents)
        pulls = (latents - prior.mean) @ precision
        return scores - ((latents - prior.mean) * pulls).sum(axis=1) / 2, gradients - pulls

    with suppress(*FAILURES), np.errstate(all="ignore"):
        likelihood, anywhere = problem.likelihood(), np.tile([-_FAR, _FAR], (n_axes, 1))
        state = climb_together(of_posterior, starts, anywhere, _NEAR_THE_PEAK)
        mode, root = state.points[state.log_likelihoods.argmax()], np.linalg.cholesky(guess[1])
        scores, gradients = of_likelihood(np.vstack([mode, mode - root.T, mode + root.T]))
        bends = (gradients[1 : 1 + n_axes] - gradients[1 + n_axes :]) @ root / 2
        if np.isfinite(scores).all() and np.isfinite(bends).all():
            # Where learning is chaotic, gradients are wild. The scores say how much it can bend.
            drops = 2 * scores[0] - scores[1 : 1 + n_axes] - scores[1 + n_axes :]
            sizes, directions = np.linalg.eigh((bends + bends.T) / 2)
            bends = (directions * sizes.clip(0, 1 + 2 * abs(drops).sum())) @ directions.T
            return Peak.at(mode, float(scores[0]), bends, root.astype(float), prior)
    # A model may break down on the way up, and still work for most values.
    highest = problem.log_likelihoods(np.clip(starts @ basis.T, *limits)).max()
    flat = np.zeros(n_axes), np.zeros((n_axes, n_axes))
    return Peak(float(highest), *flat) if np.isfinite(highest) else None


def draw(wanted: Mapping[WeightedSample, tuple[Gaussian, int]], workers: Workers) -> None:
    """Replaces each sample with one of this size, aimed at its posterior under this prior."""
    calls = [(sample.problem, sample.propose(*aim)) for sample, aim in wanted.items()]
    work = effort(sample.problem for sample in wanted)
    measured = workers.map(Problem.log_likelihoods, calls, effort=work)
    for sample, scores in zip(wanted, measured, strict=True):
        sample.measured(scores)


def resampled(weights: Floats, n_draws: int) -> Integers:
    """Picks draws evenly along their summed weights."""
    shares = (np.arange(n_draws) + 0.5) / n_draws
    return np.asarray(np.searchsorted(weights.cumsum(), shares * weights.sum()))
