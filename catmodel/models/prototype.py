"""The multiplicative prototype model: the GCM, with each category's mean for its exemplars."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Bias, Lapse, Model, Shares, Task, Trial
from catmodel.equations import input_units, log_sum_exp, softmax
from catmodel.models.gcm_nw import BACKGROUND, SCALE


class Prototype(Model):
    """Similarity to each category's running mean, with fitted attribute weights."""

    parameters = {
        "scale": SCALE,
        "background": replace(BACKGROUND, prior=(0.03, 2), plausible=(0.005, 0.1)),
        "weights": Shares("attribute", per_question_if={"attention": "per-question"}),
        "lapse": Lapse(),
        "bias": Bias(fitted=True),
    }
    settings = {"r": (2, 1), "p": (2, 1), "attention": ("shared", "per-question")}
    weighed_settings = ("p",)
    choice_parameters = ("background",)
    learns_from_responses = False
    compiled = True

    def before_run(self, task: Task) -> None:
        self.units, self.attribute_of = input_units(task)

    def start(self, task: Task) -> None:
        shape = (len(task.n_options), task.most_options)
        self.n_examples = np.zeros(shape)
        self.prototypes = np.zeros((shape[0], shape[1], self.units.shape[1]))
        self.gaps, self.logs = np.zeros(len(task.nominal)), np.zeros(shape[1])
        self.terms = np.full(2, np.log(self.background))

    def distance(self, trial: Trial, option: int) -> float:
        """Raised to the power p."""
        x, prototype = self.units[trial.stimulus_index], self.prototypes[trial.question, option]
        weights, gaps, total = self.weights[trial.question], self.gaps, 0.0
        for unit in range(len(x)):
            gaps[self.attribute_of[unit]] += abs(x[unit] - prototype[unit])
        for a in range(len(gaps)):
            total += weights[a] * (gaps[a] * gaps[a] if self.r == 2 else gaps[a])
            gaps[a] = 0.0
        if self.p == self.r:
            return total
        return total * total if self.p == 2 else np.sqrt(total)

    def predict(self, trial: Trial) -> ArrayLike:
        """P(k) is in proportion to exp(-scale * distance) + background."""
        for option in range(trial.n_options):
            is_known = self.n_examples[trial.question, option] > 0
            self.terms[1] = -self.scale * self.distance(trial, option) if is_known else -np.inf
            self.logs[option] = max(log_sum_exp(self.terms), -1e300)
        return softmax(self.logs[: trial.n_options])

    def learn(self, trial: Trial, category: int, response: int) -> None:
        self.average_in(trial, category, 1.0)

    def rule_out(self, trial: Trial, response: int) -> None:
        """The other options share the example."""
        for option in range(trial.n_options):
            if option != response:
                self.average_in(trial, option, 1 / (trial.n_options - 1))

    def average_in(self, trial: Trial, option: int, share: float) -> None:
        q = trial.question
        self.n_examples[q, option] += share
        x, prototype = self.units[trial.stimulus_index], self.prototypes[q, option]
        for unit in range(len(x)):
            prototype[unit] += share * (x[unit] - prototype[unit]) / self.n_examples[q, option]

    def attribute_weights(self, trial: Trial) -> ArrayLike:
        return self.weights[trial.question]

    def summed_similarities(self, trial: Trial) -> ArrayLike:
        """The similarity to each prototype."""
        similarities = np.zeros(trial.n_options)
        for option in range(trial.n_options):
            if self.n_examples[trial.question, option] > 0:
                similarities[option] = np.exp(-self.scale * self.distance(trial, option))
        return similarities
