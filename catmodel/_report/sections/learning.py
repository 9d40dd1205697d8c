"""What changes over the trials: accuracy, and the weights of the attributes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from catmodel._compare.summary import ChoiceSummary
from catmodel._data.rows import PANEL
from catmodel._engine.prepared import WEIGHT_PREFIX
from catmodel._report import style
from catmodel._report.exhibits import Chart, Section, pages
from catmodel._report.sections import Report, section

_MOST_BAND_POINTS = 200


@section(12, "learning-curves", needs_choices=True)
def learning_curves(report: Report) -> Iterator[Section]:
    charts = _learning_charts(report.choices, report.who)
    yield Section("Learning curves", charts, "No scored response was followed by feedback.")


def _learning_charts(choices: ChoiceSummary, who: str) -> Iterator[Chart]:
    curves, chance, models = choices.learning_curves.copy(), choices.chance, choices.models
    # Two people's interval spans nearly everything.
    curves.loc[curves["n_participants"] == 2, ["low", "high"]] = np.nan
    # Conditions that learn without classifying have no curve, so a lone panel must say whose it is.
    lone = "condition" if chance.index.get_level_values("condition").nunique() > 1 else ""
    floor = max(min(curves[["low", "human", "predicted"]].min().min(), chance.min()) - 0.03, 0)
    for page in pages(curves, PANEL, lone=lone):
        for panel, rows in page.grid(2.3, most_columns=page.even_columns):
            people = rows[rows["model"] == models[0]]
            x, ends = middles(people), (floor, 1.02)
            style.over_trials(panel, x, people["n_participants"], curves["last_trial"].max(), ends)
            style.draw_band(panel, x, people["low"], people["high"], style.FAINT)
            panel.plot(x, people["human"], zorder=3, **style.PEOPLES_CURVE)
            for at, model in enumerate(models):
                curve = rows[rows["model"] == model]
                mark = style.marker(at) if len(curve) == 1 else ""
                panel.plot(middles(curve), curve["predicted"], marker=mark, **style.line_style(at))
            panel.axhline(chance[tuple(rows[PANEL].iloc[0])], color=style.FAINT, lw=0.6, zorder=0)
        style.label_outer(page.figure)
        legend = [style.key(who, **style.PEOPLES_CURVE)]
        legend += [style.key(name, **style.line_style(at)) for at, name in enumerate(models)]
        style.finish(page.figure, "Trial", "Proportion correct", legend)
        yield page.chart(
            "learning-curves",
            "Learning curves",
            "Accuracy on trials with feedback, beside each model's probability of the correct "
            "option on the same trials. The band is a 95% confidence interval, and the thin line "
            f"is chance. {who_remains(curves, PANEL)}",
        )


def who_remains(curves: pd.DataFrame, keys: list[str]) -> str:
    """Explain the counts, for a caption."""
    n_people = curves.groupby(keys)["n_participants"]
    if (n_people.last() == n_people.max()).all():
        return "n counts the participants."
    return (
        "The numbers along the bottom count the participants who remain, and a curve stops where "
        "too few do. In training to criterion, late points show only the slower learners."
    )


def middles(bins: pd.DataFrame) -> "pd.Series[float]":
    return (bins["first_trial"] + bins["last_trial"]) / 2


@section(130, "weights", needs_choices=True)
def attribute_weights(report: Report) -> Iterator[Section]:
    if report.results.trials.metadata.attributes:
        charts = _weight_charts(report.choices, report.fitted)
        unchanging = "No model's attribute weights change on these data."
        yield Section("Attribute weights", charts, unchanging)


def _weight_charts(choices: ChoiceSummary, names: dict[str, str]) -> Iterator[Chart]:
    keys = ["condition", "problem", "concept"]
    for number, (label, model) in enumerate(names.items(), start=1):
        curves = choices.weights.table(label)
        if curves.empty:
            continue
        weights = [name for name in curves.columns if name.startswith(WEIGHT_PREFIX)]
        heaviest = set(curves[weights].max().nlargest(len(style.COLOURS)).index)
        coloured = [name for name in weights if name in heaviest]
        looks: dict[str, style.Look] = {
            name: {"color": "#cccccc", "linewidth": 0.7} for name in weights if name not in heaviest
        }
        looks |= {
            name: style.line_style(at) | {"linewidth": 1.3} for at, name in enumerate(coloured)
        }
        banded = curves.loc[curves["n_participants"] > 2, [_ends(name)[1] for name in coloured]]
        top = min(1.08 * pd.concat([curves[weights].max(), banded.max()]).max(), 1.02)
        legend = [style.key(name.removeprefix(WEIGHT_PREFIX), **looks[name]) for name in coloured]
        grey = " Attributes with small weights are grey." if len(coloured) < len(weights) else ""
        for page in pages(curves, keys, most=16):
            for panel, rows in page.grid(1.9):
                for name, look in looks.items():
                    panel.plot(rows["trial"], rows[name], **look)
                _draw_bands(panel, rows, {name: looks[name]["color"] for name in coloured})
                last = curves["trial"].max()
                style.over_trials(panel, rows["trial"], rows["n_participants"], last, (0, top))
            style.label_outer(page.figure)
            style.finish(page.figure, "Trial", f"Weight in {style.label(model)}", legend)
            yield page.chart(
                f"weights-model{number}",
                f"Attribute weights of {model}",
                "Each line is one attribute's mean weight before each trial, with a 95% confidence "
                "interval from three participants up. These are the model's weights, not "
                f"measurements of attention.{grey} {who_remains(curves, keys)}",
            )


def _ends(weight: str) -> list[str]:
    return [end + weight.removeprefix(WEIGHT_PREFIX) for end in ("low_", "high_")]


def _draw_bands(panel: Axes, rows: pd.DataFrame, colours: dict[str, str]) -> None:
    """As one collection, which is quicker than `fill_between` for each."""
    if len(rows := rows[rows["n_participants"] > 2]) < 2:
        return
    rows = rows.iloc[np.unique(np.linspace(0, len(rows) - 1, _MOST_BAND_POINTS).astype(int))]
    outlines = [
        np.vstack([rows[["trial", low]].to_numpy(), rows[["trial", high]].to_numpy()[::-1]])
        for low, high in map(_ends, colours)
    ]
    panel.add_collection(PolyCollection(outlines, fc=list(colours.values()), alpha=0.18, lw=0))
