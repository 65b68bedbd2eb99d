"""Images of 16 bits, which may use little of their range."""

import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tests.samples import saved, tiles

from sepnet import SepnetError
from sepnet._inputs import ImageEncoder, levels_of
from sepnet_trainer import Config, train

RAMP = np.arange(256, dtype=np.uint16).reshape(16, 16)
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels


def deep_png(*channels):
    """Pillow writes no 16-bit colour."""

    def chunk(kind, content):
        body = kind + content
        return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))

    values = np.dstack(channels).astype(">u2")
    height, width, count = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, COLOUR_TYPES[count], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in values))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def decoded(content, levels):
    encoder = ImageEncoder(name="photo", shape=(16, 16, 3), levels=levels)
    return encoder.encode_records([content]).tensors["pixels"][0]


@pytest.mark.parametrize("count", COLOUR_TYPES)
@pytest.mark.parametrize(("offset", "step"), [(0, 1), (30_000, 1), (0, 16), (0, 257)])
def test_any_part_of_the_range_gives_the_same_pixels_as_8_bits(offset, step, count):
    colours = [RAMP, RAMP.T, RAMP[::-1]] if count > 2 else [RAMP]
    deep = [offset + step * each for each in colours]
    alpha = [np.full((16, 16), 65_535)] if count % 2 == 0 else []
    pixels = decoded(deep_png(*deep, *alpha), levels_of(np.unique(deep)))
    assert (pixels == np.dstack(colours)).all()


def test_a_black_border_and_a_hot_pixel_do_not_flatten_the_rest():
    levels = levels_of(np.array([0, *range(30_000, 30_256), 65_535]))
    assert np.abs(decoded(deep_png(30_000 + RAMP), levels)[..., 0] - RAMP.astype(int)).max() <= 1


@pytest.mark.parametrize("count", [1, 3])
def test_a_model_of_8_bits_takes_them_saved_in_16_and_an_old_one_reads_as_it_did(count):
    for step in (1, 257):
        assert (decoded(deep_png(*[step * RAMP] * count), []) == RAMP[..., None]).all()
    assert (decoded(deep_png(*[16 * RAMP] * count), None) == RAMP[..., None] // 16).all()


def test_8_bits_have_no_place_on_a_scale_of_16():
    encoder = ImageEncoder(name="photo", shape=(16, 16, 1), levels=[30_000, 30_255])
    encoder.encode(encoder.example())
    with pytest.raises(SepnetError, match="Row 0 has 8 bits"):
        encoder.encode([saved(Image.new("L", (16, 16)))])


def test_blank_images_are_refused(tmp_path):
    Image.new("RGBA", (20, 20), (255, 255, 255, 99)).save(path := tmp_path / "a.png")
    rows = pd.DataFrame({"photo": str(path), "a": ["x", "y"] * 30, "b": ["x", "y", "z"] * 20})
    with pytest.raises(SepnetError, match="all blank"):
        train(rows, Config(target=["a", "b"]), out=tmp_path / "m", quiet=True)


@pytest.mark.slow
def test_a_model_learns_from_a_narrow_band_of_values(tmp_path):
    rows = tiles(tmp_path, 400)
    for name in rows.photo:
        with Image.open(tmp_path / name) as image:
            deep = 2_048 + np.asarray(image).astype(int)
        (tmp_path / name).write_bytes(deep_png(deep))
    rows[:340].to_csv(tmp_path / "train.csv", index=False)
    config = Config(target=["side", "tint"], epochs=3)
    model = train(tmp_path / "train.csv", config, out=tmp_path / "m", quiet=True)
    answers = model.predict([tmp_path / name for name in rows.photo[340:]])["predictions"]
    for target in ("side", "tint"):
        assert (rows[target][340:] == [each[target]["label"] for each in answers]).mean() > 0.95
