"""A text as the hashes of its words, pairs of words and runs of characters.

The runs of characters serve languages that are written without spaces, and misspelt words. Bundles
and frozen models depend on these very numbers: docs/ngram_ids.py is the recipe in plain Python.
"""

import re
import unicodedata
from itertools import pairwise
from zlib import crc32

import numpy as np

from .._arrays import Array

BUCKETS = 2**20
_LONGEST_RUN = 4
_MULTIPLIER = np.uint32(2_654_435_761)  # Knuth's, whose products mix into the high bits
_SHIFT = np.uint32(12)  # keeps the 20 high bits of 32
_WORD = re.compile(r"\w+")


def ngram_ids(text: str) -> Array:
    """Distinct and rising. An empty text has none."""
    parts = unicodedata.normalize("NFKC", text).casefold().split()
    if not parts:
        return np.empty(0, np.int32)
    spaced = f" {' '.join(parts)} "
    words = [crc32(word.encode()) for word in _WORD.findall(spaced)]
    pairs = [(31 * first + second) % 2**32 for first, second in pairwise(words)]
    characters = np.frombuffer(spaced.encode("utf-32-le"), np.uint32)
    runs = [characters * _MULTIPLIER]
    for length in range(1, _LONGEST_RUN):
        runs.append((runs[-1][:-1] + characters[length:]) * _MULTIPLIER)
    ids = np.concatenate([np.array(words + pairs, np.uint32), *runs]) >> _SHIFT
    ids.sort()
    is_new = np.ones(len(ids), bool)
    np.not_equal(ids[1:], ids[:-1], out=is_new[1:])
    return np.asarray(ids[is_new], np.int32)
