"""What a client makes of a caller's data, from no more than a server's list of the inputs."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from .._tables import Table, as_table
from .image import ImageEncoder, paths_in


def records_to_send(
    inputs: Sequence[Mapping[str, Any]], data: Any
) -> Table | Sequence[object] | bytes | str | PathLike[str]:
    """Rows, or else a table's file. A server opens no path, so an image's becomes a `Path`."""
    first = inputs[0]
    if first.get("kind") != "picture":
        if isinstance(data, list | tuple | bytes | str | PathLike):
            return data
        return [data] if isinstance(data, Mapping) else as_table(data)
    encoder = ImageEncoder(name=first["name"], shape=(1, 1, 1))
    rows = encoder.rows_in(data)
    if not isinstance(rows, Table):
        return rows
    column = encoder.name_among(rows.names)
    cells: dict[str, Sequence[object]] = {name: rows.cells(name).to_list() for name in rows.names}
    if rows.folder is not None:
        cells[rows.find(column)] = paths_in(rows, column)
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
