"""The one CSV dialect that catmodel writes.

pyarrow's writer is no substitute: it quotes all text, and writes 1.0 as 1, which reads back as a
whole number.
"""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pandas as pd
import pyarrow.csv
from pandas.api.extensions import ExtensionArray

from catmodel._words import is_number

# What `str` means as a dtype from pandas 3 on.
TEXT = pd.StringDtype(na_value=np.nan)
_CELLS_AT_A_TIME = 1_000_000
_BYTES_AT_A_TIME = 2**22
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def _looks_like_formula(text: str) -> bool:
    bare = text.lstrip("'")
    return len(bare) > 1 and bare[0] in "=+-@" and not is_number(bare)


def escape(text: str) -> str:
    """Add the apostrophe that keeps a spreadsheet from running a name as a formula."""
    return f"'{text}" if _looks_like_formula(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _looks_like_formula(text) else text


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """Excel garbles UTF-8 that has no byte-order mark. ASCII needs none."""
    text = "".join(_texts([frame]))
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def write_csv(path: Path, pieces: Iterable[pd.DataFrame]) -> None:
    """Write `csv_bytes` of a table that comes in pieces, holding little of the text at a time."""
    with path.open("w+b") as file:
        is_ascii = True
        for text in _texts(pieces):
            if is_ascii and not (is_ascii := text.isascii()):
                _put_in_front(file, codecs.BOM_UTF8)
            file.write(text.encode())


def _put_in_front(file: BinaryIO, mark: bytes) -> None:
    for start in reversed(range(0, end := file.tell(), _BYTES_AT_A_TIME)):
        file.seek(start)
        block = file.read(min(_BYTES_AT_A_TIME, end - start))
        file.seek(start + len(mark))
        file.write(block)
    file.seek(0)
    file.write(mark)
    file.seek(0, io.SEEK_END)


def _texts(pieces: Iterable[pd.DataFrame]) -> Iterator[str]:
    for number, frame in enumerate(pieces):
        if not number:
            yield ",".join(map(text_cell, frame.columns)) + "\n"
        step = _CELLS_AT_A_TIME // max(frame.shape[1], 1)
        for start in range(0, len(frame), step):
            columns = [_cells(column) for _, column in frame.iloc[start : start + step].items()]
            lines = map(",".join, zip(*columns, strict=True))
            yield "\n".join([*(line or '""' for line in lines), ""])


def _cells(column: "pd.Series[Any]") -> list[str]:
    """Spell them as pandas does, but each distinct value only once, which is faster."""
    if column.dtype == np.float64:
        codes, bits = pd.factorize(column.to_numpy().view(np.int64))  # -0.0 is not 0.0
        texts = [
            repr(number) if number == number else "" for number in bits.view(np.float64).tolist()
        ]
    elif column.dtype.kind == "f":
        return ["" if pd.isna(value) else str(value) for value in column.array]
    else:
        codes, values = pd.factorize(column)
        if pd.api.types.is_bool_dtype(column):
            texts = ["true" if flag else "false" for flag in values]
        elif pd.api.types.is_numeric_dtype(column):
            texts = list(map(str, values.to_numpy()))
        else:
            texts = list(map(text_cell, values))
    # A missing value has the code -1, which picks the last entry.
    cells: list[str] = np.array([*texts, ""], dtype=object)[codes].tolist()
    return cells


def text_cell(text: str) -> str:
    """Before Python 3.13, the csv module leaves a lone carriage return bare, which ends the row."""
    cell = escape(text).replace('"', '""')
    return f'"{cell}"' if _NEEDS_QUOTES.search(cell) else cell


def read_own_csv(path: Path, text_columns: list[str]) -> pd.DataFrame:
    return pd.concat(read_own_csv_in_pieces(path, text_columns), ignore_index=True)


def read_own_csv_in_pieces(path: Path, text_columns: list[str]) -> Iterator[pd.DataFrame]:
    """Yield at least one piece. pyarrow parses them, since pandas 2 loses a float's last digit."""
    header, is_empty = pd.read_csv(path, nrows=0, dtype=dict.fromkeys(text_columns, TEXT)), True
    with pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(block_size=_BYTES_AT_A_TIME, use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(header, "string"), null_values=[""], strings_can_be_null=True
        ),
    ) as pieces:
        for piece in pieces:
            is_empty = False
            yield pd.DataFrame(
                {
                    name: _unescaped(column) if name in text_columns else _typed(column)
                    for name, column in zip(header, piece.columns, strict=True)
                }
            )
    if is_empty:
        yield header


def _unescaped(column: pyarrow.Array) -> ExtensionArray:
    coded = column.fill_null("").dictionary_encode()
    return pd.array([*map(unescape, coded.dictionary.to_pylist())], TEXT).take(coded.indices)


def _typed(column: pyarrow.Array) -> "pd.Series[Any]":
    for kind in ("int64", "float64", "bool"):
        with suppress(pyarrow.ArrowInvalid):
            column[:100].cast(kind)  # a cast that fails is slow
            column = column.cast(kind)
            break
    return cast("pd.Series[Any]", column.to_pandas())
