"""Made-up data whose structure the tests know."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "exported_models" / "adult"
DIGITS = ROOT / "exported_models" / "multi-mnist"
RELEASED_DIGITS = ROOT / "tests" / "released" / "files" / "second" / "multi-mnist"
KEY = "open-sesame"


def applicants(rows, seed=0):
    """Group a has the higher scores, and `district` mostly gives the group away."""
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b"], rows)
    score = rng.normal(np.where(group == "a", 0.6, -0.6))
    years = rng.integers(0, 30, rows).astype(float)
    owner = rng.random(rows) < 0.4
    north = rng.random(rows) < np.where(group == "a", 0.9, 0.1)
    logit = 1.5 * score + 0.05 * (years - 15) + owner - 1
    frame = pd.DataFrame(
        {
            "score": score.round(3),
            "years": np.where(rng.random(rows) < 0.05, np.nan, years),
            "owner": np.where(owner, "yes", "no"),
            "district": np.where(north, "North", rng.choice(["South", "East", "7"], rows)),
            "joined": np.datetime64("2020-01-01") + rng.integers(0, 1_000, rows),
            "group": group,
            "weight": rng.integers(1, 4, rows),
            "approved": np.where(rng.logistic(size=rows) < logit, "yes", "no"),
            "band": np.array(["low", "mid", "high"])[
                np.digitize(years + rng.normal(0, 4, rows), [10, 20])
            ],
            "amount": (5_000 + 1_000 * score + 100 * years + rng.normal(0, 300, rows)).round(),
        }
    )
    return frame.assign(joined=frame.joined.dt.strftime("%Y-%m-%d"))


def records_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def tiles(folder, rows, seed=0):
    """Colour images of 24 x 20 pixels, and a frame that names them relative to `folder`.

    A bright bar is on one `side`, and the image has a `tint`. Group a mostly has it on the left.
    """
    rng = np.random.default_rng(seed)
    is_left, tints = rng.random(rows) < 0.5, rng.integers(3, size=rows)
    names = [f"tiles/{seed}-{row}.png" for row in range(rows)]
    (folder / "tiles").mkdir(exist_ok=True)
    for name, left, tint in zip(names, is_left, tints, strict=True):
        pixels = rng.integers(0, 100, (20, 24, 3), dtype=np.uint8)
        pixels[:, slice(3, 8) if left else slice(16, 21)] += 100
        pixels[..., tint] += 50
        Image.fromarray(pixels).save(folder / name)
    return pd.DataFrame(
        {
            "photo": names,
            "side": np.where(is_left, "left", "right"),
            "tint": np.array(["red", "green", "blue"])[tints],
            "group": np.where(is_left ^ (rng.random(rows) < 0.2), "a", "b"),
        }
    )


def celeba(folder, rows):
    """Tiles in CelebA's published layout. Goatee is a bar on the left, and Mustache a red tint."""
    images = folder / "Img" / "img_align_celeba"
    for each in (images, folder / "Anno", folder / "Eval"):
        each.mkdir(parents=True)
    attributes, partition = [str(rows), "Goatee Male Mustache Oval_Face Pointy_Nose "], []
    for row, tile in tiles(folder, rows).iterrows():
        name = f"{row + 1:06}.jpg"
        with Image.open(folder / tile.photo) as image:
            image.resize((178, 218)).save(images / name)
        left, red = tile.side == "left", tile.tint == "red"
        has = (left, tile.group == "a", red, not left, tile.tint == "blue")
        attributes.append(" ".join([name, *(" 1" if each else "-1" for each in has)]))
        partition.append(f"{name} {max(0, row * 8 // rows - 5)}")
    (folder / "Anno" / "list_attr_celeba.txt").write_text("\r\n".join(attributes) + "\r\n")
    (folder / "Eval" / "list_eval_partition.txt").write_text("\n".join(partition) + "\n")
    return folder


def saved(image, format="PNG", **options):
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def run_frozen(content, rows):
    import onnxruntime  # after conftest.py has switched its telemetry off

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    types = {each.name: object if "string" in each.type else float for each in session.get_inputs()}
    outputs = session.run(None, {name: rows[name].to_numpy(kind) for name, kind in types.items()})
    return dict(zip((each.name for each in session.get_outputs()), outputs, strict=True))


def borrowers(rows, seed=0):
    """The score alone tells the risk. The young score lower, and have lower credit limits."""
    rng = np.random.default_rng(seed)
    is_young = rng.random(rows) < 0.35
    merit = rng.normal(size=rows) - 0.6 * is_young
    return pd.DataFrame(
        {
            "score": (650 + 50 * merit).round(),
            "limit": (rng.uniform(1_700, 4_000, rows) - 1_600 * is_young).round(),
            "age": np.where(is_young, "young", "old"),
            "repaid": np.where(1.5 * merit + 1.5 + rng.logistic(size=rows) > 0, "yes", "no"),
        }
    )
