"""A population as the tables that users get: typical values, effects, and each person's values.

They are made alike from approximate draws of the population's vector and from its posterior.
"""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from catmodel._arrays import Floats, Integers
from catmodel._engine.parameters import Parameter, Shares
from catmodel._estimate.formulas import DesignMatrix
from catmodel._estimate.hierarchy import SlotRegression, basis_of
from catmodel._estimate.intervals import REACHES_A_BOUND
from catmodel._estimate.population import LIMITS, Population
from catmodel._estimate.problem import NOT_CONVERGED, NOT_IDENTIFIED, WHICH, which_values
from catmodel._estimate.space import value_names
from catmodel._words import sorted_names

POORLY_SAMPLED = "poorly sampled"
# How the size of an effect is given.
RATIO, ODDS_RATIO, DIFFERENCE = "ratio", "odds ratio", "difference"
_PEOPLE_DRAWN, _POINTS_OF_A_DENSITY = 4000, 100
# A mean is not identified if the data leave it this share of its prior's deviation as its error.
_VAGUE = 0.9
# A number with more values is shown at its mean, and a standard deviation either side.
_MOST_VALUES_SHOWN = 5
# One value of one condition's median person: its row of the table, and its draws.
_Typical = tuple[dict[str, Any], Floats]


def unconverged_models(group_parameters: pd.DataFrame) -> list[str]:
    if group_parameters.empty:
        return []
    return list(group_parameters.loc[group_parameters["note"] == NOT_CONVERGED, "model"].unique())


