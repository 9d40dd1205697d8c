"""The GCMs as prepared runs on the tuned kernels, and which classes those may stand in for."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import NONE, Run
from catmodel._engine.compiling.kernels import exp, heed_signals, lean, summing
from catmodel._engine.definition import Definition
from catmodel._engine.gcm_kernels import learning, scoring
from catmodel._engine.gcm_kernels.draws import FEWEST_DRAWS, score_draws
from catmodel._engine.gcm_kernels.retrieval import Nearest
from catmodel._engine.gcm_kernels.sequence import (
    BIAS,
    DECAY,
    PEAK,
    SCALE,
    Traces,
    TrialSequence,
    blank_sums,
    blank_traces,
    check_distances,
    exemplars_of,
    forget,
    gap,
    in_whole_lanes,
    lay_out,
    log_similarity,
    measure,
    per_exemplar,
    store,
    sum_similarities,
)
from catmodel._engine.model import Model
from catmodel._engine.parameters import Parameter, Settings, allowed_range
from catmodel._engine.prepared import Prediction, PreparedRun, drawn
from catmodel.models import GCM, GCMMW, GCMNW, GCMSW
from catmodel.models.extensions.retrieval import Retrieval

# What a subclass can say without changing an equation.
_HARMLESS = {"parameters", "attribute_kinds", "learns_from_responses", "compiled", "many_peaks"}
_HARMLESS |= {"extensions", "signals", "weighed_settings", "choice_parameters"}
_NO_PROBABILITIES = np.empty((0, 0, 0))


class _TunedRun(PreparedRun):
    has_gradients = True

    def __init__(self, run: Run) -> None:
        self._run, self._sequence = run, lay_out(run)
        self._responses = np.where(run.scored, run.response, NONE)
        self._sums = blank_sums(self._sequence)
        self._workings = scoring.blank_workings(self._sequence)

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        return drawn(self.predict(values).probabilities, self._run, draws)


class _WithLearnedWeights(_TunedRun):
    """The weights depend on no parameter, so they and the distances are computed once."""

    def __init__(self, run: Run, weighting: int, settings: Settings) -> None:
        super().__init__(run)
        self._procedure = learning.procedure_of(weighting, settings)
        self._k = int(settings["retrieve"]) if "retrieve" in settings else None

    @cached_property
    def _learned(self) -> tuple[Floats, Nearest | None, Floats]:
        check_distances(self._run)
        return learning.learning_pass(self._sequence, self._procedure, self._run.response, self._k)

    @cached_property
    def _given(self) -> tuple[TrialSequence, Floats, Nearest | None, Integers, Traces, Floats]:
        traces = blank_traces(self._sequence)
        return self._sequence, *self._learned[:2], self._responses, traces, self._sums

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        if len(values) < FEWEST_DRAWS or gradients.size or self._k:
            return self._one_by_one(values, is_free, gradients)
        scores = score_draws(self._sequence, self._learned[0], self._responses, values)
        left = np.isnan(scores)
        scores[left] = self._one_by_one(values[left], is_free, gradients[left])
        return scores

    def _one_by_one(
        self, values: Floats, is_free: Flags, gradients: Floats, into: Floats = _NO_PROBABILITIES
    ) -> Floats:
        scores = np.empty(len(values))
        asked = values, is_free, scores, gradients, into
        if not scoring.score_plainly(*self._given, *asked):
            scoring.score(*self._given, self._workings, *asked)
        return scores

    @classmethod
    def together(cls, runs: Sequence[Self]) -> Callable[[Floats, Flags, Floats], Floats]:
        in_turn = super().together(runs)
        if any(run._k or len(run._learned[0]) > scoring.MOST_DISTANCES for run in runs):
            return in_turn
        score_many = scoring.scorer_of_many(
            [(run._sequence, run._learned[0], run._responses) for run in runs]
        )

        def at_once(values: Floats, is_free: Flags, gradients: Floats) -> Floats:
            scores = np.empty(len(values))
            is_done = score_many(values, is_free, scores, gradients)
            return scores if is_done else in_turn(values, is_free, gradients)

        return at_once

    def probabilities_at(self, values: Floats) -> Floats:
        into = np.zeros((len(values), *self._sums.shape[:2]))
        unasked = np.zeros(values.shape[1], dtype=bool), np.empty((len(values), 0))
        self._one_by_one(np.ascontiguousarray(values), *unasked, into)
        return into

    def predict(self, values: Floats) -> Prediction:
        return Prediction(self.probabilities_at(values[None])[0], self._learned[2])

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        can_be_held = self._k or self._sequence.n_distances.sum() <= scoring.MOST_DISTANCES
        if can_be_held and not self._procedure.guess_is_response:  # as responses teach nothing
            return super().simulate(values, draws)
        return learning.responding_pass(self._sequence, self._procedure, values, draws, self._k)


class _WithFittedWeights(_TunedRun):
    """Distances change with the weights, so each is measured when needed and none is kept."""

    def __init__(self, run: Run, settings: Settings) -> None:
        super().__init__(run)
        sequence = self._sequence
        # Per row, where its weights start among the values.
        vector = run.question * (settings["attention"] == "per-question")
        self._first_weight = BIAS + len(sequence.first_exemplar) + vector * len(run.attributes)
        r, p, traces = int(settings["r"]), int(settings["p"]), blank_traces(sequence)
        self._given = sequence, self._first_weight, r, p, traces, per_exemplar(sequence), self._sums

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        sequence, log_likelihoods = self._sequence, np.empty(len(values))
        asked = self._responses, is_free, self._workings
        for at, (point, gradient) in enumerate(zip(values, gradients, strict=True)):
            by_sum = np.zeros(sequence.n_exemplars.shape)
            _sum_all(*self._given, point)
            log_likelihoods[at] = scoring.choice_pass(
                sequence, self._sums, point, *asked, gradient, by_sum
            )
            if len(gradient):
                _add_weight_gradients(*self._given, point, by_sum, gradient)
        return log_likelihoods

    def predict(self, values: Floats) -> Prediction:
        _sum_all(*self._given, values)
        weights = values[self._first_weight[:, None] + np.arange(len(self._sequence.nominal))]
        return Prediction(
            scoring.choice_probabilities(self._sequence, self._sums, values),
            weights[:, None].repeat(self._sums.shape[1], axis=1),
        )


@lean
def _sum_all(
    sequence: TrialSequence,
    first_weight: Integers,
    r: int,
    p: int,
    traces: Traces,
    distances: Floats,
    sums: Floats,
    values: Floats,
) -> None:
    forget(traces)
    for row in range(len(first_weight)):
        heed_signals()
        weights = values[first_weight[row] : first_weight[row] + len(sequence.nominal)]
        now = sequence.position[row] - 1.0
        for option in range(sequence.n_options[row]):
            first, n = exemplars_of(sequence, row, option)
            measure(sequence, row, option, weights, r, p, distances)
            sum_similarities(traces, first, n, now, distances, values, sums[row, option])
        store(sequence, traces, row, values[DECAY])


@lean
def _add_weight_gradients(
    sequence: TrialSequence,
    first_weight: Integers,
    r: int,
    p: int,
    traces: Traces,
    derivatives: Floats,
    sums: Floats,
    values: Floats,
    by_sum: Floats,
    gradient: Floats,
) -> None:
    scale, decay = values[SCALE], values[DECAY]
    forget(traces)
    for row in range(len(first_weight)):
        heed_signals()
        weights = values[first_weight[row] : first_weight[row] + len(sequence.nominal)]
        x, now = sequence.stimuli[sequence.stimulus[row]], sequence.position[row] - 1.0
        for option in range(sequence.n_options[row]):
            first, n = exemplars_of(sequence, row, option)
            strength, last_stored = traces.strength[first:], traces.last_stored[first:]
            peak = sums[row, option, PEAK]
            measure(sequence, row, option, weights, r, p, derivatives)
            for i in range(in_whole_lanes(n)):  # from d^p to the derivative of S_k over d^r
                d = derivatives[i]
                fading = log_similarity(scale, d, decay, now - last_stored[i])
                stretch = 1.0 if p == r else 2 * np.sqrt(d) if p > r else 0.5 / d
                derivative = -scale * strength[i] * exp(fading - peak) * stretch
                derivatives[i] = derivative if i < n and (d > 0 or p >= r) else 0.0
            for a in range(len(weights)):
                stored, nominal = sequence.exemplars[a, first:], sequence.nominal[a]
                along = _times_gaps(derivatives, n, x[a], stored, nominal, r)
                gradient[first_weight[row] + a] += by_sum[row, option] * along
        store(sequence, traces, row, decay)


@summing
def _times_gaps(
    derivatives: Floats, n: int, x: float, stored: Floats, nominal: bool, r: int
) -> float:
    total = 0.0
    for i in range(in_whole_lanes(n)):
        g = gap(x, stored[i], nominal)
        total += derivatives[i] * (g * g if r == 2 else g)
    return total


@dataclass(frozen=True)
class Accelerator:
    weighting: int | None  # None where the weights are fitted

    def prepare(self, run: Run, settings: Settings) -> PreparedRun:
        if self.weighting is None:
            return _WithFittedWeights(run, settings)
        return _WithLearnedWeights(run, self.weighting, settings)

    def check_size(self, runs: Sequence[Run]) -> None:
        if self.weighting is not None:
            for run in runs:
                check_distances(run)

    def has_one_peak_in_bias(self, free: Collection[str], unfitted: Mapping[str, Any]) -> bool:
        """The likelihood is then concave in the log biases, and a grid covers the rest closely."""
        return set(free) <= {"scale", "background", "bias"} and unfitted["lapse"] == 0


_ACCELERATORS = {
    GCMNW: Accelerator(learning.NO_WEIGHTS),
    GCMSW: Accelerator(learning.SINGLE_WEIGHTS),
    GCMMW: Accelerator(learning.MULTIPLE_WEIGHTS),
    GCM: Accelerator(None),
}


@lru_cache(maxsize=256)
def accelerator_of(model: Definition) -> Accelerator | None:
    model_class = model.model_class
    if model.extends:  # of all extensions, the kernels know only retrieve=K with learned weights
        only_retrieves = model_class.__bases__[:-1] == (Retrieval,)
        accelerator = accelerator_of(model.extends) if only_retrieves else None
        return accelerator if accelerator and accelerator.weighting is not None else None
    base = next((parent for parent in model_class.__mro__ if parent in _ACCELERATORS), None)
    if base is None:
        return None
    added = {
        name for each in model_class.__mro__ if each not in base.__mro__ for name in vars(each)
    }
    added -= {name for name in model_class.signals if not hasattr(base, name)}
    changed = {name for name in added - _HARMLESS if name == "__init__" or name[:2] != "__"}
    return None if changed or _layout(model_class) != _layout(base) else _ACCELERATORS[base]


def _layout(model_class: type[Model]) -> list[object]:
    """What the kernels take for granted of the parameters. Bounds and priors may differ."""
    return [
        (name, type(parameter), parameter.per, allowed_range(parameter)[0] >= 0)
        if isinstance(parameter, Parameter)
        else (name, type(parameter), parameter.per, parameter.per_question_if)
        for name, parameter in model_class.parameters.items()
    ]
