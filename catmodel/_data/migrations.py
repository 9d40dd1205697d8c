"""Reading tables and sessions of every version of the format as one.

Version 2 took `trial_kind` and `day`, and version 3 `told_category`, `told_correct` and
`n_responses`. In earlier versions they are the user's own, and in a bare table either.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from catmodel._data import columns, values
from catmodel._data.columns import (
    ATTRIBUTE_PREFIX,
    COUNT,
    DAY,
    KIND,
    ROW,
    RUN,
    SINCE_VERSION,
    TOLD,
    TOLD_CATEGORY,
    TOLD_CORRECT,
    spelling_key,
)
from catmodel._data.rows import (
    CLASSIFICATION,
    INFERENCE,
    KINDS,
    OBSERVATION,
    RATING,
    VERDICTS,
    is_day,
    read_kinds,
)
from catmodel._data.session_logs import (
    LOGS_WHAT_WAS_TOLD,
    Answered,
    Telling,
    session_phases,
    telling_of,
)
from catmodel._data.sources import Source
from catmodel._data.values import SIDECAR, Cells, Finding, Slip, filled
from catmodel._io.csv_format import TEXT
from catmodel._io.grids import as_text
from catmodel._words import listing

_OWN_PREFIX = "own_"


def in_one_version(sources: Sequence[Source]) -> tuple[list[Source], int | None]:
    """Also give the version of the pooled table, or None where nothing in it depends on that.

    A user's own column is renamed where that version has a use for its name.
    """
    sources = [_with_session_feedback(_with_session_day(source)) for source in sources]
    bare = [source for source in sources if source.version is None]
    days = _bare_days(bare)
    restarts = days is not None and bool(days.duplicated(ROW).any())
    is_told = any(_tells(source, name) for source in sources for name in TOLD)
    is_counted = any(map(_has_counts, sources))
    is_needed = (
        restarts
        or is_told
        or is_counted
        or any(_known_kinds(source) - {CLASSIFICATION} for source in bare)
        or any(_declares(source, KIND) and _needs_version_2(source) for source in sources)
    )
    if not is_needed:
        has_own = any(_headers(source, name) for source in sources for name in SINCE_VERSION)
        return [_warned(source) for source in sources], 1 if has_own else None
    takes_days = days is not None and (restarts or _are_in_order(days))
    version = 3 if is_told or is_counted else 2
    sources = [_in_version(source, version, takes_days=takes_days) for source in sources]
    for name, default in [(KIND, CLASSIFICATION), (DAY, "1")]:
        if any(name in source.cells.text for source in sources):
            sources = [_with_default(source, name, default) for source in sources]
    return sources, version


def _headers(source: Source, name: str) -> list[str]:
    return [header for header in source.cells.text.columns if spelling_key(header) == name]


def _declares(source: Source, name: str) -> bool:
    """Say whether its sidecar says that a column of this name is catmodel's."""
    if name == COUNT and source.sidecar.session:  # a session logs single responses
        return False
    return (source.version or 1) >= SINCE_VERSION[name]


def _looks_told(source: Source, name: str) -> bool:
    """One fitting cell will do, so that a slip in another is refused and not passed over."""
    if len(headers := _headers(source, name)) != 1:
        return False
    text = source.cells.text
    cells = set(values.distinct_texts(text[headers[0]])) - {""}
    if name == TOLD_CORRECT:
        return any(cell.lower() in VERDICTS for cell in cells)
    categories = set(map(values.meaning_of, values.distinct_texts(text["category"])))
    return any(values.meaning_of(cell) in categories for cell in cells)


def _tells(source: Source, name: str) -> bool:
    if source.version is None:
        return _looks_told(source, name)
    return _declares(source, name) and bool(_headers(source, name))


def _has_counts(source: Source) -> bool:
    """Without a sidecar, a column that counts something on answered training trials is not it."""
    headers, text = _headers(source, COUNT), source.cells.text
    if source.version is not None or len(headers) != 1:
        return _declares(source, COUNT) and bool(headers)
    is_many = values.read_numbers(text[headers[0]]) > 1
    is_taught = values.spelt_as(text["feedback"], values.TRUE_WORDS)
    is_taught |= (text["feedback"] == "") & (text["category"] != "")
    return bool(is_many.any() and not (is_many & is_taught & (text["response"] != "")).any())


