"""Every check of a table that can be read: slips, which stop a fit, and warnings.

A check takes the `CodedRows` and yields what it finds. docs/reference/warnings.md has the rules.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catmodel._arrays import Flags, Floats
from catmodel._data.codes import EMPTY, CodedRows, Codes, combined, n_exceptions, value_by_group
from catmodel._data.columns import (
    COUNT,
    DAY,
    KIND,
    LONGEST_LIKELY_MEDIAN_RT,
    TOLD,
    is_standard,
    spelling_key,
)
from catmodel._data.copies import repeated_runs
from catmodel._data.rows import KINDS, has_counts, is_classification, is_modelled, with_choices_only
from catmodel._data.stray_values import (
    option_slip,
    outlying_numbers,
    range_slip,
    stray_nominal_values,
    stray_options,
)
from catmodel._data.table import (
    DECLARED,
    OUTLYING_ENDS,
    UNCONFIRMED,
    Metadata,
    Sidecar,
    TrialTable,
    sidecar_path,
    with_metadata,
)
from catmodel._data.values import Cells, Finding, Slip, distinct_texts, read_numbers
from catmodel._errors import InputError
from catmodel._words import count, grouped, listing

# How many slips are named at a time.
_MOST_SLIPS_NAMED = 5

_FEWEST_ERRORS = 5
# Columns that name the parts of a study: catmodel's two, and what people call theirs instead.
_PART_COLUMN = re.compile(
    r"(phase|block|stage|part|task)([\W_]?(name|type))?|trial[\W_]?type", re.IGNORECASE
)
# Names for a part of a study that usually has no feedback. "Latest" and "contest" are none.
_WITHOUT_FEEDBACK = re.compile(
    r"(?<!\bla)(?<!con)(?<!fas)(?<!shor)test|transfer|generali[sz]|probe|extinction|unsupervised"
    r"|unlabel|(no|non|without)[\W_]*(feedback|fb)|(feedback|fb)[\W_]*(off|free|none)",
    re.IGNORECASE,
)
_LIKENESS_OF_A_SLIP = 0.85
_DAY_IN_AN_ID = re.compile(
    r"[\s_+.-]*(?<![a-z])(?:day|session|visit)[\s_-]?\d+[\s_+.-]*|[_+-]d\d$", re.IGNORECASE
)

_COUNT_COLUMN = re.compile(
    r"(own_)?(n|num|number|count|freq|frequency|total|tally|weight|(n|num|number|no)_?(of_)?"
    r"(resp|response|obs|observation|trial|choice|chosen)|(response|choice)_?(count|frequency))s?"
)

_FEWEST_RESPONSES = 20
# Shares of a run: responses that may differ, and categories that must for there to be a choice.
_MOST_OTHER_RESPONSES, _FEWEST_OTHER_CATEGORIES = 0.02, 0.15
_CAUSE = "A key may have stuck, or the task was not attempted."
_LEAST_ANSWERED, _FEWEST_MISSES = 0.8, 5
_EXCLUDING_MISSES = f"give a plan an [[exclude]] entry with answered_below = {_LEAST_ANSWERED}."

_FEWEST_REPEATS, _FEWEST_STIMULI, _FEWEST_CHANGES = 20, 4, 3
# For the boundary: the runs and rows tried, and the share of true categories that may cross it.
_MOST_RUNS, _FEWEST_ROWS, _MOST_ROWS, _MOST_ACROSS = 3, 60, 400, 0.02
_MOST_DIMENSIONS, _ROWS_PER_DIMENSION = 10, 15


def check_table(rows: CodedRows, *, is_designed: bool) -> Iterator[Finding]:
    """Where a design or a simulation wrote all the rows, what it may have meant only warns."""
    choices, modelled = with_choices_only(rows.frame), is_modelled(rows.frame)
    taught = (rows if choices is rows.frame else replace(rows, frame=choices)).take(modelled)
    declared = {name for sidecar in rows.sidecars for name in _declared(sidecar)}
    unconfirmed, ends = rows.recorded(UNCONFIRMED), rows.recorded(OUTLYING_ENDS)
    # Each check, the rows that it is for, and whether a design may mean what it finds.
    checks: list[tuple[Callable[[CodedRows], Iterator[Finding]], CodedRows, bool]] = [
        (outlying_numbers, taught, False),
        (_inferred_feedback, taught, False),
        (stray_nominal_values, taught, True),
        (stray_options, taught, True),
        (_swapped_columns, taught, True),
        (_one_response_throughout, taught, True),
        (_many_misses, taught, True),
        (_odd_feedback, taught, True),
        (repeated_runs, rows, True),
        (_odd_numbers, rows, True),
        (_odd_kinds, rows, True),
        (_days_as_people, rows, False),
        (_missing_days, rows, False),
    ]
    if has_counts(rows.frame):  # these take each row for one response
        skipped = _swapped_columns, _one_response_throughout, _many_misses, repeated_runs
        checks = [entry for entry in checks if entry[0] not in skipped]
    elif not is_designed:
        checks.append((_unheeded_counts, taught, False))
    for check, checked_rows, may_be_designed in checks:
        if not len(checked_rows.frame):
            continue
        for finding in check(checked_rows):
            if isinstance(finding, Slip):
                is_copied = finding.name in unconfirmed or any([*e] in ends for e in finding.ends)
                is_declared = finding.name in declared and not is_copied
                if is_declared or (is_designed and may_be_designed):
                    finding = replace(finding, stops=False)
            yield finding


def _declared(sidecar: Sidecar) -> Iterator[str]:
    """Name the slips that a sidecar's declarations would settle."""
    yield from (range_slip(name) for name, entry in sidecar.attributes.items() if entry.range)
    yield from map(str, sidecar.recorded(DECLARED))
    # A sidecar that catmodel wrote has an origin, and its options may come from the slip itself.
    if "origin" not in sidecar.model_fields_set or UNCONFIRMED in sidecar.origin:
        yield from (option_slip(name) for entry in sidecar.questions for name in entry.options)


