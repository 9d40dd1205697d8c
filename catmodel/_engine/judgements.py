"""Recognition, ratings and inference, as responses to a model's summed similarities.

    P(old)          = F / (F + old_criterion)
    P(feature is v) ∝ S(the stimulus with v) ^ inference_gamma
    P(rating > t)   = logistic(rating_slope * z + rating_shift - rating_spread * t)

F is the familiarity, and S the summed similarity to the category that the trial names, or else to
the most similar. t runs from -1 to 1 along the scale. For typicality z is S / mean S - 1, and for
confidence it is the probability of the choice that was made, less a half. Any lapse comes last.

A judgement teaches nothing and takes no time. Classifications are predicted as if there were none,
and a second pass of the model is probed where they come.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit, softmax

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.rows import INFERENCE, RATING, RECOGNITION
from catmodel._data.runs import NONE, Question, Run
from catmodel._engine.definition import FAMILIARITY, blamed_on
from catmodel._engine.parameters import OfJudgement
from catmodel._engine.playing import ChoiceRule, Player, played_signals
from catmodel._engine.prepared import CountedResponses, Prediction, PreparedRun, drawn
from catmodel._engine.trial_loop import SUMMED_SIMILARITIES, Output
from catmodel._engine.variant import Variant
from catmodel._errors import InputError

_FAMILIARITY = Output(FAMILIARITY, "question")
_TINY = np.finfo(float).tiny


class JudgedRun(PreparedRun):
    """A run that has judgements, with or without classifications."""

    def __init__(self, variant: Variant, run: Run) -> None:
        self._variant, self._run, self._is_classified = variant, run, ~run.is_judgement
        self._of_model = _model_values(variant, run)
        self._at = {slot.key: at for at, slot in variant.numbered_slots(run)}
        self._rule = ChoiceRule(variant, run)
        rows = [np.flatnonzero(run.question == at) for at in range(len(run.questions))]
        asked = [pair for pair in zip(run.questions, rows, strict=True) if len(pair[1])]
        # Confidence is last, since it needs the probabilities of the others.
        self._asked = sorted(
            ((question, rows) for question, rows in asked if question.is_judgement),
            key=lambda pair: pair[0].is_confidence,
        )
        self._has_confidence = self._asked[-1][0].is_confidence
        self._judgements = CountedResponses(
            run, run.scored & run.is_judgement, variant.least_chance, floor=_TINY
        )

    @cached_property
    def _choices(self) -> PreparedRun:
        return self._variant.observation.prepare(self._variant, self._run.without_judgements())

    @cached_property
    def _probes(self) -> "_Probes":
        return _Probes(self._variant, self._run)

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        scores = np.zeros(len(values))
        if len(values) and self._run.scored[self._is_classified].any():
            of_model = np.ascontiguousarray(values[:, self._of_model])
            no_gradients = np.empty((len(values), 0))
            scores += self._choices.log_likelihoods(of_model, is_free[self._of_model], no_gradients)
        if len(values) and len(self._judgements.counts):
            probabilities = self._probabilities(values, with_choices=self._has_confidence)
            scores += self._judgements.log_likelihoods(probabilities)
        return np.where(np.isnan(scores), -np.inf, scores)

    def probabilities_at(self, values: Floats) -> Floats:
        return self._probabilities(values, with_choices=True)

    def predict(self, values: Floats) -> Prediction:
        [probabilities] = self._probabilities(values[None], with_choices=self._has_confidence)
        weights = np.full((*probabilities.shape, len(self._run.attributes)), np.nan)
        if self._is_classified.any():
            choices = self._choices.predict(values[self._of_model])
            cells = self._is_classified, slice(choices.probabilities.shape[1])
            probabilities[cells], weights[cells] = choices.probabilities, choices.weights
        if np.isnan(probabilities).any():
            raise InputError(
                f"{self._variant.label} gives no summed similarities for participant "
                f"{self._run.participant!r}: its arithmetic overflows or divides by 0."
            )
        return Prediction(probabilities, weights)

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        """Choices come first, since a model may learn from them, and confidence comes last."""
        run, responses = self._run, np.full(len(draws), NONE)
        if self._is_classified.any():
            of_choices = values[self._of_model], draws[self._is_classified]
            responses[self._is_classified] = self._choices.simulate(*of_choices)
        for _ in range(1 + self._has_confidence):
            so_far = JudgedRun(self._variant, replace(run, response=responses))
            judgements = drawn(so_far.predict(values).probabilities, run, draws)
            responses = np.where(self._is_classified, responses, judgements)
        return responses

    def _probabilities(self, values: Floats, *, with_choices: bool) -> Floats:
        """Give them by row of `values`, row of the run and option."""
        run, of_model = self._run, np.ascontiguousarray(values[:, self._of_model])
        probabilities = np.zeros((len(values), len(run.trial), run.option_counts.max()))
        if with_choices and self._is_classified.any():
            choices = self._choices.probabilities_at(of_model)
            probabilities[:, self._is_classified, : choices.shape[2]] = choices
        if not self._asked[0][0].is_confidence:
            familiarity, support = self._probes.at(of_model)
        lapse = self._rule.lapse_at(values)
        for question, rows in self._asked:
            points = np.array(question.points)
            if question.kind == RECOGNITION:
                criterion = values[:, self._at["old_criterion"], None, None]
                summed = familiarity[:, self._probes.first[rows], None]
                shares = np.where(points, summed, criterion) / (summed + criterion)
            elif question.kind == INFERENCE:
                completed = support[:, self._probes.first[rows, None] + np.arange(len(points))]
                gamma = values[:, self._at["inference_gamma"], None, None]
                shares = softmax(gamma * np.log(completed + _TINY), axis=2)
            else:
                if question.is_confidence:
                    z = self._probability_of_choice(probabilities, rows) - 0.5
                else:
                    z = _relative(support[:, self._probes.first[rows]], run.stimulus[rows])
                slope, shift, spread = (
                    values[:, self._at[f"rating_{name}.{question.name}"], None, None]
                    for name in ("slope", "shift", "spread")
                )
                shares = _ordered(slope * z[..., None] + shift, spread, points)
            probabilities[:, rows, : len(points)] = (1 - lapse) * shares + lapse / len(points)
        return probabilities

    def _probability_of_choice(self, probabilities: Floats, rows: Integers) -> Floats:
        """Give the mean over the choices on each row's trial, or a half if all were missed."""
        run = self._run
        choices = np.flatnonzero((run.response != NONE) & ~run.is_of_kind(RATING))
        sums = np.zeros((run.position[-1] + 1, len(probabilities)))
        np.add.at(sums, run.position[choices], probabilities[:, choices, run.response[choices]].T)
        n = np.bincount(run.position[choices], minlength=len(sums))[:, None]
        return np.where(n, sums / np.maximum(n, 1), 0.5)[run.position[rows]].T


