"""The estimates: each fit's, their intervals, the group's, and their posteriors."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from catmodel._arrays import Floats
from catmodel._compare.estimates import (
    shown_estimates,
    with_populations,
    with_sizes_apart,
    with_value_names,
    without_mirrors,
)
from catmodel._compare.verdict import under_names
from catmodel._estimate import posterior as sampler
from catmodel._estimate.fit import failed_posteriors
from catmodel._estimate.group_tables import usable_numbers
from catmodel._estimate.population import FEWEST_PARTICIPANTS
from catmodel._estimate.problem import NOT_IDENTIFIED, OK, ON_A_BOUND
from catmodel._report import style
from catmodel._report.exhibits import (
    TEXT,
    Chart,
    Columns,
    Exhibits,
    Section,
    Table,
    if_filled,
    interval,
    pages,
    texts,
)
from catmodel._report.findings import at_most, trade_off_findings
from catmodel._report.sections import Report, section
from catmodel._results.posteriors import file_names
from catmodel._results.results import Results
from catmodel._words import count, listing, sorted_names

_FEWEST_FOR_QUARTILES = 5
_GOLDEN_RATIO = 0.618034
_MOST_LEVELS_NAMED, _MOST_TRADE_OFFS = 8, 6
_GROUP_TABLES = ("group_parameters", "condition_differences", "shrunken_parameters")
_WHICH: Columns = {**texts("model"), "name": ("Parameter", TEXT)}


@section(150, "parameters", "intervals")
def parameters(report: Report) -> Iterator[Section]:
    results, names = report.results, report.fitted
    values = _named(shown_estimates(results, names), names)
    if values.empty:
        yield Section("Parameters", [], "No parameter was fitted.")
        return
    populations = {label: names[label] for label in with_populations(results) if label in names}
    # Earlier versions saved numbers that are not to be used.
    tables = usable_numbers({name: getattr(results, name) for name in _GROUP_TABLES})
    group, differences = (
        _named(tables.get(name, pd.DataFrame()), populations) for name in _GROUP_TABLES[:2]
    )
    text, points = [*_kinds_shown(results, values), *_doubts(values)], list[str]()
    if len(differences) and results.manifest.plan.hierarchical:
        summary, *points = _differences_in_words(differences)
        text.append(summary)
    elif len(differences):
        text.append("The file condition_differences.csv compares the conditions' typical values.")
        differences = pd.DataFrame()
    yield Section("Parameters", _exhibits(report, values, group, differences), "", text, points)


def _named(values: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Keep these models' rows, under the models' names, and with each value's `name`."""
    if values.empty or (values := under_names(values, names)).empty:
        return values
    apart = with_sizes_apart(values, ["fit"]) if "fit" in values else values
    return with_value_names(without_mirrors(apart))


def _kinds_shown(results: Results, values: pd.DataFrame) -> Iterator[str]:
    manifest, is_shrunken = results.manifest, values["is_shrunken"]
    shrunken, separate = (values["model"][rows].unique() for rows in (is_shrunken, ~is_shrunken))
    if len(shrunken):
        whose = f"For {listing(shrunken)}, these" if len(separate) else "These"
        yield (
            f"{whose} are each person's estimates given the population (shrunken_parameters.csv). "
            "They are pulled towards the group's typical values, the more so the less the "
            "person's own data say, and so are less noisy than the separate fits in parameters.csv."
        )
    if len(separate):
        whose = f"For {listing(separate)}, they" if len(shrunken) else "These"
        kind = "maximum-likelihood estimates"
        if manifest.with_priors:
            kind += f" or, for {listing(manifest.with_priors)}, posterior modes"
        text = f"{whose} are the separate fits' {kind} (parameters.csv)."
        if manifest.plan.intervals:
            text += (
                " An interval holds the values that a fit's data cannot rule out, with the other "
                "parameters free to make up for them."
            )
        elif manifest.plan.hierarchical and results.group_parameters.empty:
            text += f" A population needs fits to {FEWEST_PARTICIPANTS} participants."
        yield text


def _doubts(values: pd.DataFrame) -> Iterator[str]:
    n_fits = values.groupby(["parameter", "model"])["fit"].nunique().to_dict()
    for note, meaning in [
        (ON_A_BOUND, "An estimate on a bound is only a limit."),
        (
            NOT_IDENTIFIED,
            "An estimate that is not identified means nothing, as the data rule out no value.",
        ),
    ]:
        cases = []
        for parameter, rows in values[values["note"] == note].groupby("parameter", sort=False):
            shares = [
                f"{n:,} of {count(n_fits[parameter, model], 'fit')} of {model}"
                for model, n in rows.groupby("model", sort=False)["fit"].nunique().items()
            ]
            cases.append(f"{parameter} in {listing(shares)}")
        if cases:
            yield f"{meaning} That holds for {'; for '.join(cases)}."


