"""`Encoder`: everything that is particular to one kind of input."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from .._arrays import Array, Tensors, TensorSpec, row_count
from .._dependence import Traits
from .._documents import FormField, Notice
from .._errors import InputError, listing, nearest, quote
from .._onnx import Builder
from .._series import Series
from .._spec import Spec
from .._tables import Table, as_table, match_names

Record = Mapping[str, Any]
VALUES_PER_ROW_COST = 32
"""A small convolutional network takes as long on this many pixels as a table model on a row."""
_MAX_KEYS_TO_SEARCH = 5_000


class Encoded(NamedTuple):
    """Some rows as tensors, with the warnings on reading them."""

    tensors: Tensors
    warnings: list[Notice]


class Difference(NamedTuple):
    """A cell in which a record differs from a background record, or some words of its text."""

    column: str
    value: object
    background: object
    is_words: bool = False


class Mixture(NamedTuple):
    """Rows that have some of a record's differences from a background record."""

    differences: list[Difference]
    encode: Callable[[Array], Tensors]
    """From `[rows, differences]`, which is true where a row takes after the record."""
    most_rows: int = 4_096
    """How many such rows one record's reasons may cost."""


class Encoder(Spec):
    """Turns callers' records into tensors, each row without regard to the rest.

    Training fits an encoder, and the manifest stores its fields. A new kind writes the abstract
    methods, and overrides whichever defaults do not suit it.
    """

    kind: str
    files: dict[str, bytes] = Field(default={}, exclude=True, repr=False)
    """What is too large for the manifest, such as a vocabulary. The bundle stores these whole."""

    noun: ClassVar[str] = "a record"
    """What a message calls one input."""
    media_types: ClassVar[Sequence[str]] = ()
    """Of the request bodies that `record_in` takes. Every model takes JSON and tables."""
    rows_at_once: ClassVar[int] = 50_000
    """How many rows of a file to hold in memory."""
    has_tensor_labels: ClassVar[bool] = False
    """Whether a record's label may be a tensor. If not, labels are read as a table's cells."""

    @abstractmethod
    def encode_records(self, records: Sequence[object]) -> Encoded:
        """They may be several callers', so each warning must list its `rows`."""

    @abstractmethod
    def encode_table(self, table: Table) -> Encoded: ...

    @abstractmethod
    def signature(self) -> list[TensorSpec]:
        """The fields of a record, as a caller sends them."""

    @abstractmethod
    def describe(self) -> list[dict[str, Any]]:
        """The inputs, as `/models/{name}` lists them."""

    @abstractmethod
    def example(self) -> dict[str, Any]:
        """A record that is made up, and so gives away no row of the user's."""

    def form(self) -> list[FormField]:
        """How a person enters a record. By default, each field as JSON."""
        return [FormField(name=each.name, control="json") for each in self.signature()]

    def encode(self, data: Any) -> Encoded:
        """One record, a list of them, or whatever `as_table` takes."""
        rows = self.rows_in(data)
        if isinstance(rows, Table):
            tensors, warnings = self.encode_table(rows)
            return Encoded(tensors, [*(each.copy() for each in rows.notes), *warnings])
        if not rows:
            raise InputError("There are no records.", code="no_records")
        return self.encode_records(rows)

    def rows_in(self, data: Any) -> Table | Sequence[object]:
        if isinstance(data, (list, tuple)):
            return data
        return [data] if self.is_record(data) else self.list_files(data) or as_table(data)

    @property
    def extras(self) -> list[str]:
        """The extras of sepnet that must be installed for it."""
        return []

    @property
    def is_costly(self) -> bool:
        """Whether a few bytes can take long to encode, which a server must not do on its loop."""
        return False

    def is_light(self, records: Sequence[object]) -> bool:
        """Whether these records, which came in a small body, also stand for little data."""
        return True

    @property
    def feature_count(self) -> int:
        """How many columns it gives to the tensor `features`, which base models read."""
        return 0

    @property
    def row_cost(self) -> int:
        """The work of one row at one ray of a front, as a multiple of a table row's."""
        return 1

    def lengths(self, tensors: Tensors) -> Array:
        """Each row's length, with which a network's work grows. By default all have one."""
        return np.ones(row_count(tensors))

    def collate(self, parts: Sequence[Tensors]) -> Tensors:
        """Several requests' rows as one batch. A kind whose rows vary in length pads them here."""
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @classmethod
    def is_file(cls, content: bytes) -> bool:
        """Whether the bytes are, by their signature, a file that is one input of this kind."""
        return False

    def is_record(self, data: object) -> bool:
        return isinstance(data, Mapping)

    def record_in(self, body: bytes, media_type: str) -> object | None:
        """The record that a request's whole body is, unless the body is JSON or a table."""
        return None

    def list_files(self, path: object) -> Table | None:
        """A table of the inputs at a path, if it names one of them or a folder of them."""
        return None

    def with_ranges(self, tensors: Tensors) -> Self:
        """One that warns of values far outside these rows', where training stored no ranges."""
        return self

    def series(self, tensors: Tensors) -> list[Series]:
        """What is watched for drift. By default, the mean and the spread of each row's values."""
        flat = {name: each.reshape(len(each), -1) for name, each in tensors.items()}
        return [
            Series(name, np.asarray(summarise(rows, axis=1)), measure=measure)
            for name, rows in flat.items()
            for measure, summarise in (("mean value", np.mean), ("spread of values", np.std))
        ]

    def traits(self, rows: Table | Sequence[Any], tensors: Tensors) -> Traits:
        """What tells whether rows are copies of each other, or of rows that the model trained on.

        They must not depend on the machine, as a fitted model's scores do. By default, none.
        """
        return Traits(len(rows))

    def records_of(
        self, rows: Table | Sequence[Any], tensors: Tensors, others: Sequence[str] | None = ()
    ) -> Sequence[Record]:
        """The rows that gave the tensors, for a log or reasons. By default, only their checksums.

        Of the columns that are no inputs, those in `others` are kept, or all if it is None.
        """
        each_row = zip(*tensors.values(), strict=True)
        contents = (b"".join(part.tobytes() for part in parts) for parts in each_row)
        return [{"sha256": hashlib.sha256(each).hexdigest()} for each in contents]

    def typical(self, tensors: Tensors | None) -> dict[str, Any]:
        """A record of each column's usual value in these rows. Reasons are given against it."""
        return {}

    @property
    def most_differences(self) -> int:
        """How many a `mixture` can have."""
        return len(self.signature())

    def mixture(self, record: Record, background: Record) -> Mixture:
        """`record` is one that `records_of` gave."""
        raise InputError(
            f"Reasons name the columns that moved a decision, and {self.noun} of this model has "
            "no columns.",
            code="no_reasons",
        )

    def freeze(self, op: Builder, tensors: Sequence[TensorSpec]) -> dict[str, str]:
        """Declare a frozen model's inputs, and compute from them the `tensors` that graphs take."""
        return {each.name: op.input(each) for each in tensors}

    def frozen_notices(self) -> list[Notice]:
        """What a frozen model's caller must do that its inputs' names and types do not say."""
        return []

    def probes(self, sample: Tensors) -> tuple[Tensors, Tensors]:
        """Rows to check a frozen model on: as its inputs take them, and as they are encoded."""
        return sample, sample


