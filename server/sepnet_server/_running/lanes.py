"""Work that is too slow for the event loop, in queues of bounded length."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from sepnet_server._errors import OverloadedError
from sepnet_server._running.metrics import Metrics

Result = TypeVar("Result")

_MOST_JOBS = 64


class Lane:
    """One thread. Each kind of work has its own, so that no kind holds up another."""

    def __init__(self, name: str, max_queue: int, metrics: Metrics) -> None:
        self._name, self._depth = name, metrics.queue_depth(name)
        self._places = threading.Semaphore(min(max_queue, _MOST_JOBS))
        self._thread = ThreadPoolExecutor(1, name)

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        if not self._places.acquire(blocking=False):
            raise OverloadedError(f"The queue of {self._name} is full. Try again shortly.")
        self._depth.inc()
        future = self._thread.submit(job)
        future.add_done_callback(self._leave)
        return future

    async def run(self, job: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(job))

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _leave(self, _: object) -> None:
        self._depth.dec()
        self._places.release()
