"""A model as the participant in a design, with a person's sequence and stopping rule."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from catmodel._arrays import Flags
from catmodel._data.columns import SINCE_VERSION, TOLD_CORRECT
from catmodel._data.reading import declared_table
from catmodel._data.rows import DEADLINE, deadline_cells
from catmodel._data.runs import Run
from catmodel._data.table import TrialTable, answered_table
from catmodel._engine.simulation import (
    Answer,
    answerable_runs,
    check_size,
    option_names,
    seeded_answerer,
)
from catmodel._engine.variant import Variant
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.sequences import (
    CriterionProgress,
    ScheduledTrial,
    design_sidecar,
    idle_columns,
    longest_course,
    other_stimulus_columns,
)
from catmodel._experiment.designs.spec import Design, DesignSpec
from catmodel._io.csv_format import TEXT


def longest_table(
    design: Design,
    slots: Sequence[int],
    condition: str | None,
    seed: int,
    n_days: int | None = None,
    *,
    with_deadlines: bool = False,
) -> tuple[TrialTable, dict[str, list[ScheduledTrial]]]:
    """Give the unanswered rows of learners who meet no criterion, and each one's trials."""
    courses, frames = {}, []
    for slot in slots:
        name, assignment = f"sim-{slot:03}", assign(design, slot, condition)
        course = longest_course(design.conditions[assignment.condition], seed, assignment, n_days)
        courses[name] = [trial for trial in course if not trial.phase.practice]
        rows = pd.DataFrame([row for trial in courses[name] for row in _open_rows(trial)])
        check_size(len(slots) * len(rows))
        if with_deadlines:
            rows[DEADLINE] = _deadlines(design.conditions[assignment.condition], rows["phase"])
        frames.append(rows.assign(participant=name, condition=assignment.condition))
    frame, specs = pd.concat(frames, ignore_index=True), design.conditions.values()
    frame = frame.fillna({name: "" for spec in specs for name in other_stimulus_columns(spec)})
    frame = frame.drop(columns=list(idle_columns(specs, frame["day"].max())))
    if with_deadlines and (frame[DEADLINE] == "").all():
        frame = frame.drop(columns=DEADLINE)
    sidecar = design_sidecar(design.conditions)
    needed = [version for name, version in SINCE_VERSION.items() if name in frame]
    version = max([1 if sidecar.attributes else 2, *needed])
    sidecar = sidecar.model_copy(update={"format_version": version})
    return declared_table(frame, "simulation", sidecar), courses


def _open_rows(trial: ScheduledTrial) -> list[dict[str, Any]]:
    """Whether one sound gives its verdicts is left open until there are responses."""
    if trial.has_one_sound:
        trial = replace(trial, telling=replace(trial.telling, after_response="verdict"))
    return trial.rows()


def with_one_sound(trials: Sequence[ScheduledTrial]) -> list[int]:
    return [trial.number for trial in trials if trial.has_one_sound]


def _deadlines(design: DesignSpec, phases: "pd.Series[str]") -> ExtensionArray:
    by_phase = {
        phase.name: design.in_phase(phase).responses.deadline or np.inf for phase in design.phases
    }
    return deadline_cells(np.array([by_phase[name] for name in phases]))


def play_design(
    design: Design,
    slots: Sequence[int],
    condition: str | None,
    variant: Variant,
    seed: int,
    variant_of: Callable[[int, Run], Variant] | None = None,
    n_days: int | None = None,
) -> TrialTable:
    """`variant_of` gives the values of each learner, counted from 0, where they differ."""
    table, courses = longest_table(
        design, slots, condition, seed, n_days, with_deadlines=variant.observation.has_times
    )
    variant, runs, notes = answerable_runs(table, variant, is_fitted=variant_of is not None)
    kept, responses = np.ones(len(table.frame), bool), np.full(len(table.frame), "", dtype=object)
    learner_numbers = {name: number for number, name in enumerate(courses)}
    rows_of, trial = table.frame.groupby("participant").indices, table.frame["trial"].to_numpy()
    times, is_unheard = np.full(len(table.frame), np.nan), np.zeros(len(table.frame), bool)
    for run in runs:
        learner = variant_of(learner_numbers[run.participant], run) if variant_of else variant
        by_sound = with_one_sound(courses[run.participant])
        answer = seeded_answerer(run, learner, seed, by_sound)
        answered = answer(reached := rows_reached(run, courses[run.participant], answer))
        responses[answered.table_row] = option_names(run, reached, answered.response)
        times[answered.table_row] = answered.rt
        is_unheard[answered.table_row] = np.isin(answered.trial, by_sound) & ~answered.feedback
        # With the rows that no model sees, such as a rating after the choice.
        rows = rows_of[run.participant]
        kept[rows] = ~np.isin(trial[rows], run.trial[~reached])
    table = answered_table(table, pd.array(responses, dtype=TEXT))
    frame = table.frame
    if is_unheard.any():
        verdicts = {TOLD_CORRECT: frame[TOLD_CORRECT].mask(is_unheard, "")}
        frame = frame.assign(feedback=frame["feedback"] & ~is_unheard, **verdicts)
    frame = frame[kept].reset_index(drop=True)
    numbers = frame.groupby("participant")["trial"].rank(method="dense").astype("int64")
    return replace(
        table, frame=frame.assign(trial=numbers, rt=times[kept]), notes=(*design.notes, *notes)
    )


def rows_reached(run: Run, trials: list[ScheduledTrial], answer: Answer) -> Flags:
    """Cutting a phase short changes what is learned, so each criterion needs a fresh pass."""
    kept = np.ones(len(run.trial), dtype=bool)
    for (_, phase), in_phase in itertools.groupby(trials, lambda trial: (trial.day, trial.phase)):
        if phase.criterion is None:
            continue
        answers: dict[int, dict[str, str]] = defaultdict(dict)
        responses = option_names(run, kept, answer(kept).response)
        for row, response in zip(np.flatnonzero(kept), responses, strict=True):
            answers[run.trial[row]][run.questions[run.question[row]].name] = response
        training = CriterionProgress(phase.criterion)
        for trial in in_phase:
            marks = trial.marks(answers[trial.number])
            if training.meets_criterion_after(marks, ends_block=trial.ends_block):
                kept &= ~np.isin(run.trial, [later.number for later in in_phase])
    return kept
