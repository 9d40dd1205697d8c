"""A model's responses and predictions at given values, and the random numbers behind them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum, auto

import numpy as np
import pandas as pd

from catmodel import _limits, models
from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.rows import CLASSIFICATION, default_kinds, kinds_asked
from catmodel._data.runs import FALSE_VERDICT, NONE, Run, split_runs
from catmodel._data.table import TrialTable, standard_rows
from catmodel._engine.judgements import signals_on
from catmodel._engine.playing import declared_signals, signal_headers
from catmodel._engine.prepared import option_cells, prediction_frame
from catmodel._engine.variant import Variant, columns_read_by
from catmodel._errors import InputError

# Gives the run of the rows that are kept, as a learner answers it. A row's draw stays the same.
Answer = Callable[[Flags], Run]


class Stream(IntEnum):
    """It keeps each use of random numbers apart, also from ordering a design's phases."""

    RESPONSES = 2**31
    FOLDS = auto()
    BOOTSTRAP = auto()
    CHECKS = auto()
    HIERARCHY = auto()
    LEARNERS = auto()


def generator_for(run: Run, seed: int, *stream: int) -> np.random.Generator:
    """Each run has one, and so gets the same numbers however many others there are."""
    return np.random.default_rng([seed, *stream, *f"{run.participant}\n{run.problem}".encode()])


def scored_runs(table: TrialTable, variant: Variant) -> tuple[Variant, list[Run]]:
    """Score the default kinds of trial, and any whose parameters the variant has."""
    kinds = [*default_kinds(standard_rows(table)), *variant.judged_kinds]
    runs = list(split_runs(table, columns_read_by([variant]), kinds))
    variant = variant.judging(kinds)
    variant.check_runs(runs)
    return variant, runs


def answerable_runs(
    table: TrialTable, variant: Variant, *, is_fitted: bool
) -> tuple[Variant, list[Run], list[str]]:
    """Ask every kind of trial that the model can answer, and say why it leaves the others.

    One that `is_fitted` answers only the judgements that it has parameters for.
    """
    kinds, runs, notes = list[str](), list[Run](), list[str]()
    asked = kinds_asked(standard_rows(table))
    for kind in asked:
        try:
            if is_fitted and kind not in (CLASSIFICATION, *variant.judged_kinds):
                raise InputError(f"{variant.label} was not fitted to {kind}.")
            tried = list(split_runs(table, columns_read_by([variant]), [*kinds, kind]))
            variant.judging([*kinds, kind]).check_runs(tried)
            _refuse_shared_counts(tried)
            kinds, runs = [*kinds, kind], tried
        except InputError as error:
            if kind == CLASSIFICATION or (kind == asked[-1] and not kinds):
                raise
            reason = str(error).partition(". ")[0].removesuffix(".")
            notes.append(f"The {kind} trials have no responses: {reason}.")
    if not runs:
        variant.check_runs(runs)
    if not is_fitted:
        variant.check_options_differ(runs, variant.fixed, "--set")
    return variant.judging(kinds), runs, notes


def _refuse_shared_counts(runs: Sequence[Run]) -> None:
    """Each simulated count becomes a trial of its own, which would part it from its label."""
    for run in runs:
        has_labels = run.named is not None and (run.named[run.is_judgement] != NONE).any()
        if has_labels and run.counts is not None:
            raise InputError(
                "Counts cannot be simulated where their trials also have a category. Give each "
                "response a trial."
            )


def answerer(
    run: Run,
    variant: Variant,
    values: Floats,
    draw: np.random.Generator,
    with_one_sound: Sequence[int] = (),
) -> Answer:
    """On the trials `with_one_sound`, verdicts are heard only if they all say "right"."""
    draws = variant.observation.draws(run, draw)

    def answer(kept: Flags) -> Run:
        shown = heard = run.only(kept)
        while True:  # each pass settles at least one more trial, since the draws stay the same
            answered = variant.prepare(heard).answer(heard, values, draws[kept])
            if not with_one_sound:
                return answered
            is_right = (answered.response == shown.category) != (shown.verdict == FALSE_VERDICT)
            with_errors = shown.trial[shown.feedback & ~(is_right & (answered.response != NONE))]
            is_unheard = np.isin(shown.trial, np.intersect1d(with_errors, with_one_sound))
            if np.array_equal(heard.feedback, shown.feedback & ~is_unheard):
                return answered
            heard = replace(shown, feedback=shown.feedback & ~is_unheard)

    return answer


def seeded_answerer(
    run: Run, variant: Variant, seed: int, with_one_sound: Sequence[int] = ()
) -> Answer:
    draw = generator_for(run, seed, Stream.RESPONSES)
    return answerer(run, variant, variant.given_values(run), draw, with_one_sound)


def predictions_with_signals(
    variant: Variant, played: Sequence[tuple[Run, Floats]]
) -> pd.DataFrame:
    """Give the table of predictions for these runs at their values, and a user's own signals."""
    predicted = [
        (run, variant.label, variant.for_table(run, variant.prepare(run).predict(values)))
        for run, values in played
    ]
    played = [(variant.view(run), values) for run, values in played]
    table, model_class = prediction_frame(predicted), variant.model.model_class
    outputs = tuple(
        output
        for output in declared_signals(model_class)
        if not getattr(model_class, output.name).__module__.startswith(f"{models.__name__}.")
    )
    signals = [signals_on(variant, *pair, outputs) for pair in played if outputs]
    for output in outputs:
        pairs = zip(played, signals, strict=True)
        cells = np.concatenate([of_run[output][option_cells(run)] for (run, _), of_run in pairs])
        table[signal_headers(output, played[0][0])] = cells
    return table


def option_names(run: Run, kept: Flags | Integers, responses: Integers) -> list[str]:
    """A name is empty where there is no response."""
    pairs = zip(run.question[kept], responses, strict=True)
    return ["" if k == NONE else run.questions[q].options[k] for q, k in pairs]


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")


def check_size(rows: int) -> None:
    if rows > _limits.TABLE_ROWS:
        raise InputError(
            f"The simulation would have {rows:,} rows, and the limit is {_limits.TABLE_ROWS:,}. "
            "Simulate fewer participants."
        )
