"""The rational model of categorisation, with its author's local MAP algorithm.

Anderson, J. R. (1991). The adaptive nature of human categorization. Psychological Review, 98,
409-429.

Added assumptions:
- Each question's answer is one more discrete feature, so the questions share their clusters.
- A trial without feedback joins no cluster. Of equally probable clusters, the oldest is joined.
- A nominal attribute has the values that are met in training. Any other has a count of 0.
- A number that is trained only at its two ends is discrete. A test value between them has a
  probability between theirs.
- `spread` scales the priors of discrete and continuous attributes alike, so that it matters in
  every table. `gamma` sharpens the choice. With both at 1, the model is Anderson's.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Bias, Lapse, Model, Parameter, Task, Trial
from catmodel.equations import centred, softmax

# Posteriors this close are tied, so that rounding cannot make the order of attributes matter.
TIED = 1 + 1e-10


class Rational(Model):
    """A Bayesian learner that puts each stimulus in its most probable cluster (Anderson, 1991)."""

    parameters = {
        "coupling": Parameter(
            0.3,
            0.01,
            0.99,
            scale="linear",
            plausible=(0.2, 0.7),
            prior=(0.4, 0.3),
            starts=(0.05, 0.2, 0.35, 0.5, 0.7, 0.9),
            allowed=(1e-9, 1 - 1e-9),
        ),
        "spread": Parameter(
            1,
            0.001,
            30,
            plausible=(0.05, 1),
            prior=(0.4, 1.5),
            starts=(0.005, 0.04, 0.2, 1, 5),
            allowed="positive",
        ),
        "label_prior": Parameter(
            1,
            0.001,
            30,
            plausible=(0.05, 1),
            prior=(0.3, 1.5),
            starts=(0.005, 0.05, 0.4, 3),
            allowed="positive",
        ),
        "gamma": Parameter(
            1, 0.1, 20, plausible=(1, 3), prior=(1.5, 0.8), starts=(0.6, 1.5, 4), allowed="positive"
        ),
        "mean_confidence": Parameter(
            1, 0.01, 100, fitted=False, plausible=(0.3, 3), prior=(1, 1.2), allowed="positive"
        ),
        "variance_confidence": Parameter(
            1, 0.1, 100, fitted=False, plausible=(1, 10), prior=(2, 1.2), allowed="positive"
        ),
        "lapse": Lapse(),
        "bias": Bias(),
    }
    choice_parameters = ("gamma",)
    signals = {"familiarity": "question", "clusters": "question", "winner": "question"}
    learns_from_responses = False
    stepped = True  # a stimulus joins one cluster or another
    compiled = True

    def before_run(self, task: Task) -> None:
        stimuli, is_binary = centred(task)
        is_discrete = task.nominal | is_binary
        self.numbers = stimuli[:, ~is_discrete]
        codes = np.where(is_binary, np.clip((stimuli + 1) / 2, 0, 1).round(4), stimuli)
        self.between, values = np.modf(codes[:, is_discrete])
        self.values = values.astype(np.int64)
        n_met = [max(len(np.unique(column)), 1) for column in self.values[task.trained].T]
        n_values = np.where(task.nominal[is_discrete], n_met, 2).astype(np.int64)
        self.by_n_values = np.column_stack(np.unique(n_values, return_counts=True))
        self.most_values = int(self.values.max(initial=1)) + 1

    def start(self, task: Task) -> None:
        most, n_questions = task.n_trials + 1, len(task.n_options)
        self.n_options, self.n_clusters = task.n_options, 0
        self.sizes = np.zeros(most, np.int64)
        self.counts = np.zeros((most, self.values.shape[1], self.most_values), np.int32)
        self.means = np.zeros((most, self.numbers.shape[1]))
        # The sums of squares begin at a_0 sigma_0^2. Anderson's sigma_0 is a quarter of the range.
        self.squares = np.full(self.means.shape, self.variance_confidence * self.spread * 0.5**2)
        self.labels = np.zeros((most, n_questions, task.most_options), np.int32)
        self.label_chances = np.empty(self.labels.shape)  # P(option | k)
        self.log_counts = np.empty(most)
        for count in range(most):
            self.log_counts[count] = np.log(count + self.spread)
        self.log_constants = np.empty(most)
        self.shown, self.had_feedback = -1, False
        # Each cluster's first stimulus and labels. The empty cluster has this trial's labels.
        self.founder, self.taught = np.zeros(most, np.int64), np.full((most, n_questions), -1)
        self.copies, self.original = np.ones(most, np.int64), np.zeros(most, np.int64)
        # The clusters that have copies, from the oldest to the empty one, and P(k | F) of each.
        self.distinct, self.n_distinct, self.posterior = np.zeros(most, np.int64), 1, np.empty(most)
        self.refresh(0)

    def refresh(self, k: int) -> None:
        """What is the same for every stimulus F: P(option | k), and factors of P(k) P(F | k)."""
        for q, n_options in enumerate(self.n_options):
            n_labels = n_options * self.label_prior
            for option in range(n_options):
                n_labels += self.labels[k, q, option]
            for option in range(n_options):
                count = self.labels[k, q, option] + self.label_prior
                self.label_chances[k, q, option] = count / n_labels
        n = self.sizes[k]
        total = np.log(self.coupling * n if n else 1 - self.coupling)
        for n_values, n_attributes in self.by_n_values:
            total -= n_attributes * np.log(n + n_values * self.spread)
        freedom, widening = self.variance_confidence + n, 1 + 1 / (self.mean_confidence + n)
        for squares in self.squares[k]:
            total += math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)
            total -= np.log(np.pi * squares * widening) / 2
        self.log_constants[k] = total

    def log_joint(self, k: int, stimulus: int) -> float:
        """P(k) P(F | k): Dirichlet for a discrete attribute, and Student's t for a number."""
        total, n = self.log_constants[k], self.sizes[k]
        for i in range(self.values.shape[1]):
            share = self.between[stimulus, i]
            if share == 0:
                total += self.log_counts[self.counts[k, i, self.values[stimulus, i]]]
            else:
                count = (1 - share) * self.counts[k, i, 0] + share * self.counts[k, i, 1]
                total += np.log(count + self.spread)
        for i in range(self.numbers.shape[1]):
            width = self.squares[k, i] * (1 + 1 / (self.mean_confidence + n))
            miss = self.numbers[stimulus, i] - self.means[k, i]
            total -= (self.variance_confidence + n + 1) / 2 * np.log(1 + miss * miss / width)
        return float(total)

    def weigh_clusters(self) -> None:
        """P(k | F), up to a constant factor."""
        posterior, largest = self.posterior[: self.n_distinct], -np.inf
        for at in range(len(posterior)):
            posterior[at] = self.log_joint(self.distinct[at], self.shown)
            largest = max(largest, posterior[at])
        for at in range(len(posterior)):
            posterior[at] = np.exp(posterior[at] - largest)

    def predict(self, trial: Trial) -> ArrayLike:
        """P(option | F) sums P(k | F) P(option | k) over the clusters and a new, empty one."""
        if self.shown < 0:
            self.shown = trial.stimulus_index
            self.weigh_clusters()
        q, logs = trial.question, np.empty(trial.n_options)
        for option in range(trial.n_options):
            total = 0.0
            for at, k in enumerate(self.distinct[: self.n_distinct]):
                total += self.copies[k] * self.posterior[at] * self.label_chances[k, q, option]
            logs[option] = np.log(total)
        return softmax(logs, self.gamma)

    def learn(self, trial: Trial, category: int, response: int) -> None:
        self.taught[self.n_clusters, trial.question], self.had_feedback = category, True
        for at, k in enumerate(self.distinct[: self.n_distinct]):
            self.posterior[at] *= self.label_chances[k, trial.question, category]

    def likeliest_cluster(self) -> int:
        best, to_beat = 0, -1.0
        for at in range(self.n_distinct):
            if self.posterior[at] > to_beat:
                best, to_beat = at, self.posterior[at] * TIED
        return int(self.distinct[best])

    def after_trial(self) -> None:
        """Local MAP: the stimulus and its labels join their most probable cluster for good."""
        if self.had_feedback:
            best = self.likeliest_cluster()
            self.join(best)
            if best == self.n_clusters:
                self.count_as_copy(best)
                self.n_clusters, self.n_distinct = best + 1, self.n_distinct + self.copies[best]
                self.distinct[self.n_distinct - 1] = self.n_clusters
                self.refresh(self.n_clusters)
            elif self.copies[best] > 1:
                self.pass_on_copies(best)
        self.shown, self.had_feedback = -1, False
        for q in range(len(self.n_options)):
            self.taught[self.n_clusters, q] = -1

    def join(self, k: int) -> None:
        for i in range(self.values.shape[1]):
            self.counts[k, i, self.values[self.shown, i]] += 1
        confidence = self.mean_confidence + self.sizes[k]
        for i in range(self.numbers.shape[1]):
            miss = self.numbers[self.shown, i] - self.means[k, i]
            self.means[k, i] += miss / (confidence + 1)
            self.squares[k, i] += miss * miss * confidence / (confidence + 1)
        for q, category in enumerate(self.taught[self.n_clusters]):
            if category >= 0:
                self.labels[k, q, category] += 1
        self.sizes[k] += 1
        self.refresh(k)

    def summed_similarities(self, trial: Trial) -> ArrayLike:
        """P(F, option), up to a constant factor. So a feature is inferred just as a label is."""
        sums = np.zeros(trial.n_options)
        for k in self.distinct[: self.n_distinct]:
            joint = self.copies[k] * np.exp(self.log_joint(k, self.shown))
            for option in range(trial.n_options):
                sums[option] += joint * self.label_chances[k, trial.question, option]
        return sums

    def familiarity(self, trial: Trial) -> float:
        """The probability that the stimulus belongs to an old cluster, and not to a new one."""
        old = 0.0
        for at, k in enumerate(self.distinct[: self.n_distinct - 1]):
            old += self.copies[k] * self.posterior[at]
        return float(old / (old + self.posterior[self.n_distinct - 1]))

    def clusters(self, trial: Trial) -> int:
        """How many clusters there are."""
        return self.n_clusters

    def winner(self, trial: Trial) -> int:
        """The most probable cluster, counted from 1. A new one is one more than `clusters`."""
        return self.likeliest_cluster() + 1

    # At a low coupling, every trial makes a cluster. To save time, the oldest of identical
    # one-member clusters stands for them all, and the others have 0 copies.

    def count_as_copy(self, new: int) -> None:
        self.founder[new], self.original[new] = self.shown, new
        for k in self.distinct[: self.n_distinct - 1]:
            is_same = self.sizes[k] == 1 and self.founder[k] == self.shown
            for q in range(len(self.n_options) if is_same else 0):
                is_same &= self.taught[k, q] == self.taught[new, q]
            if is_same:
                self.copies[k], self.copies[new] = self.copies[k] + 1, 0
                self.original[new] = self.original[k]

    def pass_on_copies(self, grown: int) -> None:
        heir = grown + 1
        while self.original[heir] != self.original[grown]:
            heir += 1
        self.copies[heir], self.copies[grown] = self.copies[grown] - 1, 1
        at, self.n_distinct = self.n_distinct, self.n_distinct + 1
        while self.distinct[at - 1] > heir:
            self.distinct[at], at = self.distinct[at - 1], at - 1
        self.distinct[at] = heir
