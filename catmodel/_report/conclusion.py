"""`compare`: the verdict in a few plain words, with its tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from catmodel._arguments import checked
from catmodel._compare.completeness import Completeness, completeness_of
from catmodel._compare.verdict import (
    BY_BIC,
    BY_HELD_OUT,
    BY_PREDICTION,
    COUNTS,
    MEANS,
    PARAMETERS,
    TWINS,
    Verdict,
    joint_name,
    verdict_of,
    verdict_tables,
    verdict_without_exclusions,
    with_joint_names,
)
from catmodel._data.columns import OPTION_SCOPE, RUN
from catmodel._data.rows import distinct_rows
from catmodel._data.table import modelled_rows
from catmodel._estimate.fit import unconverged
from catmodel._estimate.means import errors_of
from catmodel._report.findings import (
    data_warnings,
    effect_findings,
    form_findings,
    held_out_findings,
    how_good,
    level_findings,
)
from catmodel._results.plan import PARTICIPANT
from catmodel._results.results import Results
from catmodel._words import count, grouped, listing, probability, sorted_names

_MOST_WORDS, _MOST_WORDS_ON_EFFECTS, _MOST_NAMED = 120, 70, 3
# The words "predicts better" and "fits better" are kept for these two meanings.
VERBS = {BY_PREDICTION: "predicts", BY_BIC: "fits"}


class _SharingWords(NamedTuple):
    data: str
    fact: str
    limit: str


# By what people have in common.
SHARING = {
    PARAMETERS: _SharingWords(
        "the pooled responses",
        "Participants share parameters here",
        "These participants share parameters, so this does not say which model any of them "
        "follows. To ask that, fit without --by.",
    ),
    COUNTS: _SharingWords(
        "the pooled responses",
        "The counts are pooled",
        "The counts are taken as pooled, so this says nothing of how people differ.",
    ),
    MEANS: _SharingWords(
        "the means", "The means are over people", "Means say nothing of how people differ."
    ),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison:
    """Which model is best. In every table, an empty `condition` stands for all the data.

    Where people share parameters, nobody is assigned to a model: `frequencies` and `attributions`
    are empty, and so are the counts of people. After a fit by block, every table but `held_out`
    has rows for each `block`.

    Attributes:
        conclusion: The report's opening, in at most 120 words, with the answer first.
        ranking: A row per condition and model, best first.
        differences: A row per condition and pair of models.
        frequencies: Each model's share of the group.
        attributions: The probability that each participant follows each model.
        held_out: The models ranked by their predictions, if they were cross-validated.
        warnings: What is suspicious in the data, and any analysis that gave no numbers. They are
            printed before the conclusion.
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
    verdict = verdict_of(results)
    return comparison_of(results, verdict, completeness_of(results, verdict))


def comparison_of(
    results: Results, verdict: Verdict, completeness: Completeness | None
) -> Comparison:
    return Comparison(
        conclusion=_conclusion(results, verdict, completeness),
        warnings=(*data_warnings(results), *unconverged(results)),
        **verdict_tables(results, verdict),
    )


def _conclusion(
    results: Results, verdict: Verdict, completeness: Completeness | None
) -> tuple[str, ...]:
    """Where words run out, the limits go before the grounds. The report's sections have both."""
    if verdict.scores.empty:
        return ("No run could be fitted by every model, so there is nothing to compare.",)
    results = with_joint_names(results, verdict)
    answer = [
        *_effects(results, verdict),
        headline(verdict),
        *_other_winners(verdict),
        *_errors(results),
    ]
    grounds, limits = list(_grounds(results, verdict, completeness)), [*_limits(results, verdict)]
    kept = _within(_MOST_WORDS, [*answer, *limits, *grounds])
    return tuple(text for text in [*answer, *grounds, *limits] if text in kept)


def _within(n_words: int, texts: Iterable[str]) -> list[str]:
    """Keep the first text, and each later one for which there is still room."""
    kept: list[str] = []
    for text in texts:
        if not kept or len(" ".join([*kept, text]).split()) <= n_words:
            kept.append(text)
    return kept


def _effects(results: Results, verdict: Verdict) -> list[str]:
    """The leading model's come first, and then as they were asked for, whatever their size."""
    effects = [*effect_findings(results), *level_findings(results)]
    texts = [text for _, text in sorted(effects, key=lambda it: it[0] != verdict.leader)]
    n_kept = len(_within(_MOST_WORDS_ON_EFFECTS, texts))
    if n_more := len(texts) - n_kept:
        return [*texts[:n_kept], f"The report has {count(n_more, 'more effect')}."]
    return texts


def _errors(results: Results) -> Iterator[str]:
    if results.means.empty or (errors := errors_of(results.means)).empty:
        return
    each = (
        f"{it['sse']:.3g} for {it['model']} (RMSD {it['rmsd']:.3f})"
        for it in errors.to_dict("records")
    )
    n_means = count(errors["n_means"].iloc[0], "mean")
    yield f"Over the {n_means}, the summed squared error is {listing(each)}."


