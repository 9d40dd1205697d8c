"""What the figures have in common."""

import math
import os
import textwrap
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import font_manager, get_cachedir, get_data_path, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

Look = dict[str, Any]
Legend = list[tuple[Artist, str]]

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and four of Tol's.
COLOURS = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #882255 #999933 #332288 #777777".split()
PEOPLE, FAINT, BAND = "#222222", "#999999", "#dddddd"
PEOPLES_CURVE: Look = {"color": PEOPLE, "marker": "o", "ms": 3, "lw": 0.9}
MARKERS = "osD^vPX*<>"
DASHES = ["-", (0, (4, 2)), (0, (1.2, 1.2)), (0, (5, 1.5, 1, 1.5))]
# The report's, in inches and points. A figure for a paper has its own.
WIDTH, FONT_SIZE = 9.6, 8.5
# More points than this are embedded as an image, which keeps the report small.
MOST_VECTOR_POINTS, MOST_VECTOR_FITS = 1500, 300
DOUBTFUL = "on a bound or not identified"
_LOG_AXIS_RATIO = 20
# On a narrower page, a panel keeps at least this much of its width and height.
_LEAST_SHARE = 0.62

_LATIN = "".join(map(chr, range(32, 256))) + "−–…·×²Δ“”"
_FALLBACK_FONTS = ["Noto Sans CJK JP", "Microsoft YaHei", "Hiragino Sans", "Arial Unicode MS"]


@cache
def _small_font() -> str:
    """Name a copy of DejaVu Sans with the Latin letters alone, which is kept in matplotlib's cache.

    Embedding the whole font takes longer than drawing a figure. Other letters still come from it.
    """
    name = "DejaVu Sans Latin"
    for face, weight in [("DejaVuSans", 400), ("DejaVuSans-Bold", 700)]:
        path = Path(get_cachedir(), f"catmodel-{face}-Latin.ttf")
        if not path.exists():
            from fontTools.subset import Options, Subsetter  # slow to import
            from fontTools.ttLib import TTFont

            font = TTFont(Path(get_data_path(), f"fonts/ttf/{face}.ttf"), recalcTimestamp=False)
            # The table "kern" spaces the letters as GPOS does, and is far quicker to embed.
            dropped = ["FFTM", "MATH", "GDEF", "GPOS"]
            subsetter = Subsetter(Options(drop_tables=dropped, notdef_outline=True))
            subsetter.populate(text=_LATIN)
            subsetter.subset(font)
            font.save(draft := path.with_suffix(f".{os.getpid()}"))
            draft.replace(path)
        entry = font_manager.FontEntry(str(path), name=name, weight=weight, size="scalable")
        font_manager.fontManager.ttflist.insert(0, entry)
    return name


def settings(width: float = WIDTH, font: str = "", size: float = FONT_SIZE) -> dict[Any, Any]:
    installed = set(font_manager.get_font_names())
    fallbacks = [name for name in _FALLBACK_FONTS if name in installed]
    larger = 1 if width >= WIDTH else 0
    return {
        "text.parse_math": False,  # a name such as $x$ is a name
        "font.family": [font or _small_font(), "sans-serif", *fallbacks],
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": size,
        "figure.figsize": (width, width / 2),
        "axes.titlesize": size + 0.5 * larger,
        "axes.titley": 1.0,  # or every drawing measures each panel to place its title
        "figure.labelsize": size + larger,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "legend.fontsize": size + 0.5 * larger,
        "figure.constrained_layout.hspace": 0.06,
        "svg.fonttype": "none",
        "svg.hashsalt": "catmodel",
        "pdf.fonttype": 42,  # journals ask for embedded TrueType
        "savefig.dpi": 200,
    }


def page_width() -> float:
    """The most that a figure has under the present `settings`, in inches."""
    return float(rcParams["figure.figsize"][0])


def text_scale() -> float:
    return float(rcParams["font.size"] / FONT_SIZE)


def page_scale() -> float:
    """The size of a panel, against that in the report."""
    return min(max(page_width() / WIDTH, _LEAST_SHARE), 1) * max(text_scale(), 1)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def line_style(index: int) -> Look:
    """Dashes keep a line visible under an identical one."""
    return {"color": colour(index), "linestyle": DASHES[index % len(DASHES)], "linewidth": 1.7}


def point_style(index: int) -> Look:
    return {"color": colour(index), "marker": marker(index), "ls": ""}


def key(name: str, **look: Any) -> tuple[Artist, str]:
    """An entry of a legend."""
    return Line2D([], [], **look), name


