"""A 95% interval for every fitted value.

It comes from the profile likelihood, in which one value is held and all the others are fitted
again. Where the likelihood has steps, it comes from a parametric bootstrap.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # which loads its optimisers only if they are used
from scipy.special import expit, ndtri

from catmodel._arrays import Flags, Floats
from catmodel._engine.parameters import TURN, Parameter, Shares, axis_of
from catmodel._engine.simulation import Stream, generator_for
from catmodel._estimate.likelihood import Likelihood
from catmodel._estimate.problem import (
    FAILURES,
    NOT_CONVERGED,
    NOT_ESTIMATED,
    NOT_IDENTIFIED,
    Done,
    Fit,
    Problem,
    effort,
)
from catmodel._estimate.search import curvature_at, is_quick_to_climb, profiled
from catmodel._estimate.space import Block
from catmodel._jobs.workers import Workers

REACHES_A_BOUND = "interval reaches a bound"
_Z = float(ndtri(0.975))
# The interval holds the values whose best fit is within this of the maximum.
_DROP = _Z**2 / 2
_OTHER_MODE, _MOST_MODES = 0.02, 6
_IMPOSSIBLE = 1e9
# What a fit's profiles cost, in fits.
_PROFILE_EFFORT = 20


def with_intervals(
    parameters: pd.DataFrame, done: Done, n_bootstraps: int, seed: int, workers: Workers
) -> pd.DataFrame:
    """`parameters` has a row for each estimate in `done`."""
    fitted = [(problem, fit) for problem, fit in done if fit.estimates]
    if not fitted:
        return parameters
    stepped = [
        (problem, fit) for problem, fit in fitted if problem.variant.is_stepped and len(fit.point)
    ]
    calls = [(problem, fit.point, seed, n) for problem, fit in stepped for n in range(n_bootstraps)]
    work = n_bootstraps * effort(problem for problem, _ in stepped)
    refits = list(workers.map(_refit, calls, effort=work))
    spreads = {
        problem.key: _percentiles(fit, refits[at * n_bootstraps : (at + 1) * n_bootstraps])
        for at, (problem, fit) in enumerate(stepped)
    }
    by_fit = workers.map(
        _limits,
        [(problem, fit.point, spreads.get(problem.key)) for problem, fit in fitted],
        effort=_PROFILE_EFFORT * effort(problem for problem, _ in fitted),
    )
    limits, is_bound = map(np.concatenate, zip(*by_fit, strict=True))
    n_open = pd.Series(is_bound.sum(axis=1), parameters.index)
    note = parameters["note"].mask(n_open == 2, NOT_IDENTIFIED)
    note = note.mask((note == "") & (n_open == 1), REACHES_A_BOUND)
    # An interval is measured from the peak, which these fits did not reach.
    stopped = [at for at, (_, fit) in enumerate(done, start=1) if fit.status == NOT_CONVERGED]
    is_free = ~parameters["note"].isin(NOT_ESTIMATED)
    note = note.mask(parameters["fit"].isin(stopped) & is_free, NOT_CONVERGED)
    limits[note.isin([NOT_IDENTIFIED, NOT_CONVERGED])] = np.nan
    return parameters.assign(low=limits[:, 0], high=limits[:, 1], note=note)


def _refit(problem: Problem, point: Floats, seed: int, replicate: int) -> Floats:
    """Makes the whole search, since a local one from the truth would narrow the interval."""
    values = problem.space.values(point)
    try:
        simulated = problem.simulated(
            values, lambda run: generator_for(run, seed, Stream.BOOTSTRAP, replicate)
        )
    except FAILURES:
        return np.full(len(values), np.nan)
    return simulated.best_values()


def _percentiles(fit: Fit, refits: Sequence[Floats]) -> Floats:
    """They are stretched to hold the estimate, which a biased search could leave outside."""
    estimates = np.array([estimate.estimate for estimate in fit.estimates])
    low, high = pd.DataFrame(refits).quantile([0.025, 0.975]).to_numpy()
    return np.column_stack([np.minimum(low, estimates), np.maximum(high, estimates)])


def _limits(problem: Problem, point: Floats, bootstrapped: Floats | None) -> tuple[Floats, Flags]:
    """Gives each value's low and high limits, and whether each is only the bound."""
    limits = np.full((len(problem.space.is_free), 2), np.nan)
    is_bound = np.zeros(limits.shape, dtype=bool)
    with suppress(*FAILURES):
        for value, mirror, profile in _profiles(problem.objective(), point):
            bounds = np.array([profile.natural(end) for end in profile.ends])
            if bootstrapped is None:
                limits[value] = [profile.natural(limit(profile, end)) for end in profile.ends]
            else:
                # Refits that all stop at the same arbitrary place would look like certainty.
                is_open = [fits_as_well(profile, profile.anywhere(end)) for end in profile.ends]
                limits[value] = np.where(is_open, bounds, np.clip(bootstrapped[value], *bounds))
            is_bound[value] = np.isclose(limits[value], bounds, rtol=1e-9, atol=0)
            if mirror is not None:
                limits[mirror], is_bound[mirror] = 1 - limits[value, ::-1], is_bound[value, ::-1]
    return limits, is_bound


