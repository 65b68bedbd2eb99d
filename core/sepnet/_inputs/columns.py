"""The kinds of feature column. Each has the format that reads its cells as numbers.

Expanding a number (one-hot, piecewise-linear) is left to the network's graph. A bundle of format 1
stores no formats, so there each column falls back on what it can tell from its other fields.
"""

from datetime import date, timedelta
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from sepnet._cells import BooleanFormat, Categories, CategoryFormat, DateFormat, NumberFormat
from sepnet._cells.numbers import unrecorded_format
from sepnet._inputs.calendar import Part
from sepnet._spec import Spec, since_format_2


class NumericColumn(Spec):
    unit: ClassVar[int] = 1
    kind: Literal["numeric"] = "numeric"
    name: str
    centre: float
    scale: float
    format: NumberFormat | None = since_format_2(None)

    @cached_property
    def reader(self) -> NumberFormat:
        return self.format or unrecorded_format(self.centre, self.scale)

    def example(self) -> object:
        rounded = float(f"{self.centre:.3g}")
        return int(rounded) if rounded.is_integer() and abs(rounded) < 2**53 else rounded


class DateColumn(Spec):
    unit: ClassVar[int] = 86_400
    """Its format reads seconds, and its centre and scale are in days."""
    kind: Literal["date"] = "date"
    name: str
    centre: float
    scale: float
    format: DateFormat | None = since_format_2(None)
    parts: list[Part] = since_format_2([])
    """Features besides the time itself."""

    @cached_property
    def reader(self) -> DateFormat:
        return self.format or DateFormat()

    def example(self) -> object:
        return (date(1970, 1, 1) + timedelta(days=self.centre)).replace(day=1).isoformat()


class _Unscaled(Spec):
    unit: ClassVar[int] = 1
    centre: ClassVar[float] = 0
    scale: ClassVar[float] = 1


class BooleanColumn(_Unscaled):
    kind: Literal["boolean"] = "boolean"
    name: str
    format: BooleanFormat | None = since_format_2(None)

    @cached_property
    def reader(self) -> BooleanFormat:
        return self.format or BooleanFormat()

    def example(self) -> object:
        return True


class CategoricalColumn(_Unscaled):
    kind: Literal["categorical"] = "categorical"
    name: str
    categories: list[str]
    """Most common first."""
    format: CategoryFormat | None = since_format_2(None)

    @cached_property
    def reader(self) -> Categories:
        return Categories.of(self.categories, self.format)

    def example(self) -> object:
        return self.categories[0]


Column = Annotated[
    NumericColumn | DateColumn | BooleanColumn | CategoricalColumn, Field(discriminator="kind")
]
