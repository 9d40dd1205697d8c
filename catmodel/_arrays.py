"""Short names for the kinds of array, and stacks of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def stacked(records: Iterable[tuple[Any, ...]]) -> list[NDArray[Any]]:
    """Give an array for each field, with a first axis of records."""
    return [np.array(field) for field in zip(*records, strict=True)]
