"""Load that does not wait for answers: each request leaves at its time, on a free connection."""

import asyncio
import gc
import json
import time
from collections.abc import Sequence
from typing import NamedTuple

import httptools
import numpy as np
import pandas as pd
import uvloop

_MAX_CONNECTIONS = 900
_WARM_CONNECTIONS = 200
_GRACE_SECONDS = 3


class Stream(NamedTuple):
    """Requests to one route, which take the records in turn."""

    path: str
    records: Sequence[object]
    times: np.ndarray


def poisson_times(rates: Sequence[float], phase_seconds: float, seed: int = 0) -> np.ndarray:
    """Arrivals at each of the rates in turn."""
    rng = np.random.default_rng(seed)
    phases = (at + rng.random(rng.poisson(rate * phase_seconds)) for at, rate in enumerate(rates))
    return np.sort(np.hstack([*phases])) * phase_seconds


def send(port: int, *streams: Stream) -> pd.DataFrame:
    """A row for each request. Its `seconds` count from when it was due; its `status` may be 0."""
    frames = [
        pd.DataFrame({"stream": number, "due": each.times}).assign(
            record=np.arange(len(each.times)) % len(each.records)
        )
        for number, each in enumerate(streams)
    ]
    plan = pd.concat(frames).sort_values("due", ignore_index=True)
    texts = [[_request(each.path, record) for record in each.records] for each in streams]
    requests = [texts[s][r] for s, r in zip(plan.stream, plan.record, strict=True)]
    gc.disable()
    try:
        outcomes = uvloop.run(_send(port, plan.due.tolist(), requests))
    finally:
        gc.enable()
    return plan.join(pd.DataFrame(outcomes, columns=["status", "seconds", "body"]))


def _request(path: str, record: object) -> bytes:
    body = json.dumps(record).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: sepnet\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


class _Connection(asyncio.Protocol):
    def __init__(self, free: list["_Connection"], outcomes: list[tuple]) -> None:
        self._free, self._outcomes = free, outcomes
        self._parser = httptools.HttpResponseParser(self)
        self.data_received = self._parser.feed_data

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport
        self._free.append(self)

    def connection_lost(self, exc: Exception | None) -> None:
        if self in self._free:
            self._free.remove(self)

    def ask(self, number: int, due: float, request: bytes) -> None:
        self._number, self._due, self._body = number, due, b""
        self.transport.write(request)

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        seconds = time.perf_counter() - self._due
        self._outcomes[self._number] = self._parser.get_status_code(), seconds, self._body
        self._free.append(self)


async def _send(port: int, times: Sequence[float], requests: Sequence[bytes]) -> list[tuple]:
    loop = asyncio.get_running_loop()
    outcomes = [(0, np.inf, b"")] * len(times)
    free: list[_Connection] = []
    opened = []

    async def connect() -> None:
        made = await loop.create_connection(lambda: _Connection(free, outcomes), "127.0.0.1", port)
        opened.append(made[0])

    for _ in range(_WARM_CONNECTIONS):
        await connect()
    start = time.perf_counter()
    for number, (due, request) in enumerate(zip(times, requests, strict=True)):
        while time.perf_counter() < start + due:
            await asyncio.sleep(0)  # a timer would be up to a millisecond late
        if not free and sum(not each.is_closing() for each in opened) < _MAX_CONNECTIONS:
            await connect()
        if free:
            free.pop().ask(number, start + due, request)
    deadline = time.perf_counter() + _GRACE_SECONDS
    while time.perf_counter() < deadline and not all(each[0] for each in outcomes):
        await asyncio.sleep(0.05)
    for each in opened:
        each.close()
    return outcomes
