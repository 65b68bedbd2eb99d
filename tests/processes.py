"""A real server, as a process on a free loopback port."""

import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest

from tests.samples import ROOT


@contextmanager
def serving(command, **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen([*map(str, command), "--port", str(port)], **options) as process:
        try:
            deadline = time.monotonic() + 60
            while not _ready(address):
                assert process.poll() is None, "the server exited"
                assert time.monotonic() < deadline, "the server did not get ready"
                time.sleep(0.1)
            yield address
        finally:
            process.terminate()


def check_readme_request(address):
    """Send the README's curl request, and compare the answer with the one that it shows."""
    readme = (ROOT / "README.md").read_text()
    path, body = re.search(r"curl 'localhost:8000(/predict\S*)' -d '(.*?)'", readme, re.S).groups()
    shown = json.loads(re.search(r"```json\n(.*?)```", readme, re.S)[1])
    answer = httpx2.post(address + path, content=body, trust_env=False).json()
    ours, theirs = (
        each["predictions"][0]["income"].pop("probabilities") for each in (answer, shown)
    )
    assert answer == shown
    assert ours == pytest.approx(theirs, abs=0.001)


def _ready(address):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{address}/health/ready", trust_env=False).is_success
    return False
