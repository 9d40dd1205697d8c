"""The one way in for every trial table, and the way out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catmodel import _limits
from catmodel._arguments import checked
from catmodel._arrays import Flags
from catmodel._data import columns, values
from catmodel._data.checks import check_table, with_findings
from catmodel._data.codes import CodedRows, Codes, combined
from catmodel._data.columns import (
    COUNT,
    DAY,
    KIND,
    ROW,
    RUN,
    TOLD,
    TOLD_CATEGORY,
    TOLD_CORRECT,
    spelling_key,
)
from catmodel._data.declarations import (
    declared_attributes,
    declared_options,
    describe_attributes,
    describe_options,
    read_attribute,
    read_options,
)
from catmodel._data.migrations import in_one_version
from catmodel._data.rows import (
    RATING,
    RECOGNITION,
    SCORABLE,
    VERDICTS,
    deadline_headers,
    has_classified_question,
    is_asked,
    is_day,
    is_modelled,
    read_kinds,
)
from catmodel._data.session_logs import session_warnings
from catmodel._data.sources import Source, Tables, frame_source, open_sources, with_standard_columns
from catmodel._data.table import (
    SPACES,
    Attribute,
    Metadata,
    Sidecar,
    TrialTable,
    as_checked,
    is_as_checked,
    is_sidecar,
    sidecar_of,
    sidecar_path,
    with_deadline_column,
    with_spaces,
)
from catmodel._data.values import Cells, is_empty, release_freed_text
from catmodel._errors import InputError
from catmodel._io.csv_format import TEXT, write_csv
from catmodel._io.documents import json_bytes
from catmodel._io.files import encoding_warnings, mentioning_guesses
from catmodel._io.grids import SPACE
from catmodel._io.saving import write_files
from catmodel._words import in_name_order, listing

UNUSED_COLUMNS = "Columns that are used only if you name them"
_LEFT_OUT_WHEN_EMPTY = ["condition", "phase", "block", "stimulus", "simulated"]
_MOST_IN_A_COUNT = 10**9
_LONE_SPACE = (
    "The response is a lone space, and is read as missed. If it is the space bar, write its option "
    "there."
)


@checked
def read_trials(
    tables: Tables, *, encoding: str | None = None, confirmed: Sequence[str] = ()
) -> TrialTable:
    """Read, check and pool trial tables.

    Args:
        tables: A CSV, TSV, xlsx, xls or ods file, a folder of them, a DataFrame, a `TrialTable`, or
            a list of these.
        encoding: The files' text encoding, such as "cp1250", where the guess is wrong.
        confirmed: What looks like a slip but is meant, by the names that a stopped fit gives.

    Returns:
        One table with all their trials. Read its `warnings`.
    """
    if isinstance(tables, TrialTable) and is_as_checked(tables):
        # Checking it again would double the memory, and lose the file's rows from its warnings.
        table = replace(tables, frame=tables.frame.assign())
    else:
        sources = open_sources(tables, encoding)
        with mentioning_guesses(source.guessed_encoding for source in sources):
            table = pool(sources)
        del sources
        release_freed_text()
    return as_checked(with_findings(table, (), confirmed) if confirmed else table)


@checked
def write_trials(
    table: TrialTable | pd.DataFrame, path: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a trial table as CSV, with its JSON sidecar of the same name.

    Args:
        table: The trials.
        path: The CSV file to write.
        overwrite: Whether to replace a file of that name.
    """
    table = with_deadline_column(read_trials(table))
    empty = [name for name in _LEFT_OUT_WHEN_EMPTY if (table.frame[name] == "").all()]
    if table.frame["rt"].isna().all():
        empty.append("rt")
    sidecar = sidecar_of(table).model_dump(exclude_none=True)
    frame = with_spaces(table).drop(columns=empty)
    write_with_sidecar(frame, sidecar, Path(path), overwrite=overwrite)


