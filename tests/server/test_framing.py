"""However a request is split into packets, its answer, its log and its counts are the same."""

import gzip
import json
import shutil
import sys
import time

import pandas as pd
import pytest
from PIL import Image
from tests.processes import eventually, serving
from tests.samples import DIGITS, EXAMPLE, saved
from tests.sockets import Caller, ask, chunked, head, metric, post

import sepnet

KEY = "Authorization: Bearer two"
TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
RECORD = sepnet.load(EXAMPLE).describe()["example"]["inputs"][0]
PICTURE = saved(Image.linear_gradient("L").resize((36, 36)))
OF_DIGITS = "/models/multi-mnist/predict"
CASES = {
    "a record": (200, "/predict", RECORD, KEY, "Content-Type: application/json"),
    "a ray": (200, "/predict?ray=1,3&alpha=0.5", [RECORD] * 3, KEY),
    "an envelope": (200, "/predict", {"inputs": [RECORD], "ids": ["é"], "rays": [[0, 1]]}, KEY),
    "warnings": (200, "/predict", RECORD | {"race": "Elf", "age": None}, KEY),
    "a named model": (200, "/models/adult/predict", RECORD, KEY),
    "an escaped name": (200, "/models/%61dult/predict", RECORD, KEY),
    "a picture": (200, OF_DIGITS, PICTURE, KEY),
    "a large picture": (200, OF_DIGITS, saved(Image.new("L", (600, 600))), KEY),
    "a table": (200, "/predict", pd.DataFrame([RECORD]).to_csv(index=False).encode(), KEY),
    "gzip": (200, "/predict", gzip.compress(json.dumps(RECORD).encode()), KEY),
    "the other key": (200, "/predict", RECORD, "authorization: bearer one  "),
    "no key": (401, "/predict", RECORD),
    "a wrong key": (401, "/predict", RECORD, "Authorization: Bearer tw"),
    "a wrong key after a good one": (401, "/predict", RECORD, KEY, "Authorization: Bearer x"),
    "no such model": (404, "/models/nobody/predict", RECORD, KEY),
    "the proxy's prefix": (404, "/api/predict", RECORD, KEY),
    "a last slash": (404, "/predict/", RECORD, KEY),
    "another version": (409, "/predict?version=0", RECORD, KEY),
    "too many rows": (413, "/predict", [RECORD] * 6, KEY),
    "too many bytes": (413, "/predict", json.dumps(RECORD).encode().ljust(4_001), KEY),
    "a bad ray": (422, "/predict?ray=1", RECORD, KEY),
    "a bad parameter": (422, "/predict?rey=1,1", RECORD, KEY),
    "a bad cell": (422, "/predict", RECORD | {"age": "old"}, KEY),
    "bad JSON": (422, "/predict", b'{"age":', KEY),
    "no records": (422, "/predict", [], KEY),
    "no body": (422, "/predict", b"", KEY),
    "a cut picture": (422, OF_DIGITS, PICTURE[:60], KEY),
}
HELD = """
import pathlib, sys, time
from sepnet._cli import main
from sepnet._onnx import Network

gate, run = pathlib.Path(sys.argv[1]), Network.run

def held(*given):
    while gate.exists():
        gate.with_name("entered").touch()
        time.sleep(0.01)
    return run(*given)

Network.run = held
main(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "stderr"


@pytest.fixture(scope="module")
def port(tmp_path_factory, log):
    models = tmp_path_factory.mktemp("models")
    for each in (EXAMPLE, DIGITS):
        shutil.copytree(each, models / each.name)
    flags = ["--default-model", "adult", "--root-path", "/api", "--drain-seconds", 0]
    flags += ["--max-rows", 5, "--max-body-bytes", 4_000]
    command = [sys.executable, "-m", "sepnet", "serve", models, *flags]
    with (
        log.open("w") as stderr,
        serving(command, variables={"SEPNET_API_KEYS": "one,two"}, stderr=stderr) as server,
    ):
        yield server.port


def three_ways(port, *request):
    """The answers to it whole, with its head and its body apart, and in chunks."""
    start, end, body = post(*request).partition(b"\r\n\r\n")
    with Caller(port) as caller:
        caller.send(start + end)
        time.sleep(0.005)
        apart = caller.ask(body)
    return ask(port, post(*request)), apart, ask(port, chunked(*request))


def entries(port, log, request_id):
    """Those that the log has once a later request is in it too."""
    later = ask(port, head("GET /models", KEY)).headers["x-request-id"]
    eventually(lambda: f'"{later}"' in log.read_text())
    lines = map(json.loads, log.read_text().splitlines())
    return [each for each in lines if each.get("request_id") == request_id]


@pytest.mark.parametrize("case", CASES)
def test_the_answer_and_its_entry_in_the_log_are_the_same(port, log, case):
    status, *request = CASES[case]
    request_id = f"case-{[*CASES].index(case)}"
    answers = three_ways(port, *request, f"X-Request-Id: {request_id}", f"traceparent: {TRACE}")
    for each in answers:
        assert each.headers.pop("date")
        assert each == answers[0]
    assert (answers[0].status, answers[0].headers["x-request-id"]) == (status, request_id)
    logged = [each | {"time": 0, "seconds": 0} for each in entries(port, log, request_id)]
    assert logged == [logged[0]] * 3
    assert (logged[0]["status"], logged[0]["traceparent"]) == (status, TRACE)


def test_the_answer_is_the_offline_one(port, adult):
    answer = ask(port, post("/predict?ray=1,3", RECORD, KEY))
    assert answer.json() == adult.predict(RECORD, ray=(1, 3))
    assert ask(port, post(OF_DIGITS, PICTURE, KEY)).json() == sepnet.load(DIGITS).predict(PICTURE)


@pytest.mark.parametrize("headers", [[], ['X-Request-Id: "', "traceparent: 00-secret"]])
def test_each_request_without_a_usable_id_gets_its_own(port, log, headers):
    answers = [a for _ in range(2) for a in three_ways(port, "/predict", RECORD, KEY, *headers)]
    ids = {each.headers["x-request-id"] for each in answers}
    assert len(ids) == 6
    for each in ids:
        (entry,) = entries(port, log, each)
        assert "traceparent" not in entry


def test_a_request_is_counted_once(port):
    def counts():
        return [
            metric(port, "sepnet_request_seconds_count", KEY, route="predict", status="200"),
            metric(port, "sepnet_request_seconds_count", KEY, route="predict", status="422"),
            metric(port, "sepnet_errors_total", KEY),
            metric(port, "sepnet_batch_rows_sum", KEY),
            metric(port, "sepnet_ray_weight_count", KEY, objective="income"),
            metric(port, "sepnet_unseen_categories_total", KEY),
        ]

    before = counts()
    for change in ({"race": "Elf"}, {"age": "old"}):
        three_ways(port, "/predict", RECORD | change, KEY)
    assert counts() == [count + 3 for count in before]
    assert metric(port, "sepnet_queue_depth", KEY) == 0


@pytest.mark.slow
def test_a_request_that_waits_for_the_model_survives_sigterm(tmp_path, adult):
    gate = tmp_path / "gate"
    command = [sys.executable, "-c", HELD, gate, "serve", "--drain-seconds", 0]
    with serving(command) as server, Caller(server.port) as caller:
        gate.touch()
        try:
            caller.send(post("/predict", RECORD))
            eventually(gate.with_name("entered").exists)
            server.process.terminate()
            eventually(lambda: server.status("/health/live") is None)
        finally:
            gate.unlink()
        assert caller.answer().json() == adult.predict(RECORD)
        assert caller.rest() == b""
        server.process.wait(30)
