"""Rays between those that have been scored."""

from functools import cache
from itertools import combinations

import numpy as np

from .._arrays import Array, Floats
from .._pareto import dominated, spread_rays

_ANCHORS = 10
_MIXTURES_OF_THREE = 45
_MOVES = 4
_GRAIN = 10_000


def mixtures_near_best(excesses: Floats, goal: Floats) -> tuple[Array, Floats]:
    """Some rays, and their shares `[mixtures, those rays]` in mixtures. The first is the best.

    That has the lowest goal of those with no excess over a limit, if a mixture's scores are the
    same mixture of its rays' scores. They nearly are, where those rays score alike.
    """
    scores = np.column_stack([excesses, goal])
    _, distinct = np.unique(scores, axis=0, return_index=True)
    distinct = distinct[np.isfinite(scores[distinct].sum(axis=1))]
    if not len(distinct):
        return distinct, np.empty((0, 0))
    scores /= np.ptp(scores[distinct], axis=0).clip(min=1e-300)
    good = distinct[~dominated(scores[distinct])]
    centre = scores[good[_ranking(scores[good])[0]]]
    for _ in range(_MOVES):
        apart = np.linalg.norm(scores[good] - centre, axis=1)
        anchors = good[np.argsort(apart, kind="stable")[:_ANCHORS]]
        shares = _shares(len(anchors))
        shares = shares[_ranking(shares @ scores[anchors])]
        centre = shares[0] @ scores[anchors]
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
