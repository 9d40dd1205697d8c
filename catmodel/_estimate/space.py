"""The coordinates of a search, and how they map to the parameter values of one or more runs.

A parameter can be split, so that it has a value for each level of some columns. Where the level
changes within a run, the model lives through the whole run at each level's values, and that
level's responses are scored.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import Run
from catmodel._engine.compiling.kernels import lean
from catmodel._engine.parameters import (
    TURN,
    Axis,
    OneOf,
    Parameter,
    Shares,
    alternatives_of,
    axis_of,
)
from catmodel._engine.prepared import Prediction, PreparedRun
from catmodel._engine.variant import Slot, Variant
from catmodel._errors import InputError

# Pairs of a column and its value. A parameter that is not split has none.
Level = tuple[tuple[str, str], ...]

_LOG, _LINEAR, _PERIODIC, _SHARES = range(4)
_SCALES = {"log": _LOG, "linear": _LINEAR, "periodic": _PERIODIC}
# How far ahead of the others one share starts, as a log ratio, and for how many shares at most.
_LOPSIDED, _MOST_LOPSIDED = {"option": 4.0, "attribute": 3.0}, 100
_EQUAL_SHARES = np.zeros(1)


class Part(NamedTuple):
    """The rows of a run on which each split parameter, by name, is at one level."""

    levels: Mapping[str, Level]
    rows: Flags


# The parts of a run in which nothing is split.
WHOLE_RUN = (Part({}, np.array(True)),)


def _levelled_slots(variant: Variant, run: Run, parts: Sequence[Part]) -> list[tuple[Slot, Level]]:
    """They are in the order of the values that the prepared run takes."""
    return [
        (slot, level)
        for slot in variant.slots(run)
        for level in dict.fromkeys(part.levels.get(slot.name, ()) for part in parts)
    ]


def pieces_of(variant: Variant, run: Run, parts: Sequence[Part]) -> Iterator[tuple[Run, Integers]]:
    """Yields for each part the run with only that scored, and which of its values it reads."""
    first, spans = 0, {}
    for slot, level in _levelled_slots(variant, run, parts):
        spans[slot, level] = range(first, first := first + len(slot.members))
    for levels, rows in parts:
        read = [at for slot in variant.slots(run) for at in spans[slot, levels.get(slot.name, ())]]
        yield replace(run, scored=run.scored & rows, scored_at_any_level=run.scored), np.array(read)


def level_name(level: Level) -> str:
    return ", ".join(f"{column} = {value}" for column, value in level)


def value_names(slots: Iterable[Slot]) -> dict[Slot, list[str]]:
    """Names are like scale, bias.q1[yes] or salience[size], and no two are the same."""
    names: dict[Slot, list[str]] = {}
    for slot in dict.fromkeys(slots):
        key = slot.key
        if any(other.key == key for other in names):
            key += f" ({', '.join(slot.members)})"
        names[slot] = [f"{key}[{member}]" if member else key for member in slot.members]
    return names


class SplitRun(PreparedRun):
    """It prepares the run once for each part, with only that part's responses scored."""

    def __init__(self, variant: Variant, run: Run, parts: Sequence[Part]) -> None:
        pieces = pieces_of(variant, run, parts)
        self.pieces = [(variant.prepare(piece), indices) for piece, indices in pieces]
        self._rows = [part.rows for part in parts]
        self.has_gradients = self.pieces[-1][0].has_gradients

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        return summed_log_likelihoods(self.pieces, values, is_free, gradients)

    def predict(self, values: Floats) -> Prediction:
        predictions = [run.predict(values[indices]) for run, indices in self.pieces]
        by_field = zip(*(vars(prediction).values() for prediction in predictions), strict=True)
        return Prediction(*map(self._spliced, by_field))

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        return self._spliced([run.simulate(values[indices], draws) for run, indices in self.pieces])

    def _spliced(self, by_part: Sequence[np.ndarray]) -> np.ndarray:
        whole = by_part[0].copy()
        for rows, array in zip(self._rows, by_part, strict=True):
            whole[rows] = array[rows]
        return whole


def unjoined(prepared: PreparedRun, indices: Integers) -> list[tuple[PreparedRun, Integers]]:
    """Gives the plain runs whose log-likelihoods add up to this one's, and what each reads."""
    if not isinstance(prepared, SplitRun):
        return [(prepared, indices)]
    return [(run, indices[read]) for run, read in prepared.pieces]


