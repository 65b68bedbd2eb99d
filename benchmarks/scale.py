"""How the time and the memory of `train` and `predict` grow with the rows."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import adult
from benchmarks.report import print_header, print_row

_BLOCK = 50_000


def scale(rows: Sequence[int] = (100_000, 300_000, 1_000_000)) -> None:
    """Each command runs as its own process, and is compared with itself on the smallest table."""
    columns = ("Command", "Rows", "Seconds", "Peak GB", "Rows, ratio", "Time, ratio", "Peak, ratio")
    print_header("Scale", *columns)
    smallest: dict[str, np.ndarray] = {}
    for count in rows:
        with TemporaryDirectory() as folder:
            table, model = Path(folder, "rows.csv"), Path(folder, "model")
            _write_adult_shaped(table, count)
            commands = {
                "train": [table, "--target", "income", "--fair", "sex", "--out", model],
                "predict": [model, table, "--out", Path(folder, "predictions.csv")],
            }
            for name, arguments in commands.items():
                seconds, gigabytes = _measure(name, *arguments)
                figures = np.array([count, seconds, gigabytes])
                ratios = (f"{each:.1f}" for each in figures / smallest.setdefault(name, figures))
                print_row(name, f"{count:,}", f"{seconds:.0f}", f"{gigabytes:.2f}", *ratios)


def _write_adult_shaped(path: Path, count: int) -> None:
    """Adult's rows drawn with replacement, with a fresh `fnlwgt` so that no two are the same."""
    frame, rng = adult().frame, np.random.default_rng(0)
    for start in range(0, count, _BLOCK):
        block = frame.sample(min(_BLOCK, count - start), replace=True, random_state=rng)
        block = block.assign(fnlwgt=rng.integers(10_000, 1_500_000, len(block)))
        block.to_csv(path, mode="a", header=start == 0, index=False)


def _measure(*arguments: object) -> tuple[float, float]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "sepnet", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"sepnet {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    ) / 1e9
