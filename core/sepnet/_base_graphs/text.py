"""The base model of a text: a graph from its ids to a score for each thing that is predicted."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from .._arrays import Array, Tensors
from .._inputs import TOKENS, padded
from .._onnx import Session
from .._series import Series
from .base_graph import BaseGraph, RowName

_MAX_TOKENS_AT_ONCE = 1_024
_MAX_WATCHED_SCORES = 24


class TextGraph(BaseGraph):
    """A linear model on a text's n-grams, or on what a pretrained encoder makes of it."""

    kind: str = "text"
    name: str
    """What a report of drift calls the text."""

    def scores(self, session: Session, tensors: Tensors, row_name: RowName) -> Array:
        return run_on_ids(session, tensors[TOKENS])

    def series(self, scores: Array) -> list[Series]:
        return score_series(self.name, scores, "text score")


def score_series(name: str, scores: Array, measure: str) -> list[Series]:
    width = scores.shape[1]
    return [
        Series(name, scores[:, at], measure=f"{measure} {at + 1}", is_fitted=True)
        for at in range(0, width, -(-width // _MAX_WATCHED_SCORES))
    ]


def run_on_ids(session: Session, texts: Iterable[Array]) -> Array:
    """A graph's output for each text's ids.

    Texts of one length share a run, so none is padded. Rows that hold the very same array, as
    those that reasons mix do, share a result.
    """
    rows = [*texts]
    by_length = defaultdict(list)
    for ids in {id(each): each for each in rows}.values():
        by_length[len(ids)].append(ids)
    results: dict[int, Array] = {}
    for length, alike in by_length.items():
        size = max(1, _MAX_TOKENS_AT_ONCE // (length or 1))
        for start in range(0, len(alike), size):
            chunk = alike[start : start + size]
            (outputs,) = session.run(padded(chunk))
            results.update(zip(map(id, chunk), outputs, strict=True))
    return np.array([results[id(each)] for each in rows])