def summed_log_likelihoods(
    runs: Iterable[tuple[PreparedRun, Integers]], values: Floats, is_free: Flags, gradients: Floats
) -> Floats:
    """Each run reads only the values at its indices, and adds to `gradients` there."""
    summed = np.zeros(len(values))
    for run, indices in runs:
        read = values.take(indices, axis=1)
        if gradients.size:
            added = np.zeros(read.shape)
            summed += run.log_likelihoods(read, is_free[indices], added)
            np.add.at(gradients.T, indices, added.T)
            continue
        # A step along a value that this run does not read changes nothing.
        is_new = (read != read[:1]).any(axis=1)
        is_new[:1] = True
        new = run.log_likelihoods(read[is_new], is_free[indices], np.empty((is_new.sum(), 0)))
        summed += new[(is_new.cumsum() - 1) * is_new]
    return summed


@dataclass(frozen=True)
class Block:
    """Where a slot lies among the values and the coordinates. Without coordinates, it is fixed."""

    slot: Slot
    values: range
    coordinates: range
    level: Level = ()


class _Free(NamedTuple):
    """One free number, or one free set of shares."""

    parameter: Parameter | Shares
    values: range
    level: Level
    # What it has in common with its namesakes at other levels.
    name: tuple[Slot, int]

    @property
    def n_coordinates(self) -> int:
        return len(self.values) - 1 if isinstance(self.parameter, Shares) else 1


