"""The commonest n-grams, weighted by inverse document frequency, as a vector for each column.

Each column's vector has a length of 1, so that a long column cannot drown a short one. An n-gram
has a weight in each column, and those are pulled together, since a word mostly means one thing.
"""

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
_PULL = 0.7  # how far an n-gram's weight in one column moves to its mean over the columns


class TfIdf:
    """A sparse matrix of texts by n-grams, from their hashes. Each kept n-gram has a slot."""

    def __init__(self, hashes: Sequence[Array], columns: int) -> None:
        buckets = np.concatenate(hashes)
        texts = np.bincount(buckets, minlength=columns * BUCKETS).reshape(columns, BUCKETS)
        kept = _commonest(texts, len(hashes))
        self._slots = np.zeros(texts.size, np.uint16)  # slot 0 is for all that are not kept
        self._slots[kept] = np.arange(1, len(kept) + 1)
        column_of, ngram_of = np.divmod(np.append(0, kept), BUCKETS)
        idf = np.append(0, 1 + np.log(len(hashes) / texts.mean(axis=0)[ngram_of[1:]]))
        idf = idf.astype(np.float32)
        self._idf = idf[:, None] * (column_of[:, None] == np.arange(columns))  # [slots, columns]
        _, ngrams = np.unique(np.append(-1, ngram_of[1:]), return_inverse=True)
        self._ngrams = torch.from_numpy(ngrams)  # by slot; equal for one n-gram in every column

        slots = self._slots[buckets]
        rows = np.repeat(np.arange(len(hashes), dtype=np.int32), [*map(len, hashes)])
        cells = rows * columns + column_of.astype(np.int32)[slots]
        values = idf[slots]
        values /= np.sqrt(np.bincount(cells, values**2)).clip(min=1)[cells]
        self.is_blank = np.bincount(rows, values, len(hashes)) == 0  # by text: none has a slot
        self._transposed = _SparseMatrix(slots, rows, values, len(idf))
        self._matrix = _SparseMatrix(rows, slots, values, len(hashes))

    def times(self, weights: Tensor) -> Tensor:
        return self._matrix.times(self._pulled(weights))

    def transposed_times(self, values: Tensor) -> Tensor:
        return self._pulled(self._transposed.times(values))

    def slots(self, op: Builder, hashes: str, mask: str | None = None) -> str:
        slots = op.cast(op("Gather", self._slots, hashes), np.int64)
        return op("Mul", slots, mask) if mask else slots

    def nodes(self, op: Builder, slots: str, weights: Array) -> str:
        """`times`, for texts in which no slot but 0 is repeated."""
        stored = self._pulled(torch.from_numpy(weights)).numpy().astype(np.float16)
        idf = op("Transpose", op("Gather", self._idf, slots), perm=[0, 2, 1])
        lengths = op("Max", op("ReduceL2", idf, [2]), np.float32(1))  # [rows, columns, 1]
        own = op.cast(op("Gather", stored, slots), np.float32)
        return op("ReduceSum", op("Div", op("MatMul", idf, own), lengths), [1], keepdims=0)

    def _pulled(self, weights: Tensor) -> Tensor:
        """A symmetric map of `[slots, outputs]`, which with one column changes nothing."""
        if self._idf.shape[1] == 1:
            return weights
        counts = self._ngrams.bincount()[:, None]
        sums = weights.new_zeros(len(counts), weights.shape[1]).index_add(0, self._ngrams, weights)
        return weights.lerp((sums / counts)[self._ngrams], _PULL)


def _commonest(texts: Array, rows: int) -> Array:
    """The hashes to keep, from how many of the rows have each, `[columns, BUCKETS]`."""
    # What every row has tells none apart, and a fit to its rounding errors has no bound.
    is_telling = texts < rows
    most = (texts * is_telling).max(axis=0)
    is_useful = is_telling & (most >= _MIN_TEXTS)
    # The columns take turns, so that a long one cannot take every slot.
    order = np.argsort(-(texts + most / rows) * is_useful, kind="stable")[:, :_MAX_NGRAMS]
    in_turn = (order + BUCKETS * np.arange(len(texts))[:, None]).T.ravel()
    return np.asarray(in_turn[is_useful.ravel()[in_turn]][:_MAX_NGRAMS])


class _SparseMatrix:
    """A matrix whose product uses `embedding_bag`, which is several times as fast as SciPy's."""

    def __init__(self, rows: Array, columns: Array, values: Array, height: int) -> None:
        order = np.argsort(rows, kind="stable")
        self._columns = torch.from_numpy(columns[order].astype(np.int32))
        self._values = torch.from_numpy(values[order])
        self._starts = torch.from_numpy(np.searchsorted(rows[order], np.arange(height))).int()

    def times(self, matrix: Tensor) -> Tensor:
        return embedding_bag(
            self._columns, matrix, self._starts, mode="sum", per_sample_weights=self._values
        )
