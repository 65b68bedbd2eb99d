import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from tests.bundles import write_bundle
from tests.samples import EXAMPLE

import sepnet
from sepnet import _atomic
from sepnet._bundle import read_bundle

FILES = ["holdout.npz", "manifest.json", "model.onnx", "sepnet.fingerprints.npz"]


def rewrite(folder, **changes):
    """Write the example to `folder`, with changes to its manifest."""
    example = read_bundle(EXAMPLE)
    write_bundle(folder, example.manifest.model_copy(update=changes), example.files)


def names_in(folder):
    return sorted(each.name for each in folder.iterdir())


def edit_manifest(bundle, **changes):
    path = bundle / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_graph_is_self_contained_with_ray_and_phi_as_inputs():
    model = onnx.load(EXAMPLE / "model.onnx", load_external_data=False)
    onnx.checker.check_model(model, full_check=True)
    shapes = {
        each.name: [d.dim_param or d.dim_value for d in each.type.tensor_type.shape.dim]
        for each in model.graph.input
    }
    assert shapes == {"features": ["batch", 13], "ray": ["batch", 2], "phi": ["batch", 2]}
    assert b".py" not in model.SerializeToString()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:500]), "truncated|cut short"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b"0", b"1", 40)),
            "corrupt|damaged",
        ),
        (Path.unlink, "is missing"),
    ],
)
def test_a_harmed_file_is_refused_with_its_cause(bundle, name, harm, cause):
    harm(bundle / name)
    with pytest.raises(sepnet.SepnetError, match=f"{name} .*({cause})"):
        sepnet.load(bundle)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 99}, "format version 99, newer .* upgrade"),
        ({"reference": {"income.loss": 9}}, "edited or damaged"),
        ({"task": None}, "not valid at task"),
    ],
)
def test_a_newer_or_edited_manifest_is_refused(bundle, changes, cause):
    edit_manifest(bundle, **changes)
    with pytest.raises(sepnet.SepnetError, match=cause):
        sepnet.load(bundle)


def test_the_version_changes_with_what_affects_an_answer_and_nothing_else(tmp_path):
    training = read_bundle(EXAMPLE).manifest.training.model_copy(update={"libraries": {}})
    rewrite(tmp_path / "same", training=training)
    rewrite(tmp_path / "other", reference={"income.error": 1.0, "parity_gap": 1.0})
    rewrite(tmp_path / "plain")
    plain, same, other = (sepnet.load(tmp_path / n).version for n in ("plain", "same", "other"))
    assert plain == same != other


@pytest.mark.parametrize("can_exchange", [True, False])
def test_replacing_a_bundle_keeps_the_files_a_user_put_in_it(bundle, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(_atomic, "_exchange", lambda *_: False)
    (bundle / "notes.txt").write_text("mine")
    rewrite(bundle, reference={"income.error": 1.0, "parity_gap": 1.0})
    assert sepnet.load(bundle).front(2)["reference"] == [1, 1]
    assert (bundle / "notes.txt").read_text() == "mine"
    assert names_in(bundle) == sorted([*FILES, "notes.txt"])
    assert names_in(bundle.parent) == [".adult.lock", ".adult.previous", "adult"]
    assert names_in(bundle.with_name(".adult.previous")) == FILES


@pytest.mark.parametrize("name", ["thesis.tex", "model.onnx", "manifest.json"])
def test_a_folder_of_other_files_is_not_taken_over(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(sepnet.SepnetError, match="holds other files"):
        rewrite(tmp_path)


@pytest.mark.parametrize(
    "fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()]
)
@pytest.mark.parametrize("files_written", range(3))
def test_an_interrupted_write_leaves_no_half_bundle(
    bundle, adult, monkeypatch, fault, files_written
):
    for folder in (bundle, bundle.with_name("new")):
        outcomes = iter([None] * files_written + [fault])

        def fsync(_, outcomes=outcomes):
            if outcome := next(outcomes):
                raise outcome

        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises((sepnet.SepnetError, KeyboardInterrupt)):
            rewrite(folder, reference={"income.error": 1.0, "parity_gap": 1.0})
    assert names_in(bundle.parent) == [".adult.lock", ".new.lock", "adult"]
    assert sepnet.load(bundle).version == adult.version


def test_a_killed_write_harms_nothing_and_leaves_nothing_to_serve(bundle, adult):
    script = f"""
import os, pathlib
from sepnet._bundle import copy_bundle, new_bundle, read_bundle
folder = pathlib.Path({str(bundle)!r})
old = read_bundle(folder)
os.fsync = lambda _: os.kill(os.getpid(), {int(signal.SIGKILL)})
copy_bundle(new_bundle(old.manifest, {{"model.onnx": b"other"}}), folder)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert sepnet.load(bundle).version == adult.version
    assert [each for each in bundle.parent.iterdir() if not each.name.startswith(".")] == [bundle]
    rewrite(bundle)  # the lock died with its holder
