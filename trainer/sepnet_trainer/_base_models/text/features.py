"""`TextFeatures`: what a linear model reads of the training texts, and the graph that follows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor

from sepnet._arrays import Array, TensorSpec
from sepnet._inputs import BUCKETS, IDS, MASK
from sepnet._onnx import Builder
from ..._export import IR_VERSION, OPSET
from .tf_idf import TfIdf

_PAIR_FACTOR = 2_654_435_761
_LENGTH_DEVIATION = 0.1  # beside features whose squares sum to 1


class TextFeatures(ABC):
    """The features of the training texts. The last two are of length, which costs often follow."""

    is_blank: Array
    """For each training text, whether there is nothing in it to go by."""

    def __init__(self, ids: Sequence[Array]) -> None:
        counts = np.array([len(each) for each in ids])
        self._shortest = float(counts.min())
        lengths = np.column_stack([counts, np.log1p(counts)])
        deviations = lengths.std(axis=0)
        self._length_factors = _LENGTH_DEVIATION / np.where(deviations > 1e-9, deviations, np.inf)
        self._lengths = torch.tensor(lengths * self._length_factors).float()

    @abstractmethod
    def _times(self, weights: Tensor) -> Tensor: ...

    @abstractmethod
    def _transposed_times(self, values: Tensor) -> Tensor: ...

    @abstractmethod
    def _nodes(self, op: Builder, weights: Array) -> tuple[str, str]:
        """`_times` and `is_blank`, from the graph's inputs."""

    def times(self, weights: Tensor) -> Tensor:
        return self._times(weights[:-2]) + self._lengths @ weights[-2:]

    def transposed_times(self, values: Tensor) -> Tensor:
        return torch.cat([self._transposed_times(values), self._lengths.T @ values])

    def graph(self, weights: Array, bias: Array, of_blank: Array | None = None) -> bytes:
        """From a text's ids to its scores. `of_blank` takes the place of a blank text's."""
        op = Builder({"": OPSET})
        op.inputs += [TensorSpec(name, np.int64, ["tokens"]) for name in (IDS, MASK)]
        # Below the shortest training text, the logarithm would soon outweigh the words.
        count = op("Max", op.cast(op("ReduceSum", MASK, [1]), float), self._shortest)
        per_token, per_log = weights[-2:] * self._length_factors[:, None]
        log = op("Log", op("Add", count, 1.0))
        of_length = op(
            "Sum", op("Mul", count, per_token), op("Mul", log, per_log), bias.astype(float)
        )
        of_content, is_blank = self._nodes(op, weights[:-2])
        scores = op("Add", of_content, op.cast(of_length, np.float32))
        if of_blank is not None:
            scores = op("Where", is_blank, of_blank, scores)
        op.output(TensorSpec("scores", np.float32, [len(bias)]), scores)
        opsets = [helper.make_opsetid(*each) for each in op.opsets.items()]
        model = helper.make_model(op.graph("text"), ir_version=IR_VERSION, opset_imports=opsets)
        graph: bytes = model.SerializeToString()
        return graph


class NgramFeatures(TextFeatures):
    """The ids are already the hashes of a text's words and runs of characters."""

    def __init__(self, ids: Sequence[Array], columns: int) -> None:
        super().__init__(ids)
        self._ngrams = TfIdf(ids, columns)
        self.is_blank = self._ngrams.is_blank

    def _times(self, weights: Tensor) -> Tensor:
        return self._ngrams.times(weights)

    def _transposed_times(self, values: Tensor) -> Tensor:
        return self._ngrams.transposed_times(values)

    def _nodes(self, op: Builder, weights: Array) -> tuple[str, str]:
        slots = self._ngrams.slots(op, IDS, MASK)
        is_blank = op("Equal", op("ReduceSum", slots, [1]), 0)
        return self._ngrams.nodes(op, slots, weights), is_blank


class EmbeddingFeatures(TextFeatures):
    """What a pretrained encoder makes of each text, then the text's tokens and pairs of tokens.

    An embedding blurs the exact wording, which often tells two near classes apart.
    """

    def __init__(
        self,
        ids: Sequence[Array],
        columns: int,
        encoder: onnx.ModelProto,
        embeddings: Array,
        blank_length: int,
    ) -> None:
        """`blank_length` is how many tokens an empty text has: special ones, and a prompt."""
        super().__init__(ids)
        self._blank_length = blank_length
        self.is_blank = np.array([len(each) <= blank_length for each in ids])
        self._encoder = encoder
        # Some encoders crowd all texts into one direction, so that the length would outweigh them.
        self._factor = 1 / (float(np.sqrt(embeddings.var(axis=0).sum())) or 1)
        self._embeddings = torch.from_numpy(embeddings * np.float32(self._factor))
        self._width = embeddings.shape[1]
        self._ngrams = TfIdf([*map(tokens_and_pairs, ids)], columns)

    def _times(self, weights: Tensor) -> Tensor:
        of_ngrams = self._ngrams.times(weights[self._width :])
        return self._embeddings @ weights[: self._width] + of_ngrams

    def _transposed_times(self, values: Tensor) -> Tensor:
        return torch.cat([self._embeddings.T @ values, self._ngrams.transposed_times(values)])

    def _nodes(self, op: Builder, weights: Array) -> tuple[str, str]:
        (embeddings,) = op.include(self._encoder, [op("Mod", IDS, BUCKETS), MASK])
        dense = op("MatMul", embeddings, weights[: self._width] * np.float32(self._factor))
        sparse = self._ngrams.nodes(op, self._slots(op), weights[self._width :])
        is_blank = op("LessOrEqual", op("ReduceSum", MASK, [1]), self._blank_length)
        return op("Add", dense, sparse), is_blank

    def _slots(self, op: Builder) -> str:
        hashes = op("Concat", IDS, pair_nodes(op, IDS), axis=1)
        slots = self._ngrams.slots(op, hashes, op("Concat", MASK, _from_second(op, MASK), axis=1))
        is_same = op("Equal", op("Unsqueeze", slots, [2]), op("Unsqueeze", slots, [1]))
        is_repeat = op("ReduceMax", op("Trilu", op.cast(is_same, np.float32), 1), [1], keepdims=0)
        return op("Where", op.cast(is_repeat, bool), 0, slots)


def pair_nodes(op: Builder, ids: str) -> str:
    """The hash of each id with the next, along the last axis."""
    firsts = op("Mul", op("Slice", ids, [0], [-1], [-1]), _PAIR_FACTOR)
    seconds = _from_second(op, ids)
    offsets = op("Sub", seconds, op("Mod", seconds, BUCKETS))
    return op("Add", op("Mod", op("Add", firsts, seconds), BUCKETS), offsets)


def _from_second(op: Builder, tensor: str) -> str:
    return op("Slice", tensor, [1], [np.iinfo(np.int64).max], [-1])


def tokens_and_pairs(ids: Array) -> Array:
    """The distinct hashes of a text's tokens and pairs. A pair is in the column of its second."""
    firsts, seconds = ids[:-1], ids[1:]
    pairs = (firsts * _PAIR_FACTOR + seconds) % BUCKETS + seconds // BUCKETS * BUCKETS
    return np.unique(np.append(ids, pairs))
