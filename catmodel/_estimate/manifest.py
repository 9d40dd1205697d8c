"""The record of an analysis: what repeats it, and no more, since results get shared."""

import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

from catmodel._data.columns import SINCE_VERSION, is_standard, users_own
from catmodel._data.reading import UNUSED_COLUMNS
from catmodel._data.rows import deadline_headers
from catmodel._data.table import (
    RESULTS_FORMAT,
    TrialTable,
    as_checked,
    is_as_checked,
    simulating_models,
)
from catmodel._engine.parameters import OneOf, Parameter, Shares, describe_alternatives
from catmodel._estimate import search
from catmodel._estimate.covariates import column_named
from catmodel._estimate.likelihood import describe_prior
from catmodel._estimate.preparing import Preparation
from catmodel._estimate.problem import Problem
from catmodel._estimate.sharing import covariate_names
from catmodel._results.manifest import FORMAT_VERSION, FitManifest
from catmodel._results.plan import PREDICTIVE, Plan
from catmodel._words import grouped

_RECORDED_PACKAGES = "catmodel numpy scipy numba pandas scikit-learn matplotlib".split()
_version = cache(version)


def versions(*more_packages: str) -> dict[str, str]:
    packages = {name: _version(name) for name in [*_RECORDED_PACKAGES, *more_packages]}
    return {"python": platform.python_version()} | packages


def fit_manifest(work: Preparation, responsive: list[str]) -> FitManifest:
    table, plan = work.table, work.plan
    methods = describe_methods(work.problems, plan)
    for label, sharing in work.sharings.items():
        if sharing.columns:
            methods["models"][label]["per"] = dict(sharing.columns)
    manifest = {
        "format": RESULTS_FORMAT,
        "format_version": FORMAT_VERSION,
        "versions": versions("nutpie", "arviz") if plan.posterior else versions(),
        "inputs": [dict(source) for source in table.metadata.inputs],
        "simulated": simulating_models(table.frame),
        "notes": [note for note in table.notes if not note.startswith(UNUSED_COLUMNS)],
        "plan": plan.model_dump(mode="json", exclude_none=True),
        **methods,
        "learn_from_responses": responsive,
        "advice": _without_quoted_cells(work.advice),
        **({"participants": work.people.record} if work.people else {}),
        **({"stimuli": dict(table.metadata.stimuli)} if table.metadata.stimuli else {}),
        # They name rows of files that are not saved.
        "warnings": _without_quoted_cells(table.warnings),
    }
    return FitManifest(manifest)


def describe_methods(problems: Sequence[Problem], plan: Plan) -> dict[str, Any]:
    """Gives a manifest's entries on the models of these problems, and on how they are searched."""
    by_label = grouped(problems, lambda problem: problem.label)
    models = {label: _model_record(each, plan) for label, each in by_label.items()}
    methods = {label: model["search"] for label, model in models.items()}
    return {
        # That of the search. A simulation's seed is with its input.
        "seed": search.SEED if any(method["wide"] for method in methods.values()) else None,
        "search": search.describe(methods),
        "models": models,
    }


def _model_record(problems: Sequence[Problem], plan: Plan) -> dict[str, Any]:
    variant = problems[0].variant
    declared = variant.model.model_class
    runs = {run.questions: run for problem in problems for run in problem.runs}.values()
    used = {slot.name for run in runs for slot in variant.slots(run)}
    parameters = {
        name: value
        for name, value in variant.parameters.items()
        if name in used or value.per != "inner region"
    }
    free = {name: value for name, value in parameters.items() if name in variant.free}
    priors = {name: describe_prior(parameter) for name, parameter in free.items()}
    climbs = sorted({problem.local_search for problem in problems}, reverse=True)
    is_wide = declared.many_peaks or search.is_too_large_for_a_grid(problems[0].space.tied()[0])
    record = {
        "description": variant.model.description,
        "bounds": {name: _describe_bounds(parameter) for name, parameter in free.items()},
        "stepped": variant.is_stepped,
        "search": {
            "climb": " or, in some fits, ".join(climbs),
            "wide": is_wide and not plan.is_of_means,
        },
    }
    if variant.members:
        record["members"] = list(variant.members)
    if variant.priors:
        record["priors"] = priors
    if variant.observation.has_times:
        record["race"] = True
    if not variant.model.is_built_in:
        record |= {"sha256": variant.model.sha256, "table_columns": list(declared.table_columns)}
    if plan.posterior:
        record["posterior_priors"] = priors
    if plan.evidence == PREDICTIVE or plan.hierarchical:
        weighed = variant.predictive({}).free if plan.evidence == PREDICTIVE else variant.free
        record["population_priors"] = {
            name: describe_prior(value) for name, value in parameters.items() if name in weighed
        }
    return record


def _describe_bounds(parameter: Parameter | Shares) -> str:
    if isinstance(parameter, OneOf):
        return describe_alternatives(parameter)
    if isinstance(parameter, Shares):
        return f"log ratio to the first {parameter.per} within ±{parameter.largest_log_ratio:g}"
    each = f" for each {parameter.per}" if parameter.per else ""
    periodic = ", periodic" if parameter.scale == "periodic" else ""
    return f"{parameter.low:g} to {parameter.high:g}{each}{periodic}"


def needed_trials(table: TrialTable, manifest: FitManifest) -> TrialTable:
    """Keeps the standard columns and those that the analysis read. Others may be private."""
    frame, models = table.frame, manifest.models.values()
    if any(
        "sha256" in model and "table_columns" not in model for model in manifest["models"].values()
    ):
        return table  # these results do not say what the user's own model reads
    needed = {
        *filter(is_standard, frame.columns),
        *(SINCE_VERSION.keys() - users_own(frame.columns, table.metadata.version)),
        *(column_named(name, frame.columns) for name in covariate_names(manifest.plan)),
        *(name for model in models for name in model.table_columns or ()),
        *(deadline_headers(frame) if manifest.has_races else ()),
    }
    kept = replace(
        table,
        frame=frame.drop(columns=[name for name in frame.columns if name not in needed]),
        metadata=replace(table.metadata, deadlines={}),  # a race has them in a column
        notes=tuple(manifest.notes),
        warnings=tuple(table.warnings if manifest.warnings is None else manifest.warnings),
    )
    return as_checked(kept) if is_as_checked(table) else kept


def _without_quoted_cells(warnings: Iterable[str]) -> list[str]:
    """A guess at an encoding is shown by words from any column, such as people's names."""
    return [re.sub(r", which gives .*(?=\. If that looks wrong)", "", text) for text in warnings]
