"""What the rows that share a value of one column have in common."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .agreement import Outcomes, agreement
from .traits import codes_of

_MIN_VALUES = 20
_MIN_SHARING = 0.02  # of the rows
_MIN_COVERED = 0.5
_PLACEHOLDER_SHARE = 0.25  # a value that so many rows have, such as 0, names no entity
_MAX_PAIRS = 5_000
_KEPT = 0.7  # the agreement on a column that an entity keeps
_MIN_AGREEMENT = 0.1
_STRONG_AGREEMENT = 0.5
_MANY_VALUES = 100
_FEW_ROWS_EACH = 50


class Key(NamedTuple):
    """A column whose values each name a few rows."""

    keys: Array
    """A row without a value has a key of its own."""
    values: int
    typical_rows: float
    """How many rows share the value of the median row."""
    pairs: tuple[Array, Array, Array]
    """Some rows, for each another with its value, and one with the next value."""

    @property
    def has_many_values(self) -> bool:
        return self.values >= _MANY_VALUES

    @property
    def is_fine(self) -> bool:
        """Whether it has too many values, with too few rows each, to be an ordinary category."""
        return self.has_many_values and self.typical_rows <= _FEW_ROWS_EACH

    def shares_labels(self, outcomes: Outcomes) -> bool:
        return agreement(outcomes, *self.pairs) >= _MIN_AGREEMENT

    def all_but_fixes_labels(self, outcomes: Outcomes) -> bool:
        return agreement(outcomes, *self.pairs) >= _STRONG_AGREEMENT

    def kept(self, columns: Sequence[Array]) -> list[Array]:
        """Those of the columns that are constant within each value, and not between values."""
        return [each for each in columns if agreement(Outcomes([each]), *self.pairs) >= _KEPT]


def as_key(column: Array) -> Key | None:
    """Rows are compared with those of the next value, so a measurement shows no agreement."""
    codes = codes_of(column)
    sizes = np.bincount(codes)[codes]
    is_named = ~np.isnan(column) & (sizes <= _PLACEHOLDER_SHARE * len(column))
    (named,) = is_named.nonzero()
    if is_named.mean() < _MIN_COVERED or (is_named & (sizes > 1)).mean() < _MIN_SHARING:
        return None
    rng = np.random.default_rng(0)
    order = named[np.lexsort((rng.random(len(named)), codes[named]))]
    ordered = codes[order]
    values = len(np.unique(ordered))
    if values < _MIN_VALUES:
        return None
    (at,) = (ordered[:-1] == ordered[1:]).nonzero()
    at = rng.permutation(at)[:_MAX_PAIRS]
    first = np.searchsorted(ordered, ordered[at], "right") % len(order)
    controls = order[first + rng.integers(sizes[order[first]])]
    keys = np.where(is_named, codes, len(column) + np.arange(len(column)))
    return Key(keys, values, float(np.median(sizes[named])), (order[at], order[at + 1], controls))
