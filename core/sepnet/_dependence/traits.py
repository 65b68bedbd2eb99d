"""`Traits`: what rows are compared by."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Floats

NO_NAME = np.uint64(0)

_WORD = re.compile(r"\w+")
_THUMBNAIL_SIDE = 16


@dataclass(frozen=True)
class Traits:
    """Each column holds one value for each row."""

    rows: int
    numbers: Sequence[Array] = ()
    """With NaN for no value."""
    categories: Sequence[Array] = ()
    """As codes."""
    texts: Sequence[Sequence[str]] = ()
    pictures: Sequence[Array] = ()
    """As `[rows, values]`."""
    names: Array | None = None
    """A hash of the name of each row's entity, or `NO_NAME`."""

    @property
    def cells(self) -> list[Array]:
        return [*self.numbers, *self.categories]


def words_of(text: str) -> list[str]:
    """Without case and punctuation, which tell no copy from its original."""
    return _WORD.findall(text.casefold())


def text_hashes(texts: Sequence[str]) -> Array:
    return content_hashes([" ".join(words_of(each)).encode() or each.encode() for each in texts])


def picture_hashes(pictures: Array) -> Array:
    return content_hashes([each.tobytes() for each in pictures])


def content_hashes(contents: Sequence[bytes]) -> Array:
    digests = b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in contents)
    return np.frombuffer(digests, "<u8")


def codes_of(values: Array) -> Array:
    """A number from 0 for each distinct value, in the values' order. NaN is one value."""
    return np.unique(values, return_inverse=True)[1]


def sharing(values: Array) -> Array:
    """For each row, how many rows have its value."""
    codes = codes_of(values)
    return np.bincount(codes)[codes]


def next_with(keys: Array, rng: np.random.Generator) -> Array:
    """For each row, another with its key, or itself if there is none."""
    order = np.lexsort((rng.random(len(keys)), keys))
    ordered = keys[order]
    following = np.arange(1, len(keys) + 1)
    is_last = following == np.searchsorted(ordered, ordered, "right")
    following[is_last] = np.searchsorted(ordered, ordered[is_last])
    return np.asarray(order[following][np.argsort(order)])


def pairs_within(keys: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows that share their key, and for each another with that key."""
    partners = next_with(keys, rng)
    (rows,) = (partners != np.arange(len(keys))).nonzero()
    return rows, partners[rows]


def bits_of(values: Array) -> Array:
    """Each number as 64 bits, which are the same for every NaN, and for both zeros."""
    return np.asarray(np.nan_to_num(values.astype("<f8") + 0.0, nan=-1e300)).view("<u8")


def thumbnails(pixels: Array) -> Floats:
    """From `[rows, height, width, channels]` to the means of a few patches, in each channel."""
    for axis in (1, 2):
        size = pixels.shape[axis]
        starts = np.unique(np.arange(_THUMBNAIL_SIDE) * size // _THUMBNAIL_SIDE)
        sums = np.add.reduceat(pixels, starts, axis, np.float32).swapaxes(axis, -1)
        pixels = (sums / np.diff([*starts, size]).astype(np.float32)).swapaxes(axis, -1)
    return pixels.reshape(len(pixels), -1)
