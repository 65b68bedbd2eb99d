"""What only a client meets: retries, timeouts, and a version that changes under it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from tests.processes import free_port

import sepnet
from sepnet._client import client, connection

DESCRIPTION = {"version": "a", "objectives": ["x", "y"], "inputs": [{"name": "n"}]}


@contextmanager
def scripted(answer):
    """A stand-in for a server. `answer` gets each POST's query and records."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, DESCRIPTION)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            ids.append(self.headers["X-Request-Id"])
            self.reply(*answer(parse_qs(urlsplit(self.path).query), body["inputs"]))

        def reply(self, status, document, headers=()):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, *_):
            pass

    ids = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", ids
        finally:
            server.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(connection, "time", type("Clock", (), {"sleep": taken.append}))
    return taken


def predictions(version, records):
    return 200, {"version": version, "predictions": [version] * len(records), "warnings": []}


def test_it_waits_as_long_as_it_is_asked_to_and_repeats_the_id(pauses):
    busy = {"error": "Full.", "code": "overloaded"}
    script = [(429, busy, [("Retry-After", "3")]), (502, "<html>"), predictions("a", [0])]
    with scripted(lambda *_: script.pop(0)) as (url, ids):
        assert sepnet.connect(url, model="m").predict({"n": 1})["predictions"] == ["a"]
    assert (pauses[0], len(pauses), len(ids), len(set(ids))) == (3, 2, 3, 1)


@pytest.mark.parametrize(
    ("answer", "attempts"),
    [
        ((503, {"error": "Down.", "code": "x"}), 3),
        (
            (
                503,
                {"error": "Down.", "code": "x"},
                [("Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT")],
            ),
            1,
        ),
        ((401, {"error": "Down.", "code": "x"}), 1),
    ],
)
@pytest.mark.usefixtures("pauses")
def test_retries_are_limited(answer, attempts):
    with scripted(lambda *_: answer) as (url, ids), pytest.raises(sepnet.SepnetError, match="Down"):
        sepnet.connect(url, model="m", retries=2).predict({"n": 1})
    assert len(ids) == attempts


def test_the_pause_grows_past_a_short_retry_after_up_to_a_limit(pauses):
    busy = 429, {"error": "Full.", "code": "overloaded"}, [("Retry-After", "1")]
    with scripted(lambda *_: busy) as (url, _), pytest.raises(sepnet.SepnetError, match="Full"):
        sepnet.connect(url, model="m", retries=8).predict({"n": 1})
    assert pauses[:3] == [1, 1, 1]
    assert 1 < pauses[3] < pauses[4] < pauses[5] <= pauses[7] == 8


def test_an_answer_that_breaks_off_is_asked_for_again(pauses):
    script = [(200, {}, [("Content-Length", "999")]), predictions("a", [0])]
    with scripted(lambda *_: script.pop(0)) as (url, _):
        assert sepnet.connect(url, model="m").predict({"n": 1})["predictions"] == ["a"]
    assert len(pauses) == 1


def test_it_goes_through_the_proxy_that_the_environment_names(monkeypatch):
    with scripted(lambda *_: predictions("a", [0])) as (proxy, _):
        for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy)
        served = sepnet.connect(f"http://127.0.0.1:{free_port()}", model="m", retries=0)
        assert served.predict({"n": 1})["predictions"] == ["a"]


@pytest.mark.parametrize(
    ("details", "message", "renumbered"),
    [
        ({"row": 1}, "Row 1 holds 'row 1'.", "Row 3 holds 'row 1'."),
        ({"row": 0}, "In row 0, it holds 'Row 0'.", "In row 2, it holds 'Row 0'."),
        ({}, "There is no policy 'row 1'.", "There is no policy 'row 1'."),
    ],
)
def test_an_error_in_a_later_part_is_renumbered_only_by_its_row(
    monkeypatch, details, message, renumbered
):
    monkeypatch.setattr(client, "_ROWS_AT_ONCE", 2)
    script = [predictions("a", [0, 1]), (422, {"error": message, "code": "x", **details})]
    with scripted(lambda *_: script.pop(0)) as (url, _), pytest.raises(sepnet.SepnetError) as fault:
        sepnet.connect(url, model="m").predict([{"n": n} for n in range(4)])
    assert str(fault.value) == renumbered
    assert fault.value.details == {name: row + 2 for name, row in details.items()}


def test_silence_and_an_absent_server_are_errors_that_keep_secrets(pauses):
    released = threading.Event()
    with scripted(lambda *_: released.wait(30)) as (url, _):
        served = sepnet.connect(url, model="m", retries=0)
        served._connection.close()
        served._connection.timeout = 0.05
        with pytest.raises(sepnet.SepnetError, match=r"no answer in 0\.05 s"):
            served.predict({"n": 1})
        released.set()
    with pytest.raises(sepnet.SepnetError, match="Cannot reach") as refusal:
        sepnet.connect(f"http://me:secret@127.0.0.1:{free_port()}", api_key="secret")
    assert "secret" not in str(refusal.value)
    assert len(pauses) == 4


@pytest.mark.usefixtures("pauses")
def test_a_swap_in_the_middle_of_a_frame_mixes_no_versions(monkeypatch):
    monkeypatch.setattr(client, "_ROWS_AT_ONCE", 2)

    def answer(query, records):
        version = "a" if len(ids) <= 2 else "b"
        if query.get("version", [version]) != [version]:
            return 409, {"error": "Another version.", "code": "version_conflict"}
        return predictions(version, records)

    with scripted(answer) as (url, ids):
        served = sepnet.connect(url, model="m")
        assert served.predict([{"n": n} for n in range(7)])["predictions"] == ["b"] * 7
    assert served.version == "b"
