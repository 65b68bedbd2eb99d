"""Many small requests, whatever their rays, prepared, run and written as one batch."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from sepnet._runtime import Batch, Call, Predictor, Result
from .._errors import overloaded
from .._observability import Metrics
from .messages import Job, NeedsIsolation, Reply
from .recorder import PredictionRecorder

MAX_BATCH_ROWS = 256
_ENOUGH_REQUESTS = 64  # a larger batch is no cheaper for each row
# A batch this quick runs on the event loop, because handing it to a thread would cost more.
_QUICK_SECONDS = 0.025
_QUICK_BYTES = 2**17


class Batcher:
    """One model's queue of small requests, which it runs in batches.

    It sets no timer: a batch is whatever arrived while the last one was being answered.
    """

    def __init__(
        self, predictor: Predictor, max_queue: int, metrics: Metrics, recorder: PredictionRecorder
    ) -> None:
        self._predictor = predictor
        self._max_queue = max_queue
        self._metrics = metrics
        self._recorder = recorder
        self._depth = metrics.queue_depth("predictions")
        self._queue: deque[Job] = deque()
        self._is_busy = False
        self._on_thread = 0
        self._reported = 0
        self._gathered = 0
        self._unseen: list[tuple[Sequence[Job], list[Result]]] = []
        self._last_seconds = math.inf
        self._last_rows = 1

    def submit(self, job: Job) -> None:
        if len(self._queue) >= self._max_queue:
            raise overloaded("The queue of predictions is full.")
        self._queue.append(job)
        if self._on_thread:
            self._report_depth()
        if not self._is_busy:
            self._is_busy = True
            asyncio.get_running_loop().call_soon(self._step)

    def _step(self) -> None:
        loop = asyncio.get_running_loop()
        if self._gathered < len(self._queue) < _ENOUGH_REQUESTS:  # more may have arrived
            self._gathered = len(self._queue)
            loop.call_soon(self._step)
            return
        self._gathered = 0
        jobs, rows = self._take()
        outcomes: Sequence[Reply] | None = None if jobs else []
        if jobs and self._is_quick(jobs, rows):
            with suppress(Exception):  # finding the request at fault is slow
                outcomes = self._predict(jobs)
        if outcomes is not None:
            self._deliver(jobs, outcomes)
            return
        self._on_thread = len(jobs)
        self._report_depth()
        running = loop.run_in_executor(None, self._bisect, jobs)
        running.add_done_callback(lambda done: self._deliver(jobs, done.result()))

    def _is_quick(self, jobs: Sequence[Job], rows: int) -> bool:
        """Whether a batch is quick enough to run on the event loop.

        Judged by the last batch. Fewer rows may take as long, since a run has a fixed cost.
        """
        return (
            self._last_seconds * max(1, rows / self._last_rows) < _QUICK_SECONDS
            and sum(job.body_bytes for job in jobs) <= _QUICK_BYTES
            and not self._predictor.runner.is_costly
        )

    def _take(self) -> tuple[list[Job], int]:
        """The next jobs whose callers are still waiting, and their rows."""
        jobs = []
        rows = 0
        while self._queue and rows + self._queue[0].rows <= MAX_BATCH_ROWS:
            job = self._queue.popleft()
            if not job.waiter.cancelled():
                jobs.append(job)
                rows += job.rows
        return jobs, rows

    def _deliver(self, jobs: Sequence[Job], outcomes: Sequence[Reply | Exception]) -> None:
        self._is_busy = bool(self._queue)
        if self._is_busy:
            asyncio.get_running_loop().call_soon(self._step)
        for job, outcome in zip(jobs, outcomes, strict=True):
            if job.waiter.cancelled():
                continue
            if isinstance(outcome, Exception):
                job.waiter.set_exception(outcome)
            else:
                job.waiter.set_result(outcome)
        self._on_thread = 0
        self._report_depth()
        self._count()

    def _bisect(self, jobs: Sequence[Job]) -> list[Reply | Exception]:
        """Each job's reply or error.

        A batch that fails is halved until only the requests that cause it fail.
        """
        try:
            return [*self._predict(jobs)]
        except Exception as fault:
            half = len(jobs) // 2
            return self._bisect(jobs[:half]) + self._bisect(jobs[half:]) if half else [fault]

    def _predict(self, jobs: Sequence[Job]) -> list[Reply]:
        start = time.perf_counter()
        predictor = self._predictor
        batches: list[Batch] = []
        for kind, alike in groupby((job.work for job in jobs), type):
            works: list[Any] = [*alike]
            batches += works if kind is Batch else [self._prepare(works)]
        results = predictor.run(*batches)
        replies = [
            job.writer.write(predictor, each) for job, each in zip(jobs, results, strict=True)
        ]
        self._unseen.append((jobs, results))
        self._last_seconds = time.perf_counter() - start
        self._last_rows = results[-1].rows.stop
        return replies

    def _report_depth(self) -> None:
        """Update the gauge of the queue's depth.

        That is needed only when a scrape could see it, and so never within a batch on the loop.
        """
        if change := len(self._queue) + self._on_thread - self._reported:
            self._depth.inc(change)
            self._reported += change

    def _count(self) -> None:
        """Record the batches that have run, after their answers have left, so no caller waits."""
        parts = self._unseen
        self._unseen = []
        if parts:
            rows = sum(results[-1].rows.stop for _, results in parts)
            self._metrics.batch_rows(self._predictor.name).observe(rows)
        for part in parts:
            self._recorder.saw_batch(*part)

    def _prepare(self, calls: Sequence[Call]) -> Batch:
        encoder = self._predictor.encoder
        if encoder.is_costly and not all(encoder.is_light(call.records) for call in calls):
            raise NeedsIsolation
        return self._predictor.prepare(*calls)
