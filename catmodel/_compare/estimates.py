"""What the estimates say: the names of their values, and each person's strategy and bound."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from catmodel._arrays import Floats
from catmodel._data.columns import OF_REPRESENTATION
from catmodel._data.rows import named_conditions
from catmodel._data.runs import NONE, Run
from catmodel._engine import built_in_names
from catmodel._engine.definition import find_model
from catmodel._engine.parameters import OneOf
from catmodel._engine.variant import Variant
from catmodel._estimate.exclusions import fitted_runs
from catmodel._estimate.group_tables import unconverged_models
from catmodel._estimate.problem import NOT_ESTIMATED
from catmodel._estimate.sharing import problems_of
from catmodel._estimate.simulating import Fits
from catmodel._io.csv_format import TEXT
from catmodel._results.plan import EACH_BLOCK
from catmodel._results.results import Results
from catmodel._words import in_name_order

_MEAN_OF_TWO_SHARES = {"estimate": 0.5, "difference": 0.0, "median_error": 0.0}
_GRID_SIDE, _MARGIN = 61, 0.06


def with_populations(results: Results) -> list[str]:
    """List the models whose population was estimated."""
    if (group := results.group_parameters).empty:
        return []
    return [label for label in group["model"].unique() if label not in unconverged_models(group)]


def shown_estimates(results: Results, labels: Collection[str]) -> pd.DataFrame:
    """Return the free values of these models that the report shows.

    They are each person's given the population, marked `is_shrunken`, unless there is none or the
    separate fits' intervals were asked for.
    """
    shrunken = [] if results.manifest.plan.intervals else with_populations(results)
    tables = []
    for label in labels:
        table = results.shrunken_parameters if label in shrunken else results.parameters
        is_shown = (table["model"] == label) & ~table["note"].isin(NOT_ESTIMATED)
        tables.append(table[is_shown].assign(is_shrunken=label in shrunken))
    return pd.concat(tables, ignore_index=True).dropna(subset="estimate")


def without_mirrors(values: pd.DataFrame) -> pd.DataFrame:
    """Of two shares that sum to 1, the second says it all. Other pairs of numbers stay."""
    member = values["option"] + values["attribute"]
    whole = [values[name] for name in ("model", "condition", "fit") if name in values]
    keys = [*whole, values["parameter"], values["question"]]
    column = next(name for name in _MEAN_OF_TWO_SHARES if name in values)
    off = (values[column].groupby(keys).transform("mean") - _MEAN_OF_TWO_SHARES[column]).abs()
    members = member.groupby(keys)
    is_first_of_two = (members.transform("nunique") == 2) & (member == members.transform("first"))
    return values[~is_first_of_two | (off > 1e-9)]


def with_sizes_apart(values: pd.DataFrame, fit: list[str]) -> pd.DataFrame:
    """Rename a question whose number of options differs between fits, whose shares then do too."""
    n_options = values.groupby([*fit, "parameter", "question"])["option"].transform("size")
    n_options = n_options.where((values["option"] != "") & (values["question"] != ""))
    differs = n_options.groupby(values["question"]).transform("nunique").gt(1) & n_options.notna()
    apart = (
        values["question"].astype(TEXT) + ", " + n_options.astype("Int64").astype(TEXT) + " options"
    )
    return values.assign(question=values["question"].mask(differs, apart))


def with_value_names(values: pd.DataFrame) -> pd.DataFrame:
    """Add `name`, such as scale, bias to yes (q1) or weights of size."""
    name = values["parameter"]
    link = values["question"].mask(values["question"] != "", " to ").replace("", " for ")
    name = name + (link + values["option"]).where(values["option"] != "", "")
    name = name + (" of " + values["attribute"]).where(values["attribute"] != "", "")
    if values["question"].replace("", None).nunique() > 1:
        name = name + (" (" + values["question"] + ")").where(values["question"] != "", "")
    return values.assign(name=name)


def bound_labels(results: Results) -> list[str]:
    entries = results.manifest.entries.items()
    bounds = [name for name in built_in_names() if name.startswith("bound-")]
    return [label for label, entry in entries if entry.model in bounds]


def strategies(results: Results) -> pd.DataFrame:
    """Return a row per set of responses that every model was fitted to, numbered from 0.

    The `strategy` is the model that fits best, `bound` the best of the decision bounds, and `fit`
    the number of that bound's fit.
    """
    fits = results.fits.assign(responses=(results.fits["fit"] - 1) // len(results.manifest.models))
    fits = fits.dropna(subset="bic")
    fits = fits[fits.groupby("responses")["model"].transform("size") == fits["model"].nunique()]
    fits = fits.assign(strategy=fits["model"] + _attributes_used(results, fits["fit"]))
    fits = fits.sort_values(["responses", "bic"], kind="stable")
    fits["bic_lead"] = fits.groupby("responses")["bic"].shift(-1) - fits["bic"]
    bounds = fits[fits["model"].isin(bound_labels(results))].drop_duplicates("responses")
    whose = fits.columns.intersection(["participant", "problem", "condition", "block"])
    best = fits.drop_duplicates("responses").set_index("responses")
    best = best[[*whose, "n_responses", "model", "strategy", "bic_lead"]]
    named = bounds.set_index("responses")[["model", "fit"]].rename(columns={"model": "bound"})
    return best.assign(condition=named_conditions(best["condition"])).join(named, how="inner")


def _attributes_used(results: Results, numbers: "pd.Series[int]") -> "pd.Series[str]":
    """Return words such as " on size", where a bound picks one attribute."""
    used: dict[int, str] = {}
    for label in bound_labels(results):
        names = list(results.trials.metadata.attributes)
        if stimuli := results.manifest.entries[label].stimuli:
            names = [name for name in names if name.startswith(stimuli + OF_REPRESENTATION)]
        rows = results.parameters[results.parameters["model"] == label]
        model = find_model(results.manifest.entries[label].model)
        for name, parameter in model.model_class.parameters.items():
            if isinstance(parameter, OneOf) and parameter.among == "attribute":
                picks = rows.loc[rows["parameter"] == name, ["fit", "estimate"]].to_numpy(int)
                used |= {fit: f" on {names[at - 1]}" for fit, at in picks}
    return pd.Series([used.get(number, "") for number in numbers], numbers.index, TEXT)


def strategy_counts(results: Results, best: pd.DataFrame) -> pd.DataFrame:
    """Return a row per condition, problem and any block, and a column n_NAME per strategy."""
    keys = ["condition", "problem"]
    if results.manifest.plan.by == EACH_BLOCK:
        keys.append("block")
    ranks = {label: at for at, label in enumerate(results.manifest.models)}
    order = best.assign(rank=best["model"].map(ranks)).sort_values(["rank", "strategy"])
    table = pd.crosstab([best[key] for key in keys], best["strategy"])
    return in_name_order(table[order["strategy"].unique()].add_prefix("n_").reset_index(), keys)


@dataclass(frozen=True, eq=False)
class DrawnBound:
    """All is in the attributes' own units, with a column for each attribute."""

    stimuli: Floats
    responses: Sequence[str]
    # Each attribute's values along the grid, and over it each option's log probability.
    axes: Sequence[Floats]
    log_probabilities: Floats


