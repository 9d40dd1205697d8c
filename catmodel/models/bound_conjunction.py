"""The conjunctive decision bound: Ashby and Gott's (1988) independent decisions on two attributes.

Added here: the fit picks which option has which quadrant, and both attributes have the same
`noise`. The quadrants are numbered as in the R package grt.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Lapse, Model, OneOf, Task, Trial
from catmodel.equations import normal_cdf
from catmodel.models.bound_1d import CRITERION, NOISE, TINY


class BoundConjunction(Model):
    """A decision bound that joins a criterion on each of two attributes (Ashby & Gott, 1988)."""

    parameters = {
        "quadrant": OneOf(4, default=4),  # top right, top left, bottom left, bottom right
        # The option of that quadrant, then those of the next ones. The last has all that are left.
        "inside": OneOf("order", default=2),
        "criterion": replace(CRITERION, per="attribute", starts=(0.1, 0.35, 0.5, 0.65, 0.9)),
        "noise": replace(NOISE, starts=(0.03, 0.1, 0.5)),
        "lapse": Lapse(),
    }
    attribute_kinds, required_attribute_count = ("numeric", "boolean"), 2
    one_question_of_at_most = 4
    compiled = True
    learns_from_responses = many_peaks = False

    def before_run(self, task: Task) -> None:
        self.x = task.stimuli / task.spans
        self.orders = np.array(list(permutations(range(task.most_options))))

    def start(self, task: Task) -> None:
        self.first, self.order = int(self.quadrant) - 1, int(self.inside) - 1
        self.in_quadrant = np.zeros(4)

    def predict(self, trial: Trial) -> ArrayLike:
        """P(a quadrant) = Φ(±(x - criterion) / noise) Φ(±(y - criterion) / noise)."""
        z_x = (self.x[trial.stimulus_index, 0] - self.criterion[0]) / self.noise
        z_y = (self.x[trial.stimulus_index, 1] - self.criterion[1]) / self.noise
        right, left = normal_cdf(z_x), normal_cdf(-z_x)
        top, bottom = normal_cdf(z_y), normal_cdf(-z_y)
        self.in_quadrant[0], self.in_quadrant[1] = top * right, top * left
        self.in_quadrant[2], self.in_quadrant[3] = bottom * left, bottom * right
        chances = np.zeros(trial.n_options)
        for step in range(4):
            option = self.orders[self.order, min(step, trial.n_options - 1)]
            chances[option] += self.in_quadrant[(self.first + step) % 4] + TINY
        return chances
