"""Which files an import reads, and their columns by name.

JATOS keeps the data of each run of a component in study_result_N/comp-result_M/data.txt, in an
archive or unpacked. Beside it, files/ has what the component uploaded.
"""

import hashlib
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catmodel import _limits
from catmodel._data.columns import spelling_key
from catmodel._data.sources import is_own_table
from catmodel._data.values import (
    Cells,
    as_if_retyped,
    filled,
    grid_cells,
    numbers,
    respelled,
    where,
)
from catmodel._errors import InputError, unknown
from catmodel._io.csv_format import TEXT
from catmodel._io.files import GuessedEncoding, entries_in, names_of, read_bytes
from catmodel._io.table_files import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    may_hold_records,
    open_table,
    refuse_too_many_lines,
)
from catmodel._words import grouped, listing

Files = str | PathLike[str] | Sequence[str | PathLike[str]]
_ARCHIVE_SUFFIXES = (".jrzip", ".zip")
STUDY_RESULT, COMPONENT_RESULT = "study_result", "component_result"
_METADATA = "metadata.json"
# JATOS writes comp-result, and its manual comp_result.
_DATA = re.compile(r"(?:.*/)?study_result_(\d+)/comp[-_]result_(\d+)/data\.txt")
_STUDY_FOLDER = re.compile(r"study_result_\d+")
# Columns that an import adds: which of the results in a file a row is from, and the row's number.
FILE_PART, FILE_ROW = "file_part", "file_row"
# Inquisit gives its tab-separated files the suffix .iqdat.
_TABLE_SUFFIXES = (*TABLE_SUFFIXES, ".iqdat", ".tab")
_SUFFIXES = (*_TABLE_SUFFIXES, *JSON_SUFFIXES, *_ARCHIVE_SUFFIXES)


@dataclass(frozen=True)
class RawFile:
    path: Path
    # Where the file is inside an archive, and so not on disk.
    unpacked: bytes | None = field(default=None, repr=False)

    def read(self) -> bytes:
        return read_bytes(self.path) if self.unpacked is None else self.unpacked

    @property
    def name(self) -> str:
        is_result = result_ids(self.path)
        return "/".join(self.path.absolute().parts[-3:]) if is_result else self.path.name


def raw_files(
    files: Files, pattern: str = "*", in_use: Collection[Path] = ()
) -> tuple[list[RawFile], list[str]]:
    """Also give notes that name all that was left out. Files `in_use` are passed over."""
    raws: list[RawFile] = []
    notes = []
    used = {path.resolve() for path in in_use}
    for given in map(Path, [files] if isinstance(files, str | PathLike) else files):
        paths, others = _in_folder(given, pattern) if given.is_dir() else ([given], [])
        for path in paths:
            if path.suffix.lower() in _ARCHIVE_SUFFIXES:
                results, unread = _in_archive(path)
                raws += results
                notes += _left_out(path, unread)
            elif path.resolve() not in used:
                raws.append(RawFile(path))
        notes += _left_out(given, (path for path in others if path.resolve() not in used))
    if not raws:
        raise InputError("No file was given. Give the files to import, or their folder.")
    refuse_too_many_lines(file.path for file in raws if file.unpacked is None)
    return raws, notes


def _left_out(folder: Path, paths: Iterable[Path]) -> list[str]:
    names = names_of(paths, _SUFFIXES, folder)
    return [f"Not imported from {folder}: {names}."] if names else []


def _in_folder(folder: Path, pattern: str) -> tuple[list[Path], list[Path]]:
    files, others = entries_in(folder, _suffixes(folder, pattern))
    named = [path for path in files if fnmatchcase(path.name.lower(), pattern.lower())]
    stems = {path.stem for path in named if path.suffix.lower() in _TABLE_SUFFIXES}
    chosen = [path for path in named if _may_hold_trials(path, stems)]
    studies = [folder] if _is_study_folder(folder) else [*filter(_is_study_folder, others)]
    inner = [path for study in studies for path in study.rglob("[!.]*") if path.is_file()]
    if results := _in_order(inner):
        chosen = [*(path for path in chosen if path.name != _METADATA), *results]
        others = [
            *inner,
            *(path for path in others if path not in studies and path.parent not in studies),
        ]
    unread = sorted({*files, *others} - set(chosen))
    if not chosen:
        names = names_of(unread, _SUFFIXES, folder)
        raise InputError(
            f"{folder} holds no CSV, text, JSON or workbook file"
            + (f" named {pattern}" if pattern != "*" else "")
            + " to import. Check the folder or, for text with another suffix, name the files."
            + (f" It holds {names}." if names else "")
        )
    return chosen, unread


