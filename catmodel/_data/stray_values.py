"""Missing-value codes, outliers and typing slips among a table's numbers, names and options."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from catmodel._arrays import Flags, Floats
from catmodel._data.codes import EMPTY, CodedRows, combined, value_by_group
from catmodel._data.columns import ATTRIBUTE_PREFIX
from catmodel._data.table import OUTLYING_ENDS
from catmodel._data.values import MISSING_MARKERS, Cells, Slip
from catmodel._words import count, grouped, listing

_REPEATED_DIGITS = [int(digit * length) for digit in "789" for length in range(2, 10)]
_POSITIVE_CODES = [*_REPEATED_DIGITS, 99.9, 99.99, 999.9, 999.99, 9999.9, 997, 998, 9998]
_MISSING_CODES = np.array([-1, -9, *_POSITIVE_CODES, *(-code for code in _POSITIVE_CODES)])
# Gaps, as multiples of the span of the other values.
_GAP_TO_A_CODE, _GAP_TO_AN_OUTLIER = 2, 4
# Wider, since one student of 45 among those of 18 to 22 is no slip.
_GAP_TO_AN_OUTLYING_PERSON = 10
# At either end, outliers are looked for in this share of the rows.
_TAIL = 0.15
# Where more than a few values lie beyond a gap, it must take up this share of their span.
_FEW_VALUES, _LEAST_SHARE_OF_SPAN = 3, 0.4

_MEANS_MISSING = {*MISSING_MARKERS, "<na>", "n.a.", "undefined", "[]", "-99", "-999", "-9999"}
_MEANS_MISSING -= {"none"}
# What Prolific writes in place of a fact about a person.
WITHHELD = ["consent_revoked", "data_expired"]
# These can be real options, so they are suspect only where people do not choose them.
_MAY_MEAN_MISSING = {*"none missing unknown nil test transfer ? - -- . 0 -1 -9 99 999 9999".split()}
# A typing slip is at most this common, beside the typical name.
_RARE = 1 / 10
_MOST_NAMES_COMPARED = 30
_LEAST_LIKENESS = 0.6
_FEWEST_RUNS, _FEWEST_SHOWINGS, _FEWEST_UNCHOSEN = 5, 4, 100
_PUT_RIGHT = "Put in the stimulus's true value, or remove the row."
_EFFECT = "It counts as an option for everybody, which flatters every model against chance."


def range_slip(name: str) -> str:
    return f"range of {name}"


def outlying_numbers(rows: CodedRows) -> Iterator[Slip]:
    """A sidecar records the ends of a range that an outlier has set.

    Once the cell is corrected, nothing else tells such a range from one that is rightly wider than
    the data.
    """
    attributes, outlying_ends = rows.attributes, rows.recorded(OUTLYING_ENDS)
    # Among thousands of attributes, one will have a long gap by chance.
    least_gap = _GAP_TO_AN_OUTLIER * max(1, math.log2(len(attributes) or 1) - 1)
    for name, attribute in attributes.items():
        if attribute.type != "numeric":
            continue
        column = ATTRIBUTE_PREFIX + name
        values = rows.frame[column].to_numpy(dtype=float)
        low, high = _inlying_range(values, least_gap)
        far_ends = [end for end in attribute.range or () if not low <= end <= high]
        ends = tuple(
            (name, end) for end in far_ends if end in values or [name, end] in outlying_ends
        )
        effect = "" if attribute.coordinates else ", and squeezes them together for every model"
        if (is_far := (values < low) | (values > high)).any():
            problem = f"{_outlier_problem(values, is_far, low, high, effect)} {_PUT_RIGHT}"
            yield replace(rows.cells.slip(range_slip(name), is_far, column, problem), ends=ends)
        elif ends and not attribute.coordinates:
            text = (
                f"The range declared for {column!r} reaches {ends[0][1]:g}, but its values run "
                f"from {low:g} to {high:g}, so every model sees them squeezed together. The range "
                f"is probably left over from a wrong cell. Correct it in {rows.cells.declared_in}."
            )
            yield Slip(range_slip(name), text, ends=ends)


def outlying_covariate(cells: Cells, column: str, values: Floats, remedy: str) -> Iterator[Slip]:
    low, high = _inlying_range(values, _GAP_TO_AN_OUTLYING_PERSON)
    if (is_far := (values < low) | (values > high)).any():
        problem = _outlier_problem(values, is_far, low, high, ", and would decide the slope")
        yield cells.slip(range_slip(column), is_far, column, f"{problem} {remedy}")


def _inlying_range(values: Floats, least_gap: float) -> tuple[float, float]:
    """Give the lowest and highest value that is no outlier."""
    ordered = np.sort(values)
    with np.errstate(all="ignore"):  # a gap may overflow to infinity, which is wide enough
        codes = _missing_codes(ordered)
        rest = ordered[~np.isin(ordered, codes)] if len(codes) else ordered
        return -_highest_inlier(-rest[::-1], least_gap), _highest_inlier(rest, least_gap)


def _outlier_problem(values: Floats, is_far: Flags, low: float, high: float, effect: str) -> str:
    is_code = values[is_far][0] in _missing_codes(np.sort(values))
    cause = "a code for a missing value" if is_code else "a typing slip, or in another unit"
    return (
        f"{{value}} lies far from the other values, {low:g} to {high:g}{effect}. It is probably "
        f"{cause}."
    )


def _missing_codes(ordered: Floats) -> Floats:
    """Find the usual codes that stand apart from the other values. Among those, 99 is a number."""
    at = np.searchsorted(ordered, _MISSING_CODES).clip(max=len(ordered) - 1)
    codes: Floats = _MISSING_CODES[ordered[at] == _MISSING_CODES]
    if not len(codes) or len(rest := np.unique(ordered[~np.isin(ordered, codes)])) < 2:
        return codes[:0]
    gaps = np.maximum(rest[0] - codes, codes - rest[-1])
    is_lone_negative = (codes < 0) & (rest[0] >= 0) & (gaps > 2 * np.diff(rest).max())
    apart: Floats = codes[is_lone_negative | (gaps > _GAP_TO_A_CODE * (rest[-1] - rest[0]))]
    return apart


def _highest_inlier(ordered: Floats, least_gap: float) -> float:
    """Find the value below the first gap that the lower ones' spread and skew cannot explain."""
    n_tail = int(_TAIL * len(ordered))
    bottom, tail = ordered[n_tail], ordered[-n_tail - 1 :]
    if tail[0] > bottom:  # most of a sparse feature is 0, and any value is far from that
        gaps, spans = np.diff(tail), tail[:-1] - bottom
        for at in np.flatnonzero(gaps > least_gap * spans):
            above = np.unique(tail[at + 1 :])
            is_narrow = gaps[at] < _LEAST_SHARE_OF_SPAN * (above[-1] - tail[at])
            if len(above) > _FEW_VALUES and is_narrow:
                continue  # these spread far beyond the gap: they are the attribute's own values
            middle = np.median(np.unique(ordered[(ordered >= bottom) & (ordered <= tail[at])]))
            skew = spans[at] / (2 * (middle - bottom))
            if gaps[at] > least_gap * spans[at] * skew:
                return float(tail[at])
    return float(ordered[-1])


