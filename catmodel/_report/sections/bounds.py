"""Decision bounds: who uses which strategy, and each person's bound over their responses."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from catmodel._arrays import Floats
from catmodel._compare.estimates import (
    DrawnBound,
    bound_labels,
    drawn_bounds,
    strategies,
    strategy_counts,
)
from catmodel._compare.verdict import BY_BIC
from catmodel._data.columns import ATTRIBUTE_PREFIX, RUN
from catmodel._estimate.selection import BARE_MENTION
from catmodel._report import style
from catmodel._report.exhibits import Chart, Exhibits, Section, Table, if_filled, pages, texts
from catmodel._report.sections import Report, section
from catmodel._results.plan import EACH_BLOCK, SHARED_BY
from catmodel._results.results import Results
from catmodel._words import count, in_name_order, listing, sorted_names

_HATCHES = ["", "///", "..."]
_MOST_COLUMNS, _MOST_ROWS, _MOST_PAGES = 5, 6, 12
_SIDE, _JITTER = 1.75, 0.015
_ORDER = "Responses, in order"


@section(60, "strategies", "bounds", needs_choices=True)
def decision_bounds(report: Report) -> Iterator[Section]:
    results = report.results
    if not bound_labels(results) or (best := strategies(results)).empty:
        return
    text, is_individual = [], "participant" in SHARED_BY[results.manifest.plan.by]
    if is_counted := is_individual and best["bic_lead"].notna().all():
        n_close = (best["bic_lead"] < BARE_MENTION).sum()
        text.append(
            "A person's strategy is the model with the lowest BIC for their responses. If it leads "
            f"by less than {BARE_MENTION}, another is about as likely, and that is so in "
            f"{n_close:,} of {count(len(best), 'case')}. A bound describes where the "
            "responses change, and other processes can give the same pattern. To see how often "
            "these models are mistaken for each other, run catmodel recover on these results."
        )
    if is_counted and report.verdict.source != BY_BIC:
        text.append(
            "The conclusion goes by predictive evidence instead. That can leave a simple bound "
            "level with a general one, which learns from the other people to act like it."
        )
    is_drawn = not any(entry.stimuli for entry in results.manifest.plan.models)
    if not is_drawn:
        text.append("The bounds are not drawn, since the stimuli have several representations.")
    elif not (is_drawn := len(results.trials.metadata.attributes) <= 2):
        text.append("The bounds are not drawn, since the stimuli have more than two attributes.")
    split = [label for label in bound_labels(results) if results.manifest.models[label].per]
    if is_drawn and split:
        text.append(
            f"The bounds of {listing(split)} are not drawn, since --per gives a fit several. To "
            "see one for each block, fit with --by block."
        )
    single = best[~best["bound"].isin(split)]
    exhibits = itertools.chain(
        _counts(results, best) if is_counted else (),
        _bound_charts(results, single) if is_drawn and len(single) else (),
    )
    yield Section("Decision bounds", exhibits, text=text)


def _counts(results: Results, best: pd.DataFrame) -> Exhibits:
    counts = strategy_counts(results, best)
    names = [name.removeprefix("n_") for name in counts.columns if name.startswith("n_")]
    yield from _count_charts(counts, names, best)
    columns = if_filled(counts, "condition")
    columns |= texts("problem") if counts["problem"].nunique() > 1 else {}
    columns |= {"block": ("Block", "d")} if "block" in counts else {}
    yield Table(
        "strategy-counts",
        "Participants by strategy",
        "A model that is nobody's strategy has no column.",
        counts,
        columns | {f"n_{name}": (name, ",") for name in names},
    )


def _count_charts(counts: pd.DataFrame, names: list[str], best: pd.DataFrame) -> Iterator[Chart]:
    looks: dict[str, style.Look] = {
        name: {"facecolor": style.colour(at), "hatch": _HATCHES[at // len(style.COLOURS) % 3]}
        for at, name in enumerate(names)
    }
    by_block = "block" in counts
    for page in pages(counts, ["condition", "problem"]):
        for panel, rows in page.grid(2.4):
            below = np.zeros(len(rows))
            for at, name in enumerate(names):
                x, n = rows["block"] if by_block else at, rows[f"n_{name}"].to_numpy()
                panel.bar(x, n, bottom=below, edgecolor="white", **looks[name])
                if by_block:
                    below = below + n
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            panel.yaxis.set_major_locator(MaxNLocator(integer=True))
            if not by_block:
                panel.set_xticks([])
        top = max(panel.get_ylim()[1] for panel in page.figure.axes)
        for panel in page.figure.axes:
            panel.set_ylim(0, top)
        legend = [(Patch(edgecolor="white", **looks[name]), name) for name in names]
        style.finish(page.figure, "Block" if by_block else "Strategy", "Participants", legend)
        caption = "How many participants have each strategy. The CSV file names them."
        whose = page.table[["condition", "problem"]].drop_duplicates().merge(best)
        chart = page.chart("strategies", "Strategies", caption)
        yield replace(chart, table=whose.drop(columns=["bound", "fit"]))


def _bound_charts(results: Results, best: pd.DataFrame) -> Iterator[Chart]:
    """`best` has the rows of `strategies`. The stimuli have one attribute or two."""
    laid_out = _laid_out(best, by_block=results.manifest.plan.by == EACH_BLOCK)
    # Every condition gets its first page before any gets a second.
    keys = laid_out[["condition", "page"]]
    drawn = keys.drop_duplicates().sort_values("page", kind="stable")[:_MOST_PAGES]
    shown = laid_out[pd.MultiIndex.from_frame(keys).isin(pd.MultiIndex.from_frame(drawn))]
    bounds, names = drawn_bounds(results, shown), list(results.trials.metadata.attributes)
    groups = shown.groupby(["condition", "page"], sort=False)
    for number, (_, rows) in enumerate(groups, start=1):
        on_page = list(itertools.islice(bounds, len(rows)))
        figure, table = _page(rows, on_page, names, has_problems=best["problem"].nunique() > 1)
        caption = (
            "Each point is a fitted response, moved a little where stimuli repeat. The line is the "
            "best-fitting bound, on which the likeliest option changes. It is dashed where the "
            "person's strategy is a model that is no bound."
        )
        if number == groups.ngroups and len(shown) < len(best):
            caption += f" {len(best) - len(shown):,} more panels are not drawn."
        title = ", ".join(filter(None, ["Bounds and responses", rows["condition"].iloc[0]]))
        yield Chart("bounds", title, caption, figure, table).numbered(number, groups.ngroups)


def _laid_out(best: pd.DataFrame, *, by_block: bool) -> pd.DataFrame:
    """With each panel's page, row and column. By block, each run starts a row."""
    best = in_name_order(best.reset_index(names="place"), ["condition", *RUN]).set_index("place")
    within = best.groupby(["condition", *RUN] if by_block else ["condition"], sort=False).cumcount()
    line = (within % _MOST_COLUMNS == 0).groupby(best["condition"]).cumsum() - 1
    return best.assign(
        page=line // _MOST_ROWS, row=line % _MOST_ROWS, column=within % _MOST_COLUMNS
    )


