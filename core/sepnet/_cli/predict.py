"""`sepnet predict`: a file of any size, one batch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import orjson

from .._arrays import Array, in_chunks, row_count
from .._documents import Notice
from .._errors import InputError
from .._evidence import check_reasons, with_reasons
from .._inputs import Encoder
from .._model import reason_columns
from .._reports import console, delimited, delimited_columns
from .._runtime import Batch, Call, Outputs, Predictor, PreparedCall, TradeOff
from .._tables import ReadOptions, Table, read_batches, text_of
from .flags import Alpha, BoundsFlags, DeviceFlag, FileFlags, Folder, Json, Lambda, Ray, Snap
from .output import open_output, output_format

_ROWS_WITH_REASONS = 500  # at once, so that progress shows


class Part(NamedTuple):
    """Some of a file's rows. Their outputs are computed as they are read."""

    table: Table
    call: PreparedCall
    outputs: Iterator[Outputs]


def predict(
    model: Folder,
    data: Path,
    /,
    *,
    ray: Ray = None,
    snap: Snap = False,
    bounds: BoundsFlags = BoundsFlags(),
    alpha: Alpha = None,
    lambda_: Lambda = None,
    reasons: int = 0,
    keep: Sequence[str] = (),
    out: Path | None = None,
    json: Json = False,
    device: DeviceFlag = "auto",
    file: FileFlags = FileFlags(),
) -> None:
    """Predict every row of a table at a ray, by a policy or within bounds. Default: the model's.

    Args:
        data: The table. For an image model, also an image or a folder of them.
        reasons: Explain each prediction, by up to this many columns or words on either side.
        keep: A column, such as an identifier, to copy into CSV output. Repeatable.
        out: Write to a .csv, .tsv or .json file. Default: CSV on standard output.
    """
    format = output_format(out, ("csv", "tsv", "json"), reading=data) if out else "csv"
    if json and out and format != "json":
        raise InputError(f"--json cannot be written to {out}. Name a .json file.")
    if keep and (json or format == "json"):
        console(stderr=True).print("--keep copies columns into CSV and TSV only, not into JSON.")
    check_reasons(reasons)
    predictor = Predictor(model, device)
    phi = predictor.manifest.phi.resolve(alpha, lambda_)
    trade_off = predictor.resolve(phi, ray, predictor.bounds(bounds.arguments()), snap)
    if trade_off.is_default and trade_off.policy:  # which a table has no place to name
        console(stderr=True).print(f"Predicting by the default policy, {trade_off.policy}.")
    encoder = predictor.encoder
    tables = tables_in(data, encoder, file.options(), _ROWS_WITH_REASONS if reasons else None)
    if not keep and encoder.list_files(data):
        keep = [each.name for each in encoder.signature()]
    parts = _predicted(predictor, trade_off, tables, reasons)
    with open_output(out) as stream:
        if json or format == "json":
            _write_json(stream, parts, predictor)
        else:
            columns = _tabulated(parts, predictor, keep, reasons)
            _write_rows(stream, columns, "\t" if format == "tsv" else ",")


def tables_in(
    path: Path, encoder: Encoder, options: ReadOptions, rows: int | None = None
) -> Iterator[Table]:
    """A table, or the files that are inputs of the encoder's, some rows at a time."""
    rows = rows or encoder.rows_at_once
    if listed := encoder.list_files(path):
        return map(listed.take, in_chunks(len(listed), rows))
    return read_batches(path, options, rows)


def _predicted(
    predictor: Predictor, trade_off: TradeOff, tables: Iterable[Table], reasons: int
) -> Iterator[Part]:
    """With progress, and at the end the warnings, on standard error."""
    errors = console(stderr=True)
    rows = 0
    warned = Counter[str]()
    for table, batch in _one_ahead((t, predictor.prepare(Call(t, trade_off))) for t in tables):
        if rows:
            errors.print(f"{rows:,} rows predicted")
        (call,) = batch.calls
        outputs = predictor.run_in_pieces(batch, table.where)
        if reasons:
            records = predictor.encoder.records_of(table, batch.tensors)
            outputs = with_reasons(predictor, call, records, reasons, outputs)
        yield Part(table, call, outputs)
        rows += len(table)
        warned.update({each["message"]: len(each.get("rows", ())) for each in call.warnings})
    for message, count in warned.items():
        errors.print(f"{message} ({count:,} of {rows:,} rows)" if count else message)


def _one_ahead(batches: Iterator[tuple[Table, Batch]]) -> Iterator[tuple[Table, Batch]]:
    """The next batch is read while this one runs, since reading alone leaves cores idle."""
    with ThreadPoolExecutor(1) as pool:
        batch = next(batches, None)  # which checks the whole file, and Ctrl-C must not wait for
        while batch:
            following = pool.submit(next, batches, None)
            yield batch
            batch = following.result()


def _write_rows(
    stream: BinaryIO, pieces: Iterable[list[tuple[str, Array]]], separator: str
) -> None:
    for index, columns in enumerate(pieces):
        if index == 0:
            stream.write(delimited([[heading for heading, _ in columns]], separator))
        stream.write(delimited_columns((cells for _, cells in columns), separator))


def _tabulated(
    parts: Iterable[Part], predictor: Predictor, keep: Sequence[str], reasons: int
) -> Iterator[list[tuple[str, Array]]]:
    """The output's columns under their headings, a piece at a time."""
    targets = predictor.task.targets
    reasons = min(reasons, predictor.encoder.most_differences)
    for table, _, pieces in parts:
        kept = [(name, _as_written(table, name)) for name in keep]
        start = 0
        for outputs in pieces:
            predicted = [
                outputs.columns(t) | _reason_cells(outputs, t.name, reasons) for t in targets
            ]
            end = start + row_count(predicted[0])
            columns = [(name, cells[start:end]) for name, cells in kept]
            yield columns + [column for own in predicted for column in own.items()]
            start = end


def _reason_cells(outputs: Outputs, target: str, reasons: int) -> dict[str, Array]:
    """Where a row has fewer reasons, its cells are empty."""
    return {
        name: np.array(["" if e is None or e != e else e for e in cells.tolist()], object)
        for name, cells in reason_columns(outputs.explanations, target, reasons).items()
    }


def _as_written(table: Table, name: str) -> Array:
    cells = table.cells(name).to_list()
    return np.array([cell if isinstance(cell, str) else text_of(cell) for cell in cells], object)


def _write_json(stream: BinaryIO, parts: Iterable[Part], predictor: Predictor) -> None:
    """The document that one call on the whole file would give."""
    rows = 0
    warnings: dict[str, dict[str, Any]] = {}
    for table, call, pieces in parts:
        before = b"," if rows else predictor.json_opening(call)
        for outputs in pieces:
            stream.write(before + outputs.json())
            before = b","
        for notice in call.warnings:
            _merge(warnings, notice, first_row=rows)
        rows += len(table)
    stream.write(b'],"warnings":' + orjson.dumps([*warnings.values()]) + b"}\n")


def _merge(warnings: dict[str, dict[str, Any]], notice: Notice, first_row: int) -> None:
    """Rows are kept as JSON, which takes a fifth of the memory of Python's numbers."""
    if "rows" not in notice:
        warnings[notice["message"]] = {**notice}
        return
    merged = warnings.setdefault(notice["message"], {**notice, "rows": []})
    if rows := [first_row + row for row in notice["rows"]]:
        merged["rows"].append(orjson.Fragment(orjson.dumps(rows)[1:-1]))
