"""The joint posterior of a population's vector and its members' latent values.

The two are correlated, most of all where people's data say little, and a sampler is slow in that
funnel. So it moves in other terms. From the weighted samples, each fit's log-likelihood is roughly

    shift @ latent - latent @ curvature @ latent / 2

Given the vector, that makes the fit's latent values roughly normal, and a position holds the z
scores within that normal. With P as the population's precision:

    curvature + P = L L'
    centre = (L L')^-1 (shift + P mean)
    latent = centre + L'^-1 z

How good the guess is changes only the sampler's speed: the density is exact. The arithmetic is in
kernels, since NumPy is slow on matrices so small.

A spread is the size of a signed number. Where people hardly differ, that number is nearly normal,
whereas the spread's logarithm would have a long tail to cross.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catmodel._arrays import Floats, Integers
from catmodel._engine.compiling.kernels import inlined, lean
from catmodel._engine.parameters import Shares
from catmodel._engine.prepared import PreparedRun
from catmodel._estimate.hierarchy import Hierarchy, Member
from catmodel._estimate.likelihood import Likelihood
from catmodel._estimate.population import Population
from catmodel._estimate.posterior import N_CHAINS, Chains, FitDraws, Sampling, run_chains, sample
from catmodel._estimate.problem import Problem, effort, warm_up
from catmodel._estimate.sampling import Peak
from catmodel._estimate.space import unjoined, value_names
from catmodel._jobs.watching import count_tried
from catmodel._jobs.workers import Workers
from catmodel._results.posteriors import Variable

_N_TUNING, _TARGET_ACCEPT = 300, 0.8
# What a chain costs, in fits of each of its runs.
_CHAIN_EFFORT = 100


def sample_group(
    population: Population, n_draws: int, seed: int, workers: Workers
) -> tuple[Floats, list[FitDraws]]:
    """Gives the vector's draws by chain, and those of each member."""
    guess = approximation_of(population)
    problems = [member.problem for member in guess.members]
    seeds = np.random.SeedSequence(seed).generate_state(N_CHAINS).tolist()

    def side_by_side(sampling: Sampling) -> Chains:
        each = workers.map(
            run_chain,
            [(guess, sampling, of_chain) for of_chain in seeds],
            effort=_CHAIN_EFFORT * effort(problems),
            warm_up=lambda: warm_up(problems),
        )
        return Chains(*map(np.concatenate, zip(*each, strict=True)))

    chains, diagnosis = sample(side_by_side, Sampling(_N_TUNING, n_draws, _TARGET_ACCEPT))
    vectors, *by_member = np.split(chains.draws, guess.ends[:-1], axis=2)
    return vectors, [
        FitDraws(member.problem, member.points(latents), chains.diverging, diagnosis)
        for member, latents in zip(guess.members, by_member, strict=True)
    ]


def group_variables(hierarchy: Hierarchy, vectors: Floats) -> dict[str, Variable]:
    """Names the vector's draws for the file, on the fitting scale."""
    variables = {}
    for slot, names in value_names(hierarchy.regressions).items():
        regression = hierarchy.regressions[slot]
        coefficients, unit = regression.on_fitting_scale(vectors.reshape(-1, vectors.shape[2]))
        terms = [term or "all" for term in regression.terms]
        for at, name in enumerate(names[1:] if isinstance(slot.parameter, Shares) else names):
            by_chain = coefficients[:, at].reshape(*vectors.shape[:2], -1)
            variables[f"{name}_coefficient"] = Variable(by_chain, f"{name}_term", terms)
            for kind, entries in zip(["spread", "level_spread"], regression.spreads, strict=False):
                variables[f"{name}_{kind}"] = Variable(unit * np.exp(vectors[..., entries[at]]))
    return variables


class Approximation(NamedTuple):
    """Where the posterior roughly is."""

    hierarchy: Hierarchy
    members: list[Member]
    vector: Floats
    root: Floats  # of the vector's covariance
    peaks: list[Peak]

    @property
    def ends(self) -> Integers:
        """A position, like a draw, has the vector and then each member's part."""
        return np.cumsum([len(self.vector), *(len(member.design) for member in self.members)])