def drawn_bounds(results: Results, best: pd.DataFrame) -> Iterator[DrawnBound]:
    """Yield one for each row of `best`, which has rows of `strategies`."""
    plan = results.manifest.plan
    runs = fitted_runs(results)
    fits_of = cache(lambda label: Fits(results, label, {}))
    problems = problems_of([fits_of(best["bound"].iloc[0]).variant], runs, plan.by)
    lows = np.min([run.stimuli.min(axis=0) for run in runs], axis=0)
    highs = np.max([run.stimuli.max(axis=0) for run in runs], axis=0)
    margins = _MARGIN * np.where(highs > lows, highs - lows, 1)
    axes = np.linspace(lows - margins, highs + margins, _GRID_SIDE)
    grid = np.stack(np.meshgrid(*axes.T, indexing="ij"), axis=-1)
    zero, unit = _units(results)
    for index, label, number in zip(best.index, best["bound"], best["fit"], strict=True):
        fitted = problems[index].runs
        yield DrawnBound(
            zero + unit * np.vstack([run.stimuli[run.stimulus[run.scored]] for run in fitted]),
            [run.questions[0].options[at] for run in fitted for at in run.response[run.scored]],
            list((zero + unit * axes).T),
            _log_probabilities(fits_of(label).at(number, fitted[0]), fitted[0], grid),
        )


def _units(results: Results) -> tuple[Floats, Floats]:
    """Return for each attribute the value that models see as 0, and how much they see as 1."""
    ranges = [
        (0.0, 1.0) if attribute.coordinates or not attribute.range else attribute.range
        for attribute in results.trials.metadata.attributes.values()
    ]
    low, high = np.transpose(ranges)
    return low, np.where(high > low, high - low, 1.0)


def _log_probabilities(variant: Variant, run: Run, grid: Floats) -> Floats:
    """Predict a run that shows each point of the grid once, without feedback."""
    stimuli = grid.reshape(-1, grid.shape[-1])
    each, never = np.arange(len(stimuli)), np.zeros(len(stimuli), dtype=bool)
    probe = replace(
        run.only(np.zeros_like(each)),
        stimuli=stimuli,
        trained=each[:0],
        stimulus=each,
        trial=each,
        position=each,
        feedback=never,
        scored=never,
        response=np.full_like(each, NONE),
    )
    chances = variant.prepare(probe).predict(variant.given_values(probe)).probabilities
    logs = np.log(np.maximum(chances, np.finfo(float).tiny))
    return np.asarray(logs).reshape(*grid.shape[:-1], -1)
