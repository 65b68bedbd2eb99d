"""Pictures on disk: named by a table's column, and decoded only when they are asked for."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
from PIL import Image

from sepnet._arrays import Array
from sepnet._cpus import available_cpus
from sepnet._errors import InputError, quote
from sepnet._inputs.pictures import SUFFIXES, Shape, open_picture, pixels_of
from sepnet._tables import Table

_TINY = 64 * 64


@contextmanager
def open_file(path: Path) -> Iterator[Image.Image]:
    try:
        with path.open("rb") as stream:
            yield open_picture(stream, str(path))
    except OSError as fault:
        message = f"Cannot read the picture {path}: {fault.strerror}."
        raise InputError(message, code="missing_file") from None


def pictures_at(path: Path) -> list[str]:
    """The path itself if it names a picture, or else those in its folder, or else none."""
    found = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return [str(each) for each in found if each.suffix.lower() in SUFFIXES]


def paths_in(table: Table, column: str) -> list[Path]:
    """Paths are relative to the table's own file, and may be written as Windows does."""
    if table.folder is None:
        raise InputError(f"Only a table on disk can name pictures, and {table.source} is none.")
    table.require([column])
    cells: list[str | None] = table.column(column).to_list()
    for row, cell in enumerate(cells):
        if cell is None or "\0" in cell:
            raise InputError(f"In {table.where(row)}, column {quote(column)} names no picture.")
    return [table.folder / str(cell).replace("\\", "/") for cell in cells]


@dataclass(frozen=True)
class PictureFiles:
    """Indexed like the array `[rows, height, width, channels]` that it stands for."""

    paths: Sequence[Path]
    each: Shape

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.paths), *self.each)

    def __getitem__(self, rows: Array, /) -> Array:
        pixels = np.empty((len(rows), *self.each), np.uint8)

        def decode(places: Array) -> None:
            for place in places:
                path = self.paths[rows[place]]
                with open_file(path) as picture:
                    pixels[place] = pixels_of(picture, self.each, str(path))

        # Pillow lets go of the interpreter's lock while it decodes. On tiny pictures that is so
        # brief that threads only take turns, at a cost.
        count = available_cpus() if prod(self.each) > _TINY else 1
        with ThreadPoolExecutor(count) as threads:
            list(threads.map(decode, np.array_split(np.arange(len(rows)), count)))
        return pixels
