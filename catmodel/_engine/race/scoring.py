"""The racing diffusion (Tillman, Van Zandt & Logan, 2020), with no spread of starting points.

An accumulator drifts at the rate v, with noise 1, from 0 to the threshold b. Its time is Wald's:

    f(t) = b φ(a) / t^1.5                    a = (vt - b) / √t
    S(t) = Φ(-a) - exp(2vb) Φ(-c)            c = (vt + b) / √t

Option k wins at t with the density f_k(t) times every other option's S(t). As written, S overflows
and cancels in the tails. Here it is φ(a) (R(a) - R(c)), where R(x) = Φ(-x) / φ(x) is Mills's
ratio, and φ(a) is kept in logs. An accumulator that drifts away may never finish, but in a race
the quickest must drift towards its threshold.

A model's strengths set the drifts, and some responses come from no race:

    drift_k   = baseline + drift * (strength_k - 1 / K)
    threshold = threshold * (trial / 100)^-speedup
    P         = (1 - stray) ((1 - lapse) race + lapse race of equal strengths) + stray P(a stray)

A stray is a blind guess, whose time has the density m / (m + t)^2, with the median m.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, ndtri

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import NONE
from catmodel._engine.compiling.kernels import exp, heed_signals, inlined, lean, summing

_PEAK_OF_NORMAL = 1 / math.sqrt(math.tau)
_FAINT = 1e-150
# By accumulator: its drift, a, exp(2vb) Φ(-c) / S(t), and φ(a) / S(t) as a factor and an exponent.
_V, _A, _REFLECTED, _FACTOR, _EXPONENT, _HAZARD = range(6)
# Indices in the gradient of an outcome's log. Those over each accumulator's drift follow.
_BY_THRESHOLD, _BY_TIME, _BY_DRIFT = range(3)
# Times are integrated over in logs, as far as the quickest accumulator's a is within ±_FURTHEST_A.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_N_NODES, _FURTHEST_A = len(_NODES), 6.5
_BEND = 4.0
# Indices in the race's values: its parameters, and then the model's lapse.
THRESHOLD, DRIFT, BASELINE, NONDECISION, STRAY, SPEEDUP, LAPSE = range(7)
# What is known of a race: nothing, its winner and time, just its winner, or that it ran too long.
UNSCORED, TIMED, UNTIMED, MISSED = range(4)
STRAY_MEDIAN = 2.0
# The threshold is stated for a typical trial. That of the first would trade off with the speedup.
TYPICAL_TRIAL = 100
# Keeps a gradient finite where a probability is all but 0.
_LARGEST_EXPONENT = 300.0
# A race's first draws: whether it is a stray or a lapse, and a stray's choice and time.
_WAY, _GUESS, _WAIT, _FIRST_OF_ACCUMULATORS = range(4)


def _scaled_mills(y: Floats) -> Floats:
    """(x + _BEND) R(x), for x from 0 to infinity as y goes from -1 to 1. It is very smooth."""
    x = _BEND * (1 + y) / (1 - y)
    return np.asarray((x + _BEND) * math.sqrt(math.pi / 2) * erfcx(x / math.sqrt(2)))


# numba has no erfcx.
_SERIES = tuple(map(float, Chebyshev.interpolate(_scaled_mills, 23).convert(kind=Polynomial).coef))


@summing
def _mills(x: float) -> float:
    """It holds for x of 0 or more."""
    per_sum = 1 / (x + _BEND)
    y = (x - _BEND) * per_sum
    square, even, odd = y * y, 0.0, 0.0
    for power in range(len(_SERIES) - 2, -1, -2):
        even, odd = even * square + _SERIES[power], odd * square + _SERIES[power + 1]
    return (even + y * odd) * per_sum


@inlined
def _log_survival(t: float, b: float, n: int, workings: Floats) -> float:
    """None of the n accumulators has finished by t, which is above 0."""
    per_root, logs, product = 1 / np.sqrt(t), 0.0, 1.0
    for k in range(n):
        v = workings[k, _V]
        a, c = (v * t - b) * per_root, (v * t + b) * per_root
        exponent = -a * a / 2
        normal = _PEAK_OF_NORMAL * (exp(exponent) if a < 0 else 1.0)
        direct, reflected = normal * _mills(abs(a)), normal * _mills(abs(c))
        if c < 0:
            reflected = exp(2 * v * b) - reflected
        if a < 0:
            direct = 1 - direct
        else:
            logs, exponent = logs + exponent, 0.0
        rest = max(direct - reflected, _FAINT)
        workings[k, _A], workings[k, _REFLECTED] = a, reflected / rest
        workings[k, _FACTOR], workings[k, _EXPONENT] = _PEAK_OF_NORMAL / rest, exponent
        product *= rest
        if product < _FAINT:
            logs, product = logs + np.log(product), 1.0
    return float(logs + np.log(product))


@inlined
def _log_outcome(
    t: float, b: float, n: int, winners: Flags, has_ended: bool, workings: Floats, gradient: Floats
) -> float:
    """The density of one of `winners` winning at t or, unless it `has_ended`, that none has yet.

    Unless it is empty, `gradient` is filled in.
    """
    if t <= 0:
        for at in range(len(gradient)):
            gradient[at] = 0.0
        return -np.inf if has_ended else 0.0
    log_p, root = _log_survival(t, b, n, workings), np.sqrt(t)
    peak, hazards = -np.inf, 0.0
    if has_ended:
        for k in range(n):
            peak = max(peak, workings[k, _EXPONENT]) if winners[k] else peak
        for k in range(n):
            if winners[k]:
                workings[k, _HAZARD] = workings[k, _FACTOR] * exp(workings[k, _EXPONENT] - peak)
                hazards += workings[k, _HAZARD]
        log_p += peak + np.log(hazards * b / (t * root))
    if len(gradient) == 0:
        return log_p
    by_threshold = by_time = 0.0
    for k in range(n):
        v, a = workings[k, _V], workings[k, _A]
        # It enters by log f as far as it is the winner, and by log S for the rest.
        won = workings[k, _HAZARD] / hazards if has_ended and winners[k] else 0.0
        lost = (1 - won) * workings[k, _FACTOR] * exp(workings[k, _EXPONENT])
        reflected = (1 - won) * workings[k, _REFLECTED]
        gradient[_BY_DRIFT + k] = -won * a * root - 2 * b * reflected
        by_threshold += won * (1 / b + a / root) + 2 * (lost / root - v * reflected)
        by_time -= (won * (1.5 + a * (v * t + b) / (2 * root)) + lost * b / root) / t
    gradient[_BY_THRESHOLD], gradient[_BY_TIME] = by_threshold, by_time
    return log_p


@lean
def _node(at: int, limit: float, b: float, n: int, workings: Floats) -> tuple[float, float]:
    """A time and its weight, for Gauss-Legendre quadrature from 0 to `limit`, which is above 0."""
    quickest = _FAINT
    for k in range(n):
        quickest = max(quickest, workings[k, _V])
    span = _FURTHEST_A + np.sqrt(_FURTHEST_A**2 + 4 * quickest * b)
    last = min((span / (2 * quickest)) ** 2, limit)
    # With an early limit, what little comes before it lies just before it.
    first = min((2 * b / span) ** 2, 1 / (1 / last + (_FURTHEST_A / b) ** 2))
    half = np.log(last / first) / 2
    t = first * exp(half * (1 + _NODES[at]))
    return t, _WEIGHTS[at] * half * t


class Races(NamedTuple):
    """An entry for each race of a run."""

    size: Integers  # how many accumulators it has
    practice: Floats  # log(trial / TYPICAL_TRIAL)
    deadline: Floats  # infinite where there is none
    kind: Integers
    rt: Floats
    winners: Flags  # by race and accumulator: those that agree with the responses


class RaceRoom(NamedTuple):
    workings: Floats
    # The gradients of the race, the race of a lapse, and one node of an integral.
    gradients: Floats


def blank_room(races: Races, *, with_gradients: bool = False) -> RaceRoom:
    most = races.winners.shape[1]
    width = _BY_DRIFT + most if with_gradients else 0
    return RaceRoom(np.empty((most, _HAZARD + 1)), np.zeros((3, width)))


@inlined
def _set_drifts(strengths: Floats, values: Floats, n: int, is_lapse: bool, into: Floats) -> None:
    for k in range(n):
        lead = 0.0 if is_lapse else strengths[k] - 1 / n
        into[k, _V] = values[BASELINE] + values[DRIFT] * lead


@inlined
def _threshold(values: Floats, practice: float) -> float:
    return float(values[THRESHOLD] * (exp(-values[SPEEDUP] * practice) if values[SPEEDUP] else 1))


@inlined
def _stray_is_late(deadline: float) -> float:
    return STRAY_MEDIAN / (STRAY_MEDIAN + deadline)


@lean
def _log_untimed(
    limit: float,
    b: float,
    n: int,
    winners: Flags,
    workings: Floats,
    of_node: Floats,
    gradient: Floats,
) -> float:
    """One of `winners` wins before `limit`. `of_node` is room for one node's gradient."""
    total = 0.0
    for entry in range(len(gradient)):
        gradient[entry] = 0.0
    for at in range(_N_NODES if limit > 0 else 0):
        t, weight = _node(at, limit, b, n, workings)
        part = weight * exp(_log_outcome(t, b, n, winners, n > 0, workings, of_node))
        total += part
        for entry in range(len(gradient)):
            gradient[entry] += part * of_node[entry]
    for entry in range(len(gradient) if total > 0 else 0):
        gradient[entry] /= total
    return float(np.log(total))


