"""Half an emoji, and an integer past 64 bits, mean the same by every way in."""

import json

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import example, given
from hypothesis import strategies as st
from tests.released.stored import SECOND
from tests.text.samples import tickets

import sepnet
from sepnet._client.wire import json_of
from sepnet._tables import parse_json
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

CUT = [{"body": body, "waited": 1} for body in ("login", "refund \ud83d", "\ude42 parcel 🙂")]


@pytest.fixture(scope="module")
def words():
    return sepnet.load(SECOND / "words")


@pytest.fixture(scope="module")
def http():
    return TestClient(create_app(Settings(path=SECOND / "words")))


@given(st.lists(st.sampled_from(["\ud83d", "\ude42", "\\", "ud83d", "é", "🙂", '"'])).map("".join))
@example("\\ud83d")
def test_a_text_is_what_pythons_own_parser_finds_but_for_half_characters(text):
    written = json.dumps(text)
    expected = json.loads(written).encode(errors="replace").decode()
    assert parse_json(written.encode(), allow_nan=False) == expected


def test_half_an_emoji_gets_pythons_answer(words, http, run, tmp_path):
    expected = words.predict(CUT, policy="sure")
    lines = "".join(json.dumps(each) + "\n" for each in CUT)
    for body in (json.dumps(CUT), lines, json_of(CUT)):
        assert http.post("/predict?policy=sure", content=body).json() == expected
    for name, text in {"rows.json": json.dumps(CUT), "rows.jsonl": lines}.items():
        (tmp_path / name).write_text(text)
        printed = run("predict", SECOND / "words", tmp_path / name, "--policy", "sure", "--json")[1]
        assert json.loads(printed) == expected
    inputs = [
        {"name": name, "shape": [3], "datatype": "BYTES", "data": [each[name] for each in CUT]}
        for name in CUT[0]
    ]
    v2 = http.post("/v2/models/words/infer?policy=sure", content=json.dumps({"inputs": inputs}))
    chances = [p for row in expected["predictions"] for p in row["team"]["probabilities"].values()]
    assert v2.json()["outputs"][1]["data"] == chances


def test_half_an_emoji_in_a_frame_gets_that_answer_too(words):
    frame = pd.DataFrame(CUT, dtype=object)
    assert words.predict(frame, policy="sure") == words.predict(CUT, policy="sure")


def test_half_an_emoji_in_a_category_is_the_same_in_python(client, adult, record):
    cut = record | {"race": "\ud83d"}
    assert client.post("/predict", content=json.dumps(cut)).json() == adult.predict(cut)


@pytest.mark.slow
def test_a_model_trains_on_lines_with_half_an_emoji(run, tmp_path):
    records = tickets(200)[["body", "team"]].to_dict("records")
    records[100]["body"] += " \ud83d"
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    flags = ["--target", "team", "--text", "body", "--defer", "--epochs", 1]
    status, _, error = run("train", tmp_path / "rows.jsonl", *flags, "--out", tmp_path / "model")
    assert status == 0, error


def test_a_reason_quotes_every_digit(words, http):
    record = {"body": 98765432109876543210, "waited": 98765432109876543211}
    answer = http.post("/predict?ray=1,1&reasons=2", content=json.dumps(record))
    assert answer.json() == words.predict(record, (1, 1), reasons=2)
    assert '"value":98765432109876543211' in answer.text


@pytest.mark.parametrize("number", ["9" * 400, "1e999"])
def test_a_number_past_any_float_is_refused_in_its_column(client, record, number):
    body = json.dumps(record | {"age": "N"}).replace('"N"', number)
    answer = client.post("/predict", content=body)
    assert (answer.status_code, "column 'age'" in answer.text) == (422, True)
