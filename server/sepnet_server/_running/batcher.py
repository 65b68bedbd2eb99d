"""Many small requests, whatever their rays, as one call of the model."""

import asyncio
import time
from collections import deque
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sepnet._arrays import row_count
from sepnet._runtime.engine import Engine, Request
from sepnet_server._errors import OverloadedError
from sepnet_server._running.metrics import Metrics

Rows = list[dict[str, Any]]

MOST_ROWS = 256
_ENOUGH_REQUESTS = 64  # a larger batch is no cheaper for each row
# A call this quick runs on the event loop, because handing it to a thread would cost more.
_QUICK_SECONDS = 0.01


class _Job(NamedTuple):
    request: Request
    rows: int
    result: asyncio.Future[Rows]


class Batcher:
    """It sets no timer: a batch is whatever arrived while the last one was being answered."""

    def __init__(self, engine: Engine, max_queue: int, metrics: Metrics) -> None:
        self._engine, self._max_queue = engine, max_queue
        self._sizes = metrics.batch_rows(engine.name)
        self._depth = metrics.queue_depth("predictions")
        self._queue: deque[_Job] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._quick = False

    def submit(self, request: Request) -> asyncio.Future[Rows]:
        if len(self._queue) >= self._max_queue:
            raise OverloadedError("The queue of predictions is full. Try again shortly.")
        loop = asyncio.get_running_loop()
        job = _Job(request, row_count(request.encoded.tensors), loop.create_future())
        self._queue.append(job)
        self._depth.inc()
        if self._worker is None or self._worker.done():
            self._worker = loop.create_task(self._work())
        return job.result

    async def _work(self) -> None:
        while self._queue:
            await self._gather()
            batch = self._next_batch()
            results = self._run(batch) if self._quick else await asyncio.to_thread(self._run, batch)
            self._depth.dec(len(batch))
            for job, result in zip(batch, results, strict=True):
                if job.result.cancelled():
                    continue
                if isinstance(result, Exception):
                    job.result.set_exception(result)
                else:
                    job.result.set_result(result)

    async def _gather(self) -> None:
        """Let the last answers go out, and the requests that have already arrived be read."""
        seen = 0
        while seen < len(self._queue):
            seen = len(self._queue)
            await asyncio.sleep(0)
            if seen >= _ENOUGH_REQUESTS:
                return

    def _next_batch(self) -> list[_Job]:
        batch = [self._queue.popleft()]
        rows = batch[0].rows
        while self._queue and (rows := rows + self._queue[0].rows) <= MOST_ROWS:
            batch.append(self._queue.popleft())
        return batch

    def _run(self, batch: list[_Job]) -> list[Rows | Exception]:
        start = time.perf_counter()
        try:
            return [*self._predict(batch)]
        except Exception as fault:  # only the request that causes it may fail
            return [fault] if len(batch) == 1 else [self._run([job])[0] for job in batch]
        finally:
            self._quick = time.perf_counter() - start < _QUICK_SECONDS

    def _predict(self, batch: list[_Job]) -> list[Rows]:
        rays: list[Any] = []
        phis, ends = [], [0]
        for request, rows, _ in batch:
            rays += request.rays if request.has_row_rays else [request.rays] * rows
            phis += [request.phi] * rows
            ends.append(len(rays))
        features = {
            name: np.concatenate([job.request.encoded.tensors[name] for job in batch])
            for name in batch[0].request.encoded.tensors
        }
        self._sizes.observe(len(rays))
        outputs = self._engine.network.run(features, np.array(rays), np.array(phis))
        predictions = self._engine.present(outputs)
        return [predictions[start:end] for start, end in pairwise(ends)]
