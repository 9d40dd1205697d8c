"""A separate table of stimuli, and the row of it that each trial showed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catmodel import _limits
from catmodel._data import values
from catmodel._data.columns import (
    ATTRIBUTE_PREFIX,
    OF_REPRESENTATION,
    is_standard,
    spelling_key,
    standard_name,
)
from catmodel._data.declarations import read_attribute
from catmodel._data.importing.converting import Evaluator
from catmodel._data.importing.maps import AttributeField, ImportMap
from catmodel._data.importing.raw_files import Export, RawFile, is_named_in, open_export
from catmodel._data.reading import pool, read_trials
from catmodel._data.sources import Source, Tables, open_sources
from catmodel._data.table import Attribute, TrialTable, as_checked, with_metadata
from catmodel._data.values import Cells, respelled, where
from catmodel._errors import InputError, unknown
from catmodel._io.csv_format import TEXT
from catmodel._io.files import encoding_warnings, mentioning_guesses
from catmodel._words import count, listing

# A helper column, which `with_attributes` replaces.
_STIMULUS_ROW = "\0stimulus"
_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|sum|mean|average|median|sd|std|stdev|variance|min|max|range|count)?:?",
    re.IGNORECASE,
)
# Columns that only number the stimuli. Reading a file adds those that start with file_.
_NUMBERING = re.compile(r"file_.*|(.*_)?(id|index|no|number)|row|item|token|unnamed.*")
_MOST_CHECKED = 20
_EMPTY_CELL = "The cell is empty, and some trials show this stimulus. Fill it in."
_BY_NAME = {
    "columns": {"participant": "participant"},
    "stimuli": {"match": {"stimulus": "stimulus"}, "attributes": "*", "coordinates": True},
}
StimulusFiles = str | PathLike[str] | Sequence[str | PathLike[str]]


class StimulusTable:
    """Attributes are worked out once for each stimulus, as there may be thousands."""

    def __init__(
        self, spec: ImportMap, path: Path, remedy: str = "check match and [rows] in the map"
    ) -> None:
        """`remedy` is for a stimulus that it lacks."""
        assert spec.stimuli is not None
        self._remedy = remedy
        if not path.is_file():
            raise InputError(
                f"There is no table of stimuli at {path}. Put it there, correct file under "
                "[stimuli], or pass --stimuli."
            )
        self.path, self._match = path, spec.stimuli.match
        is_listed = is_named_in([*self._match, *_lookups(spec)])
        # A lone * would take any line for the header.
        patterns = [_regex(name) for name in spec.stimuli.attributes if "*" in name and name != "*"]
        self.file = open_export(
            RawFile(path),
            lambda name: is_listed(name) or any(p.fullmatch(spelling_key(name)) for p in patterns),
            encoding=spec.stimuli.encoding,
            sheet=spec.stimuli.sheet,
            only_if_wanted="*" not in spec.stimuli.attributes,
            may_be_joined=False,
            may_have_row_names=lambda header: not all(map(is_named_in(header), self._match)),
        )
        table = _with_row_names(self.file.exports[0], list(self._match))
        # The map, with each pattern among its attributes spelt out.
        self.spec = spec = _with_patterns_spelt_out(spec, table)
        used = pd.DataFrame({name: table.column(name) for name in [*self._match, *_lookups(spec)]})
        is_again = used.duplicated(list(self._match))
        table = table.with_text(used)
        self._table = table.take(~used.duplicated()) if is_again.any() else table
        self._keys = self._table.cells.text[list(self._match)]
        self._stretches: list[str] = []
        self._is_shown = np.zeros(len(self._table), dtype=bool)
        evaluate = Evaluator(self._table, self._table)
        self._attributes = {
            name: evaluate(field) for name, field in spec.all_attributes.items() if field.lookup
        }
        # What is looked up file by file: a category, say.
        others = self._table.cells.text[_lookups(spec, with_attributes=False)]
        self._others = self._table.with_text(others)

    def rows_for(self, export: Export) -> tuple[Export, dict[str, "pd.Series[str]"]]:
        """Give the stimulus of each row, and the column that `with_attributes` will need."""
        at = self._positions(export)
        self._is_shown[at] = True
        return self._others.take(at), {_STIMULUS_ROW: pd.Series(at)}

    def _positions(self, export: Export) -> NDArray[np.intp]:
        evaluate = Evaluator(export)
        keys = pd.DataFrame(
            {
                name: respelled(evaluate(field), self._keys[name])
                for name, field in self._match.items()
            }
        )
        listed, shown = map(pd.MultiIndex.from_frame, (self._keys, keys))
        # A table may cover other studies too, and only the rows that are used must be clear.
        is_twice = listed.duplicated(keep=False)
        if (is_unclear := is_twice & listed.isin(shown)).any():
            self._table.refuse(
                is_unclear,
                " / ".join(self._match),
                _joined(self._keys),
                "{value} is listed again with other values. Remove one, or match on more columns.",
            )
        at = listed[~is_twice].get_indexer(shown)
        if (at < 0).any():
            export.refuse(
                at < 0,
                " / ".join(field.label for field in self._match.values()),
                _joined(keys),
                f"The stimulus {{value}} is not in {self._table.path}. Add it there, or "
                f"{self._remedy}.",
            )
        return np.flatnonzero(~is_twice)[at]

    def with_attributes(self, cells: Cells) -> Cells:
        """They come in the map's order."""
        text, fields = cells.text, self.spec.all_attributes
        if len(text) * (text.shape[1] + len(self._attributes)) > _limits.CELLS:
            raise InputError(
                f"{count(len(text), 'row')} with {count(len(fields), 'attribute')} each are more "
                f"than the limit of {_limits.CELLS:,} cells. Import fewer participants at a time, "
                "or reduce the attributes to their principal components."
            )
        for name, column in self._attributes.items():
            is_lacking = self._is_shown & values.is_empty(column)
            self._table.refuse(is_lacking, fields[name].label, column, _EMPTY_CELL)
        at = text[_STIMULUS_ROW].to_numpy()
        attributes = {
            ATTRIBUTE_PREFIX + name: self._attributes[name].array.take(at)
            if field.lookup
            else text[ATTRIBUTE_PREFIX + name]
            for name, field in fields.items()
        }
        others = text.drop(columns=[_STIMULUS_ROW, *attributes], errors="ignore")
        names = {ATTRIBUTE_PREFIX + name: field.label for name, field in fields.items()}
        text = pd.concat([others, pd.DataFrame(attributes, copy=False)], axis=1)
        return replace(cells, text=text, own_names={**cells.own_names, **names})

    @cached_property
    def _is_stimulus(self) -> NDArray[np.bool_]:
        """Rows that no trial shows count too, unless they are nameless or sum up the others."""
        names = _joined(self._keys).str.strip(" /")
        return np.asarray(self._is_shown | ~where(names, _SUMMARY.fullmatch), dtype=bool)

    def declaration(self, name: str, field: AttributeField) -> Attribute | None:
        """A range spans the whole table, so that it does not depend on who saw which stimuli."""
        if not field.lookup:
            return field.declared
        text, column = self._attributes[name], ATTRIBUTE_PREFIX + name
        cells = replace(
            self._table.cells, text=text.to_frame(column), own_names={column: field.lookup}
        )
        is_filled = ~values.is_empty(text) & self._is_stimulus
        filled = cells if is_filled.all() else cells.take(is_filled)
        attribute, read = read_attribute(filled, name, field.declared)
        if attribute.type == "numeric" and not (field.range or field.coordinates):
            self._check_range(filled, column, read.to_numpy(), self._is_shown[is_filled])
        return attribute

    def _check_range(
        self, cells: Cells, column: str, numbers: NDArray[np.float64], is_shown: NDArray[np.bool_]
    ) -> None:
        """No later check sees a stimulus that nobody was shown, yet it can set the scale."""
        far = numbers[np.abs(numbers - np.median(numbers)).argmax()]
        is_far, others = numbers == far, numbers[numbers != far]
        if is_shown[is_far].any() or not len(others):
            return
        if not 0 < values.STRETCH * np.ptp(others) < np.ptp(numbers):
            return
        problem = (
            f"No trial shows this row, yet its {{value}} stretches a range of {others.min():g} to "
            f"{others.max():g}, which models rescale by. Remove the row or, if it is right, give "
            "the attribute a range in the map."
        )
        error = cells.error(is_far, column, problem)
        if values.MISSING_CODE.fullmatch(f"{far:g}"):
            raise error
        # Among a network's many features, some are always far out.
        if len(self._attributes) <= _MOST_CHECKED:
            self._stretches.append(str(error))

    def coordinates(self, shown: Export) -> dict[str, "pd.Series[str]"]:
        """Give by name, for each of these trials, the columns that hold numbers.

        Those that trials have too, such as a category, are no attributes. If some are named like
        attr_size, just those are.
        """
        at = self._positions(shown)
        self._is_shown[at] = True
        fields = self.spec.all_attributes
        named = [name for name, field in fields.items() if name != field.lookup]
        columns = {}
        for name in named or fields:
            text, label = self._attributes[name], fields[name].label
            is_taken = is_standard(name) or shown.find(name) is not None
            is_taken |= bool(_NUMBERING.fullmatch(spelling_key(name)))
            has_numbers = values.read_numbers(text[self._is_shown]).notna().any()
            if not named and (is_taken or not has_numbers):
                continue
            cells = self._table.cells.with_column(label, text).take(self._is_shown)
            cells.refuse(cells.text[label] == "", label, _EMPTY_CELL)
            read = values.numbers(cells, label, "Give the stimulus's coordinate.")
            is_code = values.far_out_codes(cells.text[label], read)
            problem = "{value} looks like a code for a missing value. Give the coordinate."
            cells.refuse(is_code & (read.abs() > 9), label, problem)
            by_row = read.map(repr).set_axis(np.flatnonzero(self._is_shown))
            columns[name] = by_row[at].astype(TEXT).set_axis(shown.cells.text.index)
        if not columns:
            raise InputError(
                f"{self.path} has no column of numbers but those that the trials have too. Give "
                "the coordinates in columns with names like x1, or like attr_size."
            )
        return columns

    def notes(self) -> Iterator[str]:
        yield from self.file.notes
        if rows := list(self._table.cells.row[~self._is_stimulus]):
            yield f"Of {self.path.name}, not taken as stimuli: {listing(f'row {n}' for n in rows)}."

    def warnings(self) -> Iterator[str]:
        """They are complete once every attribute has its `declaration`."""
        remedy = "name the right one under encoding in [stimuli]"
        yield from encoding_warnings([self.file.guessed_encoding], remedy)
        yield from self._stretches[:1]


