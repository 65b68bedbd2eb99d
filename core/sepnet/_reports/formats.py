"""The formats that a front can be had in, from a route or as a file."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import orjson

from sepnet._documents import Front
from sepnet._reports.spreadsheet import front_csv


class Format(NamedTuple):
    media_type: str
    render: Callable[[Front], bytes]


def _plot(format: Literal["png", "svg"]) -> Callable[[Front], bytes]:
    def render(front: Front) -> bytes:
        from sepnet._reports.plot import plot_front  # matplotlib is slow to import

        return plot_front(front, format)

    return render


FRONT_FORMATS = {
    "png": Format("image/png", _plot("png")),
    "svg": Format("image/svg+xml", _plot("svg")),
    "json": Format("application/json", orjson.dumps),
    "csv": Format("text/csv", front_csv),
}
