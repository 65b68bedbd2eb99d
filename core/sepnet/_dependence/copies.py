"""Rows that are the same in every input, and not by chance."""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array
from .phrases import phrase_chances
from .traits import Traits, codes_of, picture_hashes, sharing, text_hashes

_FEW_DISTINCT = 30
_RARELY = 0.05  # twins that a row would have if the columns were independent
_BEYOND_CHANCE = 5
_COLUMNS_TRIED = 3
_COMMON_SHARE = 0.02
_COMMON_ROWS = 25


def exact_copies(traits: Traits) -> Array:
    """A key for each row, which it shares with its copies.

    In a table of few distinct values, rows agree by chance. They then also agree, more often, in
    all columns but one, and copies do not.
    """
    rows = traits.rows
    apart = np.arange(rows)
    cells = [codes_of(each) for each in traits.cells]
    whole = [
        codes_of(each)
        for each in (*map(text_hashes, traits.texts), *map(picture_hashes, traits.pictures))
    ]
    patterns = _patterns([*cells, *whole], rows)
    if not _FEW_DISTINCT <= patterns.max() + 1 < rows:
        return apart

    chance = np.full(rows, float(rows))
    for column in cells:
        chance *= sharing(column) / rows
    likelihoods = [*map(phrase_chances, traits.texts), *(np.zeros(rows) for _ in traits.pictures)]
    for column, likelihood in zip(whole, likelihoods, strict=True):
        twins = sharing(column)
        is_stock = twins > max(_COMMON_ROWS, _COMMON_SHARE * rows)  # as a blank image is
        chance *= np.where(is_stock, twins / rows, likelihood)
    is_rare = chance < _RARELY
    is_copy = is_rare & (sharing(patterns) > 1)
    by_chance = max(chance[is_rare].sum(), _twins_by_chance(cells, whole, patterns, is_rare))
    return np.where(is_copy & (is_copy.sum() > _BEYOND_CHANCE * by_chance), rows + patterns, apart)


def _twins_by_chance(
    cells: Sequence[Array], whole: Sequence[Array], patterns: Array, among: Array
) -> float:
    """How many of these rows would have a twin, going by those that differ in one column."""
    rows = len(patterns)
    most_varied = np.argsort([sharing(each).mean() for each in cells])[:_COLUMNS_TRIED]
    estimates = [0.0]
    for at in most_varied.tolist():
        others = _patterns([*cells[:at], *cells[at + 1 :], *whole], rows)
        alike = sharing(cells[at])
        odds = alike / np.maximum(rows - alike, 1)
        twins = (sharing(others) - sharing(patterns)) * odds
        estimates.append(float(np.minimum(twins, 1)[among].sum()))
    return max(estimates)


def _patterns(columns: Sequence[Array], rows: int) -> Array:
    """A code for each distinct row."""
    return codes_of(row_hashes(columns, rows))


def row_hashes(columns: Sequence[Array], rows: int) -> Array:
    """Each row's whole numbers, mixed into 64 bits. Bundles store these, so they cannot change."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        hashes = (hashes ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        hashes ^= hashes >> np.uint64(32)
    return hashes
