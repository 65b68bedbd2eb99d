"""What gets installed, and each way of installing, run from outside the checkout."""

import json
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from tests.processes import check_readme_request, install, serving
from tests.samples import EXAMPLE, ROOT, applicants

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize(
    ("system", "machine", "runtime"),
    [
        ("linux", "x86_64", "onnxruntime-gpu"),
        ("linux", "aarch64", "onnxruntime"),
        ("darwin", "arm64", "onnxruntime"),
        ("win32", "AMD64", "onnxruntime-gpu"),
        ("win32", "ARM64", "onnxruntime"),
    ],
)
def test_a_platform_gets_one_runtime_with_or_without_the_extras(system, machine, runtime):
    platform = {"sys_platform": system, "platform_machine": machine}
    extras = [each for extra in PROJECT["optional-dependencies"].values() for each in extra]
    for listed in (PROJECT["dependencies"], PROJECT["dependencies"] + extras):
        requirements = map(Requirement, listed)
        names = {r.name for r in requirements if r.marker is None or r.marker.evaluate(platform)}
        assert {name for name in names if name.startswith("onnxruntime")} == {runtime}


def check_missing_extras(environment, server, folder):
    script = [environment / "bin" / "python", ROOT / "tests" / "commands" / "use_extras.py"]
    missing = json.loads(subprocess.check_output([*script, EXAMPLE, server], cwd=folder))
    assert len(missing) == 4
    assert all(f"extra `{extra}`" in message for extra, message in missing.items())


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installation_serves_the_example_and_names_each_extra_that_it_lacks(way, tmp_path):
    """test_versions.py installs the extras, and has each do its job."""
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    if way == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True)
        install(environment, next(tmp_path.glob("*.whl")))
    else:  # older versions of pip take a URL without a host for a path
        install(environment, f"sepnet @ git+file://localhost{ROOT}")
    sepnet = environment / "bin" / "sepnet"
    applicants(200).to_csv(tmp_path / "rows.csv", index=False)
    train = [sepnet, "train", "rows.csv", "--target", "approved", "--fair", "group", "--out", "m"]

    subprocess.run([sepnet, "--help"], cwd=tmp_path, check=True)
    assert b"extra `train`" in subprocess.run(train, cwd=tmp_path, capture_output=True).stderr
    with serving([sepnet, "serve"], cwd=tmp_path) as server:
        check_readme_request(server.address)
        assert server.status("/page/main.js") == server.status("/audit") == 200
        check_missing_extras(environment, server.address, tmp_path)
    assert not [*environment.glob("lib/*/site-packages/torch")]
