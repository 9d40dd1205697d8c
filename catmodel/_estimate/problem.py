"""An estimation problem, which can be maximised, integrated or sampled."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import Run
from catmodel._engine.means import Means
from catmodel._engine.parameters import OneOf, Settings, Shares
from catmodel._engine.prepared import KeptPrediction, PreparedRun
from catmodel._engine.variant import LEAST_CHANCE, Variant
from catmodel._errors import InputError
from catmodel._estimate.likelihood import Likelihood, Prior
from catmodel._estimate.search import climb, has_effect, maximise
from catmodel._estimate.space import WHOLE_RUN, Level, Part, SearchSpace, SplitRun, pieces_of
from catmodel._jobs.workers import Workers
from catmodel._words import grouped

# The statuses of a fit, and the notes on an estimate.
OK, NOT_CONVERGED, FAILED = "ok", "not converged", "failed"
FIXED, ON_A_BOUND, NOT_IDENTIFIED = "fixed", "on a bound", "not identified"
CHOSEN = "chosen"  # the best alternative of a OneOf
NOT_ESTIMATED = FIXED, CHOSEN
# The columns that say which value of a model an estimate is of.
WHICH = ["parameter", "question", "option", "attribute"]
# How a model breaks down, as a user's can far from its best fit.
FAILURES = InputError, ArithmeticError, MemoryError
_IMPOSSIBLE = (
    "a response has probability 0, or none, at every value tried, as when an option is chosen "
    "before any example of it was seen and background and lapse are 0"
)
_BY_DIFFERENCES = "BFGS with finite-difference gradients and then, on a kink, an evolution strategy"
_TRIALS_TO_WARM_UP = 10
# What a fit takes for most models, and on the GCM's tuned kernels.
_SECONDS_PER_ROW, _WITH_FITTED_WEIGHTS, _WITH_LEARNED_WEIGHTS = 1e-3, 2e-4, 2e-5


class Estimate(NamedTuple):
    parameter: str
    question: str
    option: str
    attribute: str
    estimate: float
    note: str
    level: Level = ()


@dataclass(frozen=True)
class Fit:
    """A failed fit has only its status and its number of parameters."""

    status: str
    n_parameters: int
    estimates: Sequence[Estimate] = ()
    # One of each per run.
    log_likelihoods: Sequence[float] = ()
    predictions: Sequence[KeptPrediction] = ()
    # The optimum, in the search's coordinates.
    point: Floats = field(default_factory=lambda: np.empty(0))


class RunScore(NamedTuple):
    log_likelihood: float
    probabilities: Floats  # of each scored response


@dataclass(frozen=True)
class Problem:
    """A model variant, and the runs that share its parameters.

    The variant says which parameters are free and whether they have priors, and the parts say
    which have a value for each level. Each run says which of its responses are scored. The model
    lives through all its trials anyway, so folds, blocks and exclusions are masks: see `scoring`.

    A point is in the coordinates of `space`. Values are in natural units, and include those fixed.
    """

    variant: Variant
    runs: tuple[Run, ...]
    # Where parameters are split by level: each run's parts, by its participant and problem.
    parts: Mapping[tuple[str, str], Sequence[Part]] = field(default_factory=dict)
    # Where only one block of the run is scored: which, counted from 1.
    block: int | None = None
    # Where its other blocks have fits too: the run with all of them scored.
    part_of: Run | None = None

    @property
    def label(self) -> str:
        return self.variant.label

    @property
    def whole_runs(self) -> tuple[Run, ...]:
        """These are the runs as the results score and predict them."""
        return (self.part_of,) if self.part_of else self.runs

    @property
    def key(self) -> tuple[object, ...]:
        """It is equal for problems on one table that would give the same fit."""
        return self.label, *((run.table_row[0], run.scored.tobytes()) for run in self.runs)

    @property
    def n_responses(self) -> int:
        return sum(int(run.n_responses.sum()) for run in self.runs)

    @property
    def local_search(self) -> str:
        """Words how a peak is climbed. Only the GCM's kernels give gradients, and need labels."""
        variant, is_of_means = self.variant, isinstance(self.variant.observation, Means)
        are_plain = all(run.open_verdicts is None and run.counts is None for run in self.runs)
        are_plain &= not is_of_means and not any(run.is_judgement.any() for run in self.runs)
        if variant.is_stepped:
            last = "the Nelder-Mead simplex with restarts"
        elif variant.accelerator and are_plain:
            kind = "exact" if variant.observation.has_tuned_kernels else "partly finite-difference"
            last = f"a bounded quasi-Newton method (BFGS) with {kind} gradients"
        else:
            last = _BY_DIFFERENCES
        return f"Gauss-Newton steps, followed by {last}" if is_of_means else last

    @cached_property
    def space(self) -> SearchSpace:
        return SearchSpace(self.variant, self.runs, map(self.parts_of, self.runs))

    def parts_of(self, run: Run) -> Sequence[Part]:
        return self.parts.get((run.participant, run.problem), WHOLE_RUN)

    def prepare(self, run: Run) -> PreparedRun:
        """Use this and not the variant's, which knows nothing of levels."""
        parts = self.parts_of(run)
        return SplitRun(self.variant, run, parts) if len(parts) > 1 else self.variant.prepare(run)

    def only(self, run: Run) -> "Problem":
        """Its values are those that `by_run` gives for this run."""
        return Problem(self.variant, (run,), {(run.participant, run.problem): self.parts_of(run)})

    def scoring(self, masks: Iterable[Flags | Integers | bool]) -> Self:
        """Scores only the responses in each run's mask, or these of its `counts`."""
        runs = []
        for run, mask in zip(self.runs, masks, strict=True):
            if isinstance(mask, np.ndarray) and mask.ndim == 2:
                scored = run.scored & mask.any(axis=1)
                runs.append(replace(run, scored=scored, counts=mask.astype(np.int64)))
            else:
                runs.append(replace(run, scored=np.logical_and(run.scored, mask)))
        return replace(self, runs=tuple(runs))

    def simulated(self, values: Floats, generator_of: Callable[[Run], np.random.Generator]) -> Self:
        """Puts the model's own responses at these values in place of the people's."""
        runs = tuple(
            self.prepare(run).imitation(run, of_run, generator_of(run))
            for run, of_run in self.by_run(values)
        )
        return replace(self, runs=runs)

    def settled(self, fit: Fit) -> Self:
        """Fixes the alternatives that the fit chose, on which all that follows is conditional."""
        chosen = {row.parameter: row.estimate for row in fit.estimates if row.note == CHOSEN}
        return self.fixing(chosen)

    def fixing(self, values: Mapping[str, float]) -> Self:
        if not values:
            return self
        return replace(self, variant=replace(self.variant, fixed={**self.variant.fixed, **values}))

    def predictive(self, form: Settings) -> Self:
        """Gives the problem whose evidence is taken, in one of the variant's forms."""
        return replace(self, variant=self.variant.predictive(form))

    def likelihood(self, *, with_prior: bool = False) -> Likelihood:
        """Prepares the runs. That takes time and memory, so the problem does not keep them."""
        space = copy(self.space)  # in which a search may choose alternatives
        prepared = [self.prepare(run) for run in self.runs]
        return Likelihood(space, prepared, Prior(space) if with_prior else None)

    def objective(self) -> Likelihood:
        """This is what a fit maximises. Only joined models read the penalty, which is BIC's."""
        n = max(self.n_responses, 1)
        variant = replace(self.variant, penalty=np.log(n) / 2 / n)
        return replace(self, variant=variant).likelihood(with_prior=variant.priors)

    def fit(self) -> Fit:
        if not self.n_responses:
            return self._failure("no scored responses")
        try:
            objective = self.objective()
            space, best = objective.space, maximise(objective)
            if not np.isfinite(best.log_likelihood):
                return self._failure(_IMPOSSIBLE)
            values = space.values(best.point)
            # The notes say what the data alone tell, with priors or without.
            plain = self.likelihood() if self.variant.members else objective
            likelihood = Likelihood(space, plain.prepared)
            return Fit(
                OK if best.converged else NOT_CONVERGED,
                len(space.bounds),
                list(_estimates(likelihood, best.point)),
                [run.log_likelihood(values[at]) for run, at in likelihood.runs],
                [
                    KeptPrediction.of(self.variant.for_table(run, prepared.predict(values[at])))
                    for run, (prepared, at) in zip(self.runs, likelihood.runs, strict=True)
                ],
                best.point,
            )
        except FAILURES as error:
            return self._failure(str(error) or "out of memory")

    def _failure(self, reason: str) -> Fit:
        return Fit(f"{FAILED}: {reason}", len(self.space.bounds))

    def best_values(self, start: Floats | None = None) -> Floats:
        """They are NaN if the fit fails. From a starting point, the search is only local."""
        with suppress(*FAILURES):
            objective = self.objective()
            best = maximise(objective) if start is None else climb(objective, start)
            if np.isfinite(best.log_likelihood):
                return objective.space.values(best.point)
        return np.full(len(self.space.is_free), np.nan)

    def log_likelihoods(self, points: Floats) -> Floats:
        """There is one for each row, and it is -inf where the model breaks down."""
        try:
            return Likelihood(self.space, list(map(self.prepare, self.runs))).at_each(points)
        except (InputError, ArithmeticError):  # a lack of memory says nothing of a point
            if len(points) == 1:
                return np.array([-np.inf])
            return np.concatenate(list(map(self.log_likelihoods, np.array_split(points, 2))))

    def score(self, values: Floats) -> list[RunScore]:
        """There is one for each run. All is NaN if the values are, or if the model breaks down."""
        if not np.isnan(values).any():
            with suppress(*FAILURES):
                return [self._score(run, of_run) for run, of_run in self.by_run(values)]
        return [RunScore(np.nan, np.full(run.scored.sum(), np.nan)) for run in self.runs]

    def _score(self, run: Run, values: Floats) -> RunScore:
        prepared = self.prepare(run)
        probabilities = chosen(run, prepared.predict(values).probabilities)
        if self.variant.observation.has_times:
            return RunScore(prepared.log_likelihood(values), probabilities)
        return RunScore(summed_logs(run, probabilities), probabilities)

    def replayed(self, points: Floats) -> tuple[Floats, Floats]:
        """Gives by point each run's log-likelihood, and the probability of each scored choice.

        They are NaN where the model breaks down.
        """
        try:
            return self._replayed(points)
        except (InputError, ArithmeticError):
            if len(points) == 1:
                n_choices = sum(run.scored.sum() for run in self.runs)
                return np.full((1, len(self.runs)), np.nan), np.full((1, n_choices), np.nan)
            scores, choices = zip(*map(self.replayed, np.array_split(points, 2)), strict=True)
            return np.vstack(scores), np.vstack(choices)

    def _replayed(self, points: Floats) -> tuple[Floats, Floats]:
        scores, choices = [], []
        with np.errstate(all="ignore"):
            for run, values in self.by_run(self.space.values(points)):
                prepared, rows = self.prepare(run), np.ascontiguousarray(values)
                choices.append(chosen(run, prepared.probabilities_at(rows)))
                if len(self.runs) > 1:
                    is_free = np.ptp(rows, axis=0) > 0
                    scores.append(prepared.log_likelihoods(rows, is_free, np.empty((len(rows), 0))))
        return np.column_stack(scores or [np.zeros(len(points))]), np.hstack(choices)

    def by_run(self, values: Floats) -> list[tuple[Run, Floats]]:
        """Pairs each run with the values that it reads."""
        pairs = zip(self.runs, self.space.run_indices, strict=True)
        return [(run, values[..., indices]) for run, indices in pairs]

    def by_level(self, run: Run, values: Floats) -> Iterator[tuple[Flags, Floats]]:
        """Pairs the rows of each level in a run with its part of the values from `by_run`."""
        parts = self.parts_of(run)
        for part, (_, read) in zip(parts, pieces_of(self.variant, run, parts), strict=True):
            yield part.rows, values[read]

    def values_from(self, other: "Problem", values: Floats) -> Floats:
        """Takes another problem's values. One that it lacks, like a new bias, has its default."""
        if np.isnan(values).any():
            return np.full(len(self.space.is_free), np.nan)
        known = {(block.slot, block.level): values[block.values] for block in other.space.blocks}
        by_block = [
            known.get((block.slot, block.level), self.variant.given(block.slot))
            for block in self.space.blocks
        ]
        return np.concatenate([np.empty(0), *by_block])


