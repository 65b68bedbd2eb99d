import gc
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

import sepnet
from sepnet._cli import main
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from tests.samples import EXAMPLE, ROOT, applicants, borrowers, tiles
from tests.text.samples import ROUTING, logs

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# With torch and its exporter loaded, Python's default spends a twentieth of the time collecting.
gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _own_log_handlers(monkeypatch):
    """`serve` adds a handler, whose stream closes with the test."""
    monkeypatch.setattr(logging.root, "handlers", [*logging.root.handlers])


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = os.environ.get("SEPNET_DATA")
    if not folder:
        pytest.skip("SEPNET_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def adult():
    return sepnet.load(EXAMPLE)


@pytest.fixture(scope="session")
def adult_rows():
    return pd.read_csv(ROOT / "data" / "adult-new.csv.gz", nrows=2_000)


@pytest.fixture
def record(adult):
    return adult.describe()["example"]["inputs"][0]


@pytest.fixture
def bundle(tmp_path):
    """A copy of the example that a test may harm."""
    return Path(shutil.copytree(EXAMPLE, tmp_path / "adult"))


@pytest.fixture(scope="session")
def client():
    return TestClient(create_app(Settings(path=EXAMPLE)))


@pytest.fixture(scope="session")
def mixed_test_rows():
    return applicants(1_500, seed=1)


@pytest.fixture(scope="session")
def mixed_folder(tmp_path_factory, mixed_test_rows):
    """A model with every kind of column and target, six objectives and a threshold of 0.3."""
    from sepnet_trainer import Config, train

    config = Config(
        target=["approved", "band", "amount"],
        fair=["group"],
        fair_target=["approved"],
        fairness=["parity", "opportunity", "odds"],
        threshold=["approved=0.3"],
        weight="weight",
        epochs=6,
    )
    out = tmp_path_factory.mktemp("models") / "mixed"
    train(applicants(3_000), config, test=mixed_test_rows, out=out, quiet=True)
    return out


@pytest.fixture(scope="session")
def mixed(mixed_folder):
    return sepnet.load(mixed_folder)


@pytest.fixture(scope="session")
def lender_folder(tmp_path_factory):
    """A rule on a lender's score, held out on `borrowers(3_000, 1)`, with the policy `approve`."""
    from sepnet_trainer import Config, train

    costs = ["false_positive=3", "false_negative=1"]
    config = Config(
        target="repaid", score="score", cost=costs, fair="age", objective="selection_rate", epochs=2
    )
    out = tmp_path_factory.mktemp("models") / "lender"
    model = train(borrowers(3_000), config, test=borrowers(3_000, 1), out=out, quiet=True)
    model.with_policy("approve", max="selection_rate:0.45", min="parity_ratio:0.7").save(out)
    return out


@pytest.fixture(scope="session")
def tiles_folder(tmp_path_factory):
    """Images, the tables train.csv and test.csv that name them, and the model `tiler`."""
    folder = tmp_path_factory.mktemp("images")
    tiles(folder, 600).to_csv(folder / "train.csv", index=False)
    tiles(folder, 60, seed=1).to_csv(folder / "test.csv", index=False)
    files = ["--test", folder / "test.csv", "--out", folder / "tiler"]
    flags = ["--target", "side", "--target", "tint", "--epochs", 3, *files]
    main([*map(str, ["train", folder / "train.csv", *flags])])
    return folder


@pytest.fixture(scope="session")
def tiler(tiles_folder):
    return sepnet.load(tiles_folder / "tiler")


@pytest.fixture(scope="session")
def router_folder(tmp_path_factory):
    from sepnet_trainer import Config, train

    out = tmp_path_factory.mktemp("models") / "router"
    config = Config(text="prompt", drop="team", epochs=5, **ROUTING)
    train(logs(1_500), config, test=logs(1_000, 1), out=out, quiet=True)
    return out


@pytest.fixture
def run(capfd):
    """Run the `sepnet` command, and return its exit status, its output and its errors."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def torchrun(tmp_path):
    """Run a script or a module as two processes that meet on loopback, and return its output."""

    def torchrun(*arguments):
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        meeting = ["--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
        done = subprocess.run(
            [*launcher, *meeting, *arguments],
            cwd=tmp_path,
            env={**os.environ, "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"},
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return torchrun
