"""Training as a user does it, from a file to a bundle."""

import errno
import json
import os
import re
import shlex

import numpy as np
import pytest
from tests.samples import applicants

import sepnet
from sepnet._task import ClassTarget
from sepnet_trainer import Config, train
from sepnet_trainer._base_models.trees import Forest
from sepnet_trainer._export.report import diagnose
from sepnet_trainer._run import Reporter

FRAME = applicants(1_200).drop(columns=["band", "amount"])
CONFIG = Config(target="approved", fair="group", epochs=5)
FLAGS = ["--target", "approved", "--fair", "group", "--epochs", "5"]
PROGRESS_LINE = r"(?m)^\d+:\d\d .*\n"  # a slow machine prints some


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken") / "model"
    train(FRAME, CONFIG, out=folder, quiet=True)
    return folder


def checksums(folder):
    """Of the graph and the held-out rows. The version also depends on the file's decimal mark."""
    return json.loads((folder / "manifest.json").read_bytes())["files"]


@pytest.fixture
def rows_file(tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    return tmp_path / "rows.csv"


def test_a_dictionary_is_no_config(tmp_path):
    with pytest.raises(sepnet.SepnetError, match="`config` is of type dict"):
        train(FRAME, {"target": "approved"}, out=tmp_path / "model")


def test_the_command_shows_its_work_and_gives_the_same_model_as_python(run, rows_file, unbroken):
    config = rows_file.with_name("run.toml")
    config.write_text(
        'data = "rows.csv"\nout = "model"\ntarget = "approved"\nfair = ["group"]\nepochs = 9'
    )
    status, out, errors = run("train", config, "--epochs", 5, "--verbose")
    folder = config.with_name("model")
    assert (status, re.sub(PROGRESS_LINE, "", errors)) == (0, "")
    for expected in (
        "categorical, 4 values",
        "epoch 5/5  hypervolume",
        "alpha",
        "lambda",
        "0.50,0.50",
        "held-out rows",
        f"sepnet serve {folder}",
    ):
        assert expected in out
    assert checksums(folder) == checksums(unbroken)
    left = {each.name for each in folder.parent.iterdir()}
    assert left == {"rows.csv", "run.toml", "model", ".model.lock"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('targt = "y"', "unknown key 'targt'. Did you mean 'target'"),
        ("format_version = 2", "format_version 2"),
        ("data = rows.csv", "not valid TOML"),
        ('out = "m"', "data = "),
        ('quiet = "no"', "true or false"),
        ('data = "a"\nout = "m"\nlambda = -1', "lambda is -1"),
        ('data = "a"\nout = "m"\ndecimal = ";"', "decimal is ';'"),
    ],
)
def test_a_bad_config_file_names_its_fault(run, tmp_path, text, cause):
    (tmp_path / "run.toml").write_text(text)
    assert cause in run("train", tmp_path / "run.toml")[2]


@pytest.mark.slow
def test_ctrl_c_loses_nothing_and_resuming_gives_the_unbroken_result(
    run, rows_file, unbroken, monkeypatch
):
    def detail(_, line=""):
        if line.startswith("epoch 3"):
            raise KeyboardInterrupt

    command = ["train", rows_file, *FLAGS, "--out", rows_file.with_name("my [b]model")]
    with monkeypatch.context() as patch:
        patch.setattr(Reporter, "detail", detail)
        status, out, errors = run(*command, "--quiet")
    assert (status, out, "--resume" in errors) == (130, "", True)
    assert not command[-1].exists()
    assert "other data, settings" in run(*command, "--resume", "--seed", 1)[2]
    out = run(*command, "--resume")[1]
    assert "Resuming after epoch 3" in out
    assert checksums(command[-1]) == checksums(unbroken)
    check_the_result_leads(run, out, command[-1])


def check_the_result_leads(run, out, folder):
    for expected in ("not an input: sensitive", "'yes' (positive", "trades approved.error against"):
        assert expected in out
    assert not re.search("hypervolume|alpha|lambda|loss|4 values", out, re.IGNORECASE)
    settings = re.findall(r"^ *[\d.]+,[\d.]+ +([\d.]+)% +([\d.]+) ", out, re.MULTILINE)
    errors, gaps = np.array(settings, float).T
    assert 3 <= len(settings) <= 5
    assert (np.diff(errors) * np.diff(gaps) <= 0).all()  # none is worse on both
    select, serve = map(shlex.split, out.splitlines()[-2:])
    assert serve == ["sepnet", "serve", str(folder)]
    status, chosen, _ = run(*select[1:])
    assert (status, "with 95% confidence" in chosen.splitlines()[0]) == (0, True)
    assert [*sepnet.load(folder).describe()["policies"]] == [select[-1]]


