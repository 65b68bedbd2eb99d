"""From images of 16 bits to the 8 that a network takes.

A microscope or a scanner may use a few hundred of the 65,536 values, which all have one high byte.
So training finds the values that its images use, and spreads those from black to white.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngImageFile

from .._arrays import Array

Levels = Sequence[int] | None

_WHITE = 255
_DEEP_WHITE = 65_535
_WIDENING = _DEEP_WHITE // _WHITE  # what a program multiplies 8-bit values by
# Pillow keeps only the high bytes of a PNG in these raw modes. For each, one that gives the low
# bytes, and in which channels.
_LOW_BYTES = {
    "RGB;16B": ("RGB;16L", [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2]),
    "LA;16B": ("RGBA", [1, 1, 1]),
}


def levels_of(values: Array) -> list[int]:
    """From the distinct values in training. Each counts once, so a stray one costs little."""
    if values.max() <= _WHITE:
        return [0, _WHITE]
    are_widened = not (values % _WIDENING).any()
    if are_widened or len(values) == 1 or len(np.unique(values >> 8)) > _WHITE * 0.75:
        return [0, _DEEP_WHITE]
    shares = np.linspace(0, 1, _WHITE + 1)
    return [*map(int, np.unique(np.quantile(values, shares, method="nearest")))]


def needs_sixteen_bits(levels: Levels) -> bool:
    """Whether the levels are a scale of their own, on which an 8-bit value has no place."""
    return bool(levels) and levels not in ([0, _WHITE], [0, _DEEP_WHITE])


def upright_sixteen_bits(image: Image.Image, only_dark_colour: bool = False) -> Array | None:
    """The values of its grey or its colours, if it has 16 bits. It is then left upright too.

    `only_dark_colour` spares decoding a colour image twice, unless its high bytes are all 0.
    """
    if image.mode.startswith("I"):
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image).clip(0, _DEEP_WHITE).astype(np.uint16, copy=False)
    if not (isinstance(image, PngImageFile) and image.tile and image.tile[0][3] in _LOW_BYTES):
        return None
    raw_mode, channels = _LOW_BYTES[str(image.tile[0][3])]
    assert image.fp
    image.fp.seek(0)
    low = PngImageFile(image.fp)
    low.tile = [each._replace(args=raw_mode) for each in low.tile]
    if only_dark_colour and any(image.getchannel(band).getbbox() for band in "RGB"):
        return None
    for each in (low, image):
        ImageOps.exif_transpose(each, in_place=True)
    high = np.asarray(image)[..., :3].astype(np.uint16)
    return np.asarray(high << 8 | np.asarray(low)[..., channels])


def narrowed(deep: Array, levels: Levels, image: Image.Image) -> Image.Image:
    """An image's 16-bit values in 8 bits, with its transparency."""
    if levels:
        pixels = _curve(tuple(levels))[deep]
    elif levels is not None and deep.max() <= _WHITE:  # 8-bit values, saved in 16
        pixels = deep.astype(np.uint8)
    else:
        pixels = (deep >> 8).astype(np.uint8)
    if (clear := image.info.get("transparency")) is not None:
        pixels[(np.atleast_3d(deep) == clear).all(axis=2)] = _WHITE
    result = Image.fromarray(pixels)
    if image.mode == "RGBA":
        result.putalpha(image.getchannel("A"))
    return result


@lru_cache(maxsize=16)
def _curve(levels: tuple[int, ...]) -> Array:
    """The byte for each 16-bit value."""
    shades = np.interp(np.arange(_DEEP_WHITE + 1), levels, np.linspace(0, _WHITE, len(levels)))
    return np.asarray(shades.round(), np.uint8)
