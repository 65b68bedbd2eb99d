"""LightGBM starts no OpenMP worker, which on macOS would crash beside torch's."""

import os
import subprocess
import sys

import lightgbm
import numpy as np
import pytest

# In a new process, as when a run resumes: LightGBM remembers the last call's number of threads.
SCRIPT = """
import os, sys
import numpy as np
from sepnet_trainer._base_models.trees import load_booster, raw_scores

before = set(os.listdir("/proc/self/task"))
raw_scores(load_booster(sys.stdin.read()), np.zeros((5000, 2), np.float32))
print(len(set(os.listdir("/proc/self/task")) - before))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
@pytest.mark.slow
def test_loading_and_predicting_start_no_thread():
    x = np.random.default_rng(0).normal(size=(200, 2))
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, x[:, 0]), 10)
    started = subprocess.check_output(
        [sys.executable, "-c", SCRIPT],
        input=booster.model_to_string(),
        env=os.environ | {"OMP_NUM_THREADS": "4"},
        text=True,
    )
    assert int(started) == 0