def _profiles(likelihood: Likelihood, point: Floats) -> Iterator[tuple[int, int | None, "Profile"]]:
    """Each comes with its value's index, and that of the other share if there are just two."""
    log_likelihood = likelihood.at(point)
    for block in likelihood.space.free_blocks:
        first = block.values.start
        if isinstance(block.slot.parameter, Parameter):
            for value, at in zip(block.values, block.coordinates, strict=True):
                peak = ProfilePoint(point[at], log_likelihood, np.delete(point, at))
                yield value, None, NumberProfile(likelihood, block.slot.parameter, value, peak)
        elif len(block.values) == 2:
            yield first + 1, first, ShareProfile(likelihood, block, 1, point, log_likelihood)
        else:
            for member, value in enumerate(block.values):
                yield value, None, ShareProfile(likelihood, block, member, point, log_likelihood)


class ProfilePoint(NamedTuple):
    """The best fit found with the value held `at` a position on its axis."""

    at: float
    log_likelihood: float
    others: Floats


class Profile(ABC):
    """The best fits that there are while one value is held."""

    ends: tuple[float, float]
    scanned: Floats = np.empty(0)
    can_search_anywhere = True

    def __init__(self, peak: ProfilePoint) -> None:
        self.peak, self._curvature = peak, curvature_at(self._held(peak.at), peak.others)

    @abstractmethod
    def natural(self, at: float) -> float: ...

    @abstractmethod
    def _held(self, at: float) -> Likelihood: ...

    def nearby(self, at: float, start: ProfilePoint, wanted: float | None = None) -> ProfilePoint:
        best = profiled(self._held(at), start.others, self._curvature, wanted)
        return ProfilePoint(at, best.log_likelihood, best.point)

    def anywhere(self, at: float) -> ProfilePoint:
        wanted = self.peak.log_likelihood - _DROP if self.can_search_anywhere else None
        return self.nearby(at, self.peak, wanted)


class NumberProfile(Profile):
    """Its axis is the search's. A periodic one reaches half a turn either way, unwrapped."""

    def __init__(
        self, likelihood: Likelihood, parameter: Parameter, index: int, peak: ProfilePoint
    ) -> None:
        self._likelihood, self._index, self._axis = likelihood, index, axis_of(parameter)
        around = peak.at - TURN / 2, peak.at + TURN / 2
        self.ends = around if self._axis.is_periodic else self._axis.ends
        self.scanned = self._axis.starts
        super().__init__(peak)

    def natural(self, at: float) -> float:
        axis = self._axis
        if axis.is_periodic:
            return float(axis.value(at))
        if at in self.ends:
            return (axis.low, axis.high)[self.ends.index(at)]
        return max(float(axis.value(at)), axis.low)

    def _held(self, at: float) -> Likelihood:
        value = self.natural(at % TURN if self._axis.is_periodic else at)
        return self._likelihood.holding(self._index, value)