def _model_values(variant: Variant, run: Run) -> Flags:
    """Mark the values that the run without its judgements takes."""
    slots = variant.slots(run)
    return np.array(
        [not isinstance(slot.parameter, OfJudgement) for slot in slots for _ in slot.members], bool
    )


def _relative(sums: Floats, stimulus: Integers) -> Floats:
    """Sums grow with training, so they are set against their mean over the rated stimuli."""
    repeats = np.bincount(stimulus)[stimulus]
    mean = np.average(sums, axis=1, weights=1 / repeats)[:, None]
    return np.asarray((sums + _TINY) / (mean + _TINY) - 1)


def _ordered(strength: Floats, spread: Floats, points: Floats) -> Floats:
    """A point is chosen if strength plus logistic noise falls between its two thresholds."""
    scale = np.interp(np.sort(points), [points.min(), points.max()], [-1, 1])
    thresholds = np.concatenate([[-np.inf], (scale[1:] + scale[:-1]) / 2, [np.inf]])
    rank = points.argsort().argsort()
    low, high = spread * thresholds[rank], spread * thresholds[rank + 1]
    # A difference of two logistic functions would round to 0 in the tails.
    return np.asarray(expit(strength - low) * expit(high - strength) * -np.expm1(low - high))


class _Probes:
    """The stimuli that a run's judgements put to the model. An inference has one for each option.

    Attributes:
        first: By row of the run, the first of its probes.
        run: What the model goes through: all that teaches it, and among that the probes.
        rows: By probe and question, its row in `run`.
    """

    def __init__(self, variant: Variant, run: Run) -> None:
        self._source = variant.model.source
        n_probes = np.array([_n_probes(question) for question in run.questions])[run.question]
        self.first = n_probes.cumsum() - n_probes
        of_row = np.repeat(np.arange(len(n_probes)), n_probes)
        stimuli = run.stimuli[run.stimulus[of_row]]
        for at, question in enumerate(run.questions):
            if question.kind == INFERENCE:
                is_asked = run.question[of_row] == at
                feature = run.attributes.index(question.name)
                stimuli[is_asked, feature] = np.resize(question.points, is_asked.sum())
        self.run, self.rows = _with_probes(run, of_row, stimuli)
        assert run.named is not None
        self._named = run.named[of_row]
        self._outputs = tuple(_outputs_of(variant))
        self._player = Player(variant, self.run, self._outputs)

    def at(self, values: Floats) -> tuple[Floats, Floats]:
        """Give F and S, by row of `values` and probe. Each is a mean over the questions."""
        with blamed_on(self._source):
            played = self._played(values)
            for output, array in played.items():
                if (array < 0).any():
                    raise InputError(f"{output.name} must give numbers of 0 or more.")
        sums = played.get(SUMMED_SIMILARITIES, played[self._outputs[0]])
        familiarity = played[_FAMILIARITY][..., 0] if _FAMILIARITY in played else sums.sum(axis=3)
        of_named = np.take_along_axis(sums, self._named[None, :, :, None], axis=3)[..., 0]
        support = np.where(self._named == NONE, sums.max(axis=3), of_named)
        return familiarity.mean(axis=2), support.mean(axis=2)

    def _played(self, values: Floats) -> dict[Output, Floats]:
        """Give each output by row of `values`, probe, question and option."""
        batches = [
            {output: array[..., 0][:, self.rows] for output, array in played.further.items()}
            for played in self._player.at_each(values, with_further=True)
        ]
        empty = np.empty((0, *self.rows.shape, self.run.option_counts[self.run.question].max()))
        return {
            it: np.concatenate([empty, *(each[it] for each in batches)]) for it in self._outputs
        }


