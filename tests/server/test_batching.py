"""Many requests at once, on one event loop."""

import asyncio
import json
import threading

import httpx2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from tests.samples import EXAMPLE, records_of

from sepnet._cpus import available_cpus
from sepnet._onnx import Network
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def connect(**settings):
    app = create_app(Settings(path=EXAMPLE, **settings))
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://server")


async def metric(client, name):
    families = text_string_to_metric_families((await client.get("/metrics")).text)
    return sum(s.value for family in families for s in family.samples if s.name == name)


@pytest.fixture
def gate(monkeypatch):
    """While it is closed, the model does not answer."""
    gate, run = threading.Event(), Network.run
    gate.set()
    monkeypatch.setattr(Network, "run", lambda *given: gate.wait(20) and run(*given))
    yield gate
    gate.set()


async def test_callers_share_calls_and_each_gets_exactly_what_it_would_alone(adult, adult_rows):
    client, rng, records = connect(), np.random.default_rng(0), records_of(adult_rows)
    low, high = adult.describe()["phi_range"]["alpha"]
    requests = [
        {
            "params": {"ray": f"{rng.random()},{rng.random()}", "alpha": rng.uniform(low, high)},
            "json": records[start : start + size],
        }
        for start, size in enumerate([*rng.integers(1, 30, 100), 300, 1_500])
    ]
    together = await asyncio.gather(*(client.post("/predict", **each) for each in requests))
    assert await metric(client, "sepnet_batch_rows_count") < 20
    for request, answer in zip(requests, together, strict=True):
        assert answer.status_code == 200
        assert answer.content == (await client.post("/predict", **request)).content


async def test_a_request_that_breaks_the_model_fails_alone(record, monkeypatch):
    client, run = connect(), Network.run

    def nan_for_the_very_old(network, features, *condition):
        (output,) = run(network, features, *condition)
        return [np.where(features["features"][:, :1] > 50, np.nan, output)]

    monkeypatch.setattr(Network, "run", nan_for_the_very_old)
    bodies = [record, record | {"age": 9_999}, record | {"age": "old"}, record]
    answers = await asyncio.gather(*(client.post("/predict", json=body) for body in bodies))
    codes = [answer.json().get("code") for answer in answers]
    assert codes == [None, "non_finite_output", "invalid_value", None]


async def test_overload_is_refused_at_once_and_callers_that_give_up_do_no_harm(record, gate):
    client = connect(max_queue=4)
    gate.clear()
    calls = [asyncio.create_task(client.post("/predict", json=record)) for _ in range(10)]
    refusals = asyncio.as_completed(calls)
    for _ in range(6):
        refused = await next(refusals)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert await metric(client, "sepnet_queue_depth") == 4
    for call in calls:
        call.cancel()
    gate.set()
    assert (await client.post("/predict", json=record)).status_code == 200
    assert await metric(client, "sepnet_queue_depth") == 0


async def test_large_bodies_queue_apart_within_a_bound(record, gate):
    client = connect(max_queue=1)
    gate.clear()
    calls = [asyncio.create_task(client.post("/predict", json=[record] * 300)) for _ in range(2)]
    await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    assert (await client.get("/hypervolume?rays=2")).status_code == 200
    gate.set()
    assert sorted(answer.status_code for answer in await asyncio.gather(*calls)) == [200, 429]


async def test_the_bytes_of_waiting_bodies_are_bounded(record, gate):
    body = json.dumps([record] * 300)
    client = connect(max_body_bytes=len(body))
    gate.clear()
    calls = [asyncio.create_task(client.post("/predict", content=body)) for _ in range(9)]
    await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    gate.set()
    assert sorted(a.status_code for a in await asyncio.gather(*calls)) == [200] * 8 + [429]


async def test_many_first_callers_with_the_same_bounds_share_one_search(record):
    client = connect()
    calls = (client.post("/predict?max=parity_gap:0.05", json=record) for _ in range(200))
    assert {answer.status_code for answer in await asyncio.gather(*calls)} == {200}


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "150000 100000"}, 1),
        ({"cpu.max": "20000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_threads_follow_the_containers_quota(tmp_path, monkeypatch, files, most):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert available_cpus(tmp_path) == (most or 64)
