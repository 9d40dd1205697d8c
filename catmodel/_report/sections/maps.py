"""Generalisation over two attributes as heat maps, people's beside each model's."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from catmodel._compare.choices import PREDICTED
from catmodel._compare.maps import LATE_TRAINING, MAP, MOST_OPTIONS, MOST_PEOPLE, N_BINS, Maps
from catmodel._data.columns import ATTRIBUTE_PREFIX
from catmodel._data.rows import PANEL
from catmodel._report import style
from catmodel._report.exhibits import Chart, Page, Section, pages
from catmodel._report.sections import Report, section

EDGES, RGB = ["x_from", "x_to", "y_from", "y_to"], ["red", "green", "blue"]
EMPTY = "#c8c8c8"
# In inches. The last is the side of a person's map.
_LARGEST_MAP, _SMALLEST_MAP, _KEY_HEIGHT, _TILE = 2.0, 0.7, 0.55, 0.7
_LINES_PER_FIGURE, _PEOPLE_PER_FIGURE, _MOST_PEOPLES_LINES = 4, 24, 240
_MOST_TICK_LETTERS = 16


class Palette:
    """A cell has the colour of its likeliest option, the stronger the further that one leads.

    With two options, that is a diverging scale of the second one's probability.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        options = table[[*PANEL, "option"]].drop_duplicates()
        names = options["option"]
        if names.nunique() > MOST_OPTIONS:
            names = "option " + (options.groupby(PANEL).cumcount() + 1).astype(str)
        numbers, distinct = pd.factorize(names)
        self._numbers, self._names = options.assign(hue=numbers), list(distinct)
        self._colours = to_rgba_array([style.colour(at) for at in range(len(distinct))])[:, :3]

    def of_cells(self, rows: pd.DataFrame, models: list[str]) -> pd.DataFrame:
        """A row per cell and `column` of maps, of which people's is 0 and the models' follow."""
        rows = rows.merge(self._numbers)
        rows["column"] = rows["model"].map(models.index) + 1
        people = rows[rows["column"] == 1].assign(column=0, predicted=rows["human"])
        keys = ["line", "column", "trials", "x", "y", *EDGES]
        shares = pd.concat([people, rows]).pivot(index=keys, columns="hue", values="predicted")
        values = shares.fillna(0).to_numpy()
        lead = np.diff(np.sort(values)[:, -2:])
        cells = shares.index.to_frame(index=False)
        cells[RGB] = 1 - lead.clip(0, 1) * (1 - self._colours[shares.columns[values.argmax(1)]])
        return cells

    def of_categories(self, trained: pd.DataFrame) -> pd.DataFrame:
        rows = trained.rename(columns={"category": "option"}).merge(self._numbers)
        return rows.assign(colour=rows["hue"].map(style.colour))

    def draw_key(self, strip: SubFigure) -> style.Legend:
        """Gives what the legend must add."""
        is_pair = len(self._names) == 2
        ends = [style.colour(0), "white", style.colour(1)] if is_pair else ["white", "#444444"]
        share = min(2.2 / style.page_width(), 0.6)
        bar = strip.colorbar(
            ScalarMappable(cmap=LinearSegmentedColormap.from_list("", ends, N=33)),
            cax=strip.add_axes((0.5 - share / 2, 0.42, share, 0.18)),
            orientation="horizontal",
            ticks=[0, 0.5, 1],
        )
        if is_pair:
            bar.ax.set_title(f"P({style.label(self._names[1])})", pad=3)
            return []
        bar.ax.set_title("Lead of the likeliest option", pad=3)
        return [(Patch(color=style.colour(at)), name) for at, name in enumerate(self._names)]


@section(90, "generalisation", needs_choices=True)
def generalisation(report: Report) -> Iterator[Section]:
    if maps := report.choices.maps:
        if report.verdict.is_pooled:  # nobody has a map of their own
            maps = replace(maps, n_people=0)
        yield Section("Generalisation", _charts(maps, report.choices.models, report.who))


