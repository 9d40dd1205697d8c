"""Multidimensional scaling, and how well it predicts judgements that it has not seen.

scikit-learn's SMACOF gives the start. It takes neither missing pairs nor choices, so SciPy then
minimises the error over just the judgements that were made.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, optimize, special
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import smacof

from catmodel._arrays import Flags, Floats

FOLDS, _RANDOM_STARTS = 5, 4
# The search for the number of dimensions ends after so many that predict no better.
_PATIENCE = 2
# Without a prior, choices that never conflict would push the stimuli infinitely far apart.
_PRIOR_SD = 3.0
# Every pair counts as having this much of an average rating, or unrated ones could go anywhere.
_PRIOR_RATINGS = 0.1


@dataclass(frozen=True, eq=False)
class Judgements(ABC):
    n_stimuli: int
    # A row for each distinct trial, with its pairs by their places in SciPy's list of distances.
    pairs: NDArray[np.intp]
    # How many judgements each row stands for.
    counts: Floats
    # For each of its pairs, the mean rating, or the share of the choices.
    outcomes: Floats

    def take(self, rows: Flags) -> Self:
        pairs, counts, outcomes = self.pairs[rows], self.counts[rows], self.outcomes[rows]
        return replace(self, pairs=pairs, counts=counts, outcomes=outcomes)

    def summed(self, cells: Floats) -> Floats:
        """Sum over the trials, for every pair of stimuli."""
        n_pairs = self.n_stimuli * (self.n_stimuli - 1) // 2
        return np.bincount(self.pairs.ravel(), cells.ravel(), n_pairs).astype(float)

    @property
    def times_judged(self) -> Floats:
        return self.summed(self.counts[:, None] * np.ones(self.pairs.shape))

    @abstractmethod
    def loss(self, distances: Floats) -> tuple[float, Floats]:
        """Give the error of these distances, and its slope along each."""

    @abstractmethod
    def errors(self, distances: Floats, unseen: Self) -> Floats:
        """Give each unseen row's error, as a share of that which no scaling would leave."""


class Ratings(Judgements):
    """Similarity falls with distance, by a fitted mix of straight, exponential and Gaussian curves.

    Any monotone curve would let a cluster of stimuli, such as a category, collapse to a point.
    """

    @cached_property
    def _of_every_pair(self) -> tuple[Floats, Floats]:
        """Give each pair's weight and its mean rating. Ratings are centred on 0."""
        weights = self.times_judged + _PRIOR_RATINGS
        return weights / weights.mean(), self.summed(self.counts[:, None] * self.outcomes) / weights

    def _curve(self, distances: Floats) -> tuple[Floats, Floats]:
        """Give the predicted rating at each distance, and its slope."""
        d, (weights, ratings) = distances, self._of_every_pair
        shapes = np.array([-d, *np.exp([-d, -3 * d, -d * d, -3 * d * d])])
        slopes = -np.array([d**0, shapes[1], 3 * shapes[2], 2 * d * shapes[3], 6 * d * shapes[4]])
        shapes -= (shapes @ weights / weights.sum())[:, None]
        mean, root = np.average(ratings, weights=weights), np.sqrt(weights)
        mix, _ = optimize.nnls((shapes * root).T, (ratings - mean) * root, maxiter=1000)
        return mean + mix @ shapes, mix @ slopes

    def loss(self, distances: Floats) -> tuple[float, Floats]:
        unit, (weights, ratings) = np.sqrt(np.mean(distances**2)), self._of_every_pair
        predicted, slopes = self._curve(relative := distances / unit)
        pulls = 2 * slopes * weights * (predicted - ratings)
        pulls -= relative * np.mean(pulls * relative)
        return float(weights @ (predicted - ratings) ** 2), pulls / unit

    def errors(self, distances: Floats, unseen: Self) -> Floats:
        predicted, _ = self._curve(distances / np.sqrt(np.mean(distances**2)))
        spread = np.var([*self.outcomes, *unseen.outcomes])
        return np.asarray((predicted[unseen.pairs] - unseen.outcomes)[:, 0] ** 2 / spread)


class Choices(Judgements):
    """A pair is taken as the most alike of those on offer in proportion to exp(−distance)."""

    def loss(self, distances: Floats) -> tuple[float, Floats]:
        logs, counts = special.log_softmax(-distances[self.pairs], axis=1), self.counts[:, None]
        precision = 1 / (self.n_stimuli * _PRIOR_SD**2)
        value = precision * distances @ distances / 2 - np.sum(counts * self.outcomes * logs)
        return value, precision * distances + self.summed(counts * (self.outcomes - np.exp(logs)))

    def errors(self, distances: Floats, unseen: Self) -> Floats:
        logs = special.log_softmax(-distances[unseen.pairs], axis=1)
        return np.asarray(-np.sum(unseen.outcomes * logs, axis=1) / np.log(logs.shape[1]))


