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
from catmodel._estimate.hierarchy import Gaussian, Member
from catmodel._estimate.likelihood import Likelihood
from catmodel._estimate.problem import FAILURES, Fit, Problem, effort
from catmodel._jobs.workers import Workers

# Draws come in eight equal strata, each from one multivariate t.
_N_STRATA, _DEGREES_OF_FREEDOM = 8, 7
_FEWEST_DRAWS, _MOST_GROWTH = 256, 4
_NEAR_THE_PEAK = Tolerance(0.02, 0.02, 10)
# Of the prior's deviation: the step over which the likelihood's curvature is measured.
_STEP = 0.1
_LOWEST_LOG_LIKELIHOOD = -1e4


class Peak(NamedTuple):
    """Near the posterior's mode, the log-likelihood is about shift @ z - z @ curvature @ z / 2."""

    log_likelihood: float
    shift: Floats
    curvature: Floats

    def given(self, prior: Gaussian) -> Gaussian:
        precision = np.linalg.inv(prior.covariance)
        covariance = np.linalg.inv(self.curvature + precision).astype(float)
        return Gaussian(covariance @ (self.shift + precision @ prior.mean), covariance)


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
        by_stratum = self.weights.reshape(_N_STRATA, -1)
        return float(np.sqrt(by_stratum.var(axis=1, ddof=1).sum() * by_stratum.shape[1]))


class Accuracy(NamedTuple):
    """What a sample is grown to, within a limit on its draws."""

    effective_size: float
    error: float = np.inf
    most_draws: int = 4096


class WeightedSample:
    def __init__(self, member: Member, problem: Problem, peak: Peak, seed: int) -> None:
        """The problem is the member's, or the same with another alternative of a `OneOf`."""
        self.member, self.problem, self.peak = member, problem, peak
        self._generator = generator_for(problem.runs[0], seed, Stream.HIERARCHY)
        self.latents: Floats = np.empty((0, len(peak.shift)))
        # By draw: the log of the density that it came from, and its log-likelihood.
        self.log_proposal: Floats = np.empty(0)
        self.log_likelihoods: Floats = np.empty(0)

    def weigh(self, log_prior: Floats) -> Weighed:
        """Takes the prior's log density at each draw."""
        return Weighed.of(self.log_likelihoods + log_prior - self.log_proposal)

    def under(self, prior: Gaussian) -> Weighed:
        return self.weigh(prior.log_density(self.latents))

    def posterior_shape(self, prior: Gaussian) -> Gaussian:
        """Few effective draws give no covariance, so there it leans on the peak's."""
        guess = self.peak.given(prior)
        if not len(self.latents):
            return guess
        weighed, n_axes = self.under(prior), len(prior.mean)
        centre = weighed.weights @ self.latents
        offsets = self.latents - centre
        trust = (size := weighed.effective_size) / (size + n_axes + n_axes**2 / 8)
        measured = (offsets.T * weighed.weights) @ offsets
        return Gaussian(centre, trust * measured + (1 - trust) * guess.covariance)

    def draws_needed(self, weighed: Weighed, accuracy: Accuracy) -> int:
        """Gives the size of the sample that should replace this one, or 0 if it will do."""
        n_draws = len(self.latents)
        lack = max(
            accuracy.effective_size / weighed.effective_size, (weighed.error / accuracy.error) ** 2
        )
        if lack <= 1 or n_draws >= accuracy.most_draws:
            return 0
        return min(int(n_draws * min(1.1 * lack, _MOST_GROWTH)), accuracy.most_draws)

    def propose(self, prior: Gaussian, n_draws: int) -> Floats:
        """Draws anew, and gives the points. Their `log_likelihoods` must be set next."""
        shapes = self.posterior_shape(prior), self.peak.given(prior), prior, self.member.declared
        n_strata = np.array([4, 2, 1, 1])
        centres = np.array([shape.mean for shape in shapes])
        roots = np.linalg.cholesky(np.array([shape.covariance for shape in shapes]))
        n_axes, source = centres.shape[1], np.arange(len(shapes)).repeat(n_strata)
        size = _N_STRATA, -(-max(n_draws, _FEWEST_DRAWS) // _N_STRATA)
        normal = self._generator.standard_normal((*size, n_axes))
        scales = self._generator.chisquare(_DEGREES_OF_FREEDOM, (*size, 1)) / _DEGREES_OF_FREEDOM
        offsets = (normal / np.sqrt(scales)) @ roots[source].swapaxes(1, 2)
        self.latents = (centres[source, None] + offsets).reshape(-1, n_axes)
        self.log_proposal = _log_mixture(self.latents, centres, roots, n_strata / _N_STRATA)
        return self.member.points(self.latents)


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
    calls = [(problem, member.basis, member.declared, start) for member, problem, start in wanted]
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


def _peak(problem: Problem, basis: Floats, declared: Gaussian, start: Floats) -> Peak | None:
    starts = np.array([start, basis @ declared.mean])
    flat = np.zeros(len(start)), np.zeros((len(start), len(start)))
    with suppress(*FAILURES), np.errstate(all="ignore"):
        posterior = problem.likelihood(with_prior=True)
        state = climb_together(
            posterior.with_gradients, starts, problem.space.limits, _NEAR_THE_PEAK
        )
        mode = state.points[state.log_likelihoods.argmax()]
        steps = _STEP * np.sqrt(np.einsum("ij,jk,ik->i", basis, declared.covariance, basis))
        steps[mode + steps > problem.space.limits[:, 1]] *= -1
        likelihood = Likelihood(posterior.space, posterior.prepared)
        scores, gradients = likelihood.with_gradients(np.vstack([mode, mode + np.diag(steps)]))
        bends = basis.T @ ((gradients[0] - gradients[1:]) / steps[:, None]) @ basis
        if np.isfinite(scores).all() and np.isfinite(bends).all():
            sizes, directions = np.linalg.eigh((bends + bends.T) / 2)
            curvature = (directions * sizes.clip(min=0)) @ directions.T
            # This shift keeps the mode in place, also where it lies on a kink or a bound.
            latent = np.linalg.solve(basis, mode)
            pull = np.linalg.solve(declared.covariance, latent - declared.mean)
            return Peak(float(scores[0]), curvature @ latent + pull, curvature)
    # A model may break down on the way up, and still work for most values.
    highest = problem.log_likelihoods(np.clip(starts, *problem.space.limits.T)).max()
    return Peak(float(highest), *flat) if np.isfinite(highest) else None


def draw(wanted: Mapping[WeightedSample, tuple[Gaussian, int]], workers: Workers) -> None:
    """Replaces each sample with one of this size, aimed at its posterior under this prior."""
    calls = [(sample.problem, sample.propose(*aim)) for sample, aim in wanted.items()]
    work = effort(sample.problem for sample in wanted)
    measured = workers.map(Problem.log_likelihoods, calls, effort=work)
    for sample, scores in zip(wanted, measured, strict=True):
        sample.log_likelihoods = np.fmax(
            scores, sample.peak.log_likelihood + _LOWEST_LOG_LIKELIHOOD
        )


def resampled(weights: Floats, n_draws: int) -> Integers:
    """Picks draws evenly along their summed weights."""
    shares = (np.arange(n_draws) + 0.5) / n_draws
    return np.asarray(np.searchsorted(weights.cumsum(), shares * weights.sum()))