def _suffixes(folder: Path, pattern: str) -> list[str]:
    """Any suffix is read that the map asks for, or that all the folder's files share."""
    if suffix := Path(pattern).suffix.lower():
        return [*_SUFFIXES, suffix]
    usual, others = entries_in(folder, _SUFFIXES)
    unusual = {path.suffix.lower() for path in others if path.is_file()} - {".toml", ".md"}
    is_alone = not usual and len(unusual) == 1 and not any(map(Path.is_dir, others))
    return [*unusual] if is_alone else [*_SUFFIXES]


def _may_hold_trials(path: Path, stems_of_tables: Collection[str]) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with suppress(InputError), _opened(path) as archive:
            return any(result_ids(path / name) for name in archive.namelist())
        return False
    if suffix in JSON_SUFFIXES:
        # Beside a table of its name, it is that table's sidecar or the same trials again.
        return path.stem not in stems_of_tables and may_hold_records(read_bytes(path))
    return not is_own_table(path)


def _in_archive(path: Path) -> tuple[list[RawFile], list[Path]]:
    with _opened(path) as archive:
        entries = {path / it.filename: it for it in archive.infolist() if not it.is_dir()}
        names = _in_order(entries)
        if sum(entries[name].file_size for name in names) > _limits.FILE_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {_limits.FILE_BYTES // 10**6} MB. "
                "Unpack it, and give the folder."
            )
        results = [RawFile(name, archive.read(entries[name])) for name in names]
    if not results:
        raise InputError(
            f"{path} holds no JATOS result data (study_result_N/comp-result_M/data.txt). Unpack "
            "it, and give the files with the trials."
        )
    return results, [name for name in entries if not result_ids(name)]


def result_ids(path: Path) -> dict[str, str]:
    """Give none unless the file is a result's data."""
    match = _DATA.fullmatch(path.absolute().as_posix())
    return {STUDY_RESULT: match[1], COMPONENT_RESULT: match[2]} if match else {}


