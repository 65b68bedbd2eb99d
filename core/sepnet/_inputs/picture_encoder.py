"""The encoder of a picture model: one picture for each record, and `pixels` out."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from PIL import Image

from sepnet._cells.columns import bad_cell
from sepnet._errors import TooLargeError
from sepnet._inputs.encoder import Encoded, Encoder
from sepnet._inputs.picture_files import PictureFiles, open_file, paths_in, pictures_at
from sepnet._inputs.pictures import MAX_PIXELS, Shape, is_picture, open_picture, pixels_of
from sepnet._inputs.records import cells_of
from sepnet._tables import Table, as_table

PIXELS = "pixels"
MAX_PIXELS_AT_ONCE = 4 * MAX_PIXELS
"""For pictures that are sent, since a few bytes can stand for very many pixels."""

_USUAL_NAME = "image"
_DATA_URL_OR_SPACE = re.compile(r"^data:[^,]*,|\s")


class PictureEncoder(Encoder):
    rows_at_once: ClassVar[int] = 1_000
    takes_pictures: ClassVar[bool] = True
    kind: Literal["picture"] = "picture"
    name: str
    """The column that named the pictures in training. `image` is accepted in its place."""
    shape: Shape
    """What every picture is brought to."""

    def is_record(self, data: object) -> bool:
        is_file = isinstance(data, bytes) and is_picture(data)
        return is_file or isinstance(data, Image.Image | Mapping)

    def list_files(self, path: object) -> Table | None:
        found = pictures_at(Path(path)) if isinstance(path, str | PathLike) else []
        return as_table({self.name: found}) if found else None

    def encode_records(self, records: Sequence[object]) -> Encoded:
        """A record is a picture or holds one: as bytes, base64, a `Path` or a Pillow image.

        A text is never taken for a path, so no request can name a file of the server's.
        """
        rows, spent = [], 0
        for row, record in enumerate(records):
            cell, name = self._cell(record, row), f"Row {row}"
            if isinstance(cell, PathLike):
                with open_file(Path(cell)) as picture:
                    rows.append(pixels_of(picture, self.shape, str(cell)))
            elif isinstance(cell, Image.Image):
                rows.append(pixels_of(cell.copy(), self.shape, name))
            else:
                picture = open_picture(io.BytesIO(self._content(cell, row)), name)
                spent += max(picture.width * picture.height, self.shape[0] * self.shape[1])
                if spent > MAX_PIXELS_AT_ONCE:
                    raise TooLargeError(
                        f"The pictures have more than {MAX_PIXELS_AT_ONCE:,} pixels together. "
                        f"Send at most the first {row:,} at once."
                    )
                rows.append(pixels_of(picture, self.shape, name))
        return Encoded({PIXELS: np.stack(rows)}, [])

    def encode_table(self, table: Table) -> Encoded:
        """A table of the user's own holds paths, and one from a request holds base64."""
        column = self._name_among(table.names)
        if table.folder is None:
            return self.encode_records(table.column(column).to_list())
        files = PictureFiles(paths_in(table, column), self.shape)
        return Encoded({PIXELS: files[np.arange(len(table))]}, [])

    def describe(self) -> list[dict[str, Any]]:
        size = dict(zip(("height", "width", "channels"), self.shape, strict=True))
        return [{"name": self.name, "kind": self.kind, **size}]

    def example(self) -> dict[str, Any]:
        content = io.BytesIO()
        Image.new("L", (8, 8), "grey").save(content, "PNG")
        return {self.name: base64.b64encode(content.getvalue()).decode()}

    def _name_among(self, names: Sequence[str] | Mapping[str, object]) -> str:
        return _USUAL_NAME if self.name not in names and _USUAL_NAME in names else self.name

    def _cell(self, record: object, row: int) -> object:
        if not isinstance(record, Mapping):
            return record
        return cells_of(record, [self._name_among(record)], row)[0]

    def _content(self, cell: object, row: int) -> bytes:
        if isinstance(cell, bytes):
            return cell
        try:
            if not isinstance(cell, str):
                raise ValueError("not a text")
            text = _DATA_URL_OR_SPACE.sub("", cell).rstrip("=")
            return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
        except ValueError:
            expected = "a PNG, JPEG or WebP file in base64 (or in Python, a pathlib.Path)"
            raise bad_cell(f"row {row}", self.name, cell, expected) from None
