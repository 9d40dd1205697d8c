"""Merging results for the same data, so that adding a model does not refit the rest."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from catmodel._arguments import checked
from catmodel._arrays import Integers
from catmodel._data.columns import RUN, SINCE_VERSION, is_standard
from catmodel._data.rows import DEADLINE
from catmodel._data.runs import Run
from catmodel._data.table import TrialTable, standard_rows
from catmodel._engine.prepared import probabilities_by_row
from catmodel._engine.variant import Variant, columns_read_by
from catmodel._errors import InputError
from catmodel._estimate import search
from catmodel._estimate.checks import (
    Responses,
    checks_table,
    draw_responses,
    joined_blocks,
    play_responses,
    points_of,
)
from catmodel._estimate.exclusions import fitted_runs
from catmodel._estimate.group_tables import usable_numbers
from catmodel._estimate.manifest import needed_trials
from catmodel._estimate.means import published
from catmodel._estimate.sharing import fitted_blocks, fitted_problems, scored_in
from catmodel._estimate.simulating import fitted_variants
from catmodel._results.folder import load_results
from catmodel._results.manifest import FORMAT_VERSION, FitManifest
from catmodel._results.plan import LAST_BLOCK, PLAN_VERSION, SHARED_BY
from catmodel._results.posteriors import Posteriors
from catmodel._results.results import (
    InPieces,
    Pieces,
    Results,
    ResultTable,
    changed,
    declared_tables,
    in_whole_runs,
    pieces_of,
    table_or_pieces,
)
from catmodel._words import count, listing

# One plan, too, can give priors to only some of its models.
_MAY_DIFFER = ("models", "priors", "format_version")
Simulations = Iterator[tuple[Run, Responses]]
_Name = tuple[str, ...]  # of a run: its participant and problem


@checked
def merge_results(results: Sequence[Results | str | PathLike[str]]) -> Results:
    """Join the results of different models on the same data, as if they had been fitted together.

    Args:
        results: Two or more `Results`, or their folders. They must have the same trials, exclusions
            and options, such as `by` and `intervals`, and no model's label in common. They may
            differ in `priors`.

    Returns:
        The results of all the models, in the order in which they were given.
    """
    names = [
        f"results {number}" if isinstance(part, Results) else str(part)
        for number, part in enumerate(results, start=1)
    ]
    return merge([p if isinstance(p, Results) else load_results(p) for p in results], names)


def merge(parts: Sequence[Results], names: Sequence[str]) -> Results:
    """`names` are for messages."""
    if len(parts) < 2:
        raise InputError(f"Merging takes two or more sets of results, but got {len(parts)}.")
    # Older results hold every column of their input.
    parts = [changed(part, trials=needed_trials(part.trials, part.manifest)) for part in parts]
    named = zip(parts, names, strict=True)
    for (one, name), (other, other_name) in itertools.combinations(named, 2):
        if reason := next(_obstacles(one, other), None):
            raise InputError(f"Cannot merge {name} and {other_name}. {reason}")
    tables: dict[str, Any] = {
        name: _merged_table(parts, table) for name, table in declared_tables(Results).items()
    }
    tables |= usable_numbers(tables)  # earlier versions saved the others too
    tables["predictive_checks"] = _merged_checks(parts)
    draws = {label: content for part in parts for label, content in part.posteriors.files.items()}
    return Results(
        **tables,
        posteriors=Posteriors(draws),
        trials=_with_all_covariates(parts),
        manifest=_merged_manifest([part.manifest for part in parts]),
    )


def _obstacles(one: Results, other: Results) -> Iterator[str]:
    if one.manifest.has_races != other.manifest.has_races:
        from catmodel._engine.race.observation import Race  # only a race waits for its kernels

        yield f"Only one has response=race. {Race.incomparable} Fit both with it, or both without."
    if not published(one.means).equals(published(other.means)):
        yield "They were not fitted to the same --means."
    for difference in _data_differences(one.trials, other.trials):
        if one.manifest.stimuli != other.manifest.stimuli:
            yield "They have different --stimuli. Give each fit all the files, in the same order."
        yield (
            f"They were fitted to different data: {difference}. Fit the new models to trials.csv "
            "in the folder of the earlier results."
        )
    plan, other_plan = dict(one.manifest.plan), dict(other.manifest.plan)
    if plan["exclude"] != other_plan["exclude"]:
        yield "Their exclusions differ. Fit both with the same [[exclude]] entries in a plan."
    plan["kinds"], other_plan["kinds"] = (
        list(it.manifest.plan.scored_kinds) for it in (one, other)
    )
    differing = [key for key in plan if key not in _MAY_DIFFER and plan[key] != other_plan[key]]
    for key in differing:
        option, values = f"--{key.replace('_', '-')}", (plan[key], other_plan[key])
        if isinstance(plan[key], bool):
            yield f"Only one was fitted with {option}. Fit both with it, or both without."
        said = [
            (listing(value) or "nothing") if isinstance(value, list) else value for value in values
        ]
        yield f"One has {option} {said[0]}, and the other {said[1]}. Fit both with the same."
    if shared := [label for label in one.manifest.models if label in other.manifest.models]:
        yield (
            f"Both have {listing(shared)}. Fit each model once, or give a variant its own label "
            "in a plan."
        )
    responsive = [part.manifest.learn_from_responses for part in (one, other)]
    if plan["cross_validate"] and any(responsive) and not all(responsive):
        yield (
            f"Their held-out schemes differ: with {listing(max(responsive))}, whose learning "
            "depends on the responses, every model must predict later trials from earlier ones. "
            "Fit all the models in one command."
        )


def _data_differences(one: TrialTable, other: TrialTable) -> Iterator[str]:
    """Beyond the standard columns, each has only those that its own models needed."""
    standard = SINCE_VERSION.keys() & {*standard_rows(one).columns, *standard_rows(other).columns}
    of_one = set(one.frame.columns) ^ set(other.frame.columns)
    of_one_only = [
        name for name in of_one - standard if not is_standard(name) and name.lower() != DEADLINE
    ]
    rows, other_rows = (
        table.frame.drop(columns=of_one_only, errors="ignore") for table in (one, other)
    )
    if len(rows) != len(other_rows):
        yield f"one has {count(len(rows), 'row')}, and the other {len(other_rows):,}"
    if unshared := sorted(set(rows.columns) ^ set(other_rows.columns)):
        yield f"only one has the column {listing(unshared)}"
    for name in rows.columns:
        values, others = rows[name].reset_index(drop=True), other_rows[name].reset_index(drop=True)
        if (differs := (values != others) & (values.notna() | others.notna())).any():
            first = rows.iloc[int(differs.to_numpy().argmax())]
            yield f"{name} differs in trial {first['trial']} of participant {first['participant']}"
    read_by_one = set(standard_rows(one).columns) ^ set(standard_rows(other).columns)
    if read_by_one - {*of_one_only}:
        yield "only one reads trial_kind and day as catmodel's own columns"
    # Their order is that of the weights.
    if list(one.metadata.attributes.items()) != list(other.metadata.attributes.items()):
        yield "the attributes' order, kinds or ranges differ"
    if one.metadata.options != other.metadata.options:
        yield "the questions' options differ"


def _with_all_covariates(parts: Sequence[Results]) -> TrialTable:
    table = parts[0].trials
    further = {
        name: part.trials.frame[name].array
        for part in parts
        for name in part.trials.frame.columns.difference(table.frame.columns)
    }
    return table.with_frame(table.frame.assign(**further)) if further else table


def _merged_manifest(manifests: Sequence[FitManifest]) -> FitManifest:
    versions: dict[str, dict[str, None]] = {}
    for manifest in manifests:
        for package, version in manifest.versions.items():
            versions.setdefault(package, {})[version] = None
    people = [part.participants for part in manifests if part.participants is not None]
    models = {label: model for part in manifests for label, model in part["models"].items()}
    merged = {
        **manifests[0],
        "format_version": FORMAT_VERSION,
        **({"participants": people[0]} if people else {}),
        "versions": {package: listing(used) for package, used in versions.items()},
        "plan": _merged_plan([part["plan"] for part in manifests])
        | {"format_version": PLAN_VERSION, "evidence": manifests[0].plan.evidence},
        "seed": next((part.seed for part in manifests if part.seed is not None), None),
        "search": _merged_search(manifests),
        "models": models,
        "advice": list(dict.fromkeys(text for part in manifests for text in part.advice)),
        "learn_from_responses": [
            label for part in manifests for label in part.learn_from_responses
        ],
    }
    return FitManifest(merged)


def _merged_plan(plans: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Where only some had priors, their models' entries say so."""
    have_all = all(plan.get("priors") for plan in plans)
    entries = [
        {"priors": True} | entry if plan.get("priors") and not have_all else entry
        for plan in plans
        for entry in plan["models"]
    ]
    return {**plans[0], "priors": have_all, "models": entries}


