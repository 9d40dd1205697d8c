"""What a problem's search or sampler climbs: its log-likelihood, with or without the log prior."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from catmodel._arrays import Flags, Floats
from catmodel._engine.compiling.kernels import lean
from catmodel._engine.parameters import TURN, OneOf, Parameter, Shares, axis_of
from catmodel._engine.prepared import PreparedRun
from catmodel._estimate.space import SearchSpace, summed_log_likelihoods
from catmodel._jobs.watching import count_tried

_STEP = 1e-7
# Between these, progress is counted and other threads get a turn.
_MOST_AT_ONCE, _MOST_AT_ONCE_IF_QUICK = 128, 2048
# Tuned kernels are quick if the rows times the trained stimuli are fewer.
_QUICK_SIZE = 500_000


def normal_prior(parameter: Parameter | Shares, size: int) -> tuple[Floats, Floats]:
    """Gives the means and the precision matrix of its `size` coordinates, as it declares them.

    Shares' logs are normal around their own mean.
    """
    if isinstance(parameter, Shares):
        return np.zeros(size), (np.eye(size) - 1 / (size + 1)) / parameter.prior_deviation**2
    mean, deviation = axis_of(parameter).prior
    return np.full(size, mean), np.eye(size) * deviation**-2


@lru_cache(maxsize=64)
def _normalised_prior(parameter: Parameter | Shares, size: int) -> tuple[Floats, Floats, float]:
    """Adds the log density at the mode. A sampler asks for this at every step."""
    means, precision = normal_prior(parameter, size)
    return means, precision, float(np.linalg.slogdet(precision / math.tau)[1]) / 2


def natural_log_prior(parameter: Parameter | Shares, values: Floats) -> float:
    """Gives the log density of the same prior over a slot's values in natural units."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if isinstance(parameter, Shares):
            logs = np.log(values)
            coordinates, log_jacobian = logs[1:] - logs[0], -logs.sum()
        else:
            axis = axis_of(parameter)
            coordinates = axis.coordinate(values)
            # On a log scale, a coordinate is also the log of the value's stretch.
            is_log = parameter.scale == "log"
            log_jacobian = -coordinates.sum() if is_log else -len(values) * math.log(axis.unit)
        means, precision, at_mode = _normalised_prior(parameter, len(coordinates))
        apart = coordinates - means
        if isinstance(parameter, Parameter) and parameter.scale == "periodic":
            apart = _within_half_a_turn(apart)
        density = at_mode - apart @ precision @ apart / 2 + log_jacobian
    return -math.inf if np.isnan(density) else float(density)


def describe_prior(parameter: Parameter | Shares) -> str:
    """Words it for the methods paragraph."""
    if isinstance(parameter, OneOf):
        return "all alternatives equally likely"
    if isinstance(parameter, Shares):
        return f"equal, SD {parameter.prior_deviation:.3g} for each share's log"
    axis = axis_of(parameter)
    mean, deviation = axis.prior
    median = f"median {axis.value(mean):.3g}"
    if parameter.scale != "log":
        return f"{median}, SD {deviation * axis.unit:.3g}"
    logged = f"log(value + {axis.offset:.3g})" if axis.offset else "its log"
    return f"{median}, SD {deviation:.3g} for {logged}"


def _within_half_a_turn(angles: Floats) -> Floats:
    return (angles + math.pi) % TURN - math.pi


class Prior:
    """The declared priors, as one normal distribution over a space's coordinates."""

    def __init__(self, space: SearchSpace, of_held: float = 0.0) -> None:
        """`of_held` is the log density of any values that a profile holds fixed."""
        size = len(space.bounds)
        self.means, self.precision = np.zeros(size), np.zeros((size, size))
        self._space, self._of_held, self._has_periodic = space, of_held, space.is_periodic.any()
        for parameter, at in space.free_coordinates():
            self.means[at], self.precision[at, at] = normal_prior(parameter, at.stop - at.start)

    def add(self, points: Floats, log_densities: Floats, gradients: Floats) -> None:
        """Adds each row's log density, which is 0 at the mode, and its gradient."""
        apart = points - self.means
        if self._has_periodic:
            apart = np.where(self._space.is_periodic, _within_half_a_turn(apart), apart)
        _add_normal(apart, self.precision, self._of_held, log_densities, gradients)

    def at_each(self, points: Floats) -> Floats:
        log_densities = np.zeros(len(points))
        self.add(points, log_densities, np.zeros(points.shape))
        return log_densities

    def holding(self, index: int, value: float, held: SearchSpace) -> "Prior":
        point, at = self.means.copy(), self._space.coordinate_of(index)
        axis = self._space.axes[at]
        assert axis is not None
        point[at] = axis.coordinate(value)
        return Prior(held, float(self.at_each(point[None])[0]))


