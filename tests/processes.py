"""A real server, as a process on a free loopback port."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import httpx2
import pytest

from tests.samples import ROOT

# Shared, because a new client loads certificates. It keeps no connection, so a request may reach
# any worker.
HTTP = httpx2.Client(trust_env=False, timeout=60, limits=httpx2.Limits(max_keepalive_connections=0))


class Server(NamedTuple):
    process: subprocess.Popen
    port: int

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}"

    def status(self, path):
        """None when nothing listens."""
        assert self.process.poll() is None, "the server exited"
        try:
            return HTTP.get(self.address + path).status_code
        except httpx2.TransportError:
            return None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.05)


@contextmanager
def listening(command, port, **options):
    """Runs the command, and gives its server once that is ready on the port."""
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            server = Server(process, port)
            eventually(lambda: server.status("/health/ready") == 200)
            yield server
        finally:
            process.terminate()


def serving(command, port=None, variables=None, **options):
    port, environment = port or free_port(), os.environ | (variables or {})
    return listening([*command, "--port", port], port, env=environment, **options)


def install(environment, *requirement):
    constraints = ["--constraint", ROOT / "constraints.txt"]
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python"]
    subprocess.run(
        [*pip, "install", "--quiet", "--no-compile", *constraints, *requirement], check=True
    )


def documented_commands(page):
    """The first three `sepnet` commands of a page of the manual."""
    text = (ROOT / "docs" / page).read_text().replace("\\\n", "")
    lines = re.findall(r"^\$ (sepnet .*)", text, re.M)[:3]
    return [[sys.executable, "-m", *shlex.split(line)] for line in lines]


def check_readme_request(address):
    """Send the README's curl request, and compare the answer with the one that it shows."""
    readme = (ROOT / "README.md").read_text()
    path, body = re.search(r"curl 'localhost:8000(/predict\S*)' -d '(.*?)'", readme, re.S).groups()
    shown = json.loads(re.search(r"```json\n(.*?)```", readme, re.S)[1])
    answer = HTTP.post(address + path, content=body).json()
    ours, theirs = (
        each["predictions"][0]["income"].pop("probabilities") for each in (answer, shown)
    )
    assert answer == shown
    assert ours == pytest.approx(theirs, abs=0.001)