def write_with_sidecar(
    frame: pd.DataFrame, sidecar: Mapping[str, Any], path: Path, *, overwrite: bool
) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: Tables are written as CSV. End the file's name in .csv.")
    # The user named only the table, so a JSON file of that name may be anything, even raw data.
    if (beside := sidecar_path(path)).is_file() and not is_sidecar(beside):
        raise InputError(
            f"{beside} already exists, and is no sidecar, but that of {path.name} would replace "
            "it. Give the table another name."
        )
    write_files(
        {path: lambda draft: write_csv(draft, [frame]), beside: json_bytes(sidecar)},
        overwrite=overwrite,
    )


def declared_table(frame: pd.DataFrame, name: str, sidecar: Sidecar) -> TrialTable:
    """Put trials that were made in memory through the same checks as a file."""
    return pool([frame_source(frame, name, sidecar)], is_designed=True)


def pool(sources: Sequence[Source], *, is_designed: bool = False) -> TrialTable:
    """Bring the sources to one version, read their values, refuse what is wrong, and check."""
    if (n_rows := sum(len(source.cells.text) for source in sources)) > _limits.TABLE_ROWS:
        raise InputError(
            f"The input has {n_rows:,} rows, and the limit is {_limits.TABLE_ROWS:,}. Fit it in "
            "parts."
        )
    inputs = tuple(record for source in sources for record in source.inputs)
    notes = [note for source in sources for note in source.notes]
    findings = [
        *dict.fromkeys(warning for source in sources for warning in source.warnings),
        *encoding_warnings(source.guessed_encoding for source in sources),
    ]
    # A session that stopped before its first trial has a file, but nothing to add.
    sources = [it for it in sources if it.sidecar.session is None or len(it.cells.text)]
    if not sources:
        names = listing(record["name"] for record in inputs)
        raise InputError(f"{names}: The session ended before its first trial. Resume it first.")
    sources, version = in_one_version(with_standard_columns(sources))
    notes += [note for source in sources for note in source.notes]
    findings += [text for source in sources for text in source.warnings if text not in findings]
    declarations = declared_attributes(sources)
    cells = Cells.join([source.cells for source in sources])
    if (is_space := cells.text["response"] == SPACE).any():
        findings.insert(0, cells.slip(SPACES, is_space, "response", _LONE_SPACE))
        cells.text["response"] = cells.text["response"].mask(is_space, "")

    # A user's own columns are set aside, so that these names mean one thing below.
    of_user = columns.users_own(cells.text.columns, version)
    frame = _standard_values(cells, of_user)
    # A recognition test's foils must not stretch the range that models see.
    reaches_model = is_modelled(frame)
    frame, attributes = _with_attributes(cells, frame, declarations, reaches_model)
    rows = CodedRows(cells, frame, attributes, sidecars=[source.sidecar for source in sources])
    _check_rows(rows)
    release_freed_text()
    declared = declared_options(sources)
    options = read_options(rows, declared, reaches_model, version or 1)
    _check_verdicts(cells, frame)
    release_freed_text()

    are_ours = ["session" in record or "simulation" in record["origin"] for record in inputs]
    rows = replace(rows, options=options)
    findings += session_warnings(inputs)
    findings += check_table(rows, is_designed=is_designed or all(are_ours))
    del rows

    used = _used_columns(frame, attributes)
    carried = list(cells.text.columns.difference(used, sort=False))
    if any(are_ours) and version in (2, 3):  # older sessions lack some columns that come before it
        carried.sort(key=lambda name: name == columns.SESSION[-1])
    frame = frame.assign(**{name: cells.text[name] for name in of_user})
    if guessed := {name: it for name, it in attributes.items() if it != declarations[name]}:
        notes.append(f"Attributes inferred from the table: {describe_attributes(guessed)}.")
    if inferred := {scope: names for scope, names in options.items() if scope not in declared}:
        notes.append(f"Options inferred from the table: {describe_options(inferred)}.")
    unused = [name for name in carried if not (any(are_ours) and columns.is_from_session(name))]
    if unused := [name for name in unused if name not in deadline_headers(frame)]:
        notes.append(f"{UNUSED_COLUMNS}: {listing(unused)}.")

    # One by one, since `frame.astype` would leave thousands of attributes in a block each.
    for name in frame.columns[frame.dtypes == "object"]:
        frame[name] = frame[name].astype(TEXT)
    order = in_name_order(frame[ROW].assign(at=range(len(frame))), ROW)["at"].to_numpy()
    metadata = Metadata(
        attributes,
        options,
        inputs,
        version,
        {whose: seconds for source in sources for whose, seconds in source.deadlines.items()},
        read_from=replace(cells, text=cells.text[[]]).take(order),
        spaces=frame[ROW][is_space] if is_space.any() else None,
    )
    frame = frame[used + carried].take(order).reset_index(drop=True)
    confirmed = (name for source in sources for name in source.sidecar.confirmed or ())
    return as_checked(with_findings(TrialTable(frame, metadata, (*notes,)), findings, confirmed))


