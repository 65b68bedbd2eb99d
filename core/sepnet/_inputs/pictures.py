"""From a PNG, JPEG or WebP file to the pixels that a viewer would show."""

import re
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from sepnet._arrays import Array
from sepnet._errors import InputError, TooLargeError

Shape = tuple[int, int, int]
"""Height, width and channels."""

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
MAX_PIXELS = 64_000_000

# Pillow has dozens more decoders, and a caller's bytes reach none of them.
_FORMATS: dict[re.Pattern[bytes], Callable[[BinaryIO], Image.Image]] = {
    re.compile(rb"\x89PNG\r\n\x1a\n"): PngImageFile,
    re.compile(rb"\xff\xd8\xff"): JpegImageFile,
    re.compile(rb"RIFF....WEBP", re.DOTALL): WebPImageFile,
}
_SIGNATURE_BYTES = 12
_DRAFT_MARGIN = 4


def is_picture(content: bytes) -> bool:
    return any(signature.match(content) for signature in _FORMATS)


def open_picture(stream: BinaryIO, name: str) -> Image.Image:
    """Reads only the header, so a picture past the limit costs nothing."""
    start = stream.read(_SIGNATURE_BYTES)
    stream.seek(0)
    decoder = next((each for signature, each in _FORMATS.items() if signature.match(start)), None)
    if decoder is None:
        raise _invalid(f"{name} is not a PNG, JPEG or WebP picture. Save it as one of those.")
    try:
        picture = decoder(stream)
    except Exception as fault:  # a damaged file fails in many ways
        raise _damaged(name, fault) from None
    if picture.width * picture.height > MAX_PIXELS:
        raise TooLargeError(
            f"{name} has {picture.width:,} x {picture.height:,} pixels; the limit is "
            f"{MAX_PIXELS:,} in all. Shrink it."
        )
    return picture


def pixels_of(picture: Image.Image, shape: Shape, name: str) -> Array:
    """Bytes of `shape`: upright, on white, and stretched to fit."""
    height, width, channels = shape
    try:
        # A JPEG can decode straight to an eighth of its size, many times faster.
        picture.draft(None, (_DRAFT_MARGIN * max(height, width),) * 2)
        flat = _opaque(_eight_bits(ImageOps.exif_transpose(picture)))
        fitted = flat.convert("L" if channels == 1 else "RGB").resize(
            (width, height), Image.Resampling.BILINEAR
        )
    except Exception as fault:
        raise _damaged(name, fault) from None
    return np.asarray(fitted).reshape(shape)


def _eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow narrows 16-bit colour by itself, but would clip 16-bit grey to white."""
    if not picture.mode.startswith("I;16"):
        return picture
    deep = np.asarray(picture)
    is_clear = deep == picture.info.get("transparency", -1)
    return Image.fromarray(np.where(is_clear, 255, deep >> 8).astype(np.uint8))


def _opaque(picture: Image.Image) -> Image.Image:
    if not picture.has_transparency_data:
        return picture
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))


def _damaged(name: str, fault: Exception) -> InputError:
    return _invalid(f"{name} is a damaged or incomplete picture ({str(fault)[:100]}).")


def _invalid(message: str) -> InputError:
    return InputError(message, code="invalid_picture")
