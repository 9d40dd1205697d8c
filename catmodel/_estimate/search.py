"""Finding the maximum of a likelihood: scan many points, then climb from the best of them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads its optimisers only if they are used

from catmodel._arrays import Floats
from catmodel._engine.joining import members_of, of_member
from catmodel._engine.means import AveragedRun, Means
from catmodel._estimate import evolution, simplex
from catmodel._estimate.bfgs import Tolerance, climb_together
from catmodel._estimate.evolution import FLAT
from catmodel._estimate.likelihood import Likelihood, Prior
from catmodel._estimate.sharpness import AtBestSharpness, at_best_sharpness
from catmodel._estimate.space import SearchSpace, unjoined
from catmodel._jobs.watching import count_tried
from catmodel._words import grouped, listing

SEED = 1
_LARGEST_GRID = 2000
# Searches whose log-likelihoods are this close have found the same peak.
_SAME_PEAK = 0.1
# Differences in log-likelihood smaller than this are beneath the optimiser's precision.
_NEGLIGIBLE = 1e-6
# A run is long if its rows times its trained stimuli are more.
_LONG_RUN = 60_000
_MOST_ROUNDS_OF_LEVELS, _MOST_ROUNDS_OF_MEMBERS = 6, 4
# The draws for a member of a joined model, and their spread as a share of its prior's.
_N_REDRAWN, _REDRAWN_SPREAD = 48, 0.6
# The same for a model whose grid is coarse, and how many of them are climbed from.
_N_DRAWN, _DRAWN_SPREAD, _N_CLIMBED = 512, 2.0, 16

# Every start is climbed roughly, and the best finely.
_ROUGH, _FINE = Tolerance(1e-3, 1e-3), Tolerance(1e-11, 1e-11)
# These give up on stragglers. With the first, the leader goes to the top.
_TO_ONE_PEAK, _AMONG_DRAWS = Tolerance(1e-11, 1e-3, 30), Tolerance(1e-3, 1e-3, 60)
# The edge of an interval needs no more digits than these.
_FOR_A_PROFILE, _WIDE_STEP, _LEAST_BEND = Tolerance(1e-5, 1e-3, 15), 1e-3, 0.1
# Finite differences cannot find a smaller gain.
_FINE_BY_DIFFERENCES, _ON_A_KINK = Tolerance(1e-8, 1e-8), Tolerance(1e-5, 1e-5)
# The same for L-BFGS-B, as relative gains.
_ROUGH_RELATIVE, _FINE_RELATIVE = 1e-5, 1e-13
# With more coordinates, a Hessian for each start costs more than L-BFGS-B's overhead.
_MOST_CLIMBED_TOGETHER = 40
# The sizes of one simplex after another. With more coordinates, a simplex gets nowhere.
_ROUGH_SIMPLEXES, _FINE_SIMPLEXES, _MOST_IN_A_SIMPLEX = (0.7,), (-1.0, 0.5, -0.2, 0.05), 10
_OF_ROUGH_SIMPLEXES = simplex.Precision(0.1, 0.05, 25)
_OF_FINE_SIMPLEXES = simplex.Precision(1e-3, 1e-4, 100)
# For means: the points of the grid and those between them, and how many are stepped from.
_SCANNED_FOR_MEANS, _STARTS_FOR_MEANS = 128, 6
_SIMPLEXES_FOR_MEANS = 0.2, -0.1, 0.05, -0.05
# Of a Jacobian. The larger strides over the steps of a stepped likelihood.
_SMALL_STEP, _LARGE_STEP = 1e-5, 0.05
_BROKEN_DOWN = 20.0  # stands for the weighted error of a mean that is no number


@dataclass(frozen=True)
class Optimum:
    point: Floats
    log_likelihood: float
    converged: bool


class _Breadth(NamedTuple):
    """How widely a likelihood with many peaks is searched."""

    n_spread: int  # points scanned for each search
    generations: int  # in each round of its evolution strategy
    most_searches: int
    in_agreement: int = 3  # searching ends once so many have found the highest peak


_WIDE, _STEPPED, _NARROW = _Breadth(768, 3, 5), _Breadth(512, 3, 3, 2), _Breadth(512, 3, 2)
# If they never agree, in as many coordinates as EXIT has, further searches often find higher peaks.
_MANY_COORDINATES, _N_FURTHER, _DIFFERENTIAL_GENERATIONS = 6, 3, 100
# On a kink, BFGS and an evolution strategy of so many generations take at most so many turns.
_GENERATIONS_ON_A_KINK, _TURNS_ON_A_KINK = 12, 4


def maximise(likelihood: Likelihood) -> Optimum:
    """Searches once for each alternative of any free `OneOf`, and sets the space to the best.

    The log-likelihood is -inf where no point of the grid makes the responses possible.
    """
    space = likelihood.space
    alternatives, optima = space.alternatives(), []
    for alternative in alternatives:
        space.choose(alternative)
        optima.append(_search(likelihood))
    # Of those that are tied, the first is taken.
    enough = _highest(optima).log_likelihood - _NEGLIGIBLE
    best = next(at for at, optimum in enumerate(optima) if not optimum.log_likelihood < enough)
    space.choose(alternatives[best])
    return optima[best]


def _search(likelihood: Likelihood) -> Optimum:
    space, variant = likelihood.space, likelihood.space.variant
    if space.is_split:
        return _settle_on_bounds(likelihood, _level_by_level(likelihood))
    declared, scanned = variant.model.model_class, space.scanned
    if scanned and isinstance(variant.observation, Means):
        return _settle_on_bounds(likelihood, _by_least_squares(likelihood))
    has_many_peaks = declared.many_peaks and (
        len(scanned) > 2 or (declared.compiled and not declared.stepped)
    )
    if reduced := at_best_sharpness(likelihood):
        best = _from_scans(reduced, has_many_peaks)
        best = replace(best, point=reduced.completed(best.point[None])[0])
    else:
        best = _from_scans(likelihood, has_many_peaks)
    return _settle_on_bounds(likelihood, best) if best.log_likelihood > -np.inf else best


def _from_scans(likelihood: Likelihood, has_many_peaks: bool) -> Optimum:
    variant, (starts, of_grid) = likelihood.space.variant, _scan(likelihood)
    if not len(starts):
        return of_grid
    if variant.accelerator and variant.accelerator.has_one_peak_in_bias(
        variant.free, variant.unfitted()
    ):
        best = best_climb(likelihood, starts, _TO_ONE_PEAK)
        if not best.converged:
            best = climb(likelihood, best.point)
    else:
        rough = (_among_many_peaks if has_many_peaks else _among_few_peaks)(likelihood, starts)
        best = climb(likelihood, rough.point)
    return _member_by_member(likelihood, best, of_grid.point) if variant.members else best


def _scan(likelihood: Likelihood) -> tuple[Floats, Optimum]:
    """Gives the points of a grid that are worth climbing from, and its best.

    The few best often lie on one plateau, so each scanned value gets a start.
    """
    grid = _grid(scanned := likelihood.space.scanned)
    on_grid = likelihood.at_each(grid)
    best = Optimum(grid[on_grid.argmax()], on_grid.max(), converged=True)
    if not scanned or not np.isfinite(on_grid).any():
        return grid[:0], best
    has_value = np.concatenate(
        [grid[:, at] == values[:, None] for at, values in enumerate(scanned)]
    )
    rows = sorted(set(np.where(has_value, on_grid, -np.inf).argmax(axis=1).tolist()), reverse=True)
    return grid[list({round(float(on_grid[at]), 3): at for at in rows}.values())], best


def is_quick_to_climb(likelihood: Likelihood) -> bool:
    """Says whether one call of BFGS, from a few starts, will find its top."""
    space = likelihood.space
    is_small = 0 < len(space.bounds) <= _MOST_CLIMBED_TOGETHER and not space.is_split
    has_few_peaks = not space.variant.model.model_class.many_peaks
    return likelihood.has_exact_gradients and is_small and has_few_peaks


def curvature_at(held: Likelihood, point: Floats) -> Floats | float:
    """Gives a rough Hessian, with the sign turned, which spares each climb from learning one."""
    if not is_quick_to_climb(held):
        return 0.0
    steps = held.space.steps_from(point, _WIDE_STEP)
    gradients = held.with_gradients(np.vstack([point, point + np.diag(steps)]))[1]
    bends = np.nan_to_num((gradients[0] - gradients[1:]) / steps[:, None])
    sizes, directions = np.linalg.eigh((bends + bends.T) / 2)
    return np.asarray((directions * abs(sizes).clip(min=_LEAST_BEND)) @ directions.T)


def profiled(
    held: Likelihood, start: Floats, curvature: Floats | float, wanted: float | None = None
) -> Optimum:
    """Gives the best fit near `start`, where a profile holds one value.

    If a log-likelihood is `wanted`, it looks everywhere, but gives up where that is out of reach.
    """
    if not len(start):
        return maximise(held)
    if not is_quick_to_climb(held):
        if wanted is None:
            return climb(held, start)
        return _highest([maximise(held), climb(held, start)])
    if wanted is None:
        return _bfgs(held, start[None], _FOR_A_PROFILE, curvature)
    starts = np.vstack([start, _scan(held)[0], *held.space.lopsided(start)])
    return _bfgs(held, starts, _FOR_A_PROFILE._replace(wanted=wanted), curvature)


def _member_by_member(likelihood: Likelihood, best: Optimum, start: Floats) -> Optimum:
    """Joined models have a peak for each way of sharing out the trials, and no climb leaves one.

    So each member in turn is drawn afresh from its prior, with the others at `start` or the best.
    """
    space, generator = likelihood.space, np.random.default_rng(SEED)
    model, names = space.variant.model, space.coordinate_names
    by_member = [
        np.isin(names, list(of_member(model, member, {name: name for name in names}).values()))
        for member in members_of(model)
    ]
    others = [start, best.point]
    for _ in range(_MOST_ROUNDS_OF_MEMBERS):
        draws, starts = _from_priors(space, _N_REDRAWN, _REDRAWN_SPREAD, generator), []
        for point, is_own in itertools.product(others, by_member):
            points = np.where(is_own, draws, point)
            starts.append(points[likelihood.at_each(points).argmax()])
        found = best_climb(likelihood, starts)
        if found.log_likelihood < best.log_likelihood + _SAME_PEAK:
            break
        best = climb(likelihood, found.point)
        others = [best.point]
    return best


def _by_least_squares(likelihood: Likelihood) -> Optimum:
    """A point takes many sequences, but its errors tell more than its likelihood: few will do."""
    space = likelihood.space
    points = np.vstack(
        [_grid(space.scanned, _SCANNED_FOR_MEANS), _spread(space, _SCANNED_FOR_MEANS)]
    )
    squares = (_errors(likelihood, points) ** 2).sum(axis=1)
    starts = points[evolution.best_apart(points, -squares, _STARTS_FOR_MEANS)]
    point = gauss_newton(likelihood, starts)
    for block in (block for block in space.free_blocks if block.slot.name in Means.parameters):
        [at] = block.coordinates  # of error_sd, all of whose values take just one pass
        positions = np.linspace(*space.bounds[at], _SCANNED_FOR_MEANS)
        point[at] = positions[likelihood.gains_along(point, at, list(positions)).argmax()]
    if not _is_stepped(likelihood):
        return climb(likelihood, point)
    # The mean over sequences has only low steps, which small simplexes stride over.
    for size in _SIMPLEXES_FOR_MEANS:
        if (best := _nelder_mead(likelihood, point[None], [size])).converged:
            break
        point = best.point
    return best


def gauss_newton(likelihood: Likelihood, starts: Floats, most_steps: int = 25) -> Floats:
    """Gives the point with the least squared errors of means that steps from these starts reach."""
    low, high = likelihood.space.limits.T
    step = _LARGE_STEP if _is_stepped(likelihood) else _SMALL_STEP

    def jacobian(point: Floats) -> Floats:
        steps = likelihood.space.steps_from(point, step)
        nearby = _errors(likelihood, np.vstack([point, point + np.diag(steps)]))
        return np.asarray((nearby[1:] - nearby[0]).T / steps)

    fits = [
        scipy.optimize.least_squares(
            lambda point: _errors(likelihood, point[None])[0],
            start,
            jacobian,
            bounds=(low, high),
            ftol=1e-4,
            max_nfev=most_steps,
        )
        for start in starts.clip(low, high)
    ]
    return np.asarray(min(fits, key=lambda fit: fit.cost).x)


def _errors(likelihood: Likelihood, points: Floats) -> Floats:
    values, errors = likelihood.space.values(points), []
    for run, indices in (piece for pair in likelihood.runs for piece in unjoined(*pair)):
        assert isinstance(run, AveragedRun)
        errors.append(run.errors_at(values[:, indices]))
    count_tried(len(points))
    return np.nan_to_num(np.hstack(errors), nan=_BROKEN_DOWN)


def _grid(scanned: Sequence[Floats], most: int = _LARGEST_GRID) -> Floats:
    """Gives every combination or, of too many, an evenly spread choice."""
    if math.prod(map(len, scanned)) <= most:
        return np.array(list(itertools.product(*scanned)))
    shares = evolution.evenly_spread(most, len(scanned)).T
    return np.column_stack(
        [values[(at * len(values)).astype(int)] for values, at in zip(scanned, shares, strict=True)]
    )


def _from_grid(likelihood: Likelihood, starts: Floats) -> Optimum:
    best = best_climb(likelihood, starts)
    # The grid leaves shares equal, but a lopsided one can be a peak of its own.
    others = list(likelihood.space.lopsided(best.point))
    is_worth_it = others or _is_stepped(likelihood)
    return best_climb(likelihood, [best.point, *others]) if is_worth_it else best


def is_too_large_for_a_grid(space: SearchSpace) -> bool:
    """The GCM's grid does for any size, and joined models have a search of their own."""
    variant = space.variant
    return len(space.scanned) >= _MANY_COORDINATES and not (variant.accelerator or variant.members)


