"""The examples of the README, docs/http.md and docs/python.md, read from those pages and run.

Only the server's port differs from what they say.
"""

import json
import re
import shutil
from contextlib import ExitStack

import onnx
import pytest
from tests.processes import HTTP, check_readme_request
from tests.samples import ROOT
from tests.terminal import Terminal, blocks, commands_in

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("curl") and shutil.which("bash")), reason="needs a shell"),
]


def nearly(number):
    return pytest.approx(float(number), abs=1e-4)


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
