"""The inputs of a user's own model, which takes cells as its own pipeline gave them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from .._arrays import Array, Floats, Tensors
from .._errors import InputError, quote
from .._onnx import Builder
from .._spec import Spec
from .._tables import (
    NO_DIALECT,
    OTHER,
    Assumed,
    Categories,
    Dialect,
    category_key,
    text_of,
)
from . import patterns
from .columns import BooleanColumn, CategoricalColumn, NumericColumn, matches, refusing

_MAX_FLOAT32 = float(np.finfo(np.float32).max)
_MAX_WHOLE = 2.0**53 - 1  # cells are read as doubles, which skip integers beyond this
# For each type but float64 and text: the least and the greatest value, and what to call them.
_RANGES = {
    "float32": (-_MAX_FLOAT32, _MAX_FLOAT32, "a number that fits a float32"),
    "int64": (-_MAX_WHOLE, _MAX_WHOLE, "a whole number below 2^53"),
    "int32": (-(2.0**31), 2.0**31 - 1, "a whole number that fits an int32"),
    "bool": (0.0, 1.0, "true or false"),
}


class _Verbatim(Categories):
    """Text matches only as it is written. A typed 7 or true has no spelling, and finds one."""

    def read(self, cell: object, dialect: Dialect = NO_DIALECT) -> float | Assumed:
        if not isinstance(cell, str):
            return super().read(cell, dialect)
        if cell in self._exact:
            return self._exact[cell]
        return math.nan if category_key(text_of(cell)) in self.missing_keys else OTHER


class TextColumn(CategoricalColumn):
    """Text that goes to the model as it was sent. Free text has no `categories`."""

    blank: str = ""
    """What the model gets for a missing cell."""
    respelt: dict[str, str] = {}
    """The model's own spelling of each text that it knows only with other padding."""

    @cached_property
    def reader(self) -> Categories:
        known = dict.fromkeys([*self.categories, *self.respelt, *self.respelt.values()])
        return _Verbatim(values=[*known], missing=self.format.missing)

    def example(self) -> object:
        return self.categories[0] if self.categories else "text"

    def probes(self) -> Sequence[object]:
        return [self.example(), *super().probes()]

    def texts(self, cells: Sequence[object], positions: Floats) -> Array:
        """What the model gets for these cells, of which `reader` gave the positions."""
        return np.array([*map(self._text, cells, positions.tolist())], object)

    def freeze_raw(self, op: Builder) -> str:
        missing = matches(op, self.name, patterns.spellings(self.reader.missing_keys))
        if self.reader.values:
            known = matches(op, self.name, patterns.verbatim(self.reader.values))
            missing = op("And", missing, op("Not", known))
        texts = op("Where", missing, op.constant(self.blank), self.name)
        for sent, own in self.respelt.items():
            is_sent = matches(op, self.name, patterns.verbatim([sent]))
            texts = op("Where", is_sent, op.constant(own), texts)
        return texts

    def _text(self, cell: object, position: float) -> str:
        if math.isnan(position):
            return self.blank
        if position == OTHER:
            return cell if isinstance(cell, str) else text_of(cell)
        text = self.reader.values[int(position)]
        return self.respelt.get(text, text)


Source = Annotated[NumericColumn | BooleanColumn | TextColumn, Field(discriminator="kind")]
"""A column, as the user's model reads it. A centre and a scale serve only to make up examples."""


class UserInput(Spec):
    """One input of the graph: a column, or a matrix of them."""

    name: str
    dtype: Literal["float32", "float64", "int64", "int32", "bool", "object"]
    columns: list[Source]
    is_flat: bool = False
    """Whether its shape is [rows], and not [rows, columns]."""

    def tensor(self, values: Tensors, where: Callable[[int], str]) -> Array:
        """From each column's doubles or texts, by its name."""
        matrix = np.stack([values[column.name] for column in self.columns], axis=1)
        if self.dtype in _RANGES:
            self._check(matrix, where)
        return (matrix[:, 0] if self.is_flat else matrix).astype(self.dtype)

    def freeze(self, op: Builder) -> str:
        vectors = [self._freeze_column(op, column) for column in self.columns]
        if self.is_flat:
            return vectors[0]
        return op("Concat", *(op("Unsqueeze", each, [1]) for each in vectors), axis=1)

    def _check(self, matrix: Floats, where: Callable[[int], str]) -> None:
        """A cast would turn these values into others, without a word."""
        low, high, expected = _RANGES[self.dtype]
        outside = (matrix < low) | (matrix > high)
        # NaN differs from its own floor.
        inexact = np.floor(matrix) != matrix
        refused = outside & np.isfinite(matrix) if self.dtype == "float32" else outside | inexact
        if not refused.any():
            return
        row, index = np.argwhere(refused)[0].tolist()
        value = float(matrix[row, index])
        holds = "has no value" if math.isnan(value) else f"holds {text_of(value)}"
        raise InputError(
            f"In {where(row)}, column {quote(self.columns[index].name)} {holds}; the base model "
            f"takes {expected} there.",
            code="invalid_value",
            row=row,
        )

    def _freeze_column(self, op: Builder, column: Source) -> str:
        if isinstance(column, TextColumn):
            return column.freeze_raw(op)
        values = column.freeze(op)[0] if column.kind == "boolean" else column.freeze_raw(op)
        if self.dtype in _RANGES:
            low, high, expected = _RANGES[self.dtype]
            refused = op("Or", op("Less", values, low), op("Greater", values, high))
            if self.dtype == "float32":
                refused = op("And", refused, op("Not", op("IsInf", values)))
            else:
                refused = op("Or", refused, op("Not", op("Equal", op("Floor", values), values)))
            values = refusing(op, refused, values, column.name, expected)
        return op.cast(values, self.dtype)
