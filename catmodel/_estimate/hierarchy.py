"""The hierarchical model: how a population's vector gives each fit a normal distribution.

People differ along latent axes. A number's axis is its coordinate in the search, and shares get
axes that favour no option or attribute. A latent value beyond a parameter's bound stands for the
bound. On each axis, a fit's latent value is

    its row of the design @ the coefficients + its deviation + its level's deviation

where the last is only there if some fit has the parameter at several levels. The vector holds the
coefficients, and the logs of the deviations' spreads. A parameter's declared prior is that of its
mean, and its deviation is also the scale of each spread's half-normal prior.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import helmert

from catmodel._arrays import Flags, Floats, Integers, stacked
from catmodel._data.rows import named_conditions
from catmodel._engine.parameters import Parameter, Shares, axis_of
from catmodel._engine.variant import Slot
from catmodel._estimate.formulas import DesignMatrix, Formula
from catmodel._estimate.likelihood import Prior, normal_prior
from catmodel._estimate.problem import Problem
from catmodel._estimate.sharing import Sharing
from catmodel._estimate.space import Block
from catmodel._results.plan import Plan
from catmodel._words import grouped

SEVERAL_CONDITIONS, INTERCEPT = "several conditions", "Intercept"
# In declared deviations. An effect that is asked about should hardly be shrunk.
_EFFECT_PRIOR = 2


def times(matrices: NDArray[Any], vectors: Floats) -> Floats:
    return np.asarray(matrices @ vectors[..., None])[..., 0]


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats

    def log_density(self, rows: Floats) -> Floats:
        offsets = rows - self.mean
        squares = np.einsum("ij,ij->i", offsets @ np.linalg.inv(self.covariance), offsets)
        return np.asarray(-(squares + np.linalg.slogdet(math.tau * self.covariance)[1]) / 2)


@dataclass(frozen=True, eq=False)
class Placement:
    """The entries of the population's vector that bear on a fit, or on each of a stack."""

    means: Integers
    design: Floats  # axis, entry of `means`
    spreads: Integers
    patterns: Floats  # entry of `spreads`, axis, axis: 1 where its deviation is on both

    @staticmethod
    def stack(alike: Sequence["Placement"]) -> "Placement":
        parts = [(each.means, each.design, each.spreads, each.patterns) for each in alike]
        return Placement(*stacked(parts))

    @cached_property
    def entries(self) -> Integers:
        return np.concatenate([self.means, self.spreads], axis=-1)

    def normal(self, vector: Floats, doubt: Floats | None = None) -> Gaussian:
        """`doubt` is the covariance of the vector's `means`, where that is to be allowed for."""
        covariance = self.changes(vector).sum(axis=-3) / 2
        if doubt is not None:
            covariance = covariance + self.design @ doubt @ self.design.T
        return Gaussian(times(self.design, vector[self.means]), covariance)

    def changes(self, vector: Floats) -> Floats:
        """Gives the derivative of that covariance over each log spread."""
        return np.asarray(2 * np.exp(2 * vector[self.spreads])[..., None, None] * self.patterns)


@dataclass(frozen=True, eq=False)
class Member(Placement):
    """One fit of a population."""

    problem: Problem
    condition: str
    basis: Floats  # It turns latent values into a point.

    @property
    def participant(self) -> str:
        return self.problem.runs[0].participant

    @cached_property
    def declared(self) -> Gaussian:
        """These are the declared priors, over the latent values."""
        prior, to_latent = Prior(self.problem.space), np.linalg.inv(self.basis).astype(float)
        covariance = to_latent @ np.linalg.inv(prior.precision) @ to_latent.T
        return Gaussian(to_latent @ prior.means, covariance)

    def points(self, latents: Floats) -> Floats:
        return np.asarray(np.clip(latents @ self.basis.T, *self.problem.space.limits.T))

    def block_values(self, block: Block, latents: Floats) -> Floats:
        """Gives a block's natural values from rows of latent values on its axes alone."""
        everywhere = np.zeros((len(latents), len(self.basis)))
        everywhere[:, block.coordinates] = latents
        values = self.problem.space.values(self.points(everywhere))[:, block.values]
        return np.where(np.isnan(latents[:, :1]), np.nan, values)


