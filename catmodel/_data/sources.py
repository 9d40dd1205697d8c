"""Files, folders and DataFrames as cells, each with its sidecar."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from catmodel._data import columns
from catmodel._data.rows import SessionDeadlines
from catmodel._data.session_logs import session_deadlines, session_facts, without_torn_line
from catmodel._data.table import (
    RESULTS_FORMAT,
    TRIALS_FORMAT,
    Sidecar,
    TrialTable,
    read_sidecar,
    sidecar_of,
    sidecar_path,
    with_spaces,
)
from catmodel._data.values import (
    Cells,
    Finding,
    filled,
    frame_cells,
    grid_cells,
    is_empty,
    respelled,
)
from catmodel._errors import InputError
from catmodel._io.files import (
    GuessedEncoding,
    encoding_warnings,
    entries_in,
    names_of,
    read_bytes,
    read_text,
)
from catmodel._io.saving import tidy_up
from catmodel._io.table_files import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    open_table,
    refuse_too_many_lines,
)
from catmodel._io.workbooks import UnreadableWorkbookError

OneTable = str | PathLike[str] | pd.DataFrame | TrialTable
Tables = OneTable | Sequence[OneTable]

_PARTICIPANTS_TABLE = re.compile(r"participants(-\d+)?", re.IGNORECASE)


class _Listing(NamedTuple):
    paths: list[Path]
    # These name all that was left out.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    name: str
    cells: Cells
    sidecar: Sidecar
    inputs: tuple[Mapping[str, Any], ...]
    notes: tuple[str, ...] = ()
    warnings: tuple[Finding, ...] = ()
    guessed_encoding: GuessedEncoding | None = None
    # Whether nothing says which version of the format it is in.
    is_bare: bool = False
    deadlines: SessionDeadlines = field(default_factory=dict)

    @property
    def version(self) -> int | None:
        return None if self.is_bare else self.sidecar.format_version

    def with_text(self, text: pd.DataFrame) -> "Source":
        return replace(self, cells=replace(self.cells, text=text))


def frame_source(frame: pd.DataFrame, name: str, sidecar: Sidecar) -> Source:
    inputs = ({"name": name, "origin": sidecar.origin},)
    return Source(name, frame_cells(frame, name, _is_response), sidecar, inputs)


def _is_response(header: str) -> bool:
    return columns.standard_name(header) == "response"


def open_sources(tables: Tables, encoding: str | None, *, by_name: bool = False) -> list[Source]:
    """With `by_name`, the attributes will come from elsewhere, and a table needs none."""
    items = [tables] if isinstance(tables, str | PathLike | pd.DataFrame | TrialTable) else tables
    if not items:
        raise InputError("No trial table was given. Give a file, a folder or a DataFrame.")
    given = {at: Path(item) for at, item in enumerate(items) if isinstance(item, str | PathLike)}
    for folder in {path if path.is_dir() else path.parent for path in given.values()}:
        tidy_up(folder)
    files = {
        at: _tables_in(path, encoding) if path.is_dir() else _Listing([path])
        for at, path in given.items()
    }
    refuse_too_many_lines(path for listed in files.values() for path in listed.paths)
    sources = []
    for at, item in enumerate(items):
        name = "the table" if len(items) == 1 else f"table {at + 1}"
        if isinstance(item, TrialTable):
            sources.append(_table_source(item, name))
        elif isinstance(item, pd.DataFrame):
            sources.append(replace(frame_source(item, name, Sidecar()), is_bare=True))
        else:
            sources += [
                _file_source(path, encoding, files[at], by_name) for path in files[at].paths
            ]
    return sources


def _table_source(table: TrialTable, name: str) -> Source:
    cells, metadata = frame_cells(with_spaces(table), name, _is_response), table.metadata
    source = Source(name, cells, sidecar_of(table), metadata.inputs, table.notes)
    return replace(source, is_bare=metadata.version is None, deadlines=metadata.deadlines)


def _file_source(path: Path, encoding: str | None, folder: _Listing, by_name: bool) -> Source:
    if path.suffix.lower() in JSON_SUFFIXES:
        raise InputError(
            f"{path}: A JSON file is no trial table. If it is a sidecar, give the table beside it. "
            "Files from jsPsych or JATOS go through catmodel import."
        )
    sidecar = read_sidecar(path)
    data = read_bytes(path)
    whole = _whole_lines(data, sidecar)
    record = {
        "name": path.name,
        "sha256": hashlib.sha256(data).hexdigest(),
        "origin": sidecar.origin,
    }
    if has_sidecar := sidecar_path(path).exists():
        record["sidecar_sha256"] = hashlib.sha256(read_bytes(sidecar_path(path))).hexdigest()
    is_torn = len(whole) < len(data)
    if sidecar.session is not None and not _has_rows(whole):
        nothing = Cells.of(pd.DataFrame(), str(path), [])
        record["session"] = session_facts(sidecar.session, nothing.text, is_torn)
        return Source(str(path), nothing, sidecar, (record,), folder.notes, folder.warnings)
    file = open_table(path, whole, columns.is_standard, encoding=encoding)
    del data, whole  # or a long file is held twice while its rows are read
    if not file.header:
        raise InputError(f"{path} is empty. Give a table with a header and rows.")
    header = [name for name in map(columns.standard_name, file.header) if name]
    columns.check_header(
        file.name, header, needs_attributes=sidecar.needs_attributes and not by_name
    )
    [grid] = file.grids()
    cells, notes = grid_cells(grid, file.name, _is_response), (*folder.notes, *file.notes)
    if sidecar.session is not None:
        record["session"] = session_facts(sidecar.session, cells.text, is_torn)
    source = Source(
        file.name, cells, sidecar, (record,), notes, folder.warnings, file.guessed_encoding
    )
    return replace(source, is_bare=not has_sidecar, deadlines=session_deadlines(sidecar.session))


def has_trials(session_path: Path) -> bool:
    return _has_rows(_whole_lines(read_bytes(session_path), read_sidecar(session_path)))


def _whole_lines(data: bytes, sidecar: Sidecar) -> bytes:
    may_be_torn = sidecar.session is not None and sidecar.session.get("ending") in (None, "error")
    return without_torn_line(data) if may_be_torn else data


def _has_rows(data: bytes) -> bool:
    return len(data.strip().splitlines()) > 1


def with_standard_columns(sources: Sequence[Source]) -> list[Source]:
    """Give every source every standard column, and each attribute one spelling."""
    spellings: dict[str, str] = {}
    for source in sources:
        for name in source.sidecar.attributes:
            column = columns.ATTRIBUTE_PREFIX + name
            spellings.setdefault(columns.spelling_key(column), column)
    return [_standardise(source, spellings) for source in sources]


def _standardise(source: Source, spellings: dict[str, str]) -> Source:
    header = [
        spellings.setdefault(columns.spelling_key(name), name)
        if name.startswith(columns.ATTRIBUTE_PREFIX)
        else name
        for name in map(columns.standard_name, source.cells.text.columns)
    ]
    text = source.cells.text.set_axis(header, axis=1)
    if "" in header:  # row numbers saved by R or pandas, and spacer columns
        text = text.drop(columns="")
    needs_attributes = source.sidecar.needs_attributes
    columns.check_header(source.name, list(text.columns), needs_attributes=needs_attributes)
    if text.empty:
        raise InputError(f"{source.name} has a header but no trials. Remove it from the input.")
    if source.sidecar.session:  # a spreadsheet has perhaps made 7 of 007
        own_id = str(source.sidecar.session.get("participant"))
        text["participant"] = respelled(text["participant"], [own_id])
    blank = filled("", text)
    absent = {name: blank for name in columns.KNOWN if name not in header}
    text = pd.concat([text, pd.DataFrame(absent, text.index)], axis=1)
    cells = replace(source.cells, text=text)
    for name, default in columns.DEFAULTS.items():
        is_blank = is_empty(text[name])
        if is_blank.all():
            text[name] = filled(default, text)
        else:
            cells.refuse(is_blank, name, f"The cell is empty. Name the {name} on every row.")
    return replace(source, cells=cells)


def _tables_in(folder: Path, encoding: str | None) -> _Listing:
    """Tell the trial tables in a folder from everything else that labs keep there."""
    files, unopened = entries_in(folder, TABLE_SUFFIXES)
    tables, answers, others, warnings = [], [], [], []
    for file in files:
        try:
            if _is_participants_table(file, encoding):
                answers.append(file)
            elif _is_a_table(file, encoding):
                tables.append(file)
            else:
                others.append(file)
        except UnreadableWorkbookError as error:
            # Many programs give these suffixes to files that are no workbooks.
            if file.suffix.lower() not in (".xls", ".ods"):
                raise
            warnings.append(f"A file was left out: {error}")
    if len(tables) > 1 and _format_of(folder / "manifest.json") == RESULTS_FORMAT:
        # It is a fit's copy of its input.
        others += [path for path in tables if path.name == "trials.csv"]
        tables = [path for path in tables if path.name != "trials.csv"]
    unopened = sorted(set(unopened) - set(map(sidecar_path, [*tables, *answers])))
    if not tables:
        passed = names_of([*answers, *others, *unopened], TABLE_SUFFIXES, folder)
        raise InputError(
            f"{folder} holds no trial table. A table has the columns participant, trial, category "
            f"and attr_<name>. For other programs' files, use catmodel import."
            + (f" Passed over: {passed}." if passed else "")
            + (" Folders inside it are not searched." if any(map(Path.is_dir, unopened)) else "")
            + "".join(f" {warning}" for warning in warnings)
        )
    reasons = {
        "Passed over, as the participants' table": answers,
        "Passed over, as not trial tables": others,
        "Not opened": unopened,
    }
    notes = (
        f"{why}: {names_of(paths, TABLE_SUFFIXES, folder)}."
        for why, paths in reasons.items()
        if paths
    )
    return _Listing(tables, tuple(notes), tuple(warnings))


def is_own_table(path: Path) -> bool:
    return _format_of(sidecar_path(path)) == TRIALS_FORMAT


def _is_participants_table(path: Path, encoding: str | None) -> bool:
    """It holds the answers to a session's forms."""
    if not _PARTICIPANTS_TABLE.fullmatch(path.stem):
        return False
    names = _header(path, encoding)
    return names[:1] == ["participant"] and "trial" not in names


