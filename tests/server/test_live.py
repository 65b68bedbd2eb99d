"""Live policies and admission, through the server. A gate holds the model, so no clock decides."""

import asyncio
import json
import threading

import httpx2
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tests.samples import DIGITS, EXAMPLE
from tests.sockets import total
from tests.text.samples import COSTS, logs

import sepnet
from sepnet._onnx import Network
from sepnet_server._app import create_app
from sepnet_server._keys import add_key
from sepnet_server._serving import scheduler
from sepnet_server._settings import Settings

PICTURE = sepnet.load(DIGITS).describe()["example"]["inputs"][0]
BOUNDS = {"max": {"top_left.error": 0.085}, "confidence": None, "minimize": "compute"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """Its policy answers within 1,000 seconds, which `slowed` makes the time of ten rows."""
    folder = tmp_path_factory.mktemp("models") / "digits"
    sepnet.load(DIGITS).with_policy("live", **BOUNDS, latency_ms=1e6).save(folder)
    return folder


@pytest.fixture
def slowed(monkeypatch):
    """Makes an app that takes a row for 100 seconds, and gives it with the gate to its model."""
    gate, run = threading.Event(), Network.run
    monkeypatch.setattr(Network, "run", lambda *given: gate.wait(20) and run(*given))
    monkeypatch.setattr(scheduler, "_timed", lambda _: (100.0, 0.001))

    def make(path, **settings):
        gate.set()
        transport = httpx2.ASGITransport(create_app(Settings(path=path, **settings)))
        gate.clear()
        return httpx2.AsyncClient(transport=transport, base_url="http://server"), gate

    yield make
    gate.set()


async def in_turn(client, count, path="/predict", body=PICTURE, **options):
    """Requests that have each reached the server before the next."""
    calls = []
    for _ in range(count):
        calls.append(asyncio.create_task(client.post(path, json=body, **options)))
        await asyncio.sleep(0.003)
    return calls


@pytest.mark.anyio
async def test_the_ray_slides_within_its_steps_and_the_rest_is_refused_at_once(slowed, digits):
    model = sepnet.load(digits)
    steps = model.select(policy="live")["steps"]
    client, gate = slowed(digits, drift_rows=0)
    calls = await in_turn(client, 20)
    refused = [each.result() for each in calls if each.done()]
    assert {(each.status_code, each.headers["retry-after"]) for each in refused} == {(429, "1")}
    metrics = (await client.get("/metrics")).text
    assert total(metrics, "sepnet_policy_slide", policy="live") == 1
    assert total(metrics, "sepnet_pressure") > 1
    gate.set()
    answers = [each.json() for each in await asyncio.gather(*calls) if each.is_success]
    assert len(answers) + len(refused) == 20
    places = [[each["ray"] for each in steps].index(each["ray"]) for each in answers]
    assert (places[0], places[-1], places) == (0, len(steps) - 1, sorted(places))
    assert all(each["metrics"]["top_left.error"] <= 0.085 for each in steps)
    for each in answers:
        (own,), (alone,) = each["predictions"], model.predict(PICTURE, each["ray"])["predictions"]
        assert own["top_left"]["compute"] == alone["top_left"]["compute"]


@pytest.mark.anyio
async def test_a_request_that_could_never_be_in_time_is_told_so(slowed, digits):
    client, _ = slowed(digits)
    answer = await client.post("/predict", json=[PICTURE] * 40)
    assert answer.status_code == 413
    assert "Send fewer" in answer.json()["error"]


@pytest.mark.anyio
async def test_work_is_refused_by_its_time_and_one_key_does_not_crowd_out_another(
    slowed, record, tmp_path
):
    file = tmp_path / "keys.json"
    greedy, modest = (
        {"authorization": f"Bearer {add_key(file, name, (), (), False)}"} for name in "gm"
    )
    client, gate = slowed(EXAMPLE, keys=file, max_wait_seconds=450)
    flood = await in_turn(client, 12, body=record, headers=greedy)
    assert [each.done() for each in flood] == [False] * 5 + [True] * 7
    assert int(flood[-1].result().headers["retry-after"]) == pytest.approx(50, abs=2)
    (late,) = await in_turn(client, 1, body=record, headers=modest)
    assert not late.done()
    gate.set()
    assert (await late).status_code == 200
    await asyncio.gather(*flood)


@pytest.mark.anyio
async def test_a_model_that_is_stuck_holds_up_no_other(tmp_path, record, monkeypatch):
    for each in (EXAMPLE, DIGITS):
        sepnet.load(each).save(tmp_path / each.name)
    transport = httpx2.ASGITransport(create_app(Settings(path=tmp_path, default_model="adult")))
    client = httpx2.AsyncClient(transport=transport, base_url="http://server")
    gate, run = threading.Event(), sepnet._runtime.LadderRunner.run
    monkeypatch.setattr(sepnet._runtime.LadderRunner, "run", lambda *a: gate.wait(30) and run(*a))
    stuck = [client.post("/models/multi-mnist/predict", json=[PICTURE] * n) for n in (1, 300)]
    stuck = [*map(asyncio.create_task, stuck)]
    table = pd.DataFrame([record] * 300).to_csv(index=False)
    for path, body in (
        ("?trial=true", json.dumps(record)),
        ("", table),
        ("?reasons=1", json.dumps(record)),
    ):
        assert (await client.post(f"/predict{path}", content=body)).status_code == 200
    assert not any(each.done() for each in stuck)
    gate.set()
    assert [each.status_code for each in await asyncio.gather(*stuck)] == [200, 200]


@pytest.mark.slow
def test_a_budget_holds_on_harder_prompts_and_every_place_shows_the_spend(
    router_folder, tmp_path, run
):
    folder = tmp_path / "router"
    sepnet.load(router_folder).with_policy("fixed", max={"cost": 1.5}).save(folder)
    assert run("select", folder, "--policy", "fixed", "--save", "paced", "--pace")[0] == 0
    rows = logs(12_000, 2)
    hard = rows[(rows.team != "billing") | (rows.index % 6 == 0)][:6_000][["prompt"]]
    settings = Settings(path=folder, decision_log=tmp_path / "log")
    with TestClient(create_app(settings)) as client:

        def answers(policy, part):
            bodies = (part[at : at + 50].to_dict("records") for at in range(0, len(part), 50))
            return [client.post(f"/predict?policy={policy}", json=each).json() for each in bodies]

        def spend(given):
            return np.mean([COSTS[p["option"]["label"]] for a in given for p in a["predictions"]])

        assert spend(answers("fixed", hard[:1_000])) > 1.1 * 1.5
        paced = answers("paced", hard)
        assert spend(paced) == pytest.approx(1.5, rel=0.02)
        assert paced[-1]["spend"]["cost"] == pytest.approx(spend(paced[-21:-1]), rel=0.1)
        live = client.get("/live").json()["policies"]["paced"]
        assert (live["limits"], live["spend"]["cost"]) == (
            {"cost": 1.5},
            pytest.approx(1.5, rel=0.1),
        )
        assert total(client.get("/metrics").text, "sepnet_policy_spend") == live["spend"]["cost"]
        mixed = {"inputs": hard[:2].to_dict("records"), "policies": ["fixed", "paced"]}
        rays = client.post("/predict", json=mixed).json()["rays"]
        assert rays[0] == sepnet.load(folder).select(policy="fixed")["ray"] != rays[1]
    (file,) = (tmp_path / "log").iterdir()
    line = json.loads(file.read_text().splitlines()[-3])
    assert (line["ray"], line["paced_spend"]) == (paced[-1]["ray"], paced[-1]["spend"])


def test_a_paced_ray_never_leaves_the_other_bounds(router_folder):
    model = sepnet.load(router_folder)
    bounds = {"max": {"cost": 3}, "min": {"quality": 0.7}, "maximize": "quality"}
    steps = model.with_policy("p", **bounds, pace=True).select(policy="p")["steps"]
    costs = [each["metrics"]["cost"] for each in steps]
    assert len(steps) > 3
    assert costs == sorted(costs, reverse=True)
    fresh = logs(5_000, 3)
    assert model.front(2, data=fresh, ray=steps[-1]["ray"])["chosen"]["metrics"]["quality"] >= 0.7


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--pace"], "--pace goes with --save"),
        (["--save", "p", "--latency-ms", "0"], "Give milliseconds"),
        (["--save", "p", "--max", "parity_gap:0.05", "--pace"], "income.selection_rate"),
    ],
)
def test_what_cannot_be_live_is_refused_with_its_cause(run, bundle, flags, cause):
    status, _, error = run("select", bundle, *flags)
    assert (status, cause in error) == (1, True), error
