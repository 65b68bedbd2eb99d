"""Matching the model that a user gave with --base to the table, and trying it on the rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from sepnet._arrays import Array, in_chunks
from sepnet._base_graphs import UserGraph
from sepnet._errors import BundleError, InputError, listing, quote, suggestion
from sepnet._inputs import (
    BooleanColumn,
    Column,
    NumericColumn,
    ScoredTableEncoder,
    Source,
    TableEncoder,
    TextColumn,
    UserInput,
)
from sepnet._onnx import Session
from sepnet._tables import (
    MISSING,
    BooleanFormat,
    CategoryFormat,
    FormatInference,
    NumberFormat,
    Table,
    category_key,
    match_names,
    sole,
    text_of,
)
from .._dataset import FEW, MAX_CATEGORIES, centre_and_scale, range_of
from .._split import Split, Subset
from .graph_fitter import GraphFile
from .user_graph import known_texts, read_score_graph

_DTYPES: dict[int, Any] = {
    TensorProto.FLOAT: "float32",
    TensorProto.DOUBLE: "float64",
    TensorProto.INT64: "int64",
    TensorProto.INT32: "int32",
    TensorProto.BOOL: "bool",
    TensorProto.STRING: "object",
}
_BLANKS = ("", "nan", "None", "<NA>")  # as exporters write the category of missing cells
_NUMERIC_TRUTHS = {"0", "1", "true", "false"}  # which pandas reads as numbers, unlike yes and no
_TRIAL_ROWS = 512
_ROUNDING = 1e-3


class UserModel(NamedTuple):
    """A user's model, matched to a table."""

    encoder: ScoredTableEncoder
    graph: GraphFile
    read_as: dict[str, str]
    notes: list[str]


def read_user_model(path: Path, ordinary: TableEncoder, split: Split) -> UserModel:
    """The model in a file. Of the `ordinary` features, those stay that tell a group or a cost."""
    columns = ordinary.columns
    if not split.task.groupings:
        columns = [each for each in columns if each.name in split.task.extra_columns]
    model, output = read_score_graph(path)
    content = model.SerializeToString()
    try:
        session = Session(content, threads=1)
    except BundleError as fault:
        raise InputError(f"Cannot use {path}. {fault}") from None
    inputs = [_fit_input(each, model.graph, split, path) for each in model.graph.input]
    _require_distinct(inputs, path)
    _require_texts_read(inputs, split.schema.roles.base_texts, path)
    encoder = ScoredTableEncoder(columns=columns, inputs=inputs)
    training = split.tables[Subset.TRAINING]
    trial = training.take(in_chunks(len(training), _TRIAL_ROWS)[0])
    rows = encoder.encode_table(trial).tensors
    batched = UserGraph(columns=[each.name for each in encoder.sources])
    base = batched.model_copy(update={"is_batched": False})
    alone = base.output(session, rows, trial.where)
    _require_one_score(alone, f"The output {quote(output)} of {path}")
    if _takes_batches(model.graph) and _agree(
        batched.output(session, rows, trial.where), alone, path
    ):
        base = batched

    unread = (each.name for each in ordinary.columns if each not in columns)
    read_as = dict.fromkeys(unread, "not an input: the score stands for it")
    read_as |= {c.name: _read_as(c, each, columns) for each in inputs for c in each.columns}
    score = f"{'the second column of ' if alone.shape[1] == 2 else ''}its output {quote(output)}"
    notes = [f"{path} reads {_reading(inputs)}. Its score is {score}."]
    notes += _unknown_text_notes(inputs, model.graph, training)
    return UserModel(encoder, GraphFile(base, content), read_as, notes)


