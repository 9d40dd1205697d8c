"""Opening any file that holds a table: delimited text and JSON here, and workbooks next door."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow.compute
import pyarrow.csv

from catmodel import _limits
from catmodel._errors import InputError
from catmodel._io.files import GuessedEncoding, decode, read_bytes
from catmodel._io.grids import (
    ROWS_SEARCHED,
    SPACE,
    Expected,
    Grid,
    GridBuilder,
    Row,
    as_text,
    header_index,
    header_of,
    read_grids,
    refuse_too_many_cells,
)
from catmodel._io.workbooks import sheet_rows
from catmodel._words import is_number, listing

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *WORKBOOK_SUFFIXES)
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_FROM_E_PRIME = (
    "Open the session's .edat file in E-DataAid, export it as tab-separated text, and give that."
)
_UNREAD_KINDS = {
    **dict.fromkeys(
        ".xlsb .numbers .sav .mat .rds .rda .psydat".split(), "Save it as .xlsx or CSV."
    ),
    **dict.fromkeys(".edat .edat2 .edat3 .emrg .emrg2 .emrg3".split(), _FROM_E_PRIME),
    **dict.fromkeys([".zip", ".jrzip"], "Unpack it or, if it is from JATOS, use catmodel import."),
}
_E_PRIMES_FIRST_LINE = "*** Header Start ***"

# A later one also turns up inside the names of a header that an earlier one separates.
_SEPARATORS = "\t;,| "
_CHARACTERS_SEARCHED = 300_000


class NotATableError(InputError):
    """The file is sound, but of another kind."""


@dataclass(frozen=True)
class TableFile:
    """The header is known. The rows are read by `grids`, once."""

    name: str
    # Empty where the file is.
    header: list[str]
    grids: Callable[[], Iterator[Grid]]
    notes: tuple[str, ...] = ()
    guessed_encoding: GuessedEncoding | None = None
    warnings: tuple[str, ...] = ()


def open_table(
    path: Path,
    data: bytes,
    expected: Expected,
    *,
    encoding: str | None = None,
    header: Sequence[str] = (),
    sheet: str = "",
    may_be_joined: bool = False,
    may_have_row_names: Callable[[list[str]], bool] = lambda header: False,
) -> TableFile:
    """`header` is for a file that has none. Unless it `may_be_joined`, a file has one grid."""
    name, suffix = str(path), path.suffix.lower()
    if suffix in _UNREAD_KINDS:
        raise NotATableError(f"{path}: {suffix} files are not read. {_UNREAD_KINDS[suffix]}")
    notes: tuple[str, ...] = ()
    guess = quickly = None
    if suffix in WORKBOOK_SUFFIXES:
        chosen, names, rows = sheet_rows(data, name, expected, header, sheet)
        notes = (f"Of {path.name}, the sheet {chosen!r} was read.",) if chosen and not sheet else ()
    else:
        text, guess = decode(data, path, encoding)
        if text.startswith(_E_PRIMES_FIRST_LINE):
            raise NotATableError(f"{path} is an E-Prime log, and not a table. {_FROM_E_PRIME}")
        is_json = suffix in JSON_SUFFIXES or _OPENING.match(text)
        if is_json or _LINE_OF_RECORDS.search(text, 0, _JSON_SEARCHED):
            grid, warnings = _json_grid(text, name, may_be_unfinished=may_be_joined)
            names = list(grid.text.columns)
            return TableFile(name, names, partial(iter, [grid]), (), guess, warnings)
        names, rows, quickly = _delimited_rows(text, name, expected, header)
    if may_have_row_names(names):
        # R's write.table leaves the column of row names out of the header.
        opening = list(islice((row for row in rows if any(row[1])), 1))
        rows = chain(opening, rows)
        if any(len(header_of(cells, name)) == len(names) + 1 for _, cells in opening):
            names, quickly = ["", *names], None

    def grids() -> Iterator[Grid]:
        if quickly and (grid := quickly()):
            return iter([grid])
        return read_grids(
            names, rows, name, expected, is_header_given=bool(header), may_be_joined=may_be_joined
        )

    return TableFile(name, names, grids, notes, guess)


def refuse_too_many_lines(paths: Iterable[Path]) -> None:
    """Counting takes a moment, where reading would take gigabytes."""
    n_lines = 0
    for path in paths:
        if path.suffix.lower() in (*WORKBOOK_SUFFIXES, *JSON_SUFFIXES, *_UNREAD_KINDS):
            continue
        data = read_bytes(path)
        n_lines += max(data.count(b"\n"), data.count(b"\r") if b"\r" in data else 0) - 1
        if n_lines > _limits.TABLE_ROWS:
            raise InputError(
                f"With {path}, the input has {n_lines:,} lines, and the limit is "
                f"{_limits.TABLE_ROWS:,}. Take it in parts."
            )


# jsPsych keeps whole pages of HTML, and mouse tracks, in single cells.
csv.field_size_limit(max(csv.field_size_limit(), _limits.FILE_BYTES))


def _delimited_rows(
    text: str, source: str, expected: Expected, given_header: Sequence[str]
) -> tuple[list[str], Iterator[Row], Callable[[], Grid | None] | None]:
    """Give the header, rows that are read as they are asked for, and a quicker way to try first."""
    text = text.replace("\0", "")  # fixed-width exports pad with NULs
    if not text or text.isspace():
        return [], iter(()), None
    opening = list(islice(_lines(text[:_CHARACTERS_SEARCHED].encode()), ROWS_SEARCHED))
    pieces = [re.split(r"[\t;,|]", line.replace('"', "")) for line in opening]
    n_titles = 0 if given_header else header_index(pieces, expected)
    first = next((line for line in opening[n_titles:] if line.strip()), "")
    separator = _separator(first)
    if separator != " ":
        refuse_too_many_cells(text.count(separator), source)
    if _is_builder_header(first, separator):
        text = _with_quotes_escaped(text, separator, first.count(separator), source)
    n_spaces = 0
    if separator != " " and " " in text and f"{separator} " not in first:
        # The reader skips the spaces that lead a cell, so a NUL stands in for a lone one.
        ends = rf"{re.escape(separator)}\r\n"
        text, n_spaces = re.subn(rf" (?![^{ends}])(?<=[{ends}] )", "\0", text)
    data = text.encode()
    rows = _records(islice(_lines(data), n_titles, None), separator, source, n_titles + 1)
    if n_spaces:
        rows = ((number, [cell.replace("\0", SPACE) for cell in row]) for number, row in rows)
    header = header_of(given_header or next(rows)[1], source)
    # pyarrow does not skip the spaces that lead a cell, and so misses a quote after them.
    is_padded = f"{separator} " in text or "\n " in text
    if separator == " " or n_spaces or (is_padded and '"' in text):
        return header, rows, None
    n_above = n_titles if given_header else n_titles + 1
    quickly = partial(_faultless_grid, data, n_above, separator, is_padded, header, source)
    return header, rows, quickly


def _faultless_grid(
    data: bytes, n_above: int, separator: str, is_padded: bool, header: list[str], source: str
) -> Grid | None:
    """pyarrow is five times as fast as the csv module, but only the latter can explain a fault."""
    keys = [str(at) for at in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.BufferReader(data),
            pyarrow.csv.ReadOptions(
                skip_rows=n_above, column_names=keys, block_size=2**24, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, "large_string")),
        )
    except pyarrow.ArrowInvalid:
        return None
    if is_padded:
        table = pyarrow.table([pyarrow.compute.ascii_ltrim(it, " ") for it in table.columns], keys)
    n_lines, names = data.rstrip(b"\r\n").count(b"\n") + 1, {name.lower() for name in header}
    # With a row on each line and a number in each row, none is empty, unclosed or a header.
    numeric = (it for it in table.columns if len(it) and is_number(it[0].as_py()))
    if n_above + len(table) != n_lines or not any(
        all(is_number(cell) and cell not in names for cell in column.unique().to_pylist())
        for column in sorted(numeric, key=lambda column: len(column[0].as_py()))
    ):
        return None
    builder = GridBuilder(header, source)
    builder.rows.extend(range(n_above + 1, n_lines + 1))
    for batch in table.to_batches():
        builder.add_columns(batch.columns)
    return builder.grid(np.ones(len(table), np.int64))


def _lines(data: bytes) -> Iterator[str]:
    # StringIO would copy the text at four bytes a character.
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _separator(line: str) -> str:
    unquoted = re.sub(r'"[^"]*"', "", line.strip())
    return next((separator for separator in _SEPARATORS if separator in unquoted), " ")


def _records(lines: Iterator[str], separator: str, source: str, start: int) -> Iterator[Row]:
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    # A row's number less that of its last line, which falls at each cell with a line break.
    n_separators, offset = None, start - 1
    try:
        for row in enumerate(records, start):
            if n_separators is None and row[1]:
                n_separators = len(row[1]) - 1
            if row[0] - records.line_num != offset:
                offset = row[0] - records.line_num
                if _swallows_rows(row[1], separator, n_separators):
                    raise InputError(
                        f"{source}, row {row[0]}: A quote here is not closed, and takes in the "
                        "rows below. Close it or remove it."
                    )
            yield row
    except csv.Error as error:
        raise InputError(
            f"{source}, line {start - 1 + records.line_num}: {error}. Look for an unclosed quote."
        ) from error


def _swallows_rows(record: list[str], separator: str, n_separators: int | None) -> bool:
    """Say whether a cell of several lines holds just the separators of a row."""
    for first, *later in (cell.splitlines() for cell in record if cell):
        counts = [line.count(separator) for line in later]
        if later and n_separators in (*counts, first.count(separator) + counts[0]):
            return bool(n_separators)
    return False


_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_MOST_LINES_IN_A_ROW = 30
# Past this many quotes at the edges of cells, trying every pairing would take too long.
_MOST_OPENING_QUOTES = 60


def _is_builder_header(line: str, separator: str) -> bool:
    """A spreadsheet that saves the file again drops the last separator, and mends the quotes."""
    return (
        line.rstrip("\r\n").endswith(separator)
        and '"' not in line
        and re.search(r"psychopyVersion|expName|thisN|thisRow\.t", line) is not None
    )


def _with_quotes_escaped(text: str, separator: str, width: int, source: str) -> str:
    """Rewrite PsychoPy Builder's CSV, which never escapes a quote, as ordinary CSV.

    Every row has the header's number of cells, each followed by the separator. Where a person typed
    quotes, that number settles which are the file's own. A row that fits none is refused later.
    """
    rows: list[str] = []
    start = 0
    while start < len(text):
        line = next(_LINE.finditer(text, start))[0]
        if '"' not in line:
            rows.append(line)
            start += len(line)
            continue
        readings, start = _row_at(text, start, separator, width)
        if len(readings) > 1:
            raise InputError(
                f"{source}, row {len(rows) + 1}: The quotes and commas in this row's cells can be "
                "read in two ways. In a text editor, remove the quotes that were typed."
            )
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in readings[0])
        rows.append("".join(cell + separator for cell in quoted) + "\n")
    return "".join(rows)


def _row_at(text: str, start: int, separator: str, width: int) -> tuple[list[list[str]], int]:
    """Give the ways to read the row that starts here, and where it ends."""
    cells, end = _with_quotes_in_pairs(text, start, separator)
    lines = text[start:end].splitlines()
    # Quotes typed on two trials pair up too, but then each line is a whole row.
    if len(cells) == width and (
        len(lines) == 1 or not all(_readings(line, separator, width) for line in lines)
    ):
        return [cells], end
    for line in islice(_LINE.finditer(text, start), _MOST_LINES_IN_A_ROW):
        if readings := _readings(text[start : line.end()].rstrip("\r\n"), separator, width):
            return readings, line.end()
    return [cells], end


def _with_quotes_in_pairs(text: str, start: int, separator: str) -> tuple[list[str], int]:
    """A cell that opens with a quote runs to the first separator after an even number of them."""
    ends = re.escape(separator) + r"\r\n"
    paired = rf'"[^"]*+"(?:[^"{ends}]*+"[^"]*+")*+(?=[{ends}])'
    cell_and_end = re.compile(rf"({paired}|[^{ends}]*)({re.escape(separator)}|\r\n?|\n|\Z)")
    cells = []
    for match in cell_and_end.finditer(text, start):
        if match[1] or match[2] == separator:
            cells.append(_unquoted(match[1]))
        if match[2] != separator:
            break
    return cells, match.end()


def _readings(row: str, separator: str, width: int) -> list[list[str]]:
    """Give up to two lists of `width` cells that Builder would have written as this text."""
    *pieces, rest = row.split(separator)
    if rest or sum(piece.startswith('"') for piece in pieces) > _MOST_OPENING_QUOTES:
        return []

    @cache
    def from_piece(first: int, n_cells: int) -> list[list[str]]:
        last = first
        while last < len(pieces) and not pieces[last].startswith('"'):
            last += 1
        plain = pieces[first:last]
        if len(plain) > n_cells or any(map(_needs_quotes, plain)):
            return []
        if last == len(pieces):
            return [plain] if len(plain) == n_cells else []
        readings = (
            [*plain, cell, *others]
            for cell, after in _cells_opening_at(last, pieces, separator)
            for others in from_piece(after, n_cells - len(plain) - 1)
        )
        return list(islice(readings, 2))

    return from_piece(0, width)


def _cells_opening_at(first: int, pieces: list[str], separator: str) -> Iterator[tuple[str, int]]:
    if not _needs_quotes(pieces[first]):
        yield pieces[first], first + 1
    for last in range(first, len(pieces)):
        if pieces[last].endswith('"'):
            written = separator.join(pieces[first : last + 1])
            if _needs_quotes(written):
                yield written[1:-1], last + 1


def _needs_quotes(cell: str) -> bool:
    return "," in cell or "\n" in cell


def _unquoted(written: str) -> str:
    is_quoted = written.startswith('"') and written.endswith('"') and _needs_quotes(written)
    return written[1:-1] if is_quoted else written


_OPENING = re.compile(
    r'\s*(\[\s*\]\s*|\[ *[\r\n]\s*)*(\[\s*(\{\s*["}]|\]\s*\Z)|\{\s*"[^"\n]*"\s*:)'
)
_LINE_OF_RECORDS = re.compile(r'^\[\{"\w[^"\n]*":.*\}\]\r?$', re.MULTILINE)
_MANY_RECORDS = re.compile(rb"\[[\s\0]*\{|\}[\s\0]*\{")
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_NEXT_ROW = re.compile(r"\s*(?=\{)")
_COMMA = re.compile(r"\s*,")
_END_OF_LINE = re.compile(r"[ \t]*$", re.MULTILINE)
_JSON_SEARCHED = 1_000_000
# Where an object keeps its list of rows: jsPsych's own collection has the first.
_LISTS_OF_ROWS = ("trials", "data")

Record = dict[str, Any]


def may_hold_records(data: bytes) -> bool:
    """Settings and sidecars are mostly one flat object."""
    return _MANY_RECORDS.search(data) is not None


def _json_grid(text: str, source: str, *, may_be_unfinished: bool) -> tuple[Grid, tuple[str, ...]]:
    """Give a row for each object, and warn of the results that are empty or unfinished.

    A file may hold many values: JATOS puts each result on a line, and what an experiment appended
    follows with nothing between. Each line that starts a value starts a part.
    """
    records: list[Record] = []
    parts: list[int] = []
    unfinished: list[int] = []
    has_only_lone_objects, previous_line, part = True, 0, 0
    for line, value, is_whole in _values(re.sub("\r\n?", "\n", text), source, may_be_unfinished):
        # Results that were gathered into one array stay apart, as if each had a line.
        is_gathered = isinstance(value, list) and bool(value) and all(map(_is_result, value))
        for result in cast(list[object], value) if is_gathered else [value]:
            rows = _records_in(result, f"{source}, line {line}")
            has_only_lone_objects &= value == [] or (rows == [value] and line != previous_line)
            part += is_gathered or line != previous_line
            records += rows
            parts += [part] * len(rows)
            if rows and not is_whole:
                unfinished.append(part)
        previous_line = line
    if has_only_lone_objects:
        parts, part = [1] * len(parts), 1
    warnings = []
    if records and (empty := sorted(set(range(1, part + 1)) - set(parts))):
        warnings.append(f"No trials came from {results_of(source, empty)}.")
    if unfinished:
        warnings.append(
            f"The trials break off in {results_of(source, unfinished)}, as when someone leaves "
            "early. Those that are there were read."
        )
    keys = list(dict.fromkeys(key for record in records for key in record))
    header = header_of(keys, source)
    refuse_too_many_cells(len(records) * len(header), source)
    builder, keys = GridBuilder(header, source), keys[: len(header)]
    for number, record in enumerate(records, 1):
        try:
            builder.add(number, [_cell(record[key]) if key in record else "" for key in keys])
        except RecursionError:
            raise InputError(
                f"{source} has a value that is nested too deeply. Remove it."
            ) from None
    return builder.grid(np.array(parts, dtype=np.int64)), tuple(warnings)


def results_of(source: str, parts: Sequence[object]) -> str:
    return f"result{'s' if len(parts) > 1 else ''} {listing(parts, most=len(parts))} of {source}"


def _values(text: str, source: str, may_be_unfinished: bool) -> Iterator[tuple[int, object, bool]]:
    """Yield each value with the line on which it starts, and whether it is whole."""
    decoder, line, previous, end = json.JSONDecoder(strict=False), 1, 0, 0
    while (start := next(_BETWEEN_VALUES.finditer(text, end)).end()) < len(text):
        line, previous = line + text.count("\n", previous, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            if may_be_unfinished and text[start] == "[" and isinstance(error, ValueError):
                rows, end = _unclosed_array(text, start, decoder)
                if _END_OF_LINE.match(text, end):
                    yield line, rows, False
                    continue
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise InputError(
                f"{source}, line {line}: The result that starts here is not whole JSON ({reason}). "
                "If it was cut off, export it again or delete it. Remove any text that is not JSON."
            ) from None
        yield line, value, True


def _unclosed_array(text: str, start: int, decoder: json.JSONDecoder) -> tuple[list[Record], int]:
    """Give its rows and where they end. OSWeb saves a bracket, then each row with a comma."""
    rows: list[Record] = []
    end = start + 1
    with suppress(ValueError, RecursionError):
        while gap := _NEXT_ROW.match(text, end):
            row, after = decoder.raw_decode(text, gap.end())
            if not (comma := _COMMA.match(text, after)):
                # On a line of its own, this may be the next result instead.
                is_last = "\n" not in gap[0] or (rows and _records_in(row, "") == [row])
                return ([*rows, row], after) if is_last else (rows, end)
            rows.append(row)
            end = comma.end()
    return rows, end


def _is_result(value: object) -> bool:
    """Say whether it is a list of rows, bare or as OSWeb wraps it."""
    is_wrapped = isinstance(value, dict) and "data" in value and set(value) <= {"data", "context"}
    return is_wrapped or isinstance(value, list)


def _records_in(value: object, place: str) -> list[Record]:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return value
    if not isinstance(value, dict):
        raise InputError(
            f"{place}: This JSON is no list of trials. Save an array with an object for each "
            "trial, as jsPsych.data.get().json() gives."
        )
    keys = () if "trial_type" in value else _LISTS_OF_ROWS  # a trial's own lists are no rows
    for key in keys:
        rows = value.get(key)
        if isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows):
            shared = {name: item for name, item in value.items() if name != key}
            # OSWeb keeps JATOS's number for the result in such an object, named context.
            shared |= {
                f"{name}.{inner}": entry
                for name, item in shared.items()
                if isinstance(item, dict)
                for inner, entry in item.items()
            }
            return [shared | row for row in rows]
    if _is_result(value) and value["data"] == []:
        return []
    return [value]


def _cell(value: object) -> str:
    """Spell it as in jsPsych's CSV, where null is a time-out and an absent key is empty."""
    if value is None or isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if not isinstance(value, str):
        return as_text(value)
    # JavaScript can cut an emoji in half, which leaves text that cannot be saved.
    return value.encode(errors="replace").decode().replace("\0", "")
