"""The Open Inference Protocol, byte by byte. The real clients are in test_clients.py."""

import json
import struct

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.released.stored import SECOND, stored

import sepnet
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

INFER = "/v2/models/adult/infer"


def inputs_of(record, rows=2):
    return [
        {
            "name": name,
            "shape": [rows, 1],
            "datatype": "BYTES" if isinstance(cell, str) else "FP64",
            "data": [cell] * rows,
        }
        for name, cell in record.items()
    ]


def probabilities(answer):
    return [[*each["income"]["probabilities"].values()] for each in answer["predictions"]]


def test_a_ray_is_a_parameter_or_a_tensor(client, adult, record):
    def infer(*more, **fields):
        answer = client.post(
            INFER, json={"id": "7", "inputs": [*inputs_of(record), *more], **fields}
        )
        assert (answer.json()["id"], answer.json()["model_version"]) == ("7", adult.version)
        return np.reshape(answer.json()["outputs"][1]["data"], (2, 2)).tolist()

    def ray(data, *shape):
        return {"name": "ray", "shape": shape, "datatype": "FP32", "data": data}

    fair, accurate = probabilities(adult.predict([record] * 2, rays=[(0, 1), (1, 0)]))
    assert infer(parameters={"ray": "0,1"}) == infer(ray([0, 1], 2)) == [fair, fair]
    assert infer(ray([[0, 1], [1, 0]], 2, 2)) == [fair, accurate]


def test_binary_tensors_go_both_ways(client, adult, record):
    inputs, tail = inputs_of(record, 1), b""
    for tensor in inputs:
        (cell,) = tensor.pop("data")
        text = str(cell).encode()
        raw = struct.pack("<I", len(text)) + text if cell == str(cell) else struct.pack("<d", cell)
        tensor["parameters"], tail = {"binary_data_size": len(raw)}, tail + raw
    outputs = [{"name": "income.probabilities", "parameters": {"binary_data": True}}]
    head = json.dumps({"inputs": inputs, "outputs": outputs}).encode()
    length = {"inference-header-content-length": str(len(head))}
    answer = client.post(INFER, content=head + tail, headers=length)
    values = answer.content[int(answer.headers["inference-header-content-length"]) :]
    assert [[*struct.unpack("<2d", values)]] == probabilities(adult.predict(record))
    assert client.post(INFER, content=head + tail[:-1], headers=length).status_code == 422


def test_each_output_has_the_datatype_that_the_metadata_declares():
    http = TestClient(create_app(Settings(path=SECOND / "words")))
    records = stored("second/records.json")["tickets"]
    answer = sepnet.load(SECOND / "words").predict(records, (1, 0))
    deferred = [row["team"]["deferred"] for row in answer["predictions"]]
    assert {*deferred} == {True, False}
    inputs = [
        {"name": name, "shape": [30], "datatype": kind, "data": [each[name] for each in records]}
        for name, kind in (("body", "BYTES"), ("waited", "FP64"))
    ]
    url = "/v2/models/words/infer?ray=1,0"
    outputs = http.post(url, json={"inputs": inputs}).json()["outputs"]
    declared = http.get("/v2/models/words").json()["outputs"]
    for each in (outputs, declared):
        assert [tensor["datatype"] for tensor in each] == ["BYTES", "FP64", "BOOL"]
    assert outputs[2]["data"] == deferred
    binary = [{"name": "team.deferred", "parameters": {"binary_data": True}}]
    sent = http.post(url, json={"inputs": inputs, "outputs": binary})
    assert sent.content[int(sent.headers["inference-header-content-length"]) :] == bytes(deferred)


def test_a_tensor_that_is_named_like_a_parameter_is_refused(client, record):
    answer = client.post(INFER, json={"inputs": inputs_of(record | {"max": "parity_gap:0.05"})})
    assert "'max' in the address, not in a tensor" in answer.json()["error"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2**40) | st.sampled_from(["ray", "FP16", "BYTES"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("binary_data_size"), inner),
    max_leaves=5,
)


@settings(max_examples=200)
@given(field=st.sampled_from(["name", "shape", "datatype", "data", "parameters"]), value=JSON)
def test_no_tensor_causes_a_fault(client, adult, field, value):
    inputs = inputs_of(adult.describe()["example"]["inputs"][0])
    inputs[1][field] = value
    assert client.post(INFER, json={"inputs": inputs}).status_code in (200, 413, 422)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"outputs": [{"name": "income.labl"}]}, "Did you mean 'income.label'"),
        ({"parameters": {"rey": "0,1"}}, "'rey'"),
        ({"inputs": []}, "one input for each column"),
        ({"inputs": [{"name": "age"}]}, "inputs.0.shape"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(client, record, change, cause):
    assert cause in client.post(INFER, json={"inputs": inputs_of(record)} | change).json()["error"]
