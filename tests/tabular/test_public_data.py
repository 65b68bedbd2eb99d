"""Real files, as they were published, with default settings."""

import csv
import gzip
import shlex

import numpy as np
import pytest
from fastapi.testclient import TestClient
from tests.tabular.prepared import prepare

import sepnet
from sepnet import SepnetError
from sepnet._tables import as_table
from sepnet._task import trivial_scores
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config

pytestmark = pytest.mark.slow

ADULT_COLUMNS = (
    "age,workclass,fnlwgt,education,education_num,marital_status,occupation,relationship,race,"
    "sex,capital_gain,capital_loss,hours_per_week,native_country,income"
)
EMOTIONS = "amazed-suprised,happy-pleased,relaxing-calm,quiet-still,sad-lonely,angry-aggresive"


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("student/student-mat.csv --target G1 --target G2 --target G3", "do not conflict"),
        ("jura/jura.arff --target Cd,Co,Cu", "target: numeric"),
        (f"emotions/emotions.arff --target {EMOTIONS}", "do not conflict"),
        (
            "compas/compas-scores-two-years.csv --target two_year_recid --fair race",
            "'is_recid' nearly determines",
        ),
        (
            "credit/UCI_Credit_Card.csv --target default.payment.next.month --fair SEX",
            "left out: an identifier",
        ),
        (
            f"adult/adult.data --columns {ADULT_COLUMNS} --test adult/adult.test "
            "--target income --fair sex",
            "of the 16,281 held-out rows repeat",  # the published files share a few rows
        ),
    ],
    ids=["student", "jura", "emotions", "compas", "credit", "adult"],
)
def test_it_trains_beats_the_trivial_predictor_and_serves(
    run, shared_data, tmp_path, monkeypatch, command, printed
):
    monkeypatch.chdir(shared_data)
    status, out, errors = run("train", *command.split(), "--out", tmp_path / "model")
    assert status == 0, errors
    assert printed in out

    model = sepnet.load(tmp_path / "model")
    task = model._predictor.task
    trivial = trivial_scores(task, model._predictor.holdout.rows.labels)
    points = model.front()["points"]
    for index in range(len(task.targets)):
        own_corner = next(point for point in points if point["ray"][index] == 1)
        assert own_corner["values"][index] < trivial[task.axes[index]]

    client = TestClient(create_app(Settings(path=tmp_path)))
    answer = client.post("/predict", json=client.get("/models/model").json()["example"])
    assert (answer.status_code, answer.json()["warnings"]) == (200, [])


@pytest.mark.parametrize(
    ("file", "target", "fair"),
    [
        ("hmda/hmda.csv.gz", "approved", "applicant_sex"),
        ("diabetes/diabetic_data.csv.gz", "readmitted", "race"),
    ],
)
def test_the_first_errors_flags_are_enough_and_csv_and_json_agree(shared_data, file, target, fair):
    table, settings = as_table(shared_data / file), {"target": target, "fair": fair}
    with pytest.raises(SepnetError) as refusal:
        prepare(table, Config(**settings), {})
    words = shlex.split(str(refusal.value).partition("Try: ")[2])
    for flag, value in zip(words[::2], words[1::2], strict=True):
        settings.setdefault(flag.removeprefix("--"), []).append(value)
    encoder = prepare(table, Config(**settings), {}).encoder
    with gzip.open(shared_data / file, "rt") as text:
        from_records = encoder.encode(list(csv.DictReader(text)))
    np.testing.assert_equal(from_records, encoder.encode(table))
