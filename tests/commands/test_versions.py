"""The bounds in pyproject.toml: each extra does its job at its lowest versions and at the newest.

No pin of constraints.txt applies here. uv installs, since it is many times as fast as pip.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from tests.processes import HTTP, check_readme_request, serving
from tests.samples import EXAMPLE, ROOT
from tests.stores import gcs_store, s3_store
from tests.text.samples import MINI_LM, parts, tickets

import sepnet

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
UV = [sys.executable, "-m", "uv", "--quiet"]
# They reach the dependencies that a prediction does not: chardet, fastexcel and much of polars.
TESTS_OF_THE_CORE = [
    "tests/tables/test_delimited.py",
    "tests/tables/test_formats.py",
]


def requirements(extra=None):
    """An extra's requirements on this platform, with those of the extras that it names."""
    listed = PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    for each in map(Requirement, listed):
        if each.name == "sepnet":
            for inner in each.extras:
                yield from requirements(inner)
        elif each.marker is None or each.marker.evaluate():
            yield each


def lowest(requirement):
    (version,) = (each.version for each in requirement.specifier if each.operator == ">=")
    return version


class Installation:
    """A new environment that holds sepnet's wheel, and sees nothing of the checkout."""

    def __init__(self, folder, wheel, is_lowest):
        subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
        self.folder, self._wheel, self._is_lowest = folder, wheel, is_lowest
        self.python = [folder / "bin" / "python", "-I"]
        self.sepnet = [*self.python, "-m", "sepnet"]

    def install(self, extra="", *others):
        """Installs all that an extra needs but torch, of which uv would fetch gigabytes."""
        (self.folder / "excluded.txt").write_text("torch")
        wanted = [*requirements(), *requirements(extra)] if self._is_lowest else []
        pins = [f"{each.name}=={lowest(each)}" for each in wanted]
        options = ["--python", self.folder, "--excludes", self.folder / "excluded.txt"]
        command = [*UV, "pip", "install", *options, f"{self._wheel}[{extra}]", *pins, *others]
        subprocess.run(command, check=True)

    def link_torch(self):
        """Lends it the tests' own torch, and gives the requirements of that."""
        ours = Path(sysconfig.get_path("purelib"))
        (theirs,) = self.folder.glob("lib/*/site-packages")
        torch = metadata.distribution("torch")
        for name in {file.parts[0] for file in torch.files} - {".."}:
            (theirs / name).symlink_to(ours / name)
        return torch.requires


@pytest.fixture(params=["lowest", "newest"])
def new_installation(request, tmp_path):
    if request.param == "lowest" and sys.version_info >= (3, 12):
        pytest.skip("the lowest versions have wheels only for the lowest Python")
    subprocess.run([*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    return lambda name: Installation(tmp_path / name, wheel, request.param == "lowest")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_minilm_is_trained_and_served_and_each_extra_does_its_job(
    new_installation, router_folder, tmp_path
):
    trainer = new_installation("trainer")
    trainer.install("train-text", *trainer.link_torch())
    tickets(400).to_csv(tmp_path / "tickets.csv", index=False)
    flags = ["--target", "team", "--text", "body", "--text-model", MINI_LM, "--drop", "urgent"]
    train = [*trainer.sepnet, "train", "tickets.csv", *flags, "--defer", "--epochs", "2"]
    subprocess.run([*train, "--out", "models/triage"], cwd=tmp_path, check=True)
    subprocess.run([*trainer.python, "-c", "import sepnet_trainer._estimators"], check=True)

    server = new_installation("server")
    server.install()
    (tmp_path / "ticket.csv").write_text("body,prompt,waited,region\nparcel,parcel,1,north\n")
    predict = [*server.sepnet, "predict"]
    # A model with the default features needs no extra.
    subprocess.run([*predict, router_folder, "ticket.csv"], cwd=tmp_path, check=True)
    refused = subprocess.run(
        [*predict, "models/triage", "ticket.csv"], cwd=tmp_path, capture_output=True
    )
    assert b"extra `text`" in refused.stderr

    server.install("text")
    assert not [*server.folder.glob("lib/*/site-packages/torch")]
    shutil.copytree(EXAMPLE, tmp_path / "models" / "adult")
    serve = [*server.sepnet, "serve", tmp_path / "models", "--default-model", "adult"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    with serving(serve, variables=offline) as running:
        check_readme_request(running.address)
        check_tickets(running.address, tmp_path / "models" / "triage")
        for path in ("/", "/docs", "/openapi.json", "/metrics", "/front", "/audit"):
            assert running.status(path) == 200
        check_light_extras(server, running.address, tmp_path)
    rank = ["-m", "sepnet", "rank", ROOT / "docs" / "ranking.csv"]
    theirs, ours = (subprocess.check_output([*p, *rank]) for p in (server.python, [sys.executable]))
    assert theirs == ours

    server.install("text", *map(str, requirements("test")), "xlsxwriter")
    quick = ["-q", "-W", "ignore", "-p", "no:cacheprovider", *TESTS_OF_THE_CORE]
    subprocess.run([*server.python, "-m", "pytest", *quick], cwd=ROOT, check=True)


def check_tickets(address, bundle):
    rows = tickets(50, seed=1)
    rows.loc[0, "body"] = "please help " * 500 + rows.body[0]
    answer = HTTP.post(f"{address}/models/triage/predict?ray=0,1", json=rows.to_dict("records"))
    served, own = answer.json(), sepnet.load(bundle).predict(rows, ray=[0, 1])
    assert np.mean(parts(served, "team", "label") == rows.team) > 0.8
    assert served["warnings"] == own["warnings"]
    for theirs, ours in zip(
        *(parts(a, "team", "probabilities") for a in (served, own)), strict=True
    ):
        assert theirs == pytest.approx(ours, abs=1e-4)


def check_light_extras(installation, address, folder):
    """One by one, since the lowest versions of two need not go together."""
    script = [*installation.python, ROOT / "tests" / "commands" / "use_extras.py", EXAMPLE, address]
    with s3_store(), gcs_store() as variables:
        known = os.environ | variables | {"MLFLOW_DISABLE_TELEMETRY": "true"}
        for extra in ("client", "mlflow", "s3", "gcs"):
            installation.install(extra)
            outcome = subprocess.check_output([*script, extra], cwd=folder, env=known)
            assert json.loads(outcome) == {extra: True}
    assert (folder / "logged" / "requirements.txt").read_text().startswith("./wheels/")


def test_the_torch_that_is_lent_is_the_lowest_allowed():
    (torch,) = (each for each in requirements("train") if each.name == "torch")
    (pinned,) = re.findall(r"^torch==(.*)", (ROOT / "constraints.txt").read_text(), re.M)
    assert Version(pinned) == Version(lowest(torch))


def test_no_uvicorn_is_allowed_that_is_newer_than_the_tests_have_seen():
    (uvicorn,) = (each for each in requirements() if each.name == "uvicorn")
    tested = Version(metadata.version("uvicorn"))
    assert f"{tested.major}.{tested.minor + 1}" not in uvicorn.specifier