@lean
def _add_normal(
    apart: Floats, precision: Floats, at_mode: float, log_densities: Floats, gradients: Floats
) -> None:
    for row in range(len(apart)):
        log_densities[row] += at_mode
        for i in range(len(precision)):
            pull = 0.0
            for j in range(len(precision)):
                pull += precision[i, j] * apart[row, j]
            log_densities[row] -= apart[row, i] * pull / 2
            gradients[row, i] -= pull


class Likelihood:
    """The summed log-likelihood of prepared runs, over a space's coordinates.

    With a prior it is the log posterior, which every search then takes for the likelihood. A
    coordinate beyond a number's bound counts as the bound.
    """

    def __init__(
        self, space: SearchSpace, prepared: Sequence[PreparedRun], prior: Prior | None = None
    ) -> None:
        self.space, self.prepared, self.prior = space, prepared, prior
        # Each with the indices of the values that it reads.
        self.runs = list(zip(prepared, space.run_indices, strict=True))
        self.has_exact_gradients = all(run.has_gradients for run in prepared)
        is_quick = self.has_exact_gradients and space.run_size * len(prepared) < _QUICK_SIZE
        self._most_at_once = _MOST_AT_ONCE_IF_QUICK if is_quick else _MOST_AT_ONCE

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """Gives the log-likelihood and its gradient."""
        log_likelihoods, gradients = self.with_gradients(point[None])
        return float(log_likelihoods[0]), gradients[0]

    def at(self, point: Floats) -> float:
        return float(self.at_each(point[None])[0])

    def at_each(self, points: Floats) -> Floats:
        log_likelihoods = self.of_values(self.space.values(points), self.space.is_free)
        if self.prior:
            return log_likelihoods + self.prior.at_each(points)
        return log_likelihoods

    def gains_along(self, point: Floats, coordinate: int, positions: Sequence[float]) -> Floats:
        """Moves one coordinate to each position. Only the runs that read it are played."""
        points = np.repeat(point[None], 1 + len(positions), axis=0)
        points[1:, coordinate] = positions
        values, no_gradients = self.space.values(points), np.empty((len(points), 0))
        runs = [self.runs[at] for at in self.space.runs_reading((values != values[0]).any(axis=0))]
        count_tried(len(points))
        scores = summed_log_likelihoods(runs, values, self.space.is_free, no_gradients)
        if self.prior:
            scores += self.prior.at_each(points)
        with np.errstate(invalid="ignore"):
            return np.asarray(scores[1:] - scores[0])

    def of_values(self, values: Floats, is_free: Flags) -> Floats:
        """Takes rows of values that differ only where `is_free`. It leaves out any prior."""
        return self._summed(values, is_free, np.empty((len(values), 0)))

    def with_gradients(self, points: Floats) -> tuple[Floats, Floats]:
        if not self.has_exact_gradients:
            return self._by_differences(points)
        values = self.space.values(points)
        over_values = np.zeros(values.shape)
        log_likelihoods = self._summed(values, self.space.is_free, over_values)
        gradients = self.space.gradients(values, over_values)
        if self.prior:
            self.prior.add(points, log_likelihoods, gradients)
        return log_likelihoods, gradients

    def holding(self, index: int, value: float) -> "Likelihood":
        """Fixes the free number at this index of the values."""
        held = self.space.holding(index, value)
        prior = self.prior.holding(index, value, held) if self.prior else None
        return Likelihood(held, self.prepared, prior)

    def over(self, space: SearchSpace, prepared: Sequence[PreparedRun]) -> "Likelihood":
        """Gives the same for a space derived from ours, with a prior if we have one."""
        return Likelihood(space, prepared, Prior(space) if self.prior else None)

    def _summed(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        if len(values) > (most := self._most_at_once):
            parts = (slice(at, at + most) for at in range(0, len(values), most))
            return np.concatenate(
                [self._summed(values[at], is_free, gradients[at]) for at in parts]
            )
        count_tried(len(values))
        if self.space.is_one_run:
            return self.prepared[0].log_likelihoods(values, is_free, gradients)
        return summed_log_likelihoods(self.runs, values, is_free, gradients)

    @cached_property
    def _stencil(self) -> Floats:
        """It has a row for a point, and then one for a step along each coordinate."""
        size = len(self.space.bounds)
        return np.eye(size + 1, size, -1)

    def _by_differences(self, points: Floats) -> tuple[Floats, Floats]:
        """A compiled model takes a point and its neighbours in one pass, side by side."""
        n_points, size = points.shape
        steps = self.space.steps_from(points, _STEP)
        nearby = points[:, None] + self._stencil * steps[:, None]
        scores = self.at_each(nearby.reshape(n_points * (size + 1), size)).reshape(n_points, -1)
        centre, stepped = scores[:, :1], scores[:, 1:]
        if scores.min() > -np.inf:
            return scores[:, 0].copy(), (stepped - centre) / steps
        is_possible = np.minimum(stepped, centre) > -np.inf
        rises = np.subtract(stepped, centre, np.zeros(points.shape), where=is_possible)
        return scores[:, 0].copy(), rises / steps
