"""From rows to their clusters."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from .._arrays import Array
from .agreement import Outcomes, agreement
from .copies import exact_copies, row_hashes
from .graph import components
from .keys import as_key
from .near_copies import near_copies
from .traits import Traits, codes_of

_MAX_SHARE = 0.3
_MIN_AGREEMENT = 0.25  # a survey's weight, which follows from sex and age, reaches 0.1


def find_clusters(traits: Traits, outcomes: Outcomes, entities: Array | None = None) -> Array:
    """For each row, the first row of its cluster: those of its entity, and those that are alike."""
    rows = traits.rows
    near = [*near_copies(traits, outcomes)] or [*islice(_kept_numbers(traits, outcomes), 1)]
    clusters = merged(rows, [] if entities is None else [entities])
    for keys in (exact_copies(traits), *near):
        wider = merged(rows, [clusters, keys])
        # One stock phrase can chain most entities together, and makes none of them a copy.
        if np.bincount(wider).max() <= max(_MAX_SHARE * rows, np.bincount(clusters).max()):
            clusters = wider
    return clusters


def _kept_numbers(traits: Traits, outcomes: Outcomes) -> Iterator[Array]:
    """A fine number that an entity keeps, such as its income, names it, with the rest it keeps."""
    for at, column in enumerate(traits.numbers):
        key = as_key(column)
        if key and key.is_fine and agreement(outcomes, *key.pairs) >= _MIN_AGREEMENT:
            kept = key.kept([*traits.numbers[:at], *traits.numbers[at + 1 :], *traits.categories])
            yield row_hashes([key.keys, *map(codes_of, kept)], traits.rows)


def merged(rows: int, keys: Iterable[Array]) -> Array:
    """For each row, the first row that any chain of shared keys leads to."""
    firsts = [np.arange(rows)]
    for each in keys:
        _, first, codes = np.unique(each, return_index=True, return_inverse=True)
        firsts.append(first[codes])
    return components(rows, np.tile(firsts[0], len(firsts)), np.concatenate(firsts))


def count_shared(clusters: Array) -> tuple[int, int]:
    """How many rows share their cluster with another, and how many such clusters there are."""
    sizes = np.bincount(clusters)
    return int(sizes[sizes > 1].sum()), int(np.count_nonzero(sizes > 1))
