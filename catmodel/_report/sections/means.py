"""Published means, beside those of each model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from catmodel._compare.verdict import under_names
from catmodel._data.columns import ATTRIBUTE_PREFIX, DAY
from catmodel._estimate.means import ACCURACY, ERROR, NAMING, OPTION, SHARE, errors_of
from catmodel._report import style
from catmodel._report.exhibits import Exhibits, Section, Table, pages, texts
from catmodel._report.sections import Report, section

_AXES = {ACCURACY: "Proportion correct", ERROR: "Proportion of errors", SHARE: "Share of responses"}
_IN_TIME = ("trial", "block", DAY)
_NAMED_BY_COLUMN = (*_IN_TIME, "stimulus", "category")
_MOST_NAMES_ON_AN_AXIS = 60


@section(-1, "means")
def published_means(report: Report) -> Iterator[Section]:
    """They open the report, and so need no heading."""
    if len(report.results.means):
        yield Section("", _exhibits(report))


def _exhibits(report: Report) -> Exhibits:
    means = under_names(report.results.means, report.fitted)
    along, apart = _layout(means)
    is_curve = len(along) == 1 and along[0] in _IN_TIME and means[along[0]].dtype.kind == "i"
    shown = means.assign(
        place=_names(means, along, ()), panel=_names(means, apart, _NAMED_BY_COLUMN)
    )
    models = list(report.fitted.values())
    top = 1.05 * means[["observed", "predicted"]].max().max()
    for page in pages(shown, ["panel"]):
        n_places = shown.groupby("panel")["place"].nunique().max()
        columns = 3 if len(page.panels) in (5, 6, 9) else page.even_columns
        for panel, rows in page.grid(2.3, most_columns=columns if is_curve or n_places < 13 else 2):
            _draw(panel, rows, models, along[0] if is_curve else None)
            panel.set_ylim(-0.03 * top, top)
        legend = [style.key("published", **style.PEOPLES_CURVE)]
        if is_curve:
            legend += [style.key(name, **style.line_style(at)) for at, name in enumerate(models)]
        else:
            legend += style.marker_legend(models)
        axis = ", ".join(name.removeprefix(ATTRIBUTE_PREFIX) for name in along).capitalize()
        style.finish(page.figure, axis, _AXES[means["measure"].iloc[0]], legend)
        caption = "Each model is at its estimates, and is averaged over the design's sequences."
        if "se" in means:
            caption += " Bars are standard errors."
        yield page.chart("means", "The published means, beside each model's", caption)
    yield Table(
        "mean-errors",
        "How far each model is from the means",
        "RMSD is the root of the mean squared error. Neither charges a model for its parameters.",
        errors_of(means),
        texts("model")
        | {
            "n_means": ("Means", ","),
            "sse": ("Summed squared error", ".4f"),
            "rmsd": ("RMSD", ".4f"),
        },
    )


def _layout(means: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Give the columns that go along the x axis, and those that tell the panels apart."""
    attributes = [name for name in means.columns if name.startswith(ATTRIBUTE_PREFIX)]
    named = [name for name in [*NAMING, *attributes, OPTION] if name in means]
    varying = [name for name in named if means[name].nunique() > 1] or named[-1:]
    of_stimuli = [name for name in varying if name == "stimulus" or name in attributes]
    along = [name for name in _IN_TIME if name in varying][:1] or of_stimuli or varying[-1:]
    return along, [name for name in varying if name not in along]


def _names(means: pd.DataFrame, columns: list[str], with_header: tuple[str, ...]) -> list[str]:
    def name(column: str, value: object) -> str:
        if column == OPTION:
            return f"P({value})"
        return f"{column} {value}" if column in with_header else str(value)

    return [", ".join(name(it, row[it]) for it in columns) for row in means.to_dict("records")]


def _draw(panel: Axes, rows: pd.DataFrame, models: list[str], time: str | None) -> None:
    """The means make curves over the column `time` or, without one, stand side by side."""
    if time:
        rows = rows.sort_values(time, kind="stable")
    people = rows[rows["model"] == models[0]]
    x = people[time].to_numpy() if time else np.arange(len(people))
    look: style.Look = style.PEOPLES_CURVE | ({} if time else {"ls": "", "ms": 4.5})
    panel.errorbar(x, people["observed"], people.get("se"), zorder=3, **look)
    for at, model in enumerate(models):
        predicted = rows.loc[rows["model"] == model, "predicted"]
        if time and len(x) > 1:
            panel.plot(x, predicted, **style.line_style(at))
        else:
            beside = 0.4 * (at + 1) / (len(models) + 1)
            panel.plot(x + beside, predicted, style.marker(at), ms=4, color=style.colour(at))
    if time:
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 4, 5, 10]))
    else:
        every = slice(None, None, len(x) // _MOST_NAMES_ON_AN_AXIS + 1)
        style.tick_stimuli(panel, x[every], people["place"].iloc[every], 16)
        panel.set_xlim(-0.5, len(x) - 0.3)
