"""A table's rows as integer codes, which are far quicker to group and count than text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catmodel._arrays import Flags
from catmodel._data.columns import RUN, stimulus_columns
from catmodel._data.table import Attribute, Options, Sidecar
from catmodel._data.values import Cells
from catmodel._words import listing

Codes = NDArray[np.integer[Any]]
# The code of an empty category or response.
EMPTY = 0


@dataclass(frozen=True, eq=False)
class CodedRows:
    """What every check is given: the rows, also as integer codes that are quick to count."""

    cells: Cells
    # The values of `cells`, row for row.
    frame: pd.DataFrame
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    options: Options = field(default_factory=dict)
    sidecars: Sequence[Sidecar] = ()

    def take(self, kept: Flags) -> "CodedRows":
        if kept.all():
            return self
        frame = self.frame[kept].reset_index(drop=True)
        return replace(self, cells=self.cells.take(kept), frame=frame)

    def recorded(self, key: str) -> list[Any]:
        return [entry for sidecar in self.sidecars for entry in sidecar.recorded(key)]

    def codes(self, column: str) -> Codes:
        return np.asarray(self.frame[column].array.factorize()[0], np.int32)

    @cached_property
    def run(self) -> Codes:
        return combined(*map(self.codes, RUN))

    @cached_property
    def question(self) -> Codes:
        return self.codes("question")

    @cached_property
    def scope(self) -> Codes:
        """It is equal for rows that share one set of options."""
        return combined(self.codes("condition"), self.codes("problem"), self.question)

    @cached_property
    def stimulus_columns(self) -> list[str]:
        return stimulus_columns(self.frame.columns)

    @cached_property
    def stimulus(self) -> Codes:
        hashes = pd.util.hash_pandas_object(self.frame[self.stimulus_columns], index=False)
        return pd.factorize(hashes)[0].astype(np.int32)

    @cached_property
    def option_names(self) -> "pd.Index[str]":
        """The codes in `category` and `response` stand for these."""
        names = ["", *self.frame["category"].unique(), *self.frame["response"].unique()]
        return pd.Index(names).unique()

    @cached_property
    def category(self) -> Codes:
        return self._option_codes("category")

    @cached_property
    def response(self) -> Codes:
        return self._option_codes("response")

    def _option_codes(self, column: str) -> Codes:
        codes, names = pd.factorize(self.frame[column])
        return self.option_names.get_indexer(names).astype(np.int32)[codes]

    def participants(self, which: Flags) -> str:
        names = self.frame["participant"][which].unique()
        return f"participant{'s' if len(names) > 1 else ''} {listing(map(repr, names))}"


def combined(first: Codes, *others: Codes) -> Codes:
    """Give a code to each combination of codes that occurs, counted from 0."""
    for other in others:
        pairs = first.astype(np.int64) * (int(other.max(initial=0)) + 1) + other
        if (most := int(pairs.max(initial=0))) > 8 * len(pairs):
            first = pd.factorize(pairs)[0].astype(np.int32)
        else:  # a table of all possible pairs is several times as fast as hashing
            occurs = np.zeros(most + 1, dtype=bool)
            occurs[pairs] = True
            first = occurs.cumsum(dtype=np.int32)[pairs] - 1
    return first


def value_by_group(group: Codes, values: Codes) -> Codes:
    """The values must be the same throughout each group."""
    by_group = np.zeros(int(group.max(initial=-1)) + 1, np.int32)
    by_group[group] = values
    return by_group


def n_distinct(group: Codes, values: NDArray[Any], n_groups: int) -> NDArray[np.int64]:
    """Count each group's different values."""
    pair = combined(group, pd.factorize(values)[0])
    return np.bincount(value_by_group(pair, group), minlength=n_groups)


def n_exceptions(group: Codes, values: Codes) -> NDArray[np.int64]:
    """Count by group the rows that have another value than its commonest."""
    pair, sizes = combined(group, values), np.bincount(group)
    commonest = np.zeros_like(sizes)
    np.maximum.at(commonest, value_by_group(pair, group), np.bincount(pair))
    return sizes - commonest
