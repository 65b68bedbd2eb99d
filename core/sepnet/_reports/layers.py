"""Where the nodes and edges of a Hasse diagram go: Sugiyama's layered layout.

An edge that spans several layers gets a waypoint in each, so that it passes no box.
"""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from sepnet._arrays import Floats
from sepnet._ranking.posets import Relations, covers

_SWEEPS = 12
_WAYPOINT_WIDTH = 0.3


class Layout(NamedTuple):
    places: Floats
    """`[nodes, 2]`: across, in widths of a box and its margin, and the layer from the top.

    The methods come first, then the waypoints.
    """
    paths: list[list[int]]
    """The nodes along each edge, downwards."""


def lay_out(relation: Relations) -> Layout:
    methods = len(relation)
    layer = [0] * methods
    for node in relation.sum(axis=0).argsort():  # whatever is above a node has fewer above it
        layer[node] = max((layer[at] + 1 for at in np.flatnonzero(relation[:, node])), default=0)
    paths = []
    for above, below in np.argwhere(covers(relation)).tolist():
        passed = range(layer[above] + 1, layer[below])
        paths.append([above, *range(len(layer), len(layer) + len(passed)), below])
        layer += passed
    rows = [[node for node, at in enumerate(layer) if at == row] for row in range(max(layer) + 1)]
    widths = np.where(np.arange(len(layer)) < methods, 1, _WAYPOINT_WIDTH)
    links = [link for path in paths for link in pairwise(path)]
    return Layout(np.column_stack([_untangled(rows, widths, links), layer]), paths)


def _untangled(rows: list[list[int]], widths: Floats, links: list[tuple[int, int]]) -> Floats:
    """Sweep down and up, moving each node towards its neighbours in the layer just placed."""
    across = np.zeros(len(widths))
    parents: list[list[int]] = [[] for _ in widths]
    children: list[list[int]] = [[] for _ in widths]
    for above, below in links:
        parents[below].append(above)
        children[above].append(below)

    def crossings(across: Floats) -> int:
        return sum(
            (across[a] - across[b]) * (across[c] - across[d]) < 0
            for row in rows
            for a, b in combinations(row, 2)
            for c in children[a]
            for d in children[b]
        )

    attempts = []
    for sweep in range(_SWEEPS):
        neighbours = children if sweep % 2 else parents
        for row in rows[:: -1 if sweep % 2 else 1]:
            wanted = np.array([across[neighbours[node] or [node]].mean() for node in row])
            nodes = np.array(row)[np.lexsort([across[row], wanted])]
            ends = widths[nodes].cumsum()
            across[nodes] = ends - widths[nodes] / 2 - ends[-1] / 2
        attempts.append(across.copy())
    return min(attempts, key=crossings)