def _merged_search(manifests: Sequence[FitManifest]) -> str:
    """Results from another version keep their own account of how they were found."""
    models = {label: model for part in manifests for label, model in part.models.items()}
    methods = {label: model.search for label, model in models.items() if model.search}
    if len({part.versions["catmodel"] for part in manifests}) == 1 and len(methods) == len(models):
        return search.describe(methods)
    return "; and ".join(f"{part.search} (for {listing(part.models)})" for part in manifests)


def _merged_table(parts: Sequence[Results], table: ResultTable) -> Pieces:
    """Its rows are in the order that one fit of all the models would give them."""
    first = parts[0]
    if table.order == "data":
        return table_or_pieces(first, table.name)
    if table.order == "model":
        if table.large:
            return InPieces(_chained, parts, table.name)
        return _stacked(_renumbered(parts, table.name))
    runs = first.scores_without_exclusions if table.order == "unexcluded run" else first.scores
    groups = _groups_of_runs(runs, first.manifest.plan.by)
    if table.large:
        return InPieces(_interleaved, [table_or_pieces(part, table.name) for part in parts], groups)
    if not len(rows := _stacked(_renumbered(parts, table.name))):
        return rows
    if "block" in rows:  # as the evidence has, whose rows go by fit within a run
        rows = _in_order(rows, rows["block"].to_numpy())
    ranks = rows["fit"].to_numpy() if table.order == "fit" else _group_numbers(rows, groups)
    return _in_order(rows, ranks)


