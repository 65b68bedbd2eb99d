"""A queue of requests to one model, which runs small ones together and large ones in parts."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple, cast

from sepnet._arrays import take_rows
from sepnet._evidence import with_reasons
from sepnet._runtime import Batch, Predictor, Result
from .._errors import overloaded
from .._observability import Metrics
from .._priority import give_way, processor
from .._settings import Settings
from .admission import Speed, check_in_time, check_wait, too_late
from .fair_queue import FairQueue, Job
from .messages import Reply
from .recorder import PredictionRecorder

MAX_BATCH_ROWS = 256
_ENOUGH_REQUESTS = 64  # a larger batch is no cheaper for each row
_BATCHES_IN_LATENCY = 6
# A batch this quick runs on the event loop, because handing it to a thread would cost more.
_QUICK_SECONDS = 0.025
_QUICK_BYTES = 2**17
_ROWS_BESIDE_OTHERS = 16  # beyond which a batch takes no priority over other models' turns

Outcome = Reply | Exception | None
"""None for a job that has rows left."""


class _Turn(NamedTuple):
    """What runs at once: several whole jobs, or some rows of one."""

    jobs: list[Job]
    rows: int
    work: float
    part: slice | None = None


class Batcher:
    """It sets no timer: a batch is whatever arrived while the last one was being answered.

    Each has a thread of its own, so the system shares the processor out among models.
    """

    def __init__(
        self,
        name: str,
        predictor: Predictor,
        speed: Speed,
        settings: Settings,
        metrics: Metrics,
        recorder: PredictionRecorder,
        explain_fault: Callable[[Exception], Exception],
    ) -> None:
        self.speed = speed
        self.queue = FairQueue()
        self.is_busy = False
        self._name = name
        self._merges = name == "predictions"
        self._most_rows = MAX_BATCH_ROWS if self._merges else predictor.piece_rows
        self._is_light = self._merges and not predictor.runner.is_costly
        self._is_plain = True
        """Whether no job in the queue has a deadline, or has run in part."""
        self._predictor = predictor
        self._max_queue = settings.max_queue
        self._max_wait = settings.max_wait_seconds
        self._recorder = recorder
        self._explain_fault = explain_fault
        self._depth = metrics.queue_depth(name)
        self._processor = processor()
        # A thread cannot take back a priority that it has given up.
        self._usual_thread = ThreadPoolExecutor(1, name)
        self._yielding_thread = ThreadPoolExecutor(1, name, give_way)
        self._running: _Turn | None = None
        """The turn that is on the thread."""
        self._due = 0.0
        self._reported = self._gathered = 0
        self._last_seconds = math.inf
        self._last_rows = 1

    @property
    def rows(self) -> int:
        """The rows that wait or run."""
        return self.queue.rows + (self._running.rows if self._running else 0)

    def wait(self, key: str | None, work: float) -> float:
        """The seconds until a new job would start. An overdue turn may take as long again."""
        waiting = self.queue.work_before(key, work) * self.speed.seconds
        return waiting + abs(self._due - time.perf_counter()) if self._running else waiting

    def submit(self, job: Job) -> None:
        """Queue the job, or refuse it at once. An idle batcher loses nothing by taking any."""
        exchange, queue = job.exchange, self.queue
        if not self.is_busy:
            job.latency = None
            self.is_busy = True
            asyncio.get_running_loop().call_soon(self._step)
        elif (
            queue.length >= self._max_queue
            and queue.length_for(exchange.caller.name) >= self._max_queue
        ):
            raise overloaded(f"The queue of {self._name} is full.")
        elif job.latency or self._running or queue.work * self.speed.seconds > self._max_wait:
            wait, own = self.wait(exchange.caller.name, job.work), job.work * self.speed.seconds
            if job.latency:
                check_in_time(time.perf_counter() - exchange.start + wait + own, job.latency)
            else:
                check_wait(wait, own, self._max_wait)
        queue.push(job)
        if job.latency:
            self._is_plain = False
        if self._running:
            self._report_depth()

    def _step(self) -> None:
        loop = asyncio.get_running_loop()
        if self._gathered < self.queue.length < _ENOUGH_REQUESTS and self._is_light:
            self._gathered = self.queue.length  # more may have arrived
            loop.call_soon(self._step)
            return
        self._gathered = 0
        start = time.perf_counter()
        turn = self._next_turn(start)
        outcomes: Sequence[Outcome] | None = None if turn.jobs else []
        if turn.jobs and self._is_quick(turn):
            self._processor.need_loop()
            with suppress(Exception):  # finding the request at fault is slow
                outcomes = self._predict(turn.jobs, turn.part)
        if outcomes is not None:
            self._deliver(turn, outcomes, start)
            return
        self._running = turn
        self._due = start + turn.work * self.speed.seconds
        self._report_depth()
        thread = self._yielding_thread if self._processor.start_turn() else self._usual_thread
        running = loop.run_in_executor(thread, self._bisect, turn.jobs, turn.part)
        running.add_done_callback(lambda done: self._deliver(turn, done.result(), start))

    def _is_quick(self, turn: _Turn) -> bool:
        """Whether a turn is quick enough to run on the event loop.

        Judged by the last one. Fewer rows may take as long, since a run has a fixed cost.
        """
        return (
            self._is_light
            and not (self._processor.turns_on_threads and turn.rows > _ROWS_BESIDE_OTHERS)
            and self._last_seconds * max(1, turn.rows / self._last_rows) < _QUICK_SECONDS
            and sum([len(job.exchange.content) for job in turn.jobs]) <= _QUICK_BYTES
        )

    def _next_turn(self, now: float) -> _Turn:
        """The next jobs in the queue's order. Those that nobody waits for any more are dropped."""
        queue, speed = self.queue, self.speed.seconds
        most_rows = self._most_rows
        most_work = self.speed.turn_seconds / speed
        rows, work = queue.rows, queue.work
        if self._merges and self._is_plain and rows <= most_rows and work <= most_work:
            return _Turn([job for job in queue.take_all() if not job.exchange.status], rows, work)
        jobs: list[Job] = []
        rows, work = 0, 0.0
        while queue.length:
            job = queue.first()
            left = job.rows - job.done
            if job.latency:
                most_work = min(most_work, job.latency / _BATCHES_IN_LATENCY / speed)
                if not job.done and now + job.work * speed > job.exchange.start + job.latency:
                    job.exchange.refuse(too_late(job.latency))
            if job.exchange.status:
                queue.take(left, is_dropped=True)
                continue
            is_whole = not job.done and rows + left <= most_rows and work + job.work <= most_work
            if jobs and not (is_whole and self._merges):
                break
            if not is_whole and isinstance(job.call, Batch):
                rows = max(1, min(left, most_rows, int(left * most_work / job.work)))
                self._is_plain = False
                part = slice(job.done, job.done + rows)
                return _Turn([job], rows, queue.take(rows), part)
            jobs.append(job)
            rows += left
            work += queue.take(left)
        return _Turn(jobs, rows, work)

    def _deliver(self, turn: _Turn, outcomes: Sequence[Outcome], start: float) -> None:
        """Answer the callers, and only then record, so that none waits for that."""
        if self._running:
            self._running = None
            self._processor.turns_on_threads -= 1
        self.is_busy = bool(self.queue.length)
        if self.is_busy:
            asyncio.get_running_loop().call_soon(self._step)
        else:
            self._is_plain = True
        seconds = time.perf_counter() - start
        answered = []
        for job, outcome in zip(turn.jobs, outcomes, strict=True):
            if isinstance(outcome, Exception):
                job.exchange.refuse(outcome)
                seconds = 0
            elif outcome and job.exchange.answer(outcome):
                answered.append(job)
        if turn.jobs and seconds:
            self.speed.learn(turn.work, turn.rows, seconds)
        self._report_depth()
        if answered:
            self._recorder.record(answered, turn.rows if self._merges else None)

    def _bisect(self, jobs: Sequence[Job], part: slice | None) -> list[Outcome]:
        """Each job's outcome. A batch that fails is halved until only those at fault fail."""
        try:
            return self._predict(jobs, part)
        except Exception as fault:
            if half := len(jobs) // 2:
                return self._bisect(jobs[:half], None) + self._bisect(jobs[half:], None)
            return [self._explain_fault(fault)]

    def _predict(self, jobs: Sequence[Job], part: slice | None) -> list[Outcome]:
        start = time.perf_counter()
        predictor = self._predictor
        results = [self._run_part(jobs[0], part)] if part else self._run_together(jobs)
        outcomes: list[Outcome] = []
        for job, result in zip(jobs, results, strict=True):
            if most := job.asked.reasons:
                records: Any = job.parsed.records
                own = records[part] if part else records
                next(with_reasons(predictor, result.call, own, most, [result.outputs]))
            if part:
                job.results += (result,)
                if part.stop < job.rows:
                    return [None]
                job.prepared = call = cast(Batch, job.call).calls[0]
            else:
                job.results = (result,)
                job.prepared = call = result.call
            outcomes.append(job.parsed.writer.write(predictor, call, job.results))
        self._last_seconds = time.perf_counter() - start
        self._last_rows = results[-1].rows.stop
        return outcomes

    def _run_together(self, jobs: Sequence[Job]) -> list[Result]:
        batches: list[Batch] = []
        for kind, alike in groupby([job.call for job in jobs], type):
            calls: list[Any] = [*alike]
            batches += calls if kind is Batch else [self._predictor.prepare(*calls)]
        return self._predictor.run(*batches)

    def _run_part(self, job: Job, rows: slice) -> Result:
        assert isinstance(job.call, Batch)
        tensors, (call,) = job.call
        part = Batch(take_rows(tensors, rows), [call.part(rows)])
        return self._predictor.run(part, first_row=rows.start)[0]

    def _report_depth(self) -> None:
        """Update the gauge of the queue's depth.

        That is needed only when a scrape could see it, and so never within a turn on the loop.
        """
        running = self._running.jobs if self._running else []
        has_left = sum(job.done in (0, job.rows) for job in running)
        if change := self.queue.length + has_left - self._reported:
            self._depth.inc(change)
            self._reported += change