def read_with_stimuli(
    tables: Tables, stimuli: StimulusFiles | None, encoding: str | None = None
) -> TrialTable:
    """Read trial tables, and give them the coordinates in these files in place of their attributes.

    With several files, each attribute's name starts with that of its file, as in mds:x1.
    """
    if not stimuli:
        return read_trials(tables, encoding=encoding)
    paths = list(map(Path, [stimuli] if isinstance(stimuli, str | PathLike) else stimuli))
    if len({spelling_key(path.stem) for path in paths}) < len(paths):
        raise InputError(f"--stimuli: Give each file a name of its own, unlike {listing(paths)}.")
    for path in paths:
        if not path.is_file():
            raise InputError(f"--stimuli: There is no file {path}. Check its name and folder.")
    spec = ImportMap.model_validate(_BY_NAME)
    files = {path.stem: StimulusTable(spec, path, "correct its name here") for path in paths}
    sources = open_sources(tables, encoding, by_name=True)
    with mentioning_guesses(source.guessed_encoding for source in sources):
        table = pool([_with_coordinates(source, files) for source in sources])
    records = {name: file.file.record for name, file in files.items()}
    note = f"Coordinates from {listing(paths)}: {listing(table.metadata.attributes, most=30)}."
    notes = [note for file in files.values() for note in file.file.notes]
    warnings = [warning for file in files.values() for warning in file.file.warnings]
    table = replace(
        with_metadata(table, stimuli=records),
        notes=(*table.notes, *notes, note),
        warnings=(*table.warnings, *warnings),
    )
    return as_checked(table)


