"""Partial orders by the names of their methods."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from sepnet._errors import InputError, listing, quote
from sepnet._ranking.posets import Relations, transitive_closure
from sepnet._ranking.results import position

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