def with_findings(
    table: TrialTable, findings: Sequence[Finding], confirmed: Iterable[str] = ()
) -> TrialTable:
    """Add them to the table's warnings and slips, but for the slips that are confirmed."""
    before = table.metadata
    names = tuple(dict.fromkeys([*before.confirmed, *confirmed]))
    slips = [*before.slips, *(finding for finding in findings if isinstance(finding, Slip))]
    notes = [f"Confirmed as meant: {slip.name}." for slip in slips if slip.name in names]
    stopping = tuple(slip for slip in slips if slip.stops and slip.name not in names)
    meant = [slip for slip in slips if not slip.stops and slip.name not in names]
    warnings = (
        *(text for text in table.warnings if text not in _first_few(before.slips)),
        *(finding for finding in findings if isinstance(finding, str)),
        *_first_few(meant),
        *_first_few(stopping),
    )
    declared = tuple(dict.fromkeys([*before.declared, *(slip.name for slip in meant)]))
    table = with_metadata(table, slips=stopping, confirmed=names, declared=declared)
    return replace(table, notes=tuple(dict.fromkeys([*table.notes, *notes])), warnings=warnings)


def without_slips(table: TrialTable, further: Sequence[Slip] = ()) -> TrialTable:
    """Refuse a table that has a slip. `further` are those that only this analysis meets."""
    table = with_findings(table, further) if further else table
    if slips := table.metadata.slips:
        raise InputError("\n".join([*_first_few(slips), _how_to_confirm(table.metadata)]))
    return table


def _first_few(slips: Sequence[Slip]) -> list[str]:
    texts = [slip.text for slip in slips[:_MOST_SLIPS_NAMED]]
    if len(slips) > len(texts):
        texts.append("More is as suspicious. Settle what is above, and the next will be named.")
    return texts


def _how_to_confirm(table: Metadata) -> str:
    slips, as_json = table.slips[:_MOST_SLIPS_NAMED], partial(json.dumps, ensure_ascii=False)
    names = list(dict.fromkeys([*table.confirmed, *(slip.name for slip in slips)]))
    opening = "No model was run. If the data are right as they are,"
    files = [source for source in table.inputs if "sha256" in source]
    if not files:
        return f"{opening} use catmodel.read_trials(table, confirmed={as_json(names)})."
    file = next((file for file in files if file["name"] in slips[0].text), files[0])
    sidecar = sidecar_path(Path(file["name"]))
    if "sidecar_sha256" in file:
        line = f'"confirmed": {as_json(names)},'
        if table.confirmed:
            return f"{opening} the sidecar {sidecar} needs this as its one such line: {line}"
        return f"{opening} add this line after the first {{ of the sidecar {sidecar}: {line}"
    content: dict[str, Any] = {"format_version": table.version or 1}
    what = "confirm it"
    if all(slip.ends for slip in slips):
        what, ranged = "declare the range", [slip.ends[0][0] for slip in slips]
        content["attributes"] = {
            name: table.attributes[name].model_dump(exclude_none=True) for name in ranged
        }
    else:
        content["confirmed"] = names
    return f"{opening} {what} in a sidecar {sidecar} beside {file['name']}: {as_json(content)}"