def test_a_full_disk_is_named_and_harms_no_bundle(bundle, adult, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(sepnet.SepnetError, match="No space left"):
        train(FRAME, CONFIG, out=bundle, quiet=True)
    assert sepnet.load(bundle).version == adult.version


def test_a_diverging_loss_is_named_and_harms_no_bundle(bundle, adult):
    with pytest.raises(sepnet.SepnetError, match=r"diverged: .* lower learning rate"):
        train(FRAME, CONFIG.model_copy(update={"learning_rate": 1e20}), out=bundle, quiet=True)
    assert sepnet.load(bundle).version == adult.version


def test_an_export_that_disagrees_with_torch_fails(tmp_path, monkeypatch):
    trees = Forest.__call__
    monkeypatch.setattr(Forest, "__call__", lambda *arguments: trees(*arguments) + 0.01)
    with pytest.raises(sepnet.SepnetError, match="ONNX Runtime and torch differ"):
        train(FRAME, CONFIG.model_copy(update={"epochs": 1}), out=tmp_path / "model", quiet=True)
    assert not (tmp_path / "model").exists()


def test_the_best_epoch_is_kept_with_its_phi(mixed_folder):
    manifest = json.loads((mixed_folder / "manifest.json").read_text())
    best = max(manifest["training"]["history"][3:], key=lambda epoch: epoch["hypervolume"])
    assert (manifest["training"]["best_epoch"], manifest["phi"]["found"]) == (
        best["epoch"],
        best["phi"],
    )


@pytest.mark.parametrize("gap", ["parity_gap", "opportunity_gap", "odds_gap"])
def test_weight_on_a_gap_closes_it_at_the_chosen_threshold(mixed, gap):
    at = {tuple(point["ray"]): point["metrics"] for point in mixed.front()["points"]}
    fitted, fair = (
        at[tuple(name == each for each in mixed.objectives)] for name in ("approved", gap)
    )
    assert fair[gap] < fitted[gap] / 2
    assert fair["approved.loss"] > fitted["approved.loss"]


def test_false_positives_against_false_negatives_without_held_out_rows(tmp_path):
    config = Config(target="approved", split_errors="approved", epochs=8, no_holdout=True)
    front = train(FRAME, config, out=tmp_path / "model", quiet=True).front()
    false_positives, false_negatives = np.array([point["values"] for point in front["points"]])[
        ::6
    ].T
    assert (np.diff(false_positives) > 0).all()
    assert (np.diff(false_negatives) < 0).all()
    assert front["source"] == "stored"
    assert not (tmp_path / "model" / "holdout.npz").exists()


@pytest.mark.slow
def test_two_processes_under_torchrun_train_one_model(torchrun, rows_file, unbroken):
    folder = rows_file.with_name("model")
    flags = [*FLAGS, "--device", "cpu", "--verbose", "--out", folder]
    out = torchrun("-m", "sepnet", "train", rows_file, *flags)
    assert out.count("epoch 1/5") == out.count("sepnet serve") == 1
    model = sepnet.load(folder)
    assert checksums(folder) != checksums(unbroken)  # it saw twice the batches
    assert model.front()["hypervolume"] > 0.8 * sepnet.load(unbroken).front()["hypervolume"]


@pytest.mark.parametrize(
    ("values", "rates", "note"),
    [
        ([[0.3, 0.2], [0.35, 0.1], [0.4, 0]], (0.1, 0.3), None),
        ([[0.3, 0.1], [0.301, 0.1], [0.3, 0.101]], (0.1, 0.3), "do not conflict"),
        ([[0.3, 0.2], [0.3, 0.1], [0.301, 0]], (0.1, 0.3), "hardly conflict: ray 0,1"),
        ([[0.3, 0.2], [0.35, 0.1], [0.4, 0]], (0, 1), "collapsed: 3 of 3"),
    ],
)
def test_a_front_that_is_no_trade_off_is_called_out(adult, values, rates, note):
    targets = [ClassTarget(name="y", classes=["no", "yes"])]
    front = adult.front(3)
    for point, each in zip(front["points"], values, strict=True):
        point["values"] = each
        point["metrics"] = dict(
            zip(["y.false_positive_rate", "y.false_negative_rate"], rates, strict=True)
        )
    assert [note in line for line in diagnose(front, targets)] == ([True] if note else [])
