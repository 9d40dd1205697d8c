"""Fitting without some people, or a condition: to predict them, or to test a difference.

Whether a parameter differs between its levels is judged by the jackknife over participants. A
likelihood ratio would take the people who share a fit to be alike, and would claim differences
that are only theirs. Where each person has a fit of their own, the jackknife is the paired t test.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from catmodel._arrays import Floats
from catmodel._data.runs import Run
from catmodel._engine.parameters import OneOf, Shares, axis_of
from catmodel._engine.simulation import Stream, generator_for
from catmodel._engine.variant import Slot, Variant
from catmodel._estimate.group_tables import DIFFERENCE, ODDS_RATIO, RATIO
from catmodel._estimate.held_out import LEAVING_OUT, NEW_PARTICIPANTS, HeldOut
from catmodel._estimate.population import FEWEST_PARTICIPANTS, Population, population_without
from catmodel._estimate.problem import (
    FAILURES,
    OK,
    Done,
    Problem,
    chosen,
    effort,
    is_pooled,
    summed_logs,
)
from catmodel._estimate.sharing import Sharing
from catmodel._estimate.space import Level, level_name, value_names
from catmodel._jobs.workers import Workers
from catmodel._results.plan import SHARED_BY, Plan
from catmodel._statistics import t_margin, t_p_value
from catmodel._words import grouped

MOST_FOLDS = 10
N_PEOPLE_DRAWN = 200
_MOST_LEVELS, _MOST_REFITS, _FEWEST_FOR_A_TEST = 12, 50, 3
_COLUMNS = (
    "parameter level other n_participants estimate other_estimate difference low high p "
    "measure ratio ratio_low ratio_high"
)


def left_out(
    variant: Variant,
    runs: Sequence[Run],
    sharing: Sharing,
    population: Population | None,
    plan: Plan,
    workers: Workers,
) -> Iterator[HeldOut]:
    """Predicts one model's runs in their order, for each of the plan's schemes."""
    runs = [run for run in dict.fromkeys(runs) if run.scored.any()]
    if any(isinstance(variant.parameters[name], OneOf) for name in variant.free):
        # It takes each person's alternative as given, which their responses chose.
        population = None
    if population and not population.converged:
        population = None  # with fewer people, every fold would fail too, and slowly
    for scheme in (LEAVING_OUT[unit] for unit in plan.leave_out):
        predictions: dict[Run, Floats] = {}
        pairs: list[tuple[Problem, Problem]] = []
        for fold in _folds(runs, scheme, plan.seed):
            out, new = set(fold), {run.participant for run in fold}
            rest = [run for run in runs if run not in out]
            others = {run.participant for run in rest}
            if population and not new & others and len(others) >= FEWEST_PARTICIPANTS - 1:
                predictions |= _from_population(population, new, plan.seed, workers)
            else:
                pairs += [
                    _pooled(variant, sharing, *pair) for pair in _nearest(rest, fold, plan.by)
                ]
        by_pair = workers.map(_from_fit, pairs, effort=effort(fitted for fitted, _ in pairs))
        for (_, predicted), by_run in zip(pairs, by_pair, strict=True):
            predictions |= zip(predicted.runs, by_run, strict=True)
        for run in runs:
            probabilities = predictions.get(run, np.full(run.scored.sum(), np.nan))
            with np.errstate(divide="ignore"):
                score = summed_logs(run, probabilities)
            yield HeldOut(run, variant.label, scheme, run.scored, probabilities, score)


def _folds(runs: Sequence[Run], scheme: str, seed: int) -> list[list[Run]]:
    """Gives the runs that are left out together. People are dealt out condition by condition."""
    fold_of: dict[str, int] = {}
    if scheme == NEW_PARTICIPANTS:
        firsts = {run.participant: run for run in reversed(runs)}.values()
        luck = {run: generator_for(run, seed, Stream.FOLDS).random() for run in firsts}
        for at, run in enumerate(sorted(firsts, key=lambda run: (run.condition, luck[run]))):
            fold_of[run.participant] = at % MOST_FOLDS
    return list(grouped(runs, lambda run: fold_of.get(run.participant, run.condition)).values())


def _nearest(
    rest: list[Run], fold: list[Run], by: str
) -> list[tuple[tuple[Run, ...], tuple[Run, ...]]]:
    """Pairs the runs to fit with those to predict: the same person's, condition's, or all."""
    names = [] if by == "all" else ["condition"]
    if "participant" in SHARED_BY[by]:
        names.insert(0, "participant")
    alike: dict[object, list[Run]] = {None: rest}
    for run, name in itertools.product(rest, names):
        alike.setdefault((name, getattr(run, name)), []).append(run)
    predicted: dict[object, list[Run]] = {}
    for run in fold:
        keys = ((name, getattr(run, name)) for name in names)
        predicted.setdefault(next((key for key in keys if key in alike), None), []).append(run)
    return [(tuple(alike[key]), tuple(runs)) for key, runs in predicted.items()]


def _pooled(
    variant: Variant, sharing: Sharing, fitted: tuple[Run, ...], predicted: tuple[Run, ...]
) -> tuple[Problem, Problem]:
    """A parameter stays split only if all the levels to predict can be fitted."""
    seen, asked = (
        {level for run in runs for part in sharing.parts(run) for level in part.levels.items()}
        for runs in (fitted, predicted)
    )
    unseen = {name for name, _ in asked - seen}
    columns = {name: by for name, by in sharing.columns.items() if name not in unseen}
    sharing = replace(sharing, columns=columns)
    return sharing.problem(variant, fitted), sharing.problem(variant, predicted)


def _from_fit(fitted: Problem, predicted: Problem) -> list[Floats]:
    values = predicted.values_from(fitted, fitted.best_values())
    return [score.probabilities for score in predicted.score(values)]


def _from_population(
    population: Population, new: set[str], seed: int, workers: Workers
) -> dict[Run, Floats]:
    """The new people are draws from the others' population. If that fails, they get nothing."""
    others = population_without(population, new, workers)
    if not others.converged:
        return {}
    calls = []
    for member in others.hierarchy.members:
        if member.participant in new:
            generator = generator_for(member.problem.runs[0], seed, Stream.FOLDS, Stream.HIERARCHY)
            normal = member.normal(others.vector)
            latents = generator.multivariate_normal(*normal, N_PEOPLE_DRAWN, method="cholesky")
            calls.append((member.problem, member.points(latents)))
    by_problem = workers.map(_averaged, calls, effort=effort(problem for problem, _ in calls))
    runs = [run for problem, _ in calls for run in problem.runs]
    return dict(zip(runs, itertools.chain.from_iterable(by_problem), strict=True))


