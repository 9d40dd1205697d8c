"""Estimating a population, by maximum marginal likelihood under the hierarchy's priors.

Each fit's likelihood is held as a weighted sample, which serves for any population nearby. Drawing
better samples and moving the population take turns.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from catmodel._arrays import Floats, Integers
from catmodel._estimate.hierarchy import Gaussian, Hierarchy, Member
from catmodel._estimate.problem import Done
from catmodel._estimate.sampling import (
    Accuracy,
    Weighed,
    WeightedSample,
    draw,
    new_samples,
    resampled,
    start_from,
)
from catmodel._jobs.workers import Workers
from catmodel._words import grouped

FEWEST_PARTICIPANTS = 5
USUAL_ROUNDS, _MOST_ROUNDS = 4, 20
LIMITS = [0.025, 0.975]
# Where the population is what the user asks about, where it is not, and while it is on its way.
FOR_INFERENCE, FOR_EVIDENCE, _ON_THE_WAY = Accuracy(300), Accuracy(100), Accuracy(40)
_MOST_CONDITIONS = 24
# In independent draws, what is too little to trust.
_SMALLEST_SIZE = 50
# How far one round may go, since the samples say little beyond: in spreads, and in log spread.
_MEAN_STEP_LIMIT, _SPREAD_STEP_LIMIT = 1.5, 0.7
# Gains in log density that are not worth another step, and another round.
_MOST_STEPS, _GAIN_OF_A_STEP, _GAIN_OF_A_ROUND = 6, 0.05, 0.5
# The samples' noise grows with their number, and would drive a spread that the data cannot tell
# from 0 ever lower. So each fit adds this much to the weight of the spreads' prior.
_PRIOR_WEIGHT_PER_FIT = 0.01
_STEPS_OF_A_GUESS = 3
_FEWEST_CLUSTERS = 10
_VECTORS_DRAWN, _DRAWS_PER_PERSON = 4000, 400


class Summary(NamedTuple):
    """One fit's values, in natural units. They are NaN if its sampler failed."""

    estimate: Floats
    low: Floats
    high: Floats
    is_poorly_sampled: bool = False


class _Contribution(NamedTuple):
    """What one fit's data say at a vector. The derivatives are over the member's `entries`."""

    weighed: Weighed
    score: Floats
    information: Floats


class _Surface(NamedTuple):
    """The log density at a vector, and what it is made of."""

    contributions: Mapping[Member, _Contribution]
    log_density: float
    gradient: Floats
    information: Floats
    of_prior: Floats  # its part of the information, which is diagonal