@dataclass(frozen=True, eq=False)
class SlotRegression:
    """One slot's part of the vector. It has a row for each of the slot's blocks in any fit."""

    terms: list[str]
    matrix: Floats  # row, term
    design: DesignMatrix | None  # where a formula gave the matrix
    # The vector holds coefficients of `matrix @ rotation`, whose prior ignores the terms' units.
    rotation: Floats
    entries: Integers  # axis, term
    spreads: Integers  # of the fits and then of any levels, axis
    # By row: the fit's number in the hierarchy, and its block.
    rows: list[tuple[int, Block]]

    @property
    def rotated(self) -> Floats:
        return self.matrix @ self.rotation

    def coefficients(self, vectors: Floats) -> Floats:
        """They are by vector, axis and term."""
        return np.asarray(vectors[:, self.entries] @ self.rotation.T)

    def total_spread(self, vector: Floats) -> Floats:
        return np.asarray(np.linalg.norm(np.exp(vector[self.spreads]), axis=0))

    def on_fitting_scale(self, vectors: Floats) -> tuple[Floats, float]:
        """Gives the coefficients by vector, value and term, and the unit of a spread.

        Shares have their log ratios to the first.
        """
        block = self.rows[0][1]
        coefficients, parameter = basis_of(block) @ self.coefficients(vectors), block.slot.parameter
        if not isinstance(parameter, Parameter) or parameter.scale == "log":
            return coefficients, 1.0
        # The search stretches a linear scale, which is no business of the reader's.
        axis = axis_of(parameter)
        return axis.unit * coefficients + axis.low * _constant(self.matrix), axis.unit


class Hierarchy:
    """Without formulas, each condition has means of its own, unless `by_condition` is false."""

    def __init__(
        self,
        problems: Sequence[Problem],
        sharing: Sharing | None,
        *,
        by_condition: bool = True,
        known: Flags | None = None,
    ) -> None:
        """A slot gets one mean for all if the `known` fits cannot tell what the others' are."""
        self.problems, self.sharing = problems, sharing
        self.formulas = sharing.formulas if sharing else {}
        conditions = named_conditions(pd.Series(list(map(_condition, problems))))
        is_apart = by_condition or conditions.nunique() == 1
        self._conditions = conditions.to_numpy() if is_apart else np.full(len(problems), "", object)
        by_slot: dict[Slot, list[tuple[int, Block]]] = {}
        for number, problem in enumerate(problems):
            for block in problem.space.free_blocks:
                by_slot.setdefault(block.slot, []).append((number, block))
        # Per entry: its prior's centre and deviation, and if it is a spread's.
        self._entries: list[tuple[float, float, bool]] = []
        self.regressions = {
            slot: self._regression(slot, rows, known) for slot, rows in by_slot.items()
        }
        self.centres, self.deviations, is_spread = np.reshape(self._entries, (-1, 3)).T
        self.is_spread: Flags = is_spread > 0
        design_rows: dict[tuple[int, Block], Floats] = {}
        for regression in self.regressions.values():
            design_rows |= zip(regression.rows, regression.rotated, strict=True)
        self.members = [self._member(number, design_rows) for number in range(len(problems))]

    def log_prior(self, vector: Floats, of_spreads: float = 1.0) -> tuple[float, Floats, Floats]:
        """Also gives its gradient and curvatures. A coefficient is normal, a spread half-normal.

        As the density of a log spread, it keeps the spread off 0, where all people would be alike.
        `of_spreads` is the power to which their part is raised.
        """
        is_spread, deviations = self.is_spread, self.deviations
        z = np.where(is_spread, np.exp(vector * is_spread), vector - self.centres) / deviations
        gradient = np.where(is_spread, 1 - z**2, -z / deviations)
        curvatures = np.where(is_spread, 2 * z**2, deviations**-2)
        powers = np.where(is_spread, of_spreads, 1)
        return powers @ (vector * is_spread - z**2 / 2), powers * gradient, powers * curvatures

    def spent_between(self, matrix: Floats, rows: Sequence[tuple[int, Block]]) -> int:
        """Counts the coefficients that go to differences between people."""
        people = np.array([self.problems[number].runs[0].participant for number, _ in rows])
        return _rank(pd.DataFrame(matrix).groupby(people).mean().to_numpy())

    def _regression(
        self, slot: Slot, rows: list[tuple[int, Block]], known: Flags | None
    ) -> SlotRegression:
        numbers, design = [number for number, _ in rows], None
        terms, matrix = [INTERCEPT], np.ones((len(rows), 1))
        if formula := self.formulas.get(slot.name):
            design = self._design(formula, rows)
            terms, matrix = design.terms, design.matrix
        elif not self.formulas:
            codes, conditions = pd.factorize(self._conditions[numbers])
            terms, matrix = conditions.tolist(), np.eye(len(conditions))[codes]
        rotation = _rotation(matrix) if design else np.eye(len(terms))
        if known is not None and _rank((matrix @ rotation)[known[numbers]]) < len(terms):
            terms, matrix, design, rotation = [INTERCEPT], np.ones((len(rows), 1)), None, np.eye(1)

        [centre], [[precision]] = normal_prior(slot.parameter, 1)
        centres, deviation = centre * _constant(matrix @ rotation), precision**-0.5
        of_terms = np.full(len(terms), deviation)
        if design:  # whose rotated columns are smaller, the more there are
            is_effect = abs(_constant(matrix @ rotation)) < 1e-9
            of_terms *= np.sqrt(len(terms)) * np.where(is_effect, _EFFECT_PRIOR, 1)
        entries = [list(map(self._entry, centres, of_terms)) for _ in rows[0][1].coordinates]
        # Shares have one spread, and numbers one each.
        n_spreads = 1 if isinstance(slot.parameter, Shares) else len(entries)
        has_levels, spreads = len(set(numbers)) < len(numbers), []
        for _ in range(2 if has_levels else 1):
            added = [self._entry(0, deviation, is_spread=True) for _ in range(n_spreads)]
            spreads.append(np.resize(added, len(entries)))
        return SlotRegression(
            terms, matrix, design, rotation, np.array(entries), np.array(spreads), rows
        )

    def _design(self, formula: Formula, rows: Sequence[tuple[int, Block]]) -> DesignMatrix:
        assert self.sharing is not None
        covariates = self.sharing.covariates
        cells = [
            {
                name: dict(block.level).get(name)
                or covariates.within(self.problems[number].runs, name)[0]
                for name in formula.columns
            }
            for number, block in rows
        ]
        design = DesignMatrix(
            formula, pd.DataFrame(cells, index=range(len(rows))), covariates.numeric
        )
        n_people = len({self.problems[number].runs[0].participant for number, _ in rows})
        if self.spent_between(design.matrix @ _rotation(design.matrix), rows) >= n_people:
            raise formula.error(
                f"It has {len(design.terms):,} coefficients for {n_people:,} participants, "
                "which leaves nothing to show how people differ. Use fewer terms."
            )
        return design

    def _entry(self, centre: float, deviation: float, *, is_spread: bool = False) -> int:
        self._entries.append((centre, deviation, is_spread))
        return len(self._entries) - 1

    def _member(self, number: int, design_rows: Mapping[tuple[int, Block], Floats]) -> Member:
        problem = self.problems[number]
        blocks, size = problem.space.free_blocks, len(problem.space.bounds)
        design, basis = np.zeros((size, len(self._entries))), np.zeros((size, size))
        patterns: dict[int, Floats] = {}
        for block in blocks:
            regression, span = self.regressions[block.slot], block.coordinates
            basis[span.start : span.stop, span.start : span.stop] = basis_of(block)
            for axis, at in enumerate(block.coordinates):
                design[at, regression.entries[axis]] = design_rows[number, block]
                # A fit's deviation is on all the slot's levels, and a level's on itself.
                levels = [other.coordinates[axis] for other in blocks if other.slot == block.slot]
                for entry, shared in zip(regression.spreads[:, axis], [levels, [at]], strict=False):
                    patterns.setdefault(entry, np.zeros((size, size)))[at, shared] = 1
        means = np.flatnonzero(design.any(axis=0))
        return Member(
            means,
            design[:, means],
            np.array(list(patterns), dtype=int),
            np.array(list(patterns.values())).reshape(len(patterns), size, size),
            problem,
            self._conditions[number],
            basis,
        )


