"""Dividing one table's rows among training, validation and the held-out set."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

import numpy as np

from sepnet._arrays import Array
from sepnet._tables import Categories, NumberFormat, Table
from .._dataset import Schema


class Subset(StrEnum):
    TRAINING = "training"
    VALIDATION = "validation"
    HOLDOUT = "held-out"


_SHARES = {Subset.VALIDATION: 0.1, Subset.HOLDOUT: 0.15}
_MAX_HELD_OUT = 0.4
_DRAWS_FOR_RATE = 1_000  # to show an error of a few in a hundred
_DRAWS_FOR_GAP = 2_000  # to show a gap of 0.05
_MIN_DRAWS_TO_GAIN = 250  # with fewer, next to nothing can be shown however they are split


def shares_of(
    caps: Mapping[Subset, int], rows: int, *, keeps_model: bool, draws: int | None, has_gap: bool
) -> list[float]:
    """Each part's share of the rows. `draws` counts the independent ones, if bounds are likely."""
    shares = {**_SHARES}
    if keeps_model:  # a rule on it has few parameters, so rows are better spent on checking it
        shares[Subset.HOLDOUT] = _MAX_HELD_OUT
    elif draws and draws >= _MIN_DRAWS_TO_GAIN:
        needed = min((_DRAWS_FOR_GAP if has_gap else _DRAWS_FOR_RATE) / draws, _MAX_HELD_OUT)
        shares[Subset.HOLDOUT] = max(shares[Subset.HOLDOUT], needed)
    return [min(shares[part], cap / rows) for part, cap in caps.items()]


def split_clusters(
    clusters: Array, strata: Array, shares: Sequence[float], rng: np.random.Generator
) -> Array:
    """Each row's part, where a cluster goes whole, by the stratum of its first row."""
    firsts, inverse = np.unique(clusters, return_inverse=True)
    return split_stratified(strata[firsts], shares, rng)[inverse]


def split_stratified(strata: Array, shares: Sequence[float], rng: np.random.Generator) -> Array:
    """Each row's part: 0 for training, then 1, 2, ... for `shares`.

    Every stratum is shared out in proportion, and if it can spare them has a row in every part.
    """
    order = np.lexsort((rng.random(len(strata)), strata))
    parts = np.zeros(len(strata), dtype=int)
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        if len(rows) > len(shares):
            sizes = [max(1, round(share * len(rows))) for share in shares]
            parts[rows[: sum(sizes)]] = np.repeat(np.arange(1, len(shares) + 1), sizes)
    return parts


def split_in_order(keys: Array, shares: Sequence[float]) -> Array:
    """The lowest keys train, and the highest go to the last part. Equal keys stay together."""
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    middle = (counts.cumsum() - counts / 2) / len(keys)
    borders = 1 - np.cumsum(shares[::-1])[::-1]
    return np.asarray(np.searchsorted(borders, middle)[inverse])


def times(schema: Schema, table: Table, column: str) -> Array:
    name = table.find(column)
    expected = "a date or a number in every row, to split by"
    values = table.read(name, schema.formats.get(name) or NumberFormat()).values
    table.check(name, ~np.isnan(values), expected)
    return values


def shuffled_entities(schema: Schema, table: Table, column: str, rng: np.random.Generator) -> Array:
    """A random number for each row that those of one entity share, for an `EarlierConfig`."""
    name = table.find(column)
    known = list(schema.count(table, name).rows)
    codes = table.read(name, Categories(values=known, missing=schema.roles.missing[name])).values
    entities = np.where(codes >= 0, codes, len(known) + np.arange(len(table))).astype(int)
    return np.asarray(rng.permutation(len(known) + len(table))[entities])