def headline(verdict: Verdict) -> str:
    verb = VERBS[verdict.source]
    if verdict.by_block and verdict.has_rivals:
        return _course(verdict)
    if not verdict.beats_chance:
        return f"No model {verb} better than guessing."
    if not verdict.has_rivals:
        if (labels := verdict.equivalent_models[0])[1:]:
            return f"{listing(labels, most=_MOST_NAMED)} are the same model on these data."
        return f"{verdict.best} is the only model fitted, and {verb} better than guessing."
    if not verdict.rests_on_selection:
        return _by_totals(verdict)
    if verdict.winner:
        return f"{verdict.winner} is the most common model among these participants."
    return "No model is reliably the most common among these participants."


def _by_totals(verdict: Verdict) -> str:
    start = f"{verdict.best} {VERBS[verdict.source]}"
    # In a fixed order, since headlines are compared to see what exclusions change.
    rivals = listing(sorted_names(verdict.unbeaten), most=_MOST_NAMED)
    doubt = f", but its lead over {rivals} is not reliable across participants" if rivals else ""
    if rivals and verdict.n_participants == 1:
        doubt = f", but hardly better than {rivals}"
    if verdict.shared and (verdict.is_pooled or verdict.n_participants > 1):
        return f"{start} {SHARING[verdict.shared].data} best{doubt}."
    if verdict.n_participants == 1:
        return f"{start} this one participant best{doubt}."
    return f"{start} best in total{doubt}." if rivals else f"{start} best."


def _course(verdict: Verdict) -> str:
    """Return the headline of a fit by block: the winners, and then the blocks without one."""
    blocks = verdict.by_block
    by_finding = grouped(blocks, lambda block: _in_a_block(blocks[block]))
    if len(by_finding) == 1 and len(blocks) > 1:
        return f"{next(iter(by_finding))} in every block."
    findings = sorted(by_finding, key=lambda text: not blocks[by_finding[text][0]].winner)
    texts = [f"{text} in {_named_blocks(by_finding[text])}." for text in findings]
    more = ["The report has the other blocks."] if texts[_MOST_NAMED:] else []
    return " ".join([*texts[:_MOST_NAMED], *more])


def _in_a_block(verdict: Verdict) -> str:
    if verdict.winner and verdict.rests_on_selection:
        return f"{verdict.winner} is the most common model"
    if verdict.winner:
        return f"{verdict.winner} {VERBS[verdict.source]} best"
    if verdict.beats_chance:
        return "No model is reliably ahead"
    return f"No model {VERBS[verdict.source]} better than guessing"


def _named_blocks(blocks: Sequence[int]) -> str:
    if len(blocks) == 1:
        return f"block {blocks[0]}"
    if len(blocks) > 2 and blocks[-1] - blocks[0] == len(blocks) - 1:
        return f"blocks {blocks[0]} to {blocks[-1]}"
    return f"blocks {listing(blocks)}" if len(blocks) <= 5 else f"{len(blocks)} of the blocks"


def _other_winners(verdict: Verdict) -> Iterator[str]:
    """The whole group can hide conditions that reliably favour different models."""
    if verdict.by_block:
        return
    conditions = verdict.by_condition
    won = [
        name
        for name, it in conditions.items()
        if (it.n_participants > 1 or it.is_pooled) and it.winner
    ]
    winners = [
        set(labels)
        for scope in [verdict, *(conditions[name] for name in won)]
        for labels in scope.equivalent_models
        if joint_name(labels) == scope.winner
    ]
    if winners and not set.intersection(*winners):
        by_winner = grouped(won, lambda name: conditions[name].winner)
        parts = [f"{model} in {listing(names, most=2)}" for model, names in by_winner.items()]
        where = f": {'; '.join(parts)}" if len(parts) <= _MOST_NAMED else ""
        yield f"The winner differs between conditions{where}."


def _grounds(
    results: Results, verdict: Verdict, completeness: Completeness | None
) -> Iterator[str]:
    """Each names its model, since any other may have been left out."""
    leader, verb = verdict.leader, VERBS[verdict.source]
    is_one_answer = verdict.beats_chance and not verdict.by_block
    is_counted = verdict.n_participants > 1 and not verdict.shared
    if verdict.rests_on_selection:
        yield _shares(verdict)
    elif is_one_answer and verdict.has_rivals:
        lead, rival = verdict.leads.iloc[0], verdict.ranking.iloc[1]
        column, unit = "delta_evidence", "log evidence"
        if verdict.source == BY_BIC:
            column, unit = "delta_bic", "BIC"
        text = f"{leader} leads {lead['rival']} by {abs(rival[column]):,.1f} in {unit}"
        people = f"{lead['n_better']:,.0f} of {verdict.n_participants:,} participants"
        yield f"{text}, and {verb} better for {people}." if is_counted else f"{text}."
    if completeness and (text := how_good(completeness, leader)):
        yield text
    elif is_one_answer and is_counted:
        n_above = verdict.ranking["n_above_chance"][leader]
        yield f"{leader} beats guessing for {n_above:,} of {verdict.n_participants:,} participants."
    if verdict.beats_chance:
        yield from form_findings(results)
    yield from held_out_findings(verdict.held_out)
    if not verdict.has_rivals:
        yield from why_same(results, verdict)


