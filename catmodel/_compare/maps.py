"""People's choices and the models' probabilities over a space of two attributes.

Stimuli are laid out there as cells of a grid, as bins, or as single points.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from catmodel._compare.choices import PREDICTED, MeansOverPeople, first_people
from catmodel._data.columns import ATTRIBUTE_PREFIX, DAY, RUN
from catmodel._data.rows import PANEL, distinct_rows
from catmodel._data.table import Attribute
from catmodel._estimate.checks import TEST
from catmodel._io.grids import as_text
from catmodel._words import in_name_order, sorted_names

MOST_LEVELS, N_BINS, MOST_SLICES, MOST_POINTS = 25, 10, 4, 100
FEWEST_STIMULI = 8
# Stimuli that fill less of the grid of their values are scattered.
_LEAST_FILL = 0.3
_DIGITS = 9
STAGE = [*PANEL, DAY, "phase"]
MAP = [*STAGE, "slice"]
LATE_TRAINING = "second half of training"
MOST_PEOPLE, MOST_OPTIONS = 100, 10
_MOST_TRAINED = 40


@dataclass(frozen=True)
class Space:
    """It names attributes' columns. Each combination of the `others` is a slice with its map."""

    x: str
    y: str
    others: tuple[str, ...]
    # For an axis that is not numeric, its values. They stand at 0, 1, 2 and so on.
    names: Mapping[str, list[str]]

    def coordinates(self, stimuli: pd.DataFrame) -> pd.DataFrame:
        """Return each stimulus's `slice`, `x` and `y`."""
        slices = pd.Series("", index=stimuli.index, dtype=object)
        for column in self.others:
            name = column.removeprefix(ATTRIBUTE_PREFIX)
            slices += f", {name} " + stimuli[column].map(as_text).astype(object)
        x, y = (self._along(column, stimuli[column]) for column in (self.x, self.y))
        return pd.DataFrame({"slice": slices.str.removeprefix(", "), "x": x, "y": y})

    def _along(self, column: str, values: "pd.Series[Any]") -> "pd.Series[float]":
        if column in self.names:
            return values.map(as_text).map(self.names[column].index).astype(float)
        # So that 0.3 and 0.1 + 0.2 are one level.
        return values.round(_DIGITS - int(np.log10(values.abs().max() or 1)))


def space_of(stimuli: pd.DataFrame, attributes: Mapping[str, Attribute]) -> Space | None:
    """There is none unless two attributes span the stimuli, but for a few slices."""
    if len(stimuli) < FEWEST_STIMULI:
        return None
    n_levels = stimuli.nunique()
    varying = n_levels[n_levels > 1]
    axes = [name for name in varying.index if name in varying.nlargest(2).index]
    others = [name for name in varying.index if name not in axes]
    if len(axes) < 2 or (min if others else max)(varying[axes]) < 3:
        return None
    if others and len(stimuli[others].drop_duplicates()) > MOST_SLICES:
        return None
    names = {
        column: sorted_names(stimuli[column].drop_duplicates().map(as_text))
        for column in axes
        if attributes[column.removeprefix(ATTRIBUTE_PREFIX)].type != "numeric"
    }
    if any(len(levels) > MOST_LEVELS for levels in names.values()):
        return None
    return Space(axes[0], axes[1], tuple(others), names)


def cells_of(coordinates: pd.DataFrame, space: Space) -> pd.DataFrame:
    """Give each of some distinct stimuli its cell's centre and edges. A point has no width."""
    n_points = len(coordinates[["x", "y"]].drop_duplicates())
    is_sparse = n_points < _LEAST_FILL * coordinates["x"].nunique() * coordinates["y"].nunique()
    as_points = is_sparse and n_points <= MOST_POINTS and not space.names
    cells = coordinates.copy()
    for axis in "xy":
        values = coordinates[axis].to_numpy()
        if as_points:
            cells[f"{axis}_from"] = cells[f"{axis}_to"] = values
            continue
        centres = np.unique(values)
        if len(centres) > MOST_LEVELS:
            edges = np.linspace(centres[0], centres[-1], N_BINS + 1)
            centres = (edges[1:] + edges[:-1]) / 2
        else:
            half = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
            below = np.append(half[0], half)[: len(centres)]
            edges = np.append(centres - below, centres[-1] + half[-1])
        at = np.searchsorted(edges[1:-1], values, side="right")
        cells[axis] = centres[at]
        cells[f"{axis}_from"], cells[f"{axis}_to"] = edges[at], edges[at + 1]
    return cells


@dataclass(frozen=True, eq=False)
class Maps:
    """In `group` and `people`, a row is a cell of a map, an option and a model."""

    space: Space
    group: pd.DataFrame
    people: pd.DataFrame
    n_people: int
    # The training stimuli with their categories, in the panels that have few.
    trained: pd.DataFrame