def _n_probes(question: Question) -> int:
    if question.kind == INFERENCE:
        return len(question.options)
    return int(question.is_judgement and not question.is_confidence)


def _outputs_of(variant: Variant) -> Iterator[Output]:
    if variant.model.sums_similarities:
        yield SUMMED_SIMILARITIES
    if variant.model.has_familiarity:
        yield _FAMILIARITY


def _with_probes(run: Run, of_row: Integers, stimuli: Floats) -> tuple[Run, Integers]:
    """Give the run in which each probe is a trial without feedback, and the probes' rows in it.

    A probe asks every question. It has the position of the trial that follows it.
    """
    if run.exposures is None:
        lived = np.flatnonzero(~run.is_judgement)
        trials, shown = run.trial[lived], run.stimuli[run.stimulus[lived]]
    else:  # all are examples of the first option of a question that is never asked
        lived = np.zeros(len(run.exposures), dtype=np.int64)
        trials, shown = run.exposures[:, 0].astype(np.int64), run.exposures[:, 1:]
    numbers, position = np.unique(trials, return_inverse=True)
    before = np.searchsorted(numbers, run.trial[of_row])
    # Probes that a model cannot tell apart are put only once.
    alike = np.column_stack([before, stimuli, *([] if run.columns is None else [of_row])])
    _, distinct, probe = np.unique(alike, axis=0, return_index=True, return_inverse=True)
    n_questions = len(run.classified)
    asked = distinct.repeat(n_questions)
    order = np.argsort(np.concatenate([before[asked], position]), kind="stable")

    def merged(of_probes: np.ndarray | int, of_trials: np.ndarray | int) -> np.ndarray:
        parts = (
            np.full(len(rows), cells) if isinstance(cells, int) else cells
            for rows, cells in [(asked, of_probes), (lived, of_trials)]
        )
        return np.asarray(np.concatenate(list(parts))[order])

    is_labelled, is_lived = run.exposures is None, merged(0, 1).astype(bool)
    feedback = is_lived & (merged(0, run.feedback[lived]).astype(bool) | (not is_labelled))
    every_stimulus, stimulus = np.unique(merged(stimuli[asked], shown), axis=0, return_inverse=True)
    taken = run.only(merged(of_row[asked], lived))
    probed = replace(
        taken,
        questions=run.classified,
        stimuli=every_stimulus,
        stimulus=stimulus.ravel(),
        trial=np.cumsum(np.diff(merged(-1 - asked, position), prepend=0) != 0),
        position=merged(before[asked], position),
        question=merged(np.arange(len(asked)) % n_questions, run.question[lived] * is_labelled),
        category=merged(NONE, run.category[lived] * is_labelled),
        feedback=feedback,
        response=merged(NONE, run.response[lived] if is_labelled else NONE),
        told_category=taken.told_category if is_labelled else None,
        verdict=taken.verdict if is_labelled else None,
    )
    rows = order.argsort()[: len(asked)].reshape(-1, n_questions)
    return probed.with_own_stimuli(), rows[probe.ravel()]


