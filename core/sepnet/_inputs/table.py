"""The encoder of a table model: raw columns in, one `features` matrix out."""

from collections.abc import Collection, Sequence
from functools import cached_property
from operator import le
from typing import Any, Literal, Self

import numpy as np

from .._arrays import Array, Floats, Tensors, TensorSpec
from .._dependence import Traits
from .._documents import FormField, Notice
from .._errors import quote
from .._onnx import Builder
from .._series import Series
from .._tables import OTHER, Assumed, Table, assumption, bad_cell, match_names
from .columns import (
    CategoricalColumn,
    Column,
    DateColumn,
    NumericColumn,
    cells_as_read,
    log_odds,
    plausible_range,
    series_of,
    typical_cell,
)
from .dates import CalendarPart, calendar_feature
from .encoder import Difference, Encoded, Encoder, Mixture, Record, cells_of_all

FEATURES = "features"
_MAX_FEATURE = 1e20  # far outside any training range, and safe to do float32 arithmetic on
_FEATURE_DIGITS = 7  # that a float32 keeps

_UNSEEN = "holds a category that training saw rarely or never"
_OUT_OF_RANGE = "holds a number far outside its range in training. Check its unit and its sign"


class TableEncoder(Encoder):
    """The encoder of a table. It gives a feature for each column, and then the calendar's."""

    kind: Literal["table"] = "table"
    columns: list[Column]

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def calendar(self) -> list[tuple[int, CalendarPart]]:
        """The position of a date column, and the part of it, for each further feature."""
        dates = ((i, each) for i, each in enumerate(self.columns) if isinstance(each, DateColumn))
        return [(index, part) for index, column in dates for part in column.parts]

    def encode_records(self, records: Sequence[object]) -> Encoded:
        if not self.columns:  # a base model reads all that there is
            return Encoded({FEATURES: np.empty((len(records), 0), np.float32)}, [])
        rows = cells_of_all(records, self.names)
        values: list[float] = []
        warnings: list[Notice] = []
        for column, cells in zip(self.columns, zip(*rows, strict=True), strict=True):
            values += column.reader.read_all(cells) or read_each(column, cells, warnings)
        matrix = np.fromiter(values, np.float64, len(values)).reshape(-1, len(rows)).T.copy()
        # NumPy's checks cost a lone record more than all the rest, and few records need them.
        is_plain = len(rows) == 1 and not warnings and OTHER not in values
        lows, highs = self._ordinary
        if is_plain and all(map(le, lows, values)) and all(map(le, values, highs)):
            return Encoded({FEATURES: self._features(matrix).astype(np.float32)}, [])
        return self._checked(matrix, warnings)

    def encode_table(self, table: Table) -> Encoded:
        if not self.columns:
            return Encoded({FEATURES: np.empty((len(table), 0), np.float32)}, [])
        matrix = np.empty((len(table), len(self.columns)))
        warnings: list[Notice] = []
        table, found = self._find(table, self.names)
        for index, name in enumerate(found.values()):
            column = self.columns[index]
            matrix[:, index], assumptions = table.read(name, column.reader, called=column.name)
            warnings += assumptions
        return self._checked(matrix, warnings)

    @property
    def feature_count(self) -> int:
        return len(self.columns) + len(self.calendar)

    @property
    def fields(self) -> Sequence[Column]:
        """The columns that a record must have."""
        return self.columns

    def signature(self) -> list[TensorSpec]:
        return [TensorSpec(column.name, column.dtype) for column in self.fields]

    def describe(self) -> list[dict[str, Any]]:
        return [each.model_dump(include={"kind", "name", "categories"}) for each in self.fields]

    def form(self) -> list[FormField]:
        return [column.form_field() for column in self.fields]

    def example(self) -> dict[str, Any]:
        return {column.name: column.example() for column in self.fields}

    def with_ranges(self, tensors: Tensors) -> Self:
        def lacks_range(column: Column) -> bool:
            return isinstance(column, NumericColumn) and column.seen is None

        def ranged(column: Column, values: Floats) -> Column:
            finite = values[np.isfinite(values)].tolist()
            if not (lacks_range(column) and finite):
                return column
            return column.model_copy(update={"seen": (min(finite), max(finite))})

        if not any(map(lacks_range, self.columns)):
            return self
        columns = [ranged(*each) for each in self._decoded(tensors)]
        return type(self)(**{**dict(self), "columns": columns})

    def series(self, tensors: Tensors) -> list[Series]:
        return [series_of(*each) for each in self._decoded(tensors)]

    def traits(self, rows: Table | Sequence[Any], tensors: Tensors) -> Traits:
        return traits_of([*zip(self.columns, tensors[FEATURES].T, strict=False)], len(rows))

    def records_of(
        self, rows: Table | Sequence[Any], tensors: Tensors, others: Sequence[str] | None = ()
    ) -> Sequence[Record]:
        """The rows as records. The inputs go by the model's names, and `others` as they came."""
        if not isinstance(rows, Table):
            return [self._record_with(others, each) for each in rows]
        rows, found = self._find(rows, [*self._wanted])
        own = {
            column.name: cells_as_read(column, rows, found[column.name]) for column in self.fields
        }
        spare = [name for name in rows.names if name not in found.values()]
        named = {name: name for name in _among(others, spare)} | found
        columns = {name: own.get(name) or rows.cells(at).to_list() for name, at in named.items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def typical(self, tensors: Tensors | None) -> dict[str, Any]:
        decoded = self._decoded(tensors) if tensors else []
        usual = {column.name: column.example() for column in self.fields}
        return usual | {column.name: typical_cell(column, values) for column, values in decoded}

    def mixture(self, record: Record, background: Record) -> Mixture:
        own, other = self.encode_records([record, background]).tensors[FEATURES]
        differs = (own != other) & ~(np.isnan(own) & np.isnan(other))
        # For each feature, the position of the column that it comes from.
        owners = np.array([*range(len(self.columns)), *(at for at, _ in self.calendar)], int)
        players = np.unique(owners[differs])
        positions = np.searchsorted(players, owners[differs])

        def encode(masks: Array) -> Tensors:
            features = np.tile(own, (len(masks), 1))
            features[:, differs] = np.where(masks[:, positions], own[differs], other[differs])
            return {FEATURES: features}

        columns = (self.names[each] for each in players)
        return Mixture([Difference(n, record.get(n), background.get(n)) for n in columns], encode)

    def _find(self, table: Table, names: Sequence[str]) -> tuple[Table, dict[str, str]]:
        """The table with the optional columns that it lacks, and its spelling of each name."""
        columns = [each for each in (*self.columns, *self.fields) if each.is_repeated]
        table = table.with_empty([each.name for each in columns if each.is_optional])
        found = table.require(names, repeated=[each.name for each in columns])
        return table, dict(zip(names, found, strict=True))

    def _decoded(self, tensors: Tensors) -> list[tuple[Column, Floats]]:
        """Each column's values in their own units, without the digits that rounding made up."""
        decoded = []
        for column, feature in zip(self.columns, tensors[FEATURES].T, strict=False):
            offset = feature.astype(np.float64) * column.scale
            size = np.floor(np.log10(np.where(np.abs(offset) > 0, np.abs(offset), np.nan)))
            grain = 10.0 ** np.minimum(_FEATURE_DIGITS - 2 - size, 300)
            values = offset + column.centre
            rounded = np.round(values * grain) / grain
            decoded.append((column, np.where(np.isfinite(rounded), rounded + 0.0, values)))
        for index in self._probabilities:
            halves = np.tanh(tensors[FEATURES][:, index].astype(np.float64) / 2)
            decoded[index] = self.columns[index], ((1 + halves) / 2).round(_FEATURE_DIGITS - 1)
        return decoded

    @cached_property
    def _wanted(self) -> dict[str, None]:
        return dict.fromkeys(each.name for each in self.signature())

    def _record_with(self, others: Sequence[str] | None, record: Record) -> Record:
        if not record.keys() >= self._wanted.keys():
            record = self._renamed(record)
        if len(record) == len(self._wanted):
            return record
        kept = _among(others, [str(key) for key in record if key not in self._wanted])
        return {key: cell for key, cell in record.items() if key in self._wanted or key in kept}

    def _renamed(self, record: Record) -> Record:
        matches = match_names([*self._wanted], map(str, record))
        names = {found: name for name, (found,) in matches.items()}
        return {names.get(str(key), key): cell for key, cell in record.items()}

    def freeze(self, op: Builder, tensors: Sequence[TensorSpec]) -> dict[str, str]:
        """A frozen model has one input for each raw column."""
        op.inputs += [TensorSpec(column.name, column.dtype) for column in self.fields]
        return {FEATURES: self._freeze_features(op)} if self.columns else {}

    def _freeze_features(self, op: Builder) -> str:
        frozen = [column.freeze(op) for column in self.columns]
        features = [own[0] for own in frozen] + [part for own in frozen for part in own[1:]]
        matrix = op("Concat", *(op("Unsqueeze", each, [1]) for each in features), axis=1)
        # Clip does not promise to let NaN through.
        bounded = op(
            "Where", op("IsNaN", matrix), matrix, op("Clip", matrix, -_MAX_FEATURE, _MAX_FEATURE)
        )
        return op.cast(bounded, np.float32)

    def probes(self, sample: Tensors) -> tuple[Tensors, Tensors]:
        feeds = self._column_probes()
        records = [dict(zip(feeds, row, strict=True)) for row in zip(*feeds.values(), strict=True)]
        return feeds, self.encode(records).tensors

    def _column_probes(self) -> Tensors:
        """Every category and word for no value that training saw, and a spread of other values."""
        rows = max((len(column.probes()) for column in self.columns), default=0)
        return {c.name: np.resize(np.array(c.probes(), c.dtype), rows) for c in self.columns}

    @cached_property
    def _probabilities(self) -> list[int]:
        """The positions of the columns whose features are log-odds."""
        return [at for at, each in enumerate(self.columns) if getattr(each, "as_log_odds", False)]

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats, Floats]:
        """Each is one row, since NumPy is quickest on a lone record if the shapes are equal."""
        scaling = [(each.unit, each.centre, each.scale) for each in self.columns]
        units, centres, scales = np.reshape(scaling, (1, -1, 3)).T
        return units.T.copy(), centres.T.copy(), scales.T.copy()

    @cached_property
    def _ordinary(self) -> list[list[float]]:
        """Each column's least and greatest value that needs neither a warning nor clipping."""
        safe = min(_MAX_FEATURE * min(1, each.scale) - abs(each.centre) for each in self.columns)
        ranges = np.array([*map(plausible_range, self.columns)]).clip(-safe, safe)
        return [each.tolist() for each in ranges.T]

    def _features(self, values: Floats) -> Floats:
        units, centres, scales = self._scaling
        scaled = (values / units - centres) / scales
        for index in self._probabilities:
            scaled[:, index] = log_odds(values[:, index])
        if not self.calendar:
            return scaled
        parts = (calendar_feature(values[:, index], part) for index, part in self.calendar)
        return np.column_stack([scaled, *parts])

    @cached_property
    def _checks(self) -> "Checks":
        return checks_of(self.columns)

    def _checked(self, values: Floats, assumptions: list[Notice]) -> Encoded:
        with np.errstate(over="ignore"):
            features = self._features(values).clip(-_MAX_FEATURE, _MAX_FEATURE).astype(np.float32)
        return Encoded(
            {FEATURES: features}, [*notices_on(self.columns, values, self._checks), *assumptions]
        )