Done = Sequence[tuple[Problem, Fit]]


def by_model(done: Done) -> Mapping[str, Done]:
    return grouped(done, lambda pair: pair[0].label)


def is_pooled(done: Done) -> bool:
    """Says whether any fit is of several people's responses."""
    return any(
        problem.runs[0].is_pooled or len({run.participant for run in problem.runs}) > 1
        for problem, _ in done
    )


def chosen(run: Run, probabilities: Floats) -> Floats:
    """Picks out the probability of each scored response. None is taken to be impossible."""
    least = LEAST_CHANCE / run.option_counts[run.question[run.scored]]
    return np.maximum(probabilities[..., run.scored, run.response[run.scored]], least)


def summed_logs(run: Run, probabilities: Floats) -> float:
    """Gives the log-likelihood, from the probability of the response on each scored row."""
    return float((np.log(probabilities) * run.n_responses[run.scored]).sum())


def which_values(space: SearchSpace) -> list[tuple[str, str, str, str]]:
    """Names each of the values, as the columns WHICH do."""
    namesakes, names = Counter(slot.key for slot in {block.slot for block in space.blocks}), []
    for slot in (block.slot for block in space.blocks):
        question = slot.question.name if slot.question else ""
        if slot.question and namesakes[slot.key] > 1:
            question += f" ({', '.join(slot.question.options)})"
        names += [(slot.name, question, *cell) for cell in slot.options_and_attributes]
    return names


