"""`sepnet drift` and `sepnet audit`: watch a trade-off, and write down what is known of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated

import orjson
from cyclopts import Parameter, validators

from .._documents import Notice
from .._errors import CheckFailedError, InputError, listing
from .._evidence import DriftRows, Setting, about_data, drift_of, setting_of
from .._model import Model
from .._remote import address_of
from .._reports import (
    AUDIT_FORMATS,
    console,
    now_and_then,
    print_audit,
    print_drift,
    print_warnings,
)
from .._runtime import Predictor
from .._tables import Served, Table, read_table, what_was_served
from .flags import Alpha, BoundsFlags, FileFlags, Folder, Json, Lambda, Ray
from .output import open_output, output_format
from .predict import tables_in

_DAY = 86_400


def drift(
    model: Folder,
    data: Path,
    /,
    *,
    ray: Ray = None,
    policy: str | None = None,
    days: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 1,
    check: bool = False,
    json: Json = False,
    file: FileFlags = FileFlags(),
) -> None:
    """Compare unlabelled rows with those of training, and name the columns and outputs that moved.

    Args:
        data: A table, a decision log or its folder. For an image model, also a folder of images.
        policy: Compare the outputs under this policy. Default: the policy or the ray that most of a
            log's rows had, or else the model's own.
        days: Of a log's folder, read the files that were written to in its last so many days.
        check: Exit with status 3 if anything has drifted.
    """
    predictor = Predictor(model)
    logs, warnings = _latest(_logs_in(data, predictor.name), days)
    # A pipe can be read only once, and an image is no log.
    is_table = data.is_file() and not predictor.encoder.list_files(data)
    served = what_was_served(logs or ([data] if is_table else []), file.options())
    if served and ray is None and policy is None:
        setting = _served_setting(predictor, served)
    else:
        setting = setting_of(predictor, ray, policy)
    files = (tables_in(path, predictor.encoder, file.options()) for path in logs or [data])
    result = drift_of(predictor, _read(predictor, chain.from_iterable(files)), setting)
    result["warnings"] += warnings
    if served and served.span:
        result["since"], result["until"] = served.span
    if json:
        print(orjson.dumps(result).decode())
    else:
        print_drift(console(), result)
    print_warnings(result["warnings"])
    if check and result["drifted"]:
        raise CheckFailedError(f"Drift in {listing(result['drifted'])}.")


def _read(predictor: Predictor, tables: Iterable[Table]) -> Iterator[DriftRows]:
    progress, rows = now_and_then(console(stderr=True)), 0
    for table in tables:
        yield DriftRows.read(predictor, table)
        progress(f"{(rows := rows + len(table)):,} rows read")


def _served_setting(predictor: Predictor, served: Served) -> Setting:
    """The log may be of an earlier version, with other policies or objectives."""
    try:
        return setting_of(predictor, None if served.policy else served.ray, served.policy)
    except InputError:
        return setting_of(predictor)


def _latest(logs: Sequence[Path], days: float) -> tuple[list[Path], list[Notice]]:
    """Months of earlier rows would hide what has changed since."""
    written = {path: path.stat().st_mtime for path in logs}
    start = max(written.values(), default=0) - days * _DAY
    latest = [path for path in logs if written[path] >= start]
    if len(latest) == len(logs):
        return latest, []
    message = (
        f"Only the {len(latest):,} of {len(logs):,} files that were written to since "
        f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d %H:%M} UTC are read; see --days."
    )
    return latest, [Notice(code="older_files", message=message)]


def _logs_in(folder: Path, model: str) -> list[Path]:
    """A log's file is named MODEL.TIME.PROCESS.jsonl. A copy of a bundle may have another name."""
    by_model = defaultdict(list)
    for path in sorted(folder.glob("*.*.*.jsonl")):
        if path.stat().st_size:
            by_model[path.name.rsplit(".", 3)[0]].append(path)
    if len(by_model) > 1 and model not in by_model:
        raise InputError(
            f"{folder} holds the decisions of {listing(by_model)}, and none of {model}. Give the "
            "bundle's folder the name that it is served under."
        )
    return by_model.get(model) or next(iter(by_model.values()), [])


def audit(
    model: Folder,
    /,
    *,
    data: Path | None = None,
    ray: Ray = None,
    bounds: BoundsFlags = BoundsFlags(),
    alpha: Alpha = None,
    lambda_: Lambda = None,
    out: Path | None = None,
    json: Json = False,
    file: FileFlags = FileFlags(),
) -> None:
    """Write the evidence on one trade-off as a page that needs no other file, and prints well.

    Args:
        data: Labelled rows to take the evidence on. Default: the bundle's held-out rows.
        out: The .html or .json file to write. Without it, only a summary is printed.
    """
    format = output_format(out, AUDIT_FORMATS, reading=data) if out else None
    table = read_table(data, file.options()) if data else None
    result = Model(Predictor(model)).audit(
        ray, data=table, alpha=alpha, lambda_=lambda_, **bounds.arguments()
    )
    if data:
        result["data"] = about_data(data)
    if format:
        with open_output(out) as written:
            written.write(AUDIT_FORMATS[format].render(result))
    if json:
        print(orjson.dumps(result).decode())
    else:
        print_audit(console(), result)
    print_warnings(result["warnings"])
    if out:
        console(stderr=True).print(f"Wrote {address_of(out) or out}.")
