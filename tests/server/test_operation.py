"""What an operator relies on: swaps, keys, metrics, logs and shutdown."""

import json
import logging.config
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from tests.processes import HTTP, eventually, serving
from tests.samples import EXAMPLE

from sepnet._bundle import read_bundle, rewrite_manifest
from sepnet._inputs import Encoder
from sepnet._task import Bounds
from sepnet_server._app import create_app
from sepnet_server._observability import LOG_CONFIG
from sepnet_server._settings import Settings

SERVE = [sys.executable, "-m", "sepnet", "serve"]


def set_policies(bundle, **limits):
    policies = {name: Bounds(max={"parity_gap": limit}) for name, limit in limits.items()}
    rewrite_manifest(bundle, read_bundle(bundle), policies=policies)
    return read_bundle(bundle).version


def test_a_good_bundle_is_swapped_in_and_a_bad_one_leaves_the_old_serving(
    bundle, mixed_folder, record, caplog
):
    first = set_policies(bundle, fair=0.05)
    with TestClient(create_app(Settings(path=bundle.parent, reload_seconds=0.05))) as client:

        def version():
            return client.post("/predict?policy=fair", json=record).json()["version"]

        def check_refusal(cause):
            eventually(lambda: cause in client.get("/models").json()["broken"].get("adult", ""))
            assert 'sepnet_bundle_refused{model="adult"} 1' in client.get("/metrics").text
            assert any(cause in str(getattr(each, "fields", "")) for each in caplog.records)
            assert version() == first

        set_policies(bundle, other=0.05)
        check_refusal("drops the policy 'fair'")
        set_policies(bundle, fair=-1)
        check_refusal("cannot meet the policy 'fair'")
        (bundle / "model.onnx").write_bytes(b"cut")
        check_refusal("checksum")
        shutil.copytree(mixed_folder, bundle, dirs_exist_ok=True)
        check_refusal("callers' rays are for 'income', 'parity_gap'")

        shutil.copytree(EXAMPLE, bundle, dirs_exist_ok=True)
        second = set_policies(bundle, fair=0.02)
        shutil.copytree(mixed_folder, bundle.with_name("new"))
        eventually(lambda: version() == second and client.get("/models/new").is_success)
        assert client.get("/models").json()["broken"] == {}
        assert client.post(f"/predict?version={first}", json=record).status_code == 409
        assert f'version="{first}"}} 0' in client.get("/metrics").text


def test_keys_cover_every_route_but_the_probes(record):
    client = TestClient(create_app(Settings(path=EXAMPLE, api_keys="one, two")))
    paths = client.get("/openapi.json", headers={"authorization": "Bearer two"}).json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    for method, path in [*routes, ("get", "/"), ("get", "/docs"), ("get", "/page/../metrics")]:
        answer = client.request(method, path.format(name="adult", version="1"))
        assert answer.status_code == (200 if "/health/" in path else 401), path
    for header, status in [("bearer one", 200), ("Bearer on", 401), ("Bearer ", 401), ("one", 401)]:
        answer = client.post("/predict", json=record, headers={"authorization": header})
        assert answer.status_code == status
    with pytest.raises(ValueError, match="holds no key"):
        Settings(api_keys=" , ")


def test_the_log_has_ids_and_nothing_of_a_record_even_after_a_fault(record, capsys, monkeypatch):
    client = TestClient(create_app(Settings(path=EXAMPLE)))
    logging.config.dictConfig(LOG_CONFIG)
    client.post("/predict", json=record | {"race": "secret"}, headers={"x-request-id": "abc-1"})
    refused = client.post(
        "/predict", json=record | {"age": "secret"}, headers={"x-request-id": '"'}
    )
    monkeypatch.setattr(Encoder, "encode", lambda _, records: int(str(records)))
    assert client.post("/predict", json={"age": "secret"}).json()["code"] == "internal_error"
    logged = capsys.readouterr().err
    first, second, fault, third = map(json.loads, logged.splitlines())
    assert (first["request_id"], first["status"], first["model"]) == ("abc-1", 200, "adult")
    assert (second["request_id"], second["code"]) == (
        refused.headers["x-request-id"],
        "invalid_value",
    )
    assert (fault["exception"], fault["request_id"]) == ("ValueError", third["request_id"])
    assert third["status"] == 500
    assert "secret" not in logged


def test_rays_times_rows_has_a_limit(adult_rows):
    client = TestClient(create_app(Settings(path=EXAMPLE, max_ray_rows=10_000)))
    assert client.get("/hypervolume?rays=2").status_code == 200
    assert client.get("/hypervolume?rays=3").status_code == 413
    assert client.post("/front?rays=6", content=adult_rows.to_csv(index=False)).status_code == 413


@pytest.mark.slow
def test_metrics_add_up_over_workers_and_are_mapped_from_no_disk(record, tmp_path):
    started = serving([*SERVE, "--workers", 2], variables={"TMPDIR": str(tmp_path)})
    with started as server, ThreadPoolExecutor(8) as pool:

        def scrape():
            return HTTP.get(f"{server.address}/metrics").text

        def predict(_):
            body = record | {"race": "Elf"}
            answer = HTTP.post(f"{server.address}/predict?ray=1,3", json=body)
            return answer.headers["x-request-id"].partition("-")[0]

        workers = []
        eventually(lambda: workers.extend(pool.map(predict, range(16))) or len(set(workers)) == 2)
        expected = [
            f'sepnet_request_seconds_count{{route="predict",status="200"}} {len(workers)}.0',
            f'sepnet_unseen_categories_total{{column="race",model="adult"}} {len(workers)}.0',
            f'sepnet_ray_weight_sum{{model="adult",objective="income"}} {len(workers) / 4}',
        ]
        eventually(lambda: set(expected) <= set(scrape().splitlines()))
        assert sys.platform != "linux" or not [*tmp_path.rglob("*.db")]


@pytest.mark.slow
def test_on_sigterm_readiness_fails_and_a_request_in_flight_finishes(record):
    body = json.dumps(record).encode()
    with (
        serving([*SERVE, "--drain-seconds", 2], stderr=subprocess.PIPE) as server,
        socket.create_connection(("127.0.0.1", server.port)) as slow,
    ):
        slow.sendall(b"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body))
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: server.status("/health/ready") == 503)
        eventually(lambda: server.status("/health/live") is None)  # the listener has closed
        slow.sendall(body)
        assert slow.recv(65_536).startswith(b"HTTP/1.1 200")
        _, log = server.process.communicate(timeout=20)
        assert all("time" in json.loads(line) for line in log.splitlines())
