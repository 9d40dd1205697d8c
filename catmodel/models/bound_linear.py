"""The general linear classifier (Ashby & Gott, 1988; Maddox & Ashby, 1993).

Added here: the noise is the unit of the discriminant h, so that no angle is needed and the
likelihood has one peak. The papers' noise is 1 over the length of the coefficients.
"""

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Lapse, Model, Parameter, Task, Trial
from catmodel.equations import dot, normal_cdf

ANY_NUMBER = (-1e6, 1e6)


class BoundLinear(Model):
    """A decision bound that is a straight line, at any angle (Ashby & Gott, 1988)."""

    parameters = {
        "coefficient": Parameter(
            12,
            -100,
            100,
            per="attribute",
            scale="linear",
            prior=(0, 15),
            plausible=(7, 17),
            starts=(0,),
            allowed=ANY_NUMBER,
        ),
        "intercept": Parameter(
            0,
            -50,
            50,
            scale="linear",
            prior=(0, 3),
            plausible=(-0.5, 0.5),
            starts=(0,),
            allowed=ANY_NUMBER,
        ),
        "lapse": Lapse(),
    }
    signals = {"bound_distance": "question"}
    attribute_kinds = ("numeric", "boolean")
    one_binary_question = compiled = True
    learns_from_responses = many_peaks = False

    def before_run(self, task: Task) -> None:
        self.x = task.stimuli / task.spans - 0.5  # from the middle of the range

    def start(self, task: Task) -> None:
        self.chances, self.sizes = np.zeros(2), np.zeros(len(task.spans))
        for a in range(len(self.sizes)):
            self.sizes[a] = abs(self.coefficient[a])

    def discriminant(self, trial: Trial) -> float:
        """h, which weighs the first attribute against the others."""
        x = self.x[trial.stimulus_index]
        h = self.intercept + self.coefficient[0] * x[0]
        for a in range(1, len(x)):
            h -= self.coefficient[a] * x[a]
        return float(h)

    def predict(self, trial: Trial) -> ArrayLike:
        """P(second option) = Φ(h)."""
        h = self.discriminant(trial)
        self.chances[0], self.chances[1] = normal_cdf(-h), normal_cdf(h)
        return self.chances

    def attribute_weights(self, trial: Trial) -> ArrayLike:
        return self.sizes

    def bound_distance(self, trial: Trial) -> float:
        """How far the stimulus is from the bound, where each attribute's range is 1."""
        return float(abs(self.discriminant(trial)) / np.sqrt(dot(self.sizes, self.sizes)))