def _among_few_peaks(likelihood: Likelihood, starts: Floats) -> Optimum:
    """Where the grid is too coarse, draws from the priors add starts."""
    best, space = _from_grid(likelihood, starts), likelihood.space
    if not is_too_large_for_a_grid(space):
        return best
    draws = _from_priors(space, _N_DRAWN, _DRAWN_SPREAD, np.random.default_rng(SEED))
    draws = draws[evolution.best_apart(draws, likelihood.at_each(draws), _N_CLIMBED)]
    found = best_climb(likelihood, [best.point, *draws], _AMONG_DRAWS)
    is_new = found.log_likelihood > best.log_likelihood + _SAME_PEAK
    return _from_grid(likelihood, found.point[None]) if is_new else found


def _from_priors(
    space: SearchSpace, n_draws: int, spread: float, generator: np.random.Generator
) -> Floats:
    """`spread` is a multiple of the priors' own."""
    prior = Prior(space)
    covariance = spread**2 * np.linalg.inv(prior.precision)
    draws = generator.multivariate_normal(prior.means, covariance, n_draws)
    return np.asarray(draws.clip(*space.limits.T))


def _among_many_peaks(likelihood: Likelihood, starts: Floats) -> Optimum:
    """Makes one search after another, each from a scan of its own, until enough of them agree."""
    space, declared = likelihood.space, likelihood.space.variant.model.model_class
    if not declared.compiled or space.run_size > _LONG_RUN:
        breadth, effort = _NARROW, 1
    else:
        breadth = _STEPPED if declared.stepped else _WIDE
        effort = 1 if isinstance(likelihood, AtBestSharpness) else 2

    def evolved(seed: int, effort: int) -> Optimum:
        points = np.vstack([starts, _spread(space, effort * breadth.n_spread, seed)])
        tops, reached = evolution.strategy(
            likelihood, points, likelihood.at_each(points), seed, effort * breadth.generations
        )
        if _is_stepped(likelihood):
            return Optimum(tops[reached.argmax()], reached.max(), converged=False)
        return best_climb(likelihood, tops)

    peaks = [] if _is_stepped(likelihood) else [_from_grid(likelihood, starts)]
    first_further = SEED + breadth.most_searches
    for seed in range(SEED, first_further):
        peaks.append(evolved(seed, effort))
        enough = _highest(peaks).log_likelihood - _SAME_PEAK
        n_agreeing = sum(peak.log_likelihood > enough for peak in peaks)
        if n_agreeing >= breadth.in_agreement or len(space.scanned) == 1:  # which one scan covers
            return _highest(peaks)
    if breadth is _WIDE and len(space.scanned) >= _MANY_COORDINATES:
        for seed in range(first_further, first_further + _N_FURTHER):
            point = evolution.differential(likelihood, seed, _DIFFERENTIAL_GENERATIONS)
            peaks += [best_climb(likelihood, [point]), evolved(seed, 2 * effort)]
    return _highest(peaks)