def _with_coordinates(source: Source, files: Mapping[str, StimulusTable]) -> Source:
    text = source.cells.text
    if text.empty:
        return source
    replaced = [name for name in text.columns if standard_name(name).startswith(ATTRIBUTE_PREFIX)]
    text = text.drop(columns=replaced)
    shown = Export(Path(source.name), replace(source.cells, text=text), source.name)
    if (names := shown.find("stimulus")) is None or (names == "").all():
        raise InputError(
            f"--stimuli finds each trial's stimulus by its name, and {source.name} has none. Name "
            "it on every row, in a column 'stimulus'."
        )
    columns = {
        (f"{stem}{OF_REPRESENTATION}{name}" if len(files) > 1 else name): column
        for stem, file in files.items()
        for name, column in file.coordinates(shown).items()
    }
    text = pd.concat([text, pd.DataFrame(columns).add_prefix(ATTRIBUTE_PREFIX)], axis=1)
    declared = dict.fromkeys(columns, Attribute(type="numeric", coordinates=True))
    sidecar = source.sidecar.model_copy(update={"attributes": declared})
    return replace(source.with_text(text), sidecar=sidecar)


def _with_row_names(table: Export, keys: list[str]) -> Export:
    """R and pandas leave the first column unnamed, so it answers to the key that no column has."""
    text, absent = table.cells.text, [name for name in keys if table.find(name) is None]
    if len(absent) != 1 or list(text.columns[:1]) != [""]:
        return table
    # Unless it only numbers the rows, which could match the trials' stimuli by accident.
    names = list(text.iloc[:, 0])
    if any(names == [str(start + at) for at in range(len(names))] for start in (0, 1)):
        raise InputError(
            f"{table.name}: {unknown('column', absent[0], filter(None, text.columns))} To match "
            'by the numbers in its unnamed first column, write match = { "" = ... }.'
        )
    return table.with_text(text.set_axis([*absent, *text.columns[1:]], axis=1))


