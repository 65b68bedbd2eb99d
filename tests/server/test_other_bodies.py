"""Bodies that were written for other servers, and the schema from which clients are made."""

import json

import pytest
from fastapi.testclient import TestClient
from tests.samples import EXAMPLE, records_of

from sepnet._inputs import TensorEncoder
from sepnet_server._app import create_app
from sepnet_server._http.records import parse_body
from sepnet_server._serving import BodyLimits, Upload
from sepnet_server._settings import Settings


def envelope(key, frame):
    """As MLflow's documentation makes them."""
    orient = "split" if key == "dataframe_split" else "records"
    return {key: json.loads(frame.to_json(orient=orient))}


@pytest.mark.parametrize("rows", [3, 300])
@pytest.mark.parametrize("key", ["dataframe_split", "dataframe_records", "instances"])
def test_the_records_are_read(client, adult, adult_rows, key, rows):
    body = envelope(key, adult_rows[:rows]) | {"params": {"temperature": 1}}
    assert client.post("/predict", json=body).json() == adult.predict(records_of(adult_rows[:rows]))


@pytest.mark.parametrize("place", ["params", "parameters"])
@pytest.mark.parametrize("key", ["dataframe_split", "dataframe_records", "instances", "inputs"])
def test_a_ray_among_the_parameters_is_refused_and_not_ignored(client, adult_rows, key, place):
    answer = client.post("/predict", json=envelope(key, adult_rows[:2]) | {place: {"ray": "0,1"}})
    assert answer.status_code == 422
    assert f"'ray' in the address, not in `{place}`" in answer.json()["error"]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"policy": "fair"}, "'policy' in the address, not in the body"),
        ({"max": "parity_gap:0.01"}, "'max' in the address"),
        ({"Rays": [[0, 1]]}, "Did you mean 'rays'"),
        ({"policys": ["fair"]}, "Did you mean 'policies'"),
        ({"version": 2}, "takes no key 'version'"),
        ({"params": {"policies": ["fair"]}}, "`policies` beside `inputs`"),
        ({"instances": []}, "under one of them"),
    ],
)
def test_a_key_that_would_change_the_answer_is_never_ignored(client, record, extra, cause):
    answer = client.post("/predict", json={"inputs": [record]} | extra)
    assert answer.status_code == 422
    assert cause in answer.json()["error"]


@pytest.mark.parametrize("key", ["ray", "policy", "Policy", "allow", "max", "rays", "policies"])
def test_a_parameter_in_a_lone_record_is_refused_and_in_a_list_is_a_column(client, record, key):
    answer = client.post("/predict", json=record | {key: "P-17"})
    assert answer.status_code == 422
    assert key in answer.json()["error"]
    assert client.post("/predict", json=[record | {key: "P-17"}]).status_code == 200


def test_a_lone_record_may_hold_an_input_that_is_named_like_a_parameter():
    inputs = [{"name": "policy", "dtype": "float32", "shape": [1]}]
    record = {"Policy": [1], "version": 2}
    upload = Upload(json.dumps(record).encode(), {}, b"")
    assert parse_body(upload, TensorEncoder(tensors=inputs), BodyLimits(99, 1)).records == [record]


def test_a_trade_off_is_not_lost_with_the_envelope_of_a_file_or_of_labelled_rows(
    client, adult_rows, run, tmp_path
):
    body = {"inputs": records_of(adult_rows[:2]), "rays": [[0, 1]] * 2}
    assert "Only /predict takes `rays`" in client.post("/front", json=body).json()["error"]
    (tmp_path / "request.json").write_text(json.dumps(body))
    assert "has 'rays' beside its `inputs`" in run("predict", EXAMPLE, tmp_path / "request.json")[2]


@pytest.mark.parametrize(
    "split",
    [
        {"data": [[1]]},
        {"columns": ["age"], "data": [1]},
        {"columns": ["age", "sex"], "data": [[1]]},
        {"columns": ["age", "age"], "data": [[1, 2]]},
    ],
)
def test_a_split_frame_that_does_not_line_up_is_refused(client, split):
    answer = client.post("/predict", json={"dataframe_split": split})
    assert answer.status_code == 422
    assert "distinct `columns`" in answer.json()["error"]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"parameters": {"ray": "1,1" + " " * 2**17}}, "`parameters` are over the limit"),
        ({"outputs": [{"name": "income.label"}] * 2_000}, "not valid at outputs"),
    ],
    ids=["parameters", "outputs"],
)
def test_what_a_v2_body_leaves_in_the_server_has_a_limit(client, record, extra, cause):
    inputs = [
        {"name": n, "shape": [1], "datatype": "BYTES", "data": [c]} for n, c in record.items()
    ]
    answer = client.post("/v2/models/adult/infer", json={"inputs": inputs, **extra})
    assert answer.is_client_error
    assert cause in answer.json()["error"]


def test_the_schema_gives_each_column_its_type(mixed_folder):
    paths = TestClient(create_app(Settings(path=mixed_folder))).get("/openapi.json").json()["paths"]
    schema = paths["/predict"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    (record,) = schema["properties"]["inputs"]["items"]["anyOf"]
    expected = {"score": "number", "owner": "boolean", "district": "string", "joined": "string"}
    for name, kind in expected.items():
        assert record["properties"][name]["type"] == [kind, "null"]