def _exhibits(
    report: Report, values: pd.DataFrame, group: pd.DataFrame, differences: pd.DataFrame
) -> Exhibits:
    models, is_shrunken = list(report.fitted.values()), values["is_shrunken"]
    separate = values[~is_shrunken]
    if is_shrunken.any():
        yield from _estimate_charts(values[is_shrunken], group, models, "parameters")
    if report.results.manifest.plan.intervals:
        fits = report.results.fits
        separate = separate[separate["fit"].isin(fits.loc[fits["status"] == OK, "fit"])]
        yield from _interval_charts(separate, models, "intervals", "Each fit's interval")
        if len(separate):
            yield _interval_table(separate)
    elif len(separate):
        if separate["condition"].nunique() == 1:
            separate = separate.assign(condition="")
        estimates = separate.groupby(["model", "name", "condition"], sort=False)["estimate"]
        quartiles = {"median": 0.5, "q1": 0.25, "q3": 0.75}
        summary = pd.DataFrame(
            {"n_fits": estimates.size()}
            | {name: estimates.quantile(share) for name, share in quartiles.items()}
        ).reset_index()
        name = "parameters-separate" if is_shrunken.any() else "parameters"
        marks = summary.rename(columns={"median": "estimate", "q1": "low", "q3": "high"})
        yield from _estimate_charts(separate, marks, models, name)
        yield Table(
            "parameter-summary",
            "The separate fits' estimates",
            "Medians and quartiles over fits, estimates on a bound included.",
            summary,
            {
                **_WHICH,
                **if_filled(summary, "condition"),
                "n_fits": ("Fits", ","),
                "median": ("Median", ".4g"),
                "q1": ("Lower quartile", ".4g"),
                "q3": ("Upper quartile", ".4g"),
            },
        )
    if len(group):
        yield from _group_tables(group, differences)


def _estimate_charts(
    values: pd.DataFrame, centres: pd.DataFrame, models: list[str], name: str
) -> Iterator[Chart]:
    """`centres` has an `estimate`, `low` and `high` by model, name and any condition."""
    if values["is_shrunken"].all():
        title, point, centre = "given the population", "one person", "typical, with 95% interval"
    else:
        title, point, centre = "from the separate fits", "one fit", "median and quartiles"
        centres = centres[centres["n_fits"] >= _FEWEST_FOR_QUARTILES]
    # A formula or a parameter that conditions share gives them one typical value.
    is_apart = (centres["condition"] != "").all() and centres["condition"].nunique() > 1
    conditions = sorted_names(values["condition"]) if is_apart else []
    most_models = values.groupby("name")["model"].nunique().max()
    height = 0.7 + most_models * (0.16 * len(conditions) if is_apart else 0.33)
    for page in pages(values.drop(columns="is_shrunken"), ["name"]):
        columns = 4 if len(page.panels) in (4, 7, 8) else 3
        for panel, rows in page.grid(height, most_columns=columns):
            marks = centres[centres["name"] == rows["name"].iloc[0]]
            _draw_estimates(panel, rows, marks, models, conditions)
        legend = [style.key(point, ls="", marker="o", color=style.FAINT, ms=4.5)]
        if len(centres):
            legend.append(style.key(centre, color=style.PEOPLE, marker="|", ms=9))
        legend += style.doubtful_legend(_is_doubtful(page.table))
        if is_apart:
            legend += [
                (Patch(color=style.colour(models.index(model))), model)
                for model in values["model"].unique()
            ]
        style.finish(page.figure, "Estimate", "", legend)
        caption = "Where the estimates span orders of magnitude, the axis is logarithmic."
        yield page.chart(name, f"Estimates {title}", caption)


def _is_doubtful(values: pd.DataFrame) -> "pd.Series[bool]":
    return values["note"].isin([ON_A_BOUND, NOT_IDENTIFIED])