def hierarchies_of(
    problems: Sequence[Problem], sharings: Mapping[str, Sharing], plan: Plan
) -> dict[str, Hierarchy]:
    """Gives one for each label that has something to estimate. It refuses a faulty formula."""
    if not plan.hierarchical:
        return {}
    usable = (problem for problem in problems if problem.n_responses and problem.space.bounds)
    return {
        label: Hierarchy(members, sharings[label])
        for label, members in grouped(usable, lambda problem: problem.label).items()
    }


def basis_of(block: Block) -> Floats:
    """It turns latent values on the block's axes into its coordinates."""
    is_shares = isinstance(block.slot.parameter, Shares)
    return _basis_of_shares(len(block.values)) if is_shares else np.eye(len(block.values))


@cache
def _basis_of_shares(n_shares: int) -> Floats:
    contrasts = helmert(n_shares).T
    return np.asarray((contrasts[1:] - contrasts[0]) / np.sqrt(2))


def _condition(problem: Problem) -> str:
    first, *others = {run.condition for run in problem.runs}
    return SEVERAL_CONDITIONS if others else first


def _constant(matrix: Floats) -> Floats:
    """Gives the coefficients that make every row 1."""
    return np.asarray(np.linalg.lstsq(matrix, np.ones(len(matrix)), rcond=None)[0])


def _rotation(matrix: Floats) -> Floats:
    """It makes the columns orthogonal, so that a row's squares sum to 1 on average."""
    n_rows, n_terms = matrix.shape
    return np.asarray(np.linalg.inv(np.linalg.qr(matrix, mode="r")) * np.sqrt(n_rows / n_terms))


def _rank(matrix: Floats) -> int:
    return int(np.linalg.matrix_rank(matrix, tol=1e-8)) if len(matrix) else 0