def option_slip(option: str) -> str:
    return f"option {option}"


def stray_nominal_values(rows: CodedRows) -> Iterator[Slip]:
    for name, attribute in rows.attributes.items():
        if attribute.type == "nominal":
            column = ATTRIBUTE_PREFIX + name
            yield from stray_values(rows.cells, column, rows.frame[column], _PUT_RIGHT)


def stray_values(
    cells: Cells, column: str, names: "pd.Series[str]", remedy: str, rare: float = _RARE
) -> Iterator[Slip]:
    """A typing slip is at most as common as `rare`, beside the typical name."""
    counts = names.value_counts()
    causes = dict.fromkeys(
        counts.index[counts.index.str.lower().isin([*_MEANS_MISSING, *WITHHELD, "?"])],
        "probably marks a missing value",
    )
    typical = (counts**2).sum() / counts.sum()  # how common a random row's name is, on average
    is_rare = counts <= rare * typical
    for value in counts.index[is_rare][-_MOST_NAMES_COMPARED:]:
        if meant := _probably_meant(value, counts.index[~is_rare]):
            causes.setdefault(value, f"is probably a typing slip for {meant!r}")
    for value, cause in causes.items():
        yield cells.slip(
            f"{column.removeprefix(ATTRIBUTE_PREFIX)} {value}",
            names == value,
            column,
            f"{{value}} {cause}, but counts as a value of its own. {remedy}",
        )


class _Use(NamedTuple):
    """A name among one scope's options."""

    scope: int
    code: int
    name: str
    is_rare: bool
    means_missing: bool
    is_never_chosen: bool


def stray_options(rows: CodedRows) -> Iterator[Slip]:
    """Yield one slip per name, in however many conditions, problems and questions it is stray."""
    uses = list(_uses(rows))
    # What is rare in one person's problem may be common in another's.
    somewhere_common = {use.name for use in uses if not use.is_rare}
    suspects = [use for use in uses if use.means_missing or use.name not in somewhere_common]
    by_scope = grouped(uses, lambda use: use.scope)
    for of_name in grouped(suspects, lambda use: use.name).values():
        common = [use.name for use in by_scope[of_name[0].scope] if not use.is_rare]
        if slip := _stray_option(rows, of_name, common):
            yield slip
    yield from _stale_options(rows, {use.name for use in uses})


