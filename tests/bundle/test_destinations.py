"""What a write keeps of the file that it replaces, and where nothing may be written."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from tests.bundles import write_bundle
from tests.samples import DIGITS, EXAMPLE, ROOT, applicants

import sepnet
from sepnet import _atomic
from sepnet._bundle import read_bundle

RESULTS = ROOT / "docs" / "ranking.csv"
ROWS = ROOT / "data" / "adult.csv.gz"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def run_unprivileged():
    """Run the command as a process that modes apply to, and return its status and its errors."""
    without_override = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if without_override and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere, and setpriv is not installed")

    def run(*arguments):
        command = [*without_override, sys.executable, "-m", "sepnet", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stderr

    return run


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_new_bundle_and_a_policy_keep_every_mode(run, bundle, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(_atomic, "_exchange", lambda *_: False)
    (bundle / "notes.txt").touch()
    modes = {
        ".": 0o750,
        "holdout.npz": 0o600,
        "manifest.json": 0o664,
        "model.onnx": 0o440,
        "notes.txt": 0o640,
    }
    for name, mode in modes.items():
        (bundle / name).chmod(mode)
    example = read_bundle(EXAMPLE)
    write_bundle(bundle, example.manifest, example.files)
    assert run("select", bundle, "--save", "knee")[0] == 0
    assert {name: mode_of(bundle / name) for name in modes} == modes


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_bundle_that_root_replaces_keeps_its_owner(bundle):
    (bundle / "notes.txt").touch()
    entries = [bundle, *bundle.iterdir()]
    for entry in entries:
        os.chown(entry, 1234, 5678)
    example = read_bundle(EXAMPLE)
    write_bundle(bundle, example.manifest, example.files)
    assert {(each.stat().st_uid, each.stat().st_gid) for each in entries} == {(1234, 5678)}


def test_an_output_keeps_its_mode_and_a_new_one_gets_the_usual(run, tmp_path, adult_rows):
    rows, private, new = (tmp_path / f"{name}.csv" for name in ("rows", "private", "new"))
    adult_rows[:5].to_csv(rows, index=False)
    private.touch(0o600)
    for out in (private, new):
        assert run("predict", EXAMPLE, rows, "--out", out)[0] == 0
    assert private.read_text() == new.read_text() != ""
    assert (mode_of(private), mode_of(new)) == (0o600, mode_of(rows))


def test_a_private_file_is_private_while_it_is_written(tmp_path):
    (tmp_path / "private").touch(0o600)
    with _atomic.replace_file(tmp_path / "private"):
        assert [mode_of(each) for each in tmp_path.iterdir()] == [0o600, 0o600]


@pytest.mark.parametrize(
    "command",
    [
        ["front", "adult", "--out", "adult/manifest.json"],
        ["front", DIGITS, "--out", "adult/../adult/manifest.json"],
        ["front", "adult", "--out", "link.png"],
        ["predict", "adult", ROWS, "--out", "adult/manifest.json"],
        ["freeze", DIGITS, "--ray", "1,1", "--out", "adult/model.onnx"],
        ["freeze", "adult", "--ray", "1,1", "--out", "adult/score_0.onnx"],
        ["rank", RESULTS, "--out", "link.png"],
    ],
)
def test_no_output_overwrites_a_file_of_any_bundle(run, bundle, adult, monkeypatch, command):
    monkeypatch.chdir(bundle.parent)
    Path("link.png").symlink_to(bundle / "holdout.npz")
    status, _, error = run(*command)
    assert (status, "is part of a bundle" in error) == (1, True)
    assert read_bundle(bundle).version == adult.version


def test_a_bundle_whose_manifest_was_reformatted_is_still_guarded(run, bundle):
    manifest = bundle / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()), sort_keys=True))
    assert "is part of a bundle" in run("front", bundle, "--out", manifest)[2]


@pytest.mark.parametrize(
    ("command", "out"),
    [
        (["front", DIGITS], "adult/front.json"),
        (["front", DIGITS], "other/manifest.json"),
        (["freeze", DIGITS, "--ray", "1,1"], "other/model.onnx"),
    ],
)
def test_other_files_are_written_and_written_again(run, bundle, command, out):
    assert [run(*command, "--out", bundle.parent / out)[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("file/deep/out.{}", "file is a file, not a folder"),
        ("folder.{}", "is a folder"),
        ("x" * 245 + ".{}", "too long"),
    ],
)
@pytest.mark.parametrize(
    ("command", "suffix"),
    [
        (["front", "absent"], "csv"),
        (["predict", "absent", "absent.csv"], "csv"),
        (["freeze", "absent", "--ray", "1,1"], "onnx"),
        (["rank", "absent.csv"], "png"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_input_is_read(
    run, tmp_path, monkeypatch, command, suffix, out, cause
):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    Path(f"folder.{suffix}").mkdir()
    assert cause in run(*command, "--out", out.format(suffix))[2]


@pytest.mark.parametrize(
    "command",
    [
        ["train", "rows.csv", "--target", "approved", "--fair", "group"],
        ["benchmark", "default", "--data-dir", "."],
    ],
)
def test_training_into_a_file_is_refused_before_it_starts(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    applicants(100).to_csv("rows.csv", index=False)
    status, printed, error = run(*command, "--out", "rows.csv/m")
    assert (status, printed) == (1, "")
    assert "rows.csv is a file, not a folder" in error


def test_a_read_only_bundle_loads_and_refuses_every_write(run_unprivileged, tmp_path):
    model = Path(shutil.copytree(DIGITS, tmp_path / "model"))
    for folder in (model, tmp_path):
        folder.chmod(0o555)
    assert run_unprivileged("select", model)[0] == 0
    assert "it is read-only" in run_unprivileged("select", model, "--save", "knee")[1]
    assert "Permission denied" in run_unprivileged("front", "absent", "--out", model / "f.csv")[1]


def test_a_policy_is_saved_in_a_bundle_whose_parent_is_read_only(run_unprivileged, tmp_path):
    model = Path(shutil.copytree(DIGITS, tmp_path / "model"))
    tmp_path.chmod(0o555)
    assert run_unprivileged("select", model, "--save", "knee")[0] == 0
    assert [*sepnet.load(model).describe()["policies"]] == ["knee"]
