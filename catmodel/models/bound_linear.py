"""The general linear classifier (Ashby & Gott, 1988; Maddox & Ashby, 1993).

Added here: the noise is the unit of the discriminant h, so that no angle is needed and the
likelihood has one peak. The papers' noise is 1 over the length of the coefficients. Each option
has a discriminant, and each pair of options a bound with noise of its own.
"""

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Lapse, Model, Parameter, Task, Trial
from catmodel.equations import dot, normal_cdf, normalise

TINY = 1e-300
# The quadratic bound has these too.
COEFFICIENT: Parameter = Parameter(
    12,
    -100,
    100,
    per="later option and attribute",
    scale="linear",
    prior=(0, 15),
    plausible=(7, 17),
    starts=(0,),
    allowed=(-1e6, 1e6),
)
INTERCEPT: Parameter = Parameter(
    0,
    -50,
    50,
    per="later option",
    scale="linear",
    prior=(0, 3),
    plausible=(-0.5, 0.5),
    starts=(0,),
    allowed=(-1e6, 1e6),
)


class BoundLinear(Model):
    """A decision bound that is a straight line, at any angle (Ashby & Gott, 1988)."""

    parameters = {"coefficient": COEFFICIENT, "intercept": INTERCEPT, "lapse": Lapse()}
    signals = {"bound_distance": "question"}
    attribute_kinds = ("numeric", "boolean")
    one_question_of_at_most = 10
    compiled = True
    learns_from_responses = many_peaks = False

    def before_run(self, task: Task) -> None:
        self.x = task.stimuli / task.spans - 0.5  # from the middle of the range

    def start(self, task: Task) -> None:
        """The first option's h is 0. The others weigh the first attribute against the rest."""
        n_options, n_attributes = task.most_options, len(task.spans)
        self.h, self.chances = np.zeros(n_options), np.zeros(n_options)
        self.slopes, self.sizes = np.zeros((n_options, n_attributes)), np.zeros(n_attributes)
        for k in range(1, n_options):
            for a in range(n_attributes):
                sign = 1 if a == 0 else -1
                self.slopes[k, a] = sign * self.coefficient[(k - 1) * n_attributes + a]
                for j in range(k):
                    self.sizes[a] += abs(self.slopes[k, a] - self.slopes[j, a])

    def predict(self, trial: Trial) -> ArrayLike:
        """Option k beats option j with the chance Φ(h_k - h_j). The answer must beat all."""
        h, chances = self.h, self.chances
        chances[0] = 1.0
        for k in range(1, len(h)):
            h[k] = self.intercept[k - 1] + dot(self.slopes[k], self.x[trial.stimulus_index])
            chances[k] = 1.0
            for j in range(k):
                chances[k] = max(chances[k] * normal_cdf(h[k] - h[j]), TINY)
                chances[j] = max(chances[j] * normal_cdf(h[j] - h[k]), TINY)
        normalise(chances)
        return chances

    def attribute_weights(self, trial: Trial) -> ArrayLike:
        return self.sizes

    def bound_distance(self, trial: Trial) -> float:
        """How far the stimulus is from the nearest bound, where each attribute's range is 1."""
        best, nearest = 0, np.inf
        for k in range(1, len(self.h)):
            if self.h[k] > self.h[best]:
                best = k
        for k in range(len(self.h)):
            if k != best:
                squared = TINY
                for a in range(len(self.sizes)):
                    squared += (self.slopes[best, a] - self.slopes[k, a]) ** 2
                nearest = min(nearest, (self.h[best] - self.h[k]) / np.sqrt(squared))
        return float(nearest)