def _shares(verdict: Verdict) -> str:
    first, second = verdict.frequencies.iloc[0], verdict.frequencies.iloc[1]
    model, share = first["model"], f"an estimated {first['frequency']:.0%}"
    if first["evidence"] == BY_HELD_OUT:
        text = f"Judged on responses that were left out of the fits, {share} of such people follow"
    else:
        n_best, verb = verdict.ranking["n_best"][model], VERBS[verdict.source]
        text = (
            f"{'By BIC, ' if verdict.source == BY_BIC else ''}{model} {verb} the responses best "
            f"for {n_best:,} of the {verdict.n_participants:,}. Among such people in general, "
            f"{share} follow"
        )
    if verdict.winner:
        text += (
            f" it (95% interval {first['low']:.0%} to {first['high']:.0%}), and the probability "
            f"that it is the most common is {probability(first['protected_exceedance'])}."
        )
    else:
        text += f" {model} and {second['frequency']:.0%} follow {second['model']}."
    if verdict.best != verdict.leader:
        text += f" {verdict.best} leads in the sum over people, which a few of them can decide."
    return text


def _limits(results: Results, verdict: Verdict) -> Iterator[str]:
    if verdict.is_pooled or (verdict.shared and verdict.has_rivals):
        yield SHARING[verdict.shared].limit
    yield from left_out(results, verdict)
    if results.manifest.plan.exclude:
        yield effect_of_exclusions(results, verdict)[0]
    if verdict.has_rivals or not verdict.beats_chance:  # or the headline says it
        yield from same_models(verdict)
    if results.manifest.has_races:
        yield "These models are races, which account for response times as well as choices."
    if results.manifest.with_priors and verdict.source == BY_BIC:
        yield "With priors, BIC is only a rough guide."


def left_out(results: Results, verdict: Verdict) -> Iterator[str]:
    n_runs, n_compared = (
        len(scores.drop_duplicates(RUN)) for scores in (results.scores, verdict.scores)
    )
    if n_compared < n_runs:
        yield f"This rests on the {n_compared:,} of {n_runs:,} runs that every model could fit."
    compared = set(verdict.scores["model"])
    if unfitted := [label for label in results.manifest.models if label not in compared]:
        yield f"{listing(unfitted, most=_MOST_NAMED)} could not be fitted to any run."


def has_inseparable_twins(results: Results, verdict: Verdict) -> bool:
    if not set(TWINS) <= {entry.model for entry in results.manifest.plan.models}:
        return False
    asked = distinct_rows(modelled_rows(results.trials)[list({*RUN, *OPTION_SCOPE})])
    rows = asked.merge(verdict.scores[RUN].drop_duplicates())
    scopes = rows[OPTION_SCOPE].drop_duplicates().itertuples(index=False, name=None)
    return bool(rows.groupby(RUN)["question"].nunique().max() == 1) and all(
        len(results.trials.metadata.options[scope]) == 2 for scope in scopes
    )


def same_models(verdict: Verdict) -> Iterator[str]:
    for labels in verdict.equivalent_models:
        if len(labels) > 1:
            yield f"{listing(labels)} are the same model on these data, and count as one."


def why_same(results: Results, verdict: Verdict) -> Iterator[str]:
    if has_inseparable_twins(results, verdict):
        yield (
            f"Telling {listing(TWINS)} apart takes several questions, or three or more options. "
            "On one question with two options they learn the same weights."
        )


def effect_of_exclusions(results: Results, verdict: Verdict) -> list[str]:
    """Return the finding, and then any conditions whose headline changes."""
    if results.exclusions.empty:
        return ["The plan's exclusion rules excluded nothing."]
    whole = results.exclusions["excluded"] == PARTICIPANT
    responses = int(results.exclusions.loc[~whole, "n_responses"].sum())
    parts = [count(int(whole.sum()), "participant")] if whole.any() else []
    if responses:
        parts.append(count(responses, "further response" if parts else "response"))
    excluding = f"Excluding {listing(parts)}"
    if verdict.by_block and verdict.has_rivals:  # the scores without exclusions are sums of blocks
        return [f"{excluding} may change a block's result. To see, fit again without exclusions."]
    unexcluded = verdict_without_exclusions(results)
    if unexcluded.scores.empty:
        return [f"{excluding} changes the conclusion: without that, no run could be compared."]
    if (other := headline(unexcluded)) != headline(verdict):
        return [f"{excluding} changes the conclusion. With nothing excluded: {other}"]
    changed = [
        f"In condition {name}, with nothing excluded: {headline(within)}"
        for name, within in unexcluded.by_condition.items()
        if name in verdict.by_condition and headline(within) != headline(verdict.by_condition[name])
    ]
    if changed:
        return [f"{excluding} changes a condition's result, but not the overall one.", *changed]
    if len(results.effects) or len(results.level_differences):  # these are not estimated again
        return [f"{excluding} may change the effects. To see, fit again without exclusions."]
    return [f"{excluding} does not change the conclusion."]
