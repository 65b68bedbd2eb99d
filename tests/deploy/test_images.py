"""The Dockerfile's settings, without a container engine."""

import os
import re
import subprocess
import sys

import pytest
from tests.samples import ROOT
from tests.text.samples import MINI_LM


@pytest.mark.slow
def test_the_trainer_fetches_a_model_though_its_user_has_no_home(tmp_path):
    stages = (ROOT / "Dockerfile").read_text().split("\nFROM ")
    (trainer,) = (each for each in stages if each.startswith("runtime AS trainer"))
    folders = {name: str(tmp_path / own) for name, own in re.findall(r"(\w+)=/tmp/(\S+)", trainer)}
    caches = ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")
    variables = {name: value for name, value in os.environ.items() if name not in caches}
    fetch = f"import huggingface_hub as hub; hub.hf_hub_download({MINI_LM!r}, 'config.json')"
    homeless = variables | folders | {"HOME": os.devnull}
    subprocess.run([sys.executable, "-c", fetch], env=homeless, check=True)
    assert [*tmp_path.rglob("config.json")]
