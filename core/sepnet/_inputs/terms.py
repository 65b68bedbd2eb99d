"""A row's texts as the words that reasons can name, and the same texts without some of them."""

import math
import re
from collections.abc import Sequence

from .._arrays import Array

MAX_TERMS = 64

_WORD = re.compile(r"\s*\S+\s*")
_PUNCTUATION = re.compile(r"^\W+|\W+$")


class Terms:
    """Each distinct word of a cell is a term. Where those are too many, runs of words are."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._pieces = [_WORD.findall(cell) for cell in cells]
        self._number()
        if len(self.found) > MAX_TERMS:
            run = math.ceil(sum(map(len, self._pieces)) / max(1, MAX_TERMS - len(cells)))
            self._pieces = [
                ["".join(words[at : at + run]) for at in range(0, len(words), run)]
                for words in self._pieces
            ]
            self._number()

    def texts_with(self, is_kept: Array) -> list[str]:
        """The cells, with only the terms that are kept."""
        return [
            "".join(piece for piece, term in zip(*cell, strict=True) if is_kept[term]).rstrip()
            for cell in zip(self._pieces, self._terms, strict=True)
        ]

    def _number(self) -> None:
        numbers: dict[tuple[int, str], int] = {}
        self.found: list[tuple[int, str]] = []
        """For each term: its cell, and its first spelling."""
        self._terms: list[list[int]] = [[] for _ in self._pieces]
        for cell, pieces in enumerate(self._pieces):
            for piece in pieces:
                bare = _PUNCTUATION.sub("", piece) or piece.strip()
                if (key := (cell, bare.casefold())) not in numbers:
                    numbers[key] = len(self.found)
                    self.found.append((cell, bare))
                self._terms[cell].append(numbers[key])
