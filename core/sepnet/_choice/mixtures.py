"""Rays between those that have been scored."""

from functools import cache
from itertools import combinations

import numpy as np

from .._arrays import Array, Floats
from .._pareto import dominated, spread_rays

_ANCHORS = 10
_MIXTURES_OF_THREE = 45
_RAY_SCALE = 3  # of the distance between two rays, beside that between their scores
_MOVES = 4
_GRAIN = 10_000


def mixtures_near_best(rays: Floats, excesses: Floats, goal: Floats) -> tuple[Array, Floats]:
    """The indices of some rays, and the shares `[mixtures, those rays]` to mix them in, best first.

    The best mixture has the lowest goal of those with no excess over a limit. Its scores are taken
    to be the same mixture of its rays' scores, which they nearly are where those rays are alike.
    """
    scores = np.column_stack([excesses, goal])
    _, distinct = np.unique(scores, axis=0, return_index=True)
    distinct = distinct[np.isfinite(scores[distinct].sum(axis=1))]
    if not len(distinct):
        return distinct, np.empty((0, 0))
    scores /= np.ptp(scores[distinct], axis=0).clip(min=1e-300)
    good = distinct[~dominated(scores[distinct])]
    places = np.hstack([scores, _RAY_SCALE * rays])
    centre = places[good[_ranking(scores[good])[0]]]
    for _ in range(_MOVES):
        apart = np.linalg.norm(places[good] - centre, axis=1)
        anchors = good[np.argsort(apart, kind="stable")[:_ANCHORS]]
        shares = _shares(len(anchors))
        shares = shares[_ranking(shares @ scores[anchors])]
        centre = shares[0] @ places[anchors]
    return anchors, shares


def _ranking(scores: Floats) -> Array:
    return np.lexsort((scores[:, -1], scores[:, :-1].clip(min=0).sum(axis=1)))


def rounded(rays: Floats) -> Floats:
    """The rays to four decimals, so that they can be typed."""
    ends = (_GRAIN * rays.cumsum(axis=1)).round()
    return np.asarray(np.diff(ends, axis=1, prepend=0) / _GRAIN)


@cache
def _shares(anchors: int) -> Floats:
    if anchors < 2:
        return np.eye(anchors)
    size = min(anchors, 3)
    chosen = np.eye(anchors)[[*map(list, combinations(range(anchors), size))]]
    return np.unique((spread_rays(_MIXTURES_OF_THREE, size) @ chosen).reshape(-1, anchors), axis=0)
