"""Each attribute's type and range, and each question's options, declared or inferred."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from catmodel import _limits
from catmodel._arrays import Flags
from catmodel._data import columns, values
from catmodel._data.codes import CodedRows
from catmodel._data.columns import ATTRIBUTE_PREFIX, OPTION_SCOPE, TOLD_CATEGORY, spelling_key
from catmodel._data.sources import Source
from catmodel._data.table import Attribute, Options, Scope, question_entries
from catmodel._data.values import SIDECAR, Cells
from catmodel._errors import InputError
from catmodel._words import is_number, listing

_MOST_DESCRIBED, _FIRST_OF_MANY = 20, 3
_NUMBER_WITH_UNIT = re.compile(r"[^\w\s]?\d[\d., ]*(%|°|[a-zµ]{1,3})?", re.ASCII)
_NUMBER_AS_DATE = re.compile(r"\d{4}-\d\d-\d\d 00:00:00|\d\d?(-|\. )[A-Z][a-zä]{2}", re.ASCII)
_MEANS_MISSING = set(values.MISSING_MARKERS) - {"none"}
# How to spot a cell that is probably no name, with what it is instead and the remedy.
_NO_NAMES: list[tuple[Callable[[str], object], str]] = [
    (lambda cell: cell.lower() in _MEANS_MISSING, "a missing value. Fill it in"),
    (_NUMBER_WITH_UNIT.fullmatch, "a number with a unit. Leave the unit out"),
    (_NUMBER_AS_DATE.fullmatch, "a number turned into a date. Restore it"),
]


def declared_attributes(sources: Sequence[Source]) -> dict[str, Attribute | None]:
    """Give every attribute, in the first table's order, with what the sidecars declare of it."""
    first = sources[0]
    names = {spelling_key(name): name for name in _attribute_names(first)}
    declared: dict[str, tuple[Attribute, str]] = {}
    for source in sources:
        if differing := set(_attribute_names(source)) ^ set(names.values()):
            raise InputError(
                f"{first.name} and {source.name} have different attributes: only one has "
                f"{listing(sorted(differing))}. Fit them separately."
            )
        for name, attribute in source.sidecar.attributes.items():
            if spelling_key(name) not in names:
                raise InputError(
                    f"{source.name} has no column {ATTRIBUTE_PREFIX + name!r}, which its sidecar "
                    "declares. Restore the column, or remove the attribute from the sidecar."
                )
            earlier, where = declared.setdefault(spelling_key(name), (attribute, source.name))
            if earlier != attribute:
                raise InputError(
                    f"The attribute {name!r} is {earlier} for {where} but {attribute} for "
                    f"{source.name}. Make their sidecars agree, or fit them separately."
                )
    return {name: declared[key][0] if key in declared else None for key, name in names.items()}


def _attribute_names(source: Source) -> list[str]:
    header = columns.attribute_columns(source.cells.text.columns.tolist())
    return [column.removeprefix(ATTRIBUTE_PREFIX) for column in header]


def read_attribute(
    cells: Cells, name: str, declared: Attribute | None, in_range: Flags | None = None
) -> tuple[Attribute, "pd.Series[Any]"]:
    """`in_range` marks the rows that set a range and must keep to it, unless it marks none."""
    column = ATTRIBUTE_PREFIX + name
    cells.refuse(
        values.is_empty(cells.text[column]),
        column,
        "The attribute is empty. Give the stimulus's value on every row.",
    )
    attribute = declared or _infer_type(cells, column)
    if attribute.type == "boolean":
        return attribute, values.booleans(cells, column, blank=False)
    if attribute.type == "nominal":
        return attribute, values.names(cells.text[column])
    numbers = values.numbers(cells, column, f"Correct it, or {_as_nominal(cells)}.")
    read = numbers.to_numpy()
    if in_range is None or not in_range.any():
        in_range = np.ones(len(read), dtype=bool)
    low, high = attribute.range or (read[in_range].min(), read[in_range].max())
    # A spreadsheet keeps 15 digits, which can move an end point just past its declared value.
    slack = 1e-9 * (high - low)
    cells.refuse(
        in_range & ((read < low - slack) | (read > high + slack)),
        column,
        f"{{value}} is outside the declared range, {low:g} to {high:g}. Correct it, or widen the "
        f"range in {cells.declared_in}.",
    )
    return attribute.model_copy(update={"range": (float(low), float(high))}), numbers


