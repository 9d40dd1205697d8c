"""How the models compare: over the group, in total, on held-out responses and person by person."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from catmodel._arrays import Floats
from catmodel._compare.summary import Regression
from catmodel._compare.verdict import BY_BIC, Verdict
from catmodel._data.rows import named_conditions
from catmodel._estimate.held_out import (
    FOLDS,
    FORWARD,
    N_FOLDS,
    NEW_CONDITION,
    NEW_PARTICIPANTS,
    TEST_TRIALS,
)
from catmodel._estimate.leaving_out import MOST_FOLDS
from catmodel._estimate.selection import FEWEST_FOR_HEADLINE
from catmodel._report import style
from catmodel._report.conclusion import Comparison
from catmodel._report.exhibits import (
    TEXT,
    Chart,
    Columns,
    Section,
    Table,
    if_filled,
    interval,
    pages,
    texts,
)
from catmodel._report.findings import held_out_findings
from catmodel._report.sections import Report, section
from catmodel._results.plan import PARTICIPANT
from catmodel._words import listing, p_value, sorted_names

_MOST_NAMED_BARS, _BAR_WIDTH = 60, 0.85
_MOST_PAIRS, _MOST_ON_ONE_SCALE = 6, 3
_SCHEMES = {
    FOLDS: f"Folds: each run's trials were dealt into {N_FOLDS} sets, and each set was predicted "
    "from a fit to the others.",
    FORWARD: f"Forward: the second half of each run was predicted in {N_FOLDS} steps, each from a "
    "fit to all trials before it.",
    TEST_TRIALS: "Test trials: those without feedback were predicted from a fit to those with it.",
    NEW_PARTICIPANTS: f"New participants: people were dealt into up to {MOST_FOLDS} groups, and "
    "each group's choices were predicted from a fit to the other people.",
    NEW_CONDITION: "New condition: each condition's choices were predicted from a fit to the other "
    "conditions.",
}


def _whose(table: pd.DataFrame) -> Columns:
    """The columns that open each table of the comparison."""
    block: Columns = {"block": ("Block", "d")} if "block" in table else {}
    return if_filled(table, "condition") | block | texts("model")


@section(30)
def model_frequencies(report: Report) -> Iterator[Section]:
    if report.verdict.is_shared:
        return
    title, frequencies = "Which model people follow", report.comparison.frequencies
    if frequencies.empty:
        yield Section(title, [], "This needs two or more participants, and two different models.")
        return
    first = frequencies.iloc[0]
    text = [
        "A sum over people can be decided by a few of them. This analysis lets each participant "
        "follow a model of their own, and asks how common each model is. The evidence is each "
        f"participant's {first['evidence']}"
    ]
    if "block" in frequencies:
        text[0] += " in one block, so they may follow another model in the next."
        charts = _block_charts(frequencies, report.colours)
        exhibits = itertools.chain[Chart | Table](charts, [_frequency_table(frequencies)])
    else:
        text[0] += ", over all their runs"
        text[0] += (
            ", since the models were not cross-validated." if first["evidence"] == BY_BIC else "."
        )
        exhibits = itertools.chain(
            [_frequency_table(frequencies), _attribution_chart(report.comparison, report.colours)]
        )
    if first["n_participants"] < FEWEST_FOR_HEADLINE:
        text.append(
            f"With fewer than {FEWEST_FOR_HEADLINE} participants it can seldom name a winner, so "
            "the conclusion does not rest on it."
        )
    yield Section(title, exhibits, text=text)


def _frequency_table(frequencies: pd.DataFrame) -> Table:
    return Table(
        "model-frequencies",
        "How common each model is",
        "Share is the estimated part of the population that follows the model. P(most common) is "
        "the protected exceedance probability: the chance that the model is more common than each "
        "of the others, allowing for the risk that all are equally common, which is P(all equal).",
        frequencies,
        {
            **_whose(frequencies),
            "n_participants": ("n", ","),
            "frequency": ("Share", ".0%"),
            **interval(".0%"),
            "protected_exceedance": ("P(most common)", p_value),
            "omnibus_risk": ("P(all equal)", p_value),
        },
    )


def _block_charts(frequencies: pd.DataFrame, colours: dict[str, str]) -> Iterator[Chart]:
    models = list(frequencies["model"].unique())
    for page in pages(frequencies, ["condition"]):
        figure, panels = page.grid(2.0, most_columns=3)
        lines = {}
        for panel, title, rows in panels:
            for model, shares in rows.groupby("model", sort=False):
                blocks, colour = shares["block"], colours[str(model)]
                marker = style.marker(models.index(model))
                style.draw_band(panel, blocks, shares, colour, 0.15)
                [lines[str(model)]] = panel.plot(
                    blocks, shares["frequency"], color=colour, marker=marker, ms=4
                )
            panel.set(title=title or "everyone", ylim=(0, 1))
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        legend = [(line, model) for model, line in lines.items()]
        style.finish(figure, "Block", "Share of people", legend)
        caption = "The estimated share of people who follow each model, with its 95% interval."
        yield page.chart(
            "models-by-block", "The models that people follow, block by block", caption, figure
        )


def _attribution_chart(comparison: Comparison, colours: dict[str, str]) -> Chart:
    everyone = comparison.attributions[comparison.attributions["condition"] == ""]
    models = list(comparison.frequencies.loc[comparison.frequencies["condition"] == "", "model"])
    shares = everyone.pivot(index="participant", columns="model", values="probability")[models]
    likeliest = shares.to_numpy().argmax(axis=1)
    shares = shares.iloc[np.lexsort((-shares.max(axis=1), likeliest))]
    figure, [panel] = style.panel_grid(1, 1.7, most_columns=1)
    edges, tops = np.arange(len(shares) + 1) - 0.5, shares.cumsum(axis=1)
    for model in reversed(models):
        panel.stairs(tops[model], edges, fill=True, color=colours[model])
    panel.set(xlim=(edges[0], edges[-1]), ylim=(0, 1))
    if len(shares) <= _MOST_NAMED_BARS:
        panel.vlines(edges, 0, 1, color="white", lw=1)
    _tick_participants(panel, shares.index)
    legend = [(Patch(color=colours[model]), model) for model in models]
    style.finish(figure, "Participants, sorted", "Probability", legend)
    return Chart(
        "attributions",
        "The model that each participant follows",
        "A column is one participant, divided by the probability that they follow each model. It "
        "weighs their own data with how common the models are in the whole group.",
        figure,
        comparison.attributions,
    )


def _tick_participants(panel: Axes, people: "pd.Index[str]") -> None:
    names = [style.label(name, 16) for name in people] if len(people) <= _MOST_NAMED_BARS else []
    turn = style.upright_if(len(names) > 1)
    panel.set_xticks(range(len(names)), names, size="small", rotation=turn)


@section(40)
def model_fit(report: Report) -> Iterator[Section]:
    ranking = report.comparison.ranking
    caption = (
        "Sums over the runs that every model could fit. A higher log-likelihood and a lower AIC or "
        "BIC is better. Pseudo-R² is 1 minus the ratio of the log-likelihood to that of guessing."
    )
    columns = _whose(ranking) | {
        "n_parameters": ("Parameters", ","),
        "log_likelihood": ("Log-likelihood", ",.1f"),
        "aic": ("AIC", ",.1f"),
        "bic": ("BIC", ",.1f"),
        "delta_bic": ("ΔBIC", ",.1f"),
        "pseudo_r2": ("Pseudo-R²", ".3f"),
    }
    if ranking["n_best"].notna().any():
        caption += " The last columns count participants."
        columns |= {
            "n_best": ("Best for", ","),
            "n_above_chance": ("Beats chance for", ","),
            "n_participants": ("Of", ","),
        }
    if ranking["model"].nunique() == 1:
        columns = {name: columns[name] for name in columns if name not in ("delta_bic", "n_best")}
    yield Section("Model fit", [Table("ranking", "Fit of each model", caption, ranking, columns)])


@section(50)
def held_out_prediction(report: Report) -> Iterator[Section]:
    manifest = report.results.manifest
    if not (manifest.plan.cross_validate or manifest.plan.leave_out):
        return
    title, ranking = "Held-out prediction", report.comparison.held_out
    if ranking.empty:
        yield Section(title, [], "No run had enough trials to fit on some and predict the others.")
        return
    text = [
        "A flexible model can fit noise. Here each model still lived through every trial, but was "
        "scored only on responses that it was not fitted to, so extra parameters earn nothing "
        "unless they help to predict.",
        " ".join(_SCHEMES[scheme] for scheme in ranking["scheme"].unique()),
    ]
    responsive = manifest.learn_from_responses
    if responsive and manifest.plan.cross_validate:
        text[1] += (
            f" Learning in {listing(responsive)} depends on the responses, so later ones would "
            "give earlier ones away. All the models were therefore only asked to predict forward."
        )
    text.append(" ".join(held_out_findings(ranking[ranking["condition"] == ""])))
    table = Table(
        "held-out",
        "Prediction of held-out responses",
        "P(response) is the geometric mean of the probabilities given to the responses made. "
        "Behind is the mean loss in log-likelihood per participant against the best model, "
        "with its uncorrected t interval.",
        ranking.sort_values("scheme", kind="stable"),
        {
            "scheme": ("Held out", TEXT),
            **_whose(ranking),
            "n_responses": ("Responses", ","),
            "log_likelihood": ("Log-likelihood", ",.1f"),
            "mean_probability": ("P(response)", ".3f"),
            "behind": ("Behind", ",.2f"),
            **interval(",.2f", "CI"),
        },
    )
    yield Section(title, [table], text=text)


@section(140)
def participants(report: Report) -> Iterator[Section]:
    if not (report.verdict.is_shared or report.verdict.by_block):
        charts = _difference_charts(report.verdict)
        yield Section("Participants", charts, "There are no two different models to compare.")


def _difference_charts(verdict: Verdict) -> Iterator[Chart]:
    pairs = verdict.differences if len(verdict.differences) <= _MOST_PAIRS else verdict.leads
    if pairs.empty:
        return
    scores = verdict.scores.assign(condition=named_conditions(verdict.scores["condition"]))
    condition = scores.groupby("participant")["condition"].agg(
        lambda names: names.iloc[0] if names.nunique() == 1 else "several conditions"
    )
    colours = {name: style.colour(at) for at, name in enumerate(sorted_names(condition))}
    few = len(condition) <= 12
    figure, axes = style.panel_grid(len(pairs), 2.6 if few else 2.3, most_columns=3 if few else 1)
    # Among many rivals, one hopeless model would flatten the others' bars.
    for panel in axes[1:] if len(pairs) <= _MOST_ON_ONE_SCALE else []:
        panel.sharey(axes[0])
    tables = []
    for panel, model, rival in zip(axes, pairs["model"], pairs["rival"], strict=True):
        lead = (verdict.bic[rival] - verdict.bic[model]).sort_values(ascending=False)
        table = pd.DataFrame(
            {"condition": condition[lead.index], "model": model, "rival": rival, "bic_lead": lead}
        )
        tables.append(table.reset_index())
        _draw_bars(panel, lead.to_numpy(), list(table["condition"].map(colours)))
        panel.axhline(0, color=style.PEOPLE, lw=0.7)
        _tick_participants(panel, lead.index)
        sides = [f"above 0: {style.label(model)} better", f"below 0: {style.label(rival)} better"]
        title = ("\n" if few else "; ").join(sides)
        panel.set(title=title, xlim=(-1.2, len(lead) + 0.2))
    legend = [(Patch(color=shade), name) for name, shade in colours.items()]
    style.finish(figure, "Participants, sorted", "Lead in BIC", legend if len(legend) > 1 else ())
    yield Chart(
        "participant-differences",
        "Differences in fit, participant by participant",
        "A bar is one participant, over all their runs. Between models with equally many "
        "parameters, the lead in BIC is twice the lead in log-likelihood.",
        figure,
        pd.concat(tables),
    )


def _draw_bars(panel: Axes, heights: Floats, colours: list[str]) -> None:
    """As one collection: `Axes.bar` makes an object of each, which is slow and large."""
    x = np.arange(len(heights))[:, None] + _BAR_WIDTH * np.array([-0.5, -0.5, 0.5, 0.5])
    corners = np.dstack([x, heights[:, None] * np.array([0, 1, 1, 0])])
    is_many = len(heights) > style.MOST_VECTOR_POINTS
    bars = PolyCollection(list(corners), facecolors=colours, linewidths=0, rasterized=is_many)
    bars.sticky_edges.y.append(0)
    panel.add_collection(bars)
    panel.autoscale_view()


@section(190)
def statistics(report: Report) -> Iterator[Section]:
    tables = [_regression_table(report.choices.regression)]
    if len(report.comparison.differences):
        tables.append(_differences_table(report.comparison.differences))
    yield Section("Statistics", tables)


def _regression_table(regression: Regression) -> Table:
    return Table(
        "accuracy-regression",
        "Accuracy by trial and condition",
        regression.note,
        regression.terms,
        {
            **texts("term"),
            "log_odds": ("Log odds", ".3f"),
            "standard_error": ("SE", ".3f"),
            "odds_ratio": ("Odds ratio", ".2f"),
            **interval(".2f", "CI"),
            "p": ("p", p_value),
        },
    )


def _differences_table(differences: pd.DataFrame) -> Table:
    caption = "The mean lead in BIC of each model over its rival, with the participant as the unit."
    columns = _whose(differences) | texts("rival") | {"n_participants": ("n", ",")}
    if differences["n_better"].notna().any():
        columns |= {"n_better": ("Better for", ","), "n_worse": ("Worse for", ",")}
    columns["mean"] = "Mean lead", ",.2f"
    if differences["p"].notna().any():
        caption += " Each has a paired t test."
        columns |= interval(",.2f", "CI") | {"t": ("t", ".2f"), "p_holm": ("p", p_value)}
        if differences.duplicated(list(differences.filter(["condition", "block"]))).any():
            caption += (
                " Holm's correction is over the pairs of models. The intervals are not corrected."
            )
            columns["p_holm"] = "p (Holm)", p_value
    return Table(
        "paired-differences", "Paired differences between models", caption, differences, columns
    )


@section(200)
def exclusions(report: Report) -> Iterator[Section]:
    if (rows := report.results.exclusions).empty:
        return
    rules = rows.assign(is_whole=rows["excluded"] == PARTICIPANT).groupby("rule")
    summary = rules.agg(
        reason=("reason", "first"),
        criterion=("criterion", "first"),
        n_participants=("is_whole", "sum"),
        n_responses=("n_responses", "sum"),
        whose=("participant", listing),
    )
    table = Table(
        "exclusion-summary",
        "Exclusions",
        "What two rules exclude is counted once. An excluded response's trial still teaches the "
        "models. The file exclusions.csv has the counts for each participant.",
        summary.reset_index(drop=True),
        {
            "reason": ("Reason", TEXT),
            "criterion": ("Rule", TEXT),
            "n_participants": ("Participants excluded", ","),
            "n_responses": ("Responses excluded", ","),
            "whose": ("Whose", TEXT),
        },
    )
    yield Section("Exclusions", [table])
