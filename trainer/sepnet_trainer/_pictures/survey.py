"""Finding a table's pictures, and the shape to bring them to."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ImageOps

from sepnet._errors import InputError, listing
from sepnet._inputs.picture_files import open_file, paths_in
from sepnet._inputs.pictures import SUFFIXES, Shape, pixels_of
from sepnet._tables import Table
from sepnet_trainer._backbones.lenet import SMALLEST_SIDE
from sepnet_trainer._config import Config
from sepnet_trainer._dataset.roles import find_columns

_SAMPLE = 64
_PICTURE_SETTINGS = ("backbone", "image_size", "batch_size")


def picture_column(table: Table, config: Config) -> str | None:
    """The column asked for, or else the one that names pictures which are there."""
    if config.image:
        return table.find(config.image)
    dropped, first = find_columns(table, config.drop), table.take(np.arange(len(table))[:_SAMPLE])
    named = [name for name in table.names if name not in dropped and _names_pictures(first, name)]
    found = [name for name in named if any(map(Path.exists, _known_paths(first, name)))]
    if len(found) > 1:
        raise InputError(f"Columns {listing(found)} all name pictures. Choose one with --image.")
    for setting in _PICTURE_SETTINGS:
        if not named and getattr(config, setting):
            flag = "--" + setting.replace("_", "-")
            raise InputError(f"{flag} is for pictures. Name their column with --image.")
    # Where the pictures are clearly meant, their absence is an error and no reason to go without.
    is_meant = any(getattr(config, setting) for setting in _PICTURE_SETTINGS) or (
        len(table.names) - len(find_columns(table, config.target)) == 1
    )
    return next(iter(found or (named if is_meant else [])), None)


def natural_shape(paths: Sequence[Path], longest: int) -> Shape:
    """The median size of a sample, shrunk to `longest`, with one channel if none has colour."""
    sizes, coloured = [], False
    for path in paths[:: 1 + len(paths) // _SAMPLE]:
        with open_file(path) as picture:
            full = max(picture.size)
            coloured |= bool(np.ptp(pixels_of(picture, (32, 32, 3), str(path)), axis=2).any())
            upright = np.array(ImageOps.exif_transpose(picture).size)  # perhaps of a draft
            sizes.append(upright * min(full, longest) / upright.max())
    width, height = np.median(sizes, axis=0).round().clip(min=SMALLEST_SIDE).astype(int).tolist()
    return height, width, 3 if coloured else 1


def _names_pictures(table: Table, column: str) -> bool:
    cells = table.column(column).drop_nulls()
    return len(cells) > 0 and all(cell.lower().endswith(SUFFIXES) for cell in cells)


def _known_paths(table: Table, column: str) -> list[Path]:
    return paths_in(table.take(table.column(column).is_not_null().to_numpy()), column)
