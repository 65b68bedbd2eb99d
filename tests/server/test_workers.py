"""The processes that parse large bodies, compute fronts and search within bounds."""

import base64
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import psutil
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from tests.processes import eventually, serving
from tests.samples import DIGITS, EXAMPLE, saved
from tests.sockets import Caller, ask, head, metric, post

import sepnet
from sepnet._bundle import read_bundle, rewrite_manifest
from sepnet_server._app import create_app
from sepnet_server._serving.worker import CachedState, WorkerProcess
from sepnet_server._settings import Settings

pytestmark = pytest.mark.slow  # each worker takes seconds to start

SERVE = [sys.executable, "-m", "sepnet", "serve", "--drain-seconds", 0]
OF_DIGITS = "/models/multi-mnist/predict"
FRONT = head("GET /hypervolume?rays=2")
BUSY = """
from functools import partial
from sepnet_server._serving.worker import CachedState, WorkerProcess
from sepnet_server._settings import Settings

job = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
WorkerProcess().run(CachedState("job", "1", partial(str, job)), exec, None, Settings())
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for source, name in ((EXAMPLE, "adult"), (EXAMPLE, "swapped"), (DIGITS, DIGITS.name)):
        shutil.copytree(source, folder / name)
    return folder


@pytest.fixture(scope="module")
def server(models):
    flags = ["--default-model", "adult", "--reload-seconds", 0.1, "--max-parse-bytes", 2**27]
    with serving([*SERVE, models, *flags]) as server:
        yield server


@pytest.fixture(scope="module")
def others(server):
    """The workers that are not the parser, by their purpose."""
    return {"fronts": started_by(server, FRONT)}


@pytest.fixture
def large(record):
    return post("/predict", [record] * 300)


def png(width, height):
    return saved(Image.new("L", (width, height)))


def workers(server):
    children = psutil.Process(server.process.pid).children()
    return [each for each in children if is_alive(each) and "spawn_main" in str(each.cmdline())]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def started_by(server, request):
    before = workers(server)
    assert ask(server.port, request).status == 200
    (worker,) = (each for each in workers(server) if each not in before)
    return worker


@contextmanager
def suspended(worker):
    """So that its next job lasts as long as a test needs."""
    worker.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.resume()


def await_depth(server, queue, jobs):
    eventually(lambda: metric(server.port, "sepnet_queue_depth", queue=queue) == jobs, 20)


def test_a_body_that_takes_too_much_memory_costs_only_itself(server, record, large):
    body = json.dumps(record).encode()[:-1] + b',"ignored":[' + b'{"":{}},' * 2**20 + b"0]}"
    answer = ask(server.port, post("/predict", body))
    assert answer.status == 413
    assert "128 MiB of memory" in answer.json()["error"]
    assert ask(server.port, large).status == 200


def test_a_body_that_takes_too_long_costs_only_itself():
    hasty, patient = (
        TestClient(create_app(Settings(path=DIGITS, parse_seconds=each))) for each in (0.02, 30)
    )
    answer = hasty.post("/predict", json=[base64.b64encode(png(1_000, 1_000)).decode()] * 250)
    assert answer.status_code == 413
    assert "0.02 seconds" in answer.json()["error"]
    assert patient.post("/predict", content=png(1_000, 1_000)).status_code == 200


def test_large_answers_that_are_freed_do_not_add_up_to_a_restart():
    worker, settings = WorkerProcess(), Settings(max_parse_bytes=2**27)
    size = CachedState("size", "1", partial(int, 2**22))
    process_id = CachedState("process", "1", os.getpid)
    first = worker.run(process_id, int, None, settings)
    for _ in range(20):
        assert len(worker.run(size, os.urandom, None, settings)) == 2**22
    assert worker.run(process_id, int, None, settings) == first
    worker.stop()


def test_a_child_keeps_the_state_of_every_model():
    worker = WorkerProcess()
    states = [CachedState(f"model {number}", "1", partial(os.urandom, 8)) for number in range(6)]
    first, second = ([worker.run(each, bytes, None, Settings()) for each in states] for _ in "12")
    assert first == second
    worker.stop()


@pytest.mark.parametrize(
    ("cause", "refusal"),
    [(signal.SIGKILL, (503, "worker_died")), (signal.SIGSEGV, (422, "invalid_body"))],
)
def test_a_parser_that_dies_costs_only_its_request(server, others, large, cause, refusal):
    assert ask(server.port, large).status == 200
    (parser,) = set(workers(server)) - set(others.values())
    with suspended(parser), Caller(server.port) as caller:
        caller.send(large)
        await_depth(server, "parsing", 1)
        assert server.status("/health/ready") == 200
        parser.send_signal(cause)
        with suppress(psutil.NoSuchProcess):
            parser.resume()
        assert caller.answer().refusal == refusal
        assert caller.ask(large).status == 200


def test_fronts_whose_callers_have_left_are_dropped(server, others, large):
    with suspended(others["fronts"]):
        with ExitStack() as callers:
            for pipelined in (1, 2) * 4:
                callers.enter_context(Caller(server.port)).send(FRONT * pipelined)
            await_depth(server, "fronts", 8)
            assert ask(server.port, large).status == 200
        await_depth(server, "fronts", 1)  # the one that had begun
    assert ask(server.port, FRONT).status == 200
    assert metric(server.port, "sepnet_errors_total", code="caller_left") == 8


def test_a_search_within_bounds_holds_up_nothing_else(server, others, adult, record, large):
    first, second = (post(f"/predict?max=parity_gap:{most}", record) for most in (0.05, 0.04))
    pictures = [post(OF_DIGITS, png(side, side)) for side in (36, 600)]
    others["choices"] = started_by(server, first)
    with Caller(server.port) as caller:
        with suspended(others["choices"]):
            caller.send(second)
            await_depth(server, "choices", 1)
            for request in (first, large, *pictures, FRONT):
                assert ask(server.port, request).status == 200
        assert caller.answer().json() == adult.predict(record, max={"parity_gap": 0.04})


@pytest.mark.usefixtures("others")
def test_the_workers_take_up_a_swapped_model_at_once(server, models, record):
    folder, records = models / "swapped", [record] * 300

    def check():
        model = sepnet.load(folder)
        described = head("GET /models/swapped")
        eventually(lambda: ask(server.port, described).json()["version"] == model.version)
        answer = ask(server.port, post("/models/swapped/predict", records)).json()
        assert answer == model.predict(records)
        front = ask(server.port, head("GET /models/swapped/front?rays=2&format=json")).json()
        assert front["version"] == model.version
        return answer["predictions"]

    before, bundle = check(), read_bundle(folder)
    encoder = bundle.manifest.encoder
    document = encoder.model_dump()
    document["columns"][0]["centre"] += 20
    rewrite_manifest(folder, bundle, encoder=type(encoder).model_validate(document))
    assert check() != before


@pytest.mark.parametrize("size", [(1, 65_536), (65_536, 1)])
def test_the_side_of_an_image_has_a_limit(server, size):
    answer = ask(server.port, post(OF_DIGITS, png(*size)))
    assert answer.status == 413
    assert "65,535 on a side" in answer.json()["error"]
    within = png(*(min(side, 65_535) for side in size))
    assert ask(server.port, post(OF_DIGITS, within)).status == 200


def test_a_worker_that_dies_during_a_health_check_is_replaced():
    with serving([*SERVE, "--workers", 2]) as server:
        parent = psutil.Process(server.process.pid)
        before = {*parent.children()}
        worker = next(each for each in before if "spawn_main" in " ".join(each.cmdline()))
        worker.suspend()
        time.sleep(2)  # uvicorn checks its workers twice a second
        worker.kill()
        eventually(lambda: {*parent.children()} - before, 30)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("processes", [1, 2])
def test_a_signal_to_every_process_lets_a_parse_finish(large, stop, processes):
    with serving([*SERVE, "--workers", processes]) as server, Caller(server.port) as caller:
        family = psutil.Process(server.process.pid)
        assert caller.ask(head("GET /health/ready")).status == 200
        before = len(family.children(recursive=True))
        caller.send(large)
        # A lone server first starts multiprocessing's resource tracker.
        eventually(lambda: len(family.children(recursive=True)) > before + (processes == 1), 20)
        children = family.children(recursive=True)
        for each in (family, *children):
            each.send_signal(stop)
        assert caller.answer().status == 200
        server.process.wait(30)
        eventually(lambda: not any(map(is_alive, children)), 20)


def test_the_workers_exit_when_the_server_is_killed(large, record):
    with serving(SERVE) as server:
        for request in (large, FRONT, post("/predict?max=parity_gap:0.05", record)):
            assert ask(server.port, request).status == 200
        assert len(workers(server)) == 3
        children = psutil.Process(server.process.pid).children()
        server.process.kill()
        eventually(lambda: not any(map(is_alive, children)), 20)


def test_a_worker_exits_with_its_parent_even_in_the_middle_of_a_job():
    with subprocess.Popen([sys.executable, "-c", BUSY], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        eventually(lambda: not is_alive(worker), 10)