def _charts(maps: Maps, models: list[str], who: str) -> Iterator[Chart]:
    palette = Palette(maps.group)
    for page in pages(maps.group, MAP, _LINES_PER_FIGURE):
        page.figure = _group_figure(page, maps, palette, models, who)
        title = f"Generalisation over {_name(maps.space.x)} and {_name(maps.space.y)}"
        yield page.chart("generalisation", title, _caption(maps, who))
    if maps.n_people < 2:
        return
    caption = "The same maps for each participant, on the same axes and in the same colours."
    if maps.n_people > MOST_PEOPLE:
        caption += (
            f" Only the first {MOST_PEOPLE} of {maps.n_people:,} participants are shown, taken "
            "from each condition in turn."
        )
    ends = maps.group.groupby(MAP).agg({name: "min" if "from" in name else "max" for name in EDGES})
    keys = ["participant", *MAP]
    for page in pages(maps.people, keys, _PEOPLE_PER_FIGURE, limit=_MOST_PEOPLES_LINES):
        page.figure = _peoples_figure(page, ends, maps, palette, models)
        yield page.chart("generalisation-people", "Generalisation, one by one", caption)


def _name(column: str) -> str:
    return style.label(column.removeprefix(ATTRIBUTE_PREFIX))


def _caption(maps: Maps, who: str) -> str:
    trials = maps.group["trials"]
    caption = (
        f"What {who} chose at each place, beside each model's probabilities on the same trials. "
        "Each participant counts once. The colour is that of the likeliest option, and fades to "
        "white as the next one draws level. Scattered stimuli are discs or, if there are many, "
        f"are put into {N_BINS} bins on each attribute. Grey places were not shown."
    )
    if (trials == LATE_TRAINING).any():
        caption += " Without a test on enough stimuli, a map is of the second half of training."
    if (trials == PREDICTED).any():
        caption += (
            " Where responses were excluded or unscored, the models' maps are marked as "
            "predictions."
        )
    return caption


def _lines(page: Page, palette: Palette, models: list[str]) -> list[tuple[str, pd.DataFrame]]:
    """For each line of maps, its title and its coloured cells."""
    rows = pd.concat([cells.assign(line=at) for at, (_, cells) in enumerate(page.panels)])
    lines, by_line = [], palette.of_cells(rows, models).groupby("line")
    for (title, _), (_, cells) in zip(page.panels, by_line, strict=True):
        is_predicted = cells["trials"] == PREDICTED
        # Where a whole map is a prediction, its title says so.
        is_crossed = is_predicted & (cells["column"] > 0) & (not is_predicted.all())
        one_line = title.replace("\n", ", ").replace(" · ", ", ")
        lines.append((one_line, cells.assign(is_crossed=is_crossed)))
    return lines


def _frame(width: float, heights: list[float]) -> tuple[Figure, SubFigure, list[SubFigure]]:
    """A figure, the strip for its key, and a part of each height."""
    heights = [_KEY_HEIGHT * style.text_scale(), *heights]
    figure = Figure((width, sum(heights) + 0.6 * style.text_scale()), layout="constrained")
    key, *parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for part in (key, *parts):
        part.set_facecolor("none")
    return figure, key, parts