def _draw_estimates(
    panel: Axes, rows: pd.DataFrame, marks: pd.DataFrame, models: list[str], conditions: list[str]
) -> None:
    """Each model has a line, or one in each of the `conditions`."""
    having = list(rows["model"].unique())
    step, marks = len(having) + 0.6, marks[marks["model"].isin(having)]

    def line_of(table: pd.DataFrame) -> Floats:
        line = np.array([having.index(model) for model in table["model"]], dtype=float)
        group = pd.Index(conditions).get_indexer(pd.Index(table["condition"])).clip(0)
        return np.asarray(line + step * group)

    if (rows["option"] + rows["attribute"] != "").any() and rows["estimate"].between(0, 1).all():
        panel.set(xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])
    else:
        # A typical value's interval is on the axis too, unless it reaches a bound.
        sound = marks[marks["note"] == ""] if "note" in marks else marks.head(0)
        spans = pd.concat([rows[["estimate", "note"]], sound.filter(["low", "high", "note"])])
        style.fit_axis(panel, "x", spans.drop(columns="note"), _is_doubtful(spans).to_numpy())
    size = 2.6 if len(rows) > 30 * len(having) else 4
    look = {"ms": size, "rasterized": len(rows) > style.MOST_VECTOR_POINTS}
    for model, fits in rows.groupby("model", sort=False):
        # Evenly spread without random numbers, so the figure is the same every time.
        y = line_of(fits) + 0.6 * ((0.5 + np.arange(len(fits)) * _GOLDEN_RATIO) % 1 - 0.5)
        colour = style.colour(models.index(str(model)))
        style.draw_fits(panel, fits["estimate"], y, _is_doubtful(fits), colour, "x", **look)
    panel.hlines(line_of(marks), marks["low"], marks["high"], style.PEOPLE, lw=1.2, zorder=3)
    length = 7 if conditions else 13
    panel.plot(marks["estimate"], line_of(marks), "|", color=style.PEOPLE, ms=length, mew=1.5)
    places = step * np.arange(len(conditions)) + (len(having) - 1) / 2
    names = [style.label(name, 16) for name in conditions or having]
    panel.set_yticks(places if conditions else range(len(having)), names)
    bottom = step * max(len(conditions), 1) - 1
    panel.set(title=style.label(rows["name"].iloc[0]), ylim=(bottom, -0.6))


def _interval_table(values: pd.DataFrame) -> Table:
    values = values.assign(
        is_unknown=values["note"] == NOT_IDENTIFIED,
        is_open=~values["note"].isin(["", NOT_IDENTIFIED]),
    )
    summary = values.groupby(["model", "name"], sort=False).agg(
        n_fits=("estimate", "size"),
        estimate=("estimate", "median"),
        low=("low", "median"),
        high=("high", "median"),
        one_sided=("is_open", "mean"),
        not_identified=("is_unknown", "mean"),
    )
    return Table(
        "interval-summary",
        "Intervals of the estimates",
        "Medians over the fits that converged. An interval that reaches a bound gives only an "
        "upper or a lower limit.",
        summary.reset_index().rename(columns={"name": "parameter"}),
        {
            **texts("model", "parameter"),
            "n_fits": ("Fits", ","),
            "estimate": ("Estimate", ".4g"),
            **interval(".4g"),
            "one_sided": ("Reach a bound", ".0%"),
            "not_identified": ("Not identified", ".0%"),
        },
    )


def _interval_charts(
    values: pd.DataFrame, models: list[str], name: str, heading: str
) -> Iterator[Chart]:
    scalars = values[values["option"] + values["attribute"] == ""]
    shown = scalars.filter(
        ["model", "parameter", "fit", "level", "estimate", "low", "high", "note"]
    )
    for page in pages(shown, ["model", "parameter"]):
        for panel, rows in page.grid(1.9, most_columns=style.columns_for(shown)):
            rows, x = rows.sort_values("estimate"), np.arange(len(rows))
            model, is_doubtful = rows["model"].iloc[0], _is_doubtful(rows)
            # Nor does an interval that reaches a bound stretch the axis.
            spans = rows[["estimate", "low", "high"]].astype(float)
            spans.loc[rows["note"] != "", ["low", "high"]] = np.nan
            style.fit_axis(panel, "y", spans, is_doubtful)
            colour, is_dense = style.colour(models.index(model)), len(rows) > style.MOST_VECTOR_FITS
            panel.vlines(
                x, rows["low"], rows["high"], colour, alpha=0.5, lw=0.9, rasterized=is_dense
            )
            y = rows["estimate"]
            style.draw_fits(panel, x, y, is_doubtful, colour, "y", ms=3, rasterized=is_dense)
            title = f"{style.label(model, 20)}: {style.label(rows['parameter'].iloc[0], 20)}"
            panel.set(title=title, xticks=[], xlim=(-1, len(rows)))
            if "level" in rows and rows["fit"].nunique() == 1 and len(rows) <= _MOST_LEVELS_NAMED:
                names = [style.label(level, 20) for level in rows["level"]]
                panel.set_xticks(x, names, rotation=style.upright_if(len(rows) > 2))
        legend = [style.key("estimate and 95% interval", color=style.PEOPLE, marker=".", lw=0.9)]
        legend += style.doubtful_legend(_is_doubtful(page.table))
        style.finish(page.figure, "Fits, sorted by their estimate", "Estimate", legend)
        caption = "Intervals that overlap widely cannot be used to rank people."
        yield page.chart(name, heading, caption)