def _needs_version_2(source: Source) -> bool:
    has_attributes = columns.attribute_columns(source.cells.text.columns)
    return bool(_headers(source, KIND) or _headers(source, DAY) or not has_attributes)


def _with_session_day(source: Source) -> Source:
    day = (source.sidecar.session or {}).get("day", 1)
    return _with_default(source, DAY, str(day)) if _declares(source, DAY) and day != 1 else source


def _with_session_feedback(source: Source) -> Source:
    """An older session logged the true category as shown, whatever its screens said."""
    if not (told := _told_in_older_session(source.cells, source.sidecar.session or {})):
        return source
    text = source.cells.text.copy()
    if any(name in told for name in TOLD):
        headers = [header for name in SINCE_VERSION for header in _headers(source, name)]
        of_user = [header for header in headers if not _declares(source, spelling_key(header))]
        text = text.rename(columns={header: _free_name(header, text) for header in of_user})
        source = replace(source, sidecar=source.sidecar.model_copy(update={"format_version": 3}))
    for name, cells in told.items():
        text[name] = pd.Series(cells, text.index, TEXT).fillna(text.get(name, ""))
    return source.with_text(text)


def _told_in_older_session(cells: Cells, session: Mapping[str, Any]) -> dict[str, dict[Any, str]]:
    """Give by column and row what it would log today, where its wording makes that matter."""
    if session.get("format_version", 1) not in range(LOGS_WHAT_WAS_TOLD):
        return {}
    text, phases = cells.text, session_phases(session)
    told: dict[str, dict[Any, str]] = {}
    for name, phase in phases.items():
        if not {"correct", "wrong", "too_slow"} <= set(phase["text"]):
            continue  # the record does not show what the screen said
        telling = telling_of(phase).in_session(session.get("columns", []))
        if telling == Telling("label", labels_a_miss=True, labels_unasked=True):
            continue
        cells.refuse(
            ~text["phase"].isin(phases),
            "phase",
            "This is no phase of the session's design, so what its feedback told is unknown. "
            f"Restore the names that the session wrote: {listing(phases)}.",
        )
        for row, of_row in _told_rows(text[text["phase"] == name], phase, telling):
            for column, cell in of_row.items():
                told.setdefault(column, {})[row] = as_text(cell)
    return told


def _told_rows(
    text: pd.DataFrame, phase: Mapping[str, Any], telling: Telling
) -> Iterator[tuple[Any, dict[str, Any]]]:
    has_feedback = values.spelt_as(text["feedback"], [*values.TRUE_WORDS, ""])
    text = text[has_feedback & (text["category"] != "")]
    categories, responses = text["category"].to_numpy(), text["response"].to_numpy()
    is_asked = np.full(len(text), phase.get("kind") not in (OBSERVATION, RATING))
    if phase.get("kind") == INFERENCE:
        is_asked = (ATTRIBUTE_PREFIX + text["question"]).isin(text.columns).to_numpy()
    for row in text.index[~is_asked]:
        yield row, {"feedback": telling.labels_unasked}
    for rows in text.groupby("trial", sort=False).indices.values():
        asked = np.asarray(rows)[is_asked[rows]]
        cells = telling.cells([Answered(categories[at], responses[at]) for at in asked])
        yield from zip(text.index[asked], cells, strict=True)


def _with_default(source: Source, name: str, default: str) -> Source:
    text = source.cells.text
    header = [*_headers(source, name), name][0]
    if header in text and (text[header] != "").any():
        return source
    return source.with_text(text.assign(**{header: filled(default, text)}))


def _kinds(source: Source) -> set[str]:
    """Give none unless just one column is named so."""
    if len(headers := _headers(source, KIND)) != 1:
        return set()
    return set(values.distinct_texts(read_kinds(source.cells.text[headers[0]])))


def _known_kinds(source: Source) -> set[str]:
    """Give none unless every cell is a known kind or blank."""
    kinds = _kinds(source)
    return kinds if kinds <= set(KINDS) else set()


