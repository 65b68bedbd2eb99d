"""`sepnet recalibrate`: new held-out rows under the same network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from filelock import FileLock, Timeout
from sklearn.metrics import log_loss
from tests.bundles import write_bundle
from tests.processes import eventually
from tests.samples import DIGITS, EXAMPLE, ROOT, tiles

import sepnet
from sepnet._bundle import read_bundle, rewrite_manifest
from sepnet._model import recalibration
from sepnet._task import Bounds
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

RELEASED = ROOT / "tests" / "released" / "files"
FAIR = Bounds(max={"parity_gap": 0.05}, minimize="income.loss")
ACCURATE = Bounds(max={"income.error": 0.2}, minimize="parity_gap")


@pytest.fixture
def recalibrate(run, tmp_path):
    """Run the command on a frame, and return its status, its document and its errors."""

    def recalibrate(folder, frame, *flags):
        frame.to_csv(tmp_path / "new.csv", index=False)
        status, printed, error = run("recalibrate", folder, tmp_path / "new.csv", "--json", *flags)
        return status, json.loads(printed or "null"), error

    return recalibrate


@pytest.fixture
def rows(adult_rows):
    return adult_rows[:400]


@pytest.fixture
def small(bundle, adult_rows, recalibrate):
    """The example with few held-out rows, on which a policy is quick to resolve."""
    recalibrate(bundle, adult_rows[-200:])
    return bundle


def save(folder, **policies):
    rewrite_manifest(folder, read_bundle(folder), policies=policies)


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def manifest(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def codes(document):
    return {each["code"] for each in document["warnings"]}


def measured(model, rows, ray):
    """The scores of a ray, from its predictions alone."""
    answers = [each["income"] for each in model.predict(rows, ray)["predictions"]]
    truth = (rows.income == ">50K").to_numpy()
    chosen = np.array([each["label"] == ">50K" for each in answers])
    is_male = (rows.sex == "Male").to_numpy()
    return {
        "income.loss": log_loss(truth, [each["probabilities"][">50K"] for each in answers]),
        "income.error": np.mean(chosen != truth),
        "parity_gap": abs(chosen[is_male].mean() - chosen[~is_male].mean()),
    }


def agree(metrics, expected):
    return {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def mislabelled(rows):
    """A quarter of the labels are reversed."""
    other = np.where(rows.income == ">50K", "<=50K", ">50K")
    return rows.assign(income=np.where(np.arange(len(rows)) % 4, rows.income, other))


def test_the_rows_and_the_front_change_and_nothing_else(recalibrate, bundle, adult, rows):
    (bundle / "notes.txt").write_text("mine")
    status, result, _ = recalibrate(bundle, rows)
    assert status == 0
    old = manifest(EXAMPLE)
    new = manifest(bundle)
    changed = {key for key in new if new[key] != old.get(key)}
    assert changed == {"version", "files", "front", "baseline"}
    assert new["files"]["model.onnx"] == old["files"]["model.onnx"]
    assert (bundle / "notes.txt").read_text() == "mine"

    model = sepnet.load(bundle)
    assert model.describe()["holdout_rows"] == 400
    for stored, point in zip(new["front"]["scores"][::12], model.front(3)["points"], strict=True):
        expected = measured(adult, rows, stored["ray"])
        assert agree(stored["metrics"], expected)
        assert agree(point["metrics"], expected)
    axes = ["income.error", "parity_gap"]
    points = [[each["metrics"][axis] for axis in axes] for each in new["front"]["scores"]]
    volume = moocore.hypervolume(points, ref=[old["reference"][axis] for axis in axes])
    assert result["old"]["version"] == adult.version
    assert result["new"] == {
        "version": model.version,
        "rows": 400,
        "hypervolume": pytest.approx(volume),
    }
    assert "fewer_rows" in codes(result)


@pytest.mark.slow
def test_a_server_moves_a_policy_whose_ray_broke_its_bounds(
    recalibrate, bundle, adult, adult_rows, record
):
    save(bundle, fair=Bounds(max={"parity_gap": 0.1}))
    rows = adult_rows[:2_000]
    # Two thirds of the women with high incomes are gone, which widens the gap at every ray.
    drifted = rows[(rows.sex == "Male") | (rows.income == "<=50K") | (rows.index % 3 == 0)]
    with TestClient(create_app(Settings(path=bundle, reload_seconds=0.02))) as client:

        def served():
            return client.post("/predict?policy=fair", json=record).json()

        before = served()
        _, result, _ = recalibrate(bundle, drifted)
        eventually(lambda: served()["version"] == result["new"]["version"], 10)
        after = served()
    old = result["policies"]["fair"]["old"]
    new = result["policies"]["fair"]["new"]
    assert (old["ray"], new["ray"]) == (before["ray"], after["ray"])
    for each in (old, new):
        assert agree(each["metrics"], measured(adult, drifted, each["ray"]))
    assert new["metrics"]["parity_gap"] <= 0.1 < old["metrics"]["parity_gap"]
    assert (old["within_bounds"], new["within_bounds"]) == (False, True)


def test_a_policy_that_would_fail_needs_force(recalibrate, small, rows):
    save(small, accurate=ACCURATE)
    before = contents(small)
    status, result, error = recalibrate(small, mislabelled(rows))
    assert (status, result["written"]) == (1, False)
    assert contents(small) == before
    nearest = result["policies"]["accurate"]["error"]["nearest"]["income.error"]
    assert all(word in error for word in ("accurate", f"{nearest:g}", "--force", "unchanged"))

    status, result, _ = recalibrate(small, mislabelled(rows), "--force")
    assert (status, result["written"]) == (0, True)
    assert "policy_not_met" in codes(result)
    with pytest.raises(sepnet.SepnetError) as refusal:
        sepnet.load(small).select(policy="accurate")
    assert refusal.value.details["nearest"] == {"income.error": nearest}


def test_a_policy_that_already_fails_is_no_obstacle(recalibrate, small, rows):
    save(small, stale=Bounds(max={"retired.loss": 0.1}))
    status, result, error = recalibrate(small, rows)
    assert (status, result["policies"]["stale"]["old"]) == (0, None)
    assert "The policy stale cannot be met" in error


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[:29], "29 labelled rows"),
        (lambda rows: rows.assign(income=rows.income[:5]), "5 labelled rows"),
        (lambda rows: rows.drop(columns="income"), "no column 'income'"),
        (lambda rows: rows.drop(columns="sex"), "no column 'sex'"),
        (lambda rows: rows.drop(columns="age"), "no column 'age'"),
        (lambda rows: rows.assign(income="maybe"), "line 2"),
        (lambda rows: rows[rows.sex == "Male"], "leave an objective undefined"),
        (
            lambda rows: rows.assign(income=np.where(rows.income == ">50K", "<=50K", ">50K")),
            "worse than chance",
        ),
    ],
)
def test_bad_rows_change_nothing_even_by_force(recalibrate, bundle, rows, spoil, cause):
    status, result, error = recalibrate(bundle, spoil(rows), "--force")
    assert (status, result) == (1, None)
    assert cause in error
    assert contents(bundle) == contents(EXAMPLE)


def test_unlabelled_rows_are_kept_and_thin_ones_are_named(recalibrate, bundle, adult_rows):
    poor = adult_rows[adult_rows.income == "<=50K"][:60].reset_index(drop=True)
    poor.loc[:9, "income"] = None
    poor.loc[40, "age"] = None
    _, result, _ = recalibrate(bundle, poor)
    assert sepnet.load(bundle).describe()["holdout_rows"] == 60
    assert codes(result) >= {"unlabelled_rows", "small_group", "undefined_metric"}
    (blank,) = (each for each in result["warnings"] if each.get("column") == "age")
    assert blank["rows"] == [40]


def test_an_absent_group_is_named(recalibrate, bundle, rows):
    _, result, _ = recalibrate(bundle, rows.replace({"sex": {"Female": "Unstated"}}))
    (absent,) = (each for each in result["warnings"] if each["code"] == "absent_group")
    assert "'Female'" in absent["message"]


def test_too_many_rows_are_sampled_alike_each_time(recalibrate, bundle, rows, monkeypatch):
    monkeypatch.setattr(recalibration, "MAX_HOLDOUT_ROWS", 200)
    by_sex = rows.sort_values("sex", ascending=False)  # the first 200 are all men
    _, first, _ = recalibrate(bundle, by_sex)
    _, second, _ = recalibrate(bundle, by_sex)
    assert sepnet.load(bundle).describe()["holdout_rows"] == 200
    assert "sampled_rows" in codes(first)
    assert first["new"] == second["new"]


def test_a_bundle_without_rows_takes_only_the_front(run, bundle, adult, rows, tmp_path):
    read = read_bundle(bundle)
    write_bundle(bundle, read.manifest, {"model.onnx": read.files["model.onnx"]})
    save(bundle, fair=FAIR)
    rows.to_csv(tmp_path / "new.csv", index=False, header=False)
    _, printed, _ = run("recalibrate", bundle, tmp_path / "new.csv", "--columns", ",".join(rows))
    assert contents(bundle).keys() == {"manifest.json", "model.onnx"}
    model = sepnet.load(bundle)
    chosen = model.select(policy="fair")
    assert (chosen["source"], chosen["rows"]) == ("stored", 400)
    assert agree(chosen["metrics"], measured(adult, rows, chosen["ray"]))
    assert all(word in printed for word in ("no rows", "policy fair", model.version))


def test_images_are_kept_within_trainings_cap(recalibrate, tmp_path, monkeypatch):
    folder = Path(shutil.copytree(RELEASED / "image", tmp_path / "image"))
    save(folder)
    frame = tiles(tmp_path, 40)
    answers = sepnet.load(folder).predict([tmp_path / each for each in frame.photo], (1, 1))
    wrong = [each["tint"]["label"] for each in answers["predictions"]] != frame.tint
    recalibrate(folder, frame)
    point = sepnet.load(folder).front(2, ray=(1, 1))["chosen"]
    assert point["metrics"]["tint.error"] == pytest.approx(wrong.mean())

    pixels = np.prod(manifest(folder)["encoder"]["shape"])
    monkeypatch.setattr(recalibration, "_MAX_HOLDOUT_VALUES", 35 * int(pixels))
    monkeypatch.setattr(recalibration, "_MIN_CAPACITY", 1)
    assert recalibrate(folder, frame)[1]["new"]["rows"] == 35


def test_a_released_table_model_drops_rows_without_weight(recalibrate, tmp_path):
    folder = Path(shutil.copytree(RELEASED / "table", tmp_path / "table"))
    save(folder)
    loans = pd.read_csv(RELEASED / "loans.csv", dtype=str, keep_default_na=False)[:100]
    loans.loc[:9, "weight"] = "0"
    loans.loc[10:19, "amount"] = ""
    assert recalibrate(folder, loans)[1]["new"]["rows"] == 90
    assert manifest(folder)["format_version"] == 4
    assert read_bundle(folder).manifest.encoder == read_bundle(RELEASED / "table").manifest.encoder
    stored = sepnet.load(folder).front(2, ray=(1, 1, 1))["chosen"]
    given = sepnet.load(RELEASED / "table").front(2, data=loans, ray=(1, 1, 1))["chosen"]
    assert stored["metrics"] == pytest.approx(given["metrics"])


def test_a_tensor_model_is_refused(recalibrate, rows, tmp_path):
    folder = shutil.copytree(RELEASED / "module", tmp_path / "module")
    assert "takes tensors" in recalibrate(folder, rows)[2]


def test_a_bundle_that_holds_the_working_directory_is_refused(
    recalibrate, bundle, rows, monkeypatch
):
    monkeypatch.chdir(bundle)
    assert "from outside it" in recalibrate(".", rows)[2]


def test_other_writers_wait_and_a_copy_is_not_overwritten(recalibrate, bundle, rows, monkeypatch):
    front_to_store = recalibration.front_to_store

    def meanwhile(*arguments):
        with pytest.raises(Timeout):
            FileLock(bundle.with_name(".adult.lock")).acquire(timeout=0)
        shutil.copytree(DIGITS, bundle, dirs_exist_ok=True)
        return front_to_store(*arguments)

    monkeypatch.setattr(recalibration, "front_to_store", meanwhile)
    assert "Something else replaced" in recalibrate(bundle, rows)[2]
    assert manifest(bundle) == manifest(DIGITS)


def in_a_process(folder, rows, *launcher):
    """Run the command where torch and the trainer cannot be imported."""
    file = folder.with_name("new.csv")
    rows.to_csv(file, index=False)
    script = (
        "import sys; sys.modules.update(torch=None, sepnet_trainer=None); "
        "from sepnet._cli import main; main()"
    )
    command = [*launcher, sys.executable, "-c", script, "recalibrate", folder, file]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_it_needs_no_torch(bundle, rows):
    done = in_a_process(bundle, rows)
    assert done.returncode == 0, done.stderr
    assert manifest(bundle)["front"]["rows"] == 400


@pytest.mark.slow
def test_a_read_only_bundle_is_refused(bundle, rows):
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_a_user and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere, and setpriv is not installed")
    bundle.chmod(0o555)
    assert "it is read-only" in in_a_process(bundle, rows, *as_a_user).stderr
    assert contents(bundle) == contents(EXAMPLE)
