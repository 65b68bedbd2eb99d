"""An image model decides through the same head as a table."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binomtest
from tests.bundle.test_privacy import contents, count_found

from sepnet_trainer import Config, train


def scans(folder, rows, seed):
    """A brighter scan is likelier to be of a flaw. Between the two kinds, no model can tell."""
    rng = np.random.default_rng(seed)
    brightness = rng.uniform(-1, 1, rows)
    names = [folder / f"{seed}-{row}.png" for row in range(rows)]
    for name, level in zip(names, brightness, strict=True):
        pixels = 128 + 60 * level + rng.uniform(-60, 60, (16, 16))
        Image.fromarray(pixels.astype(np.uint8)).save(name)
    is_flawed = rng.logistic(size=rows) < 6 * brightness
    return pd.DataFrame({"scan": map(str, names), "part": np.where(is_flawed, "flawed", "sound")})


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    return [scans(folder, count, seed) for seed, count in enumerate([1_500, 1_000, 1_000])]


def decisions(model, rows, **trade_off):
    answer = model.predict(rows, **trade_off)
    return pd.DataFrame([each["part"] for each in answer["predictions"]])


@pytest.mark.slow
def test_it_defers_with_a_certified_error_and_stores_no_pixels(rows, tmp_path):
    training, held_out, fresh = rows
    config = Config(target="part", defer=True, epochs=3)
    model = train(training, config, test=held_out, out=tmp_path / "m", quiet=True)
    assert (decisions(model, fresh, ray=(0, 1)).label != fresh.part).mean() > 0.09

    made = decisions(model, fresh, max={"part.error": 0.06})
    is_wrong = (made.label != fresh.part)[~made.deferred]
    assert binomtest(is_wrong.sum(), len(is_wrong), 0.06, "greater").pvalue > 0.5
    assert 0.1 < made.deferred.mean() < 0.6

    pixels = np.stack([np.array(Image.open(each)) for each in held_out.scan])
    assert count_found([each[5].tobytes() for each in pixels], contents(tmp_path)) == 0
    session = onnxruntime.InferenceSession(
        model.freeze((0.5, 0.5)), providers=["CPUExecutionProvider"]
    )
    labels, deferred = session.run(["part.label", "part.deferred"], {"pixels": pixels[..., None]})
    served = decisions(model, held_out, ray=(0.5, 0.5))
    assert (labels.tolist(), deferred.tolist()) == (served.label.tolist(), served.deferred.tolist())


@pytest.mark.slow
def test_its_costs_set_the_threshold(rows, tmp_path):
    training, held_out, fresh = rows
    costs = {"false_negative": 9, "false_positive": 1}
    config = Config(
        target="part", positive="flawed", cost=costs, objective="selection_rate", epochs=3
    )
    model = train(training, config, test=held_out, out=tmp_path / "m", quiet=True)
    made = decisions(model, fresh, ray=(1, 0))
    chances = np.array([each["flawed"] for each in made.probabilities])
    assert ((made.label == "flawed") == (chances >= 0.1)).all()
    # The best rule selects from a brightness of -0.37, which is 68% of the rows.
    assert (made.label == "flawed").mean() == pytest.approx(0.68, abs=0.08)
