"""Many rows are written by columns, and limited by what they cost."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tests.samples import DIGITS, records_of

import sepnet
from sepnet._bundle import read_bundle, rewrite_manifest
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

ROWS, FEW = 300, 100
ODD_NAMES = [
    ("100%", "%s %d %%"),
    ('say "a,b"', "back\\slash\n"),
    ("\0", "\\u0000"),
    ("日本語", "é🙂"),
]


def connect(path, **settings):
    return TestClient(create_app(Settings(path=path, **settings)))


def tensors(records):
    columns = {name: [each[name] for each in records] for name in records[0]}
    shape = [len(records)]
    return [{"name": n, "shape": shape, "datatype": "BYTES", "data": c} for n, c in columns.items()]


def infer(client, name, records, binary):
    """Each output's datatype, the shape of one row, and its values or its bytes."""
    body = {"inputs": tensors(records), "parameters": {"binary_data_output": binary}}
    content = (answer := client.post(f"/v2/models/{name}/infer", json=body)).content
    end = int(answer.headers.get("inference-header-content-length", len(content)))
    outputs = {}
    for each in json.loads(content[:end])["outputs"]:
        start, end = end, end + each.get("parameters", {}).get("binary_data_size", 0)
        assert each["shape"][0] == len(records)
        key = (each["name"], each["datatype"], *each["shape"][1:])
        outputs[key] = content[start:end] if binary else each["data"]
    assert end == len(content)
    return outputs


def check_bulk_is_as_small_batches(folder, records):
    client = connect(folder)
    parts = [records[start : start + FEW] for start in range(0, ROWS, FEW)]
    bulk = client.post("/predict", json=records).json()
    small = [client.post("/predict", json=part).json() for part in parts]
    assert bulk["predictions"] == [row for each in small for row in each["predictions"]]
    assert bulk == sepnet.load(folder).predict(records)
    for binary in (False, True):
        first, second, third = (infer(client, folder.name, part, binary) for part in parts)
        joined = {key: first[key] + second[key] + third[key] for key in first}
        assert infer(client, folder.name, records, binary) == joined
    return bulk


@pytest.fixture(autouse=True)
def _several_pieces(monkeypatch):
    monkeypatch.setattr("sepnet._runtime.predictor._PIECE_VALUES", 400)


def test_every_kind_of_target(mixed_folder, mixed_test_rows):
    bulk = check_bulk_is_as_small_batches(mixed_folder, records_of(mixed_test_rows[:ROWS]))
    assert bulk["warnings"]


@pytest.mark.parametrize("classes", ODD_NAMES, ids=["percent", "quotes", "NUL", "non-ASCII"])
def test_any_name_of_a_class(bundle, adult_rows, classes):
    read = read_bundle(bundle)
    task = read.manifest.task.model_dump()
    task["targets"][0]["classes"] = classes
    rewrite_manifest(bundle, read, task=type(read.manifest.task).model_validate(task))
    bulk = check_bulk_is_as_small_batches(bundle, records_of(adult_rows[:ROWS]))
    assert {each["income"]["label"] for each in bulk["predictions"]} == {*classes}
    assert (*bulk["predictions"][0]["income"]["probabilities"],) == classes


def test_ids_and_a_ray_for_each_row(client, adult, adult_rows):
    records, rays = records_of(adult_rows[:ROWS]), [[n, ROWS - n] for n in range(ROWS)]
    ids = [f"%s{n}" if n % 2 else n for n in range(ROWS)]
    answer = client.post("/predict", json={"inputs": records, "rays": rays, "ids": ids})
    assert answer.json() == adult.predict(records, rays=rays) | {"ids": ids}
    refused = client.post("/predict?ray=1,1", json={"inputs": records, "rays": rays})
    assert refused.json()["code"] == "invalid_ray"


@pytest.mark.slow
def test_the_size_of_the_answer_limits_the_rows_for_many_classes(tmp_path):
    from sepnet_trainer import Config, train

    x = np.arange(600)
    rows = pd.DataFrame({"x": x / 7, "kind": [f"k{n}" for n in x // 10], "size": np.sin(x)})
    train(rows, Config(target=["kind", "size"], epochs=1), out=tmp_path / "many", quiet=True)
    client, records = (
        connect(tmp_path / "many", max_answer_bytes=2**20),
        records_of(rows[["x"]]) * 2,
    )
    refused = client.post("/predict", json=records)
    assert refused.status_code == 413
    most = int(re.search(r"the limit is (\d+)", refused.json()["error"])[1])
    assert 2**19 < len(client.post("/predict", json=records[:most]).content) <= 2**20
    assert client.post("/predict", json=records[: most + 1]).status_code == 413
    body = {"inputs": tensors(records[: most + 1])}
    assert client.post("/v2/models/many/infer", json=body).status_code == 413


def test_a_picture_counts_as_many_rows_of_a_front():
    client, digits = connect(DIGITS, max_ray_rows=1_000), sepnet.load(DIGITS).describe()
    row = digits["example"]["inputs"][0] | {each["name"]: "1" for each in digits["targets"]}
    assert client.post("/hypervolume?rays=2", json=[row] * 4).status_code == 200
    assert client.post("/hypervolume?rays=2", json=[row] * 40).status_code == 413
    assert client.post("/hypervolume?rays=20", json=[row] * 4).status_code == 413
