"""The observation of a choice alone. A model's probabilities get its bias, and then its lapse.

P(k) = (1 - lapse) * bias_k p_k / sum of bias_j p_j + lapse / K
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import NONE, Run
from catmodel._engine.compiling.kernels import lean
from catmodel._engine.definition import blamed_on
from catmodel._engine.judgements import JudgedRun
from catmodel._engine.playing import Player
from catmodel._engine.prepared import CountedResponses, Prediction, PreparedRun, choice_draws
from catmodel._engine.switching import SwitchingRun
from catmodel._engine.trial_loop import WEIGHTS
from catmodel._engine.variant import Observation, Variant
from catmodel._errors import InputError

# Probabilities are multiplied until they fall below this, which saves most logarithms.
_FAINT = 1e-100
_SUM_TOLERANCE = 1e-6


class ChoiceAlone(Observation):
    """The option that was chosen, and nothing more."""

    name = "choice"
    is_default = has_tuned_kernels = True

    def prepare(self, variant: Variant, run: Run) -> PreparedRun:
        if variant.members:
            return SwitchingRun(variant, run)
        if run.classified != run.questions:
            return JudgedRun(variant, run)
        if run.counts is not None:
            singly = self.prepare(variant, replace(run, counts=None))
            return CountedRun(singly, run, variant.least_chance)
        if variant.accelerator and run.open_verdicts is None:  # the kernels know only labels
            tuned = variant.accelerator.prepare(run, variant.settings)
            # Their own scores allow a probability of 0.
            return CountedRun(tuned, run, variant.least_chance) if variant.least_chance else tuned
        return ChoiceRun(variant, run)

    def draws(self, run: Run, generator: np.random.Generator) -> Floats:
        return choice_draws(run, generator)


class ChoiceRun(PreparedRun):
    """Any model's choices on one run, from playing it."""

    def __init__(self, variant: Variant, run: Run) -> None:
        self._model, self._run = variant.model, run
        self.player = Player(variant, run)
        self._least, self._last_played = variant.least_chance, dict[bytes, Floats]()
        self.width = int(run.option_counts[run.question].max())

    @cached_property
    def _rows(self) -> Integers:
        run, biases = self._run, self.player.rule.biases
        first_bias = np.full(len(run.trial), NONE) if biases is None else biases[run.question, 0]
        responses = np.where(run.scored, run.response, NONE)
        return np.column_stack([run.option_counts[run.question], first_bias, responses])

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        with blamed_on(self._model.source):
            if len(values) and not (self.player.is_read & is_free).any():
                return self._scores(self._played_once(values[0]), values)
            scores, first = np.empty(len(values)), 0
            for probabilities, _ in self.player.at_each(values):
                batch = slice(first, first := first + len(probabilities))
                scores[batch] = self._scores(probabilities, values[batch])
            return scores

    def _played_once(self, values: Floats) -> Floats:
        if (read := values[self.player.is_read].tobytes()) not in self._last_played:
            self._last_played = {read: next(self.player.at_each(values[None])).probabilities}
        return self._last_played[read]

    def _scores(self, probabilities: Floats, values: Floats) -> Floats:
        scores, lapse_at = np.empty(len(values)), self.player.rule.lapse
        bad = _score(probabilities, values, lapse_at, self._least, self._rows, scores)
        if bad != NONE:
            _refuse_bad_sums(self._run, probabilities[bad])
        return scores

    def unbiased_probabilities(self, values: Floats) -> Floats:
        """Give those from before bias and lapse, by row of `values`, row of the run and option."""
        with blamed_on(self._model.source):
            batches = [np.empty((0, len(self._rows), self.width))]
            if (values != values[:1])[:, self.player.is_read].any():
                batches += [played.probabilities for played in self.player.at_each(values)]
            else:
                batches += map(self._played_once, values)
            probabilities = np.concatenate(batches)
            self._scores(probabilities, np.ascontiguousarray(values))  # which checks them
        return probabilities

    def log_odds(self, values: Floats) -> Floats:
        """Give those against each scored response, by row of `values`, other option and response.

        They are from before bias and lapse, and finite unless the model breaks down.
        """
        with blamed_on(self._model.source):
            batches = [played.probabilities for played in self.player.at_each(values)]
            by_cell = np.concatenate(batches).reshape(len(values), -1).take(self._cells, axis=1)
            return np.asarray(np.log(by_cell[:, 1:] / by_cell[:, :1] + 1e-300))

    @cached_property
    def _cells(self) -> Integers:
        """Where each scored response is among the probabilities, and then each other option."""
        [rows] = np.nonzero(self._run.scored)
        options = (self._run.response[rows] + np.arange(self.width)[:, None]) % self.width
        return np.asarray(rows * self.width + options)

    def probabilities_at(self, values: Floats) -> Floats:
        return self.player.rule.applied(self.unbiased_probabilities(values), values)

    def predict(self, values: Floats) -> Prediction:
        unbiased = self.predict_unbiased(values)
        probabilities = self.player.rule.applied(unbiased.probabilities, values)
        _refuse_breakdown(self._model.name, self._run, probabilities)
        return Prediction(probabilities, unbiased.weights)

    def predict_unbiased(self, values: Floats, responses: Integers | None = None) -> Prediction:
        """Predict without bias and lapse, after these responses or else the run's own."""
        with blamed_on(self._model.source):
            probabilities, further = self.player.at(values, responses)
            _refuse_bad_sums(self._run, probabilities)
            weights = further[WEIGHTS]
            total = weights.sum(axis=2, keepdims=True)
            weights = np.where(total == 0, 1 / weights.shape[2], weights / total)
        _refuse_breakdown(self._model.name, self._run, probabilities)
        return Prediction(probabilities, weights)

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        responses, unbiased = self._respond(values, draws)
        _refuse_breakdown(self._model.name, self._run, unbiased)
        return responses

    def own_probabilities(self, values: Floats, draws: Floats) -> Floats:
        """Give those from which a learner draws, after its own responses."""
        return self.player.rule.applied(self._respond(values, draws)[1], values)

    def _respond(self, values: Floats, draws: Floats) -> tuple[Integers, Floats]:
        with blamed_on(self._model.source):
            responses, unbiased = self.player.respond(values, draws)
            _refuse_bad_sums(self._run, unbiased)
        return responses, unbiased