def _used_columns(frame: pd.DataFrame, attributes: Mapping[str, Attribute]) -> list[str]:
    return [
        *columns.BEFORE_ATTRIBUTES,
        *(name for name in (DAY, KIND) if name in frame),
        *(columns.ATTRIBUTE_PREFIX + name for name in attributes),
        *columns.AFTER_ATTRIBUTES,
        *(name for name in (*TOLD, COUNT) if name in frame),
    ]


def _standard_values(cells: Cells, set_aside: list[str]) -> pd.DataFrame:
    """Read every column but the attributes."""
    attributes = columns.attribute_columns(cells.text.columns)
    frame = cells.text.drop(columns=[*attributes, *set_aside])
    for name in ("participant", "trial"):
        cells.refuse(is_empty(frame[name]), name, "The cell is empty. Fill it in on every row.")
    for name in ("participant", *columns.OPTION_SCOPE, "category", "response", *attributes):
        cells.refuse(
            cells.text[name].array.isin(values.SPREADSHEET_ERRORS),
            name,
            "{value} is a spreadsheet's error. Restore the value that belongs there.",
        )
    for name in (*columns.OPTION_SCOPE, "block", "category", "response"):
        frame[name] = values.names(frame[name])
    cells.refuse(
        values.where(frame["participant"], re.compile(r"\d([.,]\d+)?E\+\d\d").fullmatch),
        "participant",
        "{value} is a long ID that a spreadsheet has rounded. Go back to the original file.",
    )
    for name in ("participant", *columns.OPTION_SCOPE):
        values.refuse_case_twins(cells, name, frame[name])

    remedy = "Number the trials in the order they were shown."
    trial = values.numbers(cells, "trial", remedy)
    unusable = (trial % 1 != 0) | (trial.abs() > 2**53)
    cells.refuse(unusable, "trial", f"{{value}} is no whole number. {remedy}")
    frame["trial"] = trial.astype("int64")
    frame["scored"] = values.booleans(cells, "scored", blank=True)

    remedy = "Give seconds, or leave the cell empty."
    frame["rt"] = values.numbers(cells, "rt", remedy, values.MISSING_MARKERS)
    # This column names a model, so a "false" in it would mark a person as simulated.
    says_no = values.FALSE_WORDS + values.MISSING_MARKERS
    frame["simulated"] = frame["simulated"].mask(values.spelt_as(frame["simulated"], says_no), "")
    if KIND in frame:
        frame[KIND] = read_kinds(frame[KIND])
    if DAY in frame:
        remedy = "Give the number of the visit, counted from 1, on every row."
        days = values.numbers(cells, DAY, remedy)
        cells.refuse(~is_day(days), DAY, f"{{value}} is no day. {remedy}")
        frame[DAY] = days.astype("int64")
        frame["trial"] = _numbered_straight_on(frame)
    _read_feedback(cells, frame)
    if COUNT in frame:
        _read_counts(cells, frame)
    return frame


