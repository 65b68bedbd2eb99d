"""Names for the arrays that pass between the parts."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Tensors = dict[str, Array]
"""Arrays by name, all with rows on their first axis."""


class TensorSpec(NamedTuple):
    """One input or output of a graph or of a model. Its type is `object` if it holds text."""

    name: str
    dtype: DTypeLike
    shape: Sequence[int | str] = ()
    """Of one row. An axis whose length varies has a name in place of a number."""


def row_count(tensors: Tensors) -> int:
    return len(next(iter(tensors.values())))


def take_rows(tensors: Tensors, rows: slice | Array) -> Tensors:
    return {name: tensor[rows] for name, tensor in tensors.items()}


def in_chunks(rows: int, size: int) -> list[Array]:
    """The indices of this many rows, at most `size` at a time."""
    return np.split(np.arange(rows), range(size, rows, size))


def size_of(tensors: Tensors) -> int:
    """The bytes that tensors take, with those of the texts or arrays that any refers to."""
    held = (cell for each in tensors.values() if each.dtype == object for cell in each.flat)
    return sum(each.nbytes for each in tensors.values()) + sum(map(sys.getsizeof, held))
