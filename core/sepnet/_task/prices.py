"""An outcome as a user prices it: `small:0.2,large:5`, or `small:0.2*tokens,large:5*tokens`."""

import math
from contextlib import suppress
from typing import NamedTuple

from .._errors import InputError, quote


class Prices(NamedTuple):
    by_option: dict[str, float]
    per: str | None
    """The column that each is multiplied by."""


def is_priced(source: str) -> bool:
    return ":" in source


def parse_prices(outcome: str, source: str) -> Prices:
    prices: dict[str, float] = {}
    columns = set()
    for part in source.split(","):
        priced, _, column = map(str.strip, part.partition("*"))
        option, _, written = map(str.strip, priced.rpartition(":"))
        value = math.nan
        with suppress(ValueError):
            value = float(written)
        if not (option and math.isfinite(value)):
            raise InputError(
                f"In {quote(outcome)}, {quote(part)} is not OPTION:NUMBER, as small:0.2 is, or "
                "OPTION:NUMBER*COLUMN."
            )
        if prices.setdefault(option, value) != value:
            raise InputError(f"{quote(outcome)} has two values for {quote(option)}. Give it one.")
        if value or column:  # nothing is nothing, times any column
            columns.add(column)
    if len(columns) > 1:
        raise InputError(
            f"In {quote(outcome)}, every price must be multiplied by the same column, or none."
        )
    return Prices(prices, next(iter(columns), None) or None)
