"""An image model's encoder: from PNG, JPEG and WebP files to the pixels that a viewer shows."""

import base64
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from math import floor, prod
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile
from pydantic import Field

from .._arrays import Array, Tensors, TensorSpec
from .._cpus import available_cpus
from .._dependence import Traits, thumbnails
from .._documents import FormField
from .._errors import InputError, TooLargeError, quote
from .._series import Series
from .._spec import Spec
from .._tables import Table, as_table, bad_cell
from .depth import Levels, narrowed, needs_sixteen_bits, upright_sixteen_bits
from .encoder import VALUES_PER_ROW_COST, Encoded, Encoder, cells_of

PIXELS = "pixels"
MAX_PIXELS = 64_000_000
MAX_PIXELS_AT_ONCE = 4 * MAX_PIXELS
"""For images that are sent, since a few bytes can stand for very many pixels."""
MAX_SIDE = 65_535
"""As for JPEG. Pillow spends memory on every row, however narrow it is."""
_LIGHT_PIXELS = 512 * 512
_USUAL_NAME = "image"
_IN_BASE64 = re.compile(rb"data:image/|iVBORw0KGg|/9j/|UklGR")  # PNG's, JPEG's and WebP's starts
_DATA_URL = re.compile(r"data:[^,]*,")
Shape = tuple[int, int, int]
"""Height, width and channels."""
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
# Pillow has dozens more decoders, and a caller's bytes reach none of them.
_FORMATS: dict[re.Pattern[bytes], Callable[[BinaryIO], Image.Image]] = {
    re.compile(rb"\x89PNG\r\n\x1a\n"): PngImageFile,
    re.compile(rb"\xff\xd8\xff"): JpegImageFile,
    re.compile(rb"RIFF....WEBP", re.DOTALL): WebPImageFile,
}
_SIGNATURE_BYTES = 12
_DRAFT_MARGIN = 4
_MAX_RESIZED_PIXELS = 2**21
_TINY = 64 * 64


class Fitting(Spec):
    """How an image is resized, before its middle is cut out."""

    size: int | tuple[int, int]
    """Of the shorter side, which keeps the proportions, or else the height and the width."""
    resample: int
    """Pillow's number for the filter."""
    rounds_margin: bool = False
    """Whether half of an odd margin goes to the even number, as in timm, and not down."""

    def apply(self, image: Image.Image, height: int, width: int) -> Image.Image:
        if isinstance(self.size, int):
            across, down = (int(self.size * side / min(image.size)) for side in image.size)
        else:
            down, across = self.size
        margins = (across - width) / 2, (down - height) / 2
        left, top = (round(each) if self.rounds_margin else floor(each) for each in margins)
        box = left, top, left + width, top + height
        if across * down <= _MAX_RESIZED_PIXELS:
            return image.resize((across, down), self.resample).crop(box)
        # A thin strip would grow to gigabytes. Resizing its middle alone differs only in rounding.
        x0, y0, x1, y1 = (each * image.width / across for each in box)
        inside = x0, y0, min(x1, image.width), min(y1, image.height)
        return image.resize((width, height), self.resample, inside)


