"""The encoder of a table model that holds a user's own model, whose score is one more feature."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Tensors
from .._dependence import Traits
from .._documents import Notice
from .._errors import InputError, SepnetError, listing, quote
from .._onnx import Builder, UserGraph
from .._series import Series
from .._tables import OTHER, Table
from .columns import Column
from .encoder import Encoded, Mixture, Record, cells_of
from .table import FEATURES, TableEncoder, notices_on, read_each, traits_of
from .user_inputs import Source, TextColumn, UserInput

USER_MODEL = "base.onnx"
"""Among the encoder's `files`. The graph has one output, whose last column is the score."""
_SOURCES = "sources"
"""A tensor that no graph takes: the cells that the user's model read, to watch them for drift."""
_NOT_FINITE = "the base model gives a score that is not finite"


class Feeds(NamedTuple):
    """Some rows, as the user's model takes them."""

    tensors: Tensors
    cells: Floats
    """`[rows, sources]`, as their readers gave them."""
    warnings: list[Notice]
    where: Callable[[int], str]
    """What a message calls a row."""


class ScoredTableEncoder(TableEncoder):
    """The features are those of `columns`, which may be none, and last the user's model's score."""

    kind: Literal["scored_table"] = "scored_table"  # type: ignore[assignment]
    inputs: list[UserInput]
    """In the graph's order."""
    is_batched: bool = True
    """False if the model takes one row at a time, or rounds a row's score otherwise in a batch."""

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
        feeds = self._read_records(records)
        return self._with_score(super().encode_records(records) if self.columns else None, feeds)

    def encode_table(self, table: Table) -> Encoded:
        feeds = self.read_table(table)
        return self._with_score(super().encode_table(table) if self.columns else None, feeds)

    def read_table(self, table: Table) -> Feeds:
        table, found = self._find(table, self._field_names)
        matrix = np.empty((len(table), len(self.sources)))
        warnings: list[Notice] = []
        for index, source in enumerate(self.sources):
            reading = table.read(found[source.name], source.reader, called=source.name)
            matrix[:, index] = reading.values
            warnings += reading.warnings
        return self._feeds(
            matrix, lambda name: table.cells(found[name]).to_list(), warnings, table.where
        )

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"kind": "text", "name": each["name"]} if each.get("categories") == [] else each
            for each in super().describe()
        ]

    def series(self, tensors: Tensors) -> list[Series]:
        score = Series("base model", tensors[FEATURES][:, -1], measure="score", is_fitted=True)
        return [*super().series(tensors), score]

    def traits(self, rows: Table | Sequence[Any], tensors: Tensors) -> Traits:
        """Free text that only the user's model reads counts by the score, which is rounded."""
        score = tensors[FEATURES][:, -1].astype(np.float16)
        traits = traits_of(self._decoded(tensors), len(rows))
        has_prose = any(each["kind"] == "text" for each in self.describe())
        return replace(traits, numbers=[*traits.numbers, score]) if has_prose else traits

    def mixture(self, record: Record, background: Record) -> Mixture:
        """The user's model has to read each mixed row."""
        names = [name for name in self._field_names if record[name] != background[name]]

        def encode(masks: Array) -> Tensors:
            taken = ({name: record[name] for name in compress(names, each)} for each in masks)
            return self.encode_records([{**background, **each} for each in taken]).tensors

        return Mixture({name: (record[name], background[name]) for name in names}, encode)

    def _decoded(self, tensors: Tensors) -> list[tuple[Column, Floats]]:
        """Stored held-out rows have only the features."""
        read = zip(self.sources, tensors[_SOURCES].T, strict=True) if _SOURCES in tensors else ()
        pairs = [*read, *super()._decoded(tensors)]
        return [*{column.name: (column, values) for column, values in pairs}.values()]

    def probes(self, sample: Tensors) -> tuple[Tensors, Tensors]:
        """Each column's probes in turn, without those that the user's model rejects."""
        records = [*self._accepted_probes()]
        feeds: Tensors = {
            c.name: np.array([each[c.name] for each in records], c.dtype) for c in self.fields
        }
        return feeds, self.encode(records).tensors

    @cached_property
    def _field_names(self) -> list[str]:
        return [column.name for column in self.fields]

    @cached_property
    def _graph(self) -> UserGraph:
        return UserGraph(self.files[USER_MODEL], self.is_batched)

    def _read_records(self, records: Sequence[object]) -> Feeds:
        rows = [cells_of(record, self._field_names, row) for row, record in enumerate(records)]
        cells = dict(zip(self._field_names, zip(*rows, strict=True), strict=True))
        matrix = np.empty((len(rows), len(self.sources)))
        warnings: list[Notice] = []
        for index, source in enumerate(self.sources):
            own = cells[source.name]
            matrix[:, index] = source.reader.read_all(own) or read_each(source, own, warnings)
        return self._feeds(matrix, cells.__getitem__, warnings, "row {}".format)

    def _feeds(
        self,
        matrix: Floats,
        cells: Callable[[str], Sequence[object]],
        assumptions: list[Notice],
        where: Callable[[int], str],
    ) -> Feeds:
        """`matrix` is what the readers of the `sources` made of the `cells`."""
        values: Tensors = {}
        for source, read in zip(self.sources, matrix.T, strict=True):
            if isinstance(source, TextColumn):
                values[source.name] = source.texts(cells(source.name), read)
                if not source.categories:
                    read[read == OTHER] = 0  # new free text is no news
            else:
                values[source.name] = read
        tensors = {each.name: each.tensor(values, where) for each in self.inputs}
        return Feeds(tensors, matrix, [*notices_on(self.sources, matrix), *assumptions], where)

    def _with_score(self, ordinary: Encoded | None, feeds: Feeds) -> Encoded:
        with np.errstate(over="ignore"):
            score = self._graph.run(feeds.tensors, feeds.where)[:, -1:].astype(np.float32)
        _require_finite(score, feeds)
        if ordinary is None:
            return Encoded({FEATURES: score, _SOURCES: feeds.cells}, _merged(feeds.warnings))
        features = np.concatenate([ordinary.tensors[FEATURES], score], axis=1)
        warnings = _merged([*ordinary.warnings, *feeds.warnings])
        return Encoded({FEATURES: features, _SOURCES: feeds.cells}, warnings)

    def _freeze_features(self, op: Builder) -> str:
        score = self._freeze_score(op)
        return op("Concat", super()._freeze_features(op), score, axis=1) if self.columns else score

    def _freeze_score(self, op: Builder) -> str:
        import onnx

        numbers = {column.name for column in self.fields if column.dtype is float}
        if lost := [c.name for c in self.sources if c.name in numbers and c.dtype is not float]:
            raise SepnetError(
                f"The base model reads {listing(lost)} as text, which a frozen model would take as "
                "numbers. Train again with --categorical."
            )
        model = onnx.load_from_string(self.files[USER_MODEL])
        (output,) = op.include(model, [each.freeze(op) for each in self.inputs])
        last = op("Gather", op("Flatten", output, axis=1), [-1], axis=1)
        score = op.cast(op.cast(last, np.float32), float)
        is_wild = op("Or", op("IsNaN", score), op("IsInf", score))
        return op.cast(op.fail_if(is_wild, score, _NOT_FINITE), np.float32)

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


def _require_finite(score: Array, feeds: Feeds) -> None:
    for row in np.flatnonzero(~np.isfinite(score))[:1].tolist():
        missing = [
            each["column"]
            for each in feeds.warnings
            if each["code"] == "missing_value" and row in each["rows"]
        ]
        cause = f" The row has no value for {listing(missing)}, which that model may need."
        raise InputError(
            f"For {feeds.where(row)}, {_NOT_FINITE}: {quote(score[row].item())}."
            + (cause if missing else ""),
            code="rejected_by_model",
            row=row,
        )


def _merged(warnings: Sequence[Notice]) -> list[Notice]:
    """Each warning once, in an order that does not depend on the other calls in a batch."""
    merged: dict[str, Notice] = {}
    for warning in warnings:
        rows = merged.get(warning["message"], warning)["rows"]
        merged[warning["message"]] = {**warning, "rows": sorted({*rows, *warning["rows"]})}
    return [merged[message] for message in sorted(merged)]
