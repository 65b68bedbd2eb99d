"""A server on one core, and wrk on another."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx2
import numpy as np
import pandas as pd

from benchmarks.datasets import EXAMPLE

_BODIES = 1_000
_START_SECONDS = 60


@dataclass(frozen=True)
class Rig:
    address: str
    process: subprocess.Popen
    bodies: str

    def load(self, connections: int, seconds: int) -> dict[str, float]:
        """Good answers a second, latencies in milliseconds, and the share that were refused."""
        script = Path(__file__).with_name("load.lua")
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", script]
        command = [*_on_core(1), "wrk", *options, f"{self.address}/predict", "--", self.bodies]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        figures = json.loads(output.splitlines()[-1])
        if figures["lost"]:
            raise SystemExit(f"{figures['lost']} requests were lost:\n{output}")
        return figures

    def megabytes(self) -> float:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def started(*arguments: str) -> Iterator[Rig]:
    """Run `python -m` with these arguments and a port, until it answers a prediction."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command, bodies = [*_on_core(0), sys.executable, "-m", *arguments, str(port)], _bodies()
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        NamedTemporaryFile("w") as file,
        subprocess.Popen(command, start_new_session=True, **silent) as process,
    ):
        try:
            print(*bodies, sep="\n", file=file, flush=True)
            rig = Rig(f"http://127.0.0.1:{port}", process, file.name)
            _wait_for(rig, bodies[0])
            rig.load(connections=64, seconds=1)
            yield rig
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # some peers have processes of their own


def _bodies() -> list[str]:
    """One raw Adult record each, and each with another ray."""
    rows = pd.read_csv(EXAMPLE.parents[1] / "data" / "adult.csv.gz", nrows=_BODIES)
    records = rows.drop(columns=["income", "sex"]).to_dict("records")
    rays = np.random.default_rng(0).dirichlet([1, 1], _BODIES).round(3).tolist()
    return [
        json.dumps({"inputs": [r], "rays": [ray]}) for r, ray in zip(records, rays, strict=True)
    ]


def _wait_for(rig: Rig, body: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and rig.process.poll() is None:
        with suppress(httpx2.TransportError):
            if httpx2.post(
                f"{rig.address}/predict", json=json.loads(body), trust_env=False
            ).is_success:
                return
        time.sleep(0.3)
    raise SystemExit(f"This did not start: {rig.process.args}")


def _on_core(position: int) -> list[str]:
    return ["taskset", "--cpu-list", str(sorted(os.sched_getaffinity(0))[position])]
