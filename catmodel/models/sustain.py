"""Supervised SUSTAIN (Love, Medin & Gureckis, 2004), as the R package catlearn computes it.

Each question has clusters of its own.
"""

import numpy as np
from numpy.typing import ArrayLike

from catmodel import Bias, Lapse, Model, Parameter, Task, Trial
from catmodel.equations import humble_error, input_units, move_towards, normalise, softmax

# Activations this close are tied, so that rounding cannot make the order of attributes matter.
TIED = 1 + 1e-13
TINY = 1e-300


class SUSTAIN(Model):
    """A network that recruits a cluster when surprised (Love, Medin & Gureckis, 2004)."""

    parameters = {
        "focus": Parameter(
            3,
            0,
            30,
            offset=0.5,
            prior=(3, 1),
            plausible=(1, 9),
            starts=(0, 1, 3, 9, 25),
            allowed=(0, 50),
        ),
        "competition": Parameter(
            2,
            0,
            30,
            offset=0.5,
            prior=(2.5, 1),
            plausible=(1, 6),
            starts=(0.3, 2, 10),
            allowed=(0, 100),
        ),
        "decision": Parameter(
            12,
            0.01,
            1000,
            prior=(10, 1),
            plausible=(5, 20),
            starts=(1.5, 5, 15, 60, 300),
            allowed="positive",
        ),
        "learning_rate": Parameter(
            0.1,
            0.001,
            1,
            prior=(0.08, 1.2),
            plausible=(0.03, 0.3),
            starts=(0.003, 0.01, 0.04, 0.1, 0.3, 0.7),
            allowed=(0, 1),
        ),
        "lapse": Lapse(),
        "bias": Bias(),
    }
    settings = {"attention": ("shared", "per-question")}
    choice_parameters = ("decision",)
    signals = {
        "raw_attention": "attribute",
        "clusters": "question",
        "winner": "question",
        "recruited": "question after feedback",
    }
    learns_from_responses = False
    stepped = True  # whether a cluster is recruited is all or nothing
    compiled = True

    def before_run(self, task: Task) -> None:
        self.units, self.attribute_of = input_units(task)
        self.per_question = self.attention == "per-question"

    def start(self, task: Task) -> None:
        n_questions, n_options, most = len(task.n_options), task.most_options, task.n_trials
        shape = (n_questions if self.per_question else 1, len(task.nominal))
        self.tuning, self.retuning = np.ones(shape), np.zeros(shape)  # lambda, and its next change
        self.weights = np.full(shape, 1 / shape[1])
        self.n_clusters = np.zeros(n_questions, np.int64)
        self.n_reported = np.zeros(n_questions, np.int64)  # by the signal `recruited`
        self.positions = np.empty((n_questions, most, self.units.shape[1]))
        self.links = np.zeros((n_questions, most, n_options))
        self.labels = np.zeros((n_questions, most), np.int64)
        # What predict leaves for learn. The first two go by cluster and then attribute.
        self.gaps = np.empty((n_questions, most * shape[1]))
        self.matches = np.empty((n_questions, most * shape[1]))
        self.activation, self.rivals = np.zeros((n_questions, most)), np.empty(most)
        self.winners, self.winners_output = np.zeros(n_questions, np.int64), np.zeros(n_questions)
        self.outputs = np.zeros((n_questions, n_options))

    def activate(self, trial: Trial) -> None:
        """Equations 4 and 5. Exponentials are quickest in a loop of their own."""
        q, x, n = trial.question, self.units[trial.stimulus_index], len(trial.stimulus)
        tuning, weights = self.tuning[q * self.per_question], self.weights[q * self.per_question]
        gaps, matches = self.gaps[q], self.matches[q, : self.n_clusters[q] * n]
        for at in range(len(matches)):
            gaps[at] = 0.0
        for unit, a in enumerate(self.attribute_of):
            value, steepness = x[unit], -tuning[a]
            for cluster in range(self.n_clusters[q]):
                at = cluster * n + a
                gaps[at] += abs(value - self.positions[q, cluster, unit])
                matches[at] = steepness * gaps[at]
        for at in range(len(matches)):
            matches[at] = np.exp(matches[at])
        for cluster in range(self.n_clusters[q]):
            total = 0.0
            for a in range(n):
                total += weights[a] * matches[cluster * n + a]
            self.activation[q, cluster] = total

    def compete(self, q: int) -> None:
        """Equation 6: the winner, which is the oldest of equals, and its output."""
        activation, rivals = self.activation[q], self.rivals[: self.n_clusters[q]]
        winner, most, rivalry = 0, activation[0], 0.0
        for cluster in range(len(rivals)):
            rivals[cluster] = activation[cluster]
            if activation[cluster] > most * TIED:
                winner, most = cluster, activation[cluster]
        if most > 0:
            for cluster in range(len(rivals)):
                rivals[cluster] = self.competition * np.log(max(rivals[cluster] / most, TINY))
            for cluster in range(len(rivals)):
                rivalry += np.exp(rivals[cluster])
        self.winners[q], self.winners_output[q] = winner, most / max(rivalry, 1.0)

    def predict(self, trial: Trial) -> ArrayLike:
        q = trial.question
        self.activate(trial)
        self.compete(q)
        for option in range(trial.n_options):  # equation 7
            self.outputs[q, option] = (
                self.links[q, self.winners[q], option] * self.winners_output[q]
            )
        return softmax(self.outputs[q, : trial.n_options], self.decision)  # equation 8

    def recruit(self, trial: Trial, category: int) -> None:
        """A cluster on the stimulus. If one is there already, it learns in the winner's place."""
        q, new, n = trial.question, self.n_clusters[trial.question], len(trial.stimulus)
        for cluster in range(new):
            apart = 0.0
            for a in range(n):
                apart += self.gaps[q, cluster * n + a]
            if apart == 0 and self.labels[q, cluster] == category:
                if cluster != self.winners[q]:
                    self.winners[q], self.winners_output[q] = cluster, 0.0
                return
        for unit in range(self.units.shape[1]):
            self.positions[q, new, unit] = self.units[trial.stimulus_index, unit]
        for a in range(n):
            self.gaps[q, new * n + a], self.matches[q, new * n + a] = 0.0, 1.0
        self.labels[q, new], self.activation[q, new], self.n_clusters[q] = category, 1.0, new + 1
        self.compete(q)

    def learn(self, trial: Trial, category: int, response: int) -> None:
        q, row, rate = trial.question, trial.question * self.per_question, self.learning_rate
        outputs, n, n_as_strong = self.outputs[q], len(trial.stimulus), 0
        for option in range(trial.n_options):
            n_as_strong += outputs[option] >= outputs[category]
        if n_as_strong != 1:  # equation 10
            self.recruit(trial, category)
        winner = self.winners[q]
        for option in range(trial.n_options):  # equations 9 and 14, with the outputs from before
            error = humble_error(outputs[option], option == category, 0.0)
            self.links[q, winner, option] += rate * error * self.winners_output[q]
        for a in range(n):  # equation 13
            stretched = self.tuning[row, a] * self.gaps[q, winner * n + a]
            self.retuning[row, a] += rate * self.matches[q, winner * n + a] * (1 - stretched)
        x = self.units[trial.stimulus_index]
        move_towards(self.positions[q, winner], x, rate)  # equation 12

    def rule_out(self, trial: Trial, response: int) -> None:
        """A cluster needs a label, so none is recruited. The winner's wrong link weakens."""
        q = trial.question
        winner, output = self.winners[q], self.winners_output[q]
        error = humble_error(self.outputs[q, response], False, 0.0)
        self.links[q, winner, response] += self.learning_rate * error * output

    def after_trial(self) -> None:
        for row in range(len(self.tuning)):
            tuning, weights = self.tuning[row], self.weights[row]
            for a in range(len(tuning)):
                tuning[a], self.retuning[row, a] = tuning[a] + self.retuning[row, a], 0.0
            for a in range(len(tuning)):
                weights[a] = self.focus * np.log(tuning[a])
            for a in range(len(weights)):
                weights[a] = np.exp(weights[a])
            normalise(weights)

    def attribute_weights(self, trial: Trial) -> ArrayLike:
        return self.weights[trial.question * self.per_question]

    def summed_similarities(self, trial: Trial) -> ArrayLike:
        """The summed output of each option's clusters, each by equation 6 as if it had won."""
        q, sums = trial.question, np.zeros(trial.n_options)
        winner, output = self.winners[q], self.winners_output[q]
        if output > 0:
            for cluster in range(self.n_clusters[q]):
                relative = self.activation[q, cluster] / self.activation[q, winner]
                sums[self.labels[q, cluster]] += output * relative ** (self.competition + 1)
        return sums

    def raw_attention(self, trial: Trial) -> ArrayLike:
        """The tuning of the attribute's receptive field, lambda."""
        return self.tuning[trial.question * self.per_question]

    def clusters(self, trial: Trial) -> int:
        """How many clusters there are."""
        return int(self.n_clusters[trial.question])

    def winner(self, trial: Trial) -> float:
        """The most active cluster, counted from 1 in the order of recruitment."""
        return self.winners[trial.question] + 1.0 if self.clusters(trial) else np.nan

    def recruited(self, trial: Trial) -> int:
        """1 if the feedback recruited a cluster, and otherwise 0."""
        n_new = self.clusters(trial) - self.n_reported[trial.question]
        self.n_reported[trial.question] += n_new
        return int(n_new)
