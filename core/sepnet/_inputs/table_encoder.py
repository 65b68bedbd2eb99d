"""The encoder of a table model: raw columns in, one `features` matrix out."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sepnet._arrays import Array
from sepnet._documents import Notice
from sepnet._errors import quote
from sepnet._inputs.categories import bad_cell, convert_column
from sepnet._inputs.columns import OTHER, CategoricalColumn, Column
from sepnet._inputs.records import Encoded, cells_of
from sepnet._spec import Spec

if TYPE_CHECKING:
    from sepnet._tables import Table

FEATURES = "features"
LARGEST = 1e20  # far outside any training range, and safe to do float32 arithmetic on


class TableEncoder(Spec):
    kind: Literal["table"] = "table"
    columns: list[Column]

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _encoders(self) -> list[Callable[[object], float]]:
        return [column.encode for column in self.columns]

    @cached_property
    def _is_categorical(self) -> Array:
        return np.array([isinstance(column, CategoricalColumn) for column in self.columns])

    def encode_records(self, records: Sequence[object]) -> Encoded:
        values: list[float] = []
        for row, record in enumerate(records):
            cells = cells_of(record, self.names, row)
            try:
                for encode, cell in zip(self._encoders, cells, strict=True):
                    values.append(encode(cell))
            except ValueError:
                column = self.columns[len(values) % len(cells)]
                raise bad_cell(f"row {row}", column.name, cell, column.expected) from None
        # NumPy's checks cost a lone record more than all the rest, and few records need them.
        if sum(map(abs, values)) < LARGEST and OTHER not in values:
            return Encoded({FEATURES: np.array(values, np.float32).reshape(len(records), -1)}, [])
        return self._with_warnings(_bounded(np.array(values).reshape(len(records), -1)))

    def encode_table(self, table: "Table") -> Encoded:
        table.require(self.names)
        features = np.empty((len(table), len(self.columns)), dtype=np.float32)
        for index, column in enumerate(self.columns):
            values = convert_column(table, column.name, column.encode, column.expected)
            features[:, index] = _bounded(values)
        return self._with_warnings(features)

    def describe(self) -> list[dict[str, Any]]:
        return [column.model_dump(exclude={"centre", "scale"}) for column in self.columns]

    def example(self) -> dict[str, Any]:
        return {column.name: column.example() for column in self.columns}

    def _with_warnings(self, features: Array) -> Encoded:
        missing = np.isnan(features)
        unseen = (features == OTHER) & self._is_categorical
        warnings = [
            *self._notices(missing, "missing_value", "has no value"),
            *self._notices(
                unseen, "unseen_category", "holds a category that training saw rarely or never"
            ),
        ]
        return Encoded({FEATURES: features}, warnings)

    def _notices(self, cells: Array, code: str, what: str) -> list[Notice]:
        return [
            {
                "code": code,
                "column": self.names[index],
                "rows": np.flatnonzero(cells[:, index]).tolist(),
                "message": f"Column {quote(self.names[index])} {what}.",
            }
            for index in np.flatnonzero(cells.any(axis=0)).tolist()
        ]


def _bounded(values: Array) -> Array:
    return np.asarray(values.clip(-LARGEST, LARGEST), dtype=np.float32)