def _lookups(spec: ImportMap, *, with_attributes: bool = True) -> list[str]:
    fields = (
        field
        for field in spec.fields()
        if with_attributes or not (isinstance(field, AttributeField) and field.lookup)
    )
    names = (part.lookup for field in fields for part in field.parts())
    return list(dict.fromkeys(filter(None, names)))


def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, spelling_key(pattern).split("*"))))


def _with_patterns_spelt_out(spec: ImportMap, table: Export) -> ImportMap:
    assert spec.stimuli is not None
    is_key = is_named_in(spec.stimuli.match)
    header = [name for name in table.cells.text.columns.tolist() if name and not is_key(name)]
    names = []
    for entry in spec.stimuli.attributes:
        if "*" not in entry or table.find(entry) is not None:
            names.append(entry)
            continue
        if entry == "*" and not header:
            raise InputError(f"{table.name} has no attributes. Give it a column for each.")
        regex = _regex(entry)
        if not (fitting := [name for name in header if regex.fullmatch(spelling_key(name))]):
            raise InputError(f"{table.name}: {unknown('column', entry, header)}")
        names += fitting
    if len(names) > _limits.ATTRIBUTES:
        raise InputError(
            f"{table.name} gives {len(names):,} attributes, and the limit is "
            f"{_limits.ATTRIBUTES:,}. Keep those that the models should use."
        )
    stimuli = spec.stimuli.model_copy(update={"attributes": names})
    parts = {name: getattr(spec, name) for name in ImportMap.model_fields}
    return ImportMap.model_validate(parts | {"stimuli": stimuli})


def _joined(keys: pd.DataFrame) -> "pd.Series[str]":
    return pd.Series(map(" / ".join, keys.to_numpy()), dtype=TEXT)
