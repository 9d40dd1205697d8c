"""Recovery and power, as reports of their own or as sections of the results that they belong to."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from catmodel._compare.estimates import with_value_names, without_mirrors
from catmodel._estimate.selection import DECISIVE, FEWEST_FOR_HEADLINE
from catmodel._report import style
from catmodel._report.exhibits import TEXT, Chart, Exhibits, Section, Table, interval, pages, texts
from catmodel._report.findings import ENOUGH_POWER, EVIDENCE_NAMES, is_enough, simulated_unit
from catmodel._report.sections import Report, section
from catmodel._results.results import Power, Recovery, Study
from catmodel._words import listing


@section(230, "model-recovery", "true-and-recovered", "power", needs_fits=False)
def studies(report: Report) -> Iterator[Section]:
    yield from (study_section(study, with_conclusion=True) for study in report.studies)


def study_section(study: Study, *, with_conclusion: bool) -> Section:
    text = [_purpose(study), *(study.conclusion if with_conclusion else ())]
    simulated = listing(study.manifest.simulated)
    if isinstance(study, Power):
        return Section("Power", _power(study.power), text=text, simulated=simulated)
    return Section("Recovery", _recovery(study), text=text, simulated=simulated)


def _purpose(study: Study) -> str:
    manifest = study.manifest
    units = simulated_unit(manifest.plan.by)[1]
    made = (
        f"Each model played {manifest.learners:,} simulated {units} on {manifest.source}, "
        "and every model was fitted to each of them and judged by "
        f"{EVIDENCE_NAMES[manifest.plan.evidence]}."
    )
    if isinstance(study, Recovery):
        return (
            f"{made} What cannot be found in data that a model itself made cannot be trusted in "
            "people's."
        )
    return (
        f"{made} From these, {manifest.studies:,} studies of each size were drawn and judged as "
        f"the report's headline would judge them: from {FEWEST_FOR_HEADLINE} participants "
        f"by a protected exceedance probability above {DECISIVE}, and below that by paired tests. "
        "Each learner had their own values, so this does not hold for --by all, condition or block."
    )


def _recovery(study: Recovery) -> Exhibits:
    if len(study.confusion) > 1:
        yield _confusion_chart(study.confusion, EVIDENCE_NAMES[study.manifest.plan.evidence])
    if study.estimates.empty:
        return
    yield from _estimate_charts(study.estimates, list(study.manifest.models))
    summary = with_value_names(without_mirrors(study.parameter_recovery))
    yield Table(
        "parameter-recovery",
        "Recovery of each parameter",
        "The rank correlation is between true and recovered values, and needs true values that "
        "vary. Errors are recovered minus true, so a median far from 0 is a bias.",
        summary,
        {
            **texts("model"),
            "name": ("Parameter", TEXT),
            "n": ("Fits", ","),
            "rank_correlation": ("Rank correlation", ".2f"),
            "median_error": ("Median error", ".2g"),
            "median_absolute_error": ("Median size of error", ".2g"),
            "on_a_bound": ("On a bound", ".0%"),
        },
    )
    if len(study.trade_offs):
        by_size = study.trade_offs.sort_values("correlation", key=abs, ascending=False)
        strongest = by_size.groupby("model", sort=False).head(3).sort_index(kind="stable")
        yield Table(
            "trade-offs",
            "The strongest trade-offs",
            "Rank correlations between the errors of two estimates. Near 1 or −1, one parameter "
            "can stand in for the other, and neither should be read alone. With few learners some "
            "are large by chance, so trust those that the text names. The file trade_offs.csv has "
            "every pair.",
            strongest,
            {
                **texts("model", "parameter"),
                "other": ("With", TEXT),
                "correlation": ("Correlation of errors", ".2f"),
            },
        )


def _confusion_chart(confusion: pd.DataFrame, evidence: str) -> Chart:
    models = list(confusion["true_model"].unique())
    figure, axes = style.panel_grid(2, 1.9 + 0.32 * len(models), most_columns=2)
    titles = {
        "confusion": "Confusion: each row sums to 100%",
        "inversion": "Inversion: each column does",
    }
    for panel, (name, title) in zip(axes, titles.items(), strict=True):
        shares = confusion[name].to_numpy().reshape(len(models), -1)
        panel.pcolormesh(np.nan_to_num(shares), cmap="Blues", vmin=0, vmax=1, ec="white")
        for (row, column), share in np.ndenumerate(shares):
            words, ink = "–" if np.isnan(share) else f"{share:.0%}", "white" if share > 0.6 else "k"
            panel.text(column + 0.5, row + 0.5, words, ha="center", va="center", color=ink)
        middles, names = np.arange(len(models)) + 0.5, [style.label(model, 18) for model in models]
        panel.set_xticks(middles, names, rotation=30 if len(models) > 4 else 0)
        panel.set_yticks(middles, names)
        panel.set(title=title, ylim=(len(models), 0))
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
    style.finish(figure, f"Model picked by {evidence}", "True model")
    return Chart(
        "model-recovery",
        "Model recovery",
        "Confusion: given the true model, how often each model is picked for one participant. "
        "Inversion: given the model picked, how often each was the true one, if all are equally "
        "likely beforehand. Both should be high on the diagonal.",
        figure,
        confusion,
    )


def _estimate_charts(estimates: pd.DataFrame, models: list[str]) -> Iterator[Chart]:
    values = with_value_names(without_mirrors(estimates))
    is_scalar = values["option"] + values["attribute"] == ""
    varies = (
        values["true"].round(12).groupby([values["model"], values["name"]]).transform("nunique") > 1
    )
    shown = values[is_scalar | varies]
    shown = shown.sort_values("model", key=lambda names: names.map(models.index), kind="stable")
    legend = [
        style.key("perfect recovery", color=style.PEOPLE, lw=0.8),
        style.key(style.DOUBTFUL, color=style.FAINT, ls="", marker="o", ms=4, mfc="none"),
    ]
    for page in pages(shown, ["model", "name"]):
        for panel, rows in page.grid(2.2, most_columns=style.columns_for(shown, "name")):
            model, x, y = rows["model"].iloc[0], rows["true"], rows["estimate"]
            colour, ends = style.colour(models.index(model)), [x.min(), x.max()]
            panel.plot(ends, ends, color=style.PEOPLE, lw=0.8, marker="_", zorder=3)
            is_dense = len(rows) > style.MOST_VECTOR_FITS
            is_doubtful = (rows["note"] != "").to_numpy()
            is_either_doubtful = np.append(np.zeros_like(is_doubtful), is_doubtful)
            if style.fit_axis(panel, "y", np.append(x, y), is_either_doubtful):
                style.use_logs(panel, "x")
            style.draw_fits(panel, x, y, is_doubtful, colour, "y", ms=3, rasterized=is_dense)
            panel.set_title(f"{style.label(model, 26)}\n{style.label(rows['name'].iloc[0], 26)}")
        style.finish(page.figure, "True value", "Recovered value", legend)
        caption = "A point is one fit of a model to its own simulated learner."
        yield page.chart("true-and-recovered", "Parameter recovery", caption)


def _power(power: pd.DataFrame) -> Exhibits:
    looks: dict[int, style.Look] = {
        length: style.line_style(at) | {"marker": style.marker(at), "ms": 4}
        for at, length in enumerate(power["trials"].unique())
    }
    legend = [style.key(f"{length:,} trials", **look) for length, look in looks.items()]
    for page in pages(power, ["true_model"]):
        for panel, rows in page.grid(2.8, most_columns=3):
            for length, look in looks.items():
                line = rows[rows["trials"] == length]
                panel.vlines(line["participants"], line["low"], line["high"], look["color"], lw=0.8)
                panel.plot(line["participants"], line["power"], **look)
            panel.axhline(ENOUGH_POWER, color=style.FAINT, lw=0.6, zorder=0)
            panel.set(title=f"If {style.label(rows['true_model'].iloc[0])} is true", ylim=(0, 1.03))
            panel.set_xticks(rows["participants"].unique())
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        style.finish(page.figure, "Participants", "Chance of naming the true model", legend)
        caption = (
            "Trials are those with feedback. The bars are 95% intervals for the error of the "
            f"simulation, not for doubt about its assumptions. The thin line is {ENOUGH_POWER:.0%}."
        )
        yield page.chart("power-curves", "Power by size of study", caption)
    marked = power.assign(enough=np.where(is_enough(power), "yes", "no"))
    yield Table(
        "power-table",
        "Power by size of study",
        "In the remaining studies, the report would name no winner. "
        f"A size is enough if it, and each larger one, reaches {ENOUGH_POWER:.0%} whichever "
        "model is true.",
        marked.sort_values(["trials", "participants"], kind="stable"),
        {
            "trials": ("Trials", ","),
            "participants": ("Participants", ","),
            "true_model": ("True model", TEXT),
            "power": ("Names it", ".0%"),
            **interval(".0%"),
            "wrong": ("Names another", ".1%"),
            "enough": ("Size is enough", TEXT),
        },
    )