def _is_a_table(path: Path, encoding: str | None) -> bool:
    """A table with one column misnamed counts, so that it is refused and not overlooked."""
    if is_own_table(path):
        return True
    names = set(_header(path, encoding))
    has_attribute = any(name.startswith(columns.ATTRIBUTE_PREFIX) for name in names)
    return len(names & set(columns.REQUIRED)) + has_attribute >= len(columns.REQUIRED)


def _header(path: Path, encoding: str | None) -> list[str]:
    data = read_bytes(path)
    try:
        header = open_table(path, data, columns.is_standard, encoding=encoding).header
    except InputError:
        if path.suffix.lower() in (".txt", ".dat"):
            return []
        raise
    return [columns.standard_name(name) for name in header]


def _format_of(path: Path) -> object:
    with suppress(ValueError, AttributeError, RecursionError):  # missing, or another program's
        return json.loads(read_text(path).text).get("format")
    return None


class SideTable(NamedTuple):
    """A small table that goes with an analysis, such as that of participants or of means."""

    name: str
    cells: Cells
    # For the manifest.
    record: dict[str, str]
    warnings: list[str]


def read_side_table(
    source: str | PathLike[str] | pd.DataFrame,
    is_wanted: Callable[[str], bool],
    *,
    frame_name: str,
    rows: str,
) -> SideTable:
    """`is_wanted` finds the header under a title. The other two are words for messages."""
    if isinstance(source, pd.DataFrame):
        return SideTable(frame_name, frame_cells(source, frame_name), {"name": frame_name}, [])
    path = Path(source)
    data = read_bytes(path)
    file = open_table(path, data, is_wanted)
    if not file.header:
        raise InputError(f"{path} is empty. Give it a header, and {rows}.")
    [grid] = file.grids()
    record = {"name": path.name, "sha256": hashlib.sha256(data).hexdigest()}
    warnings = encoding_warnings([file.guessed_encoding], "save it as UTF-8")
    return SideTable(str(path), grid_cells(grid, str(path)), record, warnings)
