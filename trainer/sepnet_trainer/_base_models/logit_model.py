"""`LogitModel`: whatever gives a head the logits of some label columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array
from sepnet._onnx import Builder


class LogitModel(ABC):
    """A fitted base model that reads the features, and whose nodes share the head's graph."""

    out_of_fold: Tensor
    """For each training row, the logits of a model that did not see it."""

    @abstractmethod
    def predict(self, features: Array) -> Array:
        """The logits of each row, `[rows, logits]`."""

    @abstractmethod
    def nodes(self, op: Builder) -> str:
        """`predict`, from the graph's input."""


class SideBySide(LogitModel):
    """Models of different label columns, which may not read the same features."""

    def __init__(self, parts: Sequence[LogitModel]) -> None:
        self._parts = parts
        self.out_of_fold = torch.cat([each.out_of_fold for each in parts], dim=1)

    def predict(self, features: Array) -> Array:
        return np.hstack([each.predict(features) for each in self._parts])

    def nodes(self, op: Builder) -> str:
        return op("Concat", *(each.nodes(op) for each in self._parts), axis=1)


def pick_columns(op: Builder, matrix: str, columns: object) -> str:
    """Some columns of a matrix, gathered as rows, which ONNX Runtime does far faster."""
    return op("Transpose", op("Gather", op("Transpose", matrix), columns))