def _averaged(problem: Problem, points: Floats) -> list[Floats]:
    by_run = []
    try:
        for run, rows in problem.by_run(problem.space.values(points)):
            by_point = problem.prepare(run).probabilities_at(np.ascontiguousarray(rows))
            by_run.append(chosen(run, by_point).mean(axis=0))
    except FAILURES:
        return [np.full(run.scored.sum(), np.nan) for run in problem.runs]
    return by_run


class _Jackknifed(NamedTuple):
    """One value at one level, in one fit."""

    estimate: float
    without: Mapping[int, float]  # by group of people


def level_differences(done: Done, sharing: Sharing, workers: Workers) -> pd.DataFrame:
    """Compares the levels of each parameter that one model's `per` has split."""
    compared = {
        name
        for name, columns in sharing.columns.items()
        if "participant" not in columns and name not in sharing.formulas
    }
    done = [(problem, fit) for problem, fit in done if fit.status == OK]
    if not (compared and done) or done[0][0].runs[0].is_pooled:  # the test is over people
        return pd.DataFrame()
    return pd.DataFrame(_differences(done, compared, workers), columns=_COLUMNS.split())


def _differences(done: Done, compared: Set[str], workers: Workers) -> Iterator[tuple[Any, ...]]:
    people = list(dict.fromkeys(run.participant for problem, _ in done for run in problem.runs))
    is_shared = is_pooled(done)
    n_groups = min(len(people), _MOST_REFITS) if is_shared else len(people)
    group_of = {name: at % n_groups for at, name in enumerate(people)}
    # By value, level and fit.
    estimates: dict[tuple[Slot, int], dict[Level, dict[int, _Jackknifed]]] = {}
    who: dict[tuple[Slot, Level], set[str]] = {}
    for number, (problem, fit) in enumerate(done):
        values = problem.space.values(fit.point)
        groups = [group_of[run.participant] for run in problem.runs]
        refits = _refits(problem, fit.point, groups, workers)
        for block in problem.space.free_blocks:
            slot, level = block.slot, block.level
            if slot.name not in compared:
                continue
            who.setdefault((slot, level), set()).update(
                run.participant
                for run in problem.runs
                if any(part.levels[slot.name] == level for part in problem.parts_of(run))
            )
            is_pair = isinstance(slot.parameter, Shares) and len(block.values) == 2
            for at in [1] if is_pair else range(len(block.values)):
                index = block.values[at]
                without = {out: refit[index] for out, refit in refits.items()}
                by_fit = estimates.setdefault((slot, at), {}).setdefault(level, {})
                by_fit[number] = _Jackknifed(values[index], without)
    names = value_names(slot for slot, _ in estimates)
    for (slot, at), by_level in estimates.items():
        if len(by_level) > _MOST_LEVELS:
            continue
        for other, level in itertools.combinations(by_level, 2):
            if not (fits := sorted(by_level[level].keys() & by_level[other].keys())):
                continue
            pairs = [(by_level[level][fit], by_level[other][fit]) for fit in fits]
            medians = np.median([[first.estimate, second.estimate] for first, second in pairs], 0)
            n_people = len(who[slot, level] | who[slot, other]) if is_shared else len(fits)
            n_least = min(len(who[slot, level]), len(who[slot, other]), n_people)
            which = names[slot][at], level_name(level), level_name(other)
            *difference, p = _jackknife(slot, pairs, n_least)
            yield *which, n_people, *medians, *difference, p, *_as_ratio(slot, difference)


