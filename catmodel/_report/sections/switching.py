"""Switching models: which member was in charge of each person's trials, and the moves between."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from catmodel._data.columns import RUN
from catmodel._report import style
from catmodel._report.exhibits import Chart, Exhibits, Section, Table, if_filled, pages
from catmodel._report.sections import Report, section
from catmodel._words import in_name_order

_STRIPS_PER_FIGURE, _MOST_FIGURES = 40, 6
_STRIP, _INCHES_PER_STRIP = 0.85, 0.26
_WHERE = ["condition", "phase"]


@section(59, "courses", "switches")
def switching(report: Report) -> Iterator[Section]:
    results = report.results
    labels = [] if results.courses.empty else list(results.courses["model"].unique())
    for number, label in enumerate(labels, start=1):
        members, suffix = results.manifest.models[label].members, f"-{number}" if labels[1:] else ""
        courses, switches = (
            in_name_order(table[table["model"] == label], ["condition"])
            for table in (results.courses, results.switches)
        )
        text = (
            "Each probability comes from all of that person's responses, later ones too, at their "
            "own estimates. It says which of these models fits a stretch best, and none may fit it "
            "well. Where two of them answer alike, the probability is shared between them."
        )
        colours = {name: style.colour(at) for at, name in enumerate(members)}
        if colours.keys() <= report.colours.keys():  # each was also fitted alone
            colours = {name: report.colours[name] for name in members}
        exhibits = itertools.chain(
            _course_charts(courses, colours, suffix),
            _shares(courses, members, suffix),
            _switch_charts(switches, members, suffix),
        )
        yield Section(f"Switching in {label}", exhibits, text=[text])


def _course_charts(courses: pd.DataFrame, colours: dict[str, str], suffix: str) -> Iterator[Chart]:
    """There is a strip for each run and question, and a panel for each condition."""
    courses = in_name_order(courses, ["condition", *RUN, "question"])
    strip = courses.groupby([*RUN, "question"], sort=False).ngroup()
    n_strips, n_shown = strip.max() + 1, _STRIPS_PER_FIGURE * _MOST_FIGURES
    by_page = courses[strip < n_shown].groupby(strip // _STRIPS_PER_FIGURE)
    people = courses.groupby("participant")
    named_by = [key for key in ("problem", "question") if people[key].nunique().max() > 1]
    legend = [(Patch(color=colour), member) for member, colour in colours.items()]
    for number, (_, page) in enumerate(by_page, start=1):
        conditions = page.groupby("condition", sort=False)
        sizes = [strip[rows.index].nunique() for _, rows in conditions]
        height = _INCHES_PER_STRIP * sum(sizes) + 0.65 * len(sizes) + 0.7
        figure = Figure((style.page_width(), height), layout="constrained")
        panels = figure.subplots(len(sizes), sharex=True, height_ratios=sizes, squeeze=False)
        for panel, (condition, rows) in zip(panels[:, 0], conditions, strict=True):
            _draw_strips(panel, rows, list(colours.values()), ["participant", *named_by])
            panel.set_title(style.label(condition), loc="left", weight="bold", pad=14)
        style.finish(figure, "Trial", "Participant", legend)
        caption = (
            "Each strip is one person's run. On each trial, a colour's height is the probability "
            "that its model was in charge. A black line marks the start of a phase."
        )
        if number == by_page.ngroups and n_strips > n_shown:
            caption += f" {n_strips - n_shown:,} more are not drawn; courses.csv has them."
        chart = Chart(f"courses{suffix}", "Each person's course", caption, figure, page)
        yield chart.numbered(number, by_page.ngroups)


def _draw_strips(panel: Axes, rows: pd.DataFrame, colours: list[str], named_by: list[str]) -> None:
    names, n_members = [], len(colours)
    for at, (_, strip) in enumerate(rows.groupby([*RUN, "question"], sort=False)):
        trials = strip[::n_members]
        edges = np.append(trials["trial"] - 0.5, trials["trial"].iloc[-1] + 0.5)
        heights = _STRIP * strip["probability"].to_numpy().reshape(-1, n_members)
        low = np.full(len(edges), -at - _STRIP / 2)
        for colour, height in zip(colours, heights.T, strict=True):
            high = low + np.append(height, height[-1])
            panel.fill_between(edges, low, high, step="post", color=colour, lw=0, rasterized=True)
            low = high
        starts = np.flatnonzero(trials["phase"] != trials["phase"].shift())
        panel.vlines(edges[starts[1:]], -at - 0.5, -at + 0.5, color=style.PEOPLE, lw=0.9)
        names.append(", ".join(style.label(trials[key].iloc[0], 14) for key in named_by))
        if at == 0:
            _name_phases(panel, edges[[*starts, -1]], trials["phase"].iloc[starts])
    panel.set_yticks(-np.arange(len(names)), names)
    panel.set(ylim=(0.5 - len(names), 0.5), xmargin=0)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)


def _name_phases(panel: Axes, edges: np.ndarray, phases: "pd.Series[str]") -> None:
    """They are named above the first strip, where they are wide enough."""
    for phase, (start, end) in zip(phases, itertools.pairwise(edges), strict=True):
        if (letters := int(90 * (end - start) / (edges[-1] - edges[0]))) >= 4:
            panel.text(
                (start + end) / 2, 0.55, style.label(phase, letters), ha="center", va="bottom"
            )


def _shares(courses: pd.DataFrame, members: Sequence[str], suffix: str) -> Exhibits:
    by_run = courses.groupby([*_WHERE, *RUN, "member"], sort=False)["probability"].mean()
    means = by_run.groupby([*_WHERE, "member"], sort=False).mean().rename("share").reset_index()
    shares = means["share"].to_numpy().reshape(-1, len(members)).T
    wide = means[_WHERE].drop_duplicates(ignore_index=True)
    wide = wide.assign(**{f"p_{name}": share for name, share in zip(members, shares, strict=True)})
    yield Table(
        f"time-in-charge{suffix}",
        "Share of the trials in each model's charge",
        "Each is a mean over the runs.",
        wide,
        if_filled(wide, "condition")
        | if_filled(wide, "phase")
        | {f"p_{member}": (member, ".0%") for member in members},
    )


def _switch_charts(switches: pd.DataFrame, members: Sequence[str], suffix: str) -> Iterator[Chart]:
    by_move = switches.groupby([*_WHERE, "from", "to"], sort=False)["n_switches"]
    medians = by_move.median().reset_index()
    most, names = max(medians["n_switches"].max(), 1), [style.label(it, 18) for it in members]
    n_phases = medians["phase"].nunique()
    for page in pages(medians, _WHERE):
        for panel, rows in page.grid(2.1, most_columns=n_phases if 1 < n_phases < 4 else 4):
            table = rows.pivot(index="from", columns="to", values="n_switches")
            numbers = table.loc[list(members), list(members)].to_numpy()
            panel.imshow(numbers, cmap="Blues", vmin=0, vmax=1.6 * most, aspect="auto")
            for one, other in itertools.permutations(range(len(members)), 2):
                panel.text(other, one, f"{numbers[one, other]:.1f}", ha="center", va="center")
            panel.set_xticks(range(len(names)), names, rotation=20, ha="right")
            panel.set_yticks(range(len(names)), names)
        style.label_outer(page.figure)
        style.finish(page.figure, "To", "From")
        caption = (
            "How many times a person is expected to have moved from one model to another, as a "
            "median over the runs. switches.csv has each run's numbers."
        )
        yield page.chart(f"switches{suffix}", "Moves between the models", caption)
