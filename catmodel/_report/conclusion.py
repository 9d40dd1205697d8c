"""`compare`: the verdict in plain words, with its tables."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from catmodel._arguments import checked
from catmodel._compare.verdict import (
    TWINS,
    Verdict,
    comparable,
    joint_name,
    verdict_of,
    verdict_tables,
    with_predictive,
)
from catmodel._data.columns import OPTION_SCOPE, RUN
from catmodel._data.rows import distinct_rows
from catmodel._data.table import modelled_rows
from catmodel._estimate.selection import DECISIVE
from catmodel._report.findings import (
    checks_of,
    data_warnings,
    effect_conclusions,
    held_out_findings,
    misfit_summary,
    time_summary,
)
from catmodel._results.plan import PARTICIPANT
from catmodel._results.results import Results
from catmodel._words import count, listing, p_value, probability, sorted_names

_RIVALS_IN_DETAIL = 3
_OF_SHARING = (
    "These participants share parameters, so this says which model fits their pooled responses, "
    "and not which model any of them follows. If people differ, even the model that all of them "
    "follow can lose. To ask which they follow, fit without --by."
)
_OF_RACES = (
    "These are races, fitted to choices and times together. Their log-likelihoods, AIC and BIC "
    "cannot be compared with those of fits to choices alone."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison:
    """Which model fits best. In every table, an empty `condition` stands for all the data.

    Where people share parameters, nobody is assigned to a model: `frequencies` and `attributions`
    are empty, and so are the counts of people. After a fit by block, every table but `held_out`
    has rows for each `block`.

    Attributes:
        conclusion: The report's opening sentences, headline first.
        ranking: A row per condition and model, best first.
        differences: A row per condition and pair of models.
        frequencies: Each model's share of the group.
        attributions: The probability that each participant follows each model.
        held_out: The models ranked by their predictions, if they were cross-validated.
        warnings: What is suspicious in the data. They are printed before the conclusion.
    """

    conclusion: tuple[str, ...]
    ranking: pd.DataFrame = field(repr=False)
    differences: pd.DataFrame = field(repr=False)
    frequencies: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    attributions: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    held_out: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([*(f"Warning: {text}" for text in self.warnings), *self.conclusion])


@checked
def compare(results: Results) -> Comparison:
    """Rank the fitted models, overall and per condition, and find the most common one.

    Args:
        results: What `fit` or `load_results` gave.

    Returns:
        The conclusion and its tables. Print it to read the conclusion.
    """
    return comparison_of(results, verdict_of(results))


def comparison_of(results: Results, verdict: Verdict) -> Comparison:
    return Comparison(
        conclusion=(*_conclusion(results, verdict), *effect_conclusions(results)),
        warnings=tuple(data_warnings(results)),
        **verdict_tables(results, verdict),
    )


def _conclusion(results: Results, verdict: Verdict) -> Iterator[str]:
    """Yield the headline, and then a paragraph for each finding."""
    if verdict.scores.empty:
        yield "No run could be fitted by every model, so there is nothing to compare."
        return
    is_by_block = bool(verdict.by_block) and verdict.has_rivals
    yield from _block_findings(results, verdict) if is_by_block else _findings(results, verdict)
    n_runs, n_compared = (
        len(scores.drop_duplicates(RUN)) for scores in (results.scores, verdict.scores)
    )
    if n_compared < n_runs:
        yield (
            f"This comparison rests on {n_compared:,} of {n_runs:,} runs: those that every model "
            "could fit."
        )
    compared = set(verdict.scores["model"])
    if unfitted := [label for label in results.manifest.models if label not in compared]:
        yield f"{listing(unfitted)} could not be fitted to any run."
    if results.manifest.plan.exclude:
        yield _effect_of_exclusions(results, verdict, is_by_block=is_by_block)
    if results.manifest.has_races:
        yield _OF_RACES


def _findings(results: Results, verdict: Verdict) -> Iterator[str]:
    yield _headline(verdict)
    yield from _why_same(results, verdict)
    if verdict.is_shared and verdict.has_rivals:
        yield _OF_SHARING
    yield from _evidence_with_priors(results)
    if verdict.rests_on_selection:
        yield _frequencies(verdict)
        yield f"By BIC summed over everyone, {_by_totals(verdict)}"
    yield from _leads(verdict)
    yield _against_chance(verdict, is_race=results.manifest.has_races)
    leader, names = verdict.leader, verdict.names
    checks = [
        " ".join(held_out_findings(verdict.held_out)),
        misfit_summary(checks_of(results.predictive_checks, leader, names), leader),
        time_summary(checks_of(results.time_checks, leader, names), leader),
    ]
    yield from filter(None, checks)
    if len(results.manifest.models) > 1:
        yield from (_in_condition(results, verdict, name) for name in verdict.by_condition)


def _block_findings(results: Results, verdict: Verdict) -> Iterator[str]:
    yield _course(verdict)
    yield from _stretches_in_detail(verdict)
    yield from _why_same(results, verdict)
    yield from _evidence_with_priors(results)
    for name, within in verdict.by_condition.items():
        size = count(within.n_participants, "participant")
        yield f"In condition {name} ({size}): {_course(within)}"
    if predicted := " ".join(held_out_findings(verdict.held_out)):
        yield f"Held-out scores are sums over all the blocks. {predicted}"


def _stretches(verdict: Verdict) -> Iterator[tuple[str, list[int]]]:
    """Yield each finding with the successive blocks that have it."""
    findings = {}
    for block, within in verdict.by_block.items():
        if winner := within.winner:
            verb = "is the most common model" if within.rests_on_selection else "fits best"
            findings[block] = f"{winner} {verb}"
        elif within.beats_chance:
            findings[block] = "no model is reliably ahead"
        else:
            findings[block] = "no model fits better than guessing"
    for finding, blocks in itertools.groupby(findings, findings.__getitem__):
        yield finding, list(blocks)


def _named_blocks(blocks: Sequence[int]) -> str:
    if len(blocks) == 1:
        return f"block {blocks[0]}"
    return f"blocks {blocks[0]} {'and' if len(blocks) == 2 else 'to'} {blocks[-1]}"


def _course(verdict: Verdict) -> str:
    """Return the headline of a fit by block."""
    stretches: dict[str, list[str]] = {}
    for finding, blocks in _stretches(verdict):
        stretches.setdefault(finding, []).append(_named_blocks(blocks))
    if len(stretches) == 1 and len(verdict.by_block) > 1:
        return f"In every block, {next(iter(stretches))}."
    return " ".join(
        f"In {listing(named, most=100)}, {finding}." for finding, named in stretches.items()
    )


def _stretches_in_detail(verdict: Verdict) -> Iterator[str]:
    for _, blocks in _stretches(verdict):
        verdicts = [verdict.by_block[block] for block in blocks]
        if not (winner := verdicts[0].winner):
            continue
        where = f"In {_named_blocks(blocks)}"
        if verdicts[0].rests_on_selection:
            firsts = pd.DataFrame([within.frequencies.iloc[0] for within in verdicts])
            yield (
                f"{where}, an estimated {_span(firsts['frequency'].tolist(), '.0%')} follow "
                f"{winner}. The probability that it is the most common (the protected exceedance "
                f"probability) is {probability(firsts['protected_exceedance'].min())}"
                + (" in the least clear of them." if len(blocks) > 1 else ".")
            )
        else:
            leads = [within.ranking["delta_bic"].iloc[1] for within in verdicts]
            yield f"{where}, the BIC of {winner} is {_span(leads, ',.1f')} below the next model's."
    if any(within.n_participants > 1 for within in verdict.by_block.values()):
        yield "Each block is judged on its own, with no correction for the number of blocks."


def _span(values: Sequence[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(end, style) for end in (min(values), max(values))))


def _evidence_with_priors(results: Results) -> Iterator[str]:
    if labels := results.manifest.with_priors:
        yield (
            f"The estimates of {listing(labels, most=100)} are posterior modes, under the priors "
            "in the report's methods. Their log-likelihoods are not maxima, so AIC and BIC are "
            "only a rough guide, which is hardest on a model with many parameters. Held-out "
            "log-likelihood is valid with priors"
            + (", so go by that." if len(results.held_out) else ": add --cross-validate.")
        )


def _headline(verdict: Verdict) -> str:
    same = [
        f"{listing(labels)} are the same model on these data."
        for labels in verdict.equivalent_models
        if labels[1:]
    ]
    if verdict.has_rivals or not verdict.beats_chance:
        return " ".join([*same, _outcome(verdict), *_disagreement(verdict)])
    if same:
        return f"{same[0]} No comparison between them is possible."
    return f"{verdict.best} is the only model fitted, so there is no comparison."


def _disagreement(verdict: Verdict) -> Iterator[str]:
    """A total can hide conditions that reliably favour different models."""
    winners = [
        {
            label
            for labels in within.equivalent_models
            if joint_name(labels) == name
            for label in labels
        }
        for within in verdict.by_condition.values()
        if within.n_participants > 1 and (name := within.winner)
    ]
    if winners and not set.intersection(*winners):
        yield "The best model differs between conditions."


def _outcome(verdict: Verdict) -> str:
    if not verdict.rests_on_selection:
        return _by_totals(verdict)
    if verdict.winner:
        return f"{verdict.winner} is the most common model among these participants."
    return "No model is reliably the most common among these participants."


def _frequencies(verdict: Verdict) -> str:
    first = verdict.frequencies.iloc[0]
    return (
        f"Allowing that people differ, and judging each by {verdict.evidence_name}, an estimated "
        f"{first['frequency']:.0%} follow {first['model']} (95% interval {first['low']:.0%} to "
        f"{first['high']:.0%}). The probability that it is more common than any other model "
        f"compared is {probability(first['protected_exceedance'])} (the protected exceedance "
        f"probability; a winner needs over {f'{DECISIVE}'.lstrip('0')}). The risk that all are "
        f"equally common is {probability(first['omnibus_risk'])}."
    )


def _by_totals(verdict: Verdict) -> str:
    if not verdict.beats_chance:
        return "No model fits better than guessing."
    # In a fixed order, since headlines are compared to see what exclusions change.
    rivals = listing(sorted_names(verdict.unbeaten))
    if verdict.n_participants == 1:
        doubt = f", but hardly better than {rivals}" if rivals else ""
        return f"{verdict.best} fits this one participant best{doubt}."
    fits = "fits the pooled responses best" if verdict.is_shared else "fits best"
    if rivals:
        return (
            f"{verdict.best} {fits}{'' if verdict.is_shared else ' in total'}, but its lead "
            f"over {rivals} is not reliable across participants."
        )
    return f"{verdict.best} {fits}."


def _has_inseparable_twins(results: Results, verdict: Verdict) -> bool:
    if not set(TWINS) <= {entry.model for entry in results.manifest.plan.models}:
        return False
    asked = distinct_rows(modelled_rows(results.trials)[list({*RUN, *OPTION_SCOPE})])
    rows = asked.merge(verdict.scores[RUN].drop_duplicates())
    scopes = rows[OPTION_SCOPE].drop_duplicates().itertuples(index=False, name=None)
    return bool(rows.groupby(RUN)["question"].nunique().max() == 1) and all(
        len(results.trials.metadata.options[scope]) == 2 for scope in scopes
    )


def _why_same(results: Results, verdict: Verdict) -> Iterator[str]:
    if _has_inseparable_twins(results, verdict):
        yield (
            f"Each run asks one question with two options, and there {listing(TWINS)} with the "
            "same settings learn the same weights. Telling them apart takes several questions, or "
            "three or more options."
        )
    if verdict.has_rivals:
        for labels in (same for same in verdict.equivalent_models if same[1:]):
            yield f"{listing(labels)} fit every run alike, and count as one: {joint_name(labels)}."


def _leads(verdict: Verdict) -> Iterator[str]:
    ranking, best = verdict.ranking, verdict.ranking.iloc[0]
    for _, lead in verdict.leads.head(_RIVALS_IN_DETAIL).iterrows():
        rival = ranking.loc[lead["rival"]]
        gain = float(best["log_likelihood"] - rival["log_likelihood"])
        extra = int(best["n_parameters"] - rival["n_parameters"])
        cost = (
            f", with {abs(extra):,} {'more' if extra > 0 else 'fewer'} parameters" if extra else ""
        )
        text = (
            f"Against {lead['rival']}, the log-likelihood of {verdict.best} is {abs(gain):,.1f} "
            f"{'higher' if gain >= 0 else 'lower'}{cost}, and its BIC is "
            f"{rival['delta_bic']:,.1f} lower."
        )
        test = _paired_test(lead, is_corrected=len(ranking) > 2)
        if verdict.is_shared:
            if pd.notna(lead["p"]):
                verb = "is not" if lead["rival"] in verdict.unbeaten else "is"
                text += f" That lead {verb} reliable across participants{test}"
        elif lead["n_participants"] > 1:
            ties = lead["n_participants"] - lead["n_better"] - lead["n_worse"]
            outcomes = [
                f"better for {lead['n_better']:,} of {lead['n_participants']:,} participants"
            ]
            others = {"worse": lead["n_worse"], "equally well": ties}
            outcomes += [f"{how} for {n:,}" for how, n in others.items() if n]
            text += f" It fits {listing(outcomes)}{test}"
        yield text
    if len(rest := ranking["delta_bic"].iloc[1 + _RIVALS_IN_DETAIL :]):
        margins = (f"{name} by {margin:,.1f}" for name, margin in rest.items())
        yield f"In BIC it also leads {listing(margins, most=100)}."
    if len(ranking) > 2 and verdict.n_participants > 1 and ranking["n_best"].any():
        winners = [f"{name} for {n:,}" for name, n in ranking["n_best"].items() if n]
        ties = verdict.n_participants - ranking["n_best"].sum()
        yield (
            f"Person by person, the best model is {listing(winners, most=100)}"
            + (f"; for {ties:,} the best are tied." if ties else ".")
        )
    if (by_aic := ranking["aic"].idxmin()) != verdict.best:
        yield f"AIC, which charges less for each parameter than BIC, prefers {by_aic}."


def _paired_test(lead: "pd.Series[float]", *, is_corrected: bool) -> str:
    if pd.isna(lead["p"]):
        return "."
    return (
        f" (mean lead in BIC {lead['mean']:z,.1f}, 95% CI {lead['low']:z,.1f} to "
        f"{lead['high']:z,.1f}, {'corrected ' if is_corrected else ''}"
        f"p {p_value(lead['p_holm'], relation=True)})."
    )


def _against_chance(verdict: Verdict, *, is_race: bool) -> str:
    best = verdict.ranking.iloc[0]
    gain = best["log_likelihood"] - best["chance_log_likelihood"]
    outcome = "beats" if verdict.beats_chance else "does not beat"
    if verdict.is_shared:
        people = "on the pooled responses"
    elif verdict.n_participants == 1:
        people = "for this participant"
    else:
        outcome = "beats"
        people = f"for {int(best['n_above_chance']):,} of {verdict.n_participants:,} participants"
    size = "for the choices alone" if is_race else f"(pseudo-R² {best['pseudo_r2']:.2f})"
    return (
        f"Against chance, the log-likelihood of {verdict.best} is {abs(gain):,.1f} "
        f"{'higher' if gain >= 0 else 'lower'} {size}. With its "
        f"parameters charged for, it {outcome} guessing {people}."
    )


def _in_condition(results: Results, overall: Verdict, name: str) -> str:
    verdict = overall.by_condition[name]
    # Which models are the same needs saying only where it differs from the whole.
    is_news = verdict.equivalent_models != overall.equivalent_models or not verdict.has_rivals
    finding = _headline(verdict) if is_news else _outcome(verdict)
    text = f"In condition {name} ({count(verdict.n_participants, 'participant')}): {finding}"
    if verdict.rests_on_selection:
        first = verdict.frequencies.iloc[0]
        text += (
            f" An estimated {first['frequency']:.0%} follow {first['model']} (protected exceedance "
            f"probability {probability(first['protected_exceedance'])}). By summed BIC, "
            f"{_by_totals(verdict)}"
        )
    if verdict.has_rivals and verdict.beats_chance:
        lead, margin = verdict.leads.iloc[0], verdict.ranking["delta_bic"].iloc[1]
        text += f" Its BIC is {margin:,.1f} below that of {lead['rival']}"
        is_counted = verdict.n_participants > 1 and not verdict.is_shared
        text += f", which it beats for {lead['n_better']:,} of them." if is_counted else "."
    are_all_apart = len(verdict.equivalent_models) == verdict.scores["model"].nunique()
    if are_all_apart and _has_inseparable_twins(results, verdict):
        text += (
            f" Here {listing(TWINS)} are the same model, so a difference between them comes "
            "only from their settings or from parameters shared with other conditions."
        )
    return text


def _effect_of_exclusions(results: Results, verdict: Verdict, *, is_by_block: bool) -> str:
    if results.exclusions.empty:
        return "The plan's exclusion rules excluded nothing."
    whole = results.exclusions["excluded"] == PARTICIPANT
    responses = int(results.exclusions.loc[~whole, "n_responses"].sum())
    parts = [count(int(whole.sum()), "participant")] if whole.any() else []
    if responses:
        parts.append(count(responses, "further response" if parts else "response"))
    excluding = f"Excluding {listing(parts)}"
    if is_by_block:  # the scores without exclusions are sums over the blocks
        return f"{excluding} may change a block's result. To see, fit again without exclusions."
    scores = comparable(
        with_predictive(results.scores_without_exclusions, results.evidence_without_exclusions)
    )
    unexcluded = Verdict(scores, results.held_out_without_exclusions, verdict.is_shared)
    if scores.empty:
        return f"{excluding} changes the conclusion: without that, no run could be compared."
    if _headline(unexcluded) != _headline(verdict):
        return f"{excluding} changes the conclusion. With nothing excluded: {_headline(unexcluded)}"
    changed = [
        f"In {name}, with nothing excluded: {_headline(unexcluded.by_condition[name])}"
        for name, within in verdict.by_condition.items()
        if name in unexcluded.by_condition
        and _headline(within) != _headline(unexcluded.by_condition[name])
    ]
    if changed:
        opening = f"{excluding} does not change the overall conclusion, but changes a condition's."
        return " ".join([opening, *changed])
    if effect_conclusions(results):  # these are not estimated again
        return (
            f"{excluding} does not change the conclusion about fit, but may change the one about "
            "parameters. To see, fit again without exclusions."
        )
    return f"{excluding} does not change the conclusion: it is the same with nothing excluded."