def _estimates(likelihood: Likelihood, point: Floats) -> Iterator[Estimate]:
    space = likelihood.space
    values = space.values(point)
    names = which_values(space)
    for block in space.blocks:
        slot = block.slot
        notes = [_note(likelihood, point, at) for at in block.coordinates]
        if not notes:
            is_chosen = isinstance(slot.parameter, OneOf) and slot.name in space.variant.free
            notes = [CHOSEN if is_chosen else FIXED] * len(slot.members)
        elif isinstance(slot.parameter, Shares):
            # The first share is the reference, and stands or falls with the others.
            notes.insert(0, notes[0] if len(set(notes)) == 1 else "")
        for at, note in zip(block.values, notes, strict=True):
            estimate = Estimate(*names[at], float(values[at]), note, block.level)
            if isinstance(slot.parameter, OneOf) and slot.options:  # whose number says little
                order = list(itertools.permutations(slot.options))[int(values[at]) - 1]
                estimate = estimate._replace(option=", ".join(order))
            yield estimate


def _note(likelihood: Likelihood, point: Floats, coordinate: int) -> str:
    if not has_effect(likelihood, point, coordinate):
        return NOT_IDENTIFIED
    return ON_A_BOUND if point[coordinate] in likelihood.space.bounds[coordinate] else ""