def _refits(
    problem: Problem, point: Floats, groups: Sequence[int], workers: Workers
) -> dict[int, Floats]:
    """Gives the values without each group in turn. `groups` has each run's."""
    distinct = sorted(set(groups))
    if len(distinct) == 1:
        return {distinct[0]: np.full(len(problem.space.is_free), np.nan)}
    calls = [(problem, [group != out for group in groups], point) for out in distinct]
    refits = workers.map(_refit, calls, effort=effort([problem]) * len(calls) / 10)
    return dict(zip(distinct, refits, strict=True))


def _refit(problem: Problem, is_kept: Sequence[bool], start: Floats) -> Floats:
    return problem.scoring(is_kept).best_values(start)


def _jackknife(
    slot: Slot, pairs: Sequence[tuple[_Jackknifed, _Jackknifed]], n_least: int
) -> tuple[float, float, float, float]:
    """Gives the mean over fits of the difference on the fitting scale, its 95% limits, and p."""
    whole, rows = [], []
    for first, second in pairs:
        whole.append(_on_scale(slot, first.estimate) - _on_scale(slot, second.estimate))
        rows += [
            (out, whole[-1], _on_scale(slot, value) - _on_scale(slot, second.without[out]))
            for out, value in first.without.items()
        ]
    outs, with_all, without = np.transpose(rows)
    groups = pd.factorize(outs)[0]
    # A fit that loses all its people drops out of the mean.
    totals = sum(whole) + np.bincount(groups, np.nan_to_num(without) - with_all)
    counts = len(whole) - np.bincount(groups, np.isnan(without))
    difference, freedom = float(np.mean(whole)), min(len(totals), n_least) - 1
    if freedom + 1 < _FEWEST_FOR_A_TEST or not counts.all():
        return difference, np.nan, np.nan, np.nan
    error = np.sqrt((len(totals) - 1) * np.var(totals / counts))
    if error < 1e-9:  # as when every refit ends on the same bound
        return difference, np.nan, np.nan, np.nan
    margin, p = t_margin(error, freedom), t_p_value(difference / error, freedom)
    return difference, difference - margin, difference + margin, p


def _as_ratio(slot: Slot, difference: Sequence[float]) -> tuple[Any, ...]:
    """Gives the measure, and the ratios that these differences are the logs of, if they are."""
    if isinstance(slot.parameter, Shares):
        return ODDS_RATIO, *np.exp(difference)
    if slot.parameter.scale == "log" and not axis_of(slot.parameter).offset:
        return RATIO, *np.exp(difference)
    return DIFFERENCE, np.nan, np.nan, np.nan


def _on_scale(slot: Slot, value: float) -> float:
    if isinstance(slot.parameter, Shares):
        return float(logit(value))
    if slot.parameter.scale == "log":
        return float(axis_of(slot.parameter).coordinate(value))
    return value
