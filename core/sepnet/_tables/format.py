"""What every format has in common, and the simplest of them."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from .._arrays import Floats
from .._spec import Spec
from .cells import MISSING_QUANTITY, TRUTH, category_key, text_of

Mark = Literal[".", ","]
Order = Literal["dmy", "mdy"]


class Dialect(NamedTuple):
    """What a caller or a file says about cells that have two readings, such as 1,234."""

    decimal: Mark | None = None
    date_order: Order | None = None
    """These two are the caller's word, which outranks the format's."""
    local_decimal: Mark | None = None
    """The usual mark, in a kind of file that is saved in local formats."""
    shown_order: Order | None = None
    """The order that the file's other dates show. It counts only if the format has none."""
    shown_decimal: Callable[[], Mark | None] = lambda: None
    """Finds the mark that the column's other numbers show, which few cells need."""


NO_DIALECT = Dialect()


class Assumed(NamedTuple):
    """The value of a cell that could be read otherwise. The caller has to be told."""

    value: float
    reading: str
    """Ends the sentence "In this column, ...", alike for all the cells that were read this way."""


class UnclearError(ValueError):
    """A cell that has two readings, and nothing to choose by. The message says what would."""


class Format(Spec):
    """How a column writes its values."""

    missing: list[str] = []
    """Further spellings of "no value", which the user declared."""

    @property
    @abstractmethod
    def expected(self) -> str:
        """What a cell must hold, in words."""

    @abstractmethod
    def read(self, cell: object, dialect: Dialect = NO_DIALECT) -> float | Assumed:
        """The cell as a number, or NaN when it is missing. Raises ValueError if it is neither."""

    def value_of(self, cell: object) -> float:
        """`read`, for a caller that has no use for what was assumed."""
        value = self.read(cell)
        return value.value if isinstance(value, Assumed) else value

    def read_all(self, cells: Sequence[Any]) -> Sequence[float] | None:
        """A short cut: what `read` gives for each cell, or None unless all of them are plain."""
        return None

    def read_plain(self, cells: pl.Series, dialect: Dialect) -> Floats:
        """A short cut: what `read` gives for the cells that polars can cast, and NaN for others."""
        return np.full(len(cells), np.nan)

    @cached_property
    def missing_keys(self) -> frozenset[str]:
        return MISSING_QUANTITY.union(map(category_key, self.missing))


class BooleanFormat(Format):
    @property
    def expected(self) -> str:
        return "true or false, yes or no, 1 or 0"

    def read(self, cell: object, dialect: Dialect = NO_DIALECT) -> float:
        key = category_key(text_of(cell))
        if key in self.missing_keys:
            return math.nan
        if key not in TRUTH:
            raise ValueError("neither true nor false")
        return float(TRUTH[key])