@dataclass(eq=False)
class Population:
    hierarchy: Hierarchy
    # These are of the members whose data count.
    samples: Mapping[Member, WeightedSample]
    vector: Floats
    converged: bool = False
    _surface: _Surface = field(init=False, repr=False)

    def step(self) -> None:
        """Goes by Newton's method to the best vector within the step limits."""
        limits = np.full(len(self.vector), _SPREAD_STEP_LIMIT)
        for regression in self.hierarchy.regressions.values():
            spread = regression.total_spread(self.vector)
            limits[regression.entries] = _MEAN_STEP_LIMIT * spread[:, None]
        start, caution = self.vector, 1.0
        here = first = self._surface_at(start)
        for _ in range(_MOST_STEPS):
            gone = (self.vector - start) / limits
            move, gain = _best_move(here, limits, np.clip([-1 - gone, 1 - gone], -caution, caution))
            if gain < _GAIN_OF_A_STEP:
                break
            there = self._surface_at(self.vector + move * limits)
            if there.log_density > here.log_density:
                self.vector, here = self.vector + move * limits, there
            else:
                caution = np.abs(move).max() / 3
        is_inside = gain < _GAIN_OF_A_ROUND and (np.abs(self.vector - start) < 0.99 * limits).all()
        self.converged = bool(is_inside or here.log_density - first.log_density < _GAIN_OF_A_ROUND)
        self._surface = here

    def _surface_at(self, vector: Floats) -> _Surface:
        weight = 1 + _PRIOR_WEIGHT_PER_FIT * len(self.samples)
        log_density, gradient, of_prior = self.hierarchy.log_prior(vector, weight)
        information, contributions = np.zeros((len(vector), len(vector))), {}
        for member, sample in self.samples.items():
            added = contributions[member] = _contribution(member, sample, vector)
            log_density += added.weighed.log_evidence
            gradient[member.entries] += added.score
            information[member.entries[:, None], member.entries] += added.information
        information = _without_negative(information) + np.diag(of_prior)
        return _Surface(contributions, log_density, gradient, information, of_prior)

    def wanting(self, accuracy: Accuracy) -> dict[WeightedSample, tuple[Gaussian, int]]:
        """Gives the samples that must be drawn again, with their aims."""
        return {
            sample: (member.normal(self.vector), n_draws)
            for member, sample in self.samples.items()
            if (n_draws := sample.draws_needed(self._weighed(member), accuracy))
        }

    def _weighed(self, member: Member) -> Weighed:
        return self._surface.contributions[member].weighed

    def _by_person(self) -> list[tuple[list[Member], Integers, Floats, Floats]]:
        """Gives each one's members, the entries that bear on them, their score and information."""
        people = []
        for members in grouped(self.samples, lambda member: member.participant).values():
            entries = np.unique(np.concatenate([member.entries for member in members]))
            score, information = np.zeros(len(entries)), np.zeros((len(entries), len(entries)))
            for member in members:
                at = np.searchsorted(entries, member.entries)
                score[at] += self._surface.contributions[member].score
                information[at[:, None], at] += self._surface.contributions[member].information
            people.append((members, entries, score, information))
        return people

    def from_others(self) -> dict[Member, Gaussian]:
        """Gives what the other people say of each member, with the doubt about their mean.

        A person is taken out by one step of Newton's method, from the estimate with everyone.
        """
        covariance, normals = np.linalg.inv(self._surface.information), {}
        for members, entries, score, information in self._by_person():
            prior = np.diag(self._surface.of_prior[entries])
            of_all = np.linalg.inv(covariance[entries[:, None], entries]) - prior
            doubt = np.linalg.inv(_without_negative(of_all - information) + prior)
            move, vector = -doubt @ score, self.vector.copy()
            limits = np.where(self.hierarchy.is_spread[entries], _SPREAD_STEP_LIMIT, np.inf)
            vector[entries] += move.clip(-limits, limits)
            for member in members:
                at = np.searchsorted(entries, member.means)
                normals[member] = member.normal(vector, doubt[at[:, None], at].astype(float))
        return normals

    @cached_property
    def covariance(self) -> Floats:
        """Gives the vector's, from Louis's observed information.

        A participant's several fits are not independent, nor need three levels be equally alike.
        Then it is the clustered sandwich.
        """
        covariance, people = np.linalg.inv(self._surface.information), self._by_person()
        most_levels = max(member.patterns.sum(axis=2).max() for member in self.samples)
        if len(people) == len(self.samples) and most_levels < 3:
            return np.asarray(covariance, dtype=float)
        scores = np.zeros((len(people), len(covariance)))
        for row, (_, entries, score, _) in zip(scores, people, strict=True):
            row[entries] = score
        every_entry = np.concatenate([member.entries for member in self.samples])
        n_fits = np.bincount(every_entry, minlength=len(covariance))
        n_people = np.count_nonzero(scores, axis=0).clip(min=1)
        scores *= np.sqrt(n_people / (n_people - 1).clip(min=1))
        clustered = covariance @ (scores.T @ scores + np.diag(self._surface.of_prior)) @ covariance
        # A few people's scores say little of their scatter, so there all their fits count once.
        variances = np.where(
            n_people < _FEWEST_CLUSTERS,
            covariance.diagonal() * n_fits.clip(min=1) / n_people,
            np.maximum(covariance.diagonal(), clustered.diagonal()),
        )
        stretch = np.sqrt(variances / clustered.diagonal())
        return np.asarray(clustered * np.outer(stretch, stretch), dtype=float)

    def approximate_draws(self, seed: int) -> Floats:
        """Draws vectors from a t distribution around the estimate, in mirrored pairs."""
        spent = max(
            self.hierarchy.spent_between(regression.rotated, regression.rows)
            for regression in self.hierarchy.regressions.values()
        )
        freedom = max(len({member.participant for member in self.samples}) - spent, 2)
        generator, n_pairs = np.random.default_rng(seed), _VECTORS_DRAWN // 2
        normal = generator.multivariate_normal(
            np.zeros(len(self.vector)), self.covariance, n_pairs, check_valid="ignore"
        )
        half = normal / np.sqrt(generator.chisquare(freedom, (n_pairs, 1)) / freedom)
        return np.asarray(self.vector + np.stack([half, -half], axis=1).reshape(_VECTORS_DRAWN, -1))

    def shrunken(self) -> list[Summary]:
        """Each interval allows for the doubt about the population's means."""
        covariance, summaries = self.covariance, []
        for member, sample in self.samples.items():
            space, weighed = member.problem.space, self._weighed(member)
            doubt = covariance[member.means[:, None], member.means]
            wider = sample.under(member.normal(self.vector, doubt))
            points = member.points(sample.latents)
            picked = space.values(points[resampled(wider.weights, _DRAWS_PER_PERSON)])
            low, high = np.quantile(picked, LIMITS, axis=0)
            estimate = space.values(weighed.weights @ points)
            is_poor = weighed.effective_size < _SMALLEST_SIZE
            summaries.append(Summary(estimate, low, high, is_poor))
        return summaries


