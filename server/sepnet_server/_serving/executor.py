"""Work for child processes, at which models and callers take turns."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import Any, NamedTuple, TypeVar

from .._errors import overloaded
from .._observability import Metrics
from .worker import WorkerProcess, worker_process

Value = TypeVar("Value")
Owner = tuple[str, str | None]
"""A model's name, and a key's."""

_MAX_JOBS = 64
_LAST_JOBS_WEIGHT = 0.3


class _Task(NamedTuple):
    owner: Owner
    job: Callable[[WorkerProcess], Any]
    future: Future[Any]


class FairExecutor:
    """A bounded queue for each owner. Whoever was served longest ago goes next.

    A model has at most one of the processes, so that with two it can hold up no other model.
    """

    def __init__(self, name: str, max_queue: int, metrics: Metrics, processes: int = 1) -> None:
        self._name = name
        self._max_jobs = min(max_queue, _MAX_JOBS)
        self._depth = metrics.queue_depth(name)
        self._processes = [worker_process(f"{name} {number}") for number in range(processes)]
        self._threads = ThreadPoolExecutor(processes, name)
        self._lock = threading.RLock()
        self._waiting: list[_Task] = []
        self._running: dict[str, WorkerProcess] = {}
        self._jobs: Counter[Owner] = Counter()
        self._turns: dict[Owner, int] = {}
        self._next_turn = count(1).__next__
        self._seconds: dict[str, float] = {}

    def wait(self, owner: Owner) -> float:
        """About how many seconds the owner's jobs will still take."""
        return self._jobs[owner] * self._seconds.get(owner[0], 0)

    def submit(self, owner: Owner, job: Callable[[WorkerProcess], Value]) -> Future[Value]:
        task = _Task(owner, job, Future())
        with self._lock:
            if self._jobs[owner] >= self._max_jobs:
                raise overloaded(f"The queue of {self._name} is full.")
            self._jobs[owner] += 1
            self._depth.inc()
            self._waiting.append(task)
            task.future.add_done_callback(lambda _: self._leave(task))
            self._start_next()
        return task.future

    def run(self, owner: Owner, job: Callable[[WorkerProcess], Value]) -> asyncio.Future[Value]:
        """`submit`, for the event loop. Cancelling drops a job that has not begun."""
        return asyncio.wrap_future(self.submit(owner, job))

    def warm(self) -> None:
        self._processes[0].warm()

    def close(self) -> None:
        with self._lock:
            for task in [*self._waiting]:
                task.future.cancel()
        self._threads.shutdown(wait=False)
        for each in self._processes:
            each.stop()

    def _start_next(self) -> None:
        free = [each for each in self._processes if each not in self._running.values()]
        ready = [each for each in self._waiting if each.owner[0] not in self._running]
        if free and ready:
            task = min(ready, key=lambda each: self._turns.get(each.owner, 0))
            self._waiting.remove(task)
            self._turns[task.owner] = self._next_turn()
            self._running[task.owner[0]] = free[0]
            self._threads.submit(self._run, task, free[0])

    def _run(self, task: _Task, process: WorkerProcess) -> None:
        model, start = task.owner[0], time.perf_counter()
        if task.future.set_running_or_notify_cancel():
            try:
                task.future.set_result(task.job(process))
            except Exception as fault:
                task.future.set_exception(fault)
            before = self._seconds.get(model, 0)
            seconds = time.perf_counter() - start
            self._seconds[model] = before + _LAST_JOBS_WEIGHT * (seconds - before)
        with self._lock:
            del self._running[model]
            self._start_next()

    def _leave(self, task: _Task) -> None:
        with self._lock:
            self._waiting = [each for each in self._waiting if each is not task]
            self._jobs[task.owner] -= 1
            self._depth.dec()