def marker_legend(names: Iterable[str]) -> Legend:
    return [key(name, ms=4.5, **point_style(at)) for at, name in enumerate(names)]


def draw_band(panel: Axes, x: Any, low: Any, high: Any, shade: str, alpha: float = 0.3) -> None:
    if len(x) == 1:
        panel.vlines(x, low, high, color=shade, alpha=alpha, lw=10)
    panel.fill_between(x, low, high, color=shade, alpha=alpha, lw=0)


def draw_fits(
    panel: Axes, x: Any, y: Any, is_doubtful: Any, shade: str, axis: str, **look: Any
) -> None:
    """A point for each fit, which is hollow where its estimate is doubtful.

    Estimates beyond the limits that `fit_axis` gave to `axis` are arrows at its ends.
    """
    low, high = panel.get_xlim() if axis == "x" else panel.get_ylim()
    points, is_doubtful = {"x": np.asarray(x), "y": np.asarray(y)}, np.asarray(is_doubtful)
    side = np.sign(points[axis] - np.clip(points[axis], low, high))
    points[axis], (down, up) = np.clip(points[axis], low, high), "<>" if axis == "x" else "v^"
    look |= {"color": shade, "mew": 0.6, "alpha": 0.6, "clip_on": False, "in_layout": False}
    arrow: Look = {"mfc": "white", "ms": 5, "mew": 0.9, "alpha": 1, "zorder": 3}
    for which, shape, changes in [
        ((side == 0) & ~is_doubtful, "o", {}),
        ((side == 0) & is_doubtful, "o", {"mfc": "none"}),
        (side < 0, down, arrow),
        (side > 0, up, arrow),
    ]:
        if which.any():
            panel.plot(points["x"][which], points["y"][which], shape, **look | changes)


def doubtful_legend(is_doubtful: Any) -> Legend:
    look: Look = {"color": FAINT, "ls": "", "ms": 4.5, "mfc": "none"}
    keys = [key(DOUBTFUL, marker="o", **look), key("the same, off the axis", marker=">", **look)]
    return keys if is_doubtful.any() else []


def fit_axis(panel: Axes, axis: Literal["x", "y"], values: Any, is_doubtful: Any) -> bool:
    """Make it span the values that are not doubtful, if there are any. Say if it is logarithmic."""
    values = np.asarray(values if np.all(is_doubtful) else values[~is_doubtful], dtype=float)
    ends = np.array([np.nanmin(values), np.nanmax(values)])
    panel.update_datalim(np.c_[ends, ends], updatex=axis == "x", updatey=axis == "y")
    if is_wide := bool(0 < _LOG_AXIS_RATIO * ends[0] < ends[1]):
        use_logs(panel, axis)
    else:
        panel.locator_params(axis, nbins=4)
    panel.set(**{f"{axis}margin": 0.08})
    panel.set(**{f"{axis}lim": panel.get_xlim() if axis == "x" else panel.get_ylim()})
    return is_wide


def mark_as_simulated(figure: Figure) -> None:
    size = min(8, rcParams["font.size"])
    inset = figure.transFigure + ScaledTranslation(-0.04, 0.03, figure.dpi_scale_trans)
    figure.text(
        1, 0, "SIMULATED DATA", ha="right", va="bottom", color="#b00020", size=size, transform=inset
    )


def wrapped(text: str, letters: int, most_lines: int | None = None) -> str:
    return textwrap.fill(text, max(letters, 4), max_lines=most_lines, placeholder="…")