def _fit_input(
    declared: onnx.ValueInfoProto, graph: onnx.GraphProto, split: Split, path: Path
) -> UserInput:
    subject = f"The input {quote(declared.name)} of {path}"
    dtype = _DTYPES.get(declared.type.tensor_type.elem_type)
    if dtype is None:
        raise InputError(f"{subject} must be a tensor of float, double, integer, bool or string.")
    shape = _shape(declared)
    if len(shape) not in (1, 2) or None in shape[1:]:
        raise InputError(f"{subject} must have the shape [rows] or [rows, a fixed number].")
    if shape[0] not in (None, 1):
        raise InputError(
            f"{subject} takes exactly {shape[0]} rows at a time. Export it with a first axis of "
            "any length, as FloatTensorType([None, ...]) has."
        )
    width = shape[-1] if len(shape) == 2 else 1
    may_be_matrix = len(graph.input) == 1 and dtype != "object"
    name = _named_column(declared.name, split.labelled, subject) if width == 1 else None
    if name is None and width == 1 and dtype == "object" and len(graph.input) == 1:
        # A pipeline on a list of texts gives its input no column's name.
        name = sole(split.schema.roles.base_texts)
    if name is not None:
        _require_allowed(name, split, path)
        names = [name]
    elif may_be_matrix:
        names = _matrix_columns(width or 1, split, subject)
    elif width == 1:
        advice = suggestion(declared.name, split.labelled.names)
        if dtype == "object" and len(graph.input) == 1:
            advice += " Name the one that it reads with --text."
        raise InputError(f"{subject} is no column of {split.labelled.source}. {advice}")
    else:
        raise InputError(
            f"{subject} has {width} columns. Export the model with one input for each column, "
            "under the column's name, or with one matrix of numbers as its only input."
        )
    sources = [
        _fit_text(name, known_texts(graph, declared.name), split)
        if dtype == "object"
        else _fit_number(name, split, is_whole=np.dtype(dtype).kind != "f")
        for name in names
    ]
    return UserInput(name=declared.name, dtype=dtype, columns=sources, is_flat=len(shape) == 1)


def _shape(declared: onnx.ValueInfoProto) -> list[int | None]:
    """None stands for an axis of any length."""
    axes = declared.type.tensor_type.shape.dim
    return [axis.dim_value if axis.dim_value > 0 else None for axis in axes]


def _takes_batches(graph: onnx.GraphProto) -> bool:
    return all(_shape(each)[0] is None for each in graph.input)


def _named_column(input_name: str, table: Table, subject: str) -> str | None:
    found = [name for name in table.names if input_name in (name, _as_exported(name))]
    found = found or match_names([input_name], table.names)[input_name]
    if len(found) > 1:
        raise InputError(f"{subject} could be any of {listing(found)}. Rename all but one.")
    return found[0] if found else None


def _as_exported(name: str) -> str:
    """The name that skl2onnx gives to a column's input."""
    return re.sub(r"^(?=[0-9])|[^\w+]", "_", name)


def _require_allowed(name: str, split: Split, path: Path) -> None:
    if why := split.schema.roles.not_inputs.get(name):
        raise InputError(f"{path} reads the column {quote(name)}, which is no input: it is {why}.")


def _require_distinct(inputs: Sequence[UserInput], path: Path) -> None:
    counts = Counter(column.name for each in inputs for column in each.columns)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"Several inputs of {path} have names that fit {listing(repeated)}.")


def _require_texts_read(inputs: Sequence[UserInput], texts: Sequence[str], path: Path) -> None:
    read = {column.name for each in inputs if each.dtype == "object" for column in each.columns}
    if unread := [name for name in texts if name not in read]:
        raise InputError(
            f"{path} does not read {listing(unread)} as text, and with --base nothing else would. "
            "Leave out --text."
        )


def _matrix_columns(width: int, split: Split, subject: str) -> list[str]:
    table = split.labelled
    roles = split.schema.roles
    names = [name for name in table.names if name not in roles.not_inputs]
    names = [name for name in names if _is_numeric(name, split)]
    if len(names) == width:
        return names
    barred = [name for group in roles.sensitive for name in group if name in roles.not_inputs]
    found = f": {listing(names, most=len(names))}" if names else ""
    hint = f" --fair-input lets it read {listing(barred)}." if barred and len(names) < width else ""
    raise InputError(
        f"{subject} takes {width} numbers for each row, and the numeric inputs of {table.source} "
        f"are {len(names)}{found}. They go to the model in that order; --drop chooses among them, "
        f"and --numeric adds one.{hint}"
    )


def _is_numeric(name: str, split: Split) -> bool:
    format = split.schema.formats.get(name)
    if isinstance(format, BooleanFormat):
        words = set(map(category_key, split.labelled.column(name).drop_nulls().unique()))
        return words - format.missing_keys <= _NUMERIC_TRUTHS
    return isinstance(format, NumberFormat)


