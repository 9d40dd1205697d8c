"""Each model against the yardstick, and the best one by kind of trial and condition."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from catmodel._compare.completeness import CONDITION, TRIALS, Completeness
from catmodel._estimate.yardstick import ALL, FAMILIARITY, OUTCOMES
from catmodel._report import style
from catmodel._report.exhibits import Chart, Exhibits, Section, Table, texts
from catmodel._report.findings import how_good, percent
from catmodel._report.sections import Report, section
from catmodel._words import listing

_MOST_CONDITIONS = 12


@section(20, "yardstick")
def against_the_yardstick(report: Report) -> Iterator[Section]:
    completeness, model = report.completeness, report.verdict.leader
    if completeness is None or model not in completeness.table.index:
        return
    parts = completeness.parts(model)
    text = " ".join([how_good(completeness, model), *_where_it_loses(completeness, parts)])
    exhibits = _exhibits(report, completeness, model, parts)
    yield Section("Is the best model any good?", exhibits, text=[text])


def _exhibits(
    report: Report, completeness: Completeness, model: str, parts: pd.DataFrame
) -> Exhibits:
    conditions = parts[parts["by"] == CONDITION]
    undrawn = conditions.sort_values("shortfall").index[:-_MOST_CONDITIONS]
    caption = (
        "Left: how much better than guessing each forecast was, in log-likelihood per response. "
        "Right: how far the model is behind, with 95% intervals over participants. The stages are "
        "thirds of all the responses with feedback, cut at the same trials for everybody."
    )
    if report.results.manifest.has_races:
        caption += " Only the choices count here, and not their times."
    if len(undrawn):
        caption += f" Only the {_MOST_CONDITIONS} conditions where it is furthest behind are drawn."
    figure = _figure(parts.drop(undrawn), model, report.colours[model])
    yield Chart("yardstick", f"{model} against the yardstick", caption, figure, parts)
    if completeness.is_informative:
        yield Table(
            "completeness",
            "From guessing to the yardstick",
            "The gain is the log-likelihood per response above guessing, and the yardstick's is "
            f"{completeness.yardstick:.3f}. Completeness is a model's gain as a share of that.",
            completeness.table.reset_index(),
            {
                **texts("model"),
                "gain": ("Gain", ".3f"),
                "share": ("Completeness", percent),
                "low": ("95% interval from", percent),
                "high": ("to", percent),
            },
        )


def _figure(parts: pd.DataFrame, model: str, colour: str) -> Figure:
    is_trials, names = parts["by"] == TRIALS, parts["part"]
    is_all = is_trials & (names == ALL)
    family = np.select(
        [~is_trials, is_all, names.isin(FAMILIARITY), names.isin(OUTCOMES)], range(1, 5)
    )
    y = np.arange(len(parts)) + 0.6 * np.cumsum(np.diff(family, prepend=family[0]) != 0)
    height = (1.2 + 0.21 * y[-1]) * max(style.text_scale(), 1)
    figure = Figure((style.page_width(), height), layout="constrained")
    gains, gaps = figure.subplots(1, 2, sharey=True)
    gains.barh(y, parts["yardstick"], 0.7, color=style.BAND)
    gains.plot(parts["gain"], y, "o", color=colour, ms=5, clip_on=False)
    gains.set_yticks(y, [style.label(name) for name in names.mask(is_all, "all trials")])
    gains.set(xlabel="Gain over guessing", ylim=(y[-1] + 0.8, -0.8))
    gaps.hlines(y, parts["low"], parts["high"], color=colour, lw=1.4)
    gaps.plot(parts["shortfall"], y, "o", color=colour, ms=5)
    gaps.set_xlabel("Behind the yardstick")
    for panel in gains, gaps:
        panel.axvline(0, color=style.FAINT, lw=0.8, zorder=0)
        panel.tick_params(left=False)
        panel.spines["left"].set_visible(False)
        panel.locator_params("x", nbins=6)
    legend = [style.key(model, color=colour, marker="o", ms=5, ls="")]
    style.finish(figure, "", "", [*legend, (Patch(color=style.BAND), "yardstick")])
    return figure


def _where_it_loses(completeness: Completeness, parts: pd.DataFrame) -> Iterator[str]:
    """Say what the `parts` of a model's completeness mean for it."""
    whole = parts[(parts["by"] == TRIALS) & (parts["part"] == ALL)].iloc[0]
    weak, places = parts[parts["is_weak"]].sort_values("shortfall", ascending=False), []
    for row in weak.groupby("by").head(2).head(3).to_dict("records"):
        place = f"in the condition {row['part']}" if row["by"] == CONDITION else row["part"]
        places.append(f"{place} ({row['shortfall']:.3f})")
    if not completeness.is_informative:
        yield "The responses may be close to random, or too few for the yardstick to learn from."
    elif whole["low"] > 0:
        behind = f"It is {whole['shortfall']:.3f} behind in log-likelihood per response"
        if places:
            yield f"{behind}, and clearly further behind {listing(places)}."
        else:
            yield f"{behind}, and no kind of trial or condition is clearly worse than the rest."
    else:
        if places:
            yield f"It does fall behind, in log-likelihood per response, {listing(places)}."
        yield (
            "The yardstick is not a ceiling: a good model can match or beat it, most easily where "
            "people are few, and a better model may still exist."
        )