def _stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """An empty table has no say in the columns' types."""
    given = list(tables)
    table = pd.concat([table for table in given if len(table)] or given[:1], ignore_index=True)
    return table.fillna({"level": ""}) if "level" in table else table


def _renumbered(parts: Sequence[Results], name: str) -> Iterator[pd.DataFrame]:
    sizes = [len(part.manifest.models) for part in parts]
    for at, part in enumerate(parts):
        if len(table := getattr(part, name)) and "fit" in table:
            group, model = np.divmod(table["fit"] - 1, sizes[at])
            table = table.assign(fit=group * sum(sizes) + sum(sizes[:at]) + model + 1)
        yield table


def _groups_of_runs(scores: pd.DataFrame, by: str) -> "pd.Series[int]":
    """For each run, the number of the group that it shares parameters with."""
    runs = scores.drop_duplicates(RUN)
    numbers = runs.assign(all=0).groupby(["all", *SHARED_BY[by]], sort=False).ngroup()
    return numbers.set_axis(pd.MultiIndex.from_frame(runs[RUN]))


def _group_numbers(rows: pd.DataFrame, groups: "pd.Series[int]") -> Integers:
    return np.asarray(groups.reindex(pd.MultiIndex.from_frame(rows[RUN])), dtype=np.int64)


def _in_order(rows: pd.DataFrame, ranks: Integers) -> pd.DataFrame:
    return rows.iloc[np.argsort(ranks, kind="stable")].reset_index(drop=True)


def _chained(parts: Sequence[Results], name: str) -> Iterator[pd.DataFrame]:
    return (piece for part in parts for piece in pieces_of(part, name))


