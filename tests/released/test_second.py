"""What the second release wrote opens whole, and gives the answers that it gave."""

import json
import pickle
import shutil
from functools import cache

import moocore
import numpy as np
import pandas as pd
import pytest
from tests.released.stored import SECOND, assert_includes, stored

import sepnet

ANSWERS = stored("second/answers.json")
RECORDS = stored("second/records.json")
BUNDLES = ["rule", "scored", "default-ray", "words", "pretrained", "router"]
INTERRUPTED = (
    "train loans.csv --target approved --cost false_positive=2 --cost false_negative=1 "
    "--fair group --epochs 4 --out resumed"
)


@cache
def load(bundle):
    return sepnet.load(SECOND / bundle)


def assert_predicts(model, records, calls, tolerance=1e-4):
    for call in calls:
        assert_includes(model.predict(records, **call["arguments"]), call["answer"], tolerance)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_bundle_predicts_as_it_did_by_ray_and_by_policy(bundle):
    released = ANSWERS[bundle]
    assert_predicts(load(bundle), RECORDS[released["records"]], released["predict"])


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_policy_keeps_its_bounds_and_selects_the_point_that_it_did(bundle):
    model, released = load(bundle), ANSWERS[bundle]
    assert_includes(model.describe()["policies"], released["policies"])
    for policy, point in released["select"].items():
        assert_includes(model.select(policy=policy), point)


def test_a_policy_keeps_its_ray_when_another_is_saved_beside_it(run, tmp_path):
    folder = shutil.copytree(SECOND / "router", tmp_path / "router")
    assert run("select", folder, "--max", "cost:3", "--save", "new")[0] == 0
    model = sepnet.load(folder)
    for policy, point in ANSWERS["router"]["select"].items():
        assert_includes(model.select(policy=policy), point)


def test_a_pickle_predicts_as_it_did():
    model = pickle.loads((SECOND / "scored.pickle").read_bytes())
    assert_predicts(model, RECORDS["loans"], ANSWERS["scored"]["predict"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize("name", ["mlflow-policy", "mlflow-no-choice"])
def test_an_mlflow_model_predicts_as_it_did(name, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    frame = mlflow.pyfunc.load_model(str(SECOND / name)).predict(pd.DataFrame(RECORDS["loans"]))
    columns = {column: [np.asarray(cell).tolist() for cell in frame[column]] for column in frame}
    assert_includes(columns, ANSWERS[name])
    assert sepnet.mlflow.load_model(SECOND / name).version == ANSWERS["scored"]["version"]


def test_a_decision_log_reads_as_rows_that_get_the_logged_predictions(run):
    (log,) = (SECOND / "decisions").iterdir()
    lines = [*map(json.loads, log.read_text("utf-8").splitlines())]
    answer = load("rule").predict(log, rays=[line["ray"] for line in lines])
    assert_includes(answer["predictions"], [line["prediction"] for line in lines])
    drift = json.loads(run("drift", SECOND / "rule", SECOND / "decisions", "--json")[1])
    assert drift["rows"] == len(lines) == 15


def test_an_interrupted_run_resumes_with_its_base_models(run, tmp_path, monkeypatch):
    shutil.copy(SECOND / "loans.csv", tmp_path)
    shutil.copytree(SECOND / ".resumed.checkpoint", tmp_path / ".resumed.checkpoint")
    monkeypatch.chdir(tmp_path)
    status, printed, error = run(*INTERRUPTED.split(), "--resume", "--verbose")
    assert status == 0, error
    assert "Its base models are kept" in printed
    assert "Fitting the base models" not in printed
    model, released = sepnet.load("resumed"), ANSWERS["resumed"]
    for call in released["predict"]:
        answers = model.predict(RECORDS["loans"], **call["arguments"]), call["answer"]
        chances = ([row["approved"]["probabilities"] for row in a["predictions"]] for a in answers)
        assert_includes(*chances)
    # The stored base models were fitted to the release's split, so its held-out rows must stay.
    assert model.describe()["holdout_rows"] == released["holdout_rows"]
    now, then = model.front(5), released["front"]
    assert now["points"][0]["values"] == pytest.approx(then[0], abs=1e-4)
    assert now["hypervolume"] >= moocore.hypervolume(then, ref=now["reference"])
