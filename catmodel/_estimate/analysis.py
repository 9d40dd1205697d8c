"""The analysis that a plan asks for: the fits, and every table that follows from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from catmodel._engine.prepared import PredictionPieces
from catmodel._engine.variant import shared_observation
from catmodel._estimate.checks import points_of, predictive_checks, time_checks
from catmodel._estimate.evidence import ModelEvidence, predictive_evidence
from catmodel._estimate.group_posterior import group_variables, sample_group
from catmodel._estimate.group_tables import POORLY_SAMPLED, group_tables, usable_numbers
from catmodel._estimate.held_out import (
    HeldOut,
    cross_validated,
    held_out_pieces,
    held_out_table,
    learns_from_responses,
    without_chance_beside_times,
)
from catmodel._estimate.hierarchy import hierarchies_of
from catmodel._estimate.intervals import with_intervals
from catmodel._estimate.leaving_out import left_out, level_differences
from catmodel._estimate.population import (
    FEWEST_PARTICIPANTS,
    USUAL_ROUNDS,
    Population,
    Summary,
    by_condition,
    fitted_population,
)
from catmodel._estimate.posterior import (
    N_CHAINS,
    FitDraws,
    checks_of,
    draws_file,
    sample_fits,
    trade_offs,
)
from catmodel._estimate.preparing import Preparation
from catmodel._estimate.problem import NOT_CONVERGED, Done, Problem, fit_all
from catmodel._estimate.tables import (
    course_tables,
    fits_table,
    parameters_table,
    run_predictions,
    scores_table,
)
from catmodel._estimate.yardstick import yardstick_forecasts, yardstick_tables
from catmodel._jobs.workers import Workers
from catmodel._results.plan import PREDICTIVE, SHARED_BY
from catmodel._results.posteriors import Posteriors
from catmodel._results.results import InPieces

_Tables = dict[str, pd.DataFrame]


def analyse(work: Preparation, workers: Workers) -> tuple[dict[str, Any], list[str]]:
    """Gives the tables of `Results` by name, and the models that learn from the responses."""
    plan, variants, problems, unexcluded = work.plan, work.variants, work.problems, work.unexcluded
    # Sampling goes on until it is accurate enough.
    is_guessed = plan.hierarchical or plan.evidence == PREDICTIVE
    workers.expect(_n_steps(work), is_guessed=is_guessed)
    runs = list(dict.fromkeys(run for problem in problems for run in problem.whole_runs))
    # Unless a fit fails, the checks will want these. Making them takes memory, which is free now.
    points_for = lru_cache(1)(partial(points_of, work.table))
    if not work.means:
        points_for(frozenset(runs))

    fits = fit_all([*problems, *unexcluded], workers)
    fitted = list(zip(problems, fits, strict=False))
    done = [(problem.settled(fit), fit) for problem, fit in fitted]
    without_exclusions = list(zip(unexcluded, fits[len(problems) :], strict=True))
    parameters = parameters_table(done, plan.by)
    tables: dict[str, Any] = {
        "fits": fits_table(done, plan.by),
        "parameters": parameters,
        "scores": scores_table(done),
        "scores_without_exclusions": scores_table(without_exclusions),
    }
    if work.means:
        responsive = [variant.label for variant in variants if variant.observation.has_steps]
        tables["means"] = work.means.beside(done)
    else:
        responsive = [each.label for each in variants if learns_from_responses(each, runs)]
        checks = predictive_checks(points_for, done, responsive, plan.seed, workers)
        tables |= {"predictive_checks": checks, **course_tables(done, work.table)}
    if plan.intervals:
        tables["parameters"] = with_intervals(parameters, done, plan.bootstraps, plan.seed, workers)
    held_out: list[HeldOut] = []
    if plan.cross_validate:
        # One scheme for all: scores on different responses could not be compared.
        held_out, of_all = cross_validated(
            [problems, unexcluded], workers, only_forward=bool(responsive), seed=plan.seed
        )
        tables["held_out_without_exclusions"] = held_out_table(of_all)
    by_model = _ByModel(work, done, parameters, workers)
    tables |= by_model.as_planned(held_out)
    if plan.evidence == PREDICTIVE:
        yardstick = {} if work.means else yardstick_forecasts(runs, plan.seed, workers)
        evidence, models = predictive_evidence(
            fitted, work.sharings, plan.seed, workers, with_forecasts=bool(yardstick)
        )
        tables |= yardstick_tables(runs, yardstick, models)
        tables["evidence"] = evidence
        tables["forms"] = pd.DataFrame([row for model in models.values() for row in model.forms])
        if not plan.hierarchical:
            tables |= by_model.default_populations(models)
        if unexcluded is not problems:
            evidence, _ = predictive_evidence(without_exclusions, work.sharings, plan.seed, workers)
        tables["evidence_without_exclusions"] = evidence
    if shared_observation(variants).has_times:
        tables["time_checks"] = time_checks(done, plan.seed, workers)
        for name in tables.keys() & {"held_out", "held_out_without_exclusions"}:
            tables[name] = without_chance_beside_times(tables[name])
    tables["predictions"] = PredictionPieces(runs[0], [] if work.means else run_predictions(done))
    return tables, responsive


class _ByModel:
    """The analyses that take each model's fits together."""

    def __init__(
        self, work: Preparation, done: Done, parameters: pd.DataFrame, workers: Workers
    ) -> None:
        """`parameters` has a row for each estimate in `done`."""
        self._work, self._done, self._parameters, self._workers = work, done, parameters, workers
        self._plan, self._files = work.plan, dict[str, bytes]()
        self._numbers = {
            problem.key: number for number, (problem, fit) in enumerate(done, 1) if fit.estimates
        }

    def as_planned(self, cross_validated: Sequence[HeldOut]) -> dict[str, Any]:
        work, plan, workers = self._work, self._plan, self._workers
        hierarchies = hierarchies_of([problem for problem, _ in self._done], work.sharings, plan)
        by_label, held_out = {}, list[HeldOut]()
        for variant in work.variants:
            label, sharing = variant.label, work.sharings[variant.label]
            done = [(problem, fit) for problem, fit in self._done if problem.label == label]
            fitted = [(problem, fit) for problem, fit in done if len(fit.point)]
            population, tables = None, _Tables()
            if label in hierarchies and _are_enough_people(problem for problem, _ in fitted):
                population = fitted_population(hierarchies[label], fitted, plan.seed, workers)
                summarise = self._group_posterior if plan.posterior else self._population
                tables = summarise(population)
            elif fitted and plan.posterior and not plan.hierarchical:
                tables = self._separate_posteriors(fitted)
            runs = [run for problem, _ in done for run in problem.whole_runs]
            held_out += [scored for scored in cross_validated if scored.label == label]
            held_out += left_out(variant, runs, sharing, population, plan, workers)
            tables["level_differences"] = level_differences(fitted, sharing, workers)
            by_label[label] = tables
        joined = _joined(by_label)
        if plan.cross_validate or plan.leave_out:
            group_of = {
                (run.participant, run.problem): at // len(work.variants)
                for at, problem in enumerate(work.problems)
                for run in problem.runs
            }
            by_fit = sorted(held_out, key=lambda it: group_of[it.run.participant, it.run.problem])
            joined["held_out"] = held_out_table(by_fit)
            joined["held_out_predictions"] = InPieces(held_out_pieces, held_out)
        return joined | {"posteriors": Posteriors(self._files)}

    def default_populations(self, models: Mapping[str, ModelEvidence]) -> dict[str, Any]:
        """Gives the tables of the evidence's populations, with a mean for each condition."""
        by_label = {}
        for label, model in models.items():
            if pooled := model.population:
                problems = [it.problem for it in pooled.samples if it.problem.key in self._numbers]
                if _are_enough_people(problems) and not problems[0].space.is_periodic.any():
                    by_label[label] = self._population(by_condition(pooled, self._workers))
        return _joined(by_label)

    def _population(self, population: Population) -> _Tables:
        draws = population.approximate_draws(self._plan.seed)
        tables = group_tables(population, draws, self._plan.seed)
        return tables | {"shrunken_parameters": self._parameters_from(population.shrunken())}

    def _group_posterior(self, population: Population) -> _Tables:
        plan = self._plan
        vectors, fits = sample_group(population, plan.draws, plan.seed, self._workers)
        draws, diagnosis = vectors.reshape(-1, vectors.shape[2]), fits[0].diagnosis
        population = copy(population)
        population.vector, population.converged = draws.mean(axis=0), diagnosis.passed
        of_group, label = group_variables(population.hierarchy, vectors), fits[0].problem.label
        self._files[label] = draws_file(fits, _names(fits, plan.by), of_group)
        return group_tables(population, draws, plan.seed, is_posterior=True) | {
            "shrunken_parameters": self._parameters_from(map(FitDraws.summary, fits)),
            "posterior_checks": checks_of([("the whole group", diagnosis)]),
            "trade_offs": trade_offs(fits),
        }

    def _separate_posteriors(self, done: Done) -> _Tables:
        fits = sample_fits(done, self._plan.draws, self._plan.seed, self._workers)
        names = _names(fits, self._plan.by)
        self._files[fits[0].problem.label] = draws_file(fits, names, {})
        return {
            "posterior_parameters": self._parameters_from(map(FitDraws.summary, fits)),
            "posterior_checks": checks_of(zip(names, (fit.diagnosis for fit in fits), strict=True)),
            "trade_offs": trade_offs(fits),
        }

    def _parameters_from(self, summaries: Iterable[Summary]) -> pd.DataFrame:
        """Gives the rows of their free values, with other estimates. A failed fit has no rows."""
        kept = (summary for summary in summaries if summary.problem.key in self._numbers)
        problems, estimates, lows, highs, are_poor = zip(*kept, strict=True)
        has_failed = [np.isnan(estimate).all() for estimate in estimates]
        notes = np.select([has_failed, are_poor], [NOT_CONVERGED, POORLY_SAMPLED], "")
        is_theirs = self._parameters["fit"].isin([self._numbers[each.key] for each in problems])
        rows = self._parameters[is_theirs].assign(
            estimate=np.concatenate(estimates),
            low=np.concatenate(lows),
            high=np.concatenate(highs),
            note=np.repeat(notes, list(map(len, estimates))),
        )
        is_free = np.concatenate([problem.space.is_free for problem in problems])
        return rows.iloc[np.flatnonzero(is_free)]


