"""Retraining into a served folder, promoting what that refused, and rolling back."""

import json
import shutil
import stat

import pytest
from fastapi.testclient import TestClient
from tests.samples import applicants

import sepnet
from sepnet._bundle import new_bundle, read_bundle
from sepnet._model import publish_bundle
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

TRAIN = ["--target", "approved", "--fair", "group", "--epochs", 1]
# A model that reads `score` and `owner` has an AUC of about 0.85, and one that does not of 0.55.
USEFUL = ["--min", "approved.auc:0.7"]


def snapshot(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def policies_of(folder):
    return sorted(sepnet.load(folder).describe()["policies"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The tables good.csv and bad.csv, and the model `good`."""
    from sepnet_trainer import Config, train

    folder = tmp_path_factory.mktemp("promotion")
    rows = applicants(1_500)
    rows[["score", "owner", "group", "approved"]].to_csv(folder / "good.csv", index=False)
    rows[["years", "joined", "group", "approved"]].to_csv(folder / "bad.csv", index=False)
    config = Config(target="approved", fair="group", epochs=1)
    for name in ("good", "bad"):
        train(folder / f"{name}.csv", config, out=folder / name, quiet=True)
    return folder


@pytest.fixture
def model(trained, tmp_path, run):
    folder = shutil.copytree(trained / "good", tmp_path / "models" / "loans")
    assert run("select", folder, *USEFUL, "--save", "useful")[0] == 0
    return folder


@pytest.fixture
def retrain(trained, model):
    """What training does last, with a model that is already trained."""

    def retrain(name, force=False, **changes):
        bundle = read_bundle(trained / name)
        manifest = bundle.manifest.model_copy(update=changes)
        publish_bundle(model, new_bundle(manifest, bundle.files), force=force)
        return sepnet.load(model).version

    return retrain


def another(trained, value):
    """A change to the manifest that makes it another model's."""
    return {"reference": dict.fromkeys(read_bundle(trained / "good").manifest.reference, value)}


@pytest.mark.slow
def test_a_retrain_that_breaks_a_policy_leaves_the_bundle_unless_forced(trained, model, run):
    before = snapshot(model)
    command = ["train", trained / "bad.csv", *TRAIN, "--out", model]
    status, _, error = run(*command)
    candidate = model.with_name(".loans.candidate")
    assert (status, snapshot(model)) == (1, before)
    for part in ("cannot meet the policy 'useful'", str(candidate), f"sepnet promote {model}"):
        assert part in error
    assert sepnet.load(candidate).version == sepnet.load(trained / "bad").version
    assert not model.with_name(".loans.checkpoint").exists()

    status, printed, _ = run(*command, "--force")
    assert (status, "cannot be served" in printed, candidate.exists()) == (0, True, False)
    assert snapshot(model)["model.onnx"] == snapshot(trained / "bad")["model.onnx"]
    assert "force" not in json.loads(snapshot(model)["manifest.json"])["training"]["settings"]
    assert (run("rollback", model)[0], snapshot(model)) == (0, before)


@pytest.mark.slow
def test_python_raises_and_names_the_candidate(trained, model):
    from sepnet_trainer import Config, train

    config = Config(target="approved", fair="group", epochs=1)
    with pytest.raises(sepnet.SepnetError, match="is unchanged") as refusal:
        train(trained / "bad.csv", config, out=model, quiet=True)
    assert refusal.value.code == "policy_not_met"
    kept = sepnet.load(refusal.value.details["candidate"])
    assert kept.version == sepnet.load(trained / "bad").version


def test_force_is_no_part_of_a_checkpoints_fingerprint():
    from sepnet_trainer import Config
    from sepnet_trainer._run.checkpoint import fingerprint
    from sepnet_trainer._run.process_group import ProcessGroup

    plain, forced = (fingerprint(Config(force=f), "", "", ProcessGroup(None)) for f in (0, 1))
    assert plain == forced


def test_no_server_takes_the_candidate_or_the_previous_version(trained, model, retrain):
    version = retrain("good", **another(trained, 2.0))
    with pytest.raises(sepnet.SepnetError):
        retrain("bad")
    assert len([*model.parent.glob("*/manifest.json")]) == 3
    listing = TestClient(create_app(Settings(path=model.parent))).get("/models").json()
    assert ([each["version"] for each in listing["models"]], listing["broken"]) == ([version], {})


@pytest.mark.parametrize("remedy", ["loosen", "forget", "force"])
def test_the_candidate_is_promoted_as_the_message_says(trained, model, retrain, run, remedy):
    assert "No model waits" in run("promote", model)[2]
    with pytest.raises(sepnet.SepnetError):
        retrain("bad")
    before = snapshot(model)
    assert (run("promote", model)[0], snapshot(model)) == (1, before)
    if remedy == "loosen":
        run("select", model, "--min", "approved.auc:0.2", "--save", "useful")
    if remedy == "forget":
        run("select", model, "--forget", "useful")
    assert run("promote", model, *(["--force"] if remedy == "force" else []))[0] == 0
    assert snapshot(model)["model.onnx"] == snapshot(trained / "bad")["model.onnx"]
    assert policies_of(model) == ([] if remedy == "forget" else ["useful"])
    assert not model.with_name(".loans.candidate").exists()


def test_a_second_rollback_undoes_the_first(trained, model, retrain, run):
    assert "no previous version" in run("rollback", model)[2]
    retrain("good", **another(trained, 2.0))
    second = snapshot(model)
    retrain("good", **another(trained, 3.0))
    retrain("good", **another(trained, 3.0))  # a job that runs twice displaces nothing
    third = snapshot(model)
    for expected in (second, third, second):
        assert (run("rollback", model)[0], snapshot(model)) == (0, expected)


def test_a_rollback_undoes_a_recalibration(model, run, tmp_path):
    before = snapshot(model)
    applicants(600, seed=1).to_csv(tmp_path / "spring.csv", index=False)
    assert run("recalibrate", model, tmp_path / "spring.csv")[0] == 0
    assert snapshot(model) != before
    assert (run("rollback", model)[0], snapshot(model)) == (0, before)


def test_a_rollback_keeps_the_policies_of_both_versions(trained, model, retrain, run):
    retrain("bad", force=True)
    run("select", model, "--forget", "useful")
    run("select", model, "--min", "approved.auc:0.2", "--save", "since")
    assert run("rollback", model)[0] == 0
    assert policies_of(model) == ["since", "useful"]
    assert sepnet.load(model).describe()["default_policy"] == "since"  # as before the rollback
    assert snapshot(model)["model.onnx"] == snapshot(trained / "good")["model.onnx"]


def test_a_rollback_that_would_break_a_policy_needs_force(trained, model, retrain, run):
    retrain("bad", force=True)
    run("rollback", model)
    before = snapshot(model)
    status, _, error = run("rollback", model)
    assert (status, "cannot meet the policy 'useful'" in error) == (1, True)
    assert snapshot(model) == before
    assert run("rollback", model, "--force")[0] == 0
    assert snapshot(model)["model.onnx"] == snapshot(trained / "bad")["model.onnx"]


@pytest.mark.parametrize("name", ["model.onnx", "manifest.json"])
def test_a_broken_bundle_is_rolled_back_and_never_kept(trained, model, retrain, run, name):
    first = snapshot(model)
    for value in (2.0, 3.0):
        retrain("good", **another(trained, value))
        (model / name).write_bytes((model / name).read_bytes()[:100])
    assert (run("rollback", model)[0], snapshot(model)) == (0, first)


def test_a_new_model_inherits_no_past_from_a_deleted_one(trained, model, retrain, run):
    retrain("good", **another(trained, 2.0))
    shutil.rmtree(model)
    retrain("bad")
    assert "no previous version" in run("rollback", model)[2]


def test_the_kept_copies_are_as_private_as_the_bundle(trained, model, retrain):
    model.chmod(0o700)
    (model / "holdout.npz").chmod(0o600)
    retrain("good", **another(trained, 2.0))
    with pytest.raises(sepnet.SepnetError):
        retrain("bad")
    for copy in map(model.with_name, (".loans.previous", ".loans.candidate")):
        modes = [stat.S_IMODE(each.stat().st_mode) for each in (copy, copy / "holdout.npz")]
        assert modes == [0o700, 0o600]


def test_a_retrain_keeps_the_default_policy_and_no_default_ray(trained, model, retrain, run):
    run("select", model, "--min", "approved.auc:0.2", "--save", "usual", "--default")
    sepnet.load(model).with_default_ray("0.2,0.8").save(model)
    retrain("good", **another(trained, 2.0))
    assert read_bundle(model).manifest.default_ray is None
    assert policies_of(model) == ["useful", "usual"]
    assert sepnet.load(model).predict(applicants(1))["policy"] == "usual"


def test_a_bundle_that_is_too_new_to_read_is_not_trained_over(trained, model, run):
    manifest = model / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    status, printed, error = run("train", trained / "good.csv", *TRAIN, "--out", model)
    assert (status, printed, "upgrade sepnet" in error) == (1, "", True)
