"""How the models compare: over the group, in total, on held-out responses and person by person."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from catmodel._arrays import Floats
from catmodel._compare.summary import Regression
from catmodel._compare.verdict import BY_BIC, BY_HELD_OUT, BY_PREDICTION, MEANS, TWINS, Verdict
from catmodel._data.rows import named_conditions
from catmodel._estimate.selection import DECISIVE, FEWEST_FOR_HEADLINE
from catmodel._report import style
from catmodel._report.conclusion import (
    SHARING,
    VERBS,
    Comparison,
    effect_of_exclusions,
    has_inseparable_twins,
    headline,
    left_out,
    same_models,
    why_same,
)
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
from catmodel._report.findings import SCHEMES, form_findings, held_out_findings
from catmodel._report.sections import Report, section
from catmodel._results.plan import PARTICIPANT
from catmodel._words import count, listing, p_value, sorted_names

_MOST_NAMED_BARS, _MOST_PARTED_BARS, _BAR_WIDTH = 20, 60, 0.85
_MOST_ON_ONE_SCALE = 3
_UNITS = {BY_PREDICTION: "log evidence", BY_BIC: "BIC", BY_HELD_OUT: "held-out log-likelihood"}
_WHAT_EVIDENCE_IS = {
    BY_PREDICTION: "A model's log evidence is the sum of the log probabilities that it gave to the "
    "responses before each was made, knowing only other people and this person's past. So a "
    "flexible model gains nothing by bending to the data afterwards. Higher is better, and to "
    "predict better means to have more of it.",
    BY_BIC: "The evidence here is BIC, which is the misfit at the best parameter values plus a "
    "charge for each parameter. Lower is better, and to fit better means to have a lower BIC.",
}


def _whose(table: pd.DataFrame) -> Columns:
    """The columns that open each table of the comparison."""
    block: Columns = {"block": ("Block", "d")} if "block" in table else {}
    return if_filled(table, "condition") | block | texts("model")


@section(0, "evidence", needs_fits=False)
def opening(report: Report) -> Iterator[Section]:
    """The conclusion's figure, which needs no heading."""
    if len(report.verdict.scores):
        yield Section("", [_evidence_chart(report)])


def _evidence_chart(report: Report) -> Chart:
    verdict, completeness = report.verdict, report.completeness
    table, marks = verdict.gains, {"guessing": 0.0}
    what = "−BIC/2" if verdict.source == BY_BIC else "Log evidence"
    unit = "mean" if verdict.shared == MEANS else "response"
    column, axis = "gain", f"{what} per {unit}, above guessing"
    caption = f"Further right {VERBS[verdict.source]} better, over all the {unit}s together."
    if completeness:
        table = completeness.table.assign(yardstick=completeness.yardstick)
        caption += " The yardstick is a black box that learned from the other people."
        if report.results.manifest.has_races:
            caption += " It predicts no times, so this figure is of the choices alone."
        if completeness.is_informative:  # as the conclusion has it
            column, axis = "share", f"{what}, as a share of the way from guessing to the yardstick"
        else:
            table = table.assign(low=table["gain_low"], high=table["gain_high"])
        marks["yardstick"] = 1.0 if column == "share" else completeness.yardstick
    figure = Figure((style.page_width(), 0.95 + 0.27 * len(table)), layout="constrained")
    panel, names = figure.add_subplot(), [style.label(model, 26) for model in table.index]
    colours, rows = [report.colours[model] for model in table.index], range(len(table))
    panel.hlines(rows, table["low"], table["high"], colours, lw=2)
    panel.scatter(table[column], rows, 36, colours, zorder=3)
    if column == "share":
        panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for at, (name, x) in enumerate(marks.items()):
        panel.axvline(x, color=style.PEOPLE, lw=0.8, ls=style.DASHES[at])
        # Back to back, so that the two stay apart where their lines are close.
        side = "right" if x == min(marks.values()) else "left"
        panel.text(x, 1.02, name, ha=side, va="bottom", transform=panel.get_xaxis_transform())
    panel.set_yticks(rows, names)
    panel.set_ylim(len(table) - 0.4, -0.6)
    panel.margins(x=0.1)
    panel.tick_params(left=False)
    panel.spines["left"].set_visible(False)
    style.finish(figure, axis, "")
    if verdict.n_participants > 1:
        caption += " Bars are 95% intervals over people."
    if verdict.n_participants > 1 and verdict.has_rivals:
        caption += " They can overlap where a lead is reliable, since that is judged within people."
    return Chart("evidence", "How good each model is", caption, figure, table.reset_index())


