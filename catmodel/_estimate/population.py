"""Estimating a population, by maximum marginal likelihood under the hierarchy's priors.

Each fit's likelihood is held as a weighted sample, which serves for any population nearby. Drawing
better samples and moving the population take turns.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # which loads its optimisers only if they are used

from catmodel._arrays import Floats, Integers, stacked
from catmodel._estimate.hierarchy import Gaussian, Hierarchy, Member, Placement, times
from catmodel._estimate.problem import Done, Problem
from catmodel._estimate.sampling import (
    Accuracy,
    Peak,
    Weighed,
    WeightedSample,
    draw,
    find_peaks,
    new_samples,
    resampled,
    start_from,
)
from catmodel._jobs.workers import Workers
from catmodel._words import grouped

FEWEST_PARTICIPANTS = 5
USUAL_ROUNDS, _MOST_ROUNDS, _MOST_CONVERGED_STEPS = 4, 30, 3
LIMITS = [0.025, 0.975]
# Where the population is what the user asks about, where it is not, and while it is on its way.
FOR_INFERENCE, FOR_EVIDENCE = Accuracy(300), Accuracy(100)
_ON_THE_WAY = Accuracy(40, most_draws=512)
_MOST_CONDITIONS = 24
# In independent draws, what is too little to trust.
_SMALLEST_SIZE = 50
# How far one round may go, since the samples say little beyond: in spreads, and in log spread.
_MEAN_STEP_LIMIT, _SPREAD_STEP_LIMIT, _SLOWEST_PACE = 1.0, 0.7, 0.25
# A step that gains less in log density, for each entry of the vector, is the last that is needed.
_GAIN_OF_NOISE, _FEWEST_ENTRIES = 0.06, 4
# The samples' noise grows with their number, and would drive a spread that the data cannot tell
# from 0 ever lower. So each fit adds this much to the weight of the spreads' prior.
PRIOR_WEIGHT_PER_FIT = 0.05
# The first guess measures the peaks again, while it gains this much for each fit.
_ROUNDS_OF_A_GUESS, _STEPS_BY_PEAKS, _GAIN_FOR_NEW_PEAKS = 4, 4, 1.0
_MOST_ESTIMATED_AGAIN, _GAIN_WITHOUT_NOISE, _LEAST_VARIANCE_LEFT = 12, 0.01, 0.1
_FEWEST_CLUSTERS = 10
_VECTORS_DRAWN, _DRAWS_PER_PERSON = 4000, 400


class Summary(NamedTuple):
    """One fit's values, in natural units. They are NaN if its sampler failed."""

    problem: Problem
    estimate: Floats
    low: Floats
    high: Floats
    is_poorly_sampled: bool = False


class Newcomer(NamedTuple):
    """What a population says of someone who is not in it."""

    normal: Gaussian
    # The standard error that the population's own sampling adds to their log evidence.
    error: float = 0.0


class _Contribution(NamedTuple):
    """What one fit's data say at a vector. The derivatives are over the member's `entries`."""

    score: Floats
    information: Floats


class _Person(NamedTuple):
    """The sum of a participant's contributions, over all the entries that bear on them."""

    members: list[Member]
    entries: Integers
    score: Floats
    information: Floats


