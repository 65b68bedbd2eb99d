"""What a user should know before trusting a ranking."""

from collections.abc import Iterator

import numpy as np

from sepnet._arrays import Array
from sepnet._documents import Notice
from sepnet._errors import listing
from sepnet._ranking.document import Dominance
from sepnet._ranking.dominance import as_costs, beats
from sepnet._ranking.posets import Relations
from sepnet._ranking.results import Results

_TRUSTED_DIGITS = 12

NO_UFG_SETS = Notice(
    code="no_ufg_sets",
    message="Every depth is 0: the problems' orders are too few or too alike to have a centre.",
)


def rounding_noise(
    results: Results, maximized: Array, dominance: Dominance, observed: Relations
) -> Iterator[Notice]:
    rounded = beats(as_costs(results.values, maximized, _TRUSTED_DIGITS), dominance)
    changed = np.flatnonzero((rounded != observed).any(axis=(1, 2)))
    if len(changed):
        yield Notice(
            code="rounding_noise",
            message=f"The order on {listing((results.problems[at] for at in changed), most=4)} "
            f"rests on differences past the {_TRUSTED_DIGITS}th digit, which may be "
            f"floating-point noise. --digits {_TRUSTED_DIGITS} makes them ties.",
        )


def winning_infinity(results: Results, maximized: Array) -> Iterator[Notice]:
    for cell in np.argwhere(results.values == np.where(maximized, np.inf, -np.inf))[:1]:
        yield Notice(
            code="infinite_value",
            message=f"An infinity, as for {results.describe(*cell)}, means no result. "
            "It counts as the worst value, not the best.",
        )
