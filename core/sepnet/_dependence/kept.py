"""Entities without a name, found by the values that they keep exactly, such as height and region.

Rows that share a number are compared with rows that have the next number. If they agree in other
columns more often than those do, the number and those columns are the key of an entity. Two
entities may share a key. That costs a little confidence, whereas cutting one in two would void it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .agreement import Outcomes, agreement
from .keys import Key, as_key
from .traits import Traits, codes_of, sharing

_MAX_NUMBERS = 12
_MAX_COLUMNS = 64
_MIN_VALUES = 15
_HEAP_SHARE = 0.1
_FLOAT32 = 2e-7  # its relative error
_FEW_GAPS = 0.01  # of the rows
_MAX_PAIRS = 100_000
_SURE = 5  # standard errors
_STRAYING = 0.1  # of an entity's pairs, which differ in a column that it does not keep

_MIN_AGREEMENT = 0.1
_MIN_AGREEMENT_ALONE = 0.25  # a survey's weight, which follows from sex and age, reaches 0.1
_TIMES_CHANCE = 5  # as common as this, twins need not agree in their labels
_MANY_ROWS = 0.3
_HEAPED = 2
_AGREEMENT_OF_TRUE_TWINS = 0.45, 1.3


class _Pairs(NamedTuple):
    """`[columns, pairs]`: whether a row agrees with its partner, and with its control."""

    with_partner: Array
    with_control: Array

    def counts(self, columns: Sequence[int]) -> tuple[int, int]:
        """How many partners agree in all these columns, and how many controls."""
        partners, controls = (int(each[columns].all(axis=0).sum()) for each in self)
        return partners, controls


def kept_keys(traits: Traits, outcomes: Outcomes) -> Iterator[Array]:
    """For each set of columns that entities keep, a key for each row."""
    columns = traits.cells
    finest = sorted(range(len(columns)), key=lambda at: -len(np.unique(columns[at])))[:_MAX_COLUMNS]
    telling = {at: _is_telling(columns[at]) for at in finest if at < len(traits.numbers)}
    numbers = [at for at, rows in telling.items() if _repeats(columns[at][rows])]
    # A column with gaps would cut an entity at each of them, so it is the second choice.
    whole = [at for at in finest if np.isnan(columns[at]).mean() <= _FEW_GAPS]
    for at in numbers[:_MAX_NUMBERS]:
        for choice in dict.fromkeys(map(tuple, (whole, finest))):
            others = [columns[other] for other in choice if other != at]
            if (keys := _keys_with(columns[at], telling[at], others, outcomes)) is not None:
                yield keys
                break


def _keys_with(
    number: Array, is_telling: Array, others: Sequence[Array], outcomes: Outcomes
) -> Array | None:
    """From the number and those other columns that go with it, if together they name entities."""
    pairs = _compare(number, is_telling, others)
    kept = _kept_columns(pairs)
    cells = _in_order([*(others[each] for each in kept), number])
    key = as_key(np.where(is_telling, cells, np.nan))
    if not (key and _names_entities(key, pairs, kept, outcomes)):
        return None
    # An entity whose number is a round one still keeps it.
    is_small = sharing(cells) <= sharing(key.keys).max()
    return np.where(is_small & ~np.isnan(number), cells, -1 - np.arange(len(number)))


def _repeats(values: Array) -> bool:
    return _MIN_VALUES <= len(np.unique(values)) < len(values)


def _is_telling(number: Array) -> Array:
    """Which rows have a value that strangers do not flock to, as they do to 0, 40 or 5,000."""
    is_heap = sharing(number) > _HEAP_SHARE * len(number)
    return np.asarray(np.isfinite(number) & ~is_heap & ~_is_round(number))


def _is_round(number: Array) -> Array:
    """Which values have fewer significant digits than most of the column's."""
    values, at = np.unique(np.nan_to_num(number, posinf=0, neginf=0), return_inverse=True)
    is_round = values == 0
    for unit in 10.0 ** np.arange(-6, 7):
        units = values.clip(-1e30, 1e30) / unit
        is_multiple = np.isclose(units, units.round(), rtol=_FLOAT32, atol=0)
        if is_multiple.mean() < 0.5:
            is_round = is_multiple
            break
    return np.asarray(is_round[at])


