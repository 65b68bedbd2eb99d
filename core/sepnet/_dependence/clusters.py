"""From rows to their clusters."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._arrays import Array
from .agreement import Outcomes, agreement
from .copies import exact_copies
from .graph import components
from .kept import kept_keys
from .near_copies import near_copies
from .redundancy import without_redundant
from .traits import Traits, bits_of, next_with, pairs_within, sharing

_MAX_SHARE = 0.3
_MAX_GROWTH = 4
_KEPT = 0.9  # of a cluster's pairs of rows, which agree in a column that it keeps
_FAR_LESS = 0.35


def find_clusters(traits: Traits, outcomes: Outcomes, entities: Array | None = None) -> Array:
    """For each row, the first row of its cluster: those of its entity, and those that are alike."""
    rows = traits.rows
    traits = without_redundant(traits)
    clusters = merged(rows, [] if entities is None else [entities])
    with_copies = merged(rows, [clusters, exact_copies(traits)])
    # One stock phrase can chain most entities together, and makes none of them a copy.
    if sharing(with_copies).max() <= max(_MAX_SHARE * rows, sharing(clusters).max()):
        clusters = with_copies
    for keys in kept_keys(traits, outcomes):
        clusters = _widened(clusters, keys)
    for keys in near_copies(traits, outcomes):
        if not _joins_strangers(keys, clusters, outcomes):
            clusters = _widened(clusters, keys)
    return clusters


def _widened(clusters: Array, keys: Array) -> Array:
    """Each search links a few strangers. If two together chain them, the first one stands."""
    wider = merged(len(keys), [clusters, keys])
    is_chain = sharing(wider).mean() > _MAX_GROWTH * (sharing(clusters) + sharing(keys)).mean()
    return clusters if is_chain else wider


def _joins_strangers(keys: Array, clusters: Array, outcomes: Outcomes) -> bool:
    """Whether the rows that the keys would newly join agree less than those joined already."""
    rng = np.random.default_rng(0)
    partners, strangers = next_with(clusters, rng), next_with(keys, rng)
    rows = np.arange(len(keys))
    rows = rows[(partners != rows) & (clusters[strangers] != clusters)]
    return agreement(outcomes, rows, partners[rows], strangers[rows]) >= _FAR_LESS


def merged(rows: int, keys: Iterable[Array]) -> Array:
    """For each row, the first row that any chain of shared keys leads to."""
    firsts = [np.arange(rows)]
    for each in keys:
        _, first, codes = np.unique(each, return_index=True, return_inverse=True)
        firsts.append(first[codes])
    return components(rows, np.tile(firsts[0], len(firsts)), np.concatenate(firsts))


def kept_within(clusters: Array, columns: Sequence[Array]) -> list[int]:
    """The positions of the columns that are constant within a cluster."""
    rows, partners = pairs_within(clusters, np.random.default_rng(0))
    if not len(rows):
        return []
    cells = enumerate(map(bits_of, columns))
    return [at for at, cell in cells if (cell[rows] == cell[partners]).mean() >= _KEPT]


def count_shared(clusters: Array) -> tuple[int, int]:
    """How many rows share their cluster with another, and how many such clusters there are."""
    sizes = np.bincount(clusters)
    return int(sizes[sizes > 1].sum()), int(np.count_nonzero(sizes > 1))
