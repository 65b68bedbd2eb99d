"""The encoder of a table that a user's own model reads, as its own pipeline gave the cells."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
from pydantic import Field

from .._arrays import Array, Floats, Tensors, TensorSpec
from .._dependence import Traits
from .._documents import Notice
from .._errors import InputError, SepnetError, listing
from .._onnx import Builder
from .._tables import OTHER, Table
from .columns import Column
from .encoder import Difference, Encoded, Mixture, Record, cells_of
from .table import TableEncoder, notices_on, read_each, traits_of
from .user_inputs import Source, TextColumn, UserInput

USER_INPUT = "user/"
"""The start of the name of each tensor that the user's model takes."""
SOURCES = "sources"
"""A tensor that no graph takes: the cells that the user's model reads, as numbers."""


class ScoredTableEncoder(TableEncoder):
    """An encoder that gives the inputs of a user's model, beside the features of any `columns`."""

    kind: Literal["scored_table"] = "scored_table"  # type: ignore[assignment]
    inputs: list[UserInput]
    """In the graph's order."""
    is_batched: bool = Field(default=True, exclude=True)
    """Only for `migrated`, which moves it to the model's own entry."""

    @cached_property
    def sources(self) -> list[Source]:
        """The columns that the user's model reads."""
        return [column for each in self.inputs for column in each.columns]

    @cached_property
    def fields(self) -> Sequence[Column]:
        """A column that is read twice is declared by the reader whose example suits both."""
        fields: dict[str, Column] = {column.name: column for column in self.columns}
        for source in self.sources:
            ordinary = fields.get(source.name, source)
            if _lists_categories(source) or (source.kind == ordinary.kind != "categorical"):
                fields[source.name] = source
            fields.setdefault(source.name, source)
        return list(fields.values())

    def encode_records(self, records: Sequence[object]) -> Encoded:
        rows = [cells_of(record, self._field_names, row) for row, record in enumerate(records)]
        cells = dict(zip(self._field_names, zip(*rows, strict=True), strict=True))
        matrix = np.empty((len(rows), len(self.sources)))
        warnings: list[Notice] = []
        for index, source in enumerate(self.sources):
            own = cells[source.name]
            matrix[:, index] = source.reader.read_all(own) or read_each(source, own, warnings)
        inputs = self._inputs(matrix, cells.__getitem__, warnings, "row {}".format)
        return _together(super().encode_records(records), inputs)

    def encode_table(self, table: Table) -> Encoded:
        table, found = self._find(table, self._field_names)
        matrix = np.empty((len(table), len(self.sources)))
        warnings: list[Notice] = []
        for index, source in enumerate(self.sources):
            reading = table.read(found[source.name], source.reader, called=source.name)
            matrix[:, index] = reading.values
            warnings += reading.warnings
        inputs = self._inputs(
            matrix, lambda name: table.cells(found[name]).to_list(), warnings, table.where
        )
        return _together(super().encode_table(table), inputs)

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"kind": "text", "name": each["name"]} if each.get("categories") == [] else each
            for each in super().describe()
        ]

    def traits(self, rows: Table | Sequence[Any], tensors: Tensors) -> Traits:
        prose = [
            tensors[USER_INPUT + each.name].ravel().tolist()
            for each in self.inputs
            if each.dtype == "object" and not _lists_categories(each.columns[0])
        ]
        return replace(traits_of(self._decoded(tensors), len(rows)), texts=prose)

    def mixture(self, record: Record, background: Record) -> Mixture:
        """The user's model has to read each mixed row."""
        names = [name for name in self._field_names if record[name] != background[name]]

        def encode(masks: Array) -> Tensors:
            taken = ({name: record[name] for name in compress(names, each)} for each in masks)
            return self.encode_records([{**background, **each} for each in taken]).tensors

        return Mixture([Difference(name, record[name], background[name]) for name in names], encode)

    def _decoded(self, tensors: Tensors) -> list[tuple[Column, Floats]]:
        """Stored held-out rows have only the features."""
        read = zip(self.sources, tensors[SOURCES].T, strict=True) if SOURCES in tensors else ()
        pairs = [*read, *super()._decoded(tensors)]
        return [*{column.name: (column, values) for column, values in pairs}.values()]

    def probes(self, sample: Tensors) -> tuple[Tensors, Tensors]:
        """Each column's probes in turn, without those that are of no type of the model's."""
        records = [*self._accepted_probes()]
        feeds: Tensors = {
            c.name: np.array([each[c.name] for each in records], c.dtype) for c in self.fields
        }
        return feeds, self.encode(records).tensors

    @cached_property
    def _field_names(self) -> list[str]:
        return [column.name for column in self.fields]

    def _inputs(
        self,
        matrix: Floats,
        cells: Callable[[str], Sequence[object]],
        assumptions: list[Notice],
        where: Callable[[int], str],
    ) -> Encoded:
        """The model's inputs. `matrix` is what the readers of its `sources` made of the `cells`."""
        values: Tensors = {}
        for source, read in zip(self.sources, matrix.T, strict=True):
            if isinstance(source, TextColumn):
                values[source.name] = source.texts(cells(source.name), read)
                if not source.categories:
                    read[read == OTHER] = 0  # new free text is no news
            else:
                values[source.name] = read
        tensors = {USER_INPUT + each.name: each.tensor(values, where) for each in self.inputs}
        return Encoded(tensors | {SOURCES: matrix}, notices_on(self.sources, matrix) + assumptions)

    def freeze(self, op: Builder, tensors: Sequence[TensorSpec]) -> dict[str, str]:
        numbers = {column.name for column in self.fields if column.dtype is float}
        if lost := [c.name for c in self.sources if c.name in numbers and c.dtype is not float]:
            raise SepnetError(
                f"The base model reads {listing(lost)} as text, which a frozen model would take as "
                "numbers. Train again with --categorical."
            )
        features = super().freeze(op, tensors)
        return features | {USER_INPUT + each.name: each.freeze(op) for each in self.inputs}

    def _accepted_probes(self) -> Iterator[dict[str, object]]:
        usual = {column.name: column.probes()[0] for column in self.fields}
        yield usual
        for column in self.fields:
            for cell in column.probes()[1:]:
                record = usual | {column.name: cell}
                with suppress(InputError):
                    self.encode_records([record])
                    yield record


def _lists_categories(source: Source) -> bool:
    return isinstance(source, TextColumn) and bool(source.categories)


def _together(first: Encoded, second: Encoded) -> Encoded:
    """Both sets of tensors. Each warning comes once, in an order that no other call affects."""
    merged: dict[str, Notice] = {}
    for warning in first.warnings + second.warnings:
        rows = merged.get(warning["message"], warning)["rows"]
        merged[warning["message"]] = {**warning, "rows": sorted({*rows, *warning["rows"]})}
    return Encoded(first.tensors | second.tensors, [merged[message] for message in sorted(merged)])