def _infer_type(cells: Cells, column: str) -> Attribute:
    text = cells.text[column]
    if any(is_number(cell) and cell not in values.TRUTH for cell in np.asarray(text.array[:50])):
        return Attribute(type="numeric")  # spares a look at each of a million values
    distinct = values.distinct_texts(text)
    are_numbers = [not np.isnan(values.read_number(cell)) for cell in distinct]
    is_truth = [cell.lower() in values.TRUTH for cell in distinct]
    # Single letters are as likely to be names (the shapes T, F and N) as true and false.
    is_letter = [len(cell) == 1 and cell.isalpha() for cell in distinct]
    if all(is_truth) and not all(are_numbers) and not any(is_letter):
        return Attribute(type="boolean")
    # One stray word must not turn numbers into names: reading them as numbers points it out.
    if any(are_numbers):
        return Attribute(type="numeric")
    for test, problem in _NO_NAMES:
        advice = f"{{value}} looks like {problem}, or {_as_nominal(cells)}."
        cells.refuse(values.where(text, test), column, advice)
    values.refuse_case_twins(cells, column, text, f", or {_as_nominal(cells)}")
    return Attribute(type="nominal")


def _as_nominal(cells: Cells) -> str:
    return f'give the attribute the type "nominal" in {cells.declared_in}'


def describe_attributes(attributes: Mapping[str, Attribute]) -> str:
    """Name each or, where there are many, the first few and the rest by their types."""
    named = list(attributes.items())
    n_shown = len(named) if len(named) <= _MOST_DESCRIBED else _FIRST_OF_MANY
    parts = [f"{name}: {attribute}" for name, attribute in named[:n_shown]]
    for kind in dict.fromkeys(attribute.type for _, attribute in named[n_shown:]):
        alike = {name: attribute for name, attribute in named[n_shown:] if attribute.type == kind}
        ends = [end for attribute in alike.values() for end in attribute.range or ()]
        span = f", all within {min(ends):g} to {max(ends):g}" if ends else ""
        parts.append(f"{listing(alike, most=_FIRST_OF_MANY)}: {kind}{span}")
    return "; ".join(parts)


def _scope_at(frame: pd.DataFrame, row: int) -> Scope:
    return cast(Scope, tuple(values.plain_name(frame[name][row]) for name in OPTION_SCOPE))


def declared_options(sources: Sequence[Source]) -> Options:
    declared: dict[Scope, tuple[tuple[str, ...], str]] = {}
    for source in sources:
        if not source.sidecar.questions:
            continue
        for row in source.cells.text[OPTION_SCOPE].drop_duplicates().index:
            scope = _scope_at(source.cells.text, row)
            options = source.sidecar.options_for(scope)
            if options is None:
                continue
            earlier, where = declared.setdefault(scope, (options, source.name))
            if earlier != options:
                raise InputError(
                    f"The question {scope[2]!r} has the options {listing(earlier)} for {where} "
                    f"but {listing(options)} for {source.name}. Make their sidecars agree, or give "
                    "them different conditions."
                )
    return {scope: options for scope, (options, _) in declared.items()}


def read_options(
    table: CodedRows, declared: Options, reaches_model: Flags, version: int
) -> Options:
    """Give every question's options, and spell each category and response in the frame as one.

    A question that no model meets, such as a typed answer, can do without.
    """
    cells, frame = table.cells, table.frame
    options: Options = {}
    # What each question would need as its options, and the first of the rows that do not fit.
    needed: Options = {}
    unmet: Options = {}
    faults: list[tuple[pd.Index, str, str]] = []
    with_options = [name for name in ("category", "response", TOLD_CATEGORY) if name in frame]
    by_scope = {
        _scope_at(frame, rows.index[0]): rows
        for _, rows in frame[with_options].groupby(table.scope)
    }
    for scope, rows in sorted(by_scope.items()):
        if scope not in declared and not reaches_model[rows.index].any():
            given = (name for column in rows for name in rows[column].unique())
            unmet[scope] = _sorted_options(given)
            continue
        offered = options[scope] = needed[scope] = declared.get(scope) or _categories(
            cells, rows, scope
        )
        if len(offered) < 2:
            needed[scope] = _sorted_options([*offered, *values.distinct_texts(rows["response"])])
            problem = (
                f"The question {scope[2]!r} needs two or more options, but its categories show "
                f"{listing(offered) or 'none'}. Fill them in"
            )
            faults.append((rows.index, "category", problem))
            continue
        for column in with_options:
            if not (others := set(values.distinct_texts(rows[column])) - {*offered, ""}):
                continue
            stray = values.respelled(rows.loc[rows[column].isin(others), column], offered)
            frame.loc[stray.index, column] = stray
            if len(stray := stray[~stray.isin(offered)]):
                needed[scope] = tuple(dict.fromkeys([*needed[scope], *stray.unique()]))
                problem = (
                    f"{{value}} is not an option of the question {scope[2]!r}, which has "
                    f"{listing(offered)}. Correct it, leave the cell empty if there was no {column}"
                )
                faults.append((stray.index, column, problem))
    if faults:
        index, column, problem = faults[0]
        advice = _how_to_declare(cells, options, needed, version)
        raise cells.error(frame.index.isin(index), column, f"{problem}, or {advice}")
    return options | _shared_options(unmet, options)