def _highest(optima: Sequence[Optimum]) -> Optimum:
    return max(optima, key=lambda optimum: optimum.log_likelihood)


def _spread(space: SearchSpace, n_points: int, seed: int = SEED) -> Floats:
    """Spreads points evenly, since narrow peaks hide between the grid's.

    A peak is often on an upper bound, such as a rate of 1, so some points lie there. As many lie
    below the grid's lowest values, where a parameter has less effect.
    """
    lowest, highest = space.limits.T
    low = np.array([values.min() for values in space.scanned])
    shift = np.random.default_rng(seed).random(len(low))
    shares = (evolution.evenly_spread(n_points, len(low)) + shift) % 1
    ends = zip(shares.T, lowest, low, highest, highest, strict=True)
    spread = np.column_stack([np.interp(at, [0, 0.1, 0.88, 1], marks) for at, *marks in ends])
    return np.where([axis is not None for axis in space.axes], spread, low)


def _level_by_level(likelihood: Likelihood) -> Optimum:
    """Starts from the best fit without levels, so that it can never be worse than that.

    Then each level gets the whole search in turn, with the others held, and all climb together.
    """
    space = likelihood.space
    tied, sources = space.tied()
    start = _search(likelihood.over(tied, likelihood.prepared))
    best = Optimum(start.point[sources], start.log_likelihood, converged=False)
    if not np.isfinite(best.log_likelihood):
        return best
    can_climb = not _is_stepped(likelihood) or len(sources) <= _MOST_IN_A_SIMPLEX
    at_level = grouped(range(len(sources)), space.levels.__getitem__)
    for number in range(_MOST_ROUNDS_OF_LEVELS):
        point, gain = best.point.copy(), 0.0
        for level in sorted(at_level, key=lambda level: not level):
            part, runs = space.at_level(level, point)
            of_level = likelihood.over(part, [likelihood.prepared[at] for at in runs])
            optimum = _search(of_level)
            if (rise := optimum.log_likelihood - of_level.at(point[at_level[level]])) > 0:
                point[at_level[level]], gain = optimum.point, gain + rise
        is_settled = gain < _SAME_PEAK
        if number and is_settled and best.converged:
            break
        if can_climb:
            best = climb(likelihood, point)
        else:
            best = Optimum(point, likelihood.at(point), is_settled)
        if is_settled:
            break
    return best


