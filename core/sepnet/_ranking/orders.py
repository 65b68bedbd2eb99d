"""Partial orders by the names of their methods."""

from collections.abc import Iterable, Sequence

import numpy as np

from sepnet._errors import InputError, listing, quote
from sepnet._ranking.posets import Relations, transitive_closure
from sepnet._ranking.results import position

Edges = Iterable[Sequence[str]]
"""Pairs `(better, worse)`."""


def to_edges(relation: Relations, methods: Sequence[str]) -> list[list[str]]:
    return [[methods[above], methods[below]] for above, below in np.argwhere(relation).tolist()]


def from_edges(edges: Edges, methods: Sequence[str]) -> Relations:
    """The least partial order that has these edges."""
    relation = np.zeros((len(methods), len(methods)), bool)
    for edge in edges:
        if isinstance(edge, str) or len(edge) != 2:
            raise InputError(f"An edge is a pair of methods, better first, not {quote(edge)}.")
        better, worse = (position(name, methods, "method") for name in edge)
        relation[better, worse] = True
    relation = transitive_closure(relation)
    if cycle := [methods[at] for at in np.flatnonzero(relation.diagonal())]:
        raise InputError(f"An order cannot have a cycle, and this one does: {listing(cycle)}.")
    return relation
