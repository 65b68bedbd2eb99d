"""Callers share a batch and an event loop, and nothing else."""

import asyncio
import threading
import time

import httpx2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from tests.samples import DIGITS, EXAMPLE, applicants, records_of, saved
from tests.sockets import total

import sepnet
from sepnet._inputs import Encoder
from sepnet._onnx import Network
from sepnet._runtime import Call, Predictor, prepare_batch
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

RECORDS = records_of(applicants(5))
ODD_CELLS = {
    "score": [None, "", "1,234", "0,5", "0.5", "1.234", " 7 ", "n/a", 1e30, True, "high", [1]],
    "years": [None, "12", "1,234", "?", -(2**70)],
    "owner": [None, True, 0, "YES", "maybe"],
    "district": [None, "north", "Atlantis", "Mu", 7, 7.0, True, "\0"],
    "joined": [None, "2021-03-04T05:06", "03/04/2021", "13/04/2021", "04/13/2021", 20210304],
}
CHANGES = st.lists(
    st.sampled_from([(name, cell) for name, cells in ODD_CELLS.items() for cell in cells]),
    max_size=2,
)


@st.composite
def untidy_records(draw):
    record = draw(st.sampled_from(RECORDS)) | dict(draw(CHANGES))
    spell = draw(st.sampled_from([str, str, str, str.title]))
    return {spell(name): cell for name, cell in record.items()}


@pytest.fixture(scope="module")
def predictor(mixed_folder):
    return Predictor(mixed_folder)


def at_once(path, requests, before=()):
    """The answers to requests that follow `before` all together, and then the metrics."""

    async def send():
        transport = httpx2.ASGITransport(app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://server") as client:
            for each in before:
                assert (await client.post("/predict", **each)).is_success
            answers = await asyncio.gather(*(client.post("/predict", **each) for each in requests))
            return answers, (await client.get("/metrics")).text

    app = create_app(Settings(path=path))
    return asyncio.run(send())


@settings(max_examples=200)
@given(st.lists(st.lists(untidy_records(), min_size=1, max_size=2), min_size=2, max_size=4))
def test_a_batch_is_prepared_as_each_call_is_alone(predictor, callers):
    def prepare(*calls):
        try:
            return prepare_batch(predictor.encoder, predictor.task.ray, calls)
        except sepnet.SepnetError:
            return None

    trade_off = predictor.resolve(predictor.manifest.phi.found)
    calls = [Call(records, trade_off) for records in callers]
    alone = [*map(prepare, calls)]
    assert (prepare(*calls) is None) == (None in alone)
    good = [(call, batch) for call, batch in zip(calls, alone, strict=True) if batch]
    if good:
        together = prepare(*(call for call, _ in good))
        assert [*together.calls] == [batch.calls[0] for _, batch in good]
        for name, tensor in together.tensors.items():
            expected = np.concatenate([batch.tensors[name] for _, batch in good])
            np.testing.assert_array_equal(tensor, expected)


def test_bad_rows_and_warnings_stay_with_their_callers(client, record):
    changes = [{}, {"race": "Elf"}, {"age": "old"}, {"race": "Orc", "age": None}, {"age": "1,234"}]
    bodies = [[record] * (n % 3) + [record | changes[n % 5]] for n in range(15)]
    bodies += [[], [7], {"inputs": [record], "rays": [[1]]}, {"inputs": [record], "rays": [[1, 0]]}]
    answers, _ = at_once(EXAMPLE, [{"json": body} for body in bodies])
    for body, answer in zip(bodies, answers, strict=True):
        assert answer.content == client.post("/predict", json=body).content


def test_pictures_from_several_callers_share_a_batch():
    digits, rng = sepnet.load(DIGITS), np.random.default_rng(0)
    pictures = [saved(Image.fromarray(rng.integers(0, 256, (36, 36), np.uint8))) for _ in range(16)]
    answers, metrics = at_once(DIGITS, [{"content": each} for each in [*pictures, b"\0"]])
    assert answers.pop().json()["code"] == "invalid_picture"
    assert total(metrics, "sepnet_batch_rows_sum") == 16
    assert total(metrics, "sepnet_batch_rows_count") <= 4
    for picture, answer in zip(pictures, answers, strict=True):
        (ours,), (alone,) = answer.json()["predictions"], digits.predict(picture)["predictions"]
        for target, each in alone.items():
            assert ours[target]["probabilities"] == pytest.approx(each["probabilities"], abs=1e-5)


@pytest.mark.parametrize(
    ("seconds_a_run", "seconds_a_row", "rows_before", "rows"),
    [
        pytest.param(0, 0.001, 1, 100, id="many rows after one"),
        pytest.param(
            0.1,
            0,
            200,
            1,
            id="one row after many",
        ),
    ],
)
def test_a_slow_batch_leaves_the_event_loop_free(
    record, monkeypatch, seconds_a_run, seconds_a_row, rows_before, rows
):
    threads, run = [], Network.run

    def slow(network, features, rays, phis):
        threads.append(threading.current_thread())
        time.sleep(seconds_a_run + seconds_a_row * len(rays))
        return run(network, features, rays, phis)

    monkeypatch.setattr(Network, "run", slow)
    before = [{"json": [record] * rows_before}] * 2
    (answer,), _ = at_once(EXAMPLE, [{"json": [record] * rows}], before)
    assert answer.is_success
    assert threads[-1] is not threading.current_thread()


def test_a_warning_with_a_new_code_is_counted(record, monkeypatch):
    encode, warning = Encoder.encode, {"code": "novel", "rows": [0], "message": "Look."}
    monkeypatch.setattr(Encoder, "encode", lambda *a: encode(*a)._replace(warnings=[warning]))
    (answer,), metrics = at_once(EXAMPLE, [{"json": record}])
    assert answer.json()["warnings"] == [warning]
    assert total(metrics, "sepnet_warnings_total", code="novel") == 1