class _Surface(NamedTuple):
    """The slope and curvature of the log density at a vector, and what they are made of."""

    contributions: Mapping[Member, _Contribution]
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

    def __post_init__(self) -> None:
        self._pace: Floats = np.ones(len(self.vector))
        self._last_move: Floats = np.zeros(len(self.vector))
        alike = grouped(self.samples, lambda member: (member.design.shape, len(member.spreads)))
        self._stacks = [(members, Placement.stack(members)) for members in alike.values()]

    def step(self, shape_of: "_Shape") -> float:
        """Takes one step of Fisher scoring, within the step limits, and gives what it should gain.

        Climbing on the same draws for longer would only follow their noise.
        """
        limits = np.full(len(self.vector), _SPREAD_STEP_LIMIT)
        for regression in self.hierarchy.regressions.values():
            spread = regression.total_spread(self.vector)
            limits[regression.entries] = _MEAN_STEP_LIMIT * spread[:, None]
        self._surface = self._surface_at(self.vector, shape_of)
        move, gain = _best_move(self._surface, limits)
        # On a plateau the information is too low, and an entry would swing to and fro.
        self._pace = np.where(move * self._last_move < 0, 0.5, 1.2) * self._pace
        self._pace, self._last_move = self._pace.clip(_SLOWEST_PACE, 1), move
        self.vector = self.vector + self._pace * move * limits
        self.converged = gain < _GAIN_OF_NOISE * max(len(limits), _FEWEST_ENTRIES)
        return gain

    def _surface_at(self, vector: Floats, shape_of: "_Shape") -> _Surface:
        weight = 1 + PRIOR_WEIGHT_PER_FIT * len(self.samples)
        _, gradient, of_prior = self.hierarchy.log_prior(vector, weight)
        scores, information = np.zeros(len(vector)), np.zeros((len(vector), len(vector)))
        contributions: dict[Member, _Contribution] = {}
        for members, stack in self._stacks:
            normals, at = stack.normal(vector), stack.entries
            shapes = shape_of([self.samples[member] for member in members], normals)
            added = _contributions(stack, vector, normals, shapes)
            contributions |= zip(members, map(_Contribution, *added), strict=True)
            np.add.at(information, (at[:, :, None], at[:, None]), added.information)
            np.add.at(scores, at, added.score)
        # The data's pull on a spread that is near 0 fades as fast as the variance does.
        fading = 2 * np.clip(-scores, 0, weight) * self.hierarchy.is_spread
        information = _without_negative(information) + np.diag(of_prior + fading)
        return _Surface(contributions, gradient + scores, information, of_prior)

    def wanting(self, accuracy: Accuracy) -> dict[WeightedSample, tuple[Gaussian, int]]:
        """Gives the samples that must be drawn again, with their aims."""
        return {
            sample: (member.normal(self.vector), n_draws)
            for member, sample in self.samples.items()
            if (n_draws := sample.draws_needed(self._weighed(member), accuracy))
        }

    def _weighed(self, member: Member) -> Weighed:
        return self.samples[member].under(member.normal(self.vector))

    def _by_person(self) -> list[_Person]:
        people = []
        for members in grouped(self.samples, lambda member: member.participant).values():
            entries = np.unique(np.concatenate([member.entries for member in members]))
            score, information = np.zeros(len(entries)), np.zeros((len(entries), len(entries)))
            for member in members:
                at = np.searchsorted(entries, member.entries)
                score[at] += self._surface.contributions[member].score
                information[at[:, None], at] += self._surface.contributions[member].information
            people.append(_Person(members, entries, score, information))
        return people

    def from_others(self) -> dict[Member, Newcomer]:
        """Gives what the other people say of each member, with the doubt about their mean."""
        covariance, newcomers = np.linalg.inv(self._surface.information).astype(float), {}
        jitter, people = covariance @ self._noise() @ covariance, self._by_person()
        for person in people:
            if len(people) > _MOST_ESTIMATED_AGAIN:
                vector, doubt = self._one_step_without(person, covariance)
            else:
                vector, doubt = self._estimated_without(person)
            for member in person.members:
                at = np.searchsorted(person.entries, member.means)
                slope = self._surface.contributions[member].score
                variance = slope @ jitter[member.entries[:, None], member.entries] @ slope
                normal = member.normal(vector, doubt[at[:, None], at])
                newcomers[member] = Newcomer(normal, float(np.sqrt(abs(variance))))
        return newcomers

    def _estimated_without(self, person: _Person) -> tuple[Floats, Floats]:
        """Gives the others' vector, and the covariance of the entries that bear on this person."""
        samples = {at: each for at, each in self.samples.items() if at not in person.members}
        others = Population(self.hierarchy, samples, self.vector)
        for _ in range(_MOST_ROUNDS):
            if others.step(_by_peak) < _GAIN_WITHOUT_NOISE:
                break
        doubt = np.linalg.inv(others._surface.information).astype(float)
        return others.vector, doubt[person.entries[:, None], person.entries]

    def _one_step_without(self, person: _Person, covariance: Floats) -> tuple[Floats, Floats]:
        """Gives the same where one person hardly moves it, which keeps the time linear."""
        _, entries, score, information = person
        prior, vector = np.diag(self._surface.of_prior[entries]), self.vector.copy()
        of_all = np.linalg.inv(covariance[entries[:, None], entries]) - prior
        doubt = np.linalg.inv(_without_negative(of_all - information) + prior).astype(float)
        move = -doubt @ score
        # A person adds to a variance, so that is where the step is straight.
        in_logs = np.log(np.maximum(1 + 2 * move, _LEAST_VARIANCE_LEFT)) / 2
        vector[entries] += np.where(self.hierarchy.is_spread[entries], in_logs, move)
        return vector, doubt

    def _noise(self) -> Floats:
        """Gives the covariance that the gradient has from sampling."""
        noise = np.zeros((len(self.vector), len(self.vector)))
        for member, sample in self.samples.items():
            normal = member.normal(self.vector)
            weights, changes = sample.under(normal).weights, member.changes(self.vector)
            by_mean = (sample.latents - normal.mean) @ np.linalg.inv(normal.covariance)
            by_spread = np.einsum("kia,ia->ik", by_mean @ changes, by_mean) / 2
            by_draw = np.hstack([by_mean @ member.design, by_spread])
            parts = weights[:, None] * (by_draw - weights @ by_draw)
            noise[member.entries[:, None], member.entries] += parts.T @ parts
        return noise

    @cached_property
    def covariance(self) -> Floats:
        """Gives the vector's, from the information.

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
        of_prior = self._surface.of_prior
        of_data = (1 / covariance.diagonal() - of_prior) * n_people / n_fits.clip(min=1)
        variances = np.where(
            n_people < _FEWEST_CLUSTERS,
            1 / (of_prior + of_data),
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
            summaries.append(Summary(member.problem, estimate, low, high, is_poor))
        return summaries


# Gives the fits' posteriors under a stack of distributions, as their means and covariances.
_Shape = Callable[[Sequence[WeightedSample], Gaussian], Gaussian]


def _by_peak(samples: Sequence[WeightedSample], normals: Gaussian) -> Gaussian:
    """It is rough, but needs no draws and has no noise."""
    return Peak._make(stacked(each.peak for each in samples)).given(normals)


def _by_draws(samples: Sequence[WeightedSample], normals: Gaussian) -> Gaussian:
    return Gaussian(*stacked(map(WeightedSample.moments, samples, map(Gaussian, *normals))))


def _contributions(
    stack: Placement, vector: Floats, normals: Gaussian, shapes: Gaussian
) -> _Contribution:
    """The spreads' information is that expected. The observed would be mostly sampling noise."""
    precision, n_means = np.linalg.inv(normals.covariance), stack.means.shape[1]
    by_mean, changes = times(precision, shapes.mean - normals.mean), stack.changes(vector)
    curvature = precision - precision @ shapes.covariance @ precision
    relative, across = curvature[:, None] @ changes, stack.design.swapaxes(1, 2)
    by_spread = np.einsum("fkab,fa,fb->fk", changes, by_mean, by_mean)
    by_spread -= np.einsum("fkaa->fk", relative)
    information = np.zeros((*stack.entries.shape, stack.entries.shape[1]))
    information[:, :n_means, :n_means] = across @ curvature @ stack.design
    information[:, n_means:, n_means:] = np.einsum("fkab,flba->fkl", relative, relative) / 2
    return _Contribution(np.hstack([times(across, by_mean), by_spread / 2]), information)


