"""A run that is stopped and started again ends as an unbroken one does."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock
from tests.processes import eventually

from sepnet_trainer._benchmark.datasets import DATASETS
from sepnet_trainer._benchmark.protocol import Part, Splits
from sepnet_trainer._benchmark.results import Trial
from sepnet_trainer._run import Checkpoint


def stored(out):
    """Each run's file, without its times."""
    runs = (json.loads(path.read_text()) for path in sorted(out.glob("runs/*/*.json")))
    return [{key: value for key, value in each.items() if "seconds" not in key} for each in runs]


@pytest.fixture
def noise(monkeypatch):
    """A few small images in the place of Multi-MNIST."""
    rng = np.random.default_rng(0)
    part = Part(
        rng.integers(256, size=(40, 20, 20, 1), dtype="uint8"), rng.integers(10, size=(40, 2))
    )
    digits = DATASETS["multi-mnist"]
    small = replace(
        digits, setup=replace(digits.setup, batch=16), read=lambda _: Splits(*[part] * 3)
    )
    monkeypatch.setitem(DATASETS, "multi-mnist", small)


@pytest.mark.usefixtures("noise")
@pytest.mark.parametrize("method", ["sepnet", "pmtl", "cosmos-recipe", "defaults-continuous"])
def test_an_interrupted_run_carries_on_from_its_last_epoch(run, tmp_path, monkeypatch, method):
    command = ["benchmark", "multi-mnist", "--method", method, "--seeds", 1, "--epochs", 3, "--out"]
    assert run(*command, tmp_path / "whole")[0] == 0
    saves = []
    save = Checkpoint.save

    def stop_after_the_first(*arguments):
        saves.append(save(*arguments))
        if len(saves) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", stop_after_the_first)
    assert run(*command, tmp_path / "broken")[0] == 130
    status, _, progress = run(*command, tmp_path / "broken")
    assert status == 0
    assert "carrying on from its last saved epoch" in progress
    assert len(saves) == 3
    assert stored(tmp_path / "broken") == stored(tmp_path / "whole") != []
    assert not [*tmp_path.rglob("*.pt")]


@pytest.mark.slow
def test_a_killed_run_gives_the_unbroken_result(run, shared_data, tmp_path):
    command = [
        "benchmark",
        "compas",
        "--method",
        "sepnet",
        "--seeds",
        "1",
        "--data-dir",
        shared_data,
    ]
    with subprocess.Popen([sys.executable, "-m", "sepnet", *command, "--out", tmp_path]) as process:
        eventually(lambda: any(tmp_path.rglob("*.pt")))
        process.kill()
    assert stored(tmp_path) == []
    run(*command, "--out", tmp_path)
    run(*command, "--out", tmp_path / "whole")
    assert stored(tmp_path) == stored(tmp_path / "whole") != []


@pytest.mark.usefixtures("noise")
def test_a_trial_that_another_command_is_running_comes_last(run, tmp_path, monkeypatch):
    file = Trial(dataset="multi-mnist", method="cosmos", seed=0, epochs=1).file_in(tmp_path)
    theirs = FileLock(file.with_name(f".{file.name}.lock"))
    theirs.acquire()
    monkeypatch.setattr(Checkpoint, "discard", lambda _: theirs.release())
    flags = ["--method", "cosmos", "--seeds", 2, "--epochs", 1, "--json", "--out", tmp_path]
    _, out, progress = run("benchmark", "multi-mnist", *flags)
    assert progress.index("seed 1") < progress.index("seed 0")
    assert [each["seed"] for each in json.loads(out)["results"]] == [0, 1]


@pytest.mark.slow
@pytest.mark.usefixtures("noise")
def test_the_report_of_equal_recipes_is_rebuilt_from_the_stored_runs(run, tmp_path):
    flags = ["--study", "recipes", "--seeds", 1, "--epochs", 2, "--json", "--out", tmp_path]
    results = json.loads(run("benchmark", "multi-mnist", *flags)[1])["results"]
    volumes = {each["method"]: each["hypervolume"] for each in results}
    sizes = {each["method"]: each["parameters"] for each in results}
    assert sizes["sepnet-defaults"] - sizes["defaults-no-film"] == 43_710 - 42_350
    report = tmp_path / "report.md"
    first = report.read_text()
    margin = volumes["sepnet-defaults"] - volumes["cosmos-recipe"]
    assert f"2 epochs | {margin:+.3f} n=1 |" in first.partition("## Equal recipes")[2]
    report.unlink()
    assert run("benchmark", "--out", tmp_path)[0] == 0
    assert report.read_text() == first