def approximation_of(population: Population) -> Approximation:
    members, peaks = list(population.samples), [each.peak for each in population.samples.values()]
    root = np.linalg.cholesky(population.covariance).astype(float)
    return Approximation(population.hierarchy, members, population.vector, root, peaks)


def run_chain(guess: Approximation, sampling: Sampling, seed: int) -> Chains:
    density = GroupDensity(guess)
    chain = run_chains(density, 1, sampling, seed)
    return Chains(np.array([list(map(density.draw_at, chain.pooled))]), chain.diverging)


class GroupDensity:
    def __init__(self, guess: Approximation) -> None:
        self._guess, self._n_group = guess, len(guess.vector)
        self.size, self._spreads = int(guess.ends[-1]), np.flatnonzero(guess.hierarchy.is_spread)
        alike: dict[object, list[int]] = {}
        for number, member in enumerate(guess.members):
            slots = tuple(block.slot for block in member.problem.space.blocks)
            alike.setdefault((slots, *member.problem.variant.fixed.items()), []).append(number)
        self._batches = [self._batch(numbers) for numbers in alike.values()]

    def _batch(self, numbers: list[int]) -> tuple["_Batch", "_Working", "ManyLikelihoods"]:
        guess = self._guess
        members = [guess.members[at] for at in numbers]
        first, n_fits, size = members[0], len(members), len(members[0].design)
        design = np.zeros((n_fits, size, self._n_group))
        for rows, member in zip(design, members, strict=True):
            rows[:, member.means] = member.design
        batch = _Batch(
            design=design,
            curvatures=np.array([guess.peaks[at].curvature for at in numbers]),
            shifts=np.array([guess.peaks[at].shift for at in numbers]),
            at=guess.ends[numbers, None] + np.arange(size),
            spreads=first.spreads,
            patterns=first.patterns,
            basis=np.ascontiguousarray(first.basis),
            limits=first.problem.space.limits,
        )
        by_fit = [(n_fits, size, size), *[(n_fits, size)] * 5]
        working = _Working(*map(np.zeros, [(size, size), *by_fit, (2, size, size), (6, size)]))
        return batch, working, ManyLikelihoods([member.problem for member in members])

    def start(self, generator: np.random.Generator) -> Floats:
        return generator.uniform(-2, 2, self.size)

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        (vector, ratios), gradient = self._vector(position), np.empty(self.size)
        log_density, by_vector, _ = self._guess.hierarchy.log_prior(vector)
        for batch, working, likelihoods in self._batches:
            log_density += _locate(batch, vector, position, working)
            log_likelihood, by_point = likelihoods(working.points)
            _add_gradients(batch, vector, working, by_point, by_vector, gradient)
            log_density += log_likelihood
        by_vector[self._spreads] = (by_vector[self._spreads] - 1) / ratios
        gradient[: self._n_group] = by_vector @ self._guess.root
        return log_density - vector[self._spreads].sum(), gradient

    def draw_at(self, position: Floats) -> Floats:
        draw = position.copy()
        vector = draw[: self._n_group] = self._vector(position)[0]
        for batch, working, _ in self._batches:
            _locate(batch, vector, position, working)
            draw[batch.at] = working.latents
        return draw

    def _vector(self, position: Floats) -> tuple[Floats, Floats]:
        """Also gives each spread's signed ratio to its guess."""
        change = self._guess.root @ position[: self._n_group]
        ratios = 1 + change[self._spreads]
        change[self._spreads] = np.log(np.abs(ratios))
        return self._guess.vector + change, ratios


