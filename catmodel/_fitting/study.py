"""From trial tables to results."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from typing import Any

from catmodel._errors import InputError
from catmodel._fitting import search
from catmodel._fitting.exclusions import apply_exclusions
from catmodel._fitting.many_fits import make_tasks, run_tasks
from catmodel._fitting.plan import Plan, make_plan
from catmodel._fitting.tables import fits_table, parameters_table, predictions_table, scores_table
from catmodel._fitting.workers import Progress, hire
from catmodel._models.interface import OptionShares, Parameter, Scalar, Surface
from catmodel._models.own_adapter import OwnModel
from catmodel._models.registry import ModelName
from catmodel._models.variant import Variant
from catmodel._results.results import FORMAT_VERSION, Results
from catmodel._trials.reading import read_trials
from catmodel._trials.runs import split_runs
from catmodel._trials.sidecar import RESULTS_FORMAT
from catmodel._trials.sources import Tables
from catmodel._trials.table import TrialTable, simulating_models
from catmodel._words import count, listing

_RECORDED_PACKAGES = ["catmodel", "numpy", "scipy", "numba", "pandas", "statsmodels", "matplotlib"]


def fit(
    tables: Tables,
    models: ModelName | Sequence[ModelName] | None = None,
    *,
    fixed: Mapping[str, Any] | None = None,
    free: Sequence[str] = (),
    by: str | None = None,
    plan: str | PathLike[str] | Mapping[str, Any] | None = None,
    mix_simulated: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Results:
    """Fit models to the responses in trial tables, by maximum likelihood.

    `models` are names or subclasses of `Model`, by default gcm-nw, gcm-sw and gcm-mw. `fixed`
    gives parameters and settings, and `free` names more parameters to fit, in the models that have
    them. `by` says which runs share parameters: "run" (none do),
    "participant", "condition" or "all". `plan` is a TOML file, or its content, with labelled
    variants and exclusions. `jobs` is the number of processes, by default one per core.
    `progress` is called with the number of fits done and the number in all.
    """
    full_plan, variants = make_plan(plan, models, fixed or {}, free, by, mix_simulated)
    table = read_trials(tables)
    _check_responses(table, full_plan)
    all_runs = list(split_runs(table))
    for variant in variants:
        variant.check_questions(all_runs)
    kept, exclusions = apply_exclusions(table.frame, full_plan.exclude)
    scored = kept["scored"].reindex(table.frame.index).to_numpy()
    is_kept = table.frame.index.isin(kept.index)
    kept_runs = [
        replace(run, scored=scored[run.table_row].astype(bool))
        for run in all_runs
        if is_kept[run.table_row[0]]
    ]

    tasks = make_tasks(variants, kept_runs, full_plan.by)
    unexcluded = make_tasks(variants, all_runs, full_plan.by) if len(exclusions) else tasks
    manifest = _manifest(table, full_plan, variants)

    def identity() -> object:
        return full_plan.model_dump(), variants, all_runs, kept_runs

    with hire(jobs, cluster, checkpoint, progress, identity=identity) as workers:
        fits = run_tasks([*tasks, *unexcluded], workers)
    done = list(zip(tasks, fits[: len(tasks)], strict=True))
    return Results(
        fits=fits_table(done, full_plan.by),
        parameters=parameters_table(done, full_plan.by),
        predictions=predictions_table(done),
        scores=scores_table(done),
        scores_without_exclusions=scores_table(
            list(zip(unexcluded, fits[len(tasks) :], strict=True))
        ),
        exclusions=exclusions,
        trials=table,
        manifest=manifest,
    )


def _check_responses(table: TrialTable, plan: Plan) -> None:
    frame = table.frame
    if not (frame["scored"] & (frame["response"] != "")).any():
        raise InputError(
            f"{listing(source['name'] for source in table._inputs)}: Fitting needs the column "
            "'response', with the option chosen, but it is missing, empty or never scored."
        )
    simulated = frame.loc[frame["simulated"] != "", "participant"].unique()
    if len(simulated) and (frame["simulated"] == "").any() and not plan.mix_simulated:
        raise InputError(
            f"The input mixes people with {count(len(simulated), 'simulated participant')} "
            f"({listing(simulated)}). Leave those out, or pass --mix-simulated."
        )


def _bounds(parameter: Parameter) -> str:
    if isinstance(parameter, Scalar):
        return f"{parameter.bounds[0]:g} to {parameter.bounds[1]:g}"
    first = "option" if isinstance(parameter, OptionShares) else "attribute"
    return f"log ratio to the first {first} within ±{parameter.largest_log_ratio:g}"


def _manifest(table: TrialTable, plan: Plan, variants: Sequence[Variant]) -> dict[str, Any]:
    surfaces = {it.label: it.model.surface for it in variants}
    return {
        "format": RESULTS_FORMAT,
        "format_version": FORMAT_VERSION,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in _RECORDED_PACKAGES},
        "inputs": [dict(source) for source in table._inputs],
        "simulated": simulating_models(table.frame),
        "notes": list(table.notes),
        "plan": plan.model_dump(mode="json", exclude_none=True),
        # That of the search. A simulation's seed is with its input.
        "seed": None if set(surfaces.values()) == {Surface.HAS_GRADIENT} else search.SEED,
        "search": search.describe(surfaces),
        "models": {
            variant.label: {
                "description": variant.model.description,
                "bounds": {
                    it.name: _bounds(it)
                    for it in variant.model.parameters
                    if it.name in variant.free
                },
            }
            | ({"sha256": variant.model.sha256} if isinstance(variant.model, OwnModel) else {})
            for variant in variants
        },
    }
