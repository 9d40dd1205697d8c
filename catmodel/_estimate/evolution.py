"""Searches with seeded random numbers, for likelihoods with many peaks. They use no gradient."""

from functools import lru_cache

import numpy as np

from catmodel._arrays import Flags, Floats
from catmodel._estimate.likelihood import Likelihood
from catmodel._statistics import halton_points

# A change in log-likelihood that is too small to matter.
FLAT = 0.01
_POPULATION = 64
# Per round of an evolution strategy: how many parents survive, how far apart they must be, and
# their least and largest steps.
_ROUNDS = (
    (64, 0.5, 0.08, 1.6),
    (32, 0.3, 0.04, 1.2),
    (16, 0.2, 0.02, 0.8),
    (8, 0.1, 0.01, 0.6),
    (4, 0.03, 0.003, 0.4),
)
_SHARE_MOVED, _CROSSOVER = 0.6, 0.7


@lru_cache(maxsize=16)
def evenly_spread(n_points: int, size: int) -> Floats:
    """The points lie in the unit cube."""
    return halton_points(n_points, size)


def best_apart(points: Floats, log_likelihoods: Floats, most: int, gap: float = 0.7) -> list[int]:
    """Gives the indices of the best points, leaving out any that lies close to a better one."""
    kept: list[int] = []
    left = np.argsort(-log_likelihoods, kind="stable")[: 8 * _POPULATION]
    while len(left) and len(kept) < most:
        kept.append(left[0])
        left = left[(np.abs(points[left].T - points[left[0], :, None]) > gap).any(axis=0)]
    return kept


def strategy(
    likelihood: Likelihood, parents: Floats, reached: Floats, seed: int, generations: int
) -> tuple[Floats, Floats]:
    """Each parent gives way to its best child if that is better. Each round halves the parents.

    Gives the last few, with their log-likelihoods.
    """
    generator = np.random.default_rng(seed)
    for n_parents, gap, least, largest in _ROUNDS:
        best = best_apart(parents, reached, n_parents, gap)
        parents, reached = parents[best], reached[best]
        for _ in range(generations):
            sizes = generator.uniform(
                np.log(least), np.log(largest), (len(best), _POPULATION // len(best), 1)
            )
            _breed(likelihood, parents, reached, np.exp(sizes), generator)
    return parents, reached


def differential(likelihood: Likelihood, seed: int, generations: int) -> Floats:
    """This is DE/best/1/bin (Storn & Price, 1997), from the whole of the bounds.

    SciPy's spends longer on breeding a generation than a compiled model does on scoring it.
    """
    generator, (low, high) = np.random.default_rng(seed), likelihood.space.limits.T
    shares = (evenly_spread(_POPULATION, len(low)) + generator.random(len(low))) % 1
    points = low + (high - low) * shares
    reached = likelihood.at_each(points)
    for _ in range(generations):
        one = points[generator.permutation(_POPULATION)]
        other = points[generator.permutation(_POPULATION)]
        mutants = points[reached.argmax()] + generator.uniform(0.5, 1) * (one - other)
        trials = np.where(_some_coordinates(points.shape, _CROSSOVER, generator), mutants, points)
        is_inside = (low <= trials) & (trials <= high)
        trials = np.where(is_inside, trials, generator.uniform(low, high, points.shape))
        scores = likelihood.at_each(trials)
        is_better = scores >= reached
        points[is_better], reached[is_better] = trials[is_better], scores[is_better]
        if reached.min() > -np.inf and reached.std() < FLAT:
            break
    return np.asarray(points[reached.argmax()])


def _some_coordinates(
    shape: tuple[int, ...], share: float, generator: np.random.Generator
) -> Flags:
    """Picks about this share of each point's, and at least one."""
    chances = generator.random(shape)
    return np.asarray((chances < share) | (chances == chances.min(axis=-1, keepdims=True)))


def refined(likelihood: Likelihood, point: Floats, seed: int, generations: int) -> Floats:
    """Breeds one parent, with eight children at a time and ever smaller steps."""
    generator, parents = np.random.default_rng(seed), point[None].copy()
    reached = likelihood.at_each(parents)
    for largest in np.geomspace(0.5, 0.003, generations):
        sizes = largest * generator.uniform(0.1, 1, (1, 8, 1))
        _breed(likelihood, parents, reached, sizes, generator)
    return np.asarray(parents[0])


def _breed(
    likelihood: Likelihood,
    parents: Floats,
    reached: Floats,
    sizes: Floats,
    generator: np.random.Generator,
) -> None:
    """A child moves in only some coordinates, since a peak is often a ridge along the others."""
    shape = *sizes.shape[:2], parents.shape[1]
    is_moved = _some_coordinates(shape, _SHARE_MOVED, generator)
    steps = generator.normal(size=shape) * sizes * is_moved
    children = np.clip(parents[:, None] + steps, *likelihood.space.limits.T)
    scores = likelihood.at_each(children.reshape(-1, shape[2])).reshape(shape[:2])
    best = np.arange(len(parents)), scores.argmax(axis=1)
    is_better = scores[best] > reached
    parents[is_better], reached[is_better] = children[best][is_better], scores[best][is_better]
