"""Phenomena: published means with an order among them, and whether a model gives that order."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.sparse import block_diag, csr_array

from catmodel._arrays import Flags, Floats
from catmodel._data.runs import Run
from catmodel._engine.means import AveragedRun, Means, MeansRun
from catmodel._engine.variant import Variant
from catmodel._errors import InputError, unknown
from catmodel._estimate.evolution import best_apart
from catmodel._estimate.likelihood import Likelihood, Prior
from catmodel._estimate.means import PublishedMeans, read_means
from catmodel._estimate.problem import FAILURES, Problem
from catmodel._estimate.search import gauss_newton
from catmodel._estimate.space import SearchSpace, value_names
from catmodel._experiment.designs.loading import design_from, load_design
from catmodel._experiment.designs.spec import Design
from catmodel._io.documents import Document, OneOrMany, check_version, read_toml, validate
from catmodel._io.grids import as_text
from catmodel._results.plan import N_SEQUENCES
from catmodel._words import is_number

FORMAT_VERSION = 1
CLASSICS = {
    name: Path(__file__).parent / "classics" / f"{name}.toml"
    for name in "six-types five-four frequency category-size inverse-base-rate partial-xor".split()
}
# A smaller difference would be lost in printing the means to two places.
MARGIN = 0.005
# A model's means are of a sample of learners, so a difference must also pass this many errors.
N_STANDARD_ERRORS = 2
N_DRAWS, N_STARTS = 200, 3

_Cells = dict[str, OneOrMany[bool | int | float | str]]


class Selection(Document):
    """The means are of only this share of the people, who were highest in this average."""

    share: float = Field(gt=0, le=1)
    highest: str


class _File(Document):
    format_version: int = FORMAT_VERSION
    description: str = ""
    source: str = ""
    design: Any
    sequences: int = Field(N_SEQUENCES, ge=1, le=1000)
    means: OneOrMany[_Cells] = Field(min_length=1)
    averages: dict[str, OneOrMany[_Cells]] = Field(min_length=1)
    order: OneOrMany[str] = Field(min_length=1)
    selected: Selection | None = None


@dataclass(frozen=True, eq=False)
class Phenomenon:
    name: str
    description: str
    source: str
    n_sequences: int
    means: PublishedMeans
    # By name, which of the means each is the average of.
    averages: Mapping[str, Flags]
    # Each is a list of steps from low to high, and a step has averages' names or numbers.
    order: Sequence[Sequence[Sequence[str]]]
    selected: Selection | None

    def value(self, term: str, means: Floats) -> Floats:
        """Give an average, or a number, for each row of `means`."""
        if term in self.averages:
            return np.asarray(means[:, self.averages[term]].mean(axis=1))
        return np.full(len(means), float(term))

    def inequalities(
        self, means: Floats, deviations: Mapping[str, Floats] | None = None
    ) -> dict[str, Flags]:
        """Say of each, written like "I < II", in which rows of `means` it holds.

        `deviations` has each learner's part in an average's sampling error, by row and learner.
        """
        holds, deviations, none = {}, deviations or {}, np.zeros(1)
        for lower, higher in itertools.chain(*map(itertools.pairwise, self.order)):
            for low, high in itertools.product(lower, higher):
                gap = self.value(high, means) - self.value(low, means)
                error = np.linalg.norm(
                    deviations.get(high, none) - deviations.get(low, none), axis=-1
                )
                holds[f"{low} < {high}"] = gap > np.maximum(MARGIN, N_STANDARD_ERRORS * error)
        return holds


def load_phenomenon(name: str | PathLike[str], seed: int, columns: Sequence[str]) -> Phenomenon:
    """`columns` are those that the models read of the trials."""
    path = CLASSICS.get(str(name), Path(name))
    if path.suffix.lower() != ".toml":
        raise InputError(f"{unknown('phenomenon', str(name), CLASSICS)} Or give a .toml file.")
    content = read_toml(path)
    check_version(content, FORMAT_VERSION, name)
    file = validate(_File, content, name)
    design, table = _design(file.design, name, path), _table(file.means, name)
    try:
        means = read_means(table, design, file.sequences, seed, columns)
    except InputError as error:
        raise InputError(f"{name}, {error}") from error
    averages = {
        term: _picked(means.table, picks, f"{name}, averages.{term}")
        for term, picks in file.averages.items()
    }
    order = [_steps(text, averages, f"{name}, order") for text in file.order]
    if file.selected:
        _check_selection(file.selected, averages, means, f"{name}, selected")
    about = path.stem, file.description, file.source
    phenomenon = Phenomenon(*about, file.sequences, means, averages, order, file.selected)
    in_people = phenomenon.inequalities(means.observed[None])
    if missed := [text for text, holds in in_people.items() if not holds[0]]:
        raise InputError(
            f"{name}, order: People's own means do not have {missed[0]}, by more than {MARGIN}. "
            "Correct the order or the means."
        )
    return phenomenon


def _design(given: object, name: object, path: Path) -> Design:
    if isinstance(given, dict):
        return design_from(given, f"{name}, design", path)
    return load_design(path.parent / str(given) if Path(str(given)).suffix else str(given))


def _table(groups: Sequence[_Cells], name: object) -> pd.DataFrame:
    """A group is some rows of the table. A single value stands for all of its rows."""
    rows = []
    for number, group in enumerate(groups, start=1):
        n_rows = max(map(len, group.values()), default=0)
        for column, cells in group.items():
            if len(cells) not in (1, n_rows):
                raise InputError(
                    f"{name}, means #{number}: {column} has {len(cells)} values, and another list "
                    f"has {n_rows}. Give as many, or a single one."
                )
        columns = {
            key: cells * n_rows if len(cells) == 1 else cells for key, cells in group.items()
        }
        rows.append(pd.DataFrame(columns, dtype=object))
    table = pd.concat(rows)
    return table.set_axis(range(1, len(table) + 1))


def _picked(table: pd.DataFrame, picks: Sequence[_Cells], place: str) -> Flags:
    """A mean is picked if, in any of the picks, it has one of the values of every column."""
    is_picked = np.zeros(len(table), dtype=bool)
    naming = list(table.columns[: table.columns.get_loc("measure")])
    for pick in picks:
        is_match = np.ones(len(table), dtype=bool)
        for column, cells in pick.items():
            if column not in naming:
                raise InputError(f"{place}: {unknown('column', column, naming)}")
            texts = table[column].astype(str)
            wanted, known = list(map(as_text, cells)), list(texts.unique())
            if strays := [text for text in wanted if text not in known]:
                raise InputError(f"{place}: {unknown(column, strays[0], known)}")
            is_match &= texts.isin(wanted).to_numpy()
        is_picked |= is_match
    if not is_picked.any():
        raise InputError(f"{place}: No mean has all of these. Correct it, or add the mean.")
    return is_picked


def _steps(text: str, averages: Mapping[str, Flags], place: str) -> list[list[str]]:
    steps = [[term.strip() for term in step.split(",")] for step in text.split("<")]
    if len(steps) < 2:
        raise InputError(f'{place}: Write {text!r} from low to high, like "I < II < III, IV".')
    for term in itertools.chain(*steps):
        if term not in averages and not is_number(term):
            raise InputError(f"{place}: {unknown('average', term, averages)}")
    return steps


def _by_sequence(run: MeansRun) -> list[csr_array]:
    """Give each sequence's part of `averaging`."""
    ends = np.cumsum([0, *(len(sequence.rows) for sequence in run.sequences)])
    return [run.averaging[:, first:end] for first, end in itertools.pairwise(ends)]