def _contribution(member: Member, sample: WeightedSample, vector: Floats) -> _Contribution:
    normal = member.normal(vector)
    precision, offsets = np.linalg.inv(normal.covariance), sample.latents - normal.mean
    mean_scores = offsets @ precision  # by draw, the gradient of its log density over the mean
    squares = np.einsum("ij,ij->i", offsets, mean_scores)
    weighed = sample.weigh(-(squares + np.linalg.slogdet(math.tau * normal.covariance)[1]) / 2)
    weights, n_spreads = weighed.weights, len(member.spreads)
    # This is how the covariance changes with each log spread.
    changes = 2 * np.exp(2 * vector[member.spreads])[:, None, None] * member.patterns
    relative = precision @ changes
    moved = (mean_scores @ np.hstack(changes)).reshape(len(weights), n_spreads, -1)
    by_spread = (np.einsum("ika,ia->ik", moved, mean_scores) - np.einsum("kaa->k", relative)) / 2
    by_draw = np.hstack([mean_scores @ member.design, by_spread])
    score = weights @ by_draw
    crossed = changes @ (weights @ mean_scores) @ precision @ member.design
    scatter = (mean_scores.T * weights) @ mean_scores
    of_spreads = (
        np.einsum("kab,lab->kl", changes @ scatter, relative)
        - np.einsum("kab,lba->kl", relative, relative) / 2
        - 2 * np.diag(score[-n_spreads:])
    )
    information = np.outer(score, score) - (by_draw.T * weights) @ by_draw
    information[:-n_spreads, :-n_spreads] += member.design.T @ precision @ member.design
    information[:-n_spreads, -n_spreads:] += crossed.T
    information[-n_spreads:, :-n_spreads] += crossed
    information[-n_spreads:, -n_spreads:] += of_spreads
    return _Contribution(weighed, score, information)


def _without_negative(information: Floats) -> Floats:
    """Away from the top, or by sampling noise, a direction can have less than no information."""
    sizes, directions = np.linalg.eigh(information)
    return np.asarray((directions * sizes.clip(min=0)) @ directions.T)


def _best_move(surface: _Surface, units: Floats, bounds: Floats) -> tuple[Floats, float]:
    """Gives Newton's step within these bounds, in these units, and what it should gain."""
    gradient, information = surface.gradient * units, surface.information * np.outer(units, units)

    def loss(move: Floats) -> tuple[float, Floats]:
        bent = information @ move
        return float(move @ (bent / 2 - gradient)), bent - gradient

    best = minimize(loss, np.zeros(len(units)), jac=True, bounds=bounds.T, tol=1e-5)
    return best.x, -best.fun