def usable_numbers(tables: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """Gives the hierarchical fits' tables, by name, with empty cells for what is unsound.

    A group's value has no interval if its fit did not converge or the data do not identify it. Its
    estimate is then only where the search stopped.
    """
    group = tables.get("group_parameters", pd.DataFrame())
    if group.empty:
        return {}
    differences = tables.get("condition_differences", pd.DataFrame()).copy()
    group, shrunken = group.copy(), tables["shrunken_parameters"].copy()
    group.loc[group["low"].isna(), ["estimate", "people_low", "people_high"]] = np.nan
    if len(differences):
        differences.loc[differences["low"].isna(), "difference"] = np.nan
    has_failed = shrunken["model"].isin(unconverged_models(group))
    shrunken.loc[has_failed, ["estimate", "note"]] = np.nan, NOT_CONVERGED
    shrunken.loc[has_failed | (shrunken["note"] == POORLY_SAMPLED), ["low", "high"]] = np.nan
    return {
        "group_parameters": group,
        "condition_differences": differences,
        "shrunken_parameters": shrunken,
    }


def group_tables(
    population: Population, draws: Floats, seed: int, *, is_posterior: bool = False
) -> dict[str, pd.DataFrame]:
    """With formulas, conditions are not kept apart."""
    generator, hierarchy = np.random.default_rng(seed), population.hierarchy
    typical, differences = [], list[dict[str, Any]]()
    for regression in hierarchy.regressions.values():
        rows: dict[str, list[int]] = {}
        for row, (number, _) in enumerate(regression.rows):
            if (member := hierarchy.members[number]) in population.samples:
                condition = "" if hierarchy.formulas else member.condition
                rows.setdefault(condition, []).append(row)
        by_condition = [
            list(_typical(population, draws, regression, condition, rows[condition], generator))
            for condition in sorted_names(rows)
        ]
        for of_value in zip(*by_condition, strict=True):
            typical += [cells for cells, _ in of_value]
            differences += itertools.starmap(_difference, itertools.combinations(of_value, 2))
    effects, effect_values, densities = _effects(population, draws, is_posterior=is_posterior)
    return {
        "group_parameters": pd.DataFrame(typical),
        "condition_differences": pd.DataFrame(differences),
        "effects": pd.DataFrame(effects),
        "effect_values": pd.DataFrame(effect_values),
        "effect_posteriors": pd.DataFrame(densities),
    }


def _is_vague(population: Population, entries: Integers) -> bool:
    errors = np.sqrt(population.covariance.diagonal()[entries])
    return bool((errors > _VAGUE * population.hierarchy.deviations[entries]).any())


def _typical(
    population: Population,
    draws: Floats,
    regression: SlotRegression,
    condition: str,
    rows: list[int],
    generator: np.random.Generator,
) -> Iterator[_Typical]:
    number, block = regression.rows[rows[0]]
    member, matrix = population.hierarchy.members[number], regression.matrix[rows]
    [best], mean_row = regression.coefficients(population.vector[None]), matrix.mean(axis=0)
    [estimates] = member.block_values(block, (best @ mean_row)[None])
    means = np.resize(matrix @ best.T, (_PEOPLE_DRAWN, len(best)))
    people = generator.normal(means, regression.total_spread(population.vector))
    people_low, people_high = np.quantile(member.block_values(block, people), LIMITS, axis=0)

    latents = regression.coefficients(draws) @ mean_row
    low, high = np.quantile(latents @ basis_of(block).T, LIMITS, axis=0)
    lowest, highest = member.problem.space.limits[block.coordinates].T
    is_used = np.abs(mean_row @ regression.rotation) > 1e-9
    values, note = member.block_values(block, latents), ""
    if not population.converged:
        values[:], note = np.nan, NOT_CONVERGED
    elif _is_vague(population, regression.entries[:, is_used]):
        values[:], note = np.nan, NOT_IDENTIFIED
    elif ((low <= lowest) | (high >= highest)).any():
        note = REACHES_A_BOUND
    names = which_values(member.problem.space)
    for at, index in enumerate(block.values):
        cells = {
            "condition": condition,
            **dict(zip(WHICH, names[index], strict=True)),
            "n_fits": len({regression.rows[row][0] for row in rows}),
            "estimate": estimates[at],
            **_interval(values[:, at]),
            "people_low": people_low[at],
            "people_high": people_high[at],
            "note": note,
        }
        yield cells, values[:, at]


def _difference(one: _Typical, other: _Typical) -> dict[str, Any]:
    (first, first_draws), (second, second_draws) = one, other
    return {
        **{name: first[name] for name in WHICH},
        "condition": first["condition"],
        "other": second["condition"],
        "difference": first["estimate"] - second["estimate"],
        **_interval(first_draws - second_draws),
    }


def _interval(draws: Floats, prefix: str = "") -> dict[str, Any]:
    low, high = np.quantile(draws, LIMITS)
    return {f"{prefix}low": low, f"{prefix}high": high}


def _effects(
    population: Population, draws: Floats, *, is_posterior: bool
) -> tuple[list[dict[str, Any]], ...]:
    """Gives the formulas' coefficients, the typical values that they imply, and any densities."""
    hierarchy, effects, values, densities = population.hierarchy, [], [], []
    for slot, names in value_names(hierarchy.regressions).items():
        regression = hierarchy.regressions[slot]
        if regression.design is None:
            continue
        # All that follows from these has the estimate first, and then the draws.
        vectors = np.vstack([population.vector, draws])
        if not population.converged:
            vectors[:] = np.nan
        elif _is_vague(population, regression.entries):
            vectors[1:] = np.nan
        are_shares = isinstance(slot.parameter, Shares)
        coefficients = regression.on_fitting_scale(vectors)[0]
        for at, name in enumerate(names[1:] if are_shares else names):
            effects += [
                {"parameter": name, "term": term, "estimate": drawn[0], **_interval(drawn[1:])}
                for term, drawn in zip(regression.terms, coefficients[:, at].T, strict=True)
            ]
        (number, block), by_axis = regression.rows[0], regression.coefficients(vectors)
        member = hierarchy.members[number]
        for which, rows in _comparisons(regression.design):
            typical = [member.block_values(block, by_axis @ row) for row in rows.values()]
            # Of two shares, the second says it all.
            for at in [1] if are_shares and len(names) == 2 else range(len(names)):
                by_level = np.array(typical)[:, :, at]
                measure, ratios = _ratios(slot.parameter, by_level)
                for level, drawn, ratio in zip(rows, by_level, ratios, strict=True):
                    change = drawn - by_level[0]
                    named = {"parameter": names[at], **which, "level": level}
                    if is_posterior:
                        sizes = change if measure == DIFFERENCE else ratio
                        densities += [named | point for point in _density(sizes[1:], measure)]
                    values.append(
                        named
                        | {"estimate": drawn[0], **_interval(drawn[1:])}
                        | {"difference": change[0], **_interval(change[1:], "difference_")}
                        | {"measure": measure, "ratio": ratio[0], **_interval(ratio[1:], "ratio_")}
                        | {"probability_higher": np.heaviside(change[1:], 0.5).mean()}
                    )
    return effects, values, densities


def _density(draws: Floats, measure: str) -> list[dict[str, Any]]:
    """That of a ratio is over its log. The first level's draws are all alike, and have none."""
    from scipy.stats import gaussian_kde  # slow to import

    on_scale = draws if measure == DIFFERENCE else np.log(draws)
    if not np.ptp(on_scale) > 0:
        return []
    grid = np.linspace(on_scale.min(), on_scale.max(), _POINTS_OF_A_DENSITY)
    values = grid if measure == DIFFERENCE else np.exp(grid)
    points = zip(values, gaussian_kde(on_scale)(grid), strict=True)
    return [{"value": value, "density": density} for value, density in points]


def _ratios(parameter: Parameter | Shares, by_level: Floats) -> tuple[str, Floats]:
    """Gives each level's values over the first level's, if a ratio means anything."""
    if isinstance(parameter, Shares):
        odds = by_level / (1 - by_level)
        return ODDS_RATIO, odds / odds[0]
    if parameter.scale == "log" and parameter.low >= 0 and not (by_level <= 0).any():
        return RATIO, by_level / by_level[0]
    return DIFFERENCE, np.full_like(by_level, np.nan)


def _comparisons(design: DesignMatrix) -> Iterator[tuple[dict[str, Any], dict[str, Floats]]]:
    """Gives each covariate's rows of the design, at each value of its first interaction."""
    terms, columns = design.formula.terms(), design.formula.columns
    for name in columns:
        if not any(name in term for term in terms):
            continue
        partner = next((other for other in columns if other != name and {name, other} in terms), "")
        for held in [{partner: value} for value in _shown(design, partner)] if partner else [{}]:
            where = ", ".join(f"{column} = {value}" for column, value in held.items())
            yield (
                {"covariate": name, "is_numeric": not design.levels(name), "where": where},
                {value: design.mean_row(held | {name: value}) for value in _shown(design, name)},
            )


def _shown(design: DesignMatrix, name: str) -> list[str]:
    if levels := design.levels(name):
        return levels
    numbers = design.cells[name].to_numpy(float)
    shown, digits = np.unique(numbers), 10
    if len(shown) > _MOST_VALUES_SHOWN:
        steps = numbers.std(ddof=1) * np.array([-1, 0, 1])
        shown = np.clip(numbers.mean() + steps, shown[0], shown[-1])
        digits = 3 + max(int(np.log10(abs(shown).max() / steps[2])) - 1, 0)
    return [f"{float(f'{number:.{digits}g}'):.10g}" for number in shown]
