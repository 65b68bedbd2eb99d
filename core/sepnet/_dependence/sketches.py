"""Hashes of part of a row, which its edited copies and its entity's other rows have too.

An edited copy is recognised by all its columns but any two (one, in a large table), or by its
text's pairs of words. An entity's new row is recognised by the entity's name with the columns that
it keeps, or with one rare number among them; or by those columns alone, less one number. New rows
match by chance too, so a sketch that many would match is not used, and only an excess counts.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .agreement import Outcomes, agreement
from .clusters import kept_within
from .copies import row_hashes
from .traits import NO_NAME, Traits, bits_of, pairs_within, sharing, words_of

_BANDS = 3  # of columns, each of which one sketch leaves out
# Any two of seven bands are on one of these lines, so some sketch leaves out any two columns.
_FANO_PLANE = [{first, (first + 1) % 7, (first + 3) % 7} for first in range(7)]
_MAX_ROWS_FOR_PAIRS = 100_000  # each sketch adds about 2.5 bytes a row to the bundle
# How many pairs of words each sketch of a text has. Short texts share a few by chance.
_PAIRS_OF_WORDS = 4, 4, 4, 4, 8, 8, 8, 8
_MAX_WORDS = 200
_MAY_CHANGE = 4
_RARE = 0.04
_MIN_AGREEMENT = 0.1
_MAX_CHANCE = 0.05
_SPARSENESS = 500  # one guess in so many matches, which hides the true values among false ones
_UNKNOWN = np.uint64(0)


class Sketch(NamedTuple):
    """Which part of a row is hashed."""

    columns: Sequence[int] = ()
    """Positions among the numbers and then the categories."""
    has_name: bool = False
    """Whether the entity's name is part of it."""
    orders: Sequence[int] = ()
    """The seeds of random orders, in each of which the text's first pair of words is taken."""


class Sketched(NamedTuple):
    """A sketch of the rows that a model trained on."""

    sketch: Sketch
    hashes: Array
    """Their remainders after division by `modulus`."""
    modulus: int
    chance: float
    """How often a row of a new entity matches."""

    def matches(self, hashes: Array) -> Array:
        is_stored = np.isin(hashes % self.modulus, self.hashes)
        return np.asarray(is_stored & (hashes != _UNKNOWN))


def hashes_of(sketches: Sequence[Sketch], traits: Traits) -> Iterator[Array]:
    """For each sketch, a hash for each row."""
    cells = [*map(bits_of, traits.cells)]
    names = np.full(traits.rows, NO_NAME) if traits.names is None else traits.names
    pairs = _WordPairs.of(traits.texts[0]) if any(each.orders for each in sketches) else None
    for sketch in sketches:
        parts = [cells[at] for at in sketch.columns]
        is_known = np.ones(traits.rows, bool)
        if sketch.has_name:
            parts.append(names)
            is_known = names != NO_NAME
        if pairs:
            parts += map(pairs.first_in, sketch.orders)
        yield np.where(is_known, row_hashes(parts, traits.rows), _UNKNOWN)


def sketches_of(
    trained: Sequence[Traits], held_out: Traits, clusters: Array, outcomes: Outcomes
) -> list[Sketched]:
    """Those that seldom match a new row. `clusters` and `outcomes` are of the first part."""
    sketches = [*_of_entities(trained[0], clusters, outcomes), *_of_edited_rows(trained[0])]
    parts = zip(*(hashes_of(sketches, each) for each in trained), strict=True)
    # The split kept chance twins out of the held-out rows, so shuffled rows are tried too.
    new = [hashes_of(sketches, each) for each in (held_out, _shuffled(held_out))]
    found = []
    for sketch, own, *trials in zip(sketches, parts, *new, strict=True):
        hashes = np.setdiff1d(np.concatenate(own), [_UNKNOWN])
        modulus = min(_SPARSENESS * max(len(hashes), 1), 2**32)
        known = Sketched(sketch, np.unique(hashes % modulus).astype(np.uint32), modulus, 0)
        if sketch.has_name and len(sketch.columns) == 1 and _is_rare(trained[0], *sketch.columns):
            # Where the names are given out anew, so many rows match.
            trials += hashes_of([sketch], _shuffled(trained[0]))
        chance = max(float(known.matches(np.unique(each)).mean()) for each in trials)
        if chance <= _MAX_CHANCE:
            found.append(known._replace(chance=max(chance, 1 / _SPARSENESS)))
    return found


def _of_entities(traits: Traits, clusters: Array, outcomes: Outcomes) -> Iterator[Sketch]:
    """There are none if an entity's labels have nothing in common for a model to remember."""
    rng = np.random.default_rng(0)
    rows, partners = pairs_within(clusters, rng)
    if agreement(outcomes, rows, partners, rng.permutation(rows)) < _MIN_AGREEMENT:
        return
    kept = kept_within(clusters, traits.cells)
    # A kept column may change after all, as an age does.
    numbers = [at for at in kept if at < len(traits.numbers)][:_MAY_CHANGE]
    if traits.names is not None:
        yield Sketch(kept, has_name=True)
        # One number that few share is enough to show that the names were not given out anew.
        fine = [at for at in numbers if _is_rare(traits, at)]
        yield from (Sketch([at], has_name=True) for at in fine if [at] != kept)
    if kept:
        yield Sketch(kept)
    if len(kept) > 2:
        yield from (Sketch([at for at in kept if at != changed]) for changed in numbers)


def _is_rare(traits: Traits, column: int) -> bool:
    """Whether two rows seldom agree in the column."""
    return bool(sharing(traits.cells[column]).mean() <= _RARE * traits.rows)


def _of_edited_rows(traits: Traits) -> list[Sketch]:
    if traits.texts:
        seeds = count()
        return [Sketch(orders=[*islice(seeds, pairs)]) for pairs in _PAIRS_OF_WORDS]
    columns = range(len(traits.cells))
    subsets = {tuple(at for at in columns if at % _BANDS != band) for band in range(_BANDS)}
    if traits.rows <= _MAX_ROWS_FOR_PAIRS:
        subsets |= {tuple(at for at in columns if at % 7 not in line) for line in _FANO_PLANE}
    return [Sketch(each) for each in sorted(subsets) if 0 < len(each) < len(columns)]


def _shuffled(traits: Traits) -> Traits:
    shuffle = np.random.default_rng(0).permutation
    numbers, categories = ([*map(shuffle, each)] for each in (traits.numbers, traits.categories))
    return replace(traits, numbers=numbers, categories=categories)


class _WordPairs(NamedTuple):
    """A hash of each word with the next, for all the texts in turn."""

    hashes: Array
    starts: Array

    @staticmethod
    def of(texts: Sequence[str]) -> "_WordPairs":
        # Empty words give a shorter text its one pair.
        words = [words_of(each)[:_MAX_WORDS] for each in texts]
        words = [each + [""] * (2 - len(each)) for each in words]
        codes = np.array([zlib.crc32(each.encode()) for each in chain(*words)], np.uint64)
        ends = np.cumsum([*map(len, words)])
        firsts = np.delete(np.arange(len(codes)), ends - 1)
        hashes = row_hashes([codes[firsts], codes[firsts + 1]], len(firsts))
        return _WordPairs(hashes, np.array([0, *ends[:-1]]) - np.arange(len(texts)))

    def first_in(self, order: int) -> Array:
        """Each text's first pair in a random order, as in Broder's MinHash."""
        ranks = row_hashes([np.array([order]), self.hashes], len(self.hashes))
        return np.minimum.reduceat(ranks, self.starts)
