"""Lists, counts and orders, as people write them."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def listing(items: Iterable[object], *, last: str = "and", most: int = 12) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} {last} {len(words) - most:,} more"
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """The groups, and the items in each, keep the order in which they came."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def sorted_names(names: Iterable[str]) -> list[str]:
    """Sort the distinct names, with p2 before p10."""

    def key(name: str) -> tuple[list[str], str]:
        return [
            part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)
        ], name

    return sorted(set(names), key=key)


def in_name_order(frame: "pd.DataFrame", columns: list[str]) -> "pd.DataFrame":
    """Sort by these columns, text as in `sorted_names`. Rows that tie keep their order."""
    import pandas as pd  # slow to import, and the command line starts without it

    def rank(column: "pd.Series[Any]") -> "pd.Series[Any]":
        if column.dtype.kind in "if":
            return column
        codes, names = column.array.factorize()
        ranks = {name: at for at, name in enumerate(sorted_names(names))}
        return pd.Series(pd.Index([ranks[name] for name in names]).take(codes), column.index)

    return frame.sort_values(columns, key=rank, kind="stable", ignore_index=True)


def split_names(names: str | Iterable[str]) -> list[str]:
    """The names may come one by one, separated by commas, or both."""
    parts = (names if isinstance(names, str) else ",".join(names)).split(",")
    return [part.strip() for part in parts if part.strip()]


def p_value(p: float, *, relation: bool = False) -> str:
    if p < 0.001:
        return "< .001"
    if p > 0.999:
        return "> .999"
    return ("= " if relation else "") + f"{p:.3f}".removeprefix("0")


def probability(p: float) -> str:
    """Show enough digits to see on which side of .95 it lies."""
    return p_value(p).replace("< ", "below ").replace("> ", "above ")


def settings_text(settings: Mapping[str, object]) -> str:
    def text(value: object) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(text, value))
        return f"{value:g}" if isinstance(value, float) else str(value)

    return listing((f"{name} = {text(value)}" for name, value in settings.items()), most=100)
