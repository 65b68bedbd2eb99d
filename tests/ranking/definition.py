"""The ufg depth as it is defined, with sets and fractions and no thought for speed."""

from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations, permutations
from math import prod

import numpy as np


@cache
def every_poset(methods):
    pairs = list(permutations(range(methods), 2))
    relations = (frozenset(s) for size in range(len(pairs)) for s in combinations(pairs, size))
    return [
        edges
        for edges in relations
        if all((a, d) in edges for a, b in edges for c, d in edges if b == c)
    ]


def closure(posets, methods):
    lower, upper = frozenset.intersection(*posets), frozenset.union(*posets)
    return {poset for poset in every_poset(methods) if lower <= poset <= upper}


def is_ufg(posets, methods):
    smaller = (closure(subset, methods) for subset in combinations(posets, len(posets) - 1))
    return bool(closure(posets, methods).difference(*smaller))


def depths(sample, methods):
    """The number of ufg sets, and the depth of every poset."""
    counts = Counter(sample)
    subsets = (s for size in range(2, len(counts) + 1) for s in combinations(counts, size))
    weighted = [
        (closure(subset, methods), prod(Fraction(counts[each], len(sample)) for each in subset))
        for subset in subsets
        if is_ufg(subset, methods)
    ]
    total = sum(weight for _, weight in weighted) or 1
    return len(weighted), [
        float(sum(weight for held, weight in weighted if poset in held) / total)
        for poset in every_poset(methods)
    ]


def as_relations(posets, methods):
    return np.array(
        [[[(a, b) in each for b in range(methods)] for a in range(methods)] for each in posets]
    )
