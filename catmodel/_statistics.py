"""The tests, intervals and points that all layers share. Most take numbers, arrays or columns."""

import itertools
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from catmodel._arrays import Floats

ALPHA = 0.05


def t_margin(standard_error: Any, degrees_of_freedom: Any) -> Any:
    """Return half the width of a 95% t interval, which is NaN without degrees of freedom."""
    return standard_error * stdtrit(degrees_of_freedom, 1 - ALPHA / 2)


def t_p_value(t: Any, degrees_of_freedom: Any) -> Any:
    """Return the two-sided p value."""
    return 2 * stdtr(degrees_of_freedom, -abs(t))


def holm(p: Floats) -> Floats:
    """Correct the p values along the last axis by Holm's method. NaN is no test, and stays."""
    order = p.argsort(axis=-1)
    n_left = (~np.isnan(p)).sum(axis=-1, keepdims=True) - np.arange(p.shape[-1])
    corrected = np.maximum.accumulate(np.take_along_axis(p, order, axis=-1) * n_left, axis=-1)
    return np.take_along_axis(np.minimum(corrected, 1), order.argsort(axis=-1), axis=-1)


def wilson_interval(proportion: Any, n: Any) -> tuple[Any, Any]:
    """Return a proportion's 95% interval, which holds it even after rounding errors."""
    proportion, n, z = np.asarray(proportion), np.asarray(n), ndtri(1 - ALPHA / 2)
    centre = (n * proportion + z**2 / 2) / (n + z**2)
    margin = z * np.sqrt(n * proportion * (1 - proportion) + z**2 / 4) / (n + z**2)
    low, high = np.maximum(centre - margin, 0), np.minimum(centre + margin, 1)
    return np.minimum(low, proportion), np.maximum(high, proportion)


def halton_points(n_points: int, size: int) -> Floats:
    """Return what `scipy.stats.qmc.Halton` does, which takes every fit half a second to import."""
    primes = (n for n in itertools.count(2) if all(n % divisor for divisor in range(2, n)))
    bases = np.fromiter(primes, int, size)
    points, rest, place = np.zeros((n_points, size)), np.arange(n_points)[:, None], 1 / bases
    while rest.any():
        rest, digits = np.divmod(rest, bases)
        points, place = points + digits * place, place / bases
    return points