class SearchSpace:
    """A number's coordinate is on its parameter's scale; a share's is its log ratio to the first.

    Runs have a question's values in common only where it has the same name and options, and a
    split parameter's only at the same level.
    """

    def __init__(
        self, variant: Variant, runs: Sequence[Run], parts: Iterable[Sequence[Part]]
    ) -> None:
        self.variant, self.n_attributes = variant, len(variant.attributes(runs[0]))
        # What a pass of an exemplar model costs, on average.
        self.run_size = sum(len(run.trial) * len(run.trained) for run in runs) / len(runs)
        self.n_rows = sum(len(run.trial) for run in runs)
        blocks: dict[tuple[Slot, Level], Block] = {}
        given: list[float] = []
        free: list[_Free] = []
        n_coordinates = 0
        slots_by_run = [_levelled_slots(variant, *pair) for pair in zip(runs, parts, strict=True)]
        for slot, level in dict.fromkeys(slot for slots in slots_by_run for slot in slots):
            values, first = range(len(given), len(given) + len(slot.members)), n_coordinates
            given.extend(variant.given(slot))
            if variant.is_free(slot) and isinstance(slot.parameter, Parameter):
                free += [
                    _Free(slot.parameter, range(at, at + 1), level, (slot, member))
                    for member, at in enumerate(values)
                ]
                n_coordinates += len(values)
            elif variant.is_free(slot) and len(values) > 1:
                free.append(_Free(slot.parameter, values, level, (slot, 0)))
                n_coordinates += len(values) - 1
            blocks[slot, level] = Block(slot, values, range(first, n_coordinates), level)
        self.blocks = list(blocks.values())
        self.free_blocks = [block for block in self.blocks if block.coordinates]
        # Per run, where its vector of values lies in the pooled one.
        self.run_indices = [
            np.array([at for slot in slots for at in blocks[slot].values], dtype=int)
            for slots in slots_by_run
        ]
        self._lay_out(np.array(given), free)

    def _lay_out(self, given: Floats, free: list[_Free]) -> None:
        self._given, self._free = given, free
        self.is_free = np.zeros(len(given), dtype=bool)
        # Per coordinate: its bounds, the points to scan for starts, and its axis unless a share's.
        self.bounds: list[tuple[float, float]] = []
        self.scanned: list[Floats] = []
        self.axes: list[Axis | None] = []
        self.levels: list[Level] = []
        layout, scales = [], []
        for parameter, values, level, _ in free:
            self.is_free[values.start : values.stop] = True
            first = len(self.bounds)
            if isinstance(parameter, Shares):
                kind, n, bound = _SHARES, len(values) - 1, parameter.largest_log_ratio
                self.bounds += [(-bound, bound)] * n
                self.scanned += [_EQUAL_SHARES] * n
                self.axes += [None] * n
                scales.append((0.0, 0.0, 0.0))
            else:
                kind, axis = _SCALES[parameter.scale], axis_of(parameter)
                self.bounds.append(axis.ends)
                self.scanned.append(axis.starts)
                self.axes.append(axis)
                scales.append((axis.low, axis.high, axis.offset if kind == _LOG else axis.unit))
            layout.append((kind, first, values.start, len(values)))
            self.levels += [level] * (len(self.bounds) - first)
        self.is_periodic = np.array([bool(axis and axis.is_periodic) for axis in self.axes], bool)
        self.is_split = len({each.name for each in free}) < len(free)
        self.is_one_run = len(self.run_indices) == 1 and np.array_equal(
            self.run_indices[0], np.arange(len(given))
        )
        self._read = np.concatenate(self.run_indices)
        self._reader = np.arange(len(self.run_indices)).repeat(list(map(len, self.run_indices)))
        # The same, for kernels.
        self.limits = np.array(self.bounds, dtype=float).reshape(-1, 2)
        self._layout = np.array(layout, dtype=np.int64).reshape(-1, 4)
        self._scales = np.array(scales, dtype=float).reshape(-1, 3)

    def _derived(self, given: Floats, free: list[_Free], run_indices: list[Integers]) -> Self:
        """A derived space serves only a search, and has no blocks."""
        derived = copy(self)
        derived.blocks, derived.free_blocks, derived.run_indices = [], [], run_indices
        derived._lay_out(given, free)
        return derived

    def holding(self, index: int, value: float) -> Self:
        """Fixes the free number at this index of the values, which leaves one coordinate fewer."""
        given = self._given.copy()
        given[index] = value
        others = [free for free in self._free if free.values.start != index]
        return self._derived(given, others, self.run_indices)

    def at_level(self, level: Level, point: Floats) -> tuple[Self, list[int]]:
        """Fixes all other levels' values at `point`, and says which runs are then still of use."""
        of_level = [free for free in self._free if free.level == level]
        is_free = np.zeros(len(self._given), dtype=bool)
        is_free[[at for free in of_level for at in free.values]] = True
        runs = self.runs_reading(is_free)
        run_indices = [self.run_indices[at] for at in runs]
        return self._derived(self.values(point), of_level, run_indices), runs

    def runs_reading(self, is_wanted: Flags) -> list[int]:
        """Lists the runs that read any of these values."""
        return list(np.unique(self._reader[is_wanted[self._read]]))

    def tied(self) -> tuple[Self, Integers]:
        """Gives all levels the same values, and says which tied coordinate each of ours is."""
        firsts: dict[object, tuple[_Free, range]] = {}
        read_from, sources, n_tied = np.arange(len(self._given)), list[int](), 0
        for free in self._free:
            if free.name not in firsts:
                firsts[free.name] = free, range(n_tied, n_tied := n_tied + free.n_coordinates)
            first, coordinates = firsts[free.name]
            read_from[free.values] = first.values
            sources += coordinates
        run_indices = [read_from[indices] for indices in self.run_indices]
        tied = self._derived(self._given, [first for first, _ in firsts.values()], run_indices)
        return tied, np.array(sources)

    def indices_of(self, name: str) -> list[int]:
        """Gives where the parameter's free numbers are among the values."""
        return [free.values.start for free in self._free if free.name[0].name == name]

    def coordinate_of(self, index: int) -> int:
        """Gives the coordinate of the free number at this index of the values."""
        return int(self._layout[self._layout[:, 2] == index, 1].item())

    def free_coordinates(self) -> Iterator[tuple[Parameter | Shares, slice]]:
        """Yields each free number, and each free set of shares."""
        for free, first in zip(self._free, self._layout[:, 1], strict=True):
            yield free.parameter, slice(first, first + free.n_coordinates)

    @property
    def coordinate_names(self) -> list[str]:
        """Names the parameter to which each coordinate belongs."""
        return [free.name[0].name for free in self._free for _ in range(free.n_coordinates)]

    def lopsided(self, point: Floats) -> Iterator[Floats]:
        """Yields copies of `point` in which one option or attribute has by far the most."""
        for parameter, coordinates in self.free_coordinates():
            n_shares = coordinates.stop - coordinates.start + 1
            if isinstance(parameter, Shares) and n_shares <= _MOST_LOPSIDED:
                lead = min(_LOPSIDED[parameter.per], parameter.largest_log_ratio)
                for favoured in np.eye(n_shares):
                    other = point.copy()
                    other[coordinates] = lead * (favoured[1:] - favoured[0])
                    yield other

    def _to_choose(self) -> Iterator[tuple[Block, range]]:
        """Yields each free `OneOf` that is not yet settled, with its alternatives."""
        names = self.variant.free - self.variant.fixed.keys()
        for block in self.blocks:
            if isinstance(parameter := block.slot.parameter, OneOf) and block.slot.name in names:
                yield block, alternatives_of(parameter, self.n_attributes, block.slot.n_options)

    def alternatives(self) -> list[dict[str, float]]:
        """Gives each combination of theirs, by name."""
        ranges: dict[str, range] = {}
        for block, numbers in self._to_choose():
            ranges.setdefault(block.slot.name, numbers)
        combinations = itertools.product(*ranges.values())
        return [dict(zip(ranges, numbers, strict=True)) for numbers in combinations] or [{}]

    def choose(self, alternative: Mapping[str, float]) -> None:
        """Sets the values to one of `alternatives`."""
        indices = {}
        for block, numbers in self._to_choose():
            if (name := block.slot.name) in indices:
                raise InputError(f"{name} is chosen once for a whole fit. Use a narrower --by")
            if not numbers:
                raise InputError(f"no alternative of {name} is within its bounds")
            indices[name] = block.values.start
        self._given = self._given.copy()  # which copies of the space share
        self._given[list(indices.values())] = [alternative[name] for name in indices]

    def steps_from(self, points: Floats, size: float) -> Floats:
        """Gives a step along each coordinate, which goes down where it would pass the bound."""
        return np.where(points + size <= self.limits[:, 1], size, -size)

    def wrapped(self, point: Floats) -> Floats:
        """Brings each periodic coordinate within its first turn."""
        return np.where(self.is_periodic, point % TURN, point)

    def values(self, points: Floats) -> Floats:
        """Gives the values in natural units, for one point or for each row."""
        rows = np.ascontiguousarray(points if points.ndim == 2 else points[None], dtype=float)
        values = np.empty((len(rows), len(self._given)))
        _fill_values(self._given, self._layout, self._scales, self.limits, rows, values)
        return values if points.ndim == 2 else values[0]

    def gradients(self, values: Floats, over_values: Floats) -> Floats:
        """Turns rows of gradients over the values into gradients over the coordinates."""
        gradients = np.empty((len(values), len(self.bounds)))
        _fill_gradients(self._layout, self._scales, values, over_values, gradients)
        return gradients


