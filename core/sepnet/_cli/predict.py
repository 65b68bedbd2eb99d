"""`sepnet predict`: a file of any size, one batch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import orjson

from sepnet._arrays import in_chunks
from sepnet._cells.text import text_of
from sepnet._cli.flags import Alpha, BoundsFlags, FileFlags, Json, Lambda, Ray, Snap
from sepnet._cli.output import open_output, output_format
from sepnet._documents import Notice, Predictions
from sepnet._errors import InputError
from sepnet._reports.spreadsheet import delimited, prediction_cells
from sepnet._reports.terminal import console
from sepnet._runtime.engine import Engine
from sepnet._runtime.model import Model
from sepnet._tables import Table, read_batches

Batches = Iterable[tuple[Table, Predictions]]


def predict(
    model: Path,
    data: Path,
    /,
    *,
    ray: Ray = None,
    snap: Snap = False,
    bounds: BoundsFlags = BoundsFlags(),
    alpha: Alpha = None,
    lambda_: Lambda = None,
    keep: Sequence[str] = (),
    out: Path | None = None,
    json: Json = False,
    file: FileFlags = FileFlags(),
) -> None:
    """Predict every row of a table at one ray, or within bounds. Default: equal weights.

    Parameters
    ----------
    model
        The bundle's folder.
    data
        The table. For a picture model, also a picture or a folder of them.
    keep
        A column, such as an identifier, to copy into CSV output. Repeatable.
    out
        Write to a .csv, .tsv or .json file. Default: CSV on standard output.
    """
    format = output_format(out, ("csv", "tsv", "json"), reading=data) if out else "csv"
    if json and out and format != "json":
        raise InputError(f"--json cannot be written to {out}. Name a .json file.")
    if keep and (json or format == "json"):
        console(stderr=True).print("--keep copies columns into CSV and TSV only, not into JSON.")
    engine = Engine(model, "auto")
    at_ray = partial(
        Model(engine).predict,
        ray=ray,
        snap=snap,
        alpha=alpha,
        lambda_=lambda_,
        **bounds.arguments(),
    )
    encoder = engine.manifest.encoder
    tables = read_batches(data, file.options(), encoder.rows_at_once)
    if listed := encoder.list_files(data):
        tables = map(listed.take, in_chunks(len(listed), encoder.rows_at_once))
        keep = keep or listed.names
    batches = _reported((table, at_ray(table)) for table in tables)
    with open_output(out) as stream:
        if json or format == "json":
            _write_json(stream, batches)
        else:
            _write_rows(stream, batches, keep, "\t" if format == "tsv" else ",")


def _reported(batches: Batches) -> Iterator[tuple[Table, Predictions]]:
    """Pass the batches on, with progress and at the end their warnings on standard error."""
    errors = console(stderr=True)
    rows = 0
    warned = Counter[str]()
    for table, answer in batches:
        if rows:
            errors.print(f"{rows:,} rows predicted")
        yield table, answer
        rows += len(table)
        warned.update({each["message"]: len(each.get("rows", ())) for each in answer["warnings"]})
    for message, count in warned.items():
        errors.print(f"{message} ({count:,} of {rows:,} rows)" if count else message)


def _write_rows(stream: BinaryIO, batches: Batches, keep: Sequence[str], separator: str) -> None:
    for index, (table, answer) in enumerate(batches):
        kept = [map(_as_written, table.cells(name).to_list()) for name in keep]
        if index == 0:
            header = [name for name, _ in prediction_cells(answer["predictions"][0])]
            stream.write(delimited([[*keep, *header]], separator))
        rows = (
            [*copied, *(cell for _, cell in prediction_cells(prediction))]
            for prediction, *copied in zip(answer["predictions"], *kept, strict=True)
        )
        stream.write(delimited(rows, separator))


def _as_written(cell: object) -> str:
    return cell if isinstance(cell, str) else text_of(cell)


def _write_json(stream: BinaryIO, batches: Batches) -> None:
    """The document that one call on the whole file would give."""
    rows = 0
    warnings: dict[str, Notice] = {}
    for table, answer in batches:
        head = {k: v for k, v in answer.items() if k not in ("predictions", "warnings")}
        stream.write(b"," if rows else orjson.dumps(head)[:-1] + b',"predictions":[')
        stream.write(orjson.dumps(answer["predictions"])[1:-1])
        for notice in answer["warnings"]:
            if "rows" not in notice:
                warnings[notice["message"]] = notice
                continue
            merged = warnings.setdefault(notice["message"], {**notice, "rows": []})
            merged["rows"] += [rows + row for row in notice["rows"]]
        rows += len(table)
    stream.write(b'],"warnings":' + orjson.dumps(list(warnings.values())) + b"}\n")