def _bare_days(bare: Sequence[Source]) -> pd.DataFrame | None:
    """Give the rows of the tables that have days, if those are numbers that tell all rows apart."""
    parts = [
        source.cells.text[ROW].assign(**{DAY: source.cells.text[headers[0]]})
        for source in bare
        if len(headers := _headers(source, DAY)) == 1
    ]
    if not parts:
        return None
    rows = pd.concat(parts, ignore_index=True)
    for name in ("trial", DAY):
        rows[name] = values.read_numbers(rows[name])
    return rows if is_day(rows[DAY]).all() and not rows.duplicated().any() else None


def _are_in_order(days: pd.DataFrame) -> bool:
    return not (days.sort_values(["trial", DAY]).groupby(RUN)[DAY].diff() < 0).any()


def _in_version(source: Source, version: int, *, takes_days: bool) -> Source:
    is_bare, text = source.version is None, source.cells.text
    looks_ours = {
        KIND: bool(_known_kinds(source)),
        DAY: takes_days and len(_headers(source, DAY)) == 1,
        **{name: _looks_told(source, name) for name in TOLD},
        COUNT: _has_counts(source),
    }
    meanings = {
        KIND: "is read as the kind of trial, and only classifications are fitted",
        DAY: "is read as the visit, and a person's days are one run",
        TOLD_CATEGORY: "is read as the label that was shown, and models learn that label",
        TOLD_CORRECT: "is read as all that the person was told, and models learn only that",
        COUNT: "is read as the number of responses that each row stands for",
    }
    names, notes = {}, []
    for name in (name for name in meanings if SINCE_VERSION[name] <= version):
        is_ours = looks_ours[name] if is_bare else _declares(source, name)
        for header in _headers(source, name):
            names[header] = name if is_ours else _free_name(header, text)
            if not is_ours:
                notes.append(
                    f"A table's own column {header!r} is carried along as {names[header]!r}, "
                    "since catmodel has a use for that name here."
                )
            elif is_bare:
                notes.append(f"The column {header!r} {meanings[name]}.")
    text = text.rename(columns=names)
    columns.check_header(source.name, list(text.columns), needs_attributes=False)
    return replace(_warned(source).with_text(text), notes=(*source.notes, *notes))


def _free_name(header: str, text: pd.DataFrame) -> str:
    while header in text:
        header = _OWN_PREFIX + header
    return header


def _warned(source: Source) -> Source:
    unheeded: list[Finding] = [*_unheeded_kinds(source), *_unheeded_feedback(source)]
    return replace(source, warnings=(*source.warnings, *unheeded))


def _unheeded_feedback(source: Source) -> Iterator[str]:
    for name in TOLD:
        if _looks_told(source, name) and not _tells(source, name):
            remedy = (
                'set "format_version" to 3 in the table\'s .json sidecar'
                if source.cells.declared_in == SIDECAR
                else "give it beside feedback in the map, and not under [extra]"
            )
            yield (
                f"In {source.name}, the column {name!r} is read as a column of your own, so models "
                f"learn the true category. To teach them only what was told, {remedy}."
            )


def _unheeded_kinds(source: Source) -> Iterator[Slip]:
    """Find a column that looks as if it were meant for catmodel, but is the user's own."""
    kinds = set() if _declares(source, KIND) else _kinds(source)
    if not (named := sorted(kinds & set(KINDS) - {CLASSIFICATION})):
        return
    if source.cells.declared_in != SIDECAR:
        remedy = "give it under [columns] in the map, and not under [extra]"
    elif source.version == 1:
        remedy = 'set "format_version" to 2 in the table\'s .json sidecar'
    elif strangers := sorted(kinds - set(KINDS)):
        remedy = f"replace {listing(map(repr, strangers))} with {listing(KINDS, last='or')}"
    else:
        return
    [header] = _headers(source, KIND)
    yield Slip(
        f"own {KIND}",
        f"In {source.name}, the column {header!r} has {listing(named)}, but is read as a "
        "column of your own, so every row is fitted as a classification. To fit only the "
        f"classifications, {remedy}.",
    )