def _among(wanted: Sequence[str] | None, names: Sequence[str]) -> Collection[str]:
    """The `names` that spell a wanted one, as a reader of labels would find them. None is all."""
    if wanted is None:
        return dict.fromkeys(names)
    return [name for found in match_names(wanted, names).values() for name in found]


def traits_of(columns: Sequence[tuple[Column, Floats]], rows: int) -> Traits:
    numbers = [values for each, values in columns if not isinstance(each, CategoricalColumn)]
    categories = [values for each, values in columns if isinstance(each, CategoricalColumn)]
    return Traits(rows, numbers, categories)


Checks = tuple[Array, Floats, Floats]
"""For each column: whether it holds categories, and the ends of its plausible range."""


def checks_of(columns: Sequence[Column]) -> Checks:
    is_categorical = np.array([isinstance(each, CategoricalColumn) for each in columns], bool)
    lows, highs = np.reshape([*map(plausible_range, columns)], (-1, 2)).T
    return is_categorical, lows, highs


def notices_on(
    columns: Sequence[Column], values: Floats, checks: Checks | None = None
) -> list[Notice]:
    """Which rows have no value in a column, or one unlike any that training saw."""

    def notices(cells: Array, code: str, what: str) -> list[Notice]:
        if not cells.any():
            return []
        return [
            {
                "code": code,
                "column": columns[index].name,
                "rows": np.flatnonzero(cells[:, index]).tolist(),
                "message": f"Column {quote(columns[index].name)} {what}.",
            }
            for index in np.flatnonzero(cells.any(axis=0)).tolist()
        ]

    is_categorical, lows, highs = checks or checks_of(columns)
    return [
        *notices(np.isnan(values), "missing_value", "has no value"),
        *notices((values == OTHER) & is_categorical, "unseen_category", _UNSEEN),
        *notices((values < lows) | (values > highs), "out_of_range", _OUT_OF_RANGE),
    ]


def read_each(column: Column, cells: Sequence[object], warnings: list[Notice]) -> list[float]:
    values = []
    assumed: dict[str, list[int]] = {}
    read = column.reader.read
    of_texts: dict[str, float] = {}  # a column has few distinct texts, and most are plain
    for row, cell in enumerate(cells):
        if type(cell) is str and cell in of_texts:
            values.append(of_texts[cell])
            continue
        try:
            value = read(cell)
        except ValueError as fault:
            expected = column.reader.expected
            raise bad_cell(f"row {row}", column.name, cell, expected, fault, row=row) from None
        if isinstance(value, Assumed):
            assumed.setdefault(value.reading, []).append(row)
            value = value.value
        elif type(cell) is str:
            of_texts[cell] = value
        values.append(value)
    # Sorted, so that their order does not depend on the other calls in a batch.
    warnings += [assumption(column.name, *each) for each in sorted(assumed.items())]
    return values
