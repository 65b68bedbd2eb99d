import runpy

import pytest
import torch
from fastapi.testclient import TestClient
from scipy.stats import median_abs_deviation
from tests.samples import ROOT
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss
from torch.utils.data import DataLoader, TensorDataset

from sepnet import SepnetError
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Objective, Schedule, train_module
from sepnet_trainer._run import Reporter


def images():
    generator = torch.Generator().manual_seed(0)
    images = torch.randn(96, 1, 6, 6, generator=generator)
    rows = TensorDataset(images, (images.mean(dim=(1, 2, 3)) > 0).long())
    return DataLoader(rows, batch_size=16, shuffle=True, generator=generator)


def train_convnet(out, resume=False, **changes):
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten(), nn.Linear(64, 2)
    )
    arguments = {
        "condition": ["1"],
        "objectives": [
            Objective("misses", cross_entropy, score="false_negative_rate", output="y"),
            Objective("fit", cross_entropy, score="loss", output="y"),
        ],
        **{part: images() for part in ("training", "validation", "test")},
        "schedule": Schedule(epochs=3, resume=resume),
    }
    return train_module(module, out=out, quiet=True, **arguments | changes)


@pytest.mark.slow
def test_the_documented_example_is_served_by_the_stock_server(tmp_path, monkeypatch):
    example = ROOT / "docs" / "own_network.py"
    assert example.read_text() in (ROOT / "docs" / "python.md").read_text()
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example))
    client = TestClient(create_app(Settings(path="models")))

    record = {"tokens": [1, 5, 9, 2, 0, 12], "pages": [1.5]}
    (prediction,) = client.post("/predict", json=record).json()["predictions"]
    assert prediction["topic"]["label"] == "sport"
    assert prediction["minutes"]["value"] == pytest.approx(3, abs=0.5)
    refused = client.post("/predict", json=record | {"tokens": [50] * 6})
    assert (refused.status_code, "from 0 to 49" in refused.text) == (422, True)

    front = client.get("/front?rays=3&format=json").json()
    assert (front["axes"], front["source"]) == (["topic.loss", "minutes"], "computed")
    first, _, last = (point["values"] for point in front["points"])
    assert first[0] < last[0]
    assert first[1] > last[1]


@pytest.mark.slow
def test_resuming_with_dropout_and_shuffling_gives_the_unbroken_result(tmp_path, monkeypatch):
    def detail(_, line=""):
        if line.startswith("epoch 2"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Reporter, "detail", detail)
        with pytest.raises(KeyboardInterrupt, match="resume=True"):
            train_convnet(tmp_path / "broken")
    resumed = train_convnet(tmp_path / "broken", resume=True)
    assert resumed.version == train_convnet(tmp_path / "unbroken").version


def through_scipy(output, labels):
    return output.sum() * median_abs_deviation(output.detach().numpy().ravel())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"condition": ["7"]}, "no layer '7'"),
        ({"condition": []}, "at least one layer"),
        ({"objectives": [Objective("y", cross_entropy, score="loss")]}, "two objectives or more"),
        (
            {"objectives": [Objective(n, mse_loss, score="f1", output="y") for n in "ab"]},
            "built-in scores",
        ),
        (
            {"objectives": [Objective(n, through_scipy, output="y") for n in "ab"]},
            "'a' cannot be scored without torch",
        ),
        ({"objectives": [Objective(n, mse_loss) for n in "ab"]}, "returns 1 tensors"),
        ({"validation": []}, "no batches"),
        ({"training": [torch.zeros(3)]}, "pairs"),
    ],
)
def test_what_cannot_be_served_is_refused_before_training(tmp_path, monkeypatch, changes, message):
    monkeypatch.setattr("sepnet_trainer._pipeline.optimise", lambda *_: pytest.fail("it trained"))
    with pytest.raises(SepnetError, match=message):
        train_convnet(tmp_path / "model", **changes)


@pytest.mark.slow
def test_two_processes_share_the_work_and_agree_on_weights_and_phi(torchrun):
    lines = sorted(
        line.split() for line in torchrun(ROOT / "tests" / "custom" / "two_ranks.py").splitlines()
    )
    (_, rows_0, scored_0, *agreed_0), (_, rows_1, scored_1, *agreed_1) = lines
    assert agreed_0 == agreed_1
    assert sorted(map(int, f"{rows_0},{rows_1}".split(","))) == sorted([*range(16)] * 2)
    assert (scored_0, scored_1) == ("5", "5")  # half of the population each
