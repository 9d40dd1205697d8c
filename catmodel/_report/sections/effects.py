"""What parameters depend on: formulas, and the levels of a column."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from catmodel._estimate.group_tables import DIFFERENCE
from catmodel._report import style
from catmodel._report.exhibits import (
    TEXT,
    Chart,
    Exhibits,
    Section,
    Table,
    if_filled,
    interval,
    pages,
    texts,
)
from catmodel._report.findings import (
    at_most,
    effect_findings,
    interval_name,
    level_findings,
    with_sizes,
)
from catmodel._report.sections import Report, section
from catmodel._results.results import Results
from catmodel._words import count, listing, p_value

_MOST_POINTS = 24


@section(5, "effect")
def effects(report: Report) -> Iterator[Section]:
    results = report.jointly_named
    entries = results.manifest.plan.models
    if not (formulas := dict.fromkeys(text for entry in entries for text in entry.vary or ())):
        return
    text = (
        f"Parameters were allowed to depend on covariates, as {listing(formulas)}. Each "
        "participant also has a deviation of their own, so an effect is judged against how "
        "much people differ. It is called reliable if its interval excludes a ratio of 1, or a "
        "difference of 0. One that is not reliable may still be as large as the ends of its "
        "interval."
    )
    n_tested = len(results.effects) and int((results.effects["term"] != "Intercept").sum())
    if n_tested > 1:
        text += f" The {count(n_tested, 'interval')} are not corrected for their number."
    yield Section(
        "Effects",
        _effect_exhibits(results) if len(results.effects) else [],
        "Too few fits succeeded to estimate any effect.",
        text=[text],
        points=at_most((text for _, text in effect_findings(results)), _MOST_POINTS),
    )


def _effect_exhibits(results: Results) -> Exhibits:
    values, name = results.effect_values, interval_name(results)
    if len(values) and values["estimate"].notna().any():
        yield from _posterior_charts(results)
        yield from _effect_charts(values.dropna(subset="estimate"), name)
        is_first = ~values.duplicated(["model", "parameter", "covariate", "where"])
        sizes = with_sizes(values)
        columns = {
            **texts("model", "parameter", "covariate"),
            "level": ("At", TEXT),
            **if_filled(values, "where"),
            "estimate": ("Typical", ".3g"),
            **texts("measure"),
            "size": ("Effect", ".3g"),
            "size_low": (f"95% {name} from", ".3g"),
            "size_high": ("to", ".3g"),
        }
        if results.manifest.plan.posterior and "probability_higher" in values:
            columns["probability_higher"] = "P(higher)", p_value
        sizes.loc[is_first, sizes.filter(regex="^(size|ratio|difference|prob)").columns] = np.nan
        sizes.loc[is_first, "measure"] = ""
        yield Table(
            "effect-values",
            "Effects in natural units",
            "The typical value is that of the median person, with the other covariates at their "
            "average. An effect is against the first row of the same covariate.",
            sizes,
            columns,
        )
    yield Table(
        "effects",
        "Coefficients",
        "On the scale on which each parameter is fitted, which is usually its natural logarithm. "
        "There a coefficient of 0.69 doubles the parameter. A term such as group[T.b] is the "
        "difference of b from the first level.",
        results.effects,
        {
            **texts("model", "parameter", "term"),
            "estimate": ("Coefficient", ".3g"),
            **interval(".3g", name),
        },
    )


def _posterior_charts(results: Results) -> Iterator[Chart]:
    if results.effect_posteriors.empty:
        return
    keys = ["model", "parameter", "covariate", "where", "level"]
    values = with_sizes(results.effect_values)
    values["first"] = values.groupby(keys[:-1])["level"].transform("first")
    shown = values[[*keys, "first", "measure", "size_low", "size_high", "probability_higher"]]
    colour = style.colour(0)
    for page in pages(results.effect_posteriors.merge(shown, on=keys), keys):
        for panel, rows in page.grid(2.0, most_columns=3):
            effect, x, y = rows.iloc[0], rows["value"], rows["density"]
            inner = np.linspace(effect["size_low"], effect["size_high"])
            style.draw_band(panel, inner, 0, np.interp(inner, x, y), colour)
            panel.plot(x, y, color=colour)
            panel.axvline(0 if effect["measure"] == DIFFERENCE else 1, color=style.PEOPLE, lw=0.8)
            if effect["measure"] != DIFFERENCE:
                style.use_logs(panel, "x")
                is_wide = x.max() > 4 * x.min()
                panel.xaxis.set_major_locator(
                    LogLocator(2, numticks=7) if is_wide else MaxNLocator(5)
                )
            name, level, first = (
                style.label(effect[it], 16) for it in ("covariate", "level", "first")
            )
            title = ", ".join(
                style.label(effect[it], 20) for it in (*keys[:2], "where") if effect[it]
            )
            panel.set(
                title=f"{title}\nP(higher) {p_value(effect['probability_higher'], relation=True)}",
                xlabel=f"{effect['measure'].capitalize()}\n{name} {level} against {first}",
                ylim=(0, None),
                yticks=[],
            )
        style.finish(page.figure, "", "Posterior density")
        caption = (
            "How probable each size of effect is, given the data and the priors. The shaded part "
            "is the 95% credible interval, and the upright line is no effect."
        )
        yield page.chart("effect-posteriors", "The posterior of each effect", caption)


def _effect_charts(values: pd.DataFrame, interval: str) -> Iterator[Chart]:
    for page in pages(values, ["model", "parameter", "covariate"]):
        for panel, rows in page.grid(2.2, most_columns=3):
            _draw_effect(panel, rows)
        caption = (
            f"The median person's value, with its 95% {interval}. Two can overlap although "
            "the difference is reliable, so judge differences by the table."
        )
        yield page.chart("effect-plot", "Typical values", caption)


def _draw_effect(panel: Axes, rows: pd.DataFrame) -> None:
    first, lines = rows.iloc[0], rows.groupby("where", sort=False)
    levels = list(rows["level"].unique())
    for at, (where, line) in enumerate(lines):
        colour = style.colour(at) if where else style.PEOPLE
        look: style.Look = {"marker": style.marker(at), "label": style.label(where, 28)}
        if first["is_numeric"]:
            x = line["level"].to_numpy(float)
            style.draw_band(panel, x, line["low"], line["high"], colour, 0.15)
            panel.plot(x, line["estimate"], color=colour, ms=4, **look)
        else:
            x = np.arange(len(levels)) + 0.4 * (at - (len(lines) - 1) / 2) / len(lines)
            panel.vlines(x, line["low"], line["high"], color=colour)
            panel.plot(x, line["estimate"], color=colour, ms=5, ls="", **look)
    if not first["is_numeric"]:
        names = [style.label(level, 16) for level in levels]
        panel.set_xticks(
            range(len(levels)), names, rotation=style.upright_if(sum(map(len, names)) > 36)
        )
        panel.set_xlim(-0.5, len(levels) - 0.5)
    if first["where"]:
        panel.legend(fontsize=7.5)
    panel.set(
        title=style.label(first["model"]),
        xlabel=style.label(first["covariate"]),
        ylabel=style.label(first["parameter"]),
    )


@section(6)
def level_differences(report: Report) -> Iterator[Section]:
    results = report.jointly_named
    if results.level_differences.empty:
        return
    text = (
        "Some parameters had a value for each level of a column. Each difference is tested by "
        "leaving out the participants in turn, so it is judged against how much people differ. The "
        "tests are not corrected for their number."
    )
    table = Table(
        "level-differences",
        "Each pair of levels",
        "Where several fits have both levels, the values are their medians. The difference is on "
        "the fitting scale, which is usually the natural logarithm, and the log odds for a share.",
        results.level_differences,
        {
            **texts("model", "parameter", "level"),
            "estimate": ("Value", ".3g"),
            "other": ("Minus", TEXT),
            "other_estimate": ("Value", ".3g"),
            "difference": ("Difference", ".3g"),
            **interval(".3g"),
            "p": ("p", p_value),
        },
    )
    points = at_most((text for _, text in level_findings(results)), _MOST_POINTS)
    yield Section("Differences between levels", [table], text=[text], points=points)
