"""Numbers, names and lists, as a sentence for people spells them."""

from collections.abc import Iterable

import numpy as np


def percent(share: float) -> str:
    """A share as a percentage, with more decimals where one would show it as none."""
    return f"{share:.1%}" if share == 0 or abs(share) >= 0.001 else f"{figure(100 * share, 2)}%"


def figure(value: float, digits: int = 3) -> str:
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def points(difference: float) -> str:
    """The size of a difference of shares."""
    return percent(abs(difference)).replace("%", " points")


def named(text: str) -> str:
    """A class, a group or an option."""
    return f"“{text}”"


def joined(parts: Iterable[str]) -> str:
    *rest, last = parts
    return f"{', '.join(rest)} and {last}" if rest else last


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