def similarities_on(variant: Variant, run: Run, kind: str) -> Floats:
    """Give F on each of a run's recognition rows, or S on each rating, at the variant's values."""
    questions = tuple(replace(question, is_confidence=False) for question in run.questions)
    probes = _Probes(variant, variant.view(replace(run, questions=questions)))
    familiarity, support = probes.at(variant.given_values(probes.run)[None])
    sums = familiarity if kind == RECOGNITION else support
    return np.asarray(sums[0, probes.first[run.is_of_kind(kind)]])


def signals_on(
    variant: Variant, run: Run, values: Floats, outputs: tuple[Output, ...]
) -> dict[Output, Floats]:
    """Give `played_signals` for any run. Of the judgements, only recognition and typicality have
    signals, and only those from before feedback that are not of one option."""
    if not run.is_judgement.any():
        return played_signals(variant, run, values, outputs)
    of_model, shape = values[_model_values(variant, run)], (len(run.trial), run.option_counts.max())
    signals = {
        output: np.zeros((*shape, len(run.attributes) if output.per == "attribute" else 1))
        for output in outputs
    }
    if not run.is_judgement.all():
        played = played_signals(variant, run.without_judgements(), of_model, outputs)
        for output, array in played.items():
            signals[output][~run.is_judgement, : array.shape[1]] = array
    for array in signals.values():
        array[run.is_judgement] = np.nan
    is_probed = np.array([_n_probes(question) == 1 for question in run.questions])[run.question]
    if is_probed.any():
        probes = _Probes(variant, run)
        rows = probes.rows[probes.first[is_probed]]
        is_option = np.arange(shape[1]) < run.option_counts[run.question[is_probed], None]
        for output, array in played_signals(variant, probes.run, of_model, outputs).items():
            if output == SUMMED_SIMILARITIES:  # only their sum is a signal
                shared = array[rows].sum(axis=2).mean(axis=1) / is_option.sum(axis=1)[:, None]
            elif output.per != "option":
                shared = array[rows][:, :, 0].mean(axis=1)
            else:
                continue
            signals[output][is_probed] = shared[:, None] * is_option[..., None]
    return signals
