"""Running the model that a user gave with --base."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._arrays import Array, Tensors, row_count, take_rows
from .._errors import InputError, SepnetError
from .network import Session, rows_per_call

Where = Callable[[int], str]


class UserGraph:
    """A graph with one output. Unless it `is_batched`, each row has a run of its own."""

    def __init__(self, content: bytes, is_batched: bool) -> None:
        self._content = content
        self._is_batched = is_batched

    def run(self, feeds: Tensors, where: Where) -> Array:
        """The output, as a matrix with one row for each. `where` names a row in a message."""
        rows = range(row_count(feeds))
        size = rows_per_call(feeds) if self._is_batched else 1
        parts = [self._run(feeds, rows[start : start + size], where) for start in rows[::size]]
        return np.concatenate(parts) if parts else np.empty((0, 1))

    @cached_property
    def _session(self) -> Session:
        return Session(self._content, threads=1)  # more would add a sum's terms in another order

    def _run(self, feeds: Tensors, rows: range, where: Where) -> Array:
        session = self._session
        try:
            (output,) = session.run(take_rows(feeds, slice(rows.start, rows.stop)))
        except SepnetError as fault:
            half = len(rows) // 2
            if not half:
                message = f"The base model fails on {where(rows[0])}. {fault}"
                raise _rejection(message, row=rows[0]) from None
            # Halving finds the first row that is at fault.
            halves = [self._run(feeds, part, where) for part in (rows[:half], rows[half:])]
            return np.concatenate(halves)
        if output.shape[:1] != (len(rows),):
            raise _rejection(
                f"For a batch of {len(rows)}, the base model's output has shape "
                f"{list(output.shape)}. Its first axis must be the rows."
            )
        return output.reshape(len(rows), -1)


def _rejection(message: str, **details: int) -> InputError:
    return InputError(message, code="rejected_by_model", **details)