def _interleaved(parts: Sequence[Pieces], groups: "pd.Series[int]") -> Iterator[pd.DataFrame]:
    """Only one piece from each part is held at a time."""

    def ranked(at: int) -> Iterator[tuple[pd.DataFrame, Integers]]:
        for rows in filter(len, in_whole_runs(parts[at])):
            ranks = _group_numbers(rows, groups) * len(parts) + at
            yield _in_order(rows, ranks), np.sort(ranks)

    sources = [ranked(at) for at in range(len(parts))]
    held = {source: piece for source in sources if (piece := next(source, None))}
    if not held:
        yield next(in_whole_runs(parts[0]))  # every fit failed: only the header
    while held:
        # No later piece has a rank below the lowest at which one of these ends.
        reached = min(ranks[-1] for _, ranks in held.values())
        ready = []
        for source, (rows, ranks) in list(held.items()):
            cut = int(np.searchsorted(ranks, reached, side="right"))
            ready.append((rows.iloc[:cut], ranks[:cut]))
            rest = (rows.iloc[cut:], ranks[cut:]) if cut < len(rows) else next(source, None)
            if rest:
                held[source] = rest
            else:
                del held[source]
        pieces, their_ranks = zip(*ready, strict=True)
        yield _in_order(_stacked(pieces), np.concatenate(their_ranks))


def _merged_checks(parts: Sequence[Results]) -> pd.DataFrame:
    """A part's checks are made again only if another's model failed on one of their runs."""
    fitted = {part: by_label for part in parts if (by_label := _fitted_runs(part))}
    covered = {part: set.intersection(*by_label.values()) for part, by_label in fitted.items()}
    if not covered or not (compared := set.intersection(*covered.values())):
        return pd.DataFrame()
    tables = [
        part.predictive_checks
        if part.manifest.plan.is_of_means
        or (covered[part] == compared and len(part.predictive_checks))
        else _made_again(part, list(labels), compared)
        for part, labels in fitted.items()
    ]
    return pd.concat(tables, ignore_index=True)


def _fitted_runs(results: Results) -> dict[str, set[_Name]]:
    """By label, for the models that fitted any."""
    scores = results.scores.dropna(subset="log_likelihood")
    return {
        label: set(rows.itertuples(index=False, name=None))
        for label in results.manifest.models
        if len(rows := scores.loc[scores["model"] == label, RUN])
    }


def _made_again(results: Results, labels: Sequence[str], compared: set[_Name]) -> pd.DataFrame:
    plan = results.manifest.plan
    responsive = [label for label in labels if label in results.manifest.learn_from_responses]
    variants = fitted_variants(results, responsive, may_be_split=True)[1] if responsive else []
    kept = fitted_runs(results, columns_read_by(variants))
    if plan.by == LAST_BLOCK:
        kept = [scored_in(run, *fitted_blocks(run, plan.by)) for run in kept]
    named: dict[_Name, Run] = {(run.participant, run.problem): run for run in kept}
    runs = frozenset(run for name, run in named.items() if name in compared)
    simulations = {label: _drawn(results, label, named, plan.seed) for label in labels}
    for variant in variants:
        simulations[variant.label] = joined_blocks(_played(results, variant, named, compared))
    return checks_table(points_of(results.trials, runs), runs, simulations)


def _drawn(results: Results, label: str, runs: Mapping[_Name, Run], seed: int) -> Simulations:
    for piece in in_whole_runs(table_or_pieces(results, "predictions")):
        by_run = piece[piece["model"] == label].groupby(RUN, sort=False, observed=True)
        for (participant, problem), rows in by_run:
            run = runs[str(participant), str(problem)]
            yield run, draw_responses(run, probabilities_by_row(run, rows), seed)


def _played(
    results: Results, variant: Variant, runs: Mapping[_Name, Run], compared: set[_Name]
) -> Simulations:
    plan = results.manifest.plan
    for problem, estimates in fitted_problems(results, plan, variant, list(runs.values())):
        if estimates is None:
            continue
        for run, values in problem.by_run(estimates):
            if (name := (run.participant, run.problem)) in compared:
                yield runs[name], play_responses(run, problem, values, plan.seed)
