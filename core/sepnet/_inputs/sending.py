"""What a client makes of a caller's data, from no more than a server's list of the inputs."""

import base64
import io
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from PIL import Image

from .._tables import Table, as_table
from .image import ImageEncoder, paths_in


def records_to_send(
    inputs: Sequence[Mapping[str, Any]], data: Any
) -> Table | Sequence[object] | bytes | str | PathLike[str]:
    """Rows, or else a table's file. Where the inputs are not known, the data must show an image."""
    if not inputs and isinstance(data, Image.Image | Mapping | list | tuple):
        return [*map(_as_text, data if isinstance(data, list | tuple) else [data])]
    if inputs and inputs[0].get("kind") == "picture":
        return _images(ImageEncoder(name=inputs[0]["name"], shape=(1, 1, 1)), data)
    if isinstance(data, list | tuple | bytes | str | PathLike):
        return data
    if isinstance(data, Mapping):
        return [data]
    table = as_table(data)
    table.require([each["name"] for each in inputs])  # records could not show a repeated column
    return table


def _images(encoder: ImageEncoder, data: Any) -> Sequence[object]:
    """A server opens no path, so each image goes as base64."""
    rows = encoder.rows_in(data)
    if isinstance(rows, Table):
        column = rows.find(encoder.name_among(rows.names))
        cells: dict[str, Sequence[object]] = {
            name: rows.cells(name).to_list() for name in rows.names
        }
        if rows.folder is not None:
            cells[column] = paths_in(rows, column)
        rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    return [*map(_as_text, rows)]


def _as_text(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _as_text(cell) for name, cell in value.items()}
    if isinstance(value, Image.Image):
        # As a local model would read it, by the orientation that it declares.
        value.save(file := io.BytesIO(), "PNG", exif=value.getexif())
        value = file.getvalue()
    if isinstance(value, PathLike):
        value = Path(value).read_bytes()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value