def _settle_on_bounds(likelihood: Likelihood, best: Optimum) -> Optimum:
    """A climb halts where the gradient fades, short of the bound that it was heading for."""
    space = likelihood.space
    point, log_likelihood = space.wrapped(best.point), best.log_likelihood
    for coordinate, (low, high) in enumerate(space.bounds):
        nearer = low if point[coordinate] - low <= high - point[coordinate] else high
        if nearer == point[coordinate] or space.is_periodic[coordinate]:
            continue
        there = log_likelihood + likelihood.gains_along(point, coordinate, [nearer])[0]
        if best.log_likelihood - there < _NEGLIGIBLE and has_effect(likelihood, point, coordinate):
            point[coordinate], log_likelihood = nearer, there
    return Optimum(point, log_likelihood, best.converged)


def has_effect(likelihood: Likelihood, point: Floats, coordinate: int) -> bool:
    """Says whether the fit changes anywhere along this coordinate, the others staying put."""
    low, high = likelihood.space.bounds[coordinate]
    return any(
        (abs(likelihood.gains_along(point, coordinate, positions)) > FLAT).any()
        for positions in ([low], [high, *likelihood.space.scanned[coordinate]])
    )


def climb(likelihood: Likelihood, start: Floats) -> Optimum:
    """Goes to the very top of the peak above `start`."""
    if _is_stepped(likelihood):
        return _nelder_mead(likelihood, start[None], _FINE_SIMPLEXES)
    if len(start) > _MOST_CLIMBED_TOGETHER:
        return _l_bfgs_b(likelihood, start, _FINE_RELATIVE)
    if likelihood.has_exact_gradients:
        return _bfgs(likelihood, start[None], _FINE)
    best = _bfgs(likelihood, start[None], _FINE_BY_DIFFERENCES)
    for seed in range(SEED, SEED + _TURNS_ON_A_KINK):
        if best.converged or best.log_likelihood == -np.inf:
            break
        point = evolution.refined(likelihood, best.point, seed, _GENERATIONS_ON_A_KINK)
        before, best = best, _bfgs(likelihood, point[None], _ON_A_KINK)
        gain = best.log_likelihood - before.log_likelihood
        is_last = seed == SEED + _TURNS_ON_A_KINK - 1
        best = replace(best, converged=gain < (_SAME_PEAK if is_last else FLAT))
    return best


