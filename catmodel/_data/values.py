"""A table's cells as text that knows its file and row, and the values that the text stands for."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow.compute
from numpy.typing import ArrayLike, NDArray

from catmodel import _limits
from catmodel._arrays import Flags
from catmodel._errors import InputError
from catmodel._io.csv_format import TEXT
from catmodel._io.grids import SPACE, Grid, as_text
from catmodel._words import count, grouped, is_number

SIDECAR = "the table's .json sidecar"

# As Excel saves them in its European languages.
_TRUTH_WORDS = {
    **dict.fromkeys("true wahr vrai verdadero verdadeiro vero waar sant prawda".split(), True),
    **dict.fromkeys("false falsch faux falso onwaar falskt fałsz".split(), False),
}
TRUTH = {
    **_TRUTH_WORDS,
    **dict.fromkeys(["t", "yes", "y", "1", "1.0", "1,0"], True),
    **dict.fromkeys(["f", "no", "n", "0", "0.0", "0,0"], False),
}
TRUE_WORDS = [word for word, truth in TRUTH.items() if truth]
FALSE_WORDS = [word for word, truth in TRUTH.items() if not truth]
SPREADSHEET_ERRORS = ["#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"]
MISSING_MARKERS = ["na", "n/a", "#n/a", "nan", "none", "null"]
MISSING_CODE = re.compile(r"-9+|99+")
# Numbers that make a column's range so many times as wide are far out.
STRETCH = 2.5

# Decimal commas, the true minus sign, and the digits of an East Asian keyboard.
_AS_TYPED = str.maketrans(",−０１２３４５６７８９．－", ".-0123456789.-")  # noqa: RUF001
_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)[.,]0+")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d*\.?\d+|\d\.\d+e[+-]\d\d)", re.ASCII)
_MATLABS_WHOLE_NUMBER = re.compile(r"-?\d\.\d{7,}e\+0\d", re.ASCII)
_FLOAT_CHARACTERS = re.compile(r"[0-9.eE+-]*")
_SAMPLE = 2_000
_MAYBE_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"


@dataclass(frozen=True)
class Slip:
    """It can be read, but makes the result wrong unless it is meant. Its name confirms it."""

    name: str
    text: str
    # False where a declaration or a design says that it is meant, so that it only warns.
    stops: bool = True
    # The attribute's name, with each end of its range that the slip has set.
    ends: tuple[tuple[str, float], ...] = ()

    def __str__(self) -> str:
        return self.text


# What a check finds. Plain text only warns.
Finding = Slip | str


@dataclass(frozen=True)
class Cells:
    text: pd.DataFrame
    source: NDArray[np.object_]
    row: NDArray[Any]
    # For messages: where types and options can be declared, and what the user calls a column.
    declared_in: str = SIDECAR
    own_names: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, text: pd.DataFrame, source: str, rows: Sequence[object] | NDArray[Any]) -> "Cells":
        labels = rows if isinstance(rows, np.ndarray) else np.array(rows, dtype=object)
        return cls(text, np.array([source], dtype=object).repeat(len(text)), labels)

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        if len(parts) == 1:
            return replace(parts[0], text=parts[0].text.reset_index(drop=True))
        text = pd.concat([part.text for part in parts], ignore_index=True)
        is_whole = all(part.text.shape[1] == text.shape[1] for part in parts)
        return replace(
            parts[0],
            text=text if is_whole else text.fillna(""),
            source=np.concatenate([part.source for part in parts]),
            row=np.concatenate([part.row for part in parts]),
        )

    def take(self, rows: ArrayLike) -> "Cells":
        """`rows` is a mask, or positions."""
        at = np.arange(len(self.text))[np.asarray(rows)]
        text = self.text.iloc[at].reset_index(drop=True)
        return replace(self, text=text, source=self.source[at], row=self.row[at])

    def with_column(self, name: str, column: "pd.Series[str]") -> "Cells":
        """Give the same rows, with this column alone."""
        return replace(self, text=column.to_frame(name))

    def place(self, index: int) -> str:
        return f"{self.source[index]}, row {self.row[index]}"

    def error(self, faulty: ArrayLike, column: str, problem: str) -> InputError:
        """Point at the first faulty row. In `problem`, {value} stands for that cell."""
        indices = np.flatnonzero(faulty)
        first = int(indices[0])
        others = f" (and {count(len(indices) - 1, 'more row')})" if len(indices) > 1 else ""
        problem = problem.replace("{value}", repr(self.text[column].iloc[first]), 1)
        name = self.own_names.get(column, column)
        return InputError(f"{self.place(first)}{others}, column {name!r}: {problem}")

    def slip(self, name: str, suspect: ArrayLike, column: str, problem: str) -> Slip:
        return Slip(name, str(self.error(suspect, column, problem)))

    def refuse(self, faulty: ArrayLike, column: str, problem: str) -> None:
        if np.asarray(faulty).any():
            raise self.error(faulty, column, problem)


def frame_cells(
    frame: pd.DataFrame, source: str, keeps_space: Callable[[str], bool] = lambda name: False
) -> Cells:
    """Give a DataFrame's values as a file would hold them. Rows go by their index labels."""
    columns, header = [], [str(name) for name in frame.columns]
    for name, (_, column) in zip(header, frame.items(), strict=True):
        if pd.api.types.infer_dtype(column).startswith("mixed"):  # lists, or True beside 1
            column = column.map(lambda it: it if isinstance(it, str) else as_text(it), "ignore")
        codes, distinct = column.array.factorize()
        texts = list(map(as_text, np.asarray(distinct, dtype=object)))
        if keeps_space(name):
            texts = np.where(pd.Index(distinct).isin([SPACE]), SPACE, texts).tolist()
        # A missing value has the code -1, which picks the last entry.
        columns.append(pd.array([*texts, ""], dtype=TEXT).take(codes))
    text = pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(header, axis=1)
    rows = np.array(frame.index) if frame.index.dtype == np.int64 else [*map(str, frame.index)]
    return Cells.of(text, source, rows)


