"""Fronts, audits and predictions as files. In a spreadsheet's cells, users' text stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, groupby
from typing import Any, Literal, NamedTuple

import numpy as np
import orjson

from .._arrays import Array
from .._documents import Audit, Front

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
# Text that is neither quoted nor marked as text, with either separator.
_ORDINARY = re.compile(r'(?:[^\s=+\-@",\0][^",\t\r\n\0]*)?')


def delimited(rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def delimited_columns(columns: Iterable[Array], separator: str) -> bytes:
    """`delimited`, for many rows. Numbers are spelt as in JSON: 1e-7, and not 1e-07."""
    fields: list[list[bytes]] = []
    for are_numbers, neighbours in groupby(columns, _holds_numbers):
        if are_numbers:
            fields.append(_number_fields(np.column_stack([*neighbours]), separator))
        else:
            fields += [_text_fields(column, separator) for column in neighbours]
    rows = map(separator.encode().join, zip(*fields, strict=True))
    return b"\n".join(rows) + b"\n"


def _holds_numbers(column: Array) -> bool:
    """Whether JSON writes each cell as the number that it is."""
    return column.dtype == np.float64 and column.ndim == 1 and bool(np.isfinite(column).all())


def _number_fields(matrix: Array, separator: str) -> list[bytes]:
    """Each row's numbers, already joined."""
    nested = orjson.dumps(np.ascontiguousarray(matrix), option=orjson.OPT_SERIALIZE_NUMPY)
    mark = separator.encode()
    return nested[2:-2].replace(b",", mark).split(b"]" + mark + b"[")


def _text_fields(column: Array, separator: str) -> list[bytes]:
    def written(cell: object) -> bytes:
        return delimited([[cell]], separator).removesuffix(b"\n")

    @cache  # a few labels fill a whole column
    def text(cell: str) -> bytes:
        return cell.encode() if _ORDINARY.fullmatch(cell) else written(cell)

    return [text(cell) if isinstance(cell, str) else written(cell) for cell in column.tolist()]


def front_csv(front: Front) -> bytes:
    """A row for each ray: its weights, axes, other metrics, `dominated`, intervals and shares."""
    points = front["points"]
    # A metric may be undefined at some rays, whose cells are then empty.
    metrics = list(dict.fromkeys(chain(front["axes"], *(point["metrics"] for point in points))))
    limited = list(dict.fromkeys(chain(*(point.get("intervals", {}) for point in points))))
    header = [*(f"ray.{name}" for name in front["objectives"]), *metrics, "dominated"]
    header += [f"{name}.{end}" for name in limited for end in ("low", "high")]
    header += [f"share.{option}" for option in points[0].get("shares", {})]
    rows = (
        [
            *point["ray"],
            *map(point["metrics"].get, metrics),
            str(point["dominated"]).lower(),
            *(end for name in limited for end in point["intervals"].get(name, ("", ""))),
            *point.get("shares", {}).values(),
        ]
        for point in points
    )
    return delimited([header, *rows])


def _inert(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


class Format(NamedTuple):
    media_type: str
    render: Callable[[Any], bytes]


def _plot(format: Literal["png", "svg"]) -> Callable[[Front], bytes]:
    def render(front: Front) -> bytes:
        from .figures import plot_front  # matplotlib is slow to import

        return plot_front(front, format)

    return render


def _page(audit: Audit) -> bytes:
    from .pages import audit_page  # as is Jinja

    return audit_page(audit).encode()


AUDIT_FORMATS = {
    "html": Format("text/html", _page),
    "json": Format("application/json", orjson.dumps),
}
FRONT_FORMATS = {
    "png": Format("image/png", _plot("png")),
    "svg": Format("image/svg+xml", _plot("svg")),
    "json": Format("application/json", orjson.dumps),
    "csv": Format("text/csv", front_csv),
}