def _some_runs(rows: CodedRows, is_suspect: Flags) -> str:
    """`is_suspect` is by run."""
    names = rows.frame["participant"][is_suspect[rows.run]].unique()
    return f"{count(int(is_suspect.sum()), 'run')} ({listing(names)})"


def _inferred_feedback(rows: CodedRows) -> Iterator[Slip]:
    """Feedback may be taken for granted in a phase or block whose name says otherwise."""
    frame = rows.frame
    for column in filter(_PART_COLUMN.fullmatch, frame.columns):
        for part in filter(_WITHOUT_FEEDBACK.search, distinct_texts(frame[column])):
            name = f"feedback in {part}"
            is_labelled = (frame[column] == part) & (frame["category"] != "")
            is_inferred = rows.cells.text["feedback"] == ""
            if name in rows.recorded(UNCONFIRMED):  # written out, and perhaps corrected since
                is_untouched = frame["feedback"] | ~is_labelled
                is_inferred |= is_untouched.groupby(frame["participant"]).transform("all")
            is_untold = (frame.filter(TOLD) == "").all(axis=1)
            if (suspect := is_labelled & is_inferred & is_untold).any():
                yield rows.cells.slip(
                    name,
                    suspect,
                    column,
                    "{value} sounds like trials without feedback, but the models would learn "
                    "these rows' categories. If people were not told them, write false there in "
                    "a column 'feedback'.",
                )


def _unheeded_counts(rows: CodedRows) -> Iterator[Slip]:
    """A table of counts lists no response to a stimulus twice, and has a column of numbers.

    That column has a telling name, or else nearly every stimulus has several responses.
    """
    frame, text = rows.frame, rows.cells.text
    further = [
        name for name in text.columns if not is_standard(name) and name not in (KIND, DAY, *TOLD)
    ]
    is_answered, feedback = rows.response != EMPTY, frame["feedback"].to_numpy()
    is_test = is_answered & ~feedback
    listed = is_test if is_test.any() else is_answered
    if not (further and listed.any()):
        return
    parts = rows.run, rows.codes("phase"), rows.codes("block"), rows.stimulus, rows.question
    item = combined(*(part[listed] for part in parts))
    if np.bincount(combined(item, rows.response[listed])).max() > 1:
        return
    has_several = np.bincount(item) > 1
    is_matrix = has_several.sum() >= _FEWEST_STIMULI and has_several.mean() >= 0.75
    for name in sorted(further, key=lambda name: not _COUNT_COLUMN.fullmatch(spelling_key(name))):
        is_named = _COUNT_COLUMN.fullmatch(spelling_key(name))
        if not (is_named or is_matrix):
            return
        numbers = read_numbers(text[name]).to_numpy()
        is_many, is_taught = numbers > 1, is_answered & feedback
        if is_matrix:
            varies = n_exceptions(item, pd.factorize(text[name][listed])[0]).any()
            is_suspect = (numbers[listed] >= 0).mean() > 0.5 and (is_named or varies)
        else:
            is_suspect = is_test.any() and is_many[is_test].mean() > 0.5
            is_suspect &= 2 * is_many[is_taught].sum() <= is_taught.sum()
        if is_suspect:
            yield rows.cells.slip(
                f"own {name}",
                listed & (numbers >= 0),
                name,
                "{value} looks like a count, but each row would be fitted as a single response. "
                f"Counts go in a column {COUNT!r}, on rows whose feedback is false, and any "
                'sidecar then needs "format_version": 3.',
            )
            return