class _AtShare(Likelihood):
    """One share has these log odds against the rest, whatever a point says of it."""

    def __init__(self, whole: Likelihood, block: Block, member: int, log_odds: float) -> None:
        super().__init__(whole.space, whole.prepared, whole.prior)
        self._whole, self._member, self._log_odds = whole, member, log_odds
        self._span = slice(block.coordinates.start, block.coordinates.stop)

    def _moved(self, points: Floats) -> tuple[Floats, Floats]:
        """Also gives each other share's part of the rest."""
        logs, moved = np.hstack([np.zeros((len(points), 1)), points[:, self._span]]), points.copy()
        logs[:, self._member] = -np.inf
        of_rest = np.logaddexp.reduce(logs, axis=1, keepdims=True)
        parts, logs[:, [self._member]] = np.exp(logs - of_rest), self._log_odds + of_rest
        moved[:, self._span] = logs[:, 1:] - logs[:, :1]
        return moved, parts

    def at_each(self, points: Floats) -> Floats:
        return self._whole.at_each(self._moved(points)[0])

    def with_gradients(self, points: Floats) -> tuple[Floats, Floats]:
        moved, parts = self._moved(points)
        log_likelihoods, gradients = self._whole.with_gradients(moved)
        of_shares = gradients[:, self._span]
        by_log = np.column_stack([-of_shares.sum(axis=1), of_shares])
        by_log += by_log[:, [self._member]] * parts  # the held share moves along with the others
        by_log[:, self._member] = 0
        of_shares[:] = by_log[:, 1:]
        return log_likelihoods, gradients


class ShareProfile(Profile):
    """Its axis is the log odds of one share against the rest, which stay free among themselves."""

    def __init__(
        self, likelihood: Likelihood, block: Block, member: int, point: Floats, at_peak: float
    ) -> None:
        assert isinstance(block.slot.parameter, Shares)
        self._likelihood, self._block, self._member = likelihood, block, member
        logs = np.append(0.0, point[block.coordinates])
        at = float(logs[member] - np.logaddexp.reduce(np.delete(logs, member)))
        bound = block.slot.parameter.largest_log_ratio
        self.ends = min(-bound, at), max(bound, at)
        # The wider searches derive likelihoods of their own, which would let go of the share.
        self.can_search_anywhere = is_quick_to_climb(likelihood)
        super().__init__(ProfilePoint(at, at_peak, point))

    def natural(self, at: float) -> float:
        return float(expit(at))

    def _held(self, at: float) -> Likelihood:
        return _AtShare(self._likelihood, self._block, self._member, at)


def fits_as_well(profile: Profile, best: ProfilePoint) -> bool:
    return best.log_likelihood > profile.peak.log_likelihood - _DROP


def limit(profile: Profile, end: float) -> float:
    """Finds the furthest position towards `end` that fits about as well as the peak.

    The likelihood can have several modes, so this works inwards from the bound.
    """
    peak = profile.peak
    between = [at for at in profile.scanned if min(peak.at, end) < at < max(peak.at, end)]
    inwards = sorted([end, *between], key=lambda at: abs(at - end))
    held_fits = (peak if at == peak.at else profile.anywhere(at) for at in inwards)
    inside = next((best for best in held_fits if fits_as_well(profile, best)), peak)
    for _ in range(_MOST_MODES):
        # Following this mode can find good fits further out, which the search there missed.
        for at in (at for at in inwards[::-1] if abs(at - end) < abs(inside.at - end)):
            if not fits_as_well(profile, outside := profile.nearby(at, inside)):
                break
            inside = outside
        if inside.at == end:
            break
        edge = _edge_of_mode(profile, inside, outside)
        inside = max(edge, profile.anywhere(edge.at), key=lambda best: best.log_likelihood)
        if inside.log_likelihood < peak.log_likelihood - _DROP + _OTHER_MODE:
            break
    return inside.at


def _edge_of_mode(profile: Profile, inside: ProfilePoint, outside: ProfilePoint) -> ProfilePoint:
    tried = {inside.at: inside, outside.at: outside}

    def excess(at: float) -> float:
        """Nearly a straight line, where the drop itself is a parabola."""
        nonlocal inside
        if at not in tried:
            tried[at] = profile.nearby(at, inside)
            inside = tried[at] if fits_as_well(profile, tried[at]) else inside
        drop = np.clip(profile.peak.log_likelihood - tried[at].log_likelihood, 0, _IMPOSSIBLE)
        return float(np.sqrt(2 * drop)) - _Z

    edge = scipy.optimize.brentq(excess, inside.at, outside.at, xtol=1e-3)
    # Where the mode was first lost and then found again, the drop jumps and has no root.
    is_jump = inside.log_likelihood > profile.peak.log_likelihood - _DROP + _OTHER_MODE
    return inside if is_jump and abs(excess(edge)) > _OTHER_MODE else tried[edge]
