"""A text model behind a bounded queue: python -m benchmarks.live.peer FOLDER PRECISION MS PORT.

It batches what waits, drops what is already late, and sizes its queue by its own speed. It runs
the model and answers nothing, since the benchmark credits it with the full model's label.
"""

import asyncio
import sys
import time
from collections import deque
from pathlib import Path
from typing import Any

import orjson
import uvicorn

from benchmarks.compute.peers import text_runner

_QUEUE_SHARE = 0.6  # of the latency
_BATCH_SHARE = 0.2
_PADDED_TOGETHER = 4
_WEIGHT = 0.02  # of one row, in the mean time that a row takes


class Peer:
    def __init__(self, folder: Path, precision: str, latency: float) -> None:
        self._run = text_runner(folder, precision)
        self._latency = latency
        self._row_seconds = 0.01
        self._queue: deque[tuple[float, Any, asyncio.Future[int]]] = deque()
        self._working: asyncio.Task[None] | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        record = orjson.loads((await receive())["body"])
        status = 429
        if len(self._queue) * self._row_seconds < _QUEUE_SHARE * self._latency:
            answer = asyncio.get_running_loop().create_future()
            self._queue.append((time.perf_counter(), record, answer))
            if not self._working or self._working.done():
                self._working = asyncio.create_task(self._work())
            status = await answer
        headers = [(b"content-length", b"2")]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": b"{}"})

    async def _work(self) -> None:
        while self._queue:
            start = time.perf_counter()
            size = max(1, int(_BATCH_SHARE * self._latency / self._row_seconds))
            batch = []
            while self._queue and len(batch) < size:
                arrival, record, answer = self._queue.popleft()
                if start - arrival + self._row_seconds < self._latency:
                    batch.append((record, answer))
                else:
                    answer.set_result(429)
            if batch:
                await asyncio.to_thread(self._run, _PADDED_TOGETHER, [each for each, _ in batch])
                seconds = (time.perf_counter() - start) / len(batch)
                self._row_seconds += min(1, _WEIGHT * len(batch)) * (seconds - self._row_seconds)
            for _, answer in batch:
                answer.set_result(200)


if __name__ == "__main__":
    folder, precision, milliseconds, port = sys.argv[1:]
    app = Peer(Path(folder), precision, float(milliseconds) / 1e3)
    uvicorn.run(app, port=int(port), lifespan="off", access_log=False, proxy_headers=False)