@inlined
def _strayed(races: Races, race: int) -> float:
    if races.kind[race] == MISSED:
        return _stray_is_late(races.deadline[race])
    lucky = 0.0
    for k in range(races.size[race]):
        lucky += races.winners[race, k] / races.size[race]
    if races.kind[race] == UNTIMED:
        return lucky * (1 - _stray_is_late(races.deadline[race]))
    return float(lucky * STRAY_MEDIAN / (STRAY_MEDIAN + races.rt[race]) ** 2)


@lean
def score(
    races: Races,
    strengths: Floats,
    values: Floats,
    wants_lapse: bool,
    room: RaceRoom,
    log_likelihoods: Floats,
    by_value: Floats,
    by_strength: Floats,
) -> None:
    """Score each point: a row of `values`, with its `strengths` by race and accumulator.

    If the room has gradients, `by_value` and `by_strength` go from zeros to the derivatives.
    """
    for point in range(len(values)):
        heed_signals()
        here, total, product = values[point], 0.0, 1.0
        stray, lapse = here[STRAY], here[LAPSE]
        shares = (1 - stray) * (1 - lapse), (1 - stray) * lapse
        n_ways = 2 if lapse > 0 or wants_lapse else 1
        for race in range(len(races.kind)):
            kind, n, winners = races.kind[race], races.size[race], races.winners[race]
            if kind == UNSCORED:
                continue
            b = _threshold(here, races.practice[race])
            t = (races.rt[race] if kind == TIMED else races.deadline[race]) - here[NONDECISION]
            raced = lapsed = -np.inf
            for way in range(n_ways):
                _set_drifts(strengths[point, race], here, n, way == 1, room.workings)
                gradient = room.gradients[way]
                if kind == UNTIMED:
                    log_p = _log_untimed(
                        t, b, n, winners, room.workings, room.gradients[2], gradient
                    )
                else:
                    ended = kind == TIMED
                    log_p = _log_outcome(t, b, n, winners, ended, room.workings, gradient)
                raced, lapsed = (raced, log_p) if way else (log_p, lapsed)
            strayed, peak = _strayed(races, race), 0.0
            if stray * strayed < _FAINT:  # beside a likelier stray, no underflow matters
                peak = max(raced if shares[0] else -np.inf, lapsed if shares[1] else -np.inf)
                peak = max(peak, np.log(stray * strayed))
            # The sum is no number where the model's arithmetic broke down.
            if peak == -np.inf or np.isnan(strengths[point, race, 0] + raced):
                total = -np.inf
                break
            raced = exp(min(raced - peak, _LARGEST_EXPONENT))
            lapsed = exp(min(lapsed - peak, _LARGEST_EXPONENT)) if n_ways > 1 else 0.0
            if peak:
                strayed = exp(min(np.log(strayed) - peak, _LARGEST_EXPONENT))
            p = shares[0] * raced + shares[1] * lapsed + stray * strayed
            total, product = total + peak, product * p
            if not _FAINT < product < 1 / _FAINT:  # which saves most logarithms
                total, product = total + np.log(product), 1.0
            if room.gradients.shape[1] == 0:
                continue
            into = by_value[point]
            into[STRAY] += (strayed - (1 - lapse) * raced - lapse * lapsed) / p
            into[LAPSE] += (1 - stray) * (lapsed - raced) / p
            for way in range(n_ways):
                gradient, part = room.gradients[way], shares[way] * (lapsed if way else raced) / p
                into[THRESHOLD] += part * gradient[_BY_THRESHOLD] * b / here[THRESHOLD]
                into[SPEEDUP] -= part * gradient[_BY_THRESHOLD] * b * races.practice[race]
                into[NONDECISION] -= part * gradient[_BY_TIME]
                for k in range(n):
                    by_drift = part * gradient[_BY_DRIFT + k]
                    into[BASELINE] += by_drift
                    into[DRIFT] += 0.0 if way else by_drift * (strengths[point, race, k] - 1 / n)
                    by_strength[point, race, k] += 0.0 if way else by_drift * here[DRIFT]
        log_likelihoods[point] = total + np.log(product)