def best_climb(
    likelihood: Likelihood, starts: Sequence[Floats] | Floats, tolerance: Tolerance = _ROUGH
) -> Optimum:
    """Climbs from each start, by default roughly."""
    if _is_stepped(likelihood):
        return _nelder_mead(likelihood, np.array(starts), _ROUGH_SIMPLEXES)
    if len(starts[0]) > _MOST_CLIMBED_TOGETHER:
        relative = _FINE_RELATIVE if tolerance is _TO_ONE_PEAK else _ROUGH_RELATIVE
        return _highest([_l_bfgs_b(likelihood, start, relative) for start in starts])
    return _bfgs(likelihood, np.array(starts), tolerance)


def _is_stepped(likelihood: Likelihood) -> bool:
    return likelihood.space.variant.is_stepped


def _is_stationary(space: SearchSpace, point: Floats, gradient: Floats) -> bool:
    """Says whether the gradient is flat, leaving aside where it points out of bounds."""
    step = np.clip(point + gradient, space.limits[:, 0], space.limits[:, 1]) - point
    return bool((np.abs(step) < FLAT).all())


def _bfgs(
    likelihood: Likelihood, starts: Floats, tolerance: Tolerance, curvature: Floats | float = 0.0
) -> Optimum:
    limits = likelihood.space.limits
    state = climb_together(likelihood.with_gradients, starts, limits, tolerance, curvature)
    best = state.log_likelihoods.argmax()
    point, log_likelihood = state.points[best], float(state.log_likelihoods[best])
    is_stationary = _is_stationary(likelihood.space, point, state.gradients[best])
    return Optimum(point, log_likelihood, log_likelihood > -np.inf and is_stationary)