class ImageEncoder(Encoder):
    noun = "an image"
    media_types = ("image/*",)
    rows_at_once = 1_000
    kind: Literal["picture"] = "picture"
    name: str
    """The column that named the images in training. `image` is accepted in its place."""
    shape: Shape
    """What every image is brought to."""
    levels: list[int] | None = None
    """The 16-bit values that are spread evenly from black to white, or none if training had
    8-bit images. Bundles before format 4 lack this, and keep the high byte of each value."""
    fitting: Fitting | None = Field(default=None, exclude_if=lambda fitting: fitting is None)
    """A pretrained model's own way to bring an image to its shape. Default: it is stretched."""

    @property
    def is_costly(self) -> bool:
        return True

    @classmethod
    def is_file(cls, content: bytes) -> bool:
        return _is_image(content)

    def is_record(self, data: object) -> bool:
        is_file = isinstance(data, bytes) and _is_image(data)
        return is_file or isinstance(data, Image.Image | Mapping)

    def traits(self, rows: Table | Sequence[Any], tensors: Tensors) -> Traits:
        return Traits(len(rows), pictures=[*map(thumbnails, tensors.values())])

    def record_in(self, body: bytes, media_type: str) -> object | None:
        if _IN_BASE64.match(body):
            return body.decode("latin-1")
        # Any binary body counts, so that a GIF is refused as an image and not as a table.
        is_binary = _is_image(body) or b"\0" in body[:256]
        return body if is_binary or media_type.startswith("image/") else None

    def list_files(self, path: object) -> Table | None:
        found = _images_at(Path(path)) if isinstance(path, str | PathLike) else []
        return as_table({self.name: found}) if found else None

    def encode_records(self, records: Sequence[object]) -> Encoded:
        """A record is an image or holds one: as bytes, base64, a `Path` or a Pillow image.

        A text is never taken for a path, so no request can name a file of the server's.
        """
        rows = []
        spent = 0
        for row, record in enumerate(records):
            cell = self._cell(record, row)
            with _about_row(row) as name:
                if isinstance(cell, PathLike):
                    with open_file(Path(cell)) as image:
                        rows.append(self._pixels(image, str(cell)))
                elif isinstance(cell, Image.Image):
                    rows.append(self._pixels(cell.copy(), name))
                else:
                    image = _open_image(io.BytesIO(self._content(cell, row)), name)
                    spent += max(image.width * image.height, self.shape[0] * self.shape[1])
                    if spent > MAX_PIXELS_AT_ONCE:
                        raise TooLargeError(
                            f"The images have more than {MAX_PIXELS_AT_ONCE:,} pixels together. "
                            f"Send at most the first {row:,} at once."
                        )
                    rows.append(self._pixels(image, name))
        return Encoded({PIXELS: np.stack(rows)}, [])

    def encode_table(self, table: Table) -> Encoded:
        """A table of the user's own holds paths, and one from a request holds base64."""
        column = self.name_among(table.names)
        if table.folder is None:
            return self.encode_records(table.column(column).to_list())
        files = ImageFiles(paths_in(table, column), self.shape, self.levels, self.fitting)
        return Encoded({PIXELS: files[np.arange(len(table))]}, [])

    def is_light(self, records: Sequence[object]) -> bool:
        pixels = 0
        for row, record in enumerate(records):
            content = self._content(self._cell(record, row), row)
            with _about_row(row) as name:
                size = _open_image(io.BytesIO(content), name).size
            pixels += max(prod(size), prod(self.shape[:2]))
            if pixels > _LIGHT_PIXELS:
                return False
        return True

    @property
    def row_cost(self) -> int:
        return 1 + prod(self.shape) // VALUES_PER_ROW_COST

    def series(self, tensors: Tensors) -> list[Series]:
        return super().series({self.name: tensors[PIXELS]})

    def signature(self) -> list[TensorSpec]:
        return [TensorSpec(self.name, object)]

    def describe(self) -> list[dict[str, Any]]:
        size = dict(zip(("height", "width", "channels"), self.shape, strict=True))
        return [{"name": self.name, "kind": self.kind, **size}]

    def form(self) -> list[FormField]:
        return [FormField(name=self.name, control="image")]

    def example(self) -> dict[str, Any]:
        content = io.BytesIO()
        if self.levels and needs_sixteen_bits(self.levels):
            Image.new("I;16", (8, 8), self.levels[len(self.levels) // 2]).save(content, "PNG")
        else:
            Image.new("L", (8, 8), "grey").save(content, "PNG")
        return {self.name: base64.b64encode(content.getvalue()).decode()}

    def name_among(self, names: Sequence[str] | Mapping[str, object]) -> str:
        return _USUAL_NAME if self.name not in names and _USUAL_NAME in names else self.name

    def _pixels(self, image: Image.Image, name: str) -> Array:
        return pixels_of(image, self.shape, name, self.levels, self.fitting)

    def _cell(self, record: object, row: int) -> object:
        if not isinstance(record, Mapping):
            return record
        return cells_of(record, [self.name_among(record)], row)[0]

    def _content(self, cell: object, row: int) -> bytes:
        if isinstance(cell, bytes):
            return cell
        try:
            if not isinstance(cell, str):
                raise ValueError("not a text")
            start = prefix.end() if (prefix := _DATA_URL.match(cell)) else 0
            text = "".join(cell[start:].split()).rstrip("=")
            return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
        except ValueError:
            expected = "a PNG, JPEG or WebP file in base64 (or in Python, a pathlib.Path)"
            raise bad_cell(f"row {row}", self.name, cell, expected, row=row) from None


@contextmanager
def _about_row(row: int) -> Iterator[str]:
    """What a message calls a record. An error within the block gains the record's `row`."""
    try:
        yield f"Row {row}"
    except InputError as fault:
        fault.details["row"] = row
        raise


def _is_image(content: bytes) -> bool:
    return any(signature.match(content) for signature in _FORMATS)


def _open_image(stream: BinaryIO, name: str) -> Image.Image:
    """Reads only the header, so an image past the limit costs nothing."""
    start = stream.read(_SIGNATURE_BYTES)
    stream.seek(0)
    decoder = next((each for signature, each in _FORMATS.items() if signature.match(start)), None)
    if decoder is None:
        raise _invalid(f"{name} is not a PNG, JPEG or WebP image. Save it as one of those.")
    try:
        image = decoder(stream)
    except Exception as fault:  # a damaged file fails in many ways
        raise _damaged(name, fault) from None
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise TooLargeError(
            f"{name} has {image.width:,} x {image.height:,} pixels; the limit is "
            f"{MAX_PIXELS:,} in all, and {MAX_SIDE:,} on a side. Shrink it."
        )
    return image


def pixels_of(
    image: Image.Image,
    shape: Shape,
    name: str,
    levels: Levels = None,
    fitting: Fitting | None = None,
) -> Array:
    """Bytes of `shape`: upright, on white, and made to fit. `image` is left upright too."""
    height, width, channels = shape
    try:
        if not fitting:  # a JPEG can decode straight to an eighth of its size, many times faster
            image.draft(None, (_DRAFT_MARGIN * max(height, width),) * 2)
        flat = _opaque(_upright_in_eight_bits(image, levels, name))
        mode = "L" if channels == 1 else "RGB"
        flat = flat if flat.mode == mode else flat.convert(mode)
        if fitting:
            fitted = fitting.apply(flat, height, width)
        else:
            fitted = flat.resize((width, height), Image.Resampling.BILINEAR)
    except InputError:
        raise
    except Exception as fault:
        raise _damaged(name, fault) from None
    return np.asarray(fitted).reshape(shape)


def deep_values_in(path: Path) -> Array | None:
    """The distinct values of an image's colours, if it has 16 bits."""
    with open_file(path) as image:
        try:
            deep = upright_sixteen_bits(image)
        except Exception as fault:
            raise _damaged(str(path), fault) from None
    return None if deep is None else np.flatnonzero(np.bincount(deep.ravel()))


def _upright_in_eight_bits(image: Image.Image, levels: Levels, name: str) -> Image.Image:
    is_wanted = levels is not None or image.mode.startswith("I;16")
    deep = upright_sixteen_bits(image, only_dark_colour=not levels) if is_wanted else None
    if deep is not None:
        return narrowed(deep, levels, image)
    if needs_sixteen_bits(levels):
        raise _invalid(
            f"{name} has 8 bits, and the model reads 16-bit images on a scale of their own. "
            "Give it as a 16-bit PNG file."
        )
    ImageOps.exif_transpose(image, in_place=True)  # each copy of a large image counts
    return image


def _opaque(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def _damaged(name: str, fault: Exception) -> InputError:
    return _invalid(f"{name} is a damaged or incomplete image ({str(fault)[:100]}).")


def _invalid(message: str) -> InputError:
    return InputError(message, code="invalid_picture")


@contextmanager
def open_file(path: Path) -> Iterator[Image.Image]:
    try:
        with path.open("rb") as stream:
            yield _open_image(stream, str(path))
    except OSError as fault:
        message = f"Cannot read the image {path}: {fault.strerror}."
        raise InputError(message, code="missing_file") from None


def _images_at(path: Path) -> list[str]:
    """The path itself if it names an image, or else those in its folder, or else none."""
    found = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return [str(each) for each in found if each.suffix.lower() in SUFFIXES]


def paths_in(table: Table, column: str) -> list[Path]:
    """Paths are relative to the table's own file, and may be written as Windows does."""
    if table.folder is None:
        raise InputError(f"Only a table on disk can name images, and {table.source} is none.")
    table.require([column])
    cells: list[str | None] = table.column(column).to_list()
    for row, cell in enumerate(cells):
        if cell is None or "\0" in cell:
            raise InputError(
                f"In {table.where(row)}, column {quote(column)} names no image.", row=row
            )
    return [table.folder / str(cell).replace("\\", "/") for cell in cells]


@dataclass(frozen=True)
class ImageFiles:
    """Indexed like the array `[rows, height, width, channels]` that it stands for."""

    paths: Sequence[Path]
    each: Shape
    levels: Levels = None
    fitting: Fitting | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.paths), *self.each)

    def __getitem__(self, rows: Array, /) -> Array:
        pixels = np.empty((len(rows), *self.each), np.uint8)

        def decode(places: Array) -> None:
            for place in places:
                path = self.paths[rows[place]]
                with open_file(path) as image:
                    pixels[place] = pixels_of(
                        image, self.each, str(path), self.levels, self.fitting
                    )

        # Pillow lets go of the interpreter's lock while it decodes. On tiny images that is so
        # brief that threads only take turns, at a cost.
        count = available_cpus() if prod(self.each) > _TINY else 1
        with ThreadPoolExecutor(count) as threads:
            list(threads.map(decode, np.array_split(np.arange(len(rows)), count)))
        return pixels
