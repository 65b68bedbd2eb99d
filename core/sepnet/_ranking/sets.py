"""The closure and the ufg sets of orders that are given by their edges."""

from collections.abc import Iterable, Iterator

import numpy as np

from sepnet._arrays import Array
from sepnet._errors import InputError, TooLargeError
from sepnet._ranking.budget import Budget
from sepnet._ranking.closure import posets_between
from sepnet._ranking.depth import DEFAULT_BUDGET
from sepnet._ranking.orders import Edges, from_edges, pairs, to_edges
from sepnet._ranking.posets import MOST_METHODS, Relations, pack
from sepnet._ranking.search import search


def closure(orders: Iterable[Edges]) -> Iterator[list[list[str]]]:
    """Every order that has the edges that all of `orders` share, and none that they all lack.

    An order is its pairs `(better, worse)`. A closure can be vast, so its orders come one by one.
    """
    relations, methods = _relations(orders)
    between = posets_between(relations.min(axis=0), relations.max(axis=0))
    return (to_edges(relation, methods) for relation in between)


def ufg_sets(orders: Iterable[Edges]) -> Iterator[tuple[int, ...]]:
    """The ufg sets among `orders`, smallest first, each as its members' positions.

    A repeated order goes by its first position. Past the default budget of `rank`, this raises.
    """
    posets = pack(_relations(orders)[0])
    firsts = np.sort(np.unique(posets, axis=1, return_index=True)[1])
    found: list[Array] = []
    distinct, no_queries = posets.take(firsts, axis=1), posets[:, :0]
    shares = np.ones(len(firsts))
    if search(distinct, shares, no_queries, Budget(DEFAULT_BUDGET), found.append).stopped_at:
        raise TooLargeError(f"{len(firsts):,} distinct orders have too many ufg sets to list.")
    return (tuple(members) for batch in found for members in firsts[batch].T.tolist())


def _relations(orders: Iterable[Edges]) -> tuple[Relations, list[str]]:
    listed = [list(pairs(edges)) for edges in orders]
    if not listed:
        raise InputError("There are no orders. Give at least one.")
    # Orders without edges name no method, and a poset needs one.
    methods = sorted({name for edges in listed for edge in edges for name in edge}) or [""]
    if len(methods) > MOST_METHODS:
        raise TooLargeError(f"The orders name {len(methods)} methods. The most is {MOST_METHODS}.")
    return np.array([from_edges(edges, methods) for edges in listed]), methods
