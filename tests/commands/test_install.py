"""Each way of installing, in a new environment, run from outside the checkout."""

import shutil
import subprocess
import sys

import pytest
from tests.processes import check_readme_request, serving
from tests.samples import ROOT, applicants

pytestmark = pytest.mark.slow


def install(environment, *requirement):
    constraints = ["--constraint", ROOT / "constraints.txt"]
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python"]
    subprocess.run(
        [*pip, "install", "--quiet", "--no-compile", *constraints, *requirement], check=True
    )


@pytest.mark.parametrize("way", ["wheel", "git", "editable"])
def test_an_installation_serves_the_example_and_with_the_extra_trains(way, tmp_path):
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    if way == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
    requirement = {
        "wheel": lambda extra: [f"{next(tmp_path.glob('*.whl'))}{extra}"],
        # Older versions of pip take a URL without a host for a path.
        "git": lambda extra: [f"sepnet{extra} @ git+file://localhost{ROOT}"],
        "editable": lambda extra: ["--editable", f"{ROOT}{extra}"],
    }[way]
    sepnet = environment / "bin" / "sepnet"
    applicants(200).to_csv(tmp_path / "rows.csv", index=False)
    train = [sepnet, "train", "rows.csv", "--target", "approved", "--fair", "group", "--out", "m"]

    install(environment, *requirement(""))
    subprocess.run([sepnet, "--help"], cwd=tmp_path, check=True)
    assert b"extra `train`" in subprocess.run(train, cwd=tmp_path, capture_output=True).stderr
    with serving([sepnet, "serve"], cwd=tmp_path) as server:
        check_readme_request(server.address)
        assert server.status("/page/main.js") == 200

    install(environment, *requirement("[train]"))
    subprocess.run(train, cwd=tmp_path, check=True)
    assert (tmp_path / "m" / "model.onnx").exists()
    shutil.rmtree(environment)  # gigabytes, which pytest would keep