def _differences_in_words(differences: pd.DataFrame) -> Iterator[str]:
    """Yield their count, and then the clear ones."""
    clear = differences[(differences["low"] > 0) | (differences["high"] < 0)]
    n_tested = int(differences["low"].count())
    yield (
        f"Of {count(n_tested, 'difference')} between conditions that could be estimated, "
        f"{len(clear):,} {'has' if len(clear) == 1 else 'have'} a 95% interval that excludes "
        f"0. By chance alone, about {n_tested / 20:.1f} would."
    )
    yield from at_most(_difference(row) for _, row in clear.iterrows())


def _difference(row: "pd.Series[float]") -> str:
    low, high = sorted([abs(row["low"]), abs(row["high"])])
    return (
        f"In {row['model']}, {row['name']} is {'higher' if row['low'] > 0 else 'lower'} in "
        f"{row['condition']} than in {row['other']}, by {abs(row['difference']):.3g} ({low:.3g} to "
        f"{high:.3g})."
    )


def _group_tables(group: pd.DataFrame, differences: pd.DataFrame) -> Exhibits:
    yield Table(
        "group-parameters",
        "Typical values, and how people differ",
        "The typical value is the population's median, and the interval says how well it is known. "
        "The next two columns give the range that holds 95% of people.",
        group,
        {
            **_WHICH,
            **if_filled(group, "condition"),
            "estimate": ("Typical", ".3g"),
            **interval(".3g"),
            "people_low": ("People from", ".3g"),
            "people_high": ("to", ".3g"),
            **if_filled(group, "note"),
        },
    )
    if len(differences):
        yield Table(
            "condition-differences",
            "Differences between conditions",
            "The typical value in one condition minus that in the other. The intervals are not "
            "corrected for their number. A parameter that is not identified has none.",
            differences,
            {
                **_WHICH,
                **texts("condition"),
                "other": ("Minus", TEXT),
                "difference": ("Difference", ".3g"),
                **interval(".3g"),
            },
        )


@section(180, "posteriors")
def posteriors(report: Report) -> Iterator[Section]:
    """It needs only their tables, and so not ArviZ."""
    title, results = "Posteriors", report.results
    if not results.manifest.plan.posterior:
        return
    if results.posterior_checks.empty:
        yield Section(title, [], "No model had free parameters and enough successful fits.")
        return
    failures, names = list(failed_posteriors(results)), file_names(results.manifest.models)
    text = [
        "A posterior holds every combination of values that the data and the priors leave "
        f"plausible. Its draws are in {listing(names[label] for label in results.posteriors)}. "
        f"They are trusted only if every R-hat is below {sampler.LARGEST_R_HAT}, every value has "
        f"{sampler.FEWEST_EFFECTIVE} effective draws, and at most {sampler.MOST_DIVERGING:.1%} of "
        "the draws diverged.",
        *(failures or ["Every run of the sampler passed these checks."]),
    ]
    yield Section(
        title,
        _posterior_exhibits(results, report.fitted),
        text=text,
        points=at_most(trade_off_findings(report.jointly_named)),
    )


def _posterior_exhibits(results: Results, names: Mapping[str, str]) -> Exhibits:
    checks = results.posterior_checks
    worst = checks.assign(passed=checks["status"] == OK).groupby("model", sort=False)
    yield Table(
        "posterior-checks",
        "Checks on the sampler",
        "The worst over all of a model's values and runs. R-hat is near 1 where the chains agree.",
        worst.agg(
            n_runs=("passed", "size"),
            n_passed=("passed", "sum"),
            r_hat=("r_hat", "max"),
            effective_draws=("effective_draws", "min"),
            divergences=("divergences", "max"),
        ).reset_index(),
        {
            **texts("model"),
            "n_runs": ("Runs of the sampler", ","),
            "n_passed": ("Passed", ","),
            "r_hat": ("R-hat", ".3f"),
            "effective_draws": ("Effective draws", ",.0f"),
            "divergences": ("Divergences", ","),
        },
    )
    if len(results.trade_offs):
        yield Table(
            "posterior-trade-offs",
            "Trade-offs between parameters",
            "The correlation of two values within one fit's draws, on their fitting scales. It "
            "says what the data cannot tell apart, and not how people differ. These are each "
            "model's strongest, and trade_offs.csv has the rest.",
            under_names(results.trade_offs, names).groupby("model").head(_MOST_TRADE_OFFS),
            {
                **texts("model", "parameter"),
                "other": ("With", TEXT),
                "n_fits": ("Fits", ","),
                "correlation": ("Median r", ".2f"),
                "lowest": ("Lowest", ".2f"),
                "highest": ("Highest", ".2f"),
            },
        )
    if (estimates := results.posterior_parameters).empty:
        estimates = results.shrunken_parameters
    estimates = under_names(estimates.dropna(subset="estimate"), names)
    heading = "Each fit's posterior median and interval"
    yield from _interval_charts(estimates, list(names.values()), "posteriors", heading)
