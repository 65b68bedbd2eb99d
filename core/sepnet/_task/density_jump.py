"""Telling whether new rows thin out abruptly at a decision's boundary, as in McCrary's test.

Drift changes the ratio of new rows to old ones smoothly along a margin. Leaving rows out by their
decision makes it jump where the margin is 0.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .._arrays import Floats

_REACH = 0.35  # of the old rows, on each side of the boundary
_MAX_BINS = 20  # on each side
_MIN_BINS = 4
_ROWS_PER_BIN = 5  # old rows, at the least
_NEWTON_STEPS = 50
_RIDGE = 1e-4  # keeps the fit finite when one side has no new row


class Margins(NamedTuple):
    """How far each row is from a boundary. A row gets the decision from 0 up."""

    values: Floats
    counts: Floats
    """How much of an independent draw each row is."""


def density_jump(old: Margins, new: Margins) -> float | None:
    """In standard errors, how far the new rows' density rises at 0, beside the old rows'.

    None if the old rows have too few distinct margins on one side to show a trend.
    """
    ordered = np.sort(old.values[old.counts > 0])
    edges = _edges(ordered)
    if edges is None:
        return None
    olds, news = (np.histogram(each.values, edges, weights=each.counts)[0] for each in (old, new))
    if not news.any():
        return 0.0
    totals = olds + news
    trend = _trend(ordered, edges)
    with_step = np.column_stack([trend, edges[:-1] >= 0])
    smooth, stepped = (_fit(terms, news, totals) for terms in (trend, with_step))
    # Where the ratio is rough everywhere, as between a few kinds of row, one step shows less.
    roughness = max(1.0, stepped.misfit / (len(totals) - with_step.shape[1]))
    gain = max(0.0, smooth.deviance - stepped.deviance)
    return math.copysign(math.sqrt(gain / roughness), stepped.coefficients[-1])


def _edges(ordered: Floats) -> Floats | None:
    """Of bins that hold about as many of the sorted margins each. One edge is 0."""
    reach = int(_REACH * len(ordered))
    at = int(np.searchsorted(ordered, 0))
    sides = ordered[max(0, at - reach) : at], ordered[at : at + reach]
    starts = []
    for side in sides:
        bins = min(_MAX_BINS, len(side) // _ROWS_PER_BIN)
        # Equal margins fall in one bin.
        starts.append(np.unique(side[np.linspace(0, len(side), bins, endpoint=False).astype(int)]))
    if min(map(len, starts)) < _MIN_BINS:
        return None
    below, above = starts
    return np.concatenate([below, [0], above[1:], [np.nextafter(sides[1][-1], np.inf)]])


def _trend(ordered: Floats, edges: Floats) -> Floats:
    """`[bins, terms]`: what drift can do to the logarithm of the ratio.

    A shift or a stretch of the inputs is a parabola in the margin's normal score. A change in the
    classes' shares follows the margin itself, which is steep in rank where the model is sure.
    """
    ranks = np.searchsorted(ordered, edges)
    middles = (ranks[:-1] + ranks[1:]) / 2
    scores = np.array([*map(NormalDist().inv_cdf, middles / len(ordered))])
    margins = ordered[middles.astype(int)]
    scores, margins = ((each - each.mean()) / each.std() for each in (scores, margins))
    return np.column_stack([np.ones(len(scores)), scores, scores**2, margins])


class _Fit(NamedTuple):
    coefficients: Floats
    deviance: float
    misfit: float
    """Pearson's chi-squared."""


def _fit(terms: Floats, hits: Floats, totals: Floats) -> _Fit:
    """The logistic regression of each bin's share of hits."""

    def deviance(coefficients: Floats) -> float:
        logits = terms @ coefficients
        loss = totals @ np.logaddexp(0, logits) - hits @ logits
        return float(2 * loss + _RIDGE * coefficients @ coefficients)

    coefficients = np.zeros(terms.shape[1])
    for _ in range(_NEWTON_STEPS):
        shares = (1 + np.tanh(terms @ coefficients / 2)) / 2
        residuals = hits - totals * shares
        variances = totals * shares * (1 - shares) + _RIDGE
        curvature = terms.T * variances @ terms + _RIDGE * np.eye(len(coefficients))
        step = np.linalg.solve(curvature, terms.T @ residuals - _RIDGE * coefficients)
        while deviance(coefficients + step) > deviance(coefficients):
            step /= 2
        if np.abs(step).max() < 1e-4:
            break
        coefficients += step
    return _Fit(coefficients, deviance(coefficients), float((residuals**2 / variances).sum()))
