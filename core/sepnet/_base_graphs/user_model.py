"""The model that a user gave with --base, whose score is the last column of its one output."""

from collections.abc import Mapping
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from .._arrays import Array, Tensors, row_count, take_rows
from .._errors import InputError, SepnetError, listing, quote
from .._inputs import SOURCES, USER_INPUT
from .._onnx import Builder, Session, rows_per_call
from .._series import Series
from .base_graph import BaseGraph, RowName

if TYPE_CHECKING:
    import onnx

_NOT_FINITE = "the base model gives a score that is not finite"


class UserGraph(BaseGraph):
    """A user's own classifier, which reads what a `ScoredTableEncoder` gives."""

    kind: str = "user"
    is_costly: bool = False  # more threads would add a sum's terms in another order
    columns: list[str]
    """The columns that it reads."""
    is_batched: bool = True
    """False if it takes one row at a time, or rounds a row's score otherwise in a batch."""

    def scores(self, session: Session, tensors: Tensors, row_name: RowName) -> Array:
        with np.errstate(over="ignore"):
            scores = self.output(session, tensors, row_name)[:, -1:].astype(np.float32)
        for row in np.flatnonzero(~np.isfinite(scores))[:1].tolist():
            message = f"For {row_name(row)}, {_NOT_FINITE}: {quote(scores[row].item())}."
            if missing := [*compress(self.columns, np.isnan(tensors[SOURCES][row]))]:
                message += f" The row has no value for {listing(missing)}, which it may need."
            raise _rejection(message, row=row)
        return scores

    def output(self, session: Session, tensors: Tensors, row_name: RowName) -> Array:
        """The graph's whole output, as a matrix with a line for each row."""
        feeds = {name: tensors[USER_INPUT + name] for name in session.inputs}
        rows = range(row_count(feeds))
        size = rows_per_call(feeds) if self.is_batched else 1
        parts = [_run(session, feeds, rows[at : at + size], row_name) for at in rows[::size]]
        return np.concatenate(parts) if parts else np.empty((0, 1))

    def freeze(self, op: Builder, model: "onnx.ModelProto", tensors: Mapping[str, str]) -> str:
        (output,) = op.include(model, [tensors[USER_INPUT + i.name] for i in model.graph.input])
        last = op("Gather", op("Flatten", output, axis=1), [-1], axis=1)
        score = op.cast(op.cast(last, np.float32), float)
        is_wild = op("Or", op("IsNaN", score), op("IsInf", score))
        return op.cast(op.fail_if(is_wild, score, _NOT_FINITE), np.float32)

    def series(self, scores: Array) -> list[Series]:
        return [Series("base model", scores[:, 0], measure="score", is_fitted=True)]


def _run(session: Session, feeds: Tensors, rows: range, row_name: RowName) -> Array:
    try:
        (output,) = session.run(take_rows(feeds, slice(rows.start, rows.stop)))
    except SepnetError as fault:
        half = len(rows) // 2
        if not half:
            message = f"The base model fails on {row_name(rows[0])}. {fault}"
            raise _rejection(message, row=rows[0]) from None
        # Halving finds the first row that is at fault.
        halves = [_run(session, feeds, part, row_name) for part in (rows[:half], rows[half:])]
        return np.concatenate(halves)
    if output.shape[:1] != (len(rows),):
        raise _rejection(
            f"For a batch of {len(rows)}, the base model's output has shape "
            f"{list(output.shape)}. Its first axis must be the rows."
        )
    return output.reshape(len(rows), -1)


def _rejection(message: str, **details: int) -> InputError:
    return InputError(message, code="rejected_by_model", **details)
