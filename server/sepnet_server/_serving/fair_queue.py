"""Jobs that wait for a model, in an order that gives each caller an equal share of the work."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter

from sepnet._runtime import Batch, Call, PreparedCall, Result
from .control import LivePolicy
from .exchange import Exchange
from .messages import Parsed
from .queries import PredictQuery


@dataclass(slots=True)
class Job:
    """One request in a batcher's queue."""

    exchange: Exchange
    parsed: Parsed
    asked: PredictQuery
    call: Call | Batch
    """A `Batch`, if its records have been encoded."""
    rows: int
    work: float
    """What is still to do, in the units of `Runner.work`."""
    latency: float | None = None
    """The seconds within which it is answered, or else refused."""
    paced: Mapping[str, LivePolicy] | None = None
    """The paced policies that it spends for, by name."""
    done: int = 0
    """How many of its rows have been taken to run."""
    results: tuple[Result, ...] = ()
    prepared: PreparedCall | None = None
    """Its whole call, once it has run."""


@dataclass(slots=True, eq=False)
class _Caller:
    jobs: deque[Job] = field(default_factory=deque)
    work: float = 0
    served: float = 0


class FairQueue:
    """Start-time fair queueing (Goyal et al.): the caller who has had the least work goes next.

    A caller is a key. Time without jobs earns it no credit.
    """

    def __init__(self) -> None:
        self._callers: dict[str | None, _Caller] = {}
        self._active: list[_Caller] = []
        self._clock = 0.0
        self.length = 0
        self.rows = 0
        self.work = 0.0

    def length_for(self, key: str | None) -> int:
        caller = self._callers.get(key)
        return len(caller.jobs) if caller else 0

    def work_before(self, key: str | None, work: float) -> float:
        """How much of what waits would be done before a new job of this much work is."""
        own = self._callers.get(key)
        most = work + (own.work if own else 0)
        total = 0.0
        for each in self._active:
            total += each.work if each.work < most else most
        return total

    def push(self, job: Job) -> None:
        key = job.exchange.caller.name
        caller = self._callers.get(key) or self._callers.setdefault(key, _Caller())
        if not caller.jobs:
            caller.served = max(caller.served, self._clock)
            caller.work = 0
            self._active.append(caller)
        caller.jobs.append(job)
        caller.work += job.work
        self.length += 1
        self.rows += job.rows
        self.work += job.work

    def take_all(self) -> list[Job]:
        """Every job, for when all fit in one turn and their order does not matter."""
        jobs: list[Job] = []
        for caller in self._active:
            jobs += caller.jobs
            caller.jobs.clear()
            caller.served += caller.work
        self._active.clear()
        self.length = self.rows = 0
        self.work = 0.0
        return jobs

    def first(self) -> Job:
        if len(self._active) > 1:
            self._active.sort(key=attrgetter("served"))
        return self._active[0].jobs[0]

    def take(self, rows: int, *, is_dropped: bool = False) -> float:
        """Take some rows of the `first` job, and return their work. It leaves with its last row."""
        caller = self._active[0]
        job = caller.jobs[0]
        work = job.work * rows / (job.rows - job.done)
        job.work -= work
        job.done += rows
        caller.work -= work
        self.rows -= rows
        self.work -= work
        self._clock = caller.served
        if not is_dropped:
            caller.served += work
        if job.done == job.rows:
            caller.jobs.popleft()
            self.length -= 1
            if not caller.jobs:
                del self._active[0]
        return work
