"""The modules, losses and labels that users bring."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from fastapi.testclient import TestClient
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from sepnet import SepnetError
from sepnet._inputs import TensorInput
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Objective, Schedule, train_module
from sepnet_trainer._seo import Batch

X = torch.randn(64, 3, generator=torch.Generator().manual_seed(0))
CLICK = (X[:, 0] > 0).long()
PURCHASE = (X[:, 1] > 0).long()


class Ranker(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, x):
        return {"score": self.layer(x)}


def train_ranker(folder, batches=({"x": X}, CLICK), **changes):
    torch.manual_seed(0)
    arguments = {
        "module": Ranker(),
        "condition": ["layer"],
        "objectives": [
            Objective("click", cross_entropy, score="loss", output="score"),
            Objective("purchase", cross_entropy, score="error", output="score"),
        ],
        "training": [batches] * 20,
        "validation": [batches],
        "test": [batches],
        "schedule": Schedule(epochs=3, learning_rate=0.05, fixed_phi=True, device="cpu"),
        "out": folder / "model",
    }
    return train_module(quiet=True, **arguments | changes)


@pytest.mark.parametrize(
    "labels",
    [
        {"purchase": PURCHASE, "click": CLICK},
        pytest.param((CLICK, PURCHASE), marks=pytest.mark.slow),
    ],
)
def test_one_output_is_traded_between_two_labels(tmp_path, labels):
    model = train_ranker(tmp_path, ({"x": X}, labels))
    records = [{"x": row} for row in X.tolist()]
    for ray, name, truth in [((1, 0), "click", CLICK), ((0, 1), "purchase", PURCHASE)]:
        predictions = model.predict(records, ray)["predictions"]
        assert all(each["click"] == each["purchase"] for each in predictions)
        predicted = np.array([int(each[name]["label"]) for each in predictions])
        error = np.mean(predicted != truth.numpy())
        assert error < 0.15
        assert model.front(2, ray=ray)["chosen"]["metrics"][f"{name}.error"] == pytest.approx(error)
        frozen = onnxruntime.InferenceSession(model.freeze(ray), providers=["CPUExecutionProvider"])
        (frozen_labels,) = frozen.run([f"{name}.label"], {"x": X.numpy()})
        assert frozen_labels.astype(int).tolist() == predicted.tolist()


class Priced(Ranker):
    """Defined only for prices above 100, as no made-up value is."""

    def forward(self, x, price):
        return super().forward(x + (price - 100).log())


def test_a_module_that_is_undefined_near_zero_is_served_with_an_example_that_is_no_row(tmp_path):
    price = 105 + X.flip(0)
    train_ranker(tmp_path, ({"x": X, "price": price}, CLICK), module=Priced())
    client = TestClient(create_app(Settings(path=tmp_path / "model")))
    example = client.get("/models/model").json()["example"]
    assert client.post("/predict", json=example).status_code == 200
    (record,) = example["inputs"]
    assert record["x"] not in X.tolist()
    assert record["price"] not in price.tolist()


@pytest.mark.parametrize("dtype", ["bool", "int64", "float32"])
def test_the_usual_example_masks_some_positions_and_never_a_whole_row(dtype):
    mask = TensorInput(name="mask", dtype=dtype, shape=[4, 6]).example() > 0.5
    for axis in (0, 1):
        assert mask.any(axis).all()
        assert not mask.all(axis).any()


@pytest.mark.parametrize(("shape", "ids"), [([], None), ([1], 1), ([3], 1), ([2, 2], 2)])
def test_the_usual_example_is_a_valid_input(shape, ids):
    tensor = TensorInput(name="tokens", dtype="int64", shape=shape, ids=ids)
    assert tensor.encode(json.loads(json.dumps(tensor.example().tolist()))).shape == tuple(shape)


def test_a_loss_that_is_a_module_is_moved_to_the_device_as_a_copy(tmp_path, monkeypatch):
    """The device `meta` stands in for a GPU: it too refuses tensors that are on the CPU."""
    meta = torch.device("meta")
    weighted = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 3.0]))
    objectives = [
        Objective("click", weighted, output="score"),
        Objective("plain", cross_entropy, score="loss", output="score"),
    ]
    devices = []

    def one_step(problem, _):
        batch = Batch({}, {"score": CLICK}).to(meta)
        logits = torch.empty(64, 2, device=meta)
        devices.extend(
            loss.compute([logits], batch.labels).device for loss in problem.losses.values()
        )
        raise KeyboardInterrupt

    monkeypatch.setattr("sepnet_trainer._run.process_group.choose_device", lambda _: meta)
    monkeypatch.setattr("sepnet_trainer._pipeline.optimise", one_step)
    with pytest.raises(KeyboardInterrupt):
        train_ranker(tmp_path, objectives=objectives)
    assert devices == [meta, meta]
    assert weighted.weight.tolist() == [1, 3]


def pair(**changes):
    arguments = {"loss": mse_loss, "output": "score"} | changes
    return [Objective(name, **arguments) for name in ("click", "purchase")]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"module": lambda x: x}, "`module` is of type function"),
        ({"module": Ranker}, "`module` is the class Ranker itself"),
        ({"schedule": {"epochs": 2}}, "`schedule` is of type dict"),
        ({"out": None}, "`out` is of type NoneType"),
        ({"condition": None}, "`condition` is of type NoneType"),
        ({"condition": [nn.Linear(1, 1)]}, "entry of `condition` is of type Linear"),
        ({"objectives": [mse_loss, mse_loss]}, "entry of `objectives` is of type function"),
        ({"objectives": pair()[0]}, "`objectives` is of type Objective"),
        ({"objectives": pair(loss="mse")}, "loss of objective 'click' is of type str"),
        ({"objectives": pair(loss=nn.MSELoss)}, "is the class MSELoss itself"),
        ({"objectives": pair(score=1)}, "score of objective 'click' is of type int"),
        ({"objectives": pair(classes=2)}, "`classes` of objective 'click' is of type int"),
        ({"validation": None}, "`validation` is of type NoneType"),
        ({"batches": ({"x": X.numpy()}, CLICK)}, "inputs hold 'x', which is of type ndarray"),
        ({"batches": (X, {"score": ["a"] * 64})}, "labels hold 'score', which is of type list"),
    ],
)
def test_a_wrong_type_is_a_sepnet_error_and_a_type_error(tmp_path, changes, message):
    with pytest.raises(SepnetError, match=message) as refusal:
        train_ranker(tmp_path, **changes)
    assert isinstance(refusal.value, TypeError)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"objectives": []}, "two objectives or more"),
        ({"training": iter([])}, "needs a length"),
        ({"condition": "layers"}, "no layer 'layers'"),
        ({"batches": (X, {"click": CLICK})}, "labels hold 'click', but not 'score'"),
        (
            {
                "objectives": [pair()[0], Objective("other", mse_loss, output="click")],
                "batches": (X, {"click": CLICK}),
            },
            "labels 'click' would be those of two outputs",
        ),
    ],
)
def test_other_mistakes_are_named(tmp_path, changes, message):
    with pytest.raises(SepnetError, match=message):
        train_ranker(tmp_path, **changes)


def test_the_destination_is_checked_before_any_batch_is_read(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SepnetError, match="file is a file, not a folder"):
        train_ranker(tmp_path / "file", training=[None])
