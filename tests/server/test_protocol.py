"""Connections: their order, their limits and their deadlines."""

import asyncio
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from itertools import pairwise
from unittest.mock import Mock

import pytest
import uvicorn
from hypothesis import given
from hypothesis import strategies as st
from tests.processes import eventually
from tests.samples import EXAMPLE
from tests.sockets import Caller, ask, chunked, head, metric, post
from uvicorn.server import ServerState

from sepnet_server._app import create_app
from sepnet_server._http import Connection
from sepnet_server._http.requests import RequestReader
from sepnet_server._settings import Settings

MAX_BODY = 2**18
LIVE = head("GET /health/live")
H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")


@pytest.fixture(scope="module")
def config():
    limits = {"stall_seconds": 0.3, "max_body_bytes": MAX_BODY}
    app = create_app(Settings(path=EXAMPLE, no_access_log=True, **limits))
    options = {"ws": "none", "lifespan": "off", "proxy_headers": False, "log_config": None}
    return uvicorn.Config(app, http=Connection, access_log=False, timeout_keep_alive=0.4, **options)


@pytest.fixture(scope="module")
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**14)  # so that it soon fills
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener


@pytest.fixture(scope="module")
def server(config, listener):
    """On a thread, since the command has no flag for how long an idle connection is kept."""
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener.dup()]], daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield server
    server.should_exit = True
    thread.join(30)


@pytest.fixture
def port(server, listener):
    return listener.getsockname()[1]


@pytest.fixture
def caller(port):
    with Caller(port) as caller:
        yield caller


@pytest.mark.parametrize("headers", [[], ["Connection: close"]])
@pytest.mark.parametrize("method", ["GET", "HEAD", "POST"])
def test_an_answer_leaves_in_one_write(record, method, headers):
    request = head(f"{method} /health/live", *headers)
    request = post("/predict", record, *headers) if method == "POST" else request
    writes = []

    async def exchange():
        transport = Mock(write=writes.append, get_extra_info=lambda *_: None)
        transport.is_closing = lambda: transport.close.called
        transport.get_write_buffer_size = lambda: 0
        app = create_app(Settings(path=EXAMPLE))
        config = uvicorn.Config(app, log_config=None, ws="none", proxy_headers=False)
        config.load()
        protocol = Connection(config, ServerState())
        protocol.connection_made(transport)
        protocol.data_received(request)
        await asyncio.to_thread(eventually, lambda: writes)

    asyncio.run(exchange())
    (answer,) = writes
    start, _, body = answer.partition(b"\r\n\r\n")
    assert start.startswith(b"HTTP/1.1 200")
    assert (body == b"") if method == "HEAD" else (b"content-length: %d\r" % len(body) in answer)


@pytest.mark.parametrize("packets", ["one", "each", "ragged"])
def test_pipelined_requests_are_answered_in_order(caller, adult, record, packets):
    records = [record | {"age": 20 + 5 * n} for n in range(9)]
    records[4]["age"] = "old"
    forms = [post, post, chunked, lambda *given: post(*given, *H2C)]
    requests = [
        forms[n % 4]("/predict", each, f"X-Request-Id: {n}") for n, each in enumerate(records)
    ]
    whole = b"".join(requests)
    ragged = [whole[start : start + 97] for start in range(0, len(whole), 97)]
    for packet in {"one": [whole], "each": requests, "ragged": ragged}[packets]:
        caller.send(packet)
        time.sleep(0)
    for n, each in enumerate(records):
        answer = caller.answer()
        assert answer.headers["x-request-id"] == str(n)
        assert answer.status == 422 if n == 4 else answer.json() == adult.predict(each)
    assert caller.ask(head("GET /models", "X-Request-Id: last")).headers["x-request-id"] == "last"


@pytest.mark.parametrize(("headers", "version"), [(["Connection: close"], "1.1"), ([], "1.0")])
def test_a_last_request_closes_its_connection(caller, adult, record, headers, version):
    answer = caller.ask(post("/predict", record, *headers, version=version))
    assert (answer.json(), answer.headers["connection"]) == (adult.predict(record), "close")
    with suppress(ConnectionError):
        caller.send(LIVE)
    assert caller.rest() == b""


