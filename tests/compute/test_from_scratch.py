"""Images with two targets, whose networks are trained from scratch."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from tests.compute.networks import probabilities

import sepnet
from sepnet_trainer import Config, train

pytestmark = pytest.mark.slow

TARGETS = ["upper", "lower"]


def scans(folder, rows, seed):
    """Each half has its own brightness, and its own label."""
    rng = np.random.default_rng(seed)
    levels = rng.uniform(-1, 1, (rows, 2))
    names = [str(folder / f"{seed}-{row}.png") for row in range(rows)]
    for name, own in zip(names, levels, strict=True):
        pixels = 128 + 40 * own.repeat(12)[:, None] + rng.uniform(-80, 80, (24, 24))
        Image.fromarray(pixels.astype(np.uint8)).save(name)
    upper = np.where(levels[:, 0] > 0, "light", "dark")
    lower = np.array(["dark", "grey", "light"])[np.digitize(levels[:, 1], [-0.3, 0.3])]
    return pd.DataFrame({"scan": names, "upper": upper, "lower": lower})


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    return scans(folder, 1_200, 0), scans(folder, 400, 1)


@pytest.fixture(scope="module")
def model(rows, tmp_path_factory):
    config = Config(target=TARGETS, objective="compute", epochs=2)
    return train(rows[0], config, out=tmp_path_factory.mktemp("models") / "m", quiet=True)


def labels(frame):
    return frame[[f"{each}.label" for each in TARGETS]].to_numpy()


def test_a_front_is_what_the_predictions_give(model, rows):
    fresh = rows[1]
    full = labels(model.predict_frame(fresh, ray=(1, 1, 0)))
    assert ((full != fresh[TARGETS]).mean() < 0.2).all()
    for point in model.front(10, data=fresh)["points"]:
        made = model.predict_frame(fresh, ray=point["ray"])
        expected = {
            "changed": (labels(made) != full).any(axis=1).mean(),
            "compute": made["lower.compute"].mean(),
            "lower.error": (made["lower.label"] != fresh.lower).mean(),
        }
        found = {name: point["metrics"][name] for name in expected}
        assert found == pytest.approx(expected, abs=1e-3)


def test_a_row_goes_as_far_as_its_neediest_target(model, rows):
    rays = [(3, 0, 1), (0, 3, 1), (3, 3, 1)]
    upper, lower, both = (model.predict_frame(rows[1], ray=r)["upper.compute"] for r in rays)
    assert (upper > lower).any()
    assert (lower > upper).any()
    assert (both >= np.maximum(upper, lower)).all()


def test_a_bound_on_changed_holds_for_both_labels(model, rows):
    made = model.predict_frame(rows[1], max={"changed": 0.08}, minimize="compute")
    full = model.predict_frame(rows[1], ray=(1, 1, 0))
    assert (labels(made) != labels(full)).any(axis=1).mean() < 0.08
    assert made["upper.compute"].mean() < 1


def test_a_ray_that_leaves_compute_out_gets_the_full_model(model, rows):
    answer = model.predict(rows[1][:3], "0.3,0.7")
    assert answer["ray"] == [0.3, 0.7, 0]
    assert [each["upper"]["compute"] for each in answer["predictions"]] == [1, 1, 1]
    with pytest.raises(sepnet.SepnetError, match="needs 3 weights and has 1"):
        model.predict(rows[1][:3], "1")


def test_a_frozen_model_gives_both_answers(model, rows):
    fresh, ray = rows[1][:80], (3, 2, 1)
    session = onnxruntime.InferenceSession(model.freeze(ray), providers=["CPUExecutionProvider"])
    pixels = np.stack([np.array(Image.open(each))[..., None] for each in fresh.scan])
    names = [f"{each}.probabilities" for each in TARGETS]
    found = session.run(names, {session.get_inputs()[0].name: pixels})
    made = model.predict_frame(fresh, ray=ray)
    for target, own in zip(TARGETS, found, strict=True):
        assert own == pytest.approx(probabilities(made, target), abs=1e-5)


def test_several_targets_take_no_other_objective(rows, tmp_path):
    config = Config(target=TARGETS, objective="compute", split_errors="upper")
    with pytest.raises(sepnet.SepnetError, match="compute must be the only further objective"):
        train(rows[0][:200], config, out=tmp_path / "m", quiet=True)
