"""Applying a plan's exclusions to the trials, with an account of what each rule left out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from catmodel._data.columns import RUN, TRIAL
from catmodel._data.rows import CLASSIFYING, counts_of, is_asked, is_classification
from catmodel._data.runs import Run, split_runs
from catmodel._data.table import TrialTable, choice_rows
from catmodel._errors import InputError, unknown
from catmodel._results.plan import (
    PARTICIPANT,
    PARTICIPANT_LIMITS,
    RESPONSE_LIMITS,
    SELECTORS,
    Exclusion,
    Plan,
)
from catmodel._results.results import Results

_EXCLUSION_COLUMNS = ["rule", "criterion", "reason", "excluded", "participant", "n_responses"]


def without_excluded(
    table: TrialTable, runs: Sequence[Run], plan: Plan
) -> tuple[list[Run], pd.DataFrame]:
    """Gives what is left of the runs, and an account. An excluded response's trial teaches on."""
    frame = choice_rows(table, plan.scored_kinds)
    kept, account = apply_exclusions(frame, plan.exclude, plan.scored_kinds)
    scored = kept["scored"].reindex(frame.index, fill_value=False).to_numpy()
    is_kept = frame.index.isin(kept.index)
    left = (run for run in runs if is_kept[run.table_row[0]])
    return [replace(run, scored=scored[run.table_row]) for run in left], account


def fitted_runs(results: Results, columns: Sequence[str] = ()) -> list[Run]:
    """Gives the runs that were left after exclusions, with these further columns."""
    plan = results.manifest.plan
    if plan.is_of_means:
        raise InputError(
            "These results are of published means, and hold nobody's trials. To make some, run "
            "catmodel simulate DESIGN with these results as --fitted."
        )
    runs = list(split_runs(results.trials, columns, plan.scored_kinds))
    return without_excluded(results.trials, runs, plan)[0]


def apply_exclusions(
    frame: pd.DataFrame, rules: Sequence[Exclusion], kinds: Collection[str] = CLASSIFYING
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Gives the rows to fit, and an account with a row per rule and participant that it affects.

    `frame` is a table's `choice_rows` for these kinds. Every rule is tested on it as read, so
    their order changes nothing but which of two overlapping rules is credited.
    """
    is_marked = frame["scored"] & (frame["response"] != "")
    usable = is_marked & is_asked(frame, kinds)
    remaining = usable.copy()
    gone = pd.Series(False, index=frame.index)
    account = []
    numbered = sorted(enumerate(rules, start=1), key=lambda pair: pair[1].unit != PARTICIPANT)
    for number, rule in numbered:
        try:
            hit = _rows_hit(frame, is_marked, rule, kinds) & ~gone
        except InputError as error:
            raise InputError(f"The plan, exclude #{number}: {error}") from None
        if rule.unit == PARTICIPANT:
            gone |= hit
        else:
            hit &= remaining
        lost = (
            (remaining * counts_of(frame))[hit].groupby(frame["participant"][hit], sort=False).sum()
        )
        account += [
            (number, rule.criterion, rule.reason, rule.unit, *each) for each in lost.items()
        ]
        remaining &= ~hit
    runs = [frame[name] for name in RUN]
    emptied = usable.groupby(runs).transform("any") & ~remaining.groupby(runs).transform("any")
    if usable.any() and not remaining.any():
        raise InputError("The plan's exclusions leave no response to fit. Check their limits.")
    kept = frame.assign(scored=remaining)[~gone & ~emptied]
    return kept, pd.DataFrame(sorted(account, key=lambda row: row[0]), columns=_EXCLUSION_COLUMNS)


def _rows_hit(
    frame: pd.DataFrame, usable: "pd.Series[bool]", rule: Exclusion, kinds: Collection[str]
) -> "pd.Series[bool]":
    selected = pd.Series(True, index=frame.index)
    for name in rule.given(*SELECTORS):
        column, wanted = SELECTORS[name], getattr(rule, name)
        present = frame[column].unique()
        for value in wanted:
            if value not in present:
                raise InputError(unknown(column, str(value), filter(None, map(str, present))))
        selected &= frame[column].isin(wanted)
    if rule.given("median_rt_below", *RESPONSE_LIMITS) and frame["rt"].isna().all():
        raise InputError("The table has no reaction times. Add the column 'rt', or drop the rule.")
    if rule.given(*RESPONSE_LIMITS):
        low, high = rule.rt_below or 0.0, float("inf") if rule.rt_above is None else rule.rt_above
        return selected & ((frame["rt"] < low) | (frame["rt"] > high))
    if not rule.given(*PARTICIPANT_LIMITS):
        return selected
    [name] = rule.given(*PARTICIPANT_LIMITS)
    measure = _measure(name, frame[selected].assign(scored=usable[selected]), kinds)
    if name == "trials_below":  # someone who never reached the selected trials has 0
        measure = measure.reindex(rule.participants or frame["participant"].unique(), fill_value=0)
    return frame["participant"].isin(measure.index[measure < getattr(rule, name)])


def _measure(limit: str, rows: pd.DataFrame, kinds: Collection[str]) -> "pd.Series[float]":
    if limit == "trials_below":
        return (
            counts_of(rows.drop_duplicates(TRIAL)).groupby(rows["participant"]).sum().astype(float)
        )
    # The limits go by classifications, if the selected rows have any.
    rows = rows[is_asked(rows, CLASSIFYING if is_classification(rows).any() else kinds)]
    if limit == "answered_below":
        return _share(rows, rows["response"] != "")
    rows = rows[rows["scored"]]
    if limit == "median_rt_below":
        return rows.groupby("participant")["rt"].median()
    rows = rows[rows["category"] != ""]
    return _share(rows, rows["response"] == rows["category"])


def _share(rows: pd.DataFrame, is_so: "pd.Series[bool]") -> "pd.Series[float]":
    counts, people = counts_of(rows), rows["participant"]
    return (counts * is_so).groupby(people).sum() / counts.groupby(people).sum()