def samples_of(
    members: Sequence[Member], done: Done, seed: int, workers: Workers
) -> dict[Member, WeightedSample]:
    """`done` has each member's own fit. One whose model breaks down on its runs is left out."""
    wanted = [
        (member, member.problem, start_from(fitted, fit, member))
        for member, (fitted, fit) in zip(members, done, strict=True)
    ]
    return {sample.member: sample for sample in new_samples(wanted, seed, workers) if sample}


def population_of(
    hierarchy: Hierarchy,
    samples: Mapping[Member, WeightedSample],
    accuracy: Accuracy,
    workers: Workers,
) -> Population:
    """The samples are drawn as often as they need to be."""
    population = Population(hierarchy, samples, _first_guess(hierarchy, samples))
    wanting = {
        sample: (member.normal(population.vector), 0)
        for member, sample in samples.items()
        if not len(sample.latents)
    }
    for _ in range(_MOST_ROUNDS):
        draw(wanting, workers)
        population.step()
        wanting = population.wanting(accuracy if population.converged else _ON_THE_WAY)
        if population.converged and not wanting:
            break
    return population


def fitted_population(hierarchy: Hierarchy, done: Done, seed: int, workers: Workers) -> Population:
    """Estimates it from those of the hierarchy's problems that are in `done`."""
    keys = {problem.key for problem, _ in done}
    members = [member for member in hierarchy.members if member.problem.key in keys]
    samples = samples_of(members, done, seed, workers)
    return population_of(hierarchy, samples, FOR_INFERENCE, workers)


def by_condition(pooled: Population, workers: Workers) -> Population:
    """Gives each condition its own means, unless there are too many to estimate."""
    problems = pooled.hierarchy.problems
    if not 1 < len({run.condition for each in problems for run in each.runs}) <= _MOST_CONDITIONS:
        return pooled
    hierarchy = Hierarchy(problems, pooled.hierarchy.sharing)
    return _population_under(hierarchy, pooled, FOR_EVIDENCE, workers)


def _population_under(
    hierarchy: Hierarchy,
    population: Population,
    accuracy: Accuracy,
    workers: Workers,
    without: Collection[str] = (),
) -> Population:
    """Starts from its samples, for another hierarchy of the same problems."""
    samples = {
        member: copy(population.samples[namesake])
        for member, namesake in zip(hierarchy.members, population.hierarchy.members, strict=True)
        if namesake in population.samples and member.participant not in without
    }
    return population_of(hierarchy, samples, accuracy, workers)


def population_without(population: Population, people: set[str], workers: Workers) -> Population:
    """Estimates it again. These people stay members, without data."""
    whole = population.hierarchy
    known = np.array(
        [each in population.samples and each.participant not in people for each in whole.members]
    )
    hierarchy = Hierarchy(whole.problems, whole.sharing, known=known)
    return _population_under(hierarchy, population, FOR_INFERENCE, workers, people)


def _first_guess(hierarchy: Hierarchy, samples: Mapping[Member, WeightedSample]) -> Floats:
    """It takes a few steps of expectation maximisation, with each likelihood as its peak."""
    vector = np.where(hierarchy.is_spread, np.log(hierarchy.deviations), hierarchy.centres)
    for _ in range(_STEPS_OF_A_GUESS):
        shapes = {
            member: each.peak.given(member.normal(vector)) for member, each in samples.items()
        }
        for regression in hierarchy.regressions.values():
            by_row = {
                row: (shape.mean[block.coordinates], shape.covariance.diagonal()[block.coordinates])
                for row, (number, block) in enumerate(regression.rows)
                if (shape := shapes.get(hierarchy.members[number]))
            }
            if not by_row:
                continue
            modes, doubts = np.array(list(by_row.values())).swapaxes(0, 1)
            matrix = regression.rotated[list(by_row)]
            coefficients = np.linalg.lstsq(matrix, modes, rcond=None)[0]
            variance = ((modes - matrix @ coefficients) ** 2 + doubts).mean(axis=0)
            vector[regression.entries] = coefficients.T
            vector[regression.spreads] = np.log(variance / len(regression.spreads)) / 2
    return vector
