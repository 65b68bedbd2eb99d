"""`GraphFitter`: the trainer's half of a base model that has a graph of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sepnet._arrays import Array, Tensors
from sepnet._base_graphs import BaseGraph, RowName
from sepnet._inputs import TableEncoder
from sepnet._onnx import Session
from .._config import Config
from .._objectives import LabelColumn
from .._run import Run
from .._split import Split


@dataclass(frozen=True)
class GraphFile:
    """A base graph, with the bytes that a bundle stores for it."""

    base: BaseGraph
    content: bytes

    def score(self, tensors: Tensors, row_name: RowName) -> Tensors:
        """Encoded rows with their scores, as a server will compute them."""
        return self.base.append_scores(self.session, tensors, row_name)

    @cached_property
    def session(self) -> Session:
        return Session(self.content, threads=None if self.base.is_costly else 1)


class FittedGraph(NamedTuple):
    """A base graph whose scores are the logits of every label column."""

    encoder: TableEncoder
    """One that gives what the graph reads, and the table's features as they were."""
    graph: GraphFile
    out_of_fold: Array
    """For each training row, the scores of a model that did not see it."""


class GraphFitter(ABC):
    """Fits a base graph. Creating one refuses whatever would fail later."""

    read_as: Mapping[str, str] = {}
    """By column: how it is read, in words."""
    notes: Sequence[str] = ()
    data = b""
    """What it reads besides the table's features. A checkpoint resumes only if this matches."""

    @abstractmethod
    def fit(self, features: Array, columns: Sequence[LabelColumn], run: Run) -> FittedGraph:
        """Fit it to the training rows, of which these are the features and the labels."""


PrepareFitter = Callable[[TableEncoder, Split, Config], GraphFitter | None]
"""A function from a table's encoder, split and settings to a fitter, if one suits them."""