@lean
def add_wins(races: Races, strengths: Floats, values: Floats, room: RaceRoom, into: Floats) -> None:
    """Add, by race and accumulator, the probability that it is the response, and in time."""
    stray, lapse = values[STRAY], values[LAPSE]
    for race in range(len(races.size)):
        n, b = races.size[race], _threshold(values, races.practice[race])
        limit = races.deadline[race] - values[NONDECISION]
        for k in range(n):
            into[race, k] += stray * (1 - _stray_is_late(races.deadline[race])) / n
        for way in range(1 + (lapse > 0)):
            _set_drifts(strengths[race], values, n, way == 1, room.workings)
            share = (1 - stray) * (lapse if way else 1 - lapse)
            for at in range(_N_NODES if limit > 0 else 0):
                t, weight = _node(at, limit, b, n, room.workings)
                weight *= share * exp(_log_survival(t, b, n, room.workings))
                for k in range(n):  # times its hazard, f_k(t) / S_k(t)
                    factor, exponent = room.workings[k, _FACTOR], room.workings[k, _EXPONENT]
                    into[race, k] += weight * (b / (t * np.sqrt(t)) * factor * exp(exponent))


def n_draws(n_accumulators: int) -> int:
    return _FIRST_OF_ACCUMULATORS + 2 * n_accumulators


