"""`sepnet predict` on large files beside polars and ONNX Runtime alone, and `sepnet --help`."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.datasets import EXAMPLE
from benchmarks.report import print_header, print_row
from sepnet._cpus import available_cpus

_ROOT = Path(__file__).parents[1]
_SEPNET = (sys.executable, "-m", "sepnet")
_CLASSES = 500
_HELP_ROUNDS = 15
# A process inherits the peak memory of the one that starts it, so a small one starts each command.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)
"""


Command = Sequence[object]


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float


def bulk(rows: int = 1_000_000, rounds: int = 3) -> None:
    """Each command is its own process, on the CPU. Figures are medians of alternating rounds.

    Args:
        rows: The size of the largest table. The others have a quarter and a tenth of it.
    """
    with TemporaryDirectory() as folder:
        _compare_predict(Path(folder), rows, rounds)
    _compare_help()


def _compare_predict(folder: Path, rows: int, rounds: int) -> None:
    large = _write_adult_like(folder / "large.csv", rows)
    small = _write_adult_like(folder / "small.csv", rows // 4)
    wide = _write_many_classes(folder / "wide.csv", rows // 10)
    examples = _write_many_classes(folder / "examples.csv", 10 * _CLASSES)
    model = folder / "model"
    _measure(
        [
            *_SEPNET,
            "train",
            examples,
            "--target",
            "kind",
            "--target",
            "size",
            "--epochs",
            1,
            "--out",
            model,
        ]
    )

    def predict(bundle: Path, table: Path, out: str) -> Command:
        return [*_SEPNET, "predict", bundle, table, "--out", folder / out]

    script = Path(__file__).with_name("bulk_peer.py")
    peer = [sys.executable, script, EXAMPLE, large, folder / "peer.csv", available_cpus()]
    ours = f"sepnet, {rows:,} rows"
    quarter = f"sepnet, {rows // 4:,} rows"
    alone = f"polars and ONNX Runtime, {rows:,} rows"
    many = f"sepnet, {rows // 10:,} rows, {_CLASSES} classes"
    commands = {
        alone: peer,
        ours: predict(EXAMPLE, large, "ours.csv"),
        quarter: predict(EXAMPLE, small, "quarter.csv"),
        f"{many}, CSV": predict(model, wide, "many.csv"),
        f"{many}, JSON": predict(model, wide, "many.json"),
    }
    costs = _alternate(commands, rounds)
    assert_frame_equal(
        pl.read_csv(folder / "ours.csv"), pl.read_csv(folder / "peer.csv"), abs_tol=1e-6
    )
    _print_times("Bulk prediction", {name: costs[name] for name in (alone, ours)}, base=alone)
    print_header("Peak memory", "Command", "MB", "Ratio")
    for name, cost in costs.items():
        print_row(
            name, f"{cost.megabytes:,.0f}", f"{cost.megabytes / costs[quarter].megabytes:.2f}"
        )


def _compare_help() -> None:
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "sepnet --help": [*_SEPNET, "--help"],
    }
    costs = _alternate(commands, _HELP_ROUNDS)
    _print_times("Help, beside Python alone", costs, base="python -c pass")


def _print_times(title: str, costs: Mapping[str, Cost], base: str) -> None:
    print_header(title, "Command", "Seconds", "Ratio", "Processor seconds", "Ratio")
    for name, cost in costs.items():
        figures = (
            cost.seconds,
            cost.seconds / costs[base].seconds,
            cost.processor_seconds,
            cost.processor_seconds / costs[base].processor_seconds,
        )
        print_row(name, *(f"{figure:.2f}" for figure in figures))


def _alternate(commands: Mapping[str, Command], rounds: int) -> dict[str, Cost]:
    costs = [[*map(_measure, commands.values())] for _ in range(rounds)]
    return dict(zip(commands, map(Cost._make, np.median(costs, axis=0)), strict=True))


def _measure(command: Command) -> Cost:
    packages = os.pathsep.join(str(_ROOT / p) for p in ("core", "trainer", "server"))
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *map(str, command)],
        env={**os.environ, "PYTHONPATH": packages, "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    seconds, processor_seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, processor_seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def _write_adult_like(path: Path, rows: int) -> Path:
    """Adult's rows drawn with replacement, with a fresh `fnlwgt` so that no two are the same."""
    frame = pl.read_csv(_ROOT / "data" / "adult.csv.gz").sample(rows, with_replacement=True, seed=0)
    weights = np.random.default_rng(0).integers(10_000, 1_500_000, rows)
    frame.with_columns(fnlwgt=weights).write_csv(path)
    return path


def _write_many_classes(path: Path, rows: int) -> Path:
    """Each class is a cloud around one point of a lattice."""
    classes = np.arange(rows) % _CLASSES
    noise = np.random.default_rng(0).normal(0, 0.3, (3, rows))
    columns = {
        "x": classes % 25 + noise[0],
        "y": classes // 25 + noise[1],
        "size": classes / _CLASSES + noise[2],
        "kind": [f"c{each}" for each in classes],
    }
    pl.DataFrame(columns).write_csv(path)
    return path