def _check_selection(
    selected: Selection, averages: Mapping[str, Flags], means: PublishedMeans, place: str
) -> None:
    if selected.highest not in averages:
        raise InputError(f"{place}.highest: {unknown('average', selected.highest, averages)}")
    first, *others = means.runs
    if others or not all(part.sum(axis=1).all() for part in _by_sequence(first)):
        raise InputError(
            f"{place}: Learners can be selected only if each has a part in every mean. Give the "
            "means of one condition, and of trials that are in every sequence."
        )


@dataclass(frozen=True, kw_only=True)
class _LearnersMeans(Means):
    """The means of a model's learners, one for each sequence, who are selected as people were."""

    phenomenon: Phenomenon = field(compare=False)

    def prepare(self, variant: Variant, run: Run) -> AveragedRun:
        assert isinstance(run, MeansRun)
        return _Learners(variant, run, self.phenomenon, responds=self.responds)


class _Learners(AveragedRun):
    def __init__(
        self, variant: Variant, run: MeansRun, phenomenon: Phenomenon, *, responds: bool
    ) -> None:
        super().__init__(variant, run, responds=responds)
        self._phenomenon, parts = phenomenon, _by_sequence(run)
        self._summing = csr_array(block_diag(parts))
        # Arrays here are by learner, mean and point.
        self._weights = np.array([part.sum(axis=1) for part in parts])[..., None]

    def averaged(self, probabilities: Floats) -> Floats:
        return self.sampled(probabilities)[0]

    def sampled(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """Give the means by point, and by point and learner the parts of their sampling errors."""
        weights = self._weights
        sums = (self._summing @ probabilities.T).reshape(len(weights), -1, len(probabilities))
        if selected := self._phenomenon.selected:
            own = self._run.measured(sums / weights)[:, self._phenomenon.averages[selected.highest]]
            ranks = (-own.mean(axis=1, keepdims=True)).argsort(axis=0).argsort(axis=0)
            is_kept = ranks < math.ceil(selected.share * len(ranks))
            sums, weights = sums * is_kept, weights * is_kept
        totals = weights.sum(axis=0)
        means = sums.sum(axis=0) / totals
        deviations = (sums - weights * means) / totals
        return self._run.measured(means).T, deviations.transpose(2, 0, 1)


class Showing(NamedTuple):
    """How a model does on a phenomenon."""

    # Of its prior.
    share: float
    # The rest are of its best fit.
    shows: bool
    rmsd: float
    means: Floats
    estimates: dict[str, float]


def showing_of(variant: Variant, phenomenon: Phenomenon, seed: int) -> Showing | str:
    """Draw from the model's prior, and fit it from the best draws. Or say why it cannot be."""
    try:
        return _showing(_problem(variant, phenomenon).likelihood(), phenomenon, seed)
    except FAILURES as refusal:
        return str(refusal)


def _showing(likelihood: Likelihood, phenomenon: Phenomenon, seed: int) -> Showing:
    space = likelihood.space
    choices = space.alternatives()
    # Each choice among a model's alternatives, such as a rule's attribute, gets as many draws.
    n_each = math.ceil(N_DRAWS / len(choices))
    points = _from_prior(space, (len(choices), n_each), np.random.default_rng(seed))
    drawn = []
    for choice, its_points in zip(choices, points, strict=True):
        space.choose(choice)
        drawn.append(_tested(likelihood, phenomenon, its_points))
    errors = np.array([each.rmsd for each in drawn])
    if np.isinf(errors).all():
        raise InputError("Its arithmetic breaks down at every draw from its prior.")
    share, fits = float(np.mean([each.shows for each in drawn])), []
    for at in np.argsort(errors.min(axis=1), kind="stable")[:N_STARTS]:
        space.choose(choices[at])
        starts = points[at, best_apart(points[at], -errors[at], max(N_STARTS // len(choices), 1))]
        point = gauss_newton(likelihood, starts) if starts.size else starts[0]
        [shows], [rmsd], [means] = _tested(likelihood, phenomenon, point[None])
        fits.append(Showing(share, bool(shows), rmsd, means, dict(_free_values(space, point))))
    return min(fits, key=lambda fit: fit.rmsd)


def _problem(variant: Variant, phenomenon: Phenomenon) -> Problem:
    """All conditions share the model's parameters."""
    variant = phenomenon.means.observing(variant.observed_as(Means()))
    responds = variant.observation.has_steps
    if phenomenon.selected:
        # One that responds has one random start or seed, and is not the mean over them.
        responds |= variant.n_starts > 1 or variant.model.model_class.stochastic_runs > 1
    observation = _LearnersMeans(responds=responds, phenomenon=phenomenon)
    return Problem(replace(variant, observation=observation), tuple(phenomenon.means.runs))


class _Tested(NamedTuple):
    """Each is by point. Where the model breaks down, it shows nothing and its error is infinite."""

    shows: Flags
    rmsd: Floats
    means: Floats


def _tested(likelihood: Likelihood, phenomenon: Phenomenon, points: Floats) -> _Tested:
    values, by_run, deviations, first = likelihood.space.values(points), [], [], 0
    averaging = np.array([is_in / is_in.sum() for is_in in phenomenon.averages.values()]).T
    for run, indices in likelihood.runs:
        assert isinstance(run, _Learners)
        its_means, its_deviations = run.sampled(run.end_to_end(values[:, indices[:-1]]))
        by_run.append(its_means)
        deviations.append(its_deviations @ averaging[first : first + its_means.shape[1]])
        first += its_means.shape[1]
    means, by_average = np.hstack(by_run), np.hstack(deviations).transpose(2, 0, 1)
    holds = phenomenon.inequalities(means, dict(zip(phenomenon.averages, by_average, strict=True)))
    rmsd = np.sqrt(np.square(means - phenomenon.means.observed).mean(axis=1))
    return _Tested(np.all(list(holds.values()), axis=0), np.nan_to_num(rmsd, nan=np.inf), means)


def _from_prior(
    space: SearchSpace, shape: tuple[int, ...], generator: np.random.Generator
) -> Floats:
    """A draw beyond a bound counts as the bound."""
    prior = Prior(space)
    root = np.linalg.cholesky(np.linalg.inv(prior.precision))
    points = prior.means + generator.standard_normal((*shape, len(root))) @ root.T
    return np.asarray(points.clip(*space.limits.T))


def _free_values(space: SearchSpace, point: Floats) -> Iterator[tuple[str, float]]:
    values = space.values(space.wrapped(point))
    names = value_names(block.slot for block in space.blocks)
    for block in space.blocks:
        if block.slot.name in space.variant.free:
            yield from zip(names[block.slot], values[block.values].tolist(), strict=True)