def fit_all(problems: Sequence[Problem], workers: Workers) -> list[Fit]:
    """Each distinct problem is fitted once, side by side with the others."""
    distinct = {problem.key: problem for problem in problems}
    work = list(distinct.values())
    calls = [(problem,) for problem in work]
    done = workers.map(Problem.fit, calls, effort=effort(work), warm_up=lambda: warm_up(work))
    fits = dict(zip(distinct, done, strict=True))
    return [fits[problem.key] for problem in problems]


def effort(problems: Iterable[Problem]) -> float:
    """Guesses the seconds that their fits will take."""
    total = 0.0
    for problem in problems:
        variant, per_row = problem.variant, _SECONDS_PER_ROW
        kernels = variant.accelerator
        if kernels and variant.observation.has_tuned_kernels and not variant.judged_kinds:
            per_row = _WITH_FITTED_WEIGHTS if kernels.weighting is None else _WITH_LEARNED_WEIGHTS
        total += per_row * sum(run.n_rows_played for run in problem.runs)
    return total


def warm_up(problems: Sequence[Problem]) -> None:
    """Compiles each model, so that the workers find it cached."""
    for problem in {problem.label: problem for problem in reversed(problems)}.values():
        variant, run = problem.variant, problem.runs[0]
        if not variant.model.model_class.compiled:
            continue
        with suppress(*FAILURES):  # the fit will report it
            is_wanted = (run.position < _TRIALS_TO_WARM_UP) | run.is_judgement
            short = run.only(is_wanted).with_own_stimuli()
            likelihood = Problem(variant, (short,)).likelihood()
            # The default values can need other kernels than a point of the search does.
            start = np.array([values[0] for values in likelihood.space.scanned])
            likelihood.at(start)
            likelihood.prepared[0].predict(likelihood.space.values(start))