def _shared_options(unmet: Options, others: Options) -> Options:
    """Take all that occurs under a question, since one condition may use just a part of a scale."""
    names: dict[str, set[str]] = {}
    for scope, offered in (unmet | others).items():
        names.setdefault(scope[2], set()).update(offered)
    return {
        scope: _sorted_options(names[scope[2]])
        for scope in unmet
        if 2 <= len(names[scope[2]]) <= _limits.OPTIONS
    }


def _categories(cells: Cells, rows: pd.DataFrame, scope: Scope) -> tuple[str, ...]:
    options = _sorted_options(values.distinct_texts(rows["category"]))
    if len(options) > _limits.OPTIONS:
        raise cells.error(
            cells.text.index.isin(rows.index),
            "category",
            f"The question {scope[2]!r} has {len(options):,} categories, and the limit is "
            f"{_limits.OPTIONS}. Check that this column holds the true option.",
        )
    categories = rows["category"][~values.is_empty(rows["category"])]
    values.refuse_case_twins(
        cells, "category", categories, f", or declare both in {cells.declared_in}"
    )
    return options


def _sorted_options(names: Iterable[str]) -> tuple[str, ...]:
    def numbers_first(name: str) -> tuple[float, str]:
        return float(name) if is_number(name) else float("inf"), name

    return tuple(sorted(set(names) - {""}, key=numbers_first))


def _how_to_declare(cells: Cells, options: Options, needed: Options, version: int) -> str:
    """Give one declaration that admits every row, so that following it works the first time."""
    faulty = {
        scope[2] for scope, names in needed.items() if names != options[scope] or len(names) < 2
    }
    # A map that takes its questions from a column has one list of options for them all.
    has_one_list = cells.declared_in != SIDECAR and "question" in cells.own_names
    needed = {scope: names for scope, names in needed.items() if has_one_list or scope[2] in faulty}
    by_question: dict[str, dict[str, None]] = {}
    for scope, names in needed.items():
        by_question.setdefault("" if has_one_list else scope[2], {}).update(dict.fromkeys(names))
    if (most := max(map(len, needed.values()))) > _limits.OPTIONS:
        return f"check that this is the right column: it would take {most:,} options."
    if cells.declared_in == SIDECAR:
        entries = question_entries({scope: _two_or_more(names) for scope, names in needed.items()})
        example = {
            "format_version": version,
            "questions": [entry.model_dump(exclude_none=True) for entry in entries],
        }
        return (
            "declare the options in a .json sidecar with the table's name: "
            f"{json.dumps(example, ensure_ascii=False)}"
        )
    has_tables = not has_one_list and len({scope[2] for scope in options}) > 1
    lines = (
        f"options = {json.dumps(_two_or_more(names), ensure_ascii=False)}"
        + (f" under [questions.{question}]" if has_tables else "")
        for question, names in by_question.items()
    )
    return f"write {listing(lines, most=len(by_question))} in {cells.declared_in}."


def _two_or_more(names: Collection[str]) -> tuple[str, ...]:
    return (*names, *["...", "…"][: max(2 - len(names), 0)])


def describe_options(options: Options) -> str:
    parts = []
    for entry in question_entries(options):
        condition = f", condition {entry.condition}" if entry.condition else ""
        problem = f", problem {entry.problem}" if entry.problem else ""
        parts.append(f"{entry.name}{condition}{problem}: {listing(entry.options)}")
    return "; ".join(parts)