def _without_negative(information: Floats) -> Floats:
    """Away from the top, or by sampling noise, a direction can have less than no information."""
    sizes, directions = np.linalg.eigh(information)
    return np.asarray((directions * sizes.clip(min=0)) @ directions.T)


def _best_move(surface: _Surface, units: Floats) -> tuple[Floats, float]:
    """Gives Newton's step in these units, of at most one, and what it should gain."""
    gradient, information = surface.gradient * units, surface.information * np.outer(units, units)

    def loss(move: Floats) -> tuple[float, Floats]:
        bent = information @ move
        return float(move @ (bent / 2 - gradient)), bent - gradient

    best = scipy.optimize.minimize(
        loss, np.zeros(len(units)), jac=True, bounds=[(-1, 1)] * len(units), tol=1e-5
    )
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
    declared = np.where(hierarchy.is_spread, np.log(hierarchy.deviations), hierarchy.centres)
    population = Population(hierarchy, samples, declared)
    undrawn = {member: sample for member, sample in samples.items() if not len(sample.latents)}
    for left in reversed(range(_ROUNDS_OF_A_GUESS)):
        gain = sum(population.step(_by_peak) for _ in range(_STEPS_BY_PEAKS))
        if not left or gain < _GAIN_FOR_NEW_PEAKS * len(samples):
            break
        find_peaks({each: at.normal(population.vector) for at, each in undrawn.items()}, workers)
    wanting = {sample: (member.normal(population.vector), 0) for member, sample in undrawn.items()}
    n_converged = 0
    for _ in range(_MOST_ROUNDS):
        draw(wanting, workers)
        # Each step moves it a little by noise, and so leaves some other sample wanting.
        if n_converged < _MOST_CONVERGED_STEPS:
            population.step(_by_draws)
        n_converged += population.converged
        wanting = population.wanting(accuracy if n_converged else _ON_THE_WAY)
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
