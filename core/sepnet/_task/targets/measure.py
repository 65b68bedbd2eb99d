"""`Measure`: the number behind an answer, which reasons take apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Floats
from ..._errors import quote
from ..spelling import named


class Measure(NamedTuple):
    """It is defined by the last of some rows, whose answer is the one to explain."""

    name: str
    values: Floats
    """In every row."""
    summary: str
    """The last row's answer, in a sentence or two."""
    favours: str | None = None
    """The class or the option that a higher value counts for."""
    cut_off: float | None = None
    """The value from which a row gets that, if there is one."""
    needed: float | None = None
    """The probability of that class from which the last row would get it."""
    is_chance: bool = False
    """Whether a difference in the value is one in a probability."""

    @property
    def is_refusal(self) -> bool:
        return bool(self.cut_off is not None and self.values[-1] < self.cut_off)


def lead_of(margins: Array, names: Sequence[str], summary: str) -> Measure:
    """The lead of the last row's highest margin over its next highest."""
    first, second = np.argsort(-margins[-1], kind="stable")[:2]
    return Measure(
        f"margin of {quote(names[first])} over {quote(names[second])}",
        margins[:, first].astype(np.float64) - margins[:, second],
        f"{summary} The next best was {named(names[second])}.",
        favours=names[first],
        cut_off=0,
    )


def chance_needed(subject: str, chance: float, needed: float, *, is_given: bool) -> str:
    """A chance beside its cut-off, with enough decimals to tell the two apart."""
    decimals = next((n for n in (1, 2, 3) if abs(chance - needed) >= 10 ** -(n + 2)), 4)
    own, bar = (round(100 * each, decimals) for each in (chance, needed))
    start = f"{subject} is {own:.{decimals}f}%"
    if not 0 < needed < 1:
        return f"{start}, and {'any' if is_given else 'no'} chance is enough at this setting."
    gap = f"{abs(own - bar):.{decimals}f} percentage points {'to spare' if is_given else 'short'}"
    return f"{start}, and {bar:.{decimals}f}% was needed: {gap}."
