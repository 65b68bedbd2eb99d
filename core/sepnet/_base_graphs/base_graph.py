"""`BaseGraph`: how one kind of base model takes rows, and what is watched of its scores."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from .._arrays import Array, Tensors
from .._inputs import FEATURES
from .._onnx import Builder, Session
from .._series import Series
from .._spec import Spec

if TYPE_CHECKING:
    import onnx

RowName = Callable[[int], str]
"""A function from a row's position to what a message calls that row."""


class BaseGraph(Spec):
    """A base model whose scores follow the encoder's features, as the SEPNet's input.

    As it stands, it is a network whose graph takes the encoder's tensors by their names.
    """

    kind: str = "network"
    file: str = "sepnet.base.onnx"
    """The graph's name in the bundle. It has one output, `[rows, scores]`."""
    is_costly: bool = True
    """Whether a row takes so long that it is worth many threads, and must not hold up a server."""

    def scores(self, session: Session, tensors: Tensors, row_name: RowName) -> Array:
        """Run the graph on encoded rows. A row's scores must not depend on the other rows."""
        (scores,) = session.run_in_chunks(tensors)
        return scores

    def append_scores(self, session: Session, tensors: Tensors, row_name: RowName) -> Tensors:
        """The rows with their scores as last features, and without the texts, which have served."""
        scores = self.scores(session, tensors, row_name)
        features = np.hstack([tensors[FEATURES], scores]) if FEATURES in tensors else scores
        kept = {name: each for name, each in tensors.items() if each.dtype != object}
        return kept | {FEATURES: features}

    def freeze(self, op: Builder, model: "onnx.ModelProto", tensors: Mapping[str, str]) -> str:
        """`scores` as ONNX nodes, from the tensors that the encoder's nodes gave."""
        (scores,) = op.include(model, [tensors[each.name] for each in model.graph.input])
        return scores

    def series(self, scores: Array) -> list[Series]:
        """What is watched of the scores for drift."""
        return []