def _read_counts(cells: Cells, frame: pd.DataFrame) -> None:
    remedy = "Give a whole number of responses in plain digits. An empty cell means 1."
    counts = values.numbers(cells, COUNT, remedy).fillna(1)
    is_count = (counts % 1 == 0) & counts.between(0, _MOST_IN_A_COUNT)
    cells.refuse(~is_count, COUNT, f"{{value}} is no count. {remedy}")
    cells.refuse(
        (counts != 1) & (frame["feedback"] | ~is_asked(frame, SCORABLE)),
        COUNT,
        "{value} responses can share a row only if they answer a question without feedback. If "
        "they do, set feedback to false. Otherwise give each trial a row, and empty this cell.",
    )
    frame[COUNT] = counts.astype("int64")
    frame["scored"] &= counts > 0


def _numbered_straight_on(frame: pd.DataFrame) -> "pd.Series[int]":
    """A day whose numbers start again follows the day before."""
    groups = frame.groupby([*RUN, DAY])["trial"]
    spans = groups.agg(["min", "max"])
    shifts, reached = [], dict[tuple[str, ...], int]()
    for key, first, last in spans.itertuples():
        run = key[: len(RUN)]
        shifts.append(max(reached[run] + 1 - first, 0) if run in reached else 0)
        reached[run] = last + shifts[-1]
    shift: pd.Series[int] = groups.ngroup().map(pd.Series(shifts, dtype=np.int64))
    return frame["trial"] + shift


def _read_feedback(cells: Cells, frame: pd.DataFrame) -> None:
    """Give `frame` its column `feedback`, and one spelling for what was told."""
    if TOLD_CATEGORY in frame:
        frame[TOLD_CATEGORY] = values.names(frame[TOLD_CATEGORY])
    if TOLD_CORRECT in frame:
        cells.refuse(
            ~values.spelt_as(frame[TOLD_CORRECT], [*VERDICTS, ""]),
            TOLD_CORRECT,
            "{value} is neither true nor false. Write whether the person was told that they were "
            "right, and leave the cell empty where they were shown a label or nothing.",
        )
        frame[TOLD_CORRECT] = frame[TOLD_CORRECT].str.lower().map(VERDICTS | {"": ""}).astype(TEXT)
    told = {name: ~is_empty(frame[name]) for name in TOLD if name in frame}
    can_teach = np.logical_or.reduce([~is_empty(frame["category"]), *told.values()])
    frame["feedback"] = feedback = values.booleans(cells, "feedback", blank=can_teach).to_numpy()
    for name, is_told in told.items():
        cells.refuse(
            is_told & ~feedback,
            name,
            "{value} was told on a row without feedback. Empty the cell, or set feedback to true.",
        )
    cells.refuse(
        feedback & ~can_teach,
        "category",
        "Feedback was shown, but the category is empty. Fill it in, or set feedback to false.",
    )


def _with_attributes(
    cells: Cells, frame: pd.DataFrame, declared: Mapping[str, Attribute | None], in_range: Flags
) -> tuple[pd.DataFrame, dict[str, Attribute]]:
    attributes, features = {}, {}
    for name, declaration in declared.items():
        attributes[name], features[columns.ATTRIBUTE_PREFIX + name] = read_attribute(
            cells, name, declaration, in_range
        )
    if not attributes:
        remedy = "Without attributes, only its name tells a stimulus from the others. Fill it in."
        cells.refuse(frame["stimulus"] == "", "stimulus", f"The cell is empty. {remedy}")
    release_freed_text()
    return pd.concat([frame, pd.DataFrame(features)], axis=1), attributes