@pytest.mark.parametrize("form", [post, chunked])
def test_an_offer_to_upgrade_is_passed_over(caller, adult, record, form):
    for _ in range(2):
        assert caller.ask(form("/predict", record, *H2C)).json() == adult.predict(record)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_may_offer_http2(port, adult, record):
    if b"HTTP2" not in subprocess.check_output(["curl", "--version"]):
        pytest.skip("this curl has no HTTP/2")
    command = ["curl", "-sS", "--http2", "--noproxy", "*", "-d", json.dumps(record)]
    printed = subprocess.check_output([*command, f"http://127.0.0.1:{port}/predict"], timeout=30)
    assert json.loads(printed) == adult.predict(record)


def test_a_caller_that_expects_100_is_told_to_continue(caller, adult, record):
    start, end, body = post("/predict", record, "Expect: 100-continue").partition(b"\r\n\r\n")
    assert caller.ask(start + end).status == 100
    assert caller.ask(body).json() == adult.predict(record)


@pytest.mark.parametrize(
    "request_",
    [
        head("GET /health/live", "Cookie: " + "a" * 2**16),
        head("GET /health/live", *["A: b"] * 2**14),
        head("GET /health/live?" + "a" * 2**16),
        head("GET /health/live")[:-2] + b"Cookie: " + b"a" * 2**20,
    ],
    ids=["one header", "many headers", "address", "endless"],
)
def test_a_head_has_a_limit(caller, request_):
    assert caller.ask(request_).refusal == (431, "head_too_large")
    assert caller.rest() == b""


def test_the_limit_is_on_each_head_alone(caller, record):
    body = json.dumps(record).encode().ljust(2**17)
    for _ in range(2):
        assert caller.ask(post("/predict", body, "Cookie: " + "a" * 60_000)).status == 200


def test_a_stalled_request_gets_408_and_a_silent_connection_is_closed(port, record):
    request = post("/predict", record)
    before = [metric(port, "sepnet_errors_total", **only) for only in ({}, {"code": "too_slow"})]
    with ExitStack() as stack:
        silent, in_head, in_body, used = (stack.enter_context(Caller(port)) for _ in range(4))
        in_head.send(request[:20])
        in_body.send(request[:-1])
        assert used.ask(request).status == 200
        used.send(request[:20])
        for each, part in ((in_head, "head"), (in_body, "body"), (used, "head")):
            answer = each.answer()
            assert answer.refusal == (408, "too_slow")
            assert part in answer.json()["error"]
            assert each.rest() == b""
        assert silent.rest() == b""
    eventually(lambda: metric(port, "sepnet_request_seconds_count", status="408"), 5)
    after = [metric(port, "sepnet_errors_total", **only) for only in ({}, {"code": "too_slow"})]
    assert after == [count + 3 for count in before]


def test_a_trickle_does_not_put_off_the_deadline(caller):
    caller.send(head("POST /predict", "Content-Length: 9999"))
    with suppress(ConnectionError):
        for _ in range(600):
            caller.send(b" ")
            time.sleep(0.02)
        pytest.fail("the connection is still open")
    assert caller.answer().refusal == (408, "too_slow")


def test_stalled_uploads_give_their_room_back(port, adult, record):
    large = post("/predict", json.dumps(record).encode().ljust(MAX_BODY))
    with ExitStack() as stack:
        stalled = [stack.enter_context(Caller(port)) for _ in range(8)]
        for each in stalled:
            each.send(large[:-1])
        assert ask(port, post("/predict", record)).status == 200
        assert [each.answer().status for each in stalled] == [408] * 8
        assert ask(port, large).json() == adult.predict(record)


@pytest.mark.parametrize("answers", [1, 6, 200])
def test_a_caller_that_never_reads_is_dropped(server, port, record, answers):
    """Whether its answers fit in the system's buffers, in the server's own too, or in neither."""
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**12)
        deaf.connect(("127.0.0.1", port))
        deaf.settimeout(30)
        with suppress(ConnectionError):
            deaf.sendall(post("/predict", [record] * 90) * answers)
            deaf.recv(1, socket.MSG_PEEK)
        eventually(lambda: not server.server_state.connections, 10)