def _is_study_folder(path: Path) -> bool:
    return path.is_dir() and _STUDY_FOLDER.fullmatch(path.name) is not None


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Pick the results among these, in the order in which they were run."""
    return sorted(
        filter(result_ids, paths), key=lambda path: [*map(int, result_ids(path).values())]
    )


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (OSError, EOFError, RuntimeError, BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is no readable archive ({error}). Check the path, or export it again."
        ) from error


@dataclass(frozen=True, eq=False)
class Export:
    """The rows of a file that stand under one header."""

    path: Path
    cells: Cells
    # For messages: the file and, if it has several headers, which this is.
    name: str

    def __len__(self) -> int:
        return len(self.cells.text)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        header = self.cells.text.columns.tolist()
        return grouped(range(len(header)), lambda at: spelling_key(header[at]))

    def find(self, name: str) -> "pd.Series[str] | None":
        """Find it by its exact name or, failing that, in any case and spacing."""
        alike = [self.cells.text.iloc[:, at] for at in self._positions.get(spelling_key(name), [])]
        if not alike:
            return None
        first, *others = [column for column in alike if column.name == name] or alike
        if not all(map(first.equals, others)):
            raise InputError(f"{self.name} has two different columns named {name!r}. Rename one.")
        return first

    def column(self, name: str) -> "pd.Series[str]":
        column = self.find(name)
        if column is None:
            raise self.lacks(name)
        return column

    def lacks(self, name: str) -> InputError:
        return InputError(f"{self.name}: {unknown('column', name, self.cells.text.columns)}")

    def take(self, rows: ArrayLike) -> "Export":
        return replace(self, cells=self.cells.take(rows))

    def is_among(
        self, name: str, text: "pd.Series[str]", values: Collection[str]
    ) -> "pd.Series[bool]":
        """Taking Train for train, or for something else, would both be guesses."""
        is_listed = respelled(text, values).isin(values)
        loose = set(map(as_if_retyped, values)) - {""}
        self.refuse(
            where(text, lambda cell: as_if_retyped(cell) in loose) & ~is_listed,
            name,
            text,
            f"{{value}} is almost what the map has, {listing(map(repr, values), last='or')}. "
            "Spell them alike, or list both in the map.",
        )
        return is_listed

    def with_text(self, text: pd.DataFrame) -> "Export":
        return replace(self, cells=replace(self.cells, text=text))

    def blank(self) -> "pd.Series[str]":
        return filled("", self.cells.text)

    def numbers(self, name: str, text: "pd.Series[str]", remedy: str) -> "pd.Series[float]":
        return numbers(self.cells.with_column(name, text), name, remedy)

    def refuse(self, faulty: ArrayLike, name: str, text: "pd.Series[str]", problem: str) -> None:
        """In `problem`, {value} stands for the first faulty entry of `text`."""
        if np.asarray(faulty).any():
            raise self.cells.with_column(name, text).error(faulty, name, problem)


@dataclass(frozen=True, eq=False)
class ExportFile:
    # At least one.
    exports: list[Export]
    # Its name and hash, for the sidecar.
    record: dict[str, str]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    guessed_encoding: GuessedEncoding | None
    # The first row that does not have as many cells as the map's header has names.
    uneven_row: str | None


def is_named_in(names: Collection[str]) -> Callable[[str], bool]:
    keys = set(map(spelling_key, names))
    return lambda name: spelling_key(name) in keys


def open_export(
    raw: RawFile,
    is_wanted: Callable[[str], bool],
    *,
    encoding: str | None,
    header: Sequence[str] = (),
    sheet: str = "",
    has_keys: Callable[[str], bool] = lambda name: False,
    only_if_wanted: bool = True,
    may_be_joined: bool = True,
    may_have_row_names: Callable[[list[str]], bool] = lambda header: False,
) -> ExportFile:
    """A file with no column that `is_wanted` is something else, and its rows are left unread.

    In a column that `has_keys`, a cell of one space is the space bar. Elsewhere it is empty.
    """
    data = raw.read()
    file = open_table(
        raw.path,
        data,
        is_wanted,
        encoding=encoding,
        header=header,
        sheet=sheet,
        may_be_joined=may_be_joined,
        may_have_row_names=may_have_row_names,
    )
    is_read = any(map(is_wanted, file.header)) or not only_if_wanted
    grids = list(file.grids()) if is_read and file.header else []
    is_joined = any(grid.parts[-1] > 1 for grid in grids if len(grid.parts))
    exports = []
    for grid in grids:
        cells = grid_cells(grid, file.name, has_keys)
        origin: dict[str, object] = {**result_ids(raw.path)}
        if is_joined or is_wanted(FILE_PART):
            origin[FILE_PART] = grid.parts
        if is_wanted(FILE_ROW):
            origin[FILE_ROW] = grid.rows
        text = _with_origin(cells.text, origin)
        is_one_of_several = len(grids) > 1 and len(grid.rows)
        name = f"{file.name}, from row {grid.rows[0]}" if is_one_of_several else file.name
        exports.append(Export(raw.path, replace(cells, text=text, declared_in="the map"), name))
    if not exports:
        nothing = Cells.of(pd.DataFrame(columns=file.header, dtype=TEXT), file.name, [])
        exports = [Export(raw.path, nothing, file.name)]
    uneven = [f"{file.name}, row {grid.uneven_row}" for grid in grids if grid.uneven_row]
    return ExportFile(
        exports,
        {"name": raw.name, "sha256": hashlib.sha256(data).hexdigest()},
        file.notes,
        file.warnings,
        file.guessed_encoding,
        uneven[0] if uneven else None,
    )


def _with_origin(text: pd.DataFrame, added: dict[str, object]) -> pd.DataFrame:
    """Online studies often record no ID, and only its place tells whose a row is."""
    is_own = is_named_in(text.columns.tolist())
    origin = {name: value for name, value in added.items() if not is_own(name)}
    return (
        pd.concat([text, pd.DataFrame(origin, text.index).astype(TEXT)], axis=1) if origin else text
    )
