"""The summed log-likelihood of the runs that share a fit, over the search's coordinates."""

from collections.abc import Sequence

import numpy as np

from catmodel._fitting.space import SearchSpace
from catmodel._models.interface import Learner, Surface
from catmodel._trials.runs import Floats

_STEP = 1e-7


class Likelihood:
    def __init__(self, space: SearchSpace, learners: Sequence[Learner]) -> None:
        self.space = space
        self._runs = list(zip(learners, space.run_places, strict=True))

    def height(self, point: Floats) -> float:
        values = self.space.values(point)
        return sum(learner.log_likelihood(values[places])[0] for learner, places in self._runs)

    def heights(self, points: Floats) -> Floats:
        """The height at each row. A scalar's coordinate beyond a bound counts as the bound."""
        return np.array([self.height(point) for point in points], dtype=float)

    def moved(self, point: Floats, coordinate: int, to: float) -> float:
        other = point.copy()
        other[coordinate] = to
        return self.height(other)

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """The height and the slopes."""
        if self.space.surface is not Surface.HAS_GRADIENT:
            return self._by_differences(point)
        values = self.space.values(point)
        total, gradient = 0.0, np.zeros(len(values))
        for learner, places in self._runs:
            log_likelihood, own_gradient = learner.log_likelihood(values[places])
            total += log_likelihood
            gradient[places] += own_gradient
        return total, self.space.slopes(values, gradient)

    def _by_differences(self, point: Floats) -> tuple[float, Floats]:
        height, slopes = self.height(point), np.zeros(len(point))
        for at, (_, high) in enumerate(self.space.bounds if height > -np.inf else []):
            step = _STEP if point[at] + _STEP <= high else -_STEP
            if (beside := self.moved(point, at, point[at] + step)) > -np.inf:
                slopes[at] = (beside - height) / step
        return height, slopes
