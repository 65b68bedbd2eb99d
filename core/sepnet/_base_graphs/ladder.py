"""`Ladder`: a full model and cheaper rungs below it, each of which scores the same things."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from .._arrays import Array, Tensors, in_chunks, row_count, take_rows
from .._inputs import IDS, MASK, PIXELS, TOKENS
from .._onnx import Builder, Session
from .._series import Series
from .._spec import Spec
from .text import score_series

POSITIONS = "positions"
LENGTHS = "lengths"
STATE = "state"
"""The input by which a rung goes on from the last one's work, which is that one's second output."""

_TOKENS_AT_ONCE = 384  # enough to use each weight many times, and few enough to stay in the cache


class Rung(Spec):
    """One graph of a ladder. Its first output is `[rows, scores]`."""

    name: str
    file: str
    work: float
    """What it adds to a row's work, as a share of what the full model alone takes."""
    probe_scores: list[list[float]]
    """What it gave for the encoder's made-up rows, on the processor that trained it."""


class Ladder(Spec):
    """Rungs in the order in which a row meets them. The last is the full model."""

    kind: str
    name: str
    """What a report of drift calls the input."""
    rungs: list[Rung]

    rows_at_once: ClassVar[int] = 256
    """How many rows' states to hold in memory."""

    @abstractmethod
    def feeds(self, rows: Tensors) -> Iterator[tuple[Tensors, Array]]:
        """A rung's inputs for some of the rows at a time, and each one's lines in a state."""

    @abstractmethod
    def frozen_feeds(self, op: Builder, tensors: Mapping[str, str], row: str) -> dict[str, str]:
        """`feeds` as ONNX nodes, for the one row at a position."""

    def series(self, scores: Array) -> list[Series]:
        """What is watched for drift of the first rung's scores."""
        return score_series(self.name, scores, f"{self.kind} score")

    def run(self, rung: Session, rows: Tensors) -> tuple[Array, Array | None]:
        """A rung's scores, and any state as an array for each row. No row affects another."""
        scores, states = [], []
        start = 0
        for feeds, lines in self.feeds(rows):
            if STATE in rung.inputs:
                feeds[STATE] = np.concatenate([*rows[STATE][start : start + len(lines)]])
            own, *state = rung.run(feeds)
            scores.append(own)
            if state:
                states += np.split(state[0], lines.cumsum()[:-1])
            start += len(lines)
        return np.concatenate(scores), np.fromiter(states, object, start) if states else None

    def run_all(self, rungs: Sequence[Session], tensors: Tensors) -> list[Array]:
        """Every rung's scores of every row."""
        found: list[list[Array]] = [[] for _ in rungs]
        for chunk in in_chunks(row_count(tensors), self.rows_at_once):
            rows = take_rows(tensors, chunk)
            for rung, parts in zip(rungs, found, strict=True):
                scores, state = self.run(rung, rows)
                parts.append(scores)
                rows |= {} if state is None else {STATE: state}
        return [*map(np.concatenate, found)]


class TextLadder(Ladder):
    """Its graphs take the tokens of several texts end to end, so that none is padded."""

    kind: str = "text"

    def feeds(self, rows: Tensors) -> Iterator[tuple[Tensors, Array]]:
        texts = [each if len(each) else np.zeros(1, np.int64) for each in rows[TOKENS]]
        lengths = np.array([*map(len, texts)])
        ends = lengths.cumsum()
        chunks = (ends - 1) // (ends[-1] / np.ceil(ends[-1] / _TOKENS_AT_ONCE))
        for chunk in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(chunks)) + 1):
            own = lengths[chunk]
            ids = np.concatenate(texts[chunk[0] : chunk[-1] + 1])
            positions = np.arange(len(ids)) - np.repeat(own.cumsum() - own, own)
            yield {IDS: ids, POSITIONS: positions, LENGTHS: own}, own

    def frozen_feeds(self, op: Builder, tensors: Mapping[str, str], row: str) -> dict[str, str]:
        length = op("Max", op("ReduceSum", op("Gather", tensors[MASK], row)), 1)
        return {
            IDS: op("Slice", op("Gather", tensors[IDS], row), [0], length),
            POSITIONS: op("Range", 0, op("Squeeze", length), 1),
            LENGTHS: length,
        }


class ImageLadder(Ladder):
    """Its graphs take one image at a time, which is large enough to keep a core busy."""

    kind: str = "image"

    def feeds(self, rows: Tensors) -> Iterator[tuple[Tensors, Array]]:
        for row in range(row_count(rows)):
            yield take_rows({PIXELS: rows[PIXELS]}, slice(row, row + 1)), np.ones(1, int)

    def frozen_feeds(self, op: Builder, tensors: Mapping[str, str], row: str) -> dict[str, str]:
        return {PIXELS: op("Unsqueeze", op("Gather", tensors[PIXELS], row), [0])}
