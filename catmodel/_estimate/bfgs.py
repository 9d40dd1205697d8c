"""Climbing from many starts in step, by a quasi-Newton method (BFGS) in a trust region.

A step of scipy's L-BFGS-B costs many times what a likelihood does. Here one call moves every
start, and one call scores them all.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from catmodel._arrays import Flags, Floats, Integers
from catmodel._engine.compiling.kernels import inlined, lean

_MOST_STEPS = 1000
_FIRST_RADIUS, _LARGEST_RADIUS = 1.0, 4.0
# A point this close to a higher one, in every coordinate, is on the same hill.
_SAME_HILL = 0.5
# A gap in log-likelihood that is beyond doubt.
_CLEARLY = 1.0


class SearchState(NamedTuple):
    """Each array has a row for each start."""

    points: Floats
    log_likelihoods: Floats
    gradients: Floats
    hessians: Floats  # estimates, with the sign turned
    radii: Floats  # of the trust regions, in any coordinate
    predicted: Floats  # what the step being tried should gain


class Tolerance(NamedTuple):
    """A climb ends once its steps gain, and predict, less than this in log-likelihood."""

    of_leader: float
    of_others: float
    # It also ends when this many such steps would leave it clearly below the highest.
    steps_to_catch_up: float = np.inf
    # The same goes for this log-likelihood, where no lower one is of interest.
    wanted: float = -np.inf


def climb_together(
    score: Callable[[Floats], tuple[Floats, Floats]],
    starts: Floats,
    bounds: Floats,
    tolerance: Tolerance,
    curvature: Floats | float = 0.0,
) -> SearchState:
    """`score` gives each row's log-likelihood and gradient. Any `curvature` is a first guess."""
    n, size = starts.shape
    trials = np.clip(starts, bounds[:, 0], bounds[:, 1])
    state = SearchState(
        trials.copy(),
        np.full(n, -np.inf),
        np.zeros((n, size)),
        np.zeros((n, size, size)) + curvature,
        np.full(n, _FIRST_RADIUS),
        np.zeros(n),
    )
    active, scratch = np.arange(n), (np.empty((size + 3, size)), np.empty(size, dtype=bool))
    for _ in range(_MOST_STEPS):
        log_likelihoods, gradients = score(trials[:n])
        n = _advance(state, active, trials, log_likelihoods, gradients, bounds, tolerance, *scratch)
        if n == 0:
            break
    return state


@lean
def _advance(
    state: SearchState,
    active: Integers,
    trials: Floats,
    log_likelihoods: Floats,
    gradients: Floats,
    bounds: Floats,
    tolerance: Tolerance,
    scratch: Floats,
    held: Flags,
) -> int:
    """Takes in the scores of `trials`, puts there the next of those still `active`, and counts."""
    n_left, step = 0, scratch[-1]
    for at in range(len(log_likelihoods)):
        row = active[at]
        point, hessian = state.points[row], state.hessians[row]
        gained = log_likelihoods[at] - state.log_likelihoods[row]
        is_possible, length, steepness = np.isfinite(log_likelihoods[at]), 0.0, 1.0
        for i in range(len(point)):
            step[i] = trials[at, i] - point[i]
            is_possible &= np.isfinite(gradients[at, i])
            length, steepness = max(length, abs(step[i])), max(steepness, abs(gradients[at, i]))
        if state.log_likelihoods[row] == -np.inf:  # the start
            if not is_possible:
                state.log_likelihoods[row] = (
                    log_likelihoods[at] if np.isfinite(log_likelihoods[at]) else -np.inf
                )
                continue
            for i in range(len(point)):
                hessian[i, i] = hessian[i, i] or steepness
        elif not is_possible:
            gained, state.radii[row] = -np.inf, length / 4
        else:
            # A fall off a cliff says nothing of the curvature up here.
            if gained > -10 * state.predicted[row]:
                _update_hessian(hessian, step, state.gradients[row], gradients[at], scratch[-2])
            if gained < 0.1 * state.predicted[row]:
                state.radii[row] = length / 3
            elif gained > 0.6 * state.predicted[row]:
                state.radii[row] = min(max(state.radii[row], 2 * length), _LARGEST_RADIUS)
        if gained > 0:
            state.log_likelihoods[row] = log_likelihoods[at]
            for i in range(len(point)):
                point[i], state.gradients[row, i] = trials[at, i], gradients[at, i]
        radius, least_gain = state.radii[row], _tolerance_of(state, row, tolerance)
        # On a kink the gradient goes on predicting gains, and it is the radius that dwindles.
        if radius < min(least_gain, tolerance.of_others) or _follows_another(state, row):
            continue
        trial = trials[n_left]
        predicted = _propose(
            point, state.gradients[row], hessian, bounds, radius, trial, scratch, held
        )
        if predicted > 0 and max(predicted, gained) > least_gain:
            state.predicted[row], active[n_left] = predicted, row
            n_left += 1
    return n_left