def cells_of_all(records: Sequence[Any], names: Sequence[str]) -> list[Sequence[Any]]:
    """`cells_of` each record."""
    if len(names) > 1 and {*map(type, records)} == {dict}:
        with suppress(KeyError):
            return [*map(itemgetter(*names), records)]
    return [cells_of(record, names, row) for row, record in enumerate(records)]


def cells_of(record: object, names: Sequence[str], row: int) -> list[Any]:
    """The record's values under `names`, which its keys may spell as `match_names` allows."""
    if not isinstance(record, (dict, Mapping)):  # a dict is by far the quicker to test for
        raise InputError(
            f'Row {row} is {quote(record)}; a record is an object such as {{"{names[0]}": ...}}.',
            code="invalid_record",
            row=row,
        )
    try:
        return [record[name] for name in names]
    except KeyError:
        keys = {str(key): key for key in record}
    matches = match_names(names, keys)
    for name, found in matches.items():
        if not found:
            raise _absent(name, record, names, row)
        if len(found) > 1:
            raise InputError(
                f"In row {row}, {quote(name)} could be any of {listing(found)}. Send one of them.",
                code="repeated_column",
                row=row,
            )
    return [record[keys[matches[name][0]]] for name in names]


def _absent(name: str, record: Record, names: Sequence[str], row: int) -> InputError:
    spare = [str(key) for key in list(record)[:_MAX_KEYS_TO_SEARCH] if key not in names]
    close = nearest(name, spare)
    advice = (
        f"It has {quote(close)}: did you mean {quote(name)}?"
        if close
        else "Send null for a value that is missing."
    )
    message = f"Row {row} has no column {quote(name)}. {advice}"
    return InputError(message, code="missing_column", row=row)
