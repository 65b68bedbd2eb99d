"""Whether a tally of new rows differs from a summary of known ones, and how.

Every comparison is of one share of the rows: those with no value, those in a category, or those up
to a quantile. A series has drifted if some share has surely moved by more than a tolerance.
"Surely" allows for the noise of both samples and for the number of shares, so false alarms are rare
for any number of rows and columns. The tolerance keeps many rows from raising one on a trifle.
Of many categories, each may move too little to show, so their moves are also added up.
"""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array, Floats
from .._bundle import Summary
from .._documents import Movement
from .._errors import listing, quote
from .._task import Proportions, figure, percent

_RISK = 0.01  # of any false alarm in one report
_TOLERANCE = 0.05  # standard deviations of a row: 2.5 points of a share of a half
_MIN_TOLERANCE = 0.002
_MANY_CATEGORIES = 10
_DIGITS = 6


def movements(tallies: Sequence[tuple[Summary, Floats]]) -> list[Movement]:
    """The strongest movement of each input and output, with those that have drifted first."""
    worst: dict[tuple[str, bool], tuple[float, Movement]] = {}
    for summary, own in tallies:
        found = _strongest_movement(summary, own, _RISK / len(tallies))
        key = summary.name, summary.is_output
        worst[key] = max(worst.get(key, found), found, key=lambda each: each[0])
    return sorted((each for _, each in worst.values()), key=_order)


def _order(movement: Movement) -> tuple[bool, str, float]:
    return not movement["drifted"], movement["role"], -abs(movement["change"])


def _strongest_movement(summary: Summary, tallied: Floats, risk: float) -> tuple[float, Movement]:
    """The evidence of a move, and that move. One share's is the plainer, and so comes first."""
    if len(summary.categories) < _MANY_CATEGORIES:
        return _movement(summary, tallied, risk)
    evidence, single = _movement(summary, tallied, risk / 2)
    if single["drifted"]:
        return evidence, single
    return _joint_movement(summary, tallied, risk / 2) or (evidence, single)


def _joint_movement(
    summary: Summary, tallied: Floats, risk: float
) -> tuple[float, Movement] | None:
    """The fall of all the categories that became rarer, if it is surely above the tolerance.

    That is the total variation distance. The cells' standard errors bound what noise adds to it on
    average, and McDiarmid's inequality bounds how far it strays from that.
    """
    stored = np.array(summary.tally)
    old, new = stored[:-2], tallied[:-2]
    if not (old.any() and new.any()):
        return None
    fell = new / new.sum() < old / old.sum()
    before, after = (float(each[fell].sum() / each.sum()) for each in (old, new))
    pooled = (old + new) / (old.sum() + new.sum())
    variance = 1 / old.sum() + 1 / new.sum()
    bias = np.sqrt(pooled * (1 - pooled) * variance).sum() / 2
    noise = bias + np.sqrt(-np.log(risk) * variance / 2)
    evidence = float(before - after - noise - _MIN_TOLERANCE - _TOLERANCE / 2)
    if evidence <= 0:
        return None
    falls = old[1:] / old.sum() - new[1:] / new.sum()
    most = listing([summary.categories[at] for at in np.argsort(-falls, kind="stable")[:3]])
    return evidence, Movement(
        name=summary.name,
        role="output" if summary.is_output else "input",
        drifted=True,
        change=after - before,
        message=(
            f"The {summary.measure} is one of {fell.sum():,} categories, such as {most}, in "
            f"{percent(after)} of rows, against {percent(before)}."
        ),
        reference_rows=int(stored[:-1].sum()),
    )


def _movement(summary: Summary, tallied: Floats, risk: float) -> tuple[float, Movement]:
    """The evidence that one share has moved, which is above 0 for drift, and that move."""
    stored = np.array(summary.tally)
    before, after = (_shares(each, bool(summary.cuts)) for each in (stored, tallied))
    change = after.values - before.values
    with np.errstate(invalid="ignore"):  # a column with no value at all has only one share
        (old_low, old_high), (low, high) = (
            each.limits(risk / (2 * len(change))) for each in (before, after)
        )
    # Newcombe's limits for a difference of shares, on the side of no change.
    rise = np.hypot(after.values - low, old_high - before.values)
    fall = np.hypot(high - after.values, before.values - old_low)
    tolerance = _MIN_TOLERANCE + _TOLERANCE * np.sqrt(before.values * (1 - before.values))
    evidence = np.abs(change) - np.where(change > 0, rise, fall) - tolerance
    drifted = evidence > 0
    # No value, or an unseen category, is the plainest cause, and moves the other shares too.
    missing, unseen = len(change) - 1, 0
    plain = [at for at in ([missing, unseen] if summary.categories else [missing]) if drifted[at]]
    at = plain[0] if plain else int(np.nanargmax(evidence if drifted.any() else np.abs(change)))
    message = _describe(summary, at, before.values[at], after.values[at])
    if summary.cuts and at < len(change) - 1 and len(summary.cuts) > 1:
        old, new = (figure(each[-1] / each[:-2].sum(), 4) for each in (stored, tallied))
        message += f" Its mean is {new}, against {old}."
    return float(np.nanmax(evidence)), Movement(
        name=summary.name,
        role="output" if summary.is_output else "input",
        drifted=bool(drifted.any()),
        change=float(change[at]),
        message=message,
        reference_rows=int(stored[:-1].sum()),
    )


def _shares(tallied: Floats, are_numbers: bool) -> Proportions:
    """Of the rows with a value: those in each category, or those below the least value and then
    those above each cut. Last, of all the rows, those with no value."""
    counts: Array = tallied[:-2]
    known = counts.sum()
    hits = np.append(counts[0], known - counts.cumsum()[1:-1]) if are_numbers else counts
    rows = np.append(np.full(len(hits), known), known + tallied[-2])
    return Proportions.of_counts(np.append(hits, tallied[-2]), rows)


def _describe(summary: Summary, at: int, before: float, after: float) -> str:
    if summary.cuts:
        cuts = [figure(each, _DIGITS) for each in summary.cuts]
        cells = [f"below {cuts[0]}", *(f"above {each}" for each in cuts)]
    else:
        cells = ["a category that training saw rarely or never", *map(quote, summary.categories)]
    state = [*cells, "missing"][at]
    return (
        f"The {summary.measure} is {state} in {percent(after)} of rows, against {percent(before)}."
    )