def _group_figure(page: Page, maps: Maps, palette: Palette, models: list[str], who: str) -> Figure:
    names, room, scale = [who, *models], style.page_width() - 0.6, style.text_scale()
    n_rows = math.ceil(len(names) / max(min(room // (_SMALLEST_MAP * scale), 6), 1))
    n_columns = math.ceil(len(names) / n_rows)
    side = min(room / n_columns, _LARGEST_MAP + 0.3)
    heights = [n_rows * (side + 0.3 * scale) + 0.35 * scale] * len(page.panels)
    figure, key, parts = _frame(n_columns * side + 0.6, heights)
    legend, marks = palette.draw_key(key), []
    lines = _lines(page, palette, models)
    for part, (title, cells), (_, rows) in zip(parts, lines, page.panels, strict=True):
        kinds = set(cells["trials"])
        kind = kinds.pop() if len(kinds) == 1 else "test trials"
        part.suptitle(
            f"{title}: {kind}" if title else kind.capitalize(), size="medium", weight="bold"
        )
        trained = palette.of_categories(maps.trained.merge(rows[[*PANEL, "slice"]].head(1)))
        trained = trained.head(0) if kind == LATE_TRAINING else trained
        for at, of_map in cells.groupby("column"):
            column = int(str(at))
            panel = part.add_subplot(n_rows, n_columns, column + 1)
            _draw_cells(panel, of_map, side)
            if len(trained):
                dot = {"s": min(5 * side**2, 16), "linewidths": 0.5, "edgecolors": "black"}
                panel.scatter(trained["x"], trained["y"], c=trained["colour"], marker="D", **dot)  # type: ignore[arg-type]
                marks = [_mark("training stimulus", "D")]
            panel.set_title(style.label(names[column], 24))
            _set_axes(panel, of_map, maps)
            panel.tick_params(labelleft=column % n_columns == 0, labelsize="small", length=2)
    legend += marks + _cross_legend(lines)
    style.finish(figure, _name(maps.space.x), _name(maps.space.y), legend)
    return figure


def _mark(name: str, marker: str) -> tuple[Artist, str]:
    return style.key(name, ls="", marker=marker, ms=4, mew=0.7, mfc="none", color="black")


def _cross_legend(lines: list[tuple[str, pd.DataFrame]]) -> style.Legend:
    is_used = any(cells["is_crossed"].any() for _, cells in lines)
    return [_mark("prediction, not fitted", "x")] if is_used else []


def _set_axes(panel: Axes, cells: pd.DataFrame, maps: Maps) -> None:
    has_points = (cells["x_from"] == cells["x_to"]).all()
    panel.set_facecolor("white" if has_points else EMPTY)
    panel.margins(0.08 if has_points else 0)
    panel.set_box_aspect(1)
    panel.spines[:].set_visible(True)
    for axis, name, column in [(panel.xaxis, "x", maps.space.x), (panel.yaxis, "y", maps.space.y)]:
        levels = np.unique(cells[name])
        if names := maps.space.names.get(column):
            axis.set_ticks(levels, [style.label(names[int(level)], 12) for level in levels])
        elif sum(map(len, numbers := [f"{level:g}" for level in levels])) <= _MOST_TICK_LETTERS:
            axis.set_ticks(levels, numbers)
        else:
            panel.locator_params(name, nbins=4)  # type: ignore[arg-type]


def _draw_cells(panel: Axes, cells: pd.DataFrame, side: float) -> None:
    """`side` is that of one map, in inches."""
    is_point, is_many = cells["x_from"] == cells["x_to"], len(cells) > style.MOST_VECTOR_POINTS
    if len(boxes := cells[~is_point]):
        x = boxes[["x_from", "x_to", "x_to", "x_from"]].to_numpy()
        y = boxes[["y_from", "y_from", "y_to", "y_to"]].to_numpy()
        corners, colours = list(np.dstack([x, y])), boxes[RGB].to_numpy()
        patches = PolyCollection(corners, fc=colours, ec=colours, lw=0.2, rasterized=is_many)
        panel.add_collection(patches)
        panel.autoscale_view()
    if len(points := cells[is_point]):
        area, colours = (5 * side) ** 2, points[RGB].to_numpy()
        panel.scatter(
            points["x"], points["y"], area, colours, ec="#555555", lw=0.3, rasterized=is_many
        )
    if len(crossed := cells[cells["is_crossed"]]):
        panel.plot(crossed["x"], crossed["y"], "x", color="black", ms=1 + side, mew=0.5)


def _peoples_figure(
    page: Page, ends: pd.DataFrame, maps: Maps, palette: Palette, models: list[str]
) -> Figure:
    """All in one panel, measured in inches. A panel for each map would take seconds to draw."""
    names, width, scale = ["responses", *models], style.page_width(), style.text_scale()
    lines, gap, tile = _lines(page, palette, models), 0.2, _TILE * style.page_scale()
    n_across = min(max(round((width - 0.4) / (len(names) * tile + gap)), 1), len(lines))
    step = min((width - 0.4 - gap * (n_across - 1)) / n_across / len(names), 1.5 * tile)
    side, block = 0.93 * step, len(names) * step + gap
    letters = int(step / (0.062 * scale))
    is_upright = max(map(len, names)) <= letters
    names = [style.label(name, max(letters, 16)) for name in names]
    header = 0.17 * scale if is_upright else 0.062 * scale * max(map(len, names))
    line_height = side + 0.33 * scale
    height = header + line_height * math.ceil(len(lines) / n_across)
    figure, key, [sheet] = _frame(min(n_across * block + 0.6, width), [height + 0.2 * scale])
    if all_predicted := (page.table["trials"] == PREDICTED).all():
        sheet.suptitle(PREDICTED.capitalize(), size="medium", weight="bold")
    legend, panel, tiles = palette.draw_key(key), sheet.add_subplot(), []
    for at, ((title, cells), (_, rows)) in enumerate(zip(lines, page.panels, strict=True)):
        left, bottom = at % n_across * block, -line_height * (at // n_across + 1)
        map_ends = ends.loc[tuple(rows[MAP].iloc[0])]
        tiles.append(_tiles(cells, map_ends, left + step * cells["column"], bottom, side))
        if not all_predicted and (cells["trials"] == PREDICTED).all():
            title += " (predicted)"
        title = style.wrapped(title, letters * len(names), most_lines=2)
        panel.text(left, bottom + side + 0.03, title, size="small", va="bottom", in_layout=False)
        for column, name in enumerate(names if at < n_across else ()):
            place, turn = left + step * column + side / 2, 0 if is_upright else 90
            panel.text(place, 0, name, size="small", ha="center", va="bottom", rotation=turn)
    cells = pd.concat(tiles)
    squares = cells.drop_duplicates(["left", "bottom"])
    square = side * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    corners = squares[["left", "bottom"]].to_numpy()[:, None] + square
    grounds = np.where(squares["x_from"] == squares["x_to"], "white", EMPTY)
    panel.add_collection(PolyCollection(list(corners), fc=grounds, lw=0))
    _draw_cells(panel, cells, side)
    panel.add_collection(PolyCollection(list(corners), fc="none", ec=style.PEOPLE, lw=0.4))
    panel.set(xlim=(-0.02, n_across * block - gap), ylim=(header - height - 0.02, header))
    panel.set_aspect("equal")
    panel.set_axis_off()
    style.finish(figure, _name(maps.space.x), _name(maps.space.y), legend + _cross_legend(lines))
    return figure


def _tiles(
    cells: pd.DataFrame,
    ends: "pd.Series[float]",
    left: "pd.Series[float]",
    bottom: float,
    side: float,
) -> pd.DataFrame:
    """The cells, moved into squares of that `side`."""
    margin, moved = 0.08 if (cells["x_from"] == cells["x_to"]).all() else 0, {}
    for axis, start in [("x", left), ("y", pd.Series(bottom, index=left.index))]:
        low, span = ends[f"{axis}_from"], ends[f"{axis}_to"] - ends[f"{axis}_from"] or 1
        for name in (axis, f"{axis}_from", f"{axis}_to"):
            moved[name] = start + side * (margin + (1 - 2 * margin) * (cells[name] - low) / span)
    return cells.assign(**moved, left=left, bottom=bottom)
