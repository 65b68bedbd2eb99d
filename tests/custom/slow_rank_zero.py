"""Run under torchrun: each process has its own rows, and rank zero outlasts the usual timeout."""

import sys
import time
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

from sepnet_trainer import Schedule
from sepnet_trainer._run import Reporter, start_run

TIMEOUT_SECONDS = 8


def fit():
    time.sleep(TIMEOUT_SECONDS + 2)
    return "fitted"


dist.init_process_group("gloo", timeout=timedelta(seconds=TIMEOUT_SECONDS))
with start_run(
    Schedule(device="cpu"), Path("model"), [f"rows {dist.get_rank()}"], "", Reporter(quiet=True)
) as run:
    sys.stdout.write(f"{run.once('stage', fit)} {run.checkpoint.folder.name}\n")
dist.destroy_process_group()
