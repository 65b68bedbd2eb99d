"""Names for the arrays that pass between the parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Tensors = dict[str, Array]
"""Arrays by name, all with rows on their first axis."""


def row_count(tensors: Tensors) -> int:
    return len(next(iter(tensors.values())))


def take_rows(tensors: Tensors, rows: slice | Array) -> Tensors:
    return {name: tensor[rows] for name, tensor in tensors.items()}


def in_chunks(rows: int, size: int) -> list[Array]:
    """The indices of this many rows, at most `size` at a time."""
    return np.split(np.arange(rows), range(size, rows, size))
