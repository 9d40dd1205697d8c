"""The unidimensional decision bound of general recognition theory (Ashby & Gott, 1988).

Added here: the fit picks the attribute and the options' order along it, and one `noise` stands for
both perceptual and criterial noise. Several criteria are given by their middle and the widths
between them, which keeps them in order.
"""

from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Lapse, Model, OneOf, Parameter, Task, Trial
from catmodel.equations import normal_cdf

TINY = 1e-300
# The conjunction has these too.
CRITERION: Parameter = Parameter(
    0.5,
    -1,
    2,
    scale="linear",
    prior=(0.5, 0.25),
    plausible=(0.44, 0.56),
    starts=(0.2, 0.5, 0.8),
    allowed=(-1e6, 1e6),
)
NOISE: Parameter = Parameter(
    0.06, 0.01, 10, prior=(0.1, 1), plausible=(0.03, 0.12), starts=(0.1, 0.5), allowed="positive"
)


class Bound1D(Model):
    """A decision bound that is a criterion on one attribute (Ashby & Gott, 1988)."""

    parameters = {
        "attribute": OneOf("attribute"),
        "above": OneOf("order", default=2),  # the options, from the top of the attribute down
        "criterion": CRITERION,
        "width": Parameter(
            0.3,
            0.001,
            2,
            per="inner region",
            prior=(0.25, 0.7),
            plausible=(0.2, 0.35),
            starts=(0.25,),
            allowed="positive",
        ),
        "noise": NOISE,
        "lapse": Lapse(),
    }
    signals = {"bound_distance": "question"}
    attribute_kinds = ("numeric", "boolean")
    one_question_of_at_most = 5  # which have 120 orders
    compiled = True
    learns_from_responses = many_peaks = False

    def before_run(self, task: Task) -> None:
        self.x = task.stimuli / task.spans
        self.orders = np.array(list(permutations(range(task.most_options))))

    def start(self, task: Task) -> None:
        self.used, self.order = int(self.attribute) - 1, int(self.above) - 1
        self.chances, self.attention = np.zeros(task.most_options), np.zeros(len(task.spans))
        self.attention[self.used] = 1.0
        self.criteria = np.full(task.most_options - 1, self.criterion)  # from the top down
        for region in range(len(self.width)):
            for at in range(len(self.criteria)):
                self.criteria[at] += self.width[region] * (0.5 if at <= region else -0.5)

    def predict(self, trial: Trial) -> ArrayLike:
        """P(above a criterion) = Φ((x - criterion) / noise). A region lies between two."""
        x, options = self.x[trial.stimulus_index, self.used], self.orders[self.order]
        above_last, below_last = 0.0, 1.0
        for at in range(len(self.criteria)):
            z = (x - self.criteria[at]) / self.noise
            above, below = normal_cdf(z), normal_cdf(-z)
            # This is above - above_last, which would round to 0.
            self.chances[options[at]] = max(above * below_last - below * above_last, TINY)
            above_last, below_last = above, below
        self.chances[options[-1]] = below_last
        return self.chances

    def attribute_weights(self, trial: Trial) -> ArrayLike:
        return self.attention

    def bound_distance(self, trial: Trial) -> float:
        """How far the stimulus is from the nearest bound, where each attribute's range is 1."""
        x, nearest = self.x[trial.stimulus_index, self.used], np.inf
        for at in range(len(self.criteria)):
            nearest = min(nearest, abs(x - self.criteria[at]))
        return float(nearest)