def _l_bfgs_b(likelihood: Likelihood, start: Floats, tolerance: float) -> Optimum:
    at_start, gradient = likelihood(start)
    if at_start == -np.inf:
        return Optimum(start, at_start, converged=False)
    # The optimiser's first step is the whole gradient, which could leap off this start's hill.
    steepness = max(1.0, float(np.abs(gradient).max()))

    def cost(point: Floats) -> tuple[float, Floats]:
        log_likelihood, gradient = likelihood(point)
        if log_likelihood == -np.inf:
            # The line search stops at infinity, but backs away from a point worse than the start.
            return (1 - 2 * at_start) / steepness, np.zeros(len(point))
        return -log_likelihood / steepness, -gradient / steepness

    result = scipy.optimize.minimize(
        cost,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=likelihood.space.bounds,
        options={"ftol": tolerance, "gtol": 1e-5 / steepness, "maxiter": 1000},
    )
    # A line search can also give up at the very top, where rounding hides any further gain.
    is_flat = _is_stationary(likelihood.space, result.x, -result.jac * steepness)
    return Optimum(result.x, -result.fun * steepness, bool(result.success) or is_flat)


def _nelder_mead(likelihood: Likelihood, starts: Floats, sizes: Sequence[float]) -> Optimum:
    """Gradients say nothing of steps. A simplex strides over them; a fresh one leaves a ledge."""
    reached = likelihood.at_each(starts)
    if not (is_possible := reached > -np.inf).any():
        return Optimum(starts[0], -np.inf, converged=False)
    points, reached = starts[is_possible], reached[is_possible]
    precision = _OF_FINE_SIMPLEXES if sizes == _FINE_SIMPLEXES else _OF_ROUGH_SIMPLEXES
    for size in sizes:
        before = reached.max()
        points, reached = simplex.climb_together(likelihood, points, size, precision)
    best = reached.argmax()
    return Optimum(points[best], float(reached[best]), bool(reached[best] - before < _SAME_PEAK))


def describe(methods: Mapping[str, Mapping[str, Any]]) -> str:
    """Words each label's method for the methods paragraph."""
    users = grouped(methods, lambda label: methods[label]["climb"])
    climbs = [
        f"{name} ({listing(labels)})" if len(users) > 1 else name for name, labels in users.items()
    ]
    text = f"{listing(climbs)}, from several starts chosen by scanning a fixed grid of values"
    if not (wider := [label for label, method in methods.items() if method["wide"]]):
        return text
    return f"{text} and, for {listing(wider)}, by a wider search with random numbers (seed {SEED})"
