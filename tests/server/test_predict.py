import gzip
import json

import pytest
from fastapi.testclient import TestClient
from tests.released.stored import SECOND
from tests.samples import EXAMPLE

from sepnet_server._app import create_app
from sepnet_server._settings import Settings


def refusal(response, status=422):
    assert response.status_code == status, response.text
    document = response.json()
    if "row" in document:
        assert f"row {document.pop('row')}" in document["error"].lower()
    assert set(document) == {"error", "code"}
    return document["error"]


def as_csv(record):
    return ",".join(record) + "\n" + ",".join(map(str, record.values())) + "\n"


def test_the_answer_is_the_offline_one_every_time(client, adult, record):
    first, second = (client.post("/predict?ray=3,7", json={"inputs": [record]}) for _ in range(2))
    assert first.content == second.content
    assert first.json() == adult.predict([record], (0.3, 0.7))
    assert first.json()["ray"] == [0.3, 0.7]


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
@pytest.mark.parametrize(
    "body",
    [
        lambda record: json.dumps({"inputs": [record]}),
        lambda record: json.dumps([record]),
        lambda record: json.dumps(record).encode("utf-8-sig"),
        lambda record: gzip.compress(json.dumps(record).encode()),
        as_csv,
    ],
)
def test_every_form_of_body(client, adult, record, body, content_type):
    headers = {"content-type": content_type} if content_type else {}
    answer = client.post("/predict", content=body(record), headers=headers)
    assert answer.json() == adult.predict(record)


def test_the_envelope_carries_ids_and_a_ray_for_each_record(client, adult, record):
    body = {"inputs": [record, record], "ids": ["x", 7], "rays": [[1, 0], "parity_gap:1"]}
    answer = client.post("/predict", json=body).json()
    assert (answer["ids"], answer["rays"]) == (["x", 7], [[1, 0], [0, 1]])
    fair = adult.predict(record, (0, 1))["predictions"][0]["income"]["probabilities"]
    assert answer["predictions"][1]["income"]["probabilities"] == pytest.approx(fair, abs=1e-6)


def test_a_request_gets_the_only_policy_and_among_several_must_name_one():
    """test_trade_offs.py has every way in. The rays are those that the release selected."""
    http = TestClient(create_app(Settings(path=SECOND / "scored")))
    answer = http.post("/predict", json={"score": 0.5}).json()
    assert (answer["policy"], answer["ray"]) == ("sure", pytest.approx([0.63, 0.37]))
    http = TestClient(create_app(Settings(path=SECOND / "router")))
    inputs = [{"prompt": "my parcel"}] * 2
    assert http.post("/predict", json=inputs).json()["code"] == "no_trade_off"
    answer = http.post("/predict", json={"inputs": inputs, "policies": ["plain", "sure"]}).json()
    assert answer["policies"] == ["plain", "sure"]
    assert [ray[0] for ray in answer["rays"]] == pytest.approx([0.3345, 0.35])


def test_a_routers_reasons_weigh_only_the_allowed_options():
    http = TestClient(create_app(Settings(path=SECOND / "router")))

    def margin(query):
        answer = http.post(f"/predict?reasons=1&{query}", json={"prompt": "my parcel"}).json()
        return answer["ray"], answer["predictions"][0]["option"]["explained"]["value"]

    ray, by_policy = margin("policy=sure")
    assert by_policy == pytest.approx(margin(f"ray={ray[0]},{ray[1]}")[1], abs=1e-5)
    assert margin("ray=0,1&allow=small,large")[1] > margin("ray=0,1")[1]


@pytest.mark.parametrize(
    "ray",
    ["nan,1", "-1,2", "0,0", "0.5", "0.2,0.3,0.5", "a,b", "1e999,1", "", "sex:1", "income:1,2"],
)
def test_a_bad_ray_names_the_objectives_in_order(client, record, ray):
    assert "income, parity_gap" in refusal(
        client.post("/predict", params={"ray": ray}, json=record)
    )


@pytest.mark.parametrize("query", ["alpha=nan", "alpha=0", "lambda=-1", "lambda=x", "rey=1,0"])
def test_a_bad_parameter_is_named(client, record, query):
    assert query.split("=")[0] in refusal(client.post(f"/predict?{query}", json=record))


@pytest.mark.parametrize("content_type", ["application/json", "text/csv", "text/plain"])
@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"null", b"[]", b"[1]", b"{}", b'"text"', b'{"inputs": []}', b"\xff\xfe\xfd{"),
        *(b'{"age": NaN}', b'{"age": 1e999}', b'{"age": "\xe9"}', b"\x1f\x8bnot gzip"),
        pytest.param(b"[" * 100_000 + b"]" * 100_000, id="nested"),
    ],
)
def test_a_bad_body_is_refused(client, body, content_type):
    assert refusal(client.post("/predict", content=body, headers={"content-type": content_type}))


@pytest.mark.parametrize(
    "extra", [{"ids": [1, 2]}, {"ids": [[1]]}, {"rays": "1,0"}, {"rays": [{}]}, {"ray": [1, 0]}]
)
def test_a_bad_envelope_is_refused(client, record, extra):
    assert next(iter(extra))[:3] in refusal(
        client.post("/predict", json={"inputs": [record], **extra})
    )


def test_an_untidy_record_is_the_clean_record(client, record):
    untidy = {" AGE": str(record["age"]), **record, "workclass": " private ", "extra": [1]}
    del untidy["age"]
    assert (
        client.post("/predict", json=untidy).json() == client.post("/predict", json=record).json()
    )


@pytest.mark.parametrize(
    ("column", "cell", "code"),
    [
        ("workclass", "Pirate", "unseen_category"),
        ("age", None, "missing_value"),
        ("race", "", "missing_value"),
    ],
)
def test_an_unseen_or_missing_value_is_predicted_with_a_warning(client, record, column, cell, code):
    answer = client.post("/predict", json=[record, record | {column: cell}]).json()
    assert len(answer["predictions"]) == 2
    assert [(w["code"], w["column"], w["rows"]) for w in answer["warnings"]] == [
        (code, column, [1])
    ]


def test_a_bad_record_is_named_by_row_and_column(client, record):
    message = refusal(client.post("/predict", json=[record, record | {"age": "old"}]))
    assert "row 1, column 'age' holds 'old'" in message
    misspelt = {key.replace("occupation", "ocupation"): value for key, value in record.items()}
    message = refusal(client.post("/predict", json=[misspelt]))
    assert "Row 0 has no column 'occupation'. It has 'ocupation'" in message


def test_limits_hold_after_decompression_too(record):
    small = TestClient(create_app(Settings(path=EXAMPLE, max_body_bytes=5_000, max_rows=2)))
    assert "limit is 2" in refusal(small.post("/predict", json=[record] * 3), 413)
    for body in (b" " * 6_000, iter([b" " * 3_000] * 2), gzip.compress(b" " * 6_000)):
        assert "5,000 bytes" in refusal(small.post("/predict", content=body), 413)
