"""The kinds of feature column. Each turns one raw cell into one number, NaN when it is missing.

Expanding that number (one-hot, piecewise-linear) is left to the network's graph.
"""

import math
from datetime import date, timedelta
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from sepnet import _cells
from sepnet._inputs.categories import positions
from sepnet._spec import Spec

OTHER = -1.0
"""The code of a category that training did not see, or saw too rarely to learn."""


class NumericColumn(Spec):
    expected: ClassVar[str] = "a finite number"
    kind: Literal["numeric"] = "numeric"
    name: str
    centre: float
    scale: float

    def encode(self, cell: object) -> float:
        return (_cells.number(cell) - self.centre) / self.scale

    def example(self) -> object:
        rounded = float(f"{self.centre:.3g}")
        return int(rounded) if rounded.is_integer() and abs(rounded) < 2**53 else rounded


class DateColumn(Spec):
    expected: ClassVar[str] = "a date such as 2024-03-31"
    kind: Literal["date"] = "date"
    name: str
    centre: float
    scale: float

    def encode(self, cell: object) -> float:
        return (_cells.days(cell) - self.centre) / self.scale

    def example(self) -> object:
        return (date(1970, 1, 1) + timedelta(days=self.centre)).replace(day=1).isoformat()


class BooleanColumn(Spec):
    expected: ClassVar[str] = "true or false, yes or no, 1 or 0"
    kind: Literal["boolean"] = "boolean"
    name: str

    def encode(self, cell: object) -> float:
        return _cells.truth(cell)

    def example(self) -> object:
        return True


class CategoricalColumn(Spec):
    expected: ClassVar[str] = "one text or number"
    kind: Literal["categorical"] = "categorical"
    name: str
    categories: list[str]
    """Most common first."""

    @cached_property
    def _codes(self) -> dict[str | None, float]:
        return {**positions(self.categories), None: math.nan}

    @cached_property
    def _as_spelt(self) -> dict[str, float]:
        return {each: self._codes[_cells.category_key(each)] for each in self.categories}

    def encode(self, cell: object) -> float:
        if isinstance(cell, str) and (code := self._as_spelt.get(cell)) is not None:
            return code
        return self._codes.get(_cells.category_key(cell), OTHER)

    def example(self) -> object:
        return self.categories[0]


Column = Annotated[
    NumericColumn | DateColumn | BooleanColumn | CategoricalColumn, Field(discriminator="kind")
]
