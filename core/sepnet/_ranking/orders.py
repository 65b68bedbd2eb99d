"""Partial orders that are given by their edges: their closure, and their ufg sets."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from .._arrays import Array
from .._errors import InputError, TooLargeError, listing, quote
from .depth import DEFAULT_BUDGET, search
from .posets import MAX_METHODS, Relations, pack, posets_between, transitive_closure
from .results import position
from .ufg import Budget

Edges = Iterable[Sequence[str]]
"""Pairs `(better, worse)`."""


def pairs(edges: Edges) -> Iterator[tuple[str, str]]:
    for edge in edges:
        match edge:
            case [better, worse]:
                yield str(better), str(worse)
            case _:
                found = quote(tuple(edge) if isinstance(edge, list) else edge)
                raise InputError(f"An edge is a pair of methods, better first, not {found}.")


def to_edges(relation: Relations, methods: Sequence[str]) -> list[list[str]]:
    return [[methods[above], methods[below]] for above, below in np.argwhere(relation).tolist()]


def from_edges(edges: Edges, methods: Sequence[str]) -> Relations:
    """The least partial order that has these edges."""
    relation = np.zeros((len(methods), len(methods)), bool)
    for better, worse in pairs(edges):
        relation[position(better, methods, "method"), position(worse, methods, "method")] = True
    relation = transitive_closure(relation)
    if cycle := [*compress(methods, relation.diagonal())]:
        raise InputError(f"An order cannot have a cycle, and this one does: {listing(cycle)}.")
    return relation


def closure(orders: Iterable[Edges]) -> Iterator[list[list[str]]]:
    """Yield each order that has the edges that all of `orders` share, and none that all lack.

    An order is its pairs `(better, worse)`. A closure can be vast, so its orders come one by one.
    """
    relations, methods = _relations(orders)
    between = posets_between(relations.min(axis=0), relations.max(axis=0))
    return (to_edges(relation, methods) for relation in between)


def ufg_sets(orders: Iterable[Edges]) -> Iterator[tuple[int, ...]]:
    """Yield the ufg sets among `orders`, smallest first, each as its members' positions.

    A repeated order goes by its first position. Past the default budget of `rank`, this raises.
    """
    posets = pack(_relations(orders)[0])
    firsts = np.sort(np.unique(posets, axis=1, return_index=True)[1])
    found: list[Array] = []
    distinct = posets.take(firsts, axis=1)
    no_queries = posets[:, :0]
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
    if len(methods) > MAX_METHODS:
        raise TooLargeError(f"The orders name {len(methods)} methods. The most is {MAX_METHODS}.")
    return np.array([from_edges(edges, methods) for edges in listed]), methods
