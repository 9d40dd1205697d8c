"""What a report is made of: sections, which hold tables and charts."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from catmodel._report import style

TEXT = None
_Format = str | Callable[[Any], str] | None
# By a table's column: its heading and its format.
Columns = dict[str, tuple[str, _Format]]
_PANELS_PER_FIGURE, _MOST_PANELS = 12, 48


@dataclass(frozen=True, eq=False)
class Table:
    """`table` holds the unrounded numbers, and is saved under `name`."""

    name: str
    title: str
    caption: str
    table: pd.DataFrame
    columns: Columns

    @property
    def headings(self) -> list[tuple[str, bool]]:
        """Each with whether its column is numeric."""
        return [(heading, form is not TEXT) for heading, form in self.columns.values()]

    @property
    def rows(self) -> list[list[str]]:
        return [
            [_cell(name, row[name], form) for name, (_, form) in self.columns.items()]
            for row in self.table.to_dict("records")
        ]


def _cell(column: str, value: Any, form: _Format) -> str:
    if form is None:
        return str(value) or ("all" if column == "condition" else "")
    if pd.isna(value):
        return "–"
    if value == -math.inf:
        return "−∞"
    return (form(value) if callable(form) else _number(value, form)).replace("-", "−")


def _number(value: float, form: str) -> str:
    """Three significant digits would write a thousand as 1e+03."""
    text = format(value, form)
    return f"{float(text):,.0f}" if "e+" in text else text


def texts(*names: str) -> Columns:
    """Columns of text that are headed by their own names."""
    return {name: (name.capitalize(), TEXT) for name in names}


def if_filled(table: pd.DataFrame, name: str) -> Columns:
    return texts(name) if (table[name] != "").any() else {}


def interval(form: str, name: str = "interval") -> Columns:
    return {"low": (f"95% {name} from", form), "high": ("to", form)}


@dataclass(frozen=True, eq=False)
class Chart:
    """A figure, and the table it was drawn from. `name` names their files."""

    name: str
    title: str
    caption: str
    figure: Figure
    table: pd.DataFrame

    def numbered(self, number: int, n_pages: int) -> "Chart":
        if n_pages == 1:
            return self
        title = f"{self.title} ({number} of {n_pages})"
        return replace(self, name=f"{self.name}-{number}", title=title)


Exhibits = Iterator[Chart | Table]


@dataclass(frozen=True)
class Section:
    title: str
    # Made one at a time, so that only one figure is in memory.
    exhibits: Iterable[Chart | Table]
    if_empty: str = ""
    # Paragraphs and then a list, before the exhibits.
    text: Sequence[str] = ()
    points: Sequence[str] = ()
    # The models that made this section's data, where people made the others'.
    simulated: str = ""


@dataclass(eq=False)
class Page:
    """As many of a table's panels as one figure holds."""

    panels: list[tuple[str, pd.DataFrame]]
    table: pd.DataFrame
    number: int
    n_pages: int
    n_undrawn: int
    figure: Figure = field(init=False)

    @property
    def even_columns(self) -> int:
        """The most columns for curves, of which four make a square."""
        return 2 if len(self.panels) == 4 else 4

    def grid(
        self, height: float, *, most_columns: int = 4, narrowest: float | None = None
    ) -> Iterator[tuple[Axes, pd.DataFrame]]:
        """Make the `figure`, and yield each of its panels, titled, with the rows to draw there."""
        self.figure, axes = style.panel_grid(
            len(self.panels), height, most_columns=most_columns, narrowest=narrowest
        )
        for panel, (title, rows) in zip(axes, self.panels, strict=True):
            panel.set_title(title)
            yield panel, rows

    def chart(self, name: str, title: str, caption: str) -> Chart:
        if self.number > 1:
            caption = "Continued."
        if self.n_undrawn:
            caption += f" {self.n_undrawn:,} more panels are not drawn; the table has them."
        chart = Chart(name, title, caption, self.figure, self.table)
        return chart.numbered(self.number, self.n_pages)


def pages(
    table: pd.DataFrame,
    keys: list[str],
    most: int = _PANELS_PER_FIGURE,
    *,
    limit: int = _MOST_PANELS,
    lone: str = "",
) -> Iterator[Page]:
    """With `most` panels on each, and no more than `limit` on all.

    A panel that no key tells from the others is titled by the column `lone`, if one is given.
    """
    if table.empty:
        return
    told_apart = _telling_keys(table, keys)
    panels = []
    for _, rows in table.groupby(keys, sort=False):
        title = _panel_title((key, rows[key].iloc[0]) for key in told_apart)
        panels.append((title or (style.label(rows[lone].iloc[0]) if lone else ""), rows))
    n_drawn = min(len(panels), limit)
    n_pages = math.ceil(n_drawn / most)
    per_page = math.ceil(n_drawn / n_pages)
    for page in range(n_pages):
        first, is_last = page * per_page, page + 1 == n_pages
        listed = panels[first : None if is_last else first + per_page]
        drawn = listed[: n_drawn - first]
        rows = pd.concat([rows for _, rows in listed])
        yield Page(drawn, rows, page + 1, n_pages, len(listed) - len(drawn))


def _telling_keys(table: pd.DataFrame, keys: list[str]) -> list[str]:
    """The keys worth a place in a panel's title."""
    varying = [key for key in keys if table[key].nunique() > 1 or key == "option"]
    if "problem" in varying and "condition" in keys:
        is_implied = table.groupby("condition")["problem"].nunique().max() == 1
        return [key for key in varying if key != "problem" or not is_implied]
    return varying


def _panel_title(parts: Iterable[tuple[str, object]]) -> str:
    wording = {"problem": "problem {}", "day": "day {}", "option": "P({})"}
    names = {key: wording.get(key, "{}").format(style.label(value, 26)) for key, value in parts}
    where = [names.pop(key) for key in ("condition", "problem", "day") if key in names]
    joint = " " if "option" in names and "phase" not in names else ", "
    lines = [", ".join(where), joint.join(filter(None, names.values()))]
    return (" · " if sum(map(len, lines)) < 24 else "\n").join(filter(None, lines))