def run_races(
    races: Races, strengths: Floats, values: Floats, draws: Floats
) -> tuple[Integers, Floats]:
    """Give each race's winning accumulator and time, whatever its deadline.

    `draws` are uniform, by race and `n_draws`. Any axes before those are repetitions.
    """
    size, most = races.size[:, None], strengths.shape[1]
    is_stray = draws[..., _WAY] < values[STRAY]
    is_lapse = 1 - draws[..., _WAY, None] <= (1 - values[STRAY]) * values[LAPSE]
    drifts = values[BASELINE] + values[DRIFT] * np.where(is_lapse, 0, strengths - 1 / size)
    thresholds = values[THRESHOLD] * np.exp(-values[SPEEDUP] * races.practice[:, None])
    pairs = draws[..., _FIRST_OF_ACCUMULATORS : n_draws(most)]
    times = _wald_times(drifts, thresholds, pairs[..., ::2], pairs[..., 1::2])
    times = np.where(np.arange(most) < size, times, np.inf)
    guess, wait = (draws[..., _GUESS] * races.size).astype(np.int64), draws[..., _WAIT]
    winners, raced = times.argmin(axis=-1), values[NONDECISION] + times.min(axis=-1)
    strayed = STRAY_MEDIAN * wait / (1 - wait)
    return np.where(is_stray, guess, winners), np.where(is_stray, strayed, raced)


def in_time(races: Races, winners: Integers, times: Floats) -> tuple[Integers, Floats]:
    """What is later than its deadline is missed."""
    is_late = times > races.deadline
    return np.where(is_late, NONE, winners), np.where(is_late, np.nan, times)


def _wald_times(v: Floats, b: Floats, first: Floats, second: Floats) -> Floats:
    """Transform a chi-square and choose a root, in a form that holds at no drift too.

    One that drifts away finishes with probability exp(2vb), and then as if it drifted towards.
    """
    finishes, v = np.exp(2 * b * np.minimum(v, 0)), np.abs(v)
    square, pull = ndtri(first / 2) ** 2, 2 * b * v
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        early = 2 * b**2 / (pull + square + np.sqrt(square * (square + 2 * pull)))
        times = np.where(second * (b + v * early) <= b * finishes, early, (b / v) ** 2 / early)
    return np.where(second < finishes, times, np.inf)