def pair_numbers(first: NDArray[np.intp], second: NDArray[np.intp], n: int) -> NDArray[np.intp]:
    """Give the places that `pdist` has for these pairs out of `n` stimuli."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return np.asarray(n * low - low * (low + 1) // 2 + high - low - 1)


def solved(judged: Judgements, n_dimensions: int, *, thoroughly: bool = False) -> Floats:
    """Give a row of coordinates for each stimulus."""
    gaps = _dissimilarities(judged)
    centring = np.eye(len(gaps)) - 1 / len(gaps)
    sizes, axes = linalg.eigh(-centring @ gaps**2 @ centring / 2)
    classical = (axes * np.sqrt(sizes.clip(1e-6)))[:, : -n_dimensions - 1 : -1]
    generator = np.random.default_rng(0)
    inits = [classical, *generator.normal(size=(_RANDOM_STARTS * thoroughly, *classical.shape))]

    def objective(flat: Floats) -> tuple[float, Floats]:
        points = flat.reshape(classical.shape)
        value, slopes = judged.loss(distances := pdist(points))
        pulls = squareform(slopes / distances.clip(1e-9))
        return value, (pulls.sum(axis=1)[:, None] * points - pulls @ points).ravel()

    fits, minimised = [], partial(optimize.minimize, objective, jac=True, method="L-BFGS-B")
    for init in inits:
        start, _ = smacof(
            gaps, n_components=n_dimensions, init=init, n_init=1, max_iter=30, eps=1e-4
        )
        options = {"maxiter": 1000 if thoroughly else 150, "ftol": 1e-9 if thoroughly else 1e-5}
        fits.append(minimised(start.ravel(), options=options))
    return np.asarray(min(fits, key=lambda fit: fit.fun).x.reshape(classical.shape))


def sketched(judged: Judgements) -> Floats:
    """Solve in so few dimensions that only judgements which make sense can fit."""
    return solved(judged, int(np.clip(judged.n_stimuli // 5, 1, 3)))


def _dissimilarities(judged: Judgements) -> Floats:
    """A pair that nobody judged takes the shortest way through others, up to the usual gap."""
    times = judged.times_judged
    means = judged.summed(judged.counts[:, None] * judged.outcomes)[times > 0] / times[times > 0]
    gaps = np.zeros(len(times))
    gaps[times > 0] = 0.3 + 3 * (means.max() - means) / (np.ptp(means) or 1)
    detours = csgraph.shortest_path(known := squareform(gaps), directed=False)
    return np.where(known > 0, known, detours.clip(max=np.quantile(gaps[times > 0], 0.75)))


def held_out_errors(judged: Judgements, at_least: int, at_most: int) -> Iterator[Floats]:
    """For 1, 2 and more dimensions, give each row's error under a scaling made without it."""
    folds = np.random.default_rng(0).permutation(len(judged.pairs)) % FOLDS
    means = list[float]()
    for n_dimensions in range(1, at_most + 1):
        errors = np.empty(len(folds))
        for fold in np.unique(folds):
            seen, unseen = judged.take(folds != fold), judged.take(folds == fold)
            errors[folds == fold] = seen.errors(pdist(solved(seen, n_dimensions)), unseen)
        yield errors
        means.append(float(np.average(errors, weights=judged.counts)))
        if n_dimensions >= at_least and len(means) - np.argmin(means) > _PATIENCE:
            return


def by_dimensions(errors: Floats, counts: Floats) -> pd.DataFrame:
    """`errors` has a row for each number of dimensions. `se` is that of its gap to the best."""
    weights = counts / counts.sum()
    means = errors @ weights
    gaps = errors - errors[means.argmin()]
    se = np.sqrt((gaps - (gaps @ weights)[:, None]) ** 2 @ weights**2)
    return pd.DataFrame({"dimensions": range(1, len(means) + 1), "explained": 1 - means, "se": se})


def rotated(points: Floats, features: Floats) -> Floats:
    """Turn the first axes as near to these features as a rigid rotation can.

    The other axes go by their spread, and the widest of all gets a range of 1, as an attribute has.
    """
    points, n_features = points - points.mean(axis=0), features.shape[1]
    # A feature's direction is that of its regression on the coordinates.
    directions = np.linalg.pinv(points, rcond=1e-3) @ features
    targets = np.zeros((len(directions), len(directions)))
    targets[:, :n_features] = directions / np.linalg.norm(directions, axis=0)
    points = points @ linalg.polar(targets)[0]
    if (rest := points[:, n_features:]).size:
        rest = rest @ linalg.svd(rest, full_matrices=False)[2].T
        points[:, n_features:] = rest * np.where((rest**3).sum(axis=0) < 0, -1, 1)
    return np.asarray(points / np.ptp(points, axis=0).max())
