"""A new kind of target and a new base model join the one path, with no other change to the code.

Each is one file for the core and one for the trainer, here beside this one.
"""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tests.extension.duration_target import DurationTarget
from tests.extension.duration_trainer import DurationTrainer
from tests.extension.waves_fitter import WavesFitter
from tests.extension.waves_graph import WavesGraph

import sepnet
from sepnet._base_graphs import BASE_GRAPHS
from sepnet._task.targets import TARGETS
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train
from sepnet_trainer._base_models import GRAPH_FITTERS
from sepnet_trainer._targets.registry import TARGET_TRAINERS


@pytest.fixture(scope="module", autouse=True)
def _registered():
    others = {**TARGET_TRAINERS}
    TARGETS["duration"] = DurationTarget
    TARGET_TRAINERS.clear()
    TARGET_TRAINERS.update({"duration": DurationTrainer(), **others})
    BASE_GRAPHS["waves"] = WavesGraph
    GRAPH_FITTERS.append(WavesFitter.prepare)
    yield
    del TARGETS["duration"], TARGET_TRAINERS["duration"], BASE_GRAPHS["waves"], GRAPH_FITTERS[-1]


def queues(rows, seed):
    """The wait follows 500 turns of the angle, which trees and MLPs cannot learn from so few."""
    rng = np.random.default_rng(seed)
    angle, load = rng.uniform(0, 1_000 * np.pi, rows), rng.normal(size=rows)
    wait = np.exp(0.6 * np.sin(angle) + 0.3 * load + rng.normal(0, 0.05, rows))
    town = np.where(load + rng.normal(0, 0.5, rows) > 0, "north", "south")
    return pd.DataFrame({"angle": angle, "load": load, "town": town, "wait": wait})


HELD_OUT = queues(1_500, seed=1)


@pytest.fixture(scope="module")
def folder(_registered, tmp_path_factory):
    out = tmp_path_factory.mktemp("toys") / "queues"
    config = Config(target="wait", fair="town", epochs=6)
    train(queues(2_000, seed=0), config, out=out, test=HELD_OUT, quiet=True)
    return out


def hours(answer):
    return np.array([each["wait"]["hours"] for each in answer["predictions"]])


def test_the_front_scores_the_new_target_and_owes_its_fit_to_the_new_base_model(folder):
    model = sepnet.load(folder)
    accurate, _, fair = model.front(3)["points"]
    for point in (accurate, fair):
        predicted = hours(model.predict(HELD_OUT, point["ray"]))
        rmse = np.sqrt(np.mean((predicted - HELD_OUT.wait) ** 2))
        gap = np.ptp(pd.Series(predicted).groupby(HELD_OUT.town).mean())
        assert point["values"] == pytest.approx([rmse, gap], rel=1e-4)
    assert accurate["values"][0] < 0.4 * HELD_OUT.wait.std()  # the load alone would leave 0.8
    assert fair["values"][1] < 0.3 * accurate["values"][1]


def test_a_policy_is_selected_served_and_frozen(folder, run, tmp_path):
    assert run("select", folder, "--max", "parity_gap:0.3", "--save", "even")[0] == 0
    client = TestClient(create_app(Settings(path=folder)))
    served = hours(client.post("/predict?policy=even", json=HELD_OUT.to_dict("records")).json())
    assert np.ptp(pd.Series(served).groupby(HELD_OUT.town).mean()) < 0.3

    assert run("freeze", folder, "--policy", "even", "--out", tmp_path / "even.onnx")[0] == 0
    session = onnxruntime.InferenceSession(
        tmp_path / "even.onnx", providers=["CPUExecutionProvider"]
    )
    (frozen,) = session.run(None, {name: HELD_OUT[name].to_numpy() for name in ("angle", "load")})
    np.testing.assert_allclose(frozen, served, rtol=1e-3)
