"""Putting a model in the place of another, promoting one that was refused, and rolling back."""

import shutil
import stat

import pytest
from fastapi.testclient import TestClient
from tests.samples import RELEASED_DIGITS

import sepnet
from sepnet._bundle import new_bundle, read_bundle
from sepnet._model import publish_bundle
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

# This bundle holds no rows, so it selects at once, from its stored front. Its top_left.loss runs
# from 0.280 at the first ray to 0.307 at the last.
EXAMPLE = read_bundle(RELEASED_DIGITS)
TIGHT = ["--max", "top_left.loss:0.29", "--confidence", "none"]
LOOSE = ["--max", "top_left.loss:0.4", "--confidence", "none"]


def trained(first_ray):
    """Another model, whose front lacks the rays before this one."""
    front = EXAMPLE.manifest.front
    front = front.model_copy(update={"scores": front.scores[first_ray:]})
    return new_bundle(EXAMPLE.manifest.model_copy(update={"front": front}), EXAMPLE.files)


GOOD, ALSO_GOOD, BAD = trained(1), trained(2), trained(20)


def snapshot(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def holds(folder, bundle):
    return read_bundle(folder).manifest.front == bundle.manifest.front


def policies_of(folder):
    return sorted(read_bundle(folder).manifest.policies)


def refuse(model):
    with pytest.raises(sepnet.SepnetError, match="cannot meet the policy 'tight'"):
        publish_bundle(model, BAD, force=False)


@pytest.fixture
def model(tmp_path, run):
    folder = shutil.copytree(RELEASED_DIGITS, tmp_path / "digits")
    assert run("select", folder, *TIGHT, "--save", "tight")[0] == 0
    return folder


def test_no_server_takes_the_candidate_or_the_previous_version(model):
    publish_bundle(model, GOOD, force=False)
    version = read_bundle(model).version
    refuse(model)
    assert len([*model.parent.glob("*/manifest.json")]) == 3
    listing = TestClient(create_app(Settings(path=model.parent))).get("/models").json()
    assert ([each["version"] for each in listing["models"]], listing["broken"]) == ([version], {})


@pytest.mark.parametrize("remedy", ["loosen", "forget", "force"])
def test_the_candidate_is_promoted_as_the_message_says(model, run, remedy):
    assert "No model waits" in run("promote", model)[2]
    before = snapshot(model)
    refuse(model)
    assert (run("promote", model)[0], snapshot(model)) == (1, before)
    if remedy == "loosen":
        run("select", model, *LOOSE, "--save", "tight")
    if remedy == "forget":
        run("select", model, "--forget", "tight")
    status, _, error = run("promote", model, *(["--force"] if remedy == "force" else []))
    assert (status, "cannot meet" in error, holds(model, BAD)) == (0, remedy == "force", True)
    assert policies_of(model) == ([] if remedy == "forget" else ["tight"])
    assert not model.with_name(".digits.candidate").exists()


def test_a_later_model_that_is_accepted_takes_the_candidate_away(model, run):
    refuse(model)
    publish_bundle(model, GOOD, force=False)
    assert "No model waits" in run("promote", model, "--force")[2]


def test_a_second_rollback_undoes_the_first(model, run):
    assert "no previous version" in run("rollback", model)[2]
    publish_bundle(model, GOOD, force=False)
    second = snapshot(model)
    for _ in range(2):  # a job that runs twice displaces nothing
        publish_bundle(model, ALSO_GOOD, force=False)
    third = snapshot(model)
    for expected in (second, third, second):
        assert (run("rollback", model)[0], snapshot(model)) == (0, expected)


def test_a_rollback_keeps_the_policies_of_both_versions(model, run):
    publish_bundle(model, BAD, force=True)
    run("select", model, "--forget", "tight")
    run("select", model, *LOOSE, "--save", "since")
    assert run("rollback", model)[0] == 0
    assert (holds(model, EXAMPLE), policies_of(model)) == (True, ["since", "tight"])
    assert sepnet.load(model).describe()["default_policy"] == "since"  # as before the rollback


def test_a_rollback_that_would_break_a_policy_needs_force(model, run):
    publish_bundle(model, BAD, force=True)
    run("rollback", model)
    before = snapshot(model)
    status, _, error = run("rollback", model)
    assert (status, "cannot meet the policy 'tight'" in error, snapshot(model)) == (1, True, before)
    assert (run("rollback", model, "--force")[0], holds(model, BAD)) == (0, True)


@pytest.mark.parametrize("name", ["model.onnx", "manifest.json"])
def test_a_broken_bundle_is_rolled_back_and_never_kept(model, run, name):
    first = snapshot(model)
    for bundle in (GOOD, ALSO_GOOD):
        publish_bundle(model, bundle, force=False)
        (model / name).write_bytes((model / name).read_bytes()[:100])
    assert (run("rollback", model)[0], snapshot(model)) == (0, first)


def test_a_new_model_inherits_no_past_from_a_deleted_one(model, run):
    publish_bundle(model, GOOD, force=False)
    shutil.rmtree(model)
    publish_bundle(model, BAD, force=False)
    assert "no previous version" in run("rollback", model)[2]


def test_the_kept_copies_are_as_private_as_the_bundle(model):
    model.chmod(0o700)
    (model / "model.onnx").chmod(0o600)
    publish_bundle(model, GOOD, force=False)
    refuse(model)
    for copy in map(model.with_name, (".digits.previous", ".digits.candidate")):
        modes = [stat.S_IMODE(each.stat().st_mode) for each in (copy, copy / "model.onnx")]
        assert modes == [0o700, 0o600]


def test_a_retrain_keeps_the_default_policy_and_no_default_ray(model, run):
    run("select", model, *LOOSE, "--save", "usual", "--default")
    sepnet.load(model).with_default_ray("0.2,0.8").save(model)
    assert "no previous version" in run("rollback", model)[2]  # it is still the same model
    publish_bundle(model, GOOD, force=False)
    assert (read_bundle(model).manifest.default_ray, policies_of(model)) == (
        None,
        ["tight", "usual"],
    )
    assert sepnet.load(model).describe()["default_policy"] == "usual"