def _fit_number(name: str, split: Split, is_whole: bool) -> Source:
    schema = split.schema
    format = schema.formats.get(name)
    if isinstance(format, BooleanFormat):
        return BooleanColumn(name=name, format=format)
    if not isinstance(format, NumberFormat):  # such as codes, which are categories to sepnet
        missing = schema.roles.missing[name]
        try:
            format = FormatInference(schema.table).number_format(name, missing)
        except InputError as fault:
            raise InputError(f"The base model takes {quote(name)} as a number. {fault}") from None
    values = split.tables[Subset.TRAINING].read(name, format).values
    centre, scale = centre_and_scale(values)
    if is_whole:
        centre = round(centre)
        scale = max(1, round(scale))
    return NumericColumn(
        name=name, centre=centre, scale=scale, format=format, seen=range_of(values)
    )


def _fit_text(name: str, known: set[str], split: Split) -> Source:
    """`known` holds the model's own texts, among which a word such as ? or NA is a category."""
    missing = split.schema.roles.missing[name]
    missing_keys = MISSING.union(map(category_key, missing))
    counts = _count_texts(split.tables[Subset.TRAINING], name)
    # A file's padding may be part of the model's categories and not of the cells, or the reverse.
    by_trimmed = {text_of(text): text for text in sorted(known)}
    respelt = {
        text: by_trimmed[text_of(text)]
        for text in (*by_trimmed, *counts)
        if text not in known and text_of(text) in by_trimmed
    }
    values = [
        text
        for text, _ in counts.most_common()
        if text in known or text in respelt or category_key(text_of(text)) not in missing_keys
    ]
    is_free = name in split.schema.roles.base_texts or len(values) > max(FEW, counts.total() / 2)
    return TextColumn(
        name=name,
        categories=[] if is_free else values[:MAX_CATEGORIES],
        format=CategoryFormat(missing=missing),
        blank=next((text for text in _BLANKS if text in known), ""),
        respelt=respelt,
    )


def _count_texts(table: Table, name: str) -> Counter[str]:
    """A column's cells with their padding, without the empty ones."""
    cells = table.cells(name).to_list()
    return Counter(
        cell if isinstance(cell, str) else text_of(cell) for cell in cells if text_of(cell)
    )


def _require_one_score(outputs: Array, subject: str) -> None:
    width = outputs.shape[1]
    if width not in (1, 2):
        raise InputError(
            f"{subject} has {width} numbers for each row. --base takes a model of two classes: "
            "their probabilities, or one score."
        )
    sums = outputs[np.isfinite(outputs).all(axis=1)].sum(axis=1)
    if width == 2 and not np.allclose(sums, sums[:1], rtol=0, atol=_ROUNDING):
        raise InputError(
            f"{subject} has two columns that are not the probabilities of two classes, so neither "
            "is a score alone. If they are logits, export the model with a softmax after them."
        )


def _agree(together: Array, alone: Array, path: Path) -> bool:
    """Whether a batch gives each row the very bits that it gets alone, as trees do."""
    if not np.allclose(together, alone, _ROUNDING, _ROUNDING, equal_nan=True):
        raise InputError(
            f"{path} gives a row another score alone than among others. Export it for inference, "
            "without dropout or statistics of the batch."
        )
    return np.array_equal(together[:, -1], alone[:, -1], equal_nan=True)


def _read_as(source: Source, given: UserInput, columns: Sequence[Column]) -> str:
    kind: str = "text" if given.dtype == "object" else given.dtype
    if source.kind == "boolean" and given.dtype != "bool":
        kind += " (true is 1)"
    is_shared = any(column.name == source.name for column in columns)
    return f"an input of the base model{' too' if is_shared else ''}, as {kind}"


def _reading(inputs: Sequence[UserInput]) -> str:
    names = [column.name for each in inputs for column in each.columns]
    shown = listing(names, most=len(names))
    if len(inputs) == 1 and inputs[0].name != names[0]:
        return f"{shown}, in that order, as its input {quote(inputs[0].name)}"
    return f"{shown} by name"


def _unknown_text_notes(
    inputs: Sequence[UserInput], graph: onnx.GraphProto, training: Table
) -> Iterator[str]:
    """A one-hot encoder may ignore what it does not know, and then gives a poor score quietly."""
    for each in inputs:
        column = each.columns[0]
        if not (isinstance(column, TextColumn) and column.categories):
            continue
        known = known_texts(graph, each.name) | column.respelt.keys()
        counts = _count_texts(training, column.name)
        unknown = [text for text, _ in counts.most_common() if text not in known]
        if known and sum(counts[text] for text in unknown) > counts.total() / 2:
            yield (
                f"The base model lists no category for most values of {quote(column.name)}, such "
                f"as {listing(unknown, 3)}. Check that they are written as when it was trained."
            )
