"""Rows as points, so that those which are alike are near."""

import zlib
from collections.abc import Sequence
from itertools import chain

import numpy as np

from .._arrays import Array
from .traits import Traits, codes_of, sharing, words_of

_CATEGORY_WIDTH = 8
_TEXT_WIDTH = 256
_MAX_WORDS = 1_000
_MAX_COLUMNS = 128


def column_points(traits: Traits, rng: np.random.Generator) -> list[Array]:
    """`[rows, width]` for each column that varies, scaled to a variance of 1."""
    columns = [*map(_of_numbers, traits.numbers), *(_of_codes(c, rng) for c in traits.categories)]
    centred = (each - each.mean(axis=0) for each in columns)
    varying = [(each / s).astype(np.float32) for each in centred if (s := _deviation(each)) > 0]
    # So many columns tell any rows apart, and more would only take longer.
    return varying[:: 1 + len(varying) // _MAX_COLUMNS]


def text_points(texts: Sequence[str]) -> Array:
    """Each text's words, weighted by their rarity and hashed, at a length of 1."""
    words = [{*words_of(each)[:_MAX_WORDS]} for each in texts]
    hashes = np.array([zlib.crc32(each.encode()) for each in chain.from_iterable(words)], np.int64)
    rows = np.repeat(np.arange(len(texts)), [*map(len, words)])
    # Capped, or the one word that a near-copy adds would outweigh the rest.
    rarity = np.log(np.minimum(len(texts) / sharing(hashes), 50))
    points = np.zeros((len(texts), _TEXT_WIDTH), np.float32)
    np.add.at(points, (rows, hashes % _TEXT_WIDTH), np.where(hashes >> 31, rarity, -rarity))
    return _at_unit_length(points)


def picture_points(pictures: Array) -> Array:
    """Without each picture's brightness and contrast."""
    return _at_unit_length((pictures - pictures.mean(axis=1, keepdims=True)).astype(np.float32))


def _at_unit_length(points: Array) -> Array:
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-6))


def _of_numbers(values: Array) -> Array:
    known = values[np.isfinite(values)].astype(np.float64)
    if not len(known):
        return np.zeros((len(values), 1))
    low, middle, high = np.quantile(known, [0.005, 0.5, 0.995], method="lower")
    spread = high / 2 - low / 2 or 1
    kept = np.nan_to_num(values.astype(np.float64), nan=middle).clip(low, high)
    return np.asarray(kept / spread - middle / spread)[:, None]


def _of_codes(values: Array, rng: np.random.Generator) -> Array:
    """Any two categories are about equally far apart."""
    codes = codes_of(values)
    count = codes.max() + 1
    if count <= _CATEGORY_WIDTH:
        return np.eye(count, dtype=np.float32)[codes]
    return _at_unit_length(rng.standard_normal((count, _CATEGORY_WIDTH), np.float32))[codes]


def _deviation(centred: Array) -> float:
    return float(np.sqrt((centred**2).sum(axis=1).mean()))