def _odd_feedback(rows: CodedRows) -> Iterator[Finding]:
    feedback = rows.frame["feedback"].to_numpy()
    if not feedback.any():
        yield "No trial has feedback, so the models have nothing to learn from."
    elif (is_untaught := np.bincount(rows.run, feedback) == 0).any():
        yield f"No trial has feedback in {_some_runs(rows, is_untaught)}."
    is_marked = (rows.category != EMPTY) & (rows.response != EMPTY)
    is_right = (rows.response == rows.category)[is_marked]
    if (~is_right).sum() >= _FEWEST_ERRORS and (feedback[is_marked] == is_right).all():
        yield rows.cells.slip(
            "feedback only when correct",
            is_marked & ~feedback,
            "feedback",
            "Feedback is true just where the response is correct. It should say whether anything "
            "was told, after errors too. If people heard only right or wrong, put that in a "
            "column 'told_correct'.",
        )


def _odd_numbers(rows: CodedRows) -> Iterator[str]:
    trials = rows.frame["trial"].groupby(rows.run)
    if (has_gaps := np.asarray(trials.max() - trials.min() >= trials.nunique())).any():
        yield (
            f"Trial numbers have gaps in {_some_runs(rows, has_gaps)}. The models learn only from "
            "the rows that are there: to leave a response out, keep its row and set 'scored' to "
            "false."
        )
    times = rows.frame["rt"].dropna()
    if len(times) and times.median() > LONGEST_LIKELY_MEDIAN_RT:
        yield (
            f"The median rt is {times.median():,.0f}, and rt is read as seconds. If it is in "
            "milliseconds, divide it by 1,000."
        )


def _odd_kinds(rows: CodedRows) -> Iterator[Finding]:
    cells, frame = rows.cells, rows.frame
    is_choice = is_classification(frame)
    is_fitted = frame["scored"].to_numpy() & (rows.response != EMPTY)
    has_fits, has_truth = (
        np.bincount(rows.question, is_choice & flags) > 0
        for flags in (is_fitted, rows.category != EMPTY)
    )
    for question in sorted(frame["question"].unique()[has_fits & ~has_truth]):
        yield cells.slip(
            f"question {question}",
            is_choice & (frame["question"] == question),
            "category",
            f"The question {question!r} never has a category or feedback, but its responses are "
            "fitted as category choices. If they are ratings, set trial_kind = rating on those "
            "rows or, in a design, give the question scale = [1, 7].",
        )
    if is_choice.all():
        return
    for name in sorted(set(distinct_texts(frame[KIND])) - set(KINDS)):
        for meant in get_close_matches(name.lower(), KINDS, 1, _LIKENESS_OF_A_SLIP):
            problem = (
                f"{{value}} is probably a typing slip for {meant!r}, but counts as a kind of its "
                "own, which is not fitted. Correct it."
            )
            yield cells.slip(f"kind {name}", frame[KIND] == name, KIND, problem)
    classifies = np.bincount(rows.run, is_choice) > 0
    if classifies.any() and not classifies.all():
        runs = _some_runs(rows, ~classifies)
        yield f"No trial is a classification in {runs}, so by default no model is fitted there."


def _days_as_people(rows: CodedRows) -> Iterator[Slip]:
    ids = distinct_texts(rows.frame["participant"])
    by_person = grouped(ids, lambda name: _DAY_IN_AN_ID.sub("", name, count=1))
    if split := [names for person, names in by_person.items() if person and len(names) > 1]:
        others = f" So do the IDs of {len(split) - 1:,} more." if split[1:] else ""
        yield rows.cells.slip(
            "days in IDs",
            rows.frame["participant"] == split[0][1],
            "participant",
            f"{listing(map(repr, split[0]))} look like one person's days.{others} They are read "
            "as different people, who each start with an empty memory. To join them, give them "
            "one ID, and number the visits in a column 'day'. In the lab, keep the ID and use "
            "catmodel run --day 2.",
        )


def _missing_days(rows: CodedRows) -> Iterator[Slip]:
    if DAY not in rows.frame:
        return
    lacking = {
        name: f"{name} (day {min(set(range(1, len(days) + 1)) - set(days))})"
        for name, days in rows.frame.groupby("participant")[DAY].unique().items()
        if days.max() > len(days)
    }
    if lacking:
        yield rows.cells.slip(
            "missing days",
            rows.frame["participant"].isin(lacking),
            DAY,
            f"An earlier day is missing for {count(len(lacking), 'participant')}: "
            f"{listing(lacking.values())}. The models learn only from the days that are there. "
            "Give the files of all the days together.",
        )


