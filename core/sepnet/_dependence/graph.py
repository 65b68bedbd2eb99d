"""The connected components of a graph."""

import numpy as np

from .._arrays import Array


def components(nodes: int, starts: Array, ends: Array) -> Array:
    """For each node, the lowest node that links lead to from it."""
    roots = np.arange(nodes)
    while (apart := roots[starts] != roots[ends]).any():
        starts, ends = starts[apart], ends[apart]
        low, high = np.sort([roots[starts], roots[ends]], axis=0)
        np.minimum.at(roots, high, low)
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots
