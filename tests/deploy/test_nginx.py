"""The shipped nginx configuration, with real nginx and two replicas on loopback."""

import json
import re
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import UDPServer

import pytest
from tests.processes import HTTP, eventually, free_port, listening, serving
from tests.samples import ROOT

import sepnet

pytestmark = pytest.mark.slow

CALLERS = 8
MAX_SECONDS = 120
FIRST_TO_RESOLVE = (1, 27, 3)
DOCKERS_DNS = "resolver 127.0.0.11 "
ON_LOOPBACK = {"sepnet-1": "127.0.0.1", "sepnet-2": "127.0.0.1"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs several loopback addresses")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """The system's nginx, or conda-forge's where that one is too old."""
    if shutil.which("nginx"):
        banner = subprocess.run(["nginx", "-v"], capture_output=True, text=True).stderr
        version = re.search(r"(\d+)\.(\d+)\.(\d+)", banner).groups()
        if tuple(map(int, version)) >= FIRST_TO_RESOLVE:
            return "nginx"
    wanted = "nginx>=" + ".".join(map(str, FIRST_TO_RESOLVE))
    if not shutil.which("micromamba"):
        pytest.skip(f"needs {wanted}, or micromamba to install it")
    prefix = tmp_path_factory.mktemp("conda") / "nginx"
    options = ["--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", *options, wanted], check=True)
    return prefix / "sbin" / "nginx"


@contextmanager
def running(server):
    """Gives the port of a server of the standard library's."""
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def dns(addresses):
    """Answers as Docker does, from a dictionary that the test may change."""

    def answer(request, client, _):
        query, connection = request
        address = addresses.get(query[13 : 13 + query[12]].decode())
        flags = 0x8180 if address else 0x8183  # no such name
        reply = query[:2] + struct.pack("!5H", flags, 1, bool(address), 0, 0) + query[12:]
        if address:  # an A record for the name in the question, valid for ten minutes
            reply += struct.pack("!3HIH", 0xC00C, 1, 1, 600, 4) + socket.inet_aton(address)
        connection.sendto(reply, client)

    return running(UDPServer(("127.0.0.1", 0), answer))


def echo(address, port=0, on_post=lambda: True):
    """A replica that tells what it received, and hangs up on a POST when `on_post` is false."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, body=""):
            if self.path == "/fatal" and not on_post():
                return
            received = {name.lower(): value for name, value in self.headers.items()}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(received | {"address": address, "body": body}).encode())

        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"])).decode()
            if on_post():
                self.do_GET(f"{self.path} {body}")

    return running(ThreadingHTTPServer((address, port), Handler))


@contextmanager
def nginx(program, folder, ports, addresses=ON_LOOPBACK):
    port = free_port()
    site = (ROOT / "deploy" / "nginx.conf").read_text()
    for number, replica in enumerate(ports, start=1):
        site = site.replace(f"sepnet-{number}:8000", f"sepnet-{number}:{replica}")
    site = site.replace("listen 8080", f"listen 127.0.0.1:{port}")
    assert site.count(DOCKERS_DNS) == site.count("resolver ") == 1
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    # Under root, the default is a group that not every system has.
    main = f"daemon off; pid nginx.pid; user {folder.owner()} {folder.group()}; events {{}}"
    with dns(addresses) as dns_port:
        site = site.replace(DOCKERS_DNS, f"resolver 127.0.0.1:{dns_port} ")
        (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {temporary} {site} }}")
        command = [program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]
        with listening(command, port) as balancer:
            yield balancer


def received(balancer, headers=None):
    """What an `echo` got of a request, if one got it."""
    answer = HTTP.get(balancer.address, headers=headers)
    return answer.json() if answer.is_success else {}


def test_the_callers_id_and_trace_are_passed_on(program, tmp_path):
    sent = {"x-request-id": "abc-1", "traceparent": f"00-{'1' * 32}-{'2' * 16}-01"}
    with echo("127.0.0.1") as port, nginx(program, tmp_path, [port, port]) as balancer:
        assert sent.items() <= received(balancer, sent).items()
        assert re.fullmatch("[0-9a-f]{32}", received(balancer)["x-request-id"])


@on_linux
def test_a_replica_is_found_when_it_starts_late_or_moves(program, tmp_path):
    addresses = {"sepnet-1": "127.0.0.1"}
    with (
        echo("127.0.0.1") as port,
        echo("127.0.0.2", port),
        echo("127.0.0.3", port),
        nginx(program, tmp_path, [port, port], addresses) as balancer,
    ):

        def reached():
            return {received(balancer).get("address") for _ in range(4)}

        for change in ({"sepnet-2": "127.0.0.2"}, {"sepnet-1": "127.0.0.3"}):
            addresses.update(change)
            eventually(lambda: reached() == set(addresses.values()))


@on_linux
def test_a_request_is_retried_though_the_addresses_changed_under_it(program, tmp_path):
    addresses = {"sepnet-1": "127.0.0.1"}

    def die():
        addresses["sepnet-1"] = "127.0.0.2"
        eventually(lambda: received(balancer).get("address") == "127.0.0.2")
        return False

    with (
        echo("127.0.0.1", on_post=die) as port,
        echo("127.0.0.2", port),
        nginx(program, tmp_path, [port, port], addresses) as balancer,
    ):
        url = f"{balancer.address}/predict?ray=1,3"
        answer = HTTP.post(url, content="rows")
        assert answer.status_code == 200
        assert answer.json()["body"] == "/predict?ray=1,3 rows"


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_request_that_kills_replicas_is_sent_twice_at_most(program, tmp_path, method):
    deaths = []
    with (
        echo("127.0.0.1", on_post=lambda: deaths.append(1)) as first,
        echo("127.0.0.1", on_post=lambda: deaths.append(2)) as second,
        nginx(program, tmp_path, [first, second]) as balancer,
    ):
        answer = HTTP.request(method, f"{balancer.address}/fatal", content="rows")
    assert (answer.status_code, sorted(deaths)) == (502, [1, 2])


@contextmanager
def load(port, record):
    """Counts the answers by status and version. A broken connection fails the test."""
    outcomes, stop, deadline = [], threading.Event(), time.monotonic() + MAX_SECONDS

    def call():
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            while not stop.is_set() and time.monotonic() < deadline:
                connection.request("POST", "/predict?max=parity_gap:0.05", json.dumps(record))
                response = connection.getresponse()
                body = response.read()
                outcomes.append(json.loads(body)["version"] if response.status == 200 else body)

    with ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(call) for _ in range(CALLERS)]
        try:
            yield outcomes
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def test_no_request_fails_in_a_rolling_restart_a_swap_or_a_kill(
    program, bundle, record, run, tmp_path
):
    command = [sys.executable, "-m", "sepnet", "serve", bundle, "--no-access-log"]
    old = sepnet.load(bundle).version
    with ExitStack() as stack:
        replicas = [stack.enter_context(serving(command)) for _ in range(2)]
        ports = [replica.port for replica in replicas]
        with nginx(program, tmp_path, ports) as balancer, load(balancer.port, record) as outcomes:

            def let_traffic_flow():
                goal = len(outcomes) + 1_000
                eventually(lambda: len(outcomes) > goal)

            for index, replica in enumerate(replicas):
                let_traffic_flow()
                replica.process.terminate()
                replica.process.wait(30)
                replicas[index] = stack.enter_context(serving(command, replica.port))
            run("select", bundle, "--save", "knee")
            new = sepnet.load(bundle).version
            eventually(lambda: set(outcomes[-500:]) == {new})
            replicas[0].process.kill()
            let_traffic_flow()
    print(counts := Counter(outcomes))
    assert counts.keys() == {old, new}