def grid_cells(
    grid: Grid, source: str, keeps_space: Callable[[str], bool] = lambda name: False
) -> Cells:
    """A cell of one space is empty, unless its column `keeps_space`."""
    text = grid.text.copy(deep=False)
    for at in grid.columns_with_space:
        if not keeps_space(text.columns[at]):
            text.isetitem(at, text.iloc[:, at].replace(SPACE, "").array)
    return Cells.of(text, source, grid.rows)


def plain_name(text: str) -> str:
    """`1.0` is the name `1`: a column of whole numbers gains decimals once it has a blank."""
    if _MATLABS_WHOLE_NUMBER.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    whole = _WHOLE_WITH_DECIMALS.fullmatch(text)
    return whole[1] if whole else text


def distinct_texts(column: "pd.Series[str]") -> list[str]:
    texts: list[str] = np.asarray(column.unique(), dtype=object).tolist()
    return texts


def is_empty(column: "pd.Series[str]") -> Flags:
    """It is several times as quick as comparing with "", however long the column."""
    lengths = pyarrow.compute.binary_length(pyarrow.array(column.array, pyarrow.large_string()))
    return np.asarray(np.equal(lengths, 0))


def filled(value: str, rows: pd.DataFrame) -> "pd.Series[str]":
    return pd.Series(pd.array([value], dtype=TEXT).take(np.zeros(len(rows), int)), rows.index)


def far_out_codes(text: "pd.Series[str]", read: "pd.Series[float]") -> "pd.Series[bool]":
    """Mark the cells like -9 or 999, if they lie so far out that they stand for missing values."""
    is_code = where(text, MISSING_CODE.fullmatch)
    others = read[~is_code]
    return is_code & (STRETCH * (others.max() - others.min()) < read.max() - read.min())


def where(column: "pd.Series[str]", test: Callable[[str], object]) -> "pd.Series[bool]":
    """Test each distinct text once: a long table has few."""
    codes, texts = column.array.factorize(use_na_sentinel=False)
    passes = [bool(test(text)) for text in np.asarray(texts, dtype=object)]
    return pd.Series(np.array(passes, dtype=bool)[codes], column.index, name=column.name)


def spelt_as(column: "pd.Series[str]", words: Collection[str]) -> "pd.Series[bool]":
    """Find the words in upper or lower case."""
    return where(column, lambda text: text.lower() in words)


def rewritten(column: "pd.Series[str]", spell: Callable[[str], str]) -> "pd.Series[str]":
    """Spell each distinct text once."""
    spellings = {text: spell(text) for text in distinct_texts(column)}
    is_same = all(text == spelling for text, spelling in spellings.items())
    return column if is_same else column.map(spellings).astype(TEXT)


def names(column: "pd.Series[str]") -> "pd.Series[str]":
    return rewritten(column, plain_name)


def meaning_of(name: str) -> object:
    """Give what is left of a name after a spreadsheet: 01 is 1, and true is TRUE."""
    if name.lower() in _TRUTH_WORDS:
        return "true" if _TRUTH_WORDS[name.lower()] else "false"
    number = name.replace(",", ".")
    return (
        Decimal(number).normalize() if len(name) < 25 and _PLAIN_NUMBER.fullmatch(number) else name
    )


def respelled(column: "pd.Series[str]", known: Iterable[str]) -> "pd.Series[str]":
    """Give a name its known spelling, where just one means the same."""
    by_meaning = grouped(set(known), meaning_of)
    spellings = {meaning: alike[0] for meaning, alike in by_meaning.items() if len(alike) == 1}
    return rewritten(column, lambda text: spellings.get(meaning_of(text), text))


def read_number(text: str) -> float:
    """Give NaN where the text is no number."""
    text = text.translate(_AS_TYPED)
    return float(text) if is_number(text) else np.nan


def read_numbers(column: "pd.Series[str]") -> "pd.Series[float]":
    return column.map({text: read_number(text) for text in distinct_texts(column)}).astype(float)


