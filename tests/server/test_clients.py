"""Other people's clients against a real server. They need versions of their own, so they are
installed apart."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tests.processes import serving
from tests.samples import EXAMPLE

pytestmark = pytest.mark.slow

CLIENTS = Path(__file__).with_name("clients")


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    environment = tmp_path_factory.mktemp("clients")
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    wanted = ["--python", environment, "--requirement", CLIENTS / "requirements.txt"]
    subprocess.run([*uv, "pip", "install", *wanted], check=True)
    return environment / "bin"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    models = tmp_path_factory.mktemp("served")
    for name in ("adult", "broken"):
        shutil.copytree(EXAMPLE, models / name)
    (models / "broken" / "model.onnx").write_bytes(b"cut")
    with serving([sys.executable, "-m", "sepnet", "serve", models, "--no-access-log"]) as server:
        yield server.address


@pytest.mark.parametrize("script", ["triton_client.py", "kserve_client.py"])
def test_a_stock_client_gets_what_predict_gives(tools, address, adult, record, script):
    command = [tools / "python", CLIENTS / script, address, json.dumps(record)]
    found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    (expected,) = adult.predict(record, "0.3,0.7")["predictions"]
    for answer in found["answers"]:
        assert answer == [[*expected["income"]["probabilities"].values()]]
    assert "no weight above 0" in found["refusal"]


def test_schemathesis_finds_no_fault_and_no_answer_outside_the_schema(tools, address, tmp_path):
    checks = "not_a_server_error,response_schema_conformance"
    options = ["--checks", checks, "--max-examples", "12", "--seed", "0"]
    done = subprocess.run(
        [tools / "schemathesis", "run", f"{address}/openapi.json", *options],
        cwd=tmp_path,
        timeout=600,
    )
    assert done.returncode == 0