def _many_misses(rows: CodedRows) -> Iterator[str]:
    if EMPTY not in rows.response or (rows.response == EMPTY).all():
        return
    shares = _high_miss_rates(rows.frame[["participant", "response"]][rows.frame["scored"]])
    if len(shares):
        people = listing((f"{name} ({share:.0%})" for name, share in shares.items()), most=40)
        yield (
            f"{count(len(shares), 'participant')} missed many responses: {people}. Only the rest "
            f"are fitted, and may be the easier trials. To leave them out, {_EXCLUDING_MISSES}"
        )


def _high_miss_rates(choices: pd.DataFrame) -> "pd.Series[float]":
    """Give them by participant, the highest first."""
    people = (choices["response"] != "").groupby(choices["participant"])
    answered, n_missed = people.mean().astype(float), people.size() - people.sum()
    is_high = (answered < _LEAST_ANSWERED) & (n_missed >= _FEWEST_MISSES)
    return 1 - answered[is_high].sort_values(kind="stable")


def _one_response_throughout(rows: CodedRows) -> Iterator[str]:
    suspect = _unvarying_rows(rows)
    if suspect.any():
        warning = rows.cells.error(
            suspect,
            "response",
            f"One response, here {{value}}, is given throughout a run by "
            f"{rows.participants(suspect)}. {_CAUSE} Such fits say nothing about learning. Leave "
            "them out with [[exclude]] in a plan, or set 'scored' to false.",
        )
        yield str(warning)


def is_settled_by_exclusions(warning: str, kept: pd.DataFrame) -> bool:
    """Say whether this warns of responses, and none of those runs is among the rows kept."""
    if warning.endswith(_EXCLUDING_MISSES):
        return _high_miss_rates(kept[is_classification(kept)]).empty
    if _CAUSE not in warning:
        return False
    return not _unvarying_rows(CodedRows(Cells.of(kept, "", kept.index.to_numpy()), kept)).any()


def _unvarying_rows(rows: CodedRows) -> Flags:
    """Mark the rows with their run's one response to each question."""
    answered = np.flatnonzero((rows.response != EMPTY) & rows.frame["scored"].to_numpy())
    run, response = rows.run[answered], rows.response[answered]
    asked = combined(run, rows.question[answered])
    run_of_asked, n_responses = value_by_group(asked, run), np.bincount(run)
    n_other = np.bincount(run_of_asked, n_exceptions(asked, response))
    is_unvarying = (n_responses >= _FEWEST_RESPONSES) & (
        n_other <= _MOST_OTHER_RESPONSES * n_responses
    )
    suspect = np.zeros(len(rows.frame), dtype=bool)
    if is_unvarying.any():
        category = rows.category[answered]
        n_wrong = np.bincount(run, (category != EMPTY) & (category != response))
        is_unvarying &= n_wrong >= _FEWEST_OTHER_CATEGORIES * np.bincount(run, category != EMPTY)
        given = combined(asked, response)
        is_usual = 2 * np.bincount(given)[given] > np.bincount(asked)[asked]
        suspect[answered] = is_unvarying[run] & is_usual
    return suspect


def _swapped_columns(rows: CodedRows) -> Iterator[Slip]:
    """Nobody answers by one rule from the very first trial, but true categories follow one.

    Under probabilistic feedback both columns vary, which is no slip.
    """
    both = np.flatnonzero((rows.category != EMPTY) & (rows.response != EMPTY))
    if len(both) < _FEWEST_REPEATS:
        return
    # A design may change its rule between phases.
    item = combined(rows.stimulus[both], rows.question[both], rows.codes("phase")[both])
    evidence = "the category of a stimulus varies, while the response to it never does"
    suspect, can_tell = _fixed_responses(rows, both, rows.run[both], item)
    if not can_tell:  # people who see each stimulus once may still see the same ones
        suspect, can_tell = _fixed_responses(rows, both, rows.scope[both], item)
    if not can_tell:
        evidence = "a straight boundary separates the responses, but not the categories"
        suspect = _separable_responses(rows, both)
    if suspect.any():
        people, headers = rows.frame["participant"], rows.cells.own_names
        everyone = people[suspect].nunique() == people.nunique()
        category, response = (headers.get(name, name) for name in ("category", "response"))
        given = rows.frame["response"].iloc[suspect.argmax()]
        yield rows.cells.slip(
            "category and response",
            suspect,
            "category",
            f"{{value}} is the category and {given!r} the response, but the columns {category!r} "
            f"and {response!r} have probably changed places: for "
            f"{'every participant' if everyone else rows.participants(suspect)}, {evidence}. "
            "Swap their names, so that the category is the true option and the response the one "
            "chosen.",
        )


