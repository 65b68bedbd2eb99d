"""A server on one core, and wrk on another."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import httpx2
import numpy as np
import pandas as pd
import psutil

from benchmarks.datasets import EXAMPLE

BODIES = 1_000
ROOT = Path(__file__).parents[2]
_START_SECONDS = 60
_SETTLE_SECONDS = 0.1  # for the requests that wrk leaves behind


class Server(NamedTuple):
    arguments: Sequence[object]
    """What follows `python -m`. The port is added."""


def sepnet_serve(*arguments: object) -> Server:
    return Server(["sepnet", "serve", *arguments, "--port"])


@dataclass(frozen=True)
class Rig:
    client: httpx2.Client
    process: subprocess.Popen
    bodies: str
    first_answer: Any

    def load(self, connections: int, seconds: int) -> dict[str, float]:
        """Good answers a second, latencies in milliseconds, and the share that were refused."""
        script = Path(__file__).with_name("load.lua")
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", script]
        address = str(self.client.base_url.join("predict"))
        command = [*_on_core(1), "wrk", *options, address, "--", self.bodies]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        figures = json.loads(output.splitlines()[-1])
        if figures["lost"]:
            raise SystemExit(f"{figures['lost']} requests were lost:\n{output}")
        if not figures["rate"]:
            raise SystemExit(f"This gave no good answer in {seconds} s: {self.process.args}")
        return figures

    def pause(self) -> None:
        """Some peers keep a core busy while they wait."""
        time.sleep(_SETTLE_SECONDS)
        os.killpg(self.process.pid, signal.SIGSTOP)

    def resume(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)

    def processor_seconds(self) -> float:
        """The time used so far, with that of the server's own processes."""
        server = psutil.Process(self.process.pid)
        return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children(recursive=True)))

    def megabytes(self) -> float:
        """Resident memory, with that of the server's own processes."""
        server = psutil.Process(self.process.pid)
        total = 0
        for process in (server, *server.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total / 1e6


@contextmanager
def started(server: Server, bodies: Sequence[str]) -> Iterator[Rig]:
    """Run the server, and warm it up with the bodies that every later load will send."""
    port = free_port()
    command = [*_on_core(0), sys.executable, "-m", *map(str, server.arguments), str(port)]
    packages = os.pathsep.join(str(ROOT / p) for p in ("core", "trainer", "server"))
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = {**os.environ, "PYTHONPATH": packages}
    with (
        NamedTemporaryFile("w") as file,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
        subprocess.Popen(command, start_new_session=True, env=environment, **silent) as process,
    ):
        try:
            print(*bodies, sep="\n", file=file, flush=True)
            rig = Rig(client, process, file.name, _first_answer(client, process, bodies[0]))
            rig.load(connections=32, seconds=1)
            yield rig
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with the server's own processes


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def adult_bodies() -> list[str]:
    """One raw Adult record each."""
    rows = pd.read_csv(EXAMPLE.parents[1] / "data" / "adult.csv.gz", nrows=BODIES)
    return with_rays(rows.drop(columns=["income", "sex"]).to_dict("records"))


def with_rays(records: Sequence[object]) -> list[str]:
    """A body for each record, and each with another ray."""
    rays = np.random.default_rng(0).dirichlet([1, 1], len(records)).round(3).tolist()
    return [
        json.dumps({"inputs": [r], "rays": [ray]}) for r, ray in zip(records, rays, strict=True)
    ]


def _first_answer(client: httpx2.Client, process: subprocess.Popen, body: str) -> Any:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and process.poll() is None:
        with suppress(httpx2.TransportError):
            if (answer := client.post("/predict", json=json.loads(body))).is_success:
                return answer.json()
        time.sleep(0.3)
    raise SystemExit(f"This did not start: {process.args}")


def _on_core(position: int) -> list[str]:
    return ["taskset", "--cpu-list", str(sorted(os.sched_getaffinity(0))[position])]