def _check_rows(rows: CodedRows) -> None:
    cells, frame = rows.cells, rows.frame
    if KIND in frame:  # or else "old" and "7" would become categories
        cells.refuse(
            frame[KIND].isin([RECOGNITION, RATING]) & has_classified_question(frame),
            KIND,
            "{value} rows have the same question as classifications. Give them a name of their "
            "own in the column 'question', such as recognition or typicality.",
        )
    trial = combined(rows.run, rows.codes("trial"))
    _refuse_duplicates(cells, frame, combined(trial, rows.question))
    if rows.question.any():  # or else a trial has one row
        remedy = "A trial shows one stimulus: make them agree."
        _check_constant(rows, trial, rows.stimulus_columns, "trial", remedy)
    if rows.codes("condition").any():
        remedy = (
            "A run has one condition: make them agree, or put what changes in 'phase' or 'problem'."
        )
        _check_constant(rows, rows.run, ["condition"], "run", remedy)
    if frame["trial"].nunique() > _limits.TRIALS_PER_RUN:
        cells.refuse(
            frame["trial"].groupby(rows.run).rank(method="dense") > _limits.TRIALS_PER_RUN,
            "trial",
            f"The run is longer than the limit of {_limits.TRIALS_PER_RUN:,} trials. Check that "
            "'participant' and 'problem' tell the runs apart.",
        )


def _refuse_duplicates(cells: Cells, frame: pd.DataFrame, row: Codes) -> None:
    """`row` is equal for the same question on the same trial."""
    if not (repeated := pd.Index(row).duplicated()).any():
        return
    at = int(repeated.argmax())
    original = int((row == row[at]).argmax())
    if cells.source[at] != cells.source[original] or cells.row[at] == cells.row[original]:
        remedy = (
            "If the same run is given twice, leave out the copy. If these are two people, change "
            "one's ID."
        )
    elif COUNT in frame:
        remedy = "Each count needs a trial number of its own, so number the rows."
    else:
        remedy = (
            "Remove one, or tell them apart in a 'question' column (same stimulus) or a 'problem' "
            "column (a fresh start). If the numbers start again in each block, count straight on "
            "or, in an import map, give order in place of trial."
        )
    if DAY in map(spelling_key, cells.text.columns) and DAY not in frame:
        remedy += (
            " If the numbers start again each day, count the days from 1, and in any sidecar set "
            '"format_version" to 2. In an import map, give day under [columns].'
        )
    as_written = int(values.read_number(cells.text["trial"].iloc[at]))
    raise cells.error(
        repeated,
        "trial",
        f"Trial {as_written} of participant {frame['participant'].iloc[at]!r} is duplicated: it is "
        f"also at {cells.place(original)}. {remedy}",
    )


def _check_constant(
    rows: CodedRows, group: Codes, names: Sequence[str], unit: str, remedy: str
) -> None:
    cells, first_row = rows.cells, np.unique(group, return_index=True)[1][group]
    for column in names:
        codes = rows.codes(column)
        if (differs := codes != codes[first_row]).any():
            other = first_row[differs.argmax()]
            raise cells.error(
                differs,
                column,
                f"{{value}} disagrees with {cells.text[column].iloc[other]!r} in the same {unit} "
                f"({cells.place(other)}). {remedy}",
            )


def _check_verdicts(cells: Cells, frame: pd.DataFrame) -> None:
    """A row may have both a label and a verdict, as exports often do, but they must agree."""
    if TOLD_CATEGORY not in frame or TOLD_CORRECT not in frame:
        return
    has_both = (frame[[*TOLD, "response"]] != "").all(axis=1)
    was_right = frame["response"] == frame[TOLD_CATEGORY]
    cells.refuse(
        has_both & (was_right != (frame[TOLD_CORRECT] == "true")),
        TOLD_CORRECT,
        f"{{value}} disagrees with the response and the label in {TOLD_CATEGORY!r}. Correct one "
        "of them. Where a label was shown, this cell can be empty.",
    )