def _page(
    rows: pd.DataFrame, bounds: Sequence[DrawnBound], names: Sequence[str], *, has_problems: bool
) -> tuple[Figure, pd.DataFrame]:
    n_rows, n_columns = rows["row"].max() + 1, rows["column"].max() + 1
    side = _SIDE if n_columns > 2 else 1.6 * _SIDE
    figure = Figure(
        (max(n_columns * side + 0.8, 4.5), n_rows * (side + 0.2) + 1), layout="constrained"
    )
    options = sorted_names(option for bound in bounds for option in bound.responses)
    looks = {option: style.point_style(at) | {"mew": 0} for at, option in enumerate(options)}
    taken, tables = set(zip(rows["row"], rows["column"], strict=True)), []
    columns = [ATTRIBUTE_PREFIX + name for name in names]
    for row, bound in zip(rows.to_dict("records"), bounds, strict=True):
        panel = figure.add_subplot(n_rows, n_columns, row["row"] * n_columns + row["column"] + 1)
        lines = _draw(panel, bound, looks, is_best=row["model"] == row["bound"])
        panel.set_title(_title(row, has_problems=has_problems), size=7.5)
        is_lowest = (row["row"] + 1, row["column"]) not in taken
        panel.tick_params(labelsize=7, labelleft=row["column"] == 0, labelbottom=is_lowest)
        whose = {key: row[key] for key in [*RUN, "condition", "block", "bound"] if key in row}
        points = pd.DataFrame(bound.stimuli, columns=columns)
        parts = [points.assign(line=0, response=bound.responses)]
        for at, line in enumerate(lines, start=1):
            corners = pd.DataFrame(line[:, : len(names)], columns=columns).drop_duplicates()
            parts.append(corners.assign(line=at, response=""))
        tables.append(pd.concat(parts).assign(**whose)[[*whose, *columns, "response", "line"]])
    legend = [style.key(f"answered {option}", ms=5, **look) for option, look in looks.items()]
    x, y, *_ = *map(style.label, names), _ORDER
    style.finish(figure, x, y, [*legend, style.key("bound", color=style.PEOPLE)])
    return figure, pd.concat(tables, ignore_index=True)


def _title(row: Mapping[Any, Any], *, has_problems: bool) -> str:
    whose = [style.label(row["participant"] or "everyone", 14)]
    if has_problems:
        whose.append(f"problem {style.label(row['problem'], 8)}")
    if "block" in row:
        whose.append(f"block {row['block']}")
    return f"{', '.join(whose)}\n{style.label(row['strategy'], 26)}"


def _draw(
    panel: Axes, bound: DrawnBound, looks: Mapping[str, style.Look], *, is_best: bool
) -> list[Floats]:
    """Gives the lines of the bound. With one attribute, the responses are spread out by order."""
    points, axes, logs = bound.stimuli, list(bound.axes), bound.log_probabilities
    if len(axes) == 1:
        points = np.column_stack([points, np.linspace(0.03, 0.97, len(points))])
        axes, logs = [*axes, np.array([0.0, 1.0])], np.stack([logs, logs], axis=1)
    elif 2 * len(np.unique(points, axis=0)) <= len(points):
        widths = np.ptp(axes, axis=1)
        points = points + np.random.default_rng(0).normal(0, _JITTER * widths, points.shape)
    responses, size = np.array(bound.responses), 3.2 if len(points) < 200 else 2.2
    for option, look in looks.items():
        panel.plot(*points[responses == option].T, ms=size, alpha=0.8, rasterized=True, **look)
    lines, likeliest, dashes = [], logs.argmax(axis=-1), "solid" if is_best else "dashed"
    for pair in itertools.combinations(np.unique(likeliest), 2):
        log_odds = np.where(np.isin(likeliest, pair), np.diff(logs[..., pair])[..., 0], np.nan)
        drawn = panel.contour(*axes, log_odds.T, [0], colors=style.PEOPLE, linestyles=dashes)
        lines += [np.asarray(line) for line in drawn.allsegs[0] if len(line)]
    panel.set(xlim=axes[0][[0, -1]], ylim=axes[1][[0, -1]])
    panel.xaxis.set_major_locator(MaxNLocator(3))
    panel.yaxis.set_major_locator(MaxNLocator(3))
    if len(bound.axes) == 1:
        panel.set_yticks([])
    return lines
