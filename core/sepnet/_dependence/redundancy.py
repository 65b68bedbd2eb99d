"""Columns that follow from others. Rows that agree in them as well are no more alike for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .keys import as_key
from .traits import Traits, codes_of

_MAX_ROWS = 2_000
_MAX_COLUMNS = 64
_KNOWN = 0.9  # of the rows
_ROWS_PER_COLUMN = 10  # for a fit to mean something
_FITS = 3
_MOST = 0.7  # of the rows
_UNEXPLAINED = 0.1  # of a derived number's spread
_MIN_PAIRS = 50
_DETERMINED = 0.98  # of the pairs


def without_redundant(traits: Traits) -> Traits:
    """Less any sum, product or ratio of other numbers, and whatever a category determines."""
    sample = np.random.default_rng(0).permutation(traits.rows)[:_MAX_ROWS]
    numbers = [*traits.numbers]
    categories: list[Array] = []
    for column in sorted(traits.categories, key=lambda each: -len(np.unique(each))):
        if not any(_determines(finer[sample], column[sample]) for finer in categories):
            categories.append(column)
    for column in categories:
        # The numbers that go with a fine code may be what shows it to name an entity.
        if not ((key := as_key(column)) and key.is_fine):
            numbers = [each for each in numbers if not _determines(column[sample], each[sample])]
    derived = _derived([each[sample] for each in numbers])
    numbers = [each for at, each in enumerate(numbers) if at not in derived]
    return replace(traits, numbers=numbers, categories=categories)


def _determines(category: Array, column: Array) -> bool:
    order = np.argsort(category, kind="stable")
    is_pair = np.diff(category[order]) == 0
    codes = codes_of(column)
    differs = np.diff(codes[order])[is_pair] != 0
    by_chance = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
    return len(differs) >= _MIN_PAIRS and bool(differs.mean() <= (1 - _DETERMINED) * by_chance)


def _derived(numbers: Sequence[Array]) -> set[int]:
    """The positions of those that are linear in the others, as they stand or in logarithms."""
    # A derived number is finer than its sources, so it is the first to go.
    finest = sorted(range(len(numbers)), key=lambda at: -len(np.unique(numbers[at])))[:_MAX_COLUMNS]
    values = {at: numbers[at].astype(np.float64).clip(-1e100, 1e100) for at in finest}
    with np.errstate(all="ignore"):
        logarithms = {at: np.log(each) for at, each in values.items()}
    derived: set[int] = set()
    for scaled in (values, logarithms):
        usable = {at: each for at, each in scaled.items() if np.isfinite(each).mean() >= _KNOWN}
        for at, column in usable.items():
            others = [each for other, each in usable.items() if other not in (at, *derived)]
            if others and _is_linear_in(column, others):
                derived.add(at)
    return derived


def _is_linear_in(column: Array, others: Sequence[Array]) -> bool:
    """In most rows, by least trimmed squares: a formula has its exceptions."""
    matrix = np.column_stack([column, *others])
    matrix = matrix[np.isfinite(matrix).all(axis=1)]
    if len(matrix) < _ROWS_PER_COLUMN * matrix.shape[1]:
        return False
    matrix -= np.median(matrix, axis=0)
    matrix /= np.abs(matrix).mean(axis=0).clip(min=1e-100)
    target, inputs = matrix[:, 0], np.column_stack([matrix[:, 1:], np.ones(len(matrix))])
    misses = np.abs(matrix).max(axis=1)  # so that the first fit leaves out the wild rows
    for _ in range(_FITS):
        fitted = misses <= np.quantile(misses, _MOST)
        own = inputs[fitted]
        slopes = np.linalg.lstsq(own.T @ own, own.T @ target[fitted], rcond=None)[0]
        misses = np.abs(target - inputs @ slopes)
    return bool(np.quantile(misses, _MOST) < _UNEXPLAINED * np.quantile(np.abs(target), _MOST))
