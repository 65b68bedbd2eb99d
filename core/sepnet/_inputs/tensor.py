"""The encoder of a user's own network: named, typed tensors, sent as nested lists."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from .._arrays import Array, TensorSpec
from .._errors import InputError, listing
from .._spec import Spec
from .._tables import Table, bad_cell
from .encoder import VALUES_PER_ROW_COST, Encoded, Encoder, cells_of

# The NumPy kinds that a value may arrive as, for each kind of tensor.
_ACCEPTED_KINDS = {"f": "fiub", "i": "iuf", "u": "iuf", "b": "biu"}


class TensorInput(Spec):
    name: str
    dtype: Literal["float32", "float64", "int64", "int32", "int16", "int8", "uint8", "bool"]
    shape: list[int]
    """Of one record, without the batch axis."""
    ids: int | None = None
    """For a tensor that indexes an embedding, the size of that embedding."""
    example_values: tuple[float, float] | None = None
    """What `example` alternates, if training found that the usual two do not suit the network."""

    @property
    def expected(self) -> str:
        ids = f" from 0 to {self.ids - 1}" if self.ids else ""
        return f"finite {self.dtype} values{ids}, as nested lists of shape {self.shape}"

    def example(self) -> Array:
        """Two values in turn, so that a mask of either polarity keeps some positions."""
        usual = (0.75, 0.25) if np.dtype(self.dtype).kind == "f" else (int(self.ids != 1), 0)
        first, second = self.example_values or usual
        is_odd = sum(np.indices(self.shape, sparse=True)) % 2
        return np.where(is_odd, second, first).astype(self.dtype)

    def encode(self, cell: object) -> Array:
        given = np.asarray(cell)
        kind = np.dtype(self.dtype).kind
        if list(given.shape) != self.shape or given.dtype.kind not in _ACCEPTED_KINDS[kind]:
            raise ValueError("wrong shape or type")
        with np.errstate(all="ignore"):
            tensor = given.astype(self.dtype)
        if not (np.isfinite(tensor) if kind == "f" else tensor == given).all():
            raise ValueError("does not fit the type")
        # ONNX would take a negative id from the end of the embedding, without complaint.
        if self.ids and not ((tensor >= 0) & (tensor < self.ids)).all():
            raise ValueError("not an id")
        return tensor


class TensorEncoder(Encoder):
    kind: Literal["tensors"] = "tensors"
    tensors: list[TensorInput]
    has_tensor_labels: ClassVar[bool] = True

    @property
    def names(self) -> list[str]:
        return [tensor.name for tensor in self.tensors]

    def encode_records(self, records: Sequence[object]) -> Encoded:
        rows: dict[str, list[Array]] = {name: [] for name in self.names}
        for row, record in enumerate(records):
            for tensor, cell in zip(self.tensors, cells_of(record, self.names, row), strict=True):
                try:
                    rows[tensor.name].append(tensor.encode(cell))
                except ValueError:
                    raise bad_cell(
                        f"row {row}", tensor.name, cell, tensor.expected, row=row
                    ) from None
        return Encoded({name: np.stack(values) for name, values in rows.items()}, [])

    def encode_table(self, table: Table) -> Encoded:
        raise InputError(
            f"This model takes the tensors {listing(self.names)}, which {table.source} cannot "
            f"hold as a table. Send JSON records to /predict, or pass them to Model.predict."
        )

    @property
    def row_cost(self) -> int:
        return 1 + sum(math.prod(each.shape) for each in self.tensors) // VALUES_PER_ROW_COST

    def signature(self) -> list[TensorSpec]:
        return [TensorSpec(each.name, each.dtype, each.shape) for each in self.tensors]

    def describe(self) -> list[dict[str, Any]]:
        return [t.model_dump(exclude={"example_values"}, exclude_none=True) for t in self.tensors]

    def example(self) -> dict[str, Any]:
        return {tensor.name: tensor.example().tolist() for tensor in self.tensors}
