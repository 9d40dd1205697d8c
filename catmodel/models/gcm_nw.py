"""The Generalized Context Model. Equation numbers are Aha and McNulty's (1989).

The paper has no parameters: at their defaults, these leave its equations as they are.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catmodel import Bias, Lapse, Model, Parameter, Task, Trial
from catmodel.equations import log_sum_exp, softmax, weighted_gaps
from catmodel.models.extensions.contrast import Contrast
from catmodel.models.extensions.retrieval import Retrieval

# The prototype model has these too.
SCALE: Parameter = Parameter(
    1,
    0.01,
    1000,
    prior=(6, 1.2),
    plausible=(3, 20),
    starts=(0.3, 1.5, 4, 10, 25, 60, 150, 400, 1000),
    allowed="positive",
)
BACKGROUND: Parameter = Parameter(
    0,
    1e-6,
    1000,
    prior=(0.3, 2),
    plausible=(0.05, 1),
    starts=(1e-5, 1e-3, 0.03, 0.3, 3, 30),
    allowed="non-negative",
)


class GCMNW(Model):
    """The Generalized Context Model with equal attribute weights that are never learned."""

    parameters = {
        "scale": SCALE,
        "background": BACKGROUND,
        "gamma": Parameter(
            1,
            0.1,
            20,
            fitted=False,
            prior=(1.5, 0.8),
            plausible=(1, 3),
            starts=(0.3, 1, 3, 10),
            allowed="positive",
        ),
        "lapse": Lapse(),
        "decay": Parameter(
            0,
            0,
            2,
            fitted=False,
            offset=0.003,
            prior=(0.03, 1.5),
            plausible=(0.005, 0.1),
            starts=(0, 0.03, 0.5),
            allowed="non-negative",
        ),
        "bias": Bias(fitted=True),
    }
    # r = 2 is Euclidean distance and 1 city block; p = 2 is Gaussian similarity and 1 exponential.
    settings = {"r": (2, 1), "p": (2, 1), "guess": ("model", "response")}
    # Further settings, each of which lays a class over this one. A subclass must name them again.
    extensions: ClassVar[Mapping[str, Mapping[object, type[Model] | None]]] = {
        "similarity": {"distance": None, "contrast": Contrast},
        "retrieve": {"all": None, int: Retrieval},
    }
    choice_parameters = ("background", "gamma")
    learns_from_responses = False
    many_peaks = False
    compiled = True
    background: float

    def before_run(self, task: Task) -> None:
        self.stimuli, self.trained, self.nominal = task.stimuli, task.trained, task.nominal

    def start(self, task: Task) -> None:
        # By question, option and stimulus: its repeats are one trace, which decays as a whole.
        shape = (len(task.n_options), task.most_options, len(task.stimuli))
        self.repeats = np.zeros(shape, np.int64)
        self.strength = np.zeros(shape)
        self.last_stored = np.zeros(shape, np.int64)
        self.equal_weights = np.full(len(task.nominal), 1 / len(task.nominal))

    def weights_of(self, question: int, option: int) -> NDArray[np.float64]:
        return self.equal_weights

    def weighted_gaps(self, trial: Trial, y: int, weights: NDArray[np.float64]) -> float:
        """Equations 1 and 5, before the root."""
        return weighted_gaps(trial.stimulus, self.stimuli[y], weights, self.nominal, self.r)

    def distance(self, trial: Trial, option: int, y: int) -> float:
        """To the stored stimulus y."""
        total = self.weighted_gaps(trial, y, self.weights_of(trial.question, option))
        return np.sqrt(total) if self.r == 2 else total

    def log_similarity(self, distance: float, scale: float) -> float:
        """In logs, so that a large scale cannot turn every similarity into 0."""
        return -scale * (distance * distance if self.p == 2 else distance)

    def log_similarity_to(self, trial: Trial, option: int, y: int) -> float:
        return self.log_similarity(self.distance(trial, option, y), self.scale)

    def share_retrieved(self, question: int, option: int, y: int) -> float:
        """Of the stored trials of stimulus y. In the paper, every exemplar comes to mind."""
        return 1.0

    def log_summed_similarity(self, trial: Trial, option: int) -> float:
        """Equations 2 and 6, with the background added."""
        q, logs = trial.question, np.empty(len(self.trained) + 1)
        logs[0], n = np.log(self.background), 1
        for y in self.trained:
            share = self.share_retrieved(q, option, y)
            if self.repeats[q, option, y] and share > 0:
                age = trial.position - 1 - self.last_stored[q, option, y]
                strength = np.log(share * self.strength[q, option, y]) - self.decay * age
                logs[n] = strength + self.log_similarity_to(trial, option, y)
                n += 1
        return log_sum_exp(logs[:n])

    def summed_similarities(self, trial: Trial) -> ArrayLike:
        """To each option's exemplars, without the background."""
        sums, background = np.empty(trial.n_options), self.background
        self.background = 0.0 * background  # subtracting it would round small sums to 0
        for k in range(trial.n_options):
            sums[k] = np.exp(self.log_summed_similarity(trial, k))
        self.background = background
        return sums

    def predict(self, trial: Trial) -> ArrayLike:
        """Equations 3 and 7. With nothing stored and no background, the options are alike."""
        logs = np.empty(trial.n_options)
        for option in range(trial.n_options):
            logs[option] = max(self.log_summed_similarity(trial, option), -1e300)
        return softmax(logs, self.gamma)

    def learn(self, trial: Trial, category: int, response: int) -> None:
        self.store_exemplar(trial, category, 1.0)

    def rule_out(self, trial: Trial, response: int) -> None:
        """The other options share the exemplar's strength. No weight is learned."""
        for option in range(trial.n_options):
            if option != response:
                self.store_exemplar(trial, option, 1 / (trial.n_options - 1))

    def store_exemplar(self, trial: Trial, option: int, strength: float) -> None:
        trace = trial.question, option, trial.stimulus_index
        age = trial.position - self.last_stored[trace]
        self.strength[trace] = self.strength[trace] * np.exp(-self.decay * age) + strength
        self.last_stored[trace] = trial.position
        self.repeats[trace] += 1

    def attribute_weights(self, trial: Trial) -> ArrayLike:
        return self.weights_of(trial.question, 0)