class Generalisation:
    """A panel's maps are of its tests or, where it has none, of the second half of training."""

    def __init__(self, trials: pd.DataFrame, stimuli: pd.DataFrame, space: Space) -> None:
        """`trials` are the `compared_trials`. They must then be given `cell` as a column."""
        self._space, coordinates = space, space.coordinates(stimuli)
        columns = [*STAGE, "participant", "stimulus", "in_test", "is_fitted"]
        rows = trials.loc[_is_mapped(trials), columns]
        alike = rows.groupby([*STAGE, "stimulus"], sort=False, observed=True)
        shown = alike[["in_test", "is_fitted"]].any().reset_index().join(coordinates, on="stimulus")
        numbers, self._cells = _numbered_cells(shown, space)
        self.cell = pd.Series(np.int32(-1), index=trials.index)
        self.cell[rows.index] = numbers[alike.ngroup().to_numpy()]
        self._cells = self._cells.join(_attributes_in(numbers, shown, stimuli))
        mapped = rows[self.cell[rows.index] >= 0]
        self._n_people, self._people = mapped["participant"].nunique(), first_people(mapped)
        self._trained = _few_trained(trials).join(coordinates, on="stimulus")
        self._group = MeansOverPeople(["cell", "option", "model"])
        self._each = MeansOverPeople(["person", "cell", "option", "model"])

    def add(self, choices: pd.DataFrame) -> None:
        rows = choices[choices["cell"] >= 0]
        self._group.add(rows)
        rows = rows[rows["participant"].isin(self._people[:MOST_PEOPLE])]
        self._each.add(rows.assign(person=rows["participant"]))

    def maps(self) -> Maps | None:
        if self._cells.empty:
            return None
        group, people = (
            self._cells.merge(means.table(), left_index=True, right_on="cell").drop(columns="cell")
            for means in (self._group, self._each)
        )
        people.insert(0, "participant", people.pop("person"))
        return Maps(
            self._space,
            in_name_order(group, [*PANEL, DAY]),
            in_name_order(people.drop(columns="n_participants"), ["condition", "participant"]),
            self._n_people,
            self._trained,
        )


def _is_mapped(trials: pd.DataFrame) -> "pd.Series[bool]":
    counts = (trials["is_fitted"] | trials["is_predicted"]) & (trials["n_options"] <= MOST_OPTIONS)
    is_test = counts & trials["in_test"]
    panels = [trials[name] for name in PANEL]
    n_tested = trials["stimulus"].where(is_test).groupby(panels, observed=True).transform("nunique")
    has_test = n_tested >= FEWEST_STIMULI
    position = trials["position"].where(trials["feedback"] & ~trials["in_test"])
    phases = position.groupby([trials[name] for name in [*RUN, DAY, "phase"]], observed=True)
    is_late = 2 * position > phases.transform("min") + phases.transform("max")
    return (is_test & has_test) | (counts & is_late & ~has_test)


def _numbered_cells(shown: pd.DataFrame, space: Space) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each stimulus's cell, or -1 in a stage that has too few for a map, and the cells."""
    stages = [
        stage[STAGE].join(cells_of(stage[["slice", "x", "y"]], space))
        for _, stage in shown.groupby(STAGE, sort=False, observed=True)
        if len(stage) >= FEWEST_STIMULI
    ]
    numbers = np.full(len(shown), -1, np.int32)
    if not stages:
        return numbers, pd.DataFrame()
    placed = pd.concat(stages).sort_index()
    placed = placed.astype({name: str for name in STAGE if name != DAY})
    keys = list(placed.columns)
    # Phases stay in the order in which they come.
    placed["order"] = placed.groupby(STAGE, sort=False).ngroup()
    cells = placed.join(shown[["in_test", "is_fitted"]]).groupby(["order", *keys])
    numbers[placed.index] = cells.ngroup()
    table = cells.any().reset_index().drop(columns="order")
    is_test, is_fitted = table.pop("in_test"), table.pop("is_fitted")
    table.insert(0, "trials", np.select([~is_test, is_fitted], [LATE_TRAINING, TEST], PREDICTED))
    return numbers, table


def _attributes_in(numbers: np.ndarray, shown: pd.DataFrame, stimuli: pd.DataFrame) -> pd.DataFrame:
    """Where a cell's stimuli differ, as in a bin, it has their mean."""
    cells = stimuli.loc[shown["stimulus"]].groupby(numbers)
    table = cells.first()
    numeric = table.select_dtypes("float").columns.tolist()
    table[numeric] = table[numeric].where(cells[numeric].nunique() == 1, cells[numeric].mean())
    return table


def _few_trained(trials: pd.DataFrame) -> pd.DataFrame:
    taught = distinct_rows(trials.loc[trials["feedback"], [*PANEL, "stimulus", "category"]])
    n_trained = taught.groupby(PANEL, observed=True)["stimulus"].transform("size")
    return taught[n_trained <= _MOST_TRAINED].astype(str)
