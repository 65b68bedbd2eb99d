"""`Series`: one input or output of a model over some rows, in the form that drift reads."""

from collections.abc import Sequence
from typing import NamedTuple

from ._arrays import Array


class Series(NamedTuple):
    name: str
    values: Array
    """One number a row, in the user's units, or a position among `categories`. NaN is missing."""
    categories: Sequence[str] = ()
    measure: str = "value"
    """What a message calls one of the values. It tells apart the series that share a name."""
    is_fitted: bool = False
    """Whether a fitted model computes it, so that it looks otherwise on the training rows."""