class ManyLikelihoods:
    """The problems have the same parameters. Runs with the same questions are scored together."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self._likelihoods = [problem.likelihood() for problem in problems]
        self._space = problems[0].space
        is_free = self._space.is_free
        # Each run, and where its values lie among those of all the fits, end to end.
        alike: dict[object, list[tuple[PreparedRun, Integers]]] = {}
        for number, problem in enumerate(problems):
            for run, whole in zip(problem.runs, self._likelihoods[number].runs, strict=True):
                for prepared, indices in unjoined(*whole):
                    key = type(prepared), run.option_counts.tobytes(), indices.tobytes()
                    alike.setdefault(key, []).append((prepared, indices + number * len(is_free)))
        self._parts = [
            (type(runs[0]).together(runs), np.array(indices), is_free[indices[0] % len(is_free)])
            for runs, indices in (zip(*pairs, strict=True) for pairs in alike.values())
        ]

    def __call__(self, points: Floats) -> tuple[float, Floats]:
        """Gives the summed log-likelihood, and each fit's gradient at its own point."""
        if not self._likelihoods[0].has_exact_gradients:
            each, by_point = zip(*map(Likelihood.__call__, self._likelihoods, points), strict=True)
            return sum(each), np.array(by_point)
        count_tried(len(points))
        values, summed = self._space.values(points), 0.0
        gradients = np.zeros(values.shape)
        for score, indices, is_free in self._parts:
            added = np.zeros(indices.shape)
            summed += score(values.take(indices), is_free, added).sum()
            np.add.at(gradients.ravel(), indices.ravel(), added.ravel())
        return summed, self._space.gradients(values, gradients)


class _Batch(NamedTuple):
    """Members with the same axes, whose arithmetic is done at once."""

    design: Floats  # fit, axis, entry of the vector
    curvatures: Floats
    shifts: Floats
    at: Integers  # by fit and axis, where a position has its z score
    spreads: Integers
    patterns: Floats
    basis: Floats
    limits: Floats


class _Working(NamedTuple):
    precision: Floats
    whitening: Floats  # L^-1, by fit like the next five
    z: Floats
    means: Floats
    centres: Floats
    latents: Floats
    points: Floats
    # These are room to work in.
    matrices: Floats
    rows: Floats


@inlined
def _times(matrix: Floats, vector: Floats, into: Floats, is_transposed: bool) -> None:
    for i in range(len(into)):
        summed = 0.0
        for j in range(len(into)):
            summed += (matrix[j, i] if is_transposed else matrix[i, j]) * vector[j]
        into[i] = summed


@inlined
def _invert_root(into: Floats) -> float:
    """The lower half becomes its Cholesky factor's inverse. Gives that one's log determinant."""
    for i in range(len(into)):
        for j in range(i + 1):
            rest = into[i, j]
            for k in range(j):
                rest -= into[i, k] * into[j, k]
            into[i, j] = np.sqrt(rest) if i == j else rest / into[j, j]
    log_determinant = 0.0
    for i in range(len(into)):
        into[i, i] = 1 / into[i, i]
        log_determinant += np.log(into[i, i])
        for j in range(i):
            summed = 0.0
            for k in range(j, i):
                summed += into[i, k] * into[k, j]
            into[i, j] = -summed * into[i, i]
    return log_determinant


@inlined
def _fill_precision(batch: _Batch, vector: Floats, root: Floats, into: Floats) -> float:
    """Gives half its log determinant."""
    for i in range(len(root)):
        for j in range(i + 1):
            root[i, j] = 0.0
            for k in range(len(batch.spreads)):
                if batch.patterns[k, i, j]:
                    root[i, j] += np.exp(2 * vector[batch.spreads[k]])
    half = _invert_root(root)
    for j in range(len(root)):
        _times(root, root[:, j], into[j], True)
    return half


