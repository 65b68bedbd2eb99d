"""Child processes, for the work that could exhaust, crash or stall the server itself.

A body that expands beyond all bounds, or that crashes a decoder, costs one such process and that
one request. A front that is computed in one shares no interpreter lock with the predictions.
"""

import logging.config
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import cache
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize
from typing import Any, Generic, NamedTuple, TypeVar

import psutil

from sepnet import SepnetError
from sepnet._errors import InputError, TooLargeError
from .._errors import HttpError
from .._observability import LOG_CONFIG, logger
from .._settings import Settings

State = TypeVar("State")
Value = TypeVar("Value")

_POLL_SECONDS = 0.005
_TURN_SECONDS = 0.0005
_EXIT_SECONDS = 1
_CRASHES = {
    -each
    for each in signal.Signals
    if each.name in ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE")
}


class CachedState(NamedTuple, Generic[State]):
    """What a process makes once and keeps for later jobs, such as a loaded model."""

    name: str
    version: str
    make: Callable[[], State]


class WorkerProcess:
    """A child process, and the pipe to it.

    It starts with its first job, and again after it has died. It does one job at a time.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: BaseProcess | None = None
        Finalize(None, self.stop, exitpriority=0)  # before multiprocessing waits for its children

    def run(
        self,
        cached: CachedState[State],
        parse: Callable[[State], Any] | None,
        finish: Callable[[State, Any], Value] | None,
        settings: Settings,
    ) -> Value:
        """`finish(state, parse(state))`, in which `parse` is held to the limits on parsing."""
        with self._lock:
            self._start()
            try:
                self._load(cached)
                parsed = self._ask(("parse", cached.name, parse, finish is None), settings)
                value: Value = self._ask(("finish", cached.name, finish)) if finish else parsed
                return value
            except (EOFError, OSError):
                self.stop()
                raise HttpError("A worker process died. Try again.", 503, "worker_died") from None
            finally:
                if self._kept_bytes > settings.max_parse_bytes / 4:  # which is seldom given back
                    self.stop()

    def warm(self) -> None:
        """Start it ahead of its first job."""
        with self._lock:
            self._start()

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.join()

    def _start(self) -> None:
        if self._process and self._process.is_alive():
            return
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=[theirs], daemon=True)
        with _stop_signals_blocked():
            self._process.start()
        theirs.close()
        self._usage = psutil.Process(self._process.pid)
        self._versions: dict[str, str] = {}
        self._idle_bytes = self._kept_bytes = 0

    def _load(self, cached: CachedState[Any]) -> None:
        if self._versions.pop(cached.name, None) != cached.version:
            self._ask(("load", cached.name, cached.make))
        self._versions[cached.name] = cached.version

    def _ask(self, message: tuple[Any, ...], limits: Settings | None = None) -> Any:
        outcome = self._watched(message, limits) if limits else self._exchange(message)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _exchange(self, message: tuple[Any, ...]) -> Any:
        self._pipe.send(message)
        return self._pipe.recv()

    def _watched(self, message: tuple[Any, ...], limits: Settings) -> Any:
        """Exchange a message, and stop the child if it passes a limit.

        Resident memory is watched from outside, since a cap on addresses suits no GPU.
        """
        try:
            # What was kept included the last answer, which is freed since. It must not add up.
            idle_bytes = max(self._idle_bytes, self._usage.memory_info().rss - self._kept_bytes)
            self._idle_bytes = idle_bytes
            deadline = sum(self._usage.cpu_times()[:2]) + limits.parse_seconds
            self._pipe.send(message)
            is_done = False
            while not is_done:
                is_done = self._pipe.poll(_POLL_SECONDS)
                self._kept_bytes = self._usage.memory_info().rss - idle_bytes
                if self._kept_bytes > limits.max_parse_bytes:
                    raise _too_costly(f"{limits.max_parse_bytes / 2**20:.0f} MiB of memory")
                if sum(self._usage.cpu_times()[:2]) > deadline:
                    raise _too_costly(f"{limits.parse_seconds:g} seconds")
            return self._pipe.recv()
        except TooLargeError:
            self.stop()
            raise
        except (EOFError, OSError, psutil.Error):
            assert self._process is not None
            self._process.join(_EXIT_SECONDS)
            if self._process.exitcode not in _CRASHES:
                raise EOFError from None  # it was killed from outside
            cause = "The body crashed its parser: it is damaged, or expands too far."
            raise InputError(cause, code="invalid_body") from None


@cache
def worker_process(purpose: str) -> WorkerProcess:
    return WorkerProcess()


@contextmanager
def _stop_signals_blocked() -> Iterator[None]:
    """Block the signals to stop while a child starts.

    A terminal and systemd signal the children too, which must finish the requests in progress.
    A child inherits the block, so it is safe from its first instruction.
    """
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # whose start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _too_costly(limit: str) -> TooLargeError:
    return TooLargeError(f"Parsing the body takes more than {limit}. Send less at once.")


def _work(pipe: Connection) -> None:
    """The child's whole life. It ends when the server does, however that ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows cannot block it
    logging.config.dictConfig(LOG_CONFIG)
    if os.name == "posix":
        signal.signal(signal.SIGALRM, lambda *_: os.sched_yield())
        signal.siginterrupt(signal.SIGALRM, False)
    threading.Thread(target=_exit_with_server, daemon=True).start()
    child = _Child()
    with suppress(EOFError, OSError):
        while True:
            message = pipe.recv()
            _give_way(_TURN_SECONDS)
            outcome = child.dispatch(*message)
            _give_way(0)
            pipe.send(outcome)
            del message, outcome


def _give_way(every: float) -> None:
    """Yield the core this often, or never. A prediction would else wait out a whole time slice.

    A low priority is no substitute: the slices are as long, and a busy server starves the work.
    """
    if os.name == "posix":
        signal.setitimer(signal.ITIMER_REAL, every, every)


def _exit_with_server() -> None:
    """End the child when the server ends.

    A job in progress does not see the pipe close, and nothing would hold it to its limits.
    """
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(0)


class _Child:
    def __init__(self) -> None:
        self._states: dict[str, Any] = {}
        self._parsed: Any = None

    def dispatch(self, step: str, *arguments: Any) -> Any:
        try:
            return getattr(self, step)(*arguments)
        except SepnetError as refusal:
            return copy(refusal)
        except MemoryError:
            return _too_costly("the memory that there is")
        except Exception:
            logger.exception("Fault in a worker process")
            return RuntimeError("A worker process has a fault.")

    def load(self, name: str, make: Callable[[], Any]) -> None:
        self._states.pop(name, None)  # so that two versions are never held at once
        self._states[name] = make()

    def parse(self, name: str, parse: Callable[[Any], Any] | None, is_last: bool) -> Any:
        parsed = parse(self._states[name]) if parse else None
        self._parsed = None if is_last else parsed
        return parsed if is_last else None

    def finish(self, name: str, finish: Callable[[Any, Any], Any]) -> Any:
        parsed = self._parsed
        self._parsed = None
        return finish(self._states[name], parsed)
