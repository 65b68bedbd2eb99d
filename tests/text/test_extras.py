"""Models that read text, in an installation that has no torch."""

import json
import subprocess
import sys

import pytest
from tests.processes import HTTP, install, serving
from tests.samples import ROOT

import sepnet

TICKET = {"body": "my parcel is delayed"}


@pytest.mark.slow
def test_only_a_pretrained_model_needs_the_extra(triage_folder, pretrained_folder, tmp_path):
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    python = [environment / "bin" / "python", "-I"]
    command = [*python, "-m", "sepnet"]
    (tmp_path / "ticket.json").write_text(json.dumps([TICKET]))

    def check_served(folder):
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
        with serving([*command, "serve", folder], variables=offline) as server:
            answer = HTTP.post(f"{server.address}/predict", json=TICKET).json()
        assert answer == sepnet.load(folder).predict(TICKET)

    install(environment, ROOT)
    check_served(triage_folder)
    predict = [*command, "predict", pretrained_folder, tmp_path / "ticket.json"]
    assert b"extra `text`" in subprocess.run(predict, capture_output=True).stderr
    install(environment, f"{ROOT}[text]")
    check_served(pretrained_folder)
    assert subprocess.run([*python, "-c", "import torch"], capture_output=True).returncode == 1
