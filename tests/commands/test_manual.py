"""The examples of the README, docs/http.md and docs/python.md, read from those pages and run.

Only the server's port differs from what they say.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import onnx
import pytest
from tests.processes import HTTP, check_readme_request, serving
from tests.samples import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("curl") and shutil.which("bash")), reason="needs a shell"),
]

DOCUMENTED_SERVER = "localhost:8000"
MAKE_SERVE = re.search(
    r"\$\(SERVE\)/(sepnet serve .*) \$\(ARGS\)", (ROOT / "Makefile").read_text()
)[1]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def nearly(number):
    return pytest.approx(float(number), abs=1e-4)


def commands_in(script):
    """A command goes on past a backslash, and while a quotation is open."""
    command = ""
    for line in script.replace("\\\n", "").splitlines():
        command += line + "\n"
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            continue
        if words:
            yield command.strip()
        command = ""


class Terminal:
    """A shell in a copy of the checkout's data. A server runs until the next one is started."""

    def __init__(self, folder, servers):
        self.folder = folder
        self.address = None
        self._servers = servers
        (folder / ".curlrc").write_text('fail-with-body\nsilent\nshow-error\nnoproxy = "*"\n')
        self._variables = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CURL_HOME": str(folder),
            "SEPNET_DRAIN_SECONDS": "0",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }

    def run(self, command):
        words = shlex.split(command, comments=True)
        if words == ["make", "serve"]:
            return self.run(MAKE_SERVE)
        if words[:2] == ["sepnet", "serve"]:
            self._servers.close()
            command = [sys.executable, "-m", *words]
            server = serving(command, variables=self._variables, cwd=self.folder)
            self.address = self._servers.enter_context(server).address
            return ""
        done = subprocess.run(
            ["bash", "-c", self.readdressed(command)],
            cwd=self.folder,
            env=os.environ | self._variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def readdressed(self, text):
        return text.replace(DOCUMENTED_SERVER, str(self.address).removeprefix("http://"))


@pytest.fixture
def terminal(tmp_path):
    for name in ("data", "docs", "exported_models"):
        shutil.copytree(ROOT / name, tmp_path / name)
    with ExitStack() as servers:
        yield Terminal(tmp_path, servers)


def test_the_readmes_commands_run_in_order(terminal, record):
    commands = [each for block in blocks("README.md", "sh") for each in commands_in(block)]
    for command in commands:
        if not command.startswith(("pip install", "make test")):
            terminal.run(command)
        if command.startswith("make serve"):
            check_readme_request(terminal.address)
    served = HTTP.post(f"{terminal.address}/predict?policy=fair", json=record).json()
    frozen = {
        each.key: each.value for each in onnx.load(terminal.folder / "adult.onnx").metadata_props
    }
    assert json.loads(frozen["ray"]) == served["ray"]
    assert json.loads(frozen["scores"])["parity_gap"] <= 0.05


def test_the_http_pages_requests_get_the_answers_that_it_shows(terminal, record):
    terminal.run("make serve")
    sessions = blocks("docs/http.md", "console")
    exchanges = re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", "".join(sessions), re.M)
    assert len(exchanges) >= 2
    for command, shown in exchanges:
        printed = terminal.run(command)
        if shown:
            assert json.loads(printed) == json.loads(shown, parse_float=nearly)

    envelope = json.loads(blocks("docs/http.md", "json")[0])
    envelope["inputs"] = [record | each for each in envelope["inputs"]]
    answer = HTTP.post(f"{terminal.address}/predict", json=envelope).json()
    assert (answer["ids"], answer["rays"]) == (envelope["ids"], envelope["rays"])

    page = (ROOT / "docs" / "http.md").read_text("utf-8")
    routes = {*re.findall(r"`GET (/[\w/{}]*)`", page)}
    assert len(routes) >= 10
    for route in routes:
        assert HTTP.get(terminal.address + route.format(name="adult")).status_code == 200, route


def test_the_python_pages_examples_run_in_order_and_print_what_they_say(terminal):
    """Its own network is tested with training, and the example after that is only a fragment."""
    terminal.run("make serve")
    examples = blocks("docs/python.md", "python")
    script = "\n".join(each for each in examples if "Objective(" not in each)
    (terminal.folder / "examples.py").write_text(terminal.readdressed(script), "utf-8")
    printed = terminal.run("python examples.py").splitlines()
    shown = re.findall(r"^print\(.*\)  # (.*)", script, re.M)
    assert len(shown) >= 3
    assert [line for line in printed if line in shown] == shown
