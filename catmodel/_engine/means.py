"""The observation of published means, each of which a model's mean over sequences predicts.

mean_i ~ Normal(the model's mean_i, se_i^2 + error_sd^2)

Without standard errors, the likelihood is highest where the summed squared error is lowest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import Run
from catmodel._engine.choice import ChoiceAlone, ChoiceRun
from catmodel._engine.parameters import Parameter
from catmodel._engine.prepared import Prediction, PreparedRun
from catmodel._engine.variant import Observation, Variant
from catmodel._errors import InputError

LEAST_ERROR_SD = 0.001  # as papers round their means
_ERROR_SD = Parameter(
    0.05, LEAST_ERROR_SD, 1.0, prior=(0.05, 1.0), starts=(0.05,), allowed="positive"
)
_POINTS_AT_A_TIME = 128


class AveragedSequence(NamedTuple):
    """One unanswered run of a design, and the probabilities in it that some mean takes in."""

    run: Run
    rows: Integers
    options: Integers
    # For a model that learns from its own responses. They are the same at every point.
    draws: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class MeansRun(Run):
    """Each row is a mean, as the share of its `response`, and `trial` is its index in the rest."""

    sequences: Sequence[AveragedSequence]
    # By mean, the weights of the sequences' probabilities, taken end to end.
    averaging: csr_array
    # Whether the means are 1 minus those averages.
    counts_errors: bool
    observed: Floats
    standard_errors: Floats
    # Less than 1 for shares that must sum to 1, of which one says nothing new.
    independence: Floats
    # Each mean's log-likelihood for a learner who guesses.
    chance: Floats

    @property
    def n_rows_played(self) -> int:
        return sum(each.run.n_rows_played for each in self.sequences)

    def measured(self, averages: Floats) -> Floats:
        return 1 - averages if self.counts_errors else averages

    def densities(self, predicted: Floats, error_sd: Floats) -> Floats:
        """Give each mean's log-likelihood, for each row of `predicted`."""
        variances = self.standard_errors**2 + error_sd[:, None] ** 2
        terms = (predicted - self.observed) ** 2 / variances + np.log(math.tau * variances)
        return np.asarray(-terms * self.independence / 2)


@dataclass(frozen=True)
class Means(Observation):
    """Means over people and trials, with normal errors."""

    name = "means"
    is_default = True  # no setting chooses it
    parameters: ClassVar = {"error_sd": _ERROR_SD}
    # Whether the model learns from its own responses, so that they must be simulated.
    responds: bool = field(default=False, compare=False)

    @property
    def has_steps(self) -> bool:
        return self.responds

    def prepare(self, variant: Variant, run: Run) -> "AveragedRun":
        assert isinstance(run, MeansRun)
        return AveragedRun(variant, run, responds=self.responds)

    def draws(self, run: Run, generator: np.random.Generator) -> Floats:
        raise NotImplementedError("A mean is no response, and no learner gives one.")

    def check_parts(
        self, label: str, run: Run, parts: Sequence[Flags], *, is_simulated: bool
    ) -> None:
        if is_simulated and len(parts) > 1:
            raise InputError(
                f"The intervals of {label} come from a bootstrap, which cannot be made of means "
                "with --per within a condition. Drop one of the two."
            )


class AveragedRun(PreparedRun):
    """A model on all the sequences of a `MeansRun`. The last of its values is `error_sd`."""

    def __init__(self, variant: Variant, run: MeansRun, *, responds: bool) -> None:
        self._variant = variant.observed_as(ChoiceAlone())
        self._run, self._responds = run, responds
        self._prepared = [self._variant.prepare(each.run) for each in run.sequences]

    def means_at(self, values: Floats) -> Floats:
        """Give them by row of `values` and mean. They are NaN where the model breaks down."""
        # A step along error_sd leaves the model as it is.
        distinct, which = np.unique(values[:, :-1], axis=0, return_inverse=True)
        means = np.empty((len(distinct), len(self._run.observed)))
        for first in range(0, len(distinct), _POINTS_AT_A_TIME):
            some = slice(first, first + _POINTS_AT_A_TIME)
            means[some] = self.averaged(self.end_to_end(distinct[some]))
        return means[which.ravel()]

    def end_to_end(self, values: Floats) -> Floats:
        """Give the probabilities that the means take in, for each row of the model's own values."""
        with np.errstate(all="ignore"):
            picked = [
                self._probabilities(prepared, each, values)[:, each.rows, each.options]
                for prepared, each in zip(self._prepared, self._run.sequences, strict=True)
            ]
        return np.hstack(picked)

    def averaged(self, probabilities: Floats) -> Floats:
        """Give the means, for each row of `end_to_end`."""
        return self._run.measured(self._run.averaging @ probabilities.T).T

    def _probabilities(
        self, prepared: PreparedRun, sequence: AveragedSequence, values: Floats
    ) -> Floats:
        if not self._responds:
            return prepared.probabilities_at(values)
        if isinstance(prepared, ChoiceRun):
            return np.array([prepared.own_probabilities(point, sequence.draws) for point in values])
        answered = (prepared.answer(sequence.run, point, sequence.draws) for point in values)
        each = zip(map(self._variant.prepare, answered), values, strict=True)
        return np.array([learner.predict(point).probabilities for learner, point in each])

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        densities = self._run.densities(self.means_at(values), values[:, -1])
        scores = densities[:, self._run.trial[self._run.scored]].sum(axis=1)
        return np.where(np.isnan(scores), -np.inf, scores)

    def errors_at(self, values: Floats) -> Floats:
        """Give those of the scored means, weighted as the likelihood does at the usual error_sd."""
        run = self._run
        weights = np.sqrt(run.independence) / np.hypot(run.standard_errors, _ERROR_SD.default)
        errors: Floats = (self.means_at(values) - run.observed) * weights
        return errors[:, run.trial[run.scored]]

    def probabilities_at(self, values: Floats) -> Floats:
        """A row's `response` has the model's mean, and the other option the rest."""
        means = self.means_at(values)[:, self._run.trial]
        return np.stack([means, 1 - means], axis=-1)

    def predict(self, values: Floats) -> Prediction:
        [probabilities] = self.probabilities_at(values[None])
        weights = np.full((*probabilities.shape, len(self._run.attributes)), np.nan)
        return Prediction(probabilities, weights)

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        raise NotImplementedError("A mean is no response, and no learner gives one.")

    def imitation(self, run: Run, values: Floats, generator: np.random.Generator) -> Run:
        assert isinstance(run, MeansRun)
        spread = np.hypot(run.standard_errors, values[-1])
        return replace(run, observed=generator.normal(self.means_at(values[None])[0], spread))