def _fixed_responses(
    rows: CodedRows, both: NDArray[np.intp], unit: Codes, item: Codes
) -> tuple[Flags, bool]:
    """Mark the errors in units that look swapped, and say if any has enough repeats to tell."""
    category, response = rows.category[both], rows.response[both]
    shown = combined(unit, item)
    unit_of_shown, n_showings = value_by_group(shown, unit), np.bincount(shown)
    n_repeats = np.bincount(unit_of_shown, n_showings - 1)
    n_repeated = np.bincount(unit_of_shown, n_showings > 1)
    can_tell = (n_repeats >= _FEWEST_REPEATS) & (n_repeated >= _FEWEST_STIMULI)
    suspect = np.zeros(len(rows.frame), dtype=bool)
    if not can_tell.any():
        return suspect, False
    n_other_categories = np.bincount(unit_of_shown, n_exceptions(shown, category))
    n_other_responses = np.bincount(unit_of_shown, n_exceptions(shown, response))
    varies = can_tell & (n_other_categories >= _FEWEST_CHANGES)
    is_swapped = varies & (n_other_responses == 0)
    if is_swapped.any():
        asked = combined(unit, rows.question[both])
        is_swapped &= np.bincount(value_by_group(asked, unit), n_exceptions(asked, response)) > 0
        # Where most people's feedback is probabilistic, one of them may just be very consistent.
        scope = rows.scope[both]
        votes = np.bincount(scope, is_swapped[unit] * 2.0 - varies[unit])
        suspect[both] = is_swapped[unit] & (votes[scope] > 0) & (category != response)
    return suspect, True


def _separable_responses(rows: CodedRows, both: NDArray[np.intp]) -> Flags:
    """Where no stimulus repeats, mark every error if each of the first few runs looks swapped."""
    suspect, columns = np.zeros(len(rows.frame), dtype=bool), rows.stimulus_columns
    if len(columns) > _MOST_DIMENSIONS:
        return suspect
    numbers = rows.frame[columns].select_dtypes(["number", "bool"])
    asked = combined(rows.run[both], rows.question[both])
    sample = (both[asked == code][:_MOST_ROWS] for code in range(min(_MOST_RUNS, asked.max() + 1)))
    if all(_looks_swapped(rows, part, numbers.iloc[part].to_numpy(dtype=float)) for part in sample):
        suspect[both] = rows.category[both] != rows.response[both]
    return suspect


def _looks_swapped(rows: CodedRows, part: NDArray[np.intp], points: Floats) -> bool:
    commonest = np.bincount(rows.response[part]).argmax()
    is_chosen, is_true = rows.response[part] == commonest, rows.category[part] == commonest
    n_needed = max(_FEWEST_ROWS, _ROWS_PER_DIMENSION * points.shape[1])
    if len(part) < n_needed or is_chosen.mean() > 0.8:
        return False
    n_stray = _n_across_boundary(points, is_chosen)
    if n_stray > _MOST_ACROSS * len(part):
        return False
    return _n_across_boundary(points, is_true) >= _FEWEST_CHANGES * (n_stray + 1)


def _n_across_boundary(points: Floats, is_member: Flags) -> int:
    """Count the points on the wrong side of the hyperplane with the least hinge loss."""
    from scipy.optimize import linprog  # slow to import, and few tables come this far

    n, scaled = len(points), points / np.abs(points).max(axis=0, initial=1e-300)
    sides = np.column_stack([scaled, np.ones(n)]) * np.where(is_member, 1, -1)[:, None]
    # The unknowns are the hyperplane's coefficients, and then each point's loss.
    costs = np.r_[np.zeros(sides.shape[1]), np.ones(n)]
    bounds = [(0 if cost else None, None) for cost in costs]
    best = linprog(costs, -np.column_stack([sides, np.eye(n)]), -np.ones(n), bounds=bounds)
    return int((best.x[-n:] >= 1).sum()) if best.success else n
