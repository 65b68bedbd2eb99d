"""The connected components of a graph."""

import numpy as np

from .._arrays import Array


def components(nodes: int, starts: Array, ends: Array) -> Array:
    """For each node, the lowest node that links lead to from it."""
    roots = np.arange(nodes, dtype=starts.dtype)
    while (apart := roots[starts] != roots[ends]).any():
        starts, ends = starts[apart], ends[apart]
        one, other = roots[starts], roots[ends]
        np.minimum.at(roots, np.maximum(one, other), np.minimum(one, other))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots
