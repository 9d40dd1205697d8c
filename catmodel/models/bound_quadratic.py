"""The general quadratic classifier (Ashby & Maddox, 1992; Maddox & Ashby, 1993).

Added here: the criterial noise is the unit of the discriminant h, and there is no perceptual
noise unless it is set or freed. With it, h is taken to be normal, with its exact mean and variance.
Each option has a discriminant, and each pair of options a bound with noise of its own.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Lapse, Model, Parameter, Task, Trial
from catmodel.equations import normal_cdf, normalise
from catmodel.models.bound_linear import COEFFICIENT, INTERCEPT, TINY


class BoundQuadratic(Model):
    """A decision bound that is a quadratic curve (Maddox & Ashby, 1993)."""

    parameters = {
        "coefficient": COEFFICIENT,
        "curvature": replace(
            COEFFICIENT, default=25, low=-500, high=500, prior=(0, 40), plausible=(15, 35)
        ),
        "interaction": replace(
            INTERCEPT, default=50, low=-1000, high=1000, prior=(0, 80), plausible=(30, 70)
        ),
        "intercept": replace(INTERCEPT, default=-1, plausible=(-1.5, -0.5)),
        "perceptual_noise": Parameter(
            0,
            0,
            1,
            fitted=False,
            prior=(0.03, 1),
            plausible=(0.01, 0.05),
            starts=(0.005, 0.05),
            allowed="non-negative",
        ),
        "lapse": Lapse(),
    }
    attribute_kinds, required_attribute_count = ("numeric", "boolean"), 2
    one_question_of_at_most = 10
    compiled = True
    learns_from_responses = many_peaks = False

    def before_run(self, task: Task) -> None:
        self.x = task.stimuli / task.spans - 0.5  # from the middle of the range

    def start(self, task: Task) -> None:
        """Each option's h is ax² + by² + cxy + dx - ey + f, and the first option's is 0."""
        self.chances, self.terms = np.zeros(task.most_options), np.zeros((task.most_options, 6))
        for later in range(task.most_options - 1):
            terms = self.terms[later + 1]
            terms[0], terms[1] = self.curvature[2 * later], self.curvature[2 * later + 1]
            terms[3], terms[4] = self.coefficient[2 * later], self.coefficient[2 * later + 1]
            terms[2], terms[5] = self.interaction[later], self.intercept[later]

    def lead(self, trial: Trial, option: int, rival: int) -> float:
        """The mean of the difference between their h, over its SD."""
        x, y = self.x[trial.stimulus_index, 0], self.x[trial.stimulus_index, 1]
        ours, theirs = self.terms[option], self.terms[rival]
        a, b, c = ours[0] - theirs[0], ours[1] - theirs[1], ours[2] - theirs[2]
        d, e, f = ours[3] - theirs[3], ours[4] - theirs[4], ours[5] - theirs[5]
        blur = self.perceptual_noise * self.perceptual_noise
        mean = a * x * x + b * y * y + c * x * y + d * x - e * y + f + blur * (a + b)
        slope_x, slope_y = 2 * a * x + c * y + d, 2 * b * y + c * x - e
        variance = 1 + blur * (slope_x * slope_x + slope_y * slope_y)
        variance += blur * blur * (2 * a * a + 2 * b * b + c * c)
        return float(mean / np.sqrt(variance))

    def predict(self, trial: Trial) -> ArrayLike:
        """An option beats another with the chance Φ(its lead). The answer must beat all."""
        chances = self.chances
        for k in range(len(chances)):
            chances[k] = 1.0
            for j in range(k):
                z = self.lead(trial, k, j)
                chances[k] = max(chances[k] * normal_cdf(z), TINY)
                chances[j] = max(chances[j] * normal_cdf(-z), TINY)
        normalise(chances)
        return chances
