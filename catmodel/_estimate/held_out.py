"""Scoring a model on responses that it was not fitted to. It still lives through every trial."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import NONE, Run
from catmodel._engine.simulation import Stream, generator_for, option_names
from catmodel._engine.variant import Variant
from catmodel._errors import InputError
from catmodel._estimate.problem import FAILURES, Problem, effort
from catmodel._estimate.tables import guessing, summed_over_blocks
from catmodel._jobs.workers import Workers

FOLDS = "folds"
FORWARD = "forward"
TEST_TRIALS = "test trials"
NEW_PARTICIPANTS = "new participants"
NEW_CONDITION = "new condition"
# By what is left out.
LEAVING_OUT = {"participant": NEW_PARTICIPANTS, "condition": NEW_CONDITION}
N_FOLDS = 5
_RUNS_AT_A_TIME = 200
_MOST_RUNS_TRIED, _MOST_ROWS_TRIED = 4, 600
_COLUMNS = (
    "participant problem condition model scheme n_responses log_likelihood chance_log_likelihood"
)


class Fold(NamedTuple):
    """It has masks of a run's rows, or two parts of its `counts`."""

    fitted: Flags | Integers
    predicted: Flags | Integers


class HeldOut(NamedTuple):
    """What one model made of the responses of one run that it was not fitted to."""

    run: Run
    label: str
    scheme: str
    rows: Flags
    probabilities: Floats  # of the responses on those rows
    log_likelihood: float  # NaN where a fit failed, and -inf if a response was called impossible


