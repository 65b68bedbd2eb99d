"""Throughput and latency beside the peers, latency beside fronts, and memory under overload."""

import base64
import io
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, product
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.report import print_header, print_row
from benchmarks.serving.peers import EMPTY, PEERS
from benchmarks.serving.rig import (
    BODIES,
    ROOT,
    Server,
    adult_bodies,
    sepnet_serve,
    started,
    with_rays,
)

CONNECTIONS = 64
IMAGE_CONNECTIONS = 32


def serving(*, rounds: int = 15, only: str = "") -> None:
    """One raw record a request, beside other servers.

    Args:
        only: Run only the peers whose names start with this.
    """
    peers = {n: Server(["benchmarks.serving.peers", n]) for n in PEERS if n.startswith(only)}
    _compare("Serving", {"sepnet": sepnet_serve()} | peers, adult_bodies(), CONNECTIONS, rounds)


def monitoring(*, rounds: int = 15, seconds: int = 4) -> None:
    """What watching for drift, and the decision log, cost the server."""
    with TemporaryDirectory() as log:
        servers = {
            "sepnet": sepnet_serve(),
            "without drift": sepnet_serve("--drift-rows", 0),
            "with the log": sepnet_serve("--decision-log", log),
        }
        _compare("Monitoring", servers, adult_bodies(), CONNECTIONS, rounds, seconds)


def images(*, rounds: int = 15) -> None:
    """One PNG image a request, of the size that the model was trained on."""
    records = []
    for pixels in np.random.default_rng(0).integers(0, 256, (BODIES, 36, 36), np.uint8):
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        records.append({"image": base64.b64encode(file.getvalue()).decode()})
    servers = {"sepnet": sepnet_serve(ROOT / "exported_models" / "multi-mnist")}
    _compare("Images", servers, with_rays(records), IMAGE_CONNECTIONS, rounds)


def _compare(
    title: str,
    servers: Mapping[str, Server],
    bodies: Sequence[str],
    connections: int,
    rounds: int,
    seconds: int = 1,
) -> None:
    """The servers take short turns, so that a slow minute hurts them alike."""
    runs = []
    with ExitStack() as stack:
        rigs = {}
        for name, server in servers.items():
            rigs[name] = rig = stack.enter_context(started(server, bodies))
            rig.pause()
            if name != EMPTY and rig.first_answer != rigs["sepnet"].first_answer:
                raise SystemExit(f"{name} gives another answer: {rig.first_answer}")
        for turn, callers, name in product(range(rounds), (connections, 1), rigs):
            rigs[name].resume()
            runs.append({"turn": turn, "callers": callers, "name": name})
            runs[-1] |= rigs[name].load(callers, seconds if callers > 1 else 1)
            rigs[name].pause()
            print(runs[-1], file=sys.stderr)
            if runs[-1]["refused"]:
                raise SystemExit(f"{name} refused requests")
    table = pd.DataFrame(runs).pivot(index=["callers", "turn"], columns="name")
    rates = table.loc[connections]["rate"]
    lone = table.loc[1]["median"]
    columns = ("Requests a second", "sepnet's over it", "p99, ms", "Lone, ms", "sepnet's over it")
    print_header(f"{title}, {connections} connections, {rounds} rounds", "Server", *columns)
    for name in servers:
        print_row(
            name,
            f"{rates[name].median():,.0f}",
            _with_quartiles(rates["sepnet"] / rates[name]),
            f"{table.loc[connections]['p99'][name].median():.1f}",
            f"{lone[name].median():.2f}",
            _with_quartiles(lone["sepnet"] / lone[name]),
        )


def _with_quartiles(ratios: pd.Series) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(*ratios.quantile([0.5, 0.25, 0.75]))


def beside_fronts(*, rounds: int = 3, seconds: int = 5) -> None:
    """One caller asks for a plot of a new front and for a new selection, in turn, without pause."""
    columns = (
        "Connections",
        "p99 alone, ms",
        "p99 beside them, ms",
        "Ratio",
        "Seconds for both, alone",
        "Beside",
    )
    print_header(f"Predictions beside fronts and selections, medians of {rounds} rounds", *columns)
    # A tally for drift, every few seconds, would raise the p99 of whichever turn it fell in.
    with started(sepnet_serve("--drift-rows", 0), adult_bodies()) as rig:
        alpha = rig.client.get("/models/adult").json()["phi"]["alpha"]
        unused = (alpha * (1 + number / 1e6) for number in count())

        def ask() -> float:
            start = time.perf_counter()
            rig.client.get("/front", params={"alpha": next(unused)}).raise_for_status()
            bounds = {"alpha": next(unused), "max": "parity_gap:0.05"}
            rig.client.get("/select", params=bounds).raise_for_status()
            return time.perf_counter() - start

        ask()  # which starts the worker process
        for connections in (CONNECTIONS, 1):
            runs = []
            for _ in range(rounds):
                unhindered = ask()
                alone = rig.load(connections, seconds)["p99"]
                with ThreadPoolExecutor(1) as pool:
                    beside = pool.submit(rig.load, connections, seconds)
                    hindered = ask()
                    while not beside.done():
                        ask()
                p99 = beside.result()["p99"]
                runs.append([alone, p99, p99 / alone, unhindered, hindered])
            print_row(str(connections), *(f"{each:.2f}" for each in np.median(runs, axis=0)))


def soak(*, seconds: int = 120, queue: int = 128) -> None:
    """Twice as many callers as the queue has places."""
    print_header("Overload", "After, seconds", "Answers a second", "Refused", "Memory, MB")
    with started(sepnet_serve("--max-queue", queue), adult_bodies()) as rig:
        for quarter in range(1, 5):
            run = rig.load(2 * queue, seconds // 4)
            cells = f"{run['rate']:,.0f}", f"{run['refused']:.0%}", f"{rig.megabytes():.1f}"
            print_row(str(quarter * (seconds // 4)), *cells)
