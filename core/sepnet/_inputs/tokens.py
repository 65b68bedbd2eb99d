"""How a row's text cells become ids, and which of them are kept when there are too many.

Bundles and frozen models depend on these very ids: docs/ngram_ids.py is the recipe in plain Python.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import TypeVar

import numpy as np

from .._arrays import Array
from .._errors import require_extra
from .._spec import Spec
from .ngrams import BUCKETS, ngram_ids

TOKENIZER = "tokenizer.json"
MAX_CHARACTERS = 10_000

Cells = Sequence[str]
"""A row's text in each column, which may be empty."""
Reader = Callable[[Cells], tuple[Array, bool]]
"""A function from a row's texts to their ids, and to whether anything was left out."""

Part = TypeVar("Part", str, list[int])


class Tokens(Spec):
    """How a text becomes ids: by hashing, or by the tokenizer of a pretrained model."""

    model: str | None = None
    """The name of the pretrained model."""
    max_tokens: int | None = None
    """How many tokens it reads."""
    prompt: str = ""
    """What it expects before every text."""
    shares_limit: bool = False
    """Whether each cell gets a share of the limit, and ids of its own, from its column's position
    times `BUCKETS`. Up to format 3, the cells were joined, and only the start was kept."""

    def reader(self, files: dict[str, bytes]) -> Reader:
        read = _Pretrained(self, files[TOKENIZER]) if self.model else _hashed
        return partial(self._read_shortened, read)

    def _read_shortened(self, read: Reader, cells: Cells) -> tuple[Array, bool]:
        kept = self.kept(cells)
        ids, is_cut = read(kept)
        return ids, is_cut or kept != self._parts(cells)

    def kept(self, cells: Cells) -> list[str]:
        """The characters that are read of a row's texts."""
        return self.cut(self._parts(cells), MAX_CHARACTERS)

    def _parts(self, cells: Cells) -> list[str]:
        return [*cells] if self.shares_limit else [joined(cells)]

    def cut(self, parts: list[Part], limit: int) -> list[Part]:
        """What is kept of each cell's characters or tokens."""
        if not self.shares_limit:
            return [part[:limit] for part in parts]
        share = _share([*map(len, parts)], limit)
        end = share // 2
        return [
            part if len(part) <= share else part[: share - end] + part[len(part) - end :]
            for part in parts
        ]


def joined(cells: Cells) -> str:
    return "\n".join(filter(None, cells))


def _share(lengths: list[int], limit: int) -> int:
    """The most that one part may keep. What the short parts leave goes equally to the long ones."""
    left = limit
    for done, length in enumerate(sorted(lengths)):
        share = left // (len(lengths) - done)
        if length > share:
            return max(0, share)
        left -= length
    return limit


def _hashed(cells: Cells) -> tuple[Array, bool]:
    return np.concatenate([ngram_ids(cell) + n * BUCKETS for n, cell in enumerate(cells)]), False


class _Pretrained:
    """The `Reader` of a pretrained model."""

    def __init__(self, tokens: Tokens, content: bytes) -> None:
        require_extra("This model's pretrained tokenizer", "text", ["tokenizers"])
        from tokenizers import Tokenizer

        self._tokens = tokens
        self._tokenizer = Tokenizer.from_buffer(content)
        self._tokenizer.no_truncation()

    def __call__(self, cells: Cells) -> tuple[Array, bool]:
        prompt, limit = self._tokens.prompt, self._tokens.max_tokens
        assert limit is not None
        encoding = self._tokenizer.encode(prompt + joined(cells))
        ids = np.array(encoding.ids, np.int64)
        # A token belongs to the cell that it ends in. The prompt ends before the first, and so do
        # the tokenizer's own marks, such as [CLS] and [SEP], whose offsets are 0. These get -1.
        lengths = (len(cell) + 1 if cell else 0 for cell in cells[:-1])
        starts = [*accumulate(lengths, initial=len(prompt))]
        columns = np.searchsorted(starts, [end for _, end in encoding.offsets]) - 1
        ids += columns.clip(min=0) * BUCKETS
        if len(ids) <= limit:
            return ids, False
        fixed, *by_cell = (np.flatnonzero(columns == n).tolist() for n in range(-1, len(cells)))
        kept = self._tokens.cut(by_cell, limit - len(fixed))
        return ids[sorted(chain(fixed, *kept))], True