def _compare(number: Array, is_telling: Array, others: Sequence[Array]) -> _Pairs:
    """Each row with some partners that share its number, and as many controls with the next."""
    rng = np.random.default_rng(0)
    telling = rng.permutation(np.flatnonzero(is_telling))
    order = telling[np.argsort(number[telling], kind="stable")]
    codes = codes_of(number[order])
    sizes = np.bincount(codes)
    starts = sizes.cumsum() - sizes
    steps = np.arange(1, min(sizes.max(), 2 + _MAX_PAIRS // len(order)))
    # Around in a circle, and no more than half way, so that no pair comes twice.
    at, step = np.nonzero(2 * steps <= sizes[codes, None])
    own = codes[at]
    partners = starts[own] + (at - starts[own] + steps[step]) % sizes[own]
    is_first = (2 * steps[step] < sizes[own]) | (at < partners)
    beside = np.abs(own + rng.choice([-1, 1], len(at)))
    beside[beside == len(sizes)] -= 2
    controls = starts[beside] + rng.integers(sizes[beside])
    rows, *compared = (order[each[is_first][:_MAX_PAIRS]] for each in (at, partners, controls))
    agrees = ([_agree(column, number, rows, each) for column in others] for each in compared)
    return _Pairs(*(np.reshape(each, (len(others), len(rows))).astype(bool) for each in agrees))


def _agree(column: Array, number: Array, rows: Array, others: Array) -> Array:
    """A number that stands in two columns, as an unchanged balance does, counts only once."""
    return np.asarray((column[rows] == column[others]) & (column[rows] != number[rows]))


def _excess(partners: Array | int, controls: Array | int) -> Array:
    """In standard errors."""
    return np.asarray((partners - controls) / np.sqrt(partners + controls + 1))


def _kept_columns(pairs: _Pairs) -> list[int]:
    """Those in all of which partners most surely agree beyond chance. None, if they do not."""
    kept: list[int] = []
    best = 0.0
    among = pairs
    while len(pairs.with_partner):
        excesses = _excess(*(each.sum(axis=1) for each in among))
        if excesses.max() <= best:
            break
        kept.append(int(excesses.argmax()))
        best = excesses.max()
        among = _Pairs(*(each[:, each[kept[-1]]] for each in among))
    if best < _SURE:
        return []
    # A column that an entity keeps only in most of its rows would cut it.
    for column in [*kept]:
        rest = [each for each in kept if each != column]
        agreeing = np.array(pairs.counts(kept))
        straying = pairs.counts(rest) - agreeing
        if rest and _excess(*straying) > 3 and np.ptp(straying) > _STRAYING * np.ptp(agreeing):
            kept = rest
    return kept


def _in_order(columns: Sequence[Array]) -> Array:
    """A code for each distinct row, such that neighbouring codes differ in the last column."""
    codes = np.zeros(len(columns[0]), int)
    for column in map(codes_of, columns):
        codes = codes_of(codes * (column.max() + 1) + column)
    return codes.astype(np.float64)


def _names_entities(key: Key, pairs: _Pairs, kept: Sequence[int], outcomes: Outcomes) -> bool:
    partners, controls = pairs.counts(kept)
    found = agreement(outcomes, *key.pairs)
    sizes = sharing(key.keys)
    if not kept:
        return key.is_fine and found >= _MIN_AGREEMENT_ALONE
    if partners >= _TIMES_CHANCE * controls:
        is_common = bool((sizes > 1).mean() >= _MANY_ROWS)
        if not key.has_many_values:  # as an ordinary category has
            return found >= _MIN_AGREEMENT_ALONE
        return found >= _MIN_AGREEMENT or is_common
    # Most twins may then be by chance, and only the rest can explain why labels agree.
    least, most = _AGREEMENT_OF_TRUE_TWINS
    is_explained = least <= found / (1 - controls / partners) <= most
    is_even = bool(sizes.mean() <= _HEAPED * key.typical_rows)
    return key.is_fine and is_even and is_explained and found >= _MIN_AGREEMENT
