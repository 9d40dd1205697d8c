"""The unidimensional decision bound of general recognition theory (Ashby & Gott, 1988).

Added here: the fit picks the attribute and the side, and one `noise` stands for both perceptual
and criterial noise, which the responses cannot tell apart.
"""

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Lapse, Model, OneOf, Parameter, Task, Trial
from catmodel.equations import normal_cdf


class Bound1D(Model):
    """A decision bound that is a criterion on one attribute (Ashby & Gott, 1988)."""

    parameters = {
        "attribute": OneOf("attribute"),
        "above": OneOf(2, default=2),  # the option that is given above the criterion
        "criterion": Parameter(
            0.5,
            -1,
            2,
            scale="linear",
            prior=(0.5, 0.25),
            plausible=(0.44, 0.56),
            starts=(0.2, 0.5, 0.8),
            allowed=(-1e6, 1e6),
        ),
        "noise": Parameter(
            0.06,
            0.01,
            10,
            prior=(0.1, 1),
            plausible=(0.03, 0.12),
            starts=(0.1, 0.5),
            allowed="positive",
        ),
        "lapse": Lapse(),
    }
    signals = {"bound_distance": "question"}
    attribute_kinds = ("numeric", "boolean")
    one_binary_question = compiled = True
    learns_from_responses = many_peaks = False

    def before_run(self, task: Task) -> None:
        self.x = task.stimuli / task.spans

    def start(self, task: Task) -> None:
        self.used, self.upper = int(self.attribute) - 1, int(self.above) - 1
        self.chances, self.attention = np.zeros(2), np.zeros(len(task.spans))
        self.attention[self.used] = 1.0

    def predict(self, trial: Trial) -> ArrayLike:
        """P(above) = Φ((x - criterion) / noise)."""
        z = (self.x[trial.stimulus_index, self.used] - self.criterion) / self.noise
        self.chances[self.upper], self.chances[1 - self.upper] = normal_cdf(z), normal_cdf(-z)
        return self.chances

    def attribute_weights(self, trial: Trial) -> ArrayLike:
        return self.attention

    def bound_distance(self, trial: Trial) -> float:
        """How far the stimulus is from the bound, where each attribute's range is 1."""
        return float(abs(self.x[trial.stimulus_index, self.used] - self.criterion))