@inlined
def _tolerance_of(state: SearchState, row: int, tolerance: Tolerance) -> float:
    behind = 0.0
    for log_likelihood in state.log_likelihoods:
        behind = max(behind, log_likelihood - state.log_likelihoods[row])
    least = tolerance.of_leader if behind == 0 else tolerance.of_others
    behind = max(behind, tolerance.wanted - state.log_likelihoods[row])
    return max(least, (behind - _CLEARLY) / tolerance.steps_to_catch_up)


@inlined
def _follows_another(state: SearchState, row: int) -> bool:
    for other in range(len(state.log_likelihoods)):
        if state.log_likelihoods[other] > state.log_likelihoods[row]:
            apart = 0.0
            for i in range(state.points.shape[1]):
                apart = max(apart, abs(state.points[other, i] - state.points[row, i]))
            if apart < _SAME_HILL:
                return True
    return False


@inlined
def _update_hessian(
    hessian: Floats, step: Floats, before: Floats, after: Floats, expected: Floats
) -> None:
    """Makes the BFGS update, with Powell's damping where the surface does not curve down."""
    curvature, expected_curvature = 0.0, 0.0
    for i in range(len(step)):
        expected[i] = 0.0
        for j in range(len(step)):
            expected[i] += hessian[i, j] * step[j]
        curvature += (before[i] - after[i]) * step[i]
        expected_curvature += expected[i] * step[i]
    if not expected_curvature > 0:
        return
    damping = (
        1.0
        if curvature >= 0.2 * expected_curvature
        else 0.8 * expected_curvature / (expected_curvature - curvature)
    )
    curvature = damping * curvature + (1 - damping) * expected_curvature
    for i in range(len(step)):
        change_i = damping * (before[i] - after[i]) + (1 - damping) * expected[i]
        for j in range(len(step)):
            change_j = damping * (before[j] - after[j]) + (1 - damping) * expected[j]
            hessian[i, j] += (
                change_i * change_j / curvature - expected[i] * expected[j] / expected_curvature
            )


@inlined
def _propose(
    point: Floats,
    gradient: Floats,
    hessian: Floats,
    bounds: Floats,
    radius: float,
    trial: Floats,
    scratch: Floats,
    held: Flags,
) -> float:
    """Fills in `trial`, and gives the gain that it predicts.

    It heads for the top of the quadratic. A coordinate that meets its bound or the edge of the
    trust region is held there, and the others go on.
    """
    size, predicted = len(point), 0.0
    residual, move = scratch[-3], scratch[-2]
    for i in range(size):
        trial[i], residual[i] = point[i], gradient[i]
        held[i] = point[i] == bounds[i, 1 if gradient[i] > 0 else 0]
    for _ in range(size):
        _solve(hessian, residual, held, scratch, move)
        fraction, blocked, wall = 1.0, -1, 0.0
        for i in range(size):
            if move[i] != 0:
                low, high = (
                    max(bounds[i, 0], point[i] - radius),
                    min(bounds[i, 1], point[i] + radius),
                )
                limit = high if move[i] > 0 else low
                if (limit - trial[i]) / move[i] < fraction:
                    fraction, blocked, wall = (limit - trial[i]) / move[i], i, limit
        for i in range(size):
            if not held[i]:
                predicted += residual[i] * move[i] * fraction * (1 - fraction / 2)
                trial[i] = min(max(trial[i] + fraction * move[i], bounds[i, 0]), bounds[i, 1])
                residual[i] *= 1 - fraction
        if blocked < 0:
            break
        trial[blocked], held[blocked] = wall, True
    return predicted


@inlined
def _solve(hessian: Floats, residual: Floats, held: Flags, matrix: Floats, move: Floats) -> None:
    """Solves hessian @ move = residual, with no move in the coordinates that are held."""
    size = len(residual)
    for i in range(size):
        move[i] = 0.0 if held[i] else residual[i]
        for j in range(size):
            matrix[i, j] = 0.0 if held[i] or held[j] else hessian[i, j]
    for i in range(size):
        # Rounding can leave a flat direction with no curvature at all.
        matrix[i, i] = max(matrix[i, i], 1e-14 * hessian[i, i], 1e-100)
        for j in range(i + 1, size):
            factor = matrix[i, j] / matrix[i, i]
            move[j] -= factor * move[i]
            for k in range(j, size):
                matrix[j, k] -= factor * matrix[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            move[i] -= matrix[i, j] * move[j]
        move[i] /= matrix[i, i]