def _are_enough_people(problems: Iterable[Problem]) -> bool:
    return len({problem.runs[0].participant for problem in problems}) >= FEWEST_PARTICIPANTS


def _joined(by_label: Mapping[str, _Tables]) -> dict[str, Any]:
    parts = defaultdict(list)
    for label, tables in by_label.items():
        for name, table in tables.items():
            if "model" not in table:
                table.insert(0, "model", label)
            if len(table):
                parts[name].append(table)
    joined = {name: pd.concat(parts[name], ignore_index=True) for name in parts}
    return joined | usable_numbers(joined)


def _names(fits: Sequence[FitDraws], by: str) -> list[str]:
    """The fits' numbers would not do, since they change when results are merged."""
    shared, problems = SHARED_BY[by], [fit.problem for fit in fits]
    are_several = len({problem.runs[0].problem for problem in problems}) > 1
    names = []
    for problem in problems:
        name = (shared and getattr(problem.runs[0], shared[0])) or "all"
        if "problem" in shared and are_several:
            name += f", problem {problem.runs[0].problem}"
        if problem.part_of:
            name += f", block {problem.block}"
        names.append(name)
    return names


def _n_steps(work: Preparation) -> int:
    """Counts the calls to the workers, as far as they can be foreseen."""
    plan, problems = work.plan, work.problems
    n_steps = len({problem.key for problem in [*problems, *work.unexcluded]})
    if plan.cross_validate:
        n_steps *= 2
    if plan.intervals:
        n_steps += len(problems) + plan.bootstraps * sum(it.variant.is_stepped for it in problems)
    if plan.hierarchical:
        n_steps += USUAL_ROUNDS * len(problems)
    if plan.evidence == PREDICTIVE:
        scored = problems if work.unexcluded is problems else [*problems, *work.unexcluded]
        n_steps += USUAL_ROUNDS * sum(
            len(problem.variant.forms) * len(problem.space.alternatives()) for problem in scored
        )
    if plan.posterior:
        n_steps += N_CHAINS * len(plan.models) if plan.hierarchical else len(problems)
    return n_steps