def splits(run: Run, scheme: str, *, only_forward: bool, seed: int) -> list[Fold]:
    """Divides the scored responses. A trial's questions stay together."""
    if scheme == FOLDS and run.counts is not None:  # each response is dealt to a fold
        generator = generator_for(run, seed, Stream.FOLDS)
        dealt = generator.multinomial(run.counts, np.full(N_FOLDS, 1 / N_FOLDS))
        return [Fold(run.counts - dealt[..., at], dealt[..., at]) for at in range(N_FOLDS)]
    trials = np.unique(run.position[run.scored])
    rank = np.searchsorted(trials, run.position)
    if scheme == FOLDS:
        # Every five trials in a row are dealt out, so each fold spans the whole of learning.
        draws = generator_for(run, seed, Stream.FOLDS).random((len(trials) // N_FOLDS + 1, N_FOLDS))
        fold = draws.argsort(axis=1).ravel()[rank]
        folds = [Fold(fold != at, fold == at) for at in range(N_FOLDS)]
    elif scheme == FORWARD:
        edges = np.ceil(np.linspace(len(trials) / 2, len(trials), N_FOLDS + 1))
        folds = [
            Fold(rank < edges[at], (edges[at] <= rank) & (rank < edges[at + 1]))
            for at in range(N_FOLDS)
        ]
    elif only_forward:
        is_late_test = ~run.feedback & (2 * np.cumsum(run.feedback) >= run.feedback.sum())
        is_before = run.position < run.position[is_late_test].min(initial=len(rank))
        folds = [Fold(run.feedback & is_before, ~run.feedback & ~is_before)]
    else:
        folds = [Fold(run.feedback, ~run.feedback)]
    return [Fold(fitted & run.scored, predicted & run.scored) for fitted, predicted in folds]


def cross_validated(
    problem_lists: Sequence[Sequence[Problem]], workers: Workers, *, only_forward: bool, seed: int
) -> list[list[HeldOut]]:
    """There is a result for each list. A problem that is in several is worked once."""
    distinct = {problem.key: problem for problems in problem_lists for problem in problems}
    calls = [(problem, only_forward, seed) for problem in distinct.values()]
    results = workers.map(_cross_validate, calls, effort=N_FOLDS * effort(distinct.values()))
    by_key = {
        key: [HeldOut(problem.runs[at], problem.label, *rest) for at, *rest in result]
        for (key, problem), result in zip(distinct.items(), results, strict=True)
    }
    return [[row for problem in each for row in by_key[problem.key]] for each in problem_lists]


def _cross_validate(problem: Problem, only_forward: bool, seed: int) -> list[tuple[Any, ...]]:
    """Each item has a run's index in the problem, and then the last four fields of `HeldOut`."""
    results = []
    for scheme in (FORWARD if only_forward else FOLDS, TEST_TRIALS):
        by_run = [splits(run, scheme, only_forward=only_forward, seed=seed) for run in problem.runs]
        scored = []
        for fold_by_run in zip(*by_run, strict=True):
            fitted, predicted = map(problem.scoring, zip(*fold_by_run, strict=True))
            if fitted.n_responses and predicted.n_responses:
                scored.append((predicted.runs, predicted.score(fitted.best_values())))
        for at, run in enumerate(problem.runs):
            rows, probabilities = np.zeros(len(run.trial), dtype=bool), np.ones(len(run.trial))
            for runs, scores in scored:
                rows |= (held := runs[at].scored)
                # A count is spread over the folds, and gets the geometric mean.
                share = runs[at].n_responses[held] / run.n_responses[held]
                probabilities[held] *= scores[at].probabilities ** share
            if rows.any():
                total = float(sum(scores[at].log_likelihood for _, scores in scored))
                results.append((at, scheme, rows, probabilities[rows], total))
    return results


def held_out_table(held_out: Sequence[HeldOut]) -> pd.DataFrame:
    """It has a row per run, model and scheme."""
    rows = []
    for run, label, scheme, predicted, _, score in held_out:
        whose = run.participant, run.problem, run.condition, label, scheme
        rows.append((*whose, run.n_responses[predicted].sum(), score, guessing(run, predicted)))
    return summed_over_blocks(pd.DataFrame(rows, columns=_COLUMNS.split()), "scheme")


def without_chance_beside_times(table: pd.DataFrame) -> pd.DataFrame:
    """Chance is of choices alone. A race's score is so only where people are left out."""
    is_of_choices = table["scheme"].isin(LEAVING_OUT.values())
    return table.assign(chance_log_likelihood=table["chance_log_likelihood"].where(is_of_choices))


def held_out_pieces(held_out: Sequence[HeldOut]) -> Iterator[pd.DataFrame]:
    """Yields the table of held-out probabilities."""
    names = "participant problem model scheme trial question response probability".split()
    for first in range(0, len(held_out), _RUNS_AT_A_TIME):
        cells = zip(*map(_cells, held_out[first : first + _RUNS_AT_A_TIME]), strict=True)
        yield pd.DataFrame(dict(zip(names, map(np.concatenate, cells), strict=True)))


def _cells(held_out: HeldOut) -> list[NDArray[Any]]:
    run, label, scheme, rows, probabilities, _ = held_out
    whose = np.array([[run.participant], [run.problem], [label], [scheme]], dtype=object)
    return [
        *whose.repeat(len(probabilities), axis=1),
        run.trial[rows],
        run.question_names[rows],
        np.array(option_names(run, rows, run.response[rows]), dtype=object),
        probabilities,
    ]


def learns_from_responses(variant: Variant, runs: Sequence[Run]) -> bool:
    """A model that does would see held-out responses, unless they come after those fitted.

    Where the model does not declare it, it is tried with other responses.
    """
    if any(run.open_verdicts is not None for run in runs):  # "right" names the response
        return True
    if (declared := variant.reads_responses(runs[0])) is not None:
        return declared
    kinds = {
        (run.condition, run.problem, run.questions): run for run in runs if run.exposures is None
    }
    longest = sorted(kinds.values(), key=lambda run: -int(run.feedback.sum()))
    for run in map(Run.without_judgements, longest[:_MOST_RUNS_TRIED]):
        with suppress(*FAILURES):  # the fit will report it
            if _depends(variant, run.only(np.arange(len(run.trial)) < _MOST_ROWS_TRIED)):
                return True
    return False


def _depends(variant: Variant, run: Run) -> bool:
    space, counts = Problem(variant, (run,)).space, run.option_counts[run.question]
    # Not at the defaults alone: a weight on one's own last response may well be 0 there.
    points = [np.array([np.quantile(axis, q) for axis in space.scanned]) for q in (0.3, 0.6)]
    at_random = np.where(run.is_choice, np.random.default_rng(0).integers(counts), NONE)
    answers = [np.full(len(counts), NONE), at_random, run.response]
    prepared = [
        variant.prepare(replace(run, response=responses, scored=responses != NONE))
        for responses in answers
    ]
    for values in map(space.values, points):
        with suppress(InputError):
            first, *others = (alternative.predict(values).probabilities for alternative in prepared)
            if any(not np.allclose(first, other, rtol=0, atol=1e-12) for other in others):
                return True
    return False