@lean
def _locate(batch: _Batch, vector: Floats, position: Floats, into: _Working) -> float:
    """Gives the log density of the latent values, times their Jacobian over the z scores."""
    precision, one, other = into.precision, into.rows[0], into.rows[1]
    n_fits, size = batch.at.shape
    log_density = n_fits * _fill_precision(batch, vector, into.matrices[0], precision)
    for fit in range(n_fits):
        whitening, mean, centre = into.whitening[fit], into.means[fit], into.centres[fit]
        for i in range(size):
            into.z[fit, i], summed = position[batch.at[fit, i]], 0.0
            for entry in range(len(vector)):
                summed += batch.design[fit, i, entry] * vector[entry]
            mean[i] = summed
            for j in range(i + 1):
                whitening[i, j] = batch.curvatures[fit, i, j] + precision[i, j]
        log_density += _invert_root(whitening)
        _times(precision, mean, one, False)
        for i in range(size):
            one[i] += batch.shifts[fit, i]
        _times(whitening, one, other, False)
        _times(whitening, other, centre, True)
        _times(whitening, into.z[fit], one, True)
        for i in range(size):
            into.latents[fit, i] = centre[i] + one[i]
            one[i] = into.latents[fit, i] - mean[i]
        _times(precision, one, other, False)
        point = into.points[fit]
        _times(batch.basis, into.latents[fit], point, False)
        for i in range(size):
            log_density -= one[i] * other[i] / 2
            point[i] = min(max(point[i], batch.limits[i, 0]), batch.limits[i, 1])
    return float(log_density)


@lean
def _add_gradients(
    batch: _Batch,
    vector: Floats,
    working: _Working,
    by_point: Floats,
    by_vector: Floats,
    gradient: Floats,
) -> None:
    """They are of what `_locate` gave plus the log-likelihoods, whose own are `by_point`."""
    precision, by_precision, rows = working.precision, working.matrices[1], working.rows
    offset, mean_score, by_latent, by_z, by_shift = rows[0], rows[1], rows[2], rows[3], rows[4]
    (n_fits, size), room = batch.at.shape, rows[5]
    for i in range(size):
        for j in range(size):
            by_precision[i, j] = 0.0
    for fit in range(n_fits):
        whitening, mean = working.whitening[fit], working.means[fit]
        for i in range(size):
            offset[i] = working.latents[fit, i] - mean[i]
            is_inside = batch.limits[i, 0] < working.points[fit, i] < batch.limits[i, 1]
            room[i] = by_point[fit, i] if is_inside else 0.0
        _times(precision, offset, mean_score, False)
        _times(batch.basis, room, by_latent, True)
        for i in range(size):
            by_latent[i] -= mean_score[i]
        _times(whitening, by_latent, by_z, False)
        _times(whitening, by_z, by_shift, True)
        _times(precision, by_shift, room, False)
        for i in range(size):
            gradient[batch.at[fit, i]] = by_z[i]
            for entry in range(len(vector)):
                by_vector[entry] += (mean_score[i] + room[i]) * batch.design[fit, i, entry]
            for j in range(size):
                shrinkage = mean[j] - working.centres[fit, j]
                by_precision[i, j] += by_shift[i] * shrinkage - offset[i] * offset[j] / 2
        _through_root(whitening, working.z[fit], by_z, room, by_precision)
    for i in range(size):
        _times(by_precision, precision[i], room, True)
        _times(precision, room, mean_score, False)
        for k in range(len(batch.spreads)):
            for j in range(size):
                if batch.patterns[k, i, j]:
                    by_covariance = -mean_score[j] - n_fits * precision[i, j] / 2
                    variance = np.exp(2 * vector[batch.spreads[k]])
                    by_vector[batch.spreads[k]] += 2 * variance * by_covariance


@inlined
def _through_root(
    whitening: Floats, z: Floats, by_z: Floats, earlier: Floats, by_precision: Floats
) -> None:
    """Adds what goes through L, as in Murray (2016), and through its determinant."""
    for i in range(len(z)):
        earlier[i] = 0.0  # the rows of L^-1 before this one, each times its gradient
        for k in range(i + 1):
            inner = z[i] * earlier[k] + (z[i] * by_z[i] + 1) / 2 * whitening[i, k]
            for j in range(i + 1):
                by_precision[j, k] -= whitening[i, j] * inner
            earlier[k] += by_z[i] * whitening[i, k]