def _uses(rows: CodedRows) -> Iterator[_Use]:
    names, kind = rows.option_names.tolist(), combined(rows.scope, rows.category, rows.response)
    scope, category, response = (
        value_by_group(kind, codes) for codes in (rows.scope, rows.category, rows.response)
    )
    # Each kind of row counts under its category, and again under its response.
    n, codes = np.bincount(kind), np.append(category, response)
    pairs, pair = np.unique(np.tile(scope, 2) * np.int64(len(names)) + codes, return_inverse=True)
    n_rows, n_answered, n_chosen = (
        np.bincount(pair, np.append(*sides) * (codes != EMPTY))
        for sides in [(n, n * (response != category)), (n * (response != EMPTY), 0 * n), (0 * n, n)]
    )
    scopes, codes = np.divmod(pairs, len(names))
    n_in_scope, squares = np.bincount(scopes, n_rows), np.bincount(scopes, n_rows**2)
    is_rare = n_rows <= _RARE * (squares / n_in_scope.clip(min=1))[scopes]
    # An option that people neglect for another is no slip, if that leaves them no choice.
    has_choice = np.bincount(scopes, n_chosen > 0)[scopes] >= 2
    is_never_chosen = (n_chosen == 0) & (n_answered > 0)
    is_neglected = has_choice & (n_chosen <= _RARE * n_answered) & (n_answered > 0)
    is_no_answer = has_choice & is_never_chosen & (n_answered >= _FEWEST_UNCHOSEN) & ~is_rare
    for at in np.flatnonzero(codes != EMPTY):
        name = names[codes[at]]
        means_missing = is_no_answer[at] or name.lower() in _MEANS_MISSING
        means_missing |= is_neglected[at] and name.lower() in _MAY_MEAN_MISSING
        yield _Use(scopes[at], codes[at], name, is_rare[at], means_missing, is_never_chosen[at])


def _stray_option(rows: CodedRows, uses: Sequence[_Use], common: list[str]) -> Slip | None:
    """`uses` has the scopes where one name is suspect, and `common` the first scope's names."""
    use, in_scope = uses[0], np.isin(rows.scope, [each.scope for each in uses])
    column, suspect = "category", in_scope & (rows.category == use.code)
    if not suspect.any():
        column, suspect = "response", in_scope & (rows.response == use.code)
    if use.means_missing:
        unchosen = "is never chosen, and " if use.is_never_chosen else ""
        return rows.cells.slip(
            option_slip(use.name),
            suspect,
            column,
            f"{{value}} {unchosen}probably marks a missing value. {_EFFECT} Leave those cells "
            "empty or, in an import map, list it under missing.",
        )
    is_named = in_scope & ((rows.category == use.code) | (rows.response == use.code))
    if (is_named & ~suspect).any():  # someone chose it, so it was on offer
        return None
    meant = _probably_meant(use.name, common)
    if not meant and column == "category":
        meant = _usual_category(rows, suspect)
    is_alone = suspect.sum() == 1 and len(np.unique(rows.run[in_scope])) >= _FEWEST_RUNS
    if not meant and not (is_alone and column == "category"):
        return None
    return rows.cells.slip(
        option_slip(use.name),
        suspect,
        column,
        f"{{value}} is in only {count(int(suspect.sum()), 'row')}, and is probably a typing slip "
        f"for {listing(map(repr, [meant] if meant else common), last='or')}. {_EFFECT} Correct it.",
    )


def _probably_meant(name: str, common: Collection[str]) -> str | None:
    """Find a common name that it resembles more than those do each other, as cat1 does cat2."""

    def likeness(first: str, second: str) -> float:
        return SequenceMatcher(None, first[:50].casefold(), second[:50].casefold()).ratio()

    if not 2 <= len(common) <= _MOST_NAMES_COMPARED:
        return None
    nearest = max(common, key=lambda other: likeness(name, other))
    # "dark red" and AB are new names made of old ones.
    n_parts, closeness = sum(other in name for other in common), likeness(name, nearest)
    if abs(len(name) - len(nearest)) > 1 or n_parts > 1 or closeness < _LEAST_LIKENESS:
        return None
    usual = max(likeness(*pair) for pair in combinations(common, 2))
    return nearest if closeness > usual else None


def _usual_category(rows: CodedRows, suspect: Flags) -> str | None:
    """Give the one category of the stimulus's other showings, if the suspect is a one-off."""
    first = suspect.argmax()
    is_same = (rows.scope == rows.scope[first]) & (rows.stimulus == rows.stimulus[first])
    others = rows.category[is_same & ~suspect & (rows.category != EMPTY)]
    is_settled = len(others) >= _FEWEST_SHOWINGS and (others == others[0]).all()
    return str(rows.option_names[others[0]]) if is_settled and suspect.sum() == 1 else None


def _stale_options(rows: CodedRows, used: set[str]) -> Iterator[Slip]:
    """A sidecar that was written while the slip was there keeps it after the cell is corrected."""
    questions = set(rows.frame["question"].unique())
    offered = ((scope[2], names) for scope, names in rows.options.items() if scope[2] in questions)
    for asked, names in dict.fromkeys(offered):
        for name in (name for name in names if name not in used):
            others = [other for other in names if other in used]
            if name.lower() in _MEANS_MISSING or _probably_meant(name, others):
                yield Slip(
                    option_slip(name),
                    f"The option {name!r} is declared for the question {asked!r}, but is in no "
                    f"row. It is probably left over from a wrong cell. {_EFFECT} Remove it from "
                    f"{rows.cells.declared_in}.",
                )