@lean
def _fill_values(
    given: Floats, layout: Integers, scales: Floats, limits: Floats, points: Floats, into: Floats
) -> None:
    for row in range(len(points)):
        for i in range(len(given)):
            into[row, i] = given[i]
        for free in range(len(layout)):
            kind, at, first, n = layout[free, 0], layout[free, 1], layout[free, 2], layout[free, 3]
            low, high, step, x = scales[free, 0], scales[free, 1], scales[free, 2], points[row, at]
            if kind == _SHARES:
                into[row, first] = total = 1.0
                for i in range(1, n):
                    into[row, first + i] = np.exp(points[row, at + i - 1])
                    total += into[row, first + i]
                for i in range(n):
                    into[row, first + i] /= total
            elif kind == _PERIODIC:
                into[row, first] = low + step * (x - TURN * np.floor(x / TURN))
            elif limits[at, 0] < x < limits[at, 1]:
                value = np.exp(x) - step if kind == _LOG else low + step * x
                into[row, first] = value if value > low else low
            else:  # exact on a bound, where exp(log(x)) would be off by rounding
                into[row, first] = high if x >= limits[at, 1] else low


@lean
def _fill_gradients(
    layout: Integers, scales: Floats, values: Floats, gradients: Floats, into: Floats
) -> None:
    for row in range(len(values)):
        for free in range(len(layout)):
            kind, at, first, n = layout[free, 0], layout[free, 1], layout[free, 2], layout[free, 3]
            if kind != _SHARES:
                stretch = scales[free, 2] + (values[row, first] if kind == _LOG else 0.0)
                into[row, at] = gradients[row, first] * stretch
                continue
            mean = 0.0
            for i in range(first, first + n):
                mean += values[row, i] * gradients[row, i]
            for i in range(1, n):
                into[row, at + i - 1] = values[row, first + i] * (gradients[row, first + i] - mean)