def label(text: object, most: int = 34) -> str:
    """A user's name, printable and short enough for a figure."""
    name = "".join(character if character.isprintable() else " " for character in str(text))
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def panel_grid(
    n_panels: int, height: float, *, most_columns: int = 4, narrowest: float | None = None
) -> tuple[Figure, list[Axes]]:
    """The fullest grid of up to `most_columns` columns, each `height` inches high in the report.

    A narrower page gets fewer columns, so that none is under `narrowest` inches. Panels that
    ask for a row each get the report's full width.
    """
    width = page_width()
    narrowest = (narrowest or _LEAST_SHARE * WIDTH / most_columns) * text_scale()
    n_rows = math.ceil(n_panels / max(min(most_columns, width // narrowest), 1))
    n_columns = math.ceil(n_panels / n_rows)
    height *= page_scale()
    if n_panels == 1:
        height *= 1.35
    width = WIDTH if most_columns == 1 else min(width, WIDTH if n_columns > 1 else 0.7 * WIDTH)
    figure = Figure((width, n_rows * height + 0.7), layout="constrained")
    return figure, [figure.add_subplot(n_rows, n_columns, at + 1) for at in range(n_panels)]


def columns_for(values: pd.DataFrame, name: str = "parameter") -> int:
    """A row of panels for each model, where they all have the same few parameters."""
    counts = values.groupby("model")[name].nunique()
    return int(counts.iloc[0]) if counts.nunique() == 1 and 1 < counts.iloc[0] < 4 else 4


def use_logs(panel: Axes, axis: Literal["x", "y"]) -> None:
    panel.set(**{f"{axis}scale": "log"})
    ticked = panel.xaxis if axis == "x" else panel.yaxis
    low, high = ticked.get_data_interval()
    ticked.set_major_locator(
        LogLocator(numticks=4 if axis == "x" else 5, subs=[1] if high > 60 * low else [1, 2, 5])
    )
    ticked.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ticked.set_minor_locator(NullLocator())


def over_trials(
    panel: Axes, trials: Any, n_people: Any, last: float, ends: tuple[float, float]
) -> None:
    """Set up the axes that curves share, and count along the bottom the people who remain.

    `last` is the last trial of any curve, and `ends` are the lowest and highest value of any.
    """
    low, high = ends
    panel.set(xlim=(0, 1.02 * last + 0.5), ylim=(low - 0.13 * (high - low), high))
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    panel.set_yticks(ticks[(ticks > low - 1e-9) & (ticks < high + 1e-9)])
    remaining = np.maximum.accumulate(np.asarray(n_people, dtype=int)[::-1])[::-1]
    # The width of a digit, in trials.
    inches = panel.get_position().width * min(
        panel.figure.bbox.width / panel.figure.dpi, page_width()
    )
    digit = 0.07 * max(text_scale(), 1) * last / inches
    counts = [(0.01 * last, f"n = {remaining[0]:,}")]
    start, end, before = digit * (len(counts[0][1]) + 1), np.inf, remaining[0]
    # From the right, so that the last count always has its place.
    for trial, n in zip(np.asarray(trials)[::-1], remaining[::-1], strict=True):
        width = digit * len(text := f"{n:,}")
        left = trial - width / 2 if counts[1:] else max(trial - width / 2, start)
        if n not in (before, remaining[0]) and start <= left < end - width - digit:
            counts.append((left, text))
            end, before = left, n
    look: Look = {"size": 6.5 * max(text_scale(), 1), "color": "#555555", "in_layout": False}
    for left, text in counts:
        panel.text(left, 0.025, text, transform=panel.get_xaxis_transform(), **look)


def label_outer(figure: Figure) -> None:
    """Where panels have the same axes, only those on the left and at the bottom need numbers."""
    n_columns = figure.axes[0].get_gridspec().ncols  # type: ignore[union-attr]
    for at, panel in enumerate(figure.axes):
        is_lowest = at + n_columns >= len(figure.axes)
        panel.tick_params(labelleft=at % n_columns == 0, labelbottom=is_lowest)


def tick_stimuli(panel: Axes, places: Any, stimuli: Iterable[str], most_letters: int) -> None:
    names = [label(name, most_letters) for name in stimuli]
    panel.set_xticks(places, names, size="small", rotation=upright_if(max(map(len, names)) > 2))


def upright_if(is_crowded: bool) -> int:
    """The rotation of an axis's names, in degrees."""
    return 90 if is_crowded else 0


def finish(figure: Figure, x: str, y: str, legend: Sequence[tuple[Artist, str]] = ()) -> None:
    if x:
        figure.supxlabel(x)
    if y:
        figure.supylabel(y)
    if legend:
        names = [label(name) for _, name in legend]
        room = min(figure.get_figwidth(), page_width()) / text_scale()
        per_row = _legend_columns(names, room * 12)
        handles = [handle for handle, _ in legend]
        figure.legend(handles, names, loc="outside upper center", ncols=per_row)
        further_rows = math.ceil(len(names) / per_row) - 1
        figure.set_figheight(figure.get_figheight() + 0.18 * text_scale() * further_rows)


def _legend_columns(names: list[str], letters: float) -> int:
    """The fewest rows that fit in a width of so many letters. A legend fills column by column."""
    for n_rows in range(1, len(names)):
        columns = np.array_split(list(map(len, names)), math.ceil(len(names) / n_rows))
        if sum(column.max() + 7 for column in columns) <= letters:
            return len(columns)
    return 1
