"""People's choice proportions against the models' probabilities."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from catmodel._compare.choices import PREDICTED
from catmodel._compare.summary import (
    BINNED_APART,
    ChoiceSummary,
    agreement,
    bins_where_rare,
    with_bins_where_rare,
)
from catmodel._data.rows import PANEL
from catmodel._estimate.checks import TEST, WITH_FEEDBACK
from catmodel._report import style
from catmodel._report.exhibits import Chart, Columns, Exhibits, Section, Table, pages, texts
from catmodel._report.sections import Report, section

PREDICTIONS = (
    "Hollow marks are predictions: those responses were excluded or unscored, so no model was "
    "fitted to them."
)
AGREEMENT: Columns = {
    "n_points": ("Points", ","),
    "rmsd": ("RMSD", ".3f"),
    "variance_explained": ("Variance explained", ".1%"),
}
_MOST_STIMULI_IN_A_ROW = 60


@section(10, "stimuli", "test-stimuli", "calibration", needs_choices=True)
def choice_probabilities(report: Report) -> Iterator[Section]:
    yield Section("Choice probabilities", _exhibits(report.choices, report.who))


def _exhibits(choices: ChoiceSummary, who: str) -> Exhibits:
    probabilities = choices.stimulus_probabilities
    yield from _scatter_charts(choices, who)
    if probabilities["condition"].nunique() > 1:
        yield _agreement_table(probabilities)
    yield from _test_stimulus_charts(choices, who)
    # Stimuli in bins of probability are a calibration already.
    if bins_where_rare(probabilities, BINNED_APART, "predicted").isna().any():
        yield _calibration_chart(choices, who)


def _scatter_charts(choices: ChoiceSummary, who: str) -> Iterator[Chart]:
    probabilities, models = choices.stimulus_probabilities, choices.models
    conditions = list(probabilities["condition"].unique())
    for trials, stimuli in probabilities.groupby("trials", sort=False):
        rows = with_bins_where_rare(stimuli)
        figure, axes = style.panel_grid(len(models), 3.25, most_columns=3, narrowest=1.5)
        summary = agreement(rows, []).set_index("model")
        for panel, model in zip(axes, models, strict=True):
            for at, condition in enumerate(conditions):
                is_drawn = (rows["model"] == model) & (rows["condition"] == condition)
                look = at if conditions[1:] else models.index(model)
                _draw_points(panel, rows[is_drawn], look, len(rows) > style.MOST_VECTOR_POINTS)
            explained = summary["variance_explained"][model]
            share = "" if np.isnan(explained) else f", {explained:.0%} of variance"
            fit = "in bins" if "bin" in rows else f"RMSD {summary['rmsd'][model]:.3f}{share}"
            _square(panel, f"{style.label(model)}\n{fit}")
        style.label_outer(figure)
        x = "Model's prediction, not fitted" if trials == PREDICTED else "Model's probability"
        legend = style.marker_legend(conditions) if len(conditions) > 1 else []
        style.finish(figure, x, f"Proportion chosen by {who}", legend)
        name = "stimuli-feedback" if trials == WITH_FEEDBACK else "stimuli-test"
        has_both = trials == PREDICTED and (probabilities["trials"] == TEST).any()
        yield Chart(
            "stimuli-predicted" if has_both else name,
            f"Choice probabilities per stimulus: {trials}",
            _scatter_caption(rows, summary["median_responses"].iloc[0]),
            figure,
            rows.join(choices.stimuli, on="stimulus"),
        )


def _square(panel: Axes, title: str) -> None:
    panel.plot([0, 1], [0, 1], color=style.FAINT, lw=0.7, zorder=0)
    ticks = [0, 0.25, 0.5, 0.75, 1]
    panel.set(title=title, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=ticks, yticks=ticks)
    panel.set_box_aspect(1)


def _draw_points(panel: Axes, rows: pd.DataFrame, at: int, is_dense: bool) -> None:
    marker, colour = style.marker(at), style.colour(at)
    if "bin" in rows and rows["bin"].notna().any():
        bins = rows.drop_duplicates("bin")
        panel.vlines(bins["bin_predicted"], bins["bin_low"], bins["bin_high"], colour, lw=0.9)
        panel.plot(bins["bin_predicted"], bins["bin_human"], marker, color=colour, ms=4, mew=0)
    elif len(rows):
        x, y = rows["predicted"], rows["human"]
        panel.plot(x, y, marker, color=colour, ms=3.2, mew=0, alpha=0.6, rasterized=is_dense)


def _scatter_caption(rows: pd.DataFrame, median_responses: float) -> str:
    caption = (
        "A point is one answer to one stimulus, in one condition, problem and question. A perfect "
        "model would put every point on the line, but few responses scatter even a true model, "
        f"and a stimulus typically has {median_responses:,.0f}."
    )
    if "bin" in rows:
        caption += (
            " Where that is under 3, the stimuli are sorted by the model's probability into "
            "equally full bins, and a point is a bin, with a 95% interval that treats responses "
            "as independent."
        )
    else:
        caption += (
            " RMSD is the root mean squared gap between proportion and probability, and the "
            "percentage is the share of the proportions' variance that the model explains."
        )
    if has_predictions(rows):
        caption += " These are predictions: the responses were excluded or unscored."
    return caption


def _agreement_table(probabilities: pd.DataFrame) -> Table:
    summary = agreement(probabilities, ["trials", "condition"])
    summary = summary.sort_values("trials", ascending=False, kind="stable")
    columns = texts("trials") if summary["trials"].nunique() > 1 else {}
    columns |= texts("condition", "model") | AGREEMENT
    caption = "The two measures of the figure above, condition by condition."
    title = "Agreement per stimulus, in each condition"
    return Table("agreement", title, caption, summary, columns)


def _test_stimulus_charts(choices: ChoiceSummary, who: str) -> Iterator[Chart]:
    probabilities, models = choices.stimulus_probabilities, choices.models
    tests = probabilities[probabilities["trials"] != WITH_FEEDBACK]
    keys = [*PANEL, "option"]
    tests = tests[tests.groupby(keys)["stimulus"].transform("nunique") <= _MOST_STIMULI_IN_A_ROW]
    caption = (
        "How often each option was chosen on trials without feedback, with a 95% confidence "
        "interval, beside each model's probability. "
    )
    fitted = "These responses count in the fit, so this is no held-out prediction."
    caption += PREDICTIONS if has_predictions(tests) else fitted
    for page in pages(tests.join(choices.stimuli, on="stimulus"), keys, most=16):
        longest = max(rows["stimulus"].nunique() for _, rows in page.panels)
        columns = 4 if longest <= 8 else 3 if longest <= 20 else 1
        for panel, rows in page.grid(2.3 if columns > 1 else 1.7, most_columns=columns):
            people = draw_beside_models(panel, rows, models, spread=0.45)
            style.tick_stimuli(panel, range(len(people)), people["stimulus"], 14)
            panel.set_yticks([0, 0.5, 1])
        legend = legend_beside_models(page.table, models, who)
        style.finish(page.figure, "Stimulus", "Choice probability", legend)
        yield page.chart("test-stimuli", "Test trials, stimulus by stimulus", caption)


def draw_beside_models(
    panel: Axes, rows: pd.DataFrame, models: list[str], *, spread: float
) -> pd.DataFrame:
    """Draw people's proportions at 0, 1, 2 and so on, with a mark for each model, and give them.

    `spread` is the marks' total width.
    """
    people = rows[rows["model"] == models[0]]
    positions, is_fitted = np.arange(len(people)), (people["trials"] != PREDICTED).to_numpy()
    panel.vlines(positions, people["low"], people["high"], color=style.BAND, lw=6)
    panel.plot(positions, people["human"], "_", color=style.PEOPLE, ms=9, mew=1.6)
    for at, model in enumerate(models):
        x = positions + spread * ((at + 0.5) / len(models) - 0.5)
        y, colour = rows.loc[rows["model"] == model, "predicted"].to_numpy(), style.colour(at)
        for which, fill in [(is_fitted, colour), (~is_fitted, "none")]:
            if which.any():
                panel.plot(
                    x[which], y[which], style.marker(at), color=colour, mfc=fill, ms=3.5, mew=0.8
                )
    panel.set(xlim=(-0.7, len(people) - 0.3), ylim=(-0.04, 1.04))
    return people


def legend_beside_models(rows: pd.DataFrame, models: list[str], who: str) -> style.Legend:
    key = partial(style.key, ls="", color=style.PEOPLE)
    legend = [key(who, marker="_", mew=1.6, ms=9), *style.marker_legend(models)]
    if has_predictions(rows):
        legend.append(key("prediction, not fitted", marker="o", ms=4.5, mfc="none"))
    return legend


def has_predictions(rows: pd.DataFrame) -> bool:
    return bool((rows["trials"] == PREDICTED).any())


def _calibration_chart(choices: ChoiceSummary, who: str) -> Chart:
    table = choices.calibration
    figure, [panel] = style.panel_grid(1, 2.5)
    looks: dict[str, style.Look] = {
        model: style.line_style(at) | {"marker": style.marker(at), "ms": 3.5, "linewidth": 1.1}
        for at, model in enumerate(choices.models)
    }
    for model, look in looks.items():
        bins = table[table["model"] == model]
        panel.vlines(bins["predicted"], bins["low"], bins["high"], color=look["color"], lw=0.8)
        panel.plot(bins["predicted"], bins["human"], **look)
    _square(panel, "")
    legend = [style.key(model, **look) for model, look in looks.items()]
    panel.set(xlabel="Model's probability", ylabel=f"Proportion chosen by {who}")
    style.finish(figure, "", "", legend)
    return Chart(
        "calibration",
        "Calibration",
        "Single choices, grouped by the probability that the model gave them. On the line, an "
        "option given 0.8 was chosen 80% of the time. The 95% intervals treat responses as "
        "independent.",
        figure,
        table,
    )
