"""The commonest n-grams, weighted by inverse document frequency, as a vector of length 1."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from sepnet._arrays import Array
from sepnet._inputs import BUCKETS
from sepnet._onnx import Builder

_MAX_NGRAMS = 2**16 - 1
_MIN_TEXTS = 2  # so that no one text leaves a trace of its own in the bundle


class TfIdf:
    """A `Design`, from the distinct hashes of each text's n-grams. Each kept one has a slot."""

    def __init__(self, hashes: Sequence[Array]) -> None:
        buckets = np.concatenate(hashes)
        texts = np.bincount(buckets, minlength=BUCKETS)
        # What every text has tells none apart, and a fit to its rounding errors has no bound.
        texts[texts == len(hashes)] = 0
        kept = np.argsort(-texts, kind="stable")[: min(_MAX_NGRAMS, np.sum(texts >= _MIN_TEXTS))]
        self._slots = np.zeros(BUCKETS, np.uint16)  # slot 0 is for all that are not kept
        self._slots[kept] = np.arange(1, len(kept) + 1)
        self._idf = np.append(0, 1 + np.log(len(hashes) / texts[kept])).astype(np.float32)

        slots = self._slots[buckets]
        rows = np.repeat(np.arange(len(hashes), dtype=np.int32), [*map(len, hashes)])
        values = self._idf[slots]
        values /= np.sqrt(np.bincount(rows, values**2, len(hashes))).clip(min=1)[rows]
        self._transposed = _SparseMatrix(slots, rows, values, len(self._idf))
        self._matrix = _SparseMatrix(rows, slots, values, len(hashes))

    def times(self, weights: Tensor) -> Tensor:
        return self._matrix.times(weights)

    def transposed_times(self, values: Tensor) -> Tensor:
        return self._transposed.times(values)

    def slots(self, op: Builder, hashes: str, mask: str) -> str:
        return op("Mul", op.cast(op("Gather", self._slots, hashes), np.int64), mask)

    def nodes(self, op: Builder, slots: str, weights: Array) -> str:
        """`times`, for texts in which no slot but 0 is repeated."""
        idf = op("Gather", self._idf, slots)
        length = op("Max", op("ReduceL2", idf, [1]), np.float32(1))
        own = op.cast(op("Gather", weights.astype(np.float16), slots), np.float32)
        sums = op("Squeeze", op("MatMul", op("Unsqueeze", idf, [1]), own), [1])
        return op("Div", sums, length)


class _SparseMatrix:
    """On torch's `embedding_bag`, which is several times as fast as SciPy's product."""

    def __init__(self, rows: Array, columns: Array, values: Array, height: int) -> None:
        order = np.argsort(rows, kind="stable")
        self._columns = torch.from_numpy(columns[order].astype(np.int32))
        self._values = torch.from_numpy(values[order])
        self._starts = torch.from_numpy(np.searchsorted(rows[order], np.arange(height))).int()

    def times(self, matrix: Tensor) -> Tensor:
        return embedding_bag(
            self._columns, matrix, self._starts, mode="sum", per_sample_weights=self._values
        )