def test_idle_connections_are_closed_whatever_came_last(port, record):
    request, refused = post("/predict", record), post("/nowhere", record)
    histories = {
        "a prediction": ([request] * 2, b""),
        "a probe": ([LIVE], b""),
        "one, then the other": ([request, LIVE], b""),
        "the other, then one": ([LIVE, request], b""),
        "a blank line": ([request], b"\r\n"),
        "the end of a body that was refused": ([refused[:-1]], refused[-1:]),
    }
    with ExitStack() as stack:
        callers = {name: stack.enter_context(Caller(port)) for name in histories}
        for name, (requests, last) in histories.items():
            for each in requests:
                callers[name].ask(each)
            callers[name].send(last)
        for name, each in callers.items():
            each.socket.settimeout(10)
            assert each.rest() == b"", name


def test_a_connection_in_use_outlives_the_deadlines(caller, record):
    for _ in range(30):
        assert caller.ask(post("/predict", record)).status == 200
        time.sleep(0.02)


@pytest.mark.parametrize(
    "request_",
    [
        b"GET /health/live HTTP/1.1\r\n\r\n",
        head("GET /health/live", "Host: another"),
        head("POST /predict", "Content-Length: 1", "Content-Length: 2"),
        head("POST /predict", "Content-Length: 5", "Transfer-Encoding: chunked"),
        head("POST /predict", "Transfer-Encoding: gzip, chunked"),
        head("POST /predict", "Transfer-Encoding: chunked") + b"xyz\r\n",
        b"\x16\x03\x01\x02\x00\x01",
    ],
)
def test_what_is_not_valid_http_gets_400_and_ends_the_connection(caller, request_):
    assert caller.ask(request_).refusal == (400, "bad_request")
    assert caller.rest() == b""


@given(st.lists(st.tuples(st.booleans(), st.binary(max_size=9)), min_size=1, max_size=4), st.data())
def test_requests_are_read_whole_wherever_the_packets_end(config, bodies, data):
    line_ends = bytes(b"\r\n0"[each % 3] for each in range(256))
    bodies = [(is_chunked, body.translate(line_ends)) for is_chunked, body in bodies]
    stream = b"".join((chunked if c else post)("/predict", body) for c, body in bodies)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=40)))
    reader, read = RequestReader(config.app, None), []
    for start, end in pairwise([0, *cuts, len(stream)]):
        reader.unread += stream[start:end]
        read += iter(reader.read, None)
    assert [(each.refusal, each.content) for each in read] == [(None, body) for _, body in bodies]


def test_a_half_closed_connection_gets_its_answers(caller, adult, record):
    caller.send(post("/predict", record) + post("/predict", [record] * 300) + LIVE)
    caller.socket.shutdown(socket.SHUT_WR)
    assert caller.answer().json() == adult.predict(record)
    assert caller.answer().json() == adult.predict([record] * 300)
    assert (caller.answer().status, caller.rest()) == (200, b"")


@pytest.mark.parametrize("headers", [[], ["Connection: close"]])
@pytest.mark.parametrize("form", [post, chunked])
def test_a_caller_that_sends_all_of_a_large_body_still_gets_its_413(caller, form, headers):
    caller.send(form("/predict", bytes(2**24), *headers))
    assert caller.answer().refusal == (413, "too_large")


def test_pipelined_requests_wait_in_the_callers_buffers(server, port):
    """The caller reads no answer, so the server soon stops reading."""
    with socket.create_connection(("127.0.0.1", port)) as deaf:
        deaf.settimeout(0.1)
        sent = 0
        with suppress(TimeoutError, ConnectionError):
            while sent < 2**26:
                sent += deaf.send(LIVE * 2**12)
                unread = [len(each._reader.unread) for each in [*server.server_state.connections]]
                assert max(unread, default=0) < 2**19
        assert sent < 2**26


def test_allow_names_every_method_of_a_route(caller):
    for path, methods in {
        "/front": "GET, POST",
        "/predict": "POST",
        "/metrics": "GET, HEAD",
    }.items():
        answer = caller.ask(head(f"DELETE {path}"))
        assert (answer.status, answer.headers["allow"]) == (405, methods)