def numbers(
    cells: Cells, column: str, remedy: str, missing: Collection[str] = ()
) -> "pd.Series[float]":
    """Give NaN where the cell is empty or, in any case, one of the words for `missing`."""
    text = cells.text[column]
    codes, texts = _texts_to_read(text)
    read = _plain_numbers(texts)
    if read is None:
        texts = ["" if cell.lower() in missing else cell for cell in texts]
        read = _plain_numbers(texts)
    if read is None:
        read = np.fromiter(map(read_number, texts), float, len(texts))
        is_word = np.isnan(read) & (np.array(texts, dtype=object) != "")
        cells.refuse(is_word[codes], column, f"{{value}} is no number. {remedy}")
    cells.refuse(
        (np.abs(read) > _limits.MAGNITUDE)[codes],
        column,
        f"{{value}} is too large to calculate with: the limit is ±{_limits.MAGNITUDE:g}. Programs "
        "write such numbers for a missing or infinite value. Put the true value in its place.",
    )
    values = pd.Series(read[codes], text.index, name=text.name, copy=False)
    joined = "".join(texts)
    if "," in joined:
        with_comma = text.str.contains(",", regex=False)
        has_point = text.str.contains(".", regex=False).groupby(cells.source).transform("any")
        is_decimal = with_comma & ~text.str.fullmatch(_MAYBE_THOUSANDS)
        cells.refuse(
            with_comma & (has_point | ~is_decimal.groupby(cells.source).transform("any")),
            column,
            "The comma in {value} could mark decimals or thousands. Write this column with "
            "decimal points and no thousands separators.",
        )
    if "." in joined and any("." not in texts[at] for at in np.flatnonzero(read > 100).tolist()):
        _refuse_thousands_points(cells, column, values)
    return values


def _plain_numbers(texts: list[str]) -> NDArray[np.float64] | None:
    """Read them all at once, or give None unless each is empty or as programs write numbers."""
    if not _FLOAT_CHARACTERS.fullmatch("".join(texts)):
        return None
    try:
        return np.array([text or "nan" for text in texts] if "" in texts else texts, np.float64)
    except ValueError:
        return None


def _texts_to_read(text: "pd.Series[str]") -> tuple[NDArray[np.intp], list[str]]:
    """Give each row's code, and the texts. Finding the distinct ones pays only if they recur."""
    codes, texts = np.arange(len(text)), text.array
    if len(text) > _SAMPLE and 2 * len(texts[:_SAMPLE].unique()) < _SAMPLE:
        codes, texts = texts.factorize(use_na_sentinel=False)
    return codes, np.asarray(texts, dtype=object).tolist()


def _refuse_thousands_points(cells: Cells, column: str, values: "pd.Series[float]") -> None:
    """Beside 750, 1.750 may be how a German spreadsheet shows 1750."""
    text = cells.text[column]
    has_point = text.str.contains(".", regex=False)
    is_large = ((values > 100) & ~has_point).groupby(cells.source).transform("any")
    if (has_point & is_large).any():
        is_decimal = has_point & ~text.str.fullmatch(r"[1-9]\d?\.\d{3}")
        cells.refuse(
            has_point & is_large & ~is_decimal.groupby(cells.source).transform("any"),
            column,
            "The point in {value} could mark decimals or thousands. Remove thousands separators "
            "or, if these are decimals, show a fourth.",
        )


def booleans(cells: Cells, column: str, blank: bool | Flags) -> "pd.Series[bool]":
    text = cells.text[column]
    cells.refuse(
        where(text, lambda cell: cell and cell.lower() not in TRUTH),
        column,
        "{value} is neither true nor false. Write true or false, yes or no, or 1 or 0.",
    )
    return spelt_as(text, TRUE_WORDS) | (is_empty(text) & blank)


def as_if_retyped(name: str) -> str:
    """Give the same for names that differ only in case, character width or a final full stop."""
    return normalize("NFKC", name).casefold().rstrip(".")


def refuse_case_twins(
    cells: Cells, column: str, values: "pd.Series[str]", remedy: str = ""
) -> None:
    """`Red` beside `red` may be one name or two, and either guess would change the fit."""

    def key(name: str) -> object:
        return meaning_of(as_if_retyped(name)) if column == "category" else as_if_retyped(name)

    for alike in grouped(distinct_texts(values), key).values():
        if len(alike) > 1:
            twin, name = values[values.isin(alike)].value_counts().index[:2]
            difference = "case" if name.casefold() == twin.casefold() else "how it was typed"
            raise cells.error(
                cells.text.index.isin(values.index[values == name]),
                column,
                f"{name!r} differs only in {difference} from {twin!r} "
                f"({cells.place(values.index[values == twin][0])}). Spell them alike{remedy}.",
            )


def release_freed_text() -> None:
    """pandas keeps text in pyarrow, which holds on to what is freed, where NumPy cannot use it."""
    pyarrow.default_memory_pool().release_unused()
