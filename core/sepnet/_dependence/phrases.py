"""How likely a text is to be written twice by chance."""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array, Floats
from .traits import codes_of, words_of

_MAX_WORDS = 30
_EDGE = ""  # no word, so it can mark a text's start and end


def phrase_chances(texts: Sequence[str]) -> Floats:
    """Each text's probability, going by which word follows which in the texts that differ from it.

    It is high for a stock phrase or a short form with few choices, and 0 for most prose.
    """
    numbers: dict[str, int] = {_EDGE: 0}
    distinct: dict[tuple[int, ...], int] = {}
    rows = []
    for text in texts:
        words = (_EDGE, *words_of(text)[:_MAX_WORDS], _EDGE)
        coded = tuple(numbers.setdefault(word, len(numbers)) for word in words)
        rows.append(distinct.setdefault(coded, len(distinct)))
    owners = np.repeat(np.arange(len(distinct)), [len(each) - 1 for each in distinct])
    before = np.concatenate([each[:-1] for each in distinct])
    after = np.concatenate([each[1:] for each in distinct])
    weights = np.bincount(rows)[owners].astype(np.float64)

    def in_other_texts(keys: Array) -> Floats:
        codes = codes_of(keys)
        own = codes_of(codes * len(distinct) + owners)
        return np.asarray(np.bincount(codes, weights)[codes] - np.bincount(own, weights)[own])

    steps = in_other_texts(before * len(numbers) + after) / in_other_texts(before).clip(min=1)
    chances = np.ones(len(distinct))
    np.multiply.at(chances, owners, steps)
    return np.asarray(chances[rows])


def repeat_by_chance(texts: Sequence[str], among: Array | slice = slice(None)) -> bool:
    """Whether most of the texts `among` these are so likely that a twin is no sign of copying."""
    return bool(np.median(len(texts) * phrase_chances(texts)[among]) > 0.05)
