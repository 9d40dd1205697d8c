"""GCM-EW: Aha and McNulty's (1989) weights for each concept, learned from error.

The model is catmodel's own. It replaces their learning rule with a gradient step, as in ALCOVE
(Kruschke, 1992), and adds three assumptions: a person's attention starts unequal, the latest
examples stand out in memory, and similarity and choice both sharpen with practice.
"""

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Bias, Lapse, Model, Parameter, Shares, Task, Trial
from catmodel.equations import add_scaled, dot, gap, softmax

# Practice is measured from here: after this many examples, scale and gamma have their own values.
PRACTISED, HEAD_START = 50, 10
# Rule-exemplar has these too.
ATTENTION: tuple[str, ...] = "per-concept", "per-question", "shared"
BACKGROUND: Parameter = Parameter(
    0.5, 1e-4, 300, False, prior=(0.3, 2), plausible=(0.05, 3), allowed="positive"
)
RECENCY: Parameter = Parameter(
    3, 0.01, 300, prior=(3, 1.5), plausible=(0.5, 20), starts=(3,), allowed="non-negative"
)
GROWTH: Parameter = Parameter(
    0.2, -1, 2, scale="linear", prior=(0.17, 0.2), plausible=(0, 0.5), starts=(0.2,)
)


class GCMEW(Model):
    """The Generalized Context Model with attribute weights for each concept (Aha & McNulty, 1989)
    that are learned from error, and with salience, recency and practice."""

    # Background, decay and lapse are not fitted, since one person's data do not recover them.
    parameters = {
        "scale": Parameter(
            5, 0.05, 200, prior=(5, 1.2), plausible=(2, 12), starts=(2, 8), allowed="positive"
        ),
        "background": BACKGROUND,
        "gamma": Parameter(
            1.7, 0.1, 20, prior=(1.5, 0.8), plausible=(1, 3), starts=(1.7,), allowed="positive"
        ),
        "attention_rate": Parameter(
            0.3, 1e-3, 10, prior=(0.3, 1.3), plausible=(0.03, 2), starts=(0.3,), allowed=(0, 1e3)
        ),
        "recency": RECENCY,
        "decay": Parameter(
            0.17, 1e-3, 3, False, prior=(0.15, 1.2), plausible=(0.05, 0.5), allowed="non-negative"
        ),
        "growth": GROWTH,
        "salience": Shares("attribute"),
        "lapse": Lapse(0.02),
        "bias": Bias(fitted=True),
    }
    # r = 2 is Euclidean distance, and 1 city block.
    settings = {"r": (2, 1), "attention": ATTENTION}
    learns_from_responses = False
    many_peaks = False
    compiled = True

    def before_run(self, task: Task) -> None:
        self.stimuli, self.nominal, self.n_trained = task.stimuli, task.nominal, len(task.trained)
        question, option = np.indices((len(task.n_options), task.most_options))
        self.vector_of = {
            "per-concept": question * task.most_options + option,
            "per-question": question,
            "shared": 0 * question,
        }[self.attention]
        self.n_vectors = int(self.vector_of.max()) + 1

    def start(self, task: Task) -> None:
        n_questions, n_options = self.vector_of.shape
        n_vectors, n_attributes = self.n_vectors, len(task.nominal)
        self.logits = np.empty((n_vectors, n_attributes))
        self.weights = np.empty((n_vectors, n_attributes))
        for vector in range(n_vectors):
            for a in range(n_attributes):
                self.logits[vector, a] = np.log(max(self.salience[0, a], 1e-300))
        self.after_trial()
        # By question and option, a trace for each stimulus: its repeats, and how recent they are.
        self.n_examples = np.zeros(n_questions, np.int64)
        self.n_traces = np.zeros((n_questions, n_options), np.int64)
        self.stored = np.zeros((n_questions, n_options, self.n_trained), np.int64)
        self.repeats = np.zeros((n_questions, n_options, self.n_trained))
        self.recent = np.zeros((n_questions, n_options, self.n_trained))
        # What predict leaves for learn: each summed similarity, and its gradient over the weights.
        self.summed = np.zeros((n_questions, n_options))
        self.gradients = np.zeros((n_questions, n_options, n_attributes))
        self.gaps, self.logs = np.zeros(n_attributes), np.zeros(n_options)

    def sum_similarity(self, trial: Trial, k: int, scale: float) -> None:
        q, x, gaps = trial.question, trial.stimulus, self.gaps
        weights, gradients = self.weights[self.vector_of[q, k]], self.gradients[q, k]
        total = self.background
        for a in range(len(x)):
            gradients[a] = 0.0
        for j in range(self.n_traces[q, k]):
            distance, steepness = 0.0, scale
            for a in range(len(x)):
                apart = gap(x[a], self.stimuli[self.stored[q, k, j], a], self.nominal[a])
                gaps[a] = apart * apart if self.r == 2 else apart
                distance += weights[a] * gaps[a]
            if self.r == 2:
                distance = np.sqrt(distance)
                steepness = scale / max(2 * distance, 1e-9)
            strength = self.repeats[q, k, j] + self.recency * self.recent[q, k, j]
            support = strength * np.exp(-scale * distance)
            total += support
            add_scaled(gradients, -steepness * support, gaps)
        self.summed[q, k] = total

    def practice(self, trial: Trial) -> float:
        return float((self.n_examples[trial.question] + HEAD_START) / (PRACTISED + HEAD_START))

    def weigh_exemplars(self, trial: Trial) -> None:
        """Leave in `logs` the log of each option's evidence."""
        sharpening = np.exp(self.growth * np.log(self.practice(trial)))
        for k in range(trial.n_options):
            self.sum_similarity(trial, k, sharpening * self.scale)
            self.logs[k] = sharpening * self.gamma * np.log(self.summed[trial.question, k])

    def predict(self, trial: Trial) -> ArrayLike:
        self.weigh_exemplars(trial)
        return softmax(self.logs[: trial.n_options])

    def summed_similarities(self, trial: Trial) -> ArrayLike:
        """To each option's exemplars, without the background. The report draws these."""
        sums = np.empty(trial.n_options)
        for k in range(trial.n_options):
            sums[k] = max(self.summed[trial.question, k] - self.background, 0.0)
        return sums

    def learn(self, trial: Trial, category: int, response: int) -> None:
        """The logits climb log(S_true / sum of S), where S is summed similarity."""
        self.fade_recency(trial)
        for k in range(trial.n_options):
            self.shift_attention(trial, k, 1.0 if k == category else 0.0)
        self.store(trial, category, 1.0)

    def rule_out(self, trial: Trial, response: int) -> None:
        """The logits climb log(1 - S_response / sum of S). The other options share the exemplar."""
        self.fade_recency(trial)
        summed, others = self.summed[trial.question], 0.0
        for k in range(trial.n_options):
            others += 0.0 if k == response else summed[k]
        for k in range(trial.n_options):
            self.shift_attention(trial, k, 0.0 if k == response else summed[k] / others)
            if k != response:
                self.store(trial, k, 1 / (trial.n_options - 1))

    def shift_attention(self, trial: Trial, k: int, target: float) -> None:
        q, total = trial.question, 0.0
        for option in range(trial.n_options):
            total += self.summed[q, option]
        vector, gradients = self.vector_of[q, k], self.gradients[q, k]
        step = self.attention_rate * (target - self.summed[q, k] / total) / self.summed[q, k]
        mean_gradient = dot(self.weights[vector], gradients)
        for a in range(len(gradients)):
            self.logits[vector, a] += (
                step * self.weights[vector, a] * (gradients[a] - mean_gradient)
            )

    def fade_recency(self, trial: Trial) -> None:
        q, kept = trial.question, np.exp(-self.decay)
        for k in range(trial.n_options):
            for j in range(self.n_traces[q, k]):
                self.recent[q, k, j] *= kept
        self.n_examples[q] += 1

    def store(self, trial: Trial, k: int, share: float) -> None:
        q, trace = trial.question, 0
        while trace < self.n_traces[q, k] and self.stored[q, k, trace] != trial.stimulus_index:
            trace += 1
        self.n_traces[q, k] = max(self.n_traces[q, k], trace + 1)
        self.stored[q, k, trace] = trial.stimulus_index
        self.repeats[q, k, trace] += share
        self.recent[q, k, trace] += share

    def after_trial(self) -> None:
        for vector in range(len(self.weights)):
            shares = softmax(self.logits[vector])
            for a in range(len(shares)):
                self.weights[vector, a] = shares[a]

    def attribute_weights(self, trial: Trial) -> ArrayLike:
        weights = np.empty((trial.n_options, len(trial.stimulus)))
        for k in range(trial.n_options):
            for a in range(len(trial.stimulus)):
                weights[k, a] = self.weights[self.vector_of[trial.question, k], a]
        return weights