class CountedRun(PreparedRun):
    """A run whose rows may stand for many responses each. The model meets each row once."""

    def __init__(self, singly: PreparedRun, run: Run, least_chance: float) -> None:
        self._singly, self._responses = singly, CountedResponses(run, run.scored, least_chance)

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        if not len(values):
            return np.empty(0)
        with np.errstate(all="ignore"):
            scores = self._responses.log_likelihoods(self.probabilities_at(values))
        return np.where(np.isnan(scores), -np.inf, scores)

    def probabilities_at(self, values: Floats) -> Floats:
        return self._singly.probabilities_at(values)

    def predict(self, values: Floats) -> Prediction:
        return self._singly.predict(values)

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        return self._singly.simulate(values, draws)


def _by_row(cells: Floats) -> Floats:
    return np.asarray(np.einsum("ro->r", cells))  # `sum` is slow on so short an axis


def _refuse_bad_sums(run: Run, probabilities: Floats) -> None:
    sums, below_0 = _by_row(probabilities), _by_row(np.minimum(probabilities, 0))
    if (is_bad := ((abs(sums - 1) > _SUM_TOLERANCE) | (below_0 < 0)) & np.isfinite(sums)).any():
        raise InputError(
            "Probabilities must be at least 0 and sum to 1, but on trial "
            f"{run.trial[is_bad][0]} predict gave {probabilities[is_bad][0].round(4)}"
        )


def _refuse_breakdown(name: str, run: Run, probabilities: Floats) -> None:
    if (is_broken := ~np.isfinite(_by_row(probabilities))).any():
        raise InputError(
            f"{name} gives no probabilities from trial {run.trial[is_broken][0]} of participant "
            f"{run.participant!r}: its arithmetic overflows or divides by 0. Try smaller rates."
        )


@lean
def _score(
    probabilities: Floats,
    values: Floats,
    lapse_at: int,
    least: float,
    rows: Integers,
    log_likelihoods: Floats,
) -> int:
    """Score each row of `values` by its own `probabilities`, or by the last.

    `rows` has each row's number of options, first bias, and response or NONE. Gives the first of
    the probabilities that do not sum to 1, or NONE.
    """
    for point in range(len(values)):
        played = min(point, len(probabilities) - 1)
        lapse = 0.0 if lapse_at == NONE else values[point, lapse_at]
        log_likelihood, product = 0.0, 1.0
        for row in range(len(rows)):
            n, first_bias, response = rows[row, 0], rows[row, 1], rows[row, 2]
            summed, lowest, total, chosen = 0.0, 0.0, 0.0, 0.0
            for option in range(n):
                p = probabilities[played, row, option]
                summed, lowest = summed + p, min(lowest, p)
                p *= 1.0 if first_bias == NONE else values[point, np.uint64(first_bias + option)]
                total += p
                chosen = p if option == response else chosen
            if not (abs(summed - 1) <= _SUM_TOLERANCE and lowest == 0):
                if abs(summed) < np.inf:
                    return played
                product = 0.0  # its arithmetic broke down
                break
            if response != NONE:
                p = max((1 - lapse) * chosen / total + lapse / n, least / n)
                if min(p, product) < _FAINT:
                    log_likelihood, product = log_likelihood + np.log(product), 1.0
                product *= p
        log_likelihoods[point] = log_likelihood + np.log(product)
    return NONE
