"""Training and recalibrating into a folder that is served, from end to end."""

import json
import shutil

import pytest
from tests.samples import applicants

import sepnet
from sepnet_trainer import Config, train
from sepnet_trainer._run.checkpoint import fingerprint
from sepnet_trainer._run.process_group import ProcessGroup

pytestmark = pytest.mark.slow

TRAIN = ["--target", "approved", "--fair", "group", "--epochs", 1]
# Only a model that reads `score` meets it.
USEFUL = ["--min", "approved.auc:0.7"]


def snapshot(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The tables good.csv and bad.csv, and a model of each."""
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
    assert "--save" not in printed  # a second policy would leave the model without a default
    assert snapshot(model)["model.onnx"] == snapshot(trained / "bad")["model.onnx"]
    assert "force" not in json.loads(snapshot(model)["manifest.json"])["training"]["settings"]
    assert (run("rollback", model)[0], snapshot(model)) == (0, before)


def test_python_raises_and_names_the_candidate(trained, model):
    config = Config(target="approved", fair="group", epochs=1)
    with pytest.raises(sepnet.SepnetError, match="is unchanged") as refusal:
        train(trained / "bad.csv", config, out=model, quiet=True)
    assert refusal.value.code == "policy_not_met"
    kept = sepnet.load(refusal.value.details["candidate"])
    assert kept.version == sepnet.load(trained / "bad").version


def test_force_is_no_part_of_a_checkpoints_fingerprint():
    plain, forced = (fingerprint(Config(force=f), "", "", ProcessGroup(None)) for f in (0, 1))
    assert plain == forced


def test_a_rollback_undoes_a_recalibration(model, run, tmp_path):
    before = snapshot(model)
    applicants(600, seed=1).to_csv(tmp_path / "spring.csv", index=False)
    assert run("recalibrate", model, tmp_path / "spring.csv")[0] == 0
    assert snapshot(model) != before
    assert (run("rollback", model)[0], snapshot(model)) == (0, before)


def test_a_bundle_that_is_too_new_to_read_is_not_trained_over(trained, model, run):
    manifest = model / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    status, printed, error = run("train", trained / "good.csv", *TRAIN, "--out", model)
    assert (status, printed, "upgrade sepnet" in error) == (1, "", True)


def test_every_process_of_a_run_hears_of_the_refusal(trained, model, torchrun, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import sepnet
from sepnet_trainer import Config, train
try:
    config = Config(target="approved", fair="group", epochs=1)
    train({str(trained / "bad.csv")!r}, config, out={str(model)!r}, quiet=True)
except sepnet.SepnetError as refusal:
    print(refusal.code)
""")
    assert torchrun("script.py").count("policy_not_met") == 2
