"""The example that reads two digits."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from tests.processes import serving
from tests.samples import DIGITS, ROOT

import sepnet
from sepnet_trainer._benchmark.datasets import DATASETS


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_documented_request_reads_a_seven_and_a_three():
    documented = re.search(
        r"curl --data-binary @docs/digits.png .*'", (ROOT / "docs" / "images.md").read_text()
    )
    with serving([sys.executable, "-m", "sepnet", "serve", DIGITS.parent]) as server:
        command = shlex.split(documented[0].replace("localhost:8000", server.address))
        done = subprocess.run(
            [*command, "--noproxy", "*"], cwd=ROOT, capture_output=True, check=True
        )
    (prediction,) = json.loads(done.stdout)["predictions"]
    assert {name: each["label"] for name, each in prediction.items()} == {
        "top_left": "7",
        "bottom_right": "3",
    }


@pytest.mark.slow
def test_compute_is_saved_at_the_cost_of_the_digit_with_less_weight(shared_data):
    pixels, labels = DATASETS["multi-mnist"].splits(shared_data, seed=0).test
    images = [Image.fromarray(each[..., 0]) for each in pixels[:2_000]]
    model = sepnet.load(DIGITS)

    def scores(ray):
        """Each digit's error, and the work."""
        made = model.predict(images, ray)["predictions"]
        found = np.array([[int(each["label"]) for each in row.values()] for row in made])
        work = np.mean([row["top_left"]["compute"] for row in made])
        return *(found != labels[: len(made)]).mean(axis=0), work

    full, first, second, cheapest = map(scores, [(1, 1, 0), (1, 0, 1), (0, 1, 1), (0, 0, 1)])
    assert max(full[:2]) < 0.07
    assert cheapest[2] < 0.6
    assert cheapest[0] > 1.5 * full[0]
    assert first[0] < second[0]
    assert second[1] < first[1]