@section(30, "attributions", "models-by-block", needs_fits=False)
def model_frequencies(report: Report) -> Iterator[Section]:
    title, frequencies = "Which model people follow", report.comparison.frequencies
    if frequencies.empty:
        return
    first = frequencies.iloc[0]
    text = [
        "A sum over people can be decided by a few of them. This analysis lets each participant "
        "follow a model of their own, and asks how common each model is. It goes by each "
        f"participant's {_UNITS[first['evidence']]}"
    ]
    if "block" in frequencies:
        text[0] += " in one block, so they may follow another model in the next."
    else:
        text[0] += ", over all their runs."
    if first["n_participants"] < FEWEST_FOR_HEADLINE:
        text.append(
            f"With fewer than {FEWEST_FOR_HEADLINE} participants it can seldom name a winner, so "
            "the conclusion does not rest on it."
        )
    yield Section(title, _frequency_exhibits(report.comparison, report.colours), text=text)


def _frequency_exhibits(comparison: Comparison, colours: dict[str, str]) -> Exhibits:
    if "block" in (frequencies := comparison.frequencies):
        yield from _block_charts(frequencies, colours)
    yield Table(
        "model-frequencies",
        "How common each model is",
        "Share is the estimated part of the population that follows the model. P(most common) is "
        "the protected exceedance probability: the chance that the model is more common than each "
        "of the others, allowing for the risk that all are equally common, which is P(all equal). "
        f"A winner needs a P(most common) above {DECISIVE}.",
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
    if "block" not in frequencies:
        yield _attribution_chart(comparison, colours)


def _block_charts(frequencies: pd.DataFrame, colours: dict[str, str]) -> Iterator[Chart]:
    models = list(frequencies["model"].unique())
    for page in pages(frequencies, ["condition"]):
        lines = {}
        for panel, rows in page.grid(2.0, most_columns=3):
            for model, shares in rows.groupby("model", sort=False):
                blocks, colour = shares["block"], colours[str(model)]
                marker = style.marker(models.index(model))
                style.draw_band(panel, blocks, shares["low"], shares["high"], colour, 0.15)
                [lines[str(model)]] = panel.plot(
                    blocks, shares["frequency"], color=colour, marker=marker, ms=4
                )
            panel.set(title=panel.get_title() or "everyone", ylim=(0, 1))
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        legend = [(line, model) for model, line in lines.items()]
        style.finish(page.figure, "Block", "Share of people", legend)
        caption = "The estimated share of people who follow each model, with its 95% interval."
        yield page.chart(
            "models-by-block", "The models that people follow, block by block", caption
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
    if len(shares) <= _MOST_PARTED_BARS:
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


@section(40, needs_fits=False)
def evidence(report: Report) -> Iterator[Section]:
    results, verdict = report.results, report.verdict
    if verdict.scores.empty:
        return
    text = [_WHAT_EVIDENCE_IS[verdict.source], *left_out(results, verdict)]
    if verdict.has_rivals:
        text += _notes_on_comparing(report)
    text += [*same_models(verdict), *why_same(results, verdict)]
    conditions = verdict.by_condition if len(results.manifest.models) > 1 else {}
    points = [_in_condition(report, name) for name in conditions]
    yield Section("Evidence for each model", _evidence_tables(report), text=text, points=points)


def _notes_on_comparing(report: Report) -> Iterator[str]:
    results, verdict = report.results, report.verdict
    if verdict.rests_on_selection:
        yield (
            "The conclusion asks which model most people follow. The tables here ask how far "
            "ahead a model is in total, where a few people with large leads can outweigh the rest."
        )
    if verdict.by_block:
        yield "Each block is judged on its own, with no correction for the number of blocks."
    if verdict.shared:
        yield (
            f"{SHARING[verdict.shared].fact}. If people differ, even the model that all of them "
            "follow can lose on their pooled responses."
        )
    if verdict.source != BY_BIC:
        return
    if (by_aic := verdict.ranking["aic"].idxmin()) != verdict.best:
        yield f"AIC, which charges less for each parameter than BIC, would put {by_aic} first."
    if labels := results.manifest.with_priors:
        yield (
            f"The estimates of {listing(labels, most=100)} are posterior modes. Their "
            "log-likelihoods are not maxima, so AIC and BIC are only a rough guide, which is "
            "hardest on a model with many parameters. Held-out log-likelihood is valid with priors"
            + (", so go by that." if len(results.held_out) else ": add --cross-validate.")
        )


def _in_condition(report: Report, name: str) -> str:
    verdict = report.verdict.by_condition[name]
    size = "" if verdict.is_pooled else f" ({count(verdict.n_participants, 'participant')})"
    text = f"In condition {name}{size}: {headline(verdict)}"
    are_all_apart = len(verdict.equivalent_models) == verdict.scores["model"].nunique()
    if are_all_apart and has_inseparable_twins(report.results, verdict):
        text += (
            f" Here {listing(TWINS)} are the same model, so a difference between them comes "
            "only from their settings or from what they share with other conditions."
        )
    return text


def _evidence_tables(report: Report) -> Exhibits:
    ranking, source = report.comparison.ranking, report.verdict.source
    caption = "Sums over the runs that every model could fit."
    if source == BY_BIC:
        scores: Columns = {"bic": ("BIC", ",.1f"), "delta_bic": ("Behind", ",.1f")}
    else:
        caption += " The error is that of computing the evidence by sampling."
        scores = {
            "log_evidence": ("Log evidence", ",.1f"),
            "error": ("Error", ",.1f"),
            "delta_evidence": ("Behind", lambda gap: f"{abs(gap):,.1f}"),
        }
    if ranking["n_best"].notna().any():
        caption += " The last columns count participants."
        scores |= {
            "n_best": ("Best for", ","),
            "n_above_chance": ("Beats guessing for", ","),
            "n_participants": ("Of", ","),
        }
    if ranking["model"].nunique() == 1:
        scores = {name: it for name, it in scores.items() if it[0] not in ("Behind", "Best for")}
    yield Table("ranking", "The models in order", caption, ranking, _whose(ranking) | scores)
    if len(report.comparison.differences) and not report.verdict.is_pooled:
        yield _differences_table(report.comparison.differences, _UNITS[source])


@section(45, needs_fits=False)
def similarity_forms(report: Report) -> Iterator[Section]:
    if (forms := report.jointly_named.forms).empty:
        return
    text = [
        "Similarity can fall with distance exponentially (p = 1) or as a Gaussian (p = 2). The "
        "evidence allows for both, unless you choose one, as with --set p=1.",
        " ".join(form_findings(report.jointly_named, with_unclear=True)),
    ]
    scores: Columns = {"log_evidence": ("Log evidence", ",.1f"), "share": ("Share", ".0%")}
    table = Table(
        "similarity-forms",
        "Evidence for each form",
        "The log evidence is the model's if everyone had that form. The share is of the fits, if "
        "each may have its own.",
        forms,
        texts("model", "form") | scores,
    )
    yield Section("The form of similarity", [table], text=text)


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
        " ".join(SCHEMES[scheme].explanation for scheme in ranking["scheme"].unique()),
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


@section(140, "participant-differences")
def participants(report: Report) -> Iterator[Section]:
    verdict = report.verdict
    if verdict.has_rivals and not (verdict.shared or verdict.by_block):
        yield Section("Participants", _difference_charts(verdict))


def _difference_charts(verdict: Verdict) -> Iterator[Chart]:
    pairs = verdict.leads
    unit, column = _UNITS[verdict.source], "bic_lead" if verdict.source == BY_BIC else "lead"
    scores = verdict.scores.assign(condition=named_conditions(verdict.scores["condition"]))
    condition = scores.groupby("participant")["condition"].agg(
        lambda names: names.iloc[0] if names.nunique() == 1 else "several conditions"
    )
    colours = {name: style.colour(at) for at, name in enumerate(sorted_names(condition))}
    figure, axes = style.panel_grid(len(pairs), 2.4, most_columns=3 if len(condition) <= 12 else 2)
    # Among many rivals, one hopeless model would flatten the others' bars.
    if len(pairs) <= _MOST_ON_ONE_SCALE:
        for panel in axes[1:]:
            panel.sharey(axes[0])
    tables = []
    for panel, model, rival in zip(axes, pairs["model"], pairs["rival"], strict=True):
        lead = verdict.lead_of(model, rival).sort_values(ascending=False)
        table = pd.DataFrame(
            {"condition": condition[lead.index], "model": model, "rival": rival, column: lead}
        )
        tables.append(table.reset_index())
        _draw_bars(panel, np.asarray(lead), list(table["condition"].map(colours)))
        panel.axhline(0, color=style.PEOPLE, lw=0.7)
        _tick_participants(panel, lead.index)
        sides = [f"above 0: {style.label(model)} better", f"below 0: {style.label(rival)} better"]
        panel.set(title="\n".join(sides), xlim=(-1.2, len(lead) + 0.2))
    legend = [(Patch(color=shade), name) for name, shade in colours.items()]
    style.finish(
        figure, "Participants, sorted", f"Lead in {unit}", legend if len(legend) > 1 else ()
    )
    yield Chart(
        "participant-differences",
        f"How far {verdict.best} leads, participant by participant",
        "A bar is one participant, over all their runs.",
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
    tables = [_regression_table(report.choices.regression)] if report.has_choices else []
    yield Section("Statistics", [*tables, _likelihood_table(report)])


def _likelihood_table(report: Report) -> Table:
    verdict, ranking = report.verdict, report.comparison.ranking
    caption, ratio = "Sums over the runs, at each fit's own estimates.", Columns()
    if ranking["pseudo_r2"].notna().any():
        caption += " Pseudo-R² is 1 minus the ratio of the log-likelihood to that of guessing."
        ratio = {"pseudo_r2": ("Pseudo-R²", ".3f")}
    if report.results.manifest.has_races:
        caption += " A race's numbers cannot be compared with those of a fit to choices alone."
    if verdict.source != BY_BIC:
        caption += (
            " These are for those who must report them. They can order the models differently "
            "from the evidence, and the conclusion does not rest on them."
        )
    columns = _whose(ranking) | {
        "n_parameters": ("Parameters", ","),
        "log_likelihood": ("Log-likelihood", ",.1f"),
        "aic": ("AIC", ",.1f"),
        "bic": ("BIC", ",.1f"),
        **ratio,
    }
    return Table("likelihoods", "Log-likelihood, AIC and BIC", caption, ranking, columns)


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


def _differences_table(differences: pd.DataFrame, unit: str) -> Table:
    caption = f"The mean lead in {unit} of each model over its rival, per participant."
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
    text = effect_of_exclusions(report.results, report.verdict)
    yield Section("Exclusions", [table], text=text)
