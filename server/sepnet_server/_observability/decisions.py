"""The files of the decision log. A thread writes them, so no prediction waits for the disk."""

import logging
import os
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from sepnet._errors import InputError
from .logs import log
from .metrics import Metrics

_MAX_WAITING_BYTES = 128 * 2**20
_CLOSING_SECONDS = 5


class DecisionLog:
    """A queue of lines, and the thread that appends them to a file for each model."""

    def __init__(self, folder: Path, max_bytes: int, metrics: Metrics) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
        except OSError as fault:
            raise InputError(f"Cannot write decisions in {folder}: {fault.strerror}.") from None
        self._new_file = partial(_File, folder)
        self._max_bytes = max_bytes
        self._metrics = metrics
        self._files: dict[str, _File] = {}
        self._queue: queue.SimpleQueue[tuple[str, bytes, int] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._waiting_bytes = 0
        self._is_failing = False
        self._maker = ThreadPoolExecutor(1, "lines")
        self._thread = threading.Thread(target=self._work, name="decisions", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def write(self, model: str, lines: Sequence[bytes]) -> None:
        content = b"".join(lines)
        with self._lock:
            has_room = self._waiting_bytes < _MAX_WAITING_BYTES
            self._waiting_bytes += len(content) * has_room
        if has_room:
            self._queue.put((model, content, len(lines)))
        else:
            self.lose(model, len(lines), "the disk is too slow")

    def write_later(self, model: str, lines: Callable[[], Sequence[bytes]]) -> None:
        """`write`, for so many lines that they are made on a thread too."""
        self._maker.submit(lambda: self.write(model, lines()))

    def lose(self, model: str, decisions: int, cause: str) -> None:
        """Count decisions that were not written. The first loss of a spell is logged too."""
        self._metrics.decisions(model, "lost").inc(decisions)
        if not self._is_failing:
            self._is_failing = True
            log(logging.ERROR, "Decisions are being lost", model=model, cause=cause)

    def close(self) -> None:
        self._maker.shutdown()
        self._queue.put(None)
        self._thread.join(_CLOSING_SECONDS)

    def _work(self) -> None:
        for model, content, decisions in iter(self._queue.get, None):
            try:
                self._append(model, content)
            except OSError as fault:
                self.lose(model, decisions, str(fault.strerror))
            else:
                self._metrics.decisions(model, "written").inc(decisions)
                if self._is_failing:
                    self._is_failing = False
                    log(logging.INFO, "Decisions are written again", model=model)
            with self._lock:
                self._waiting_bytes -= len(content)
        for each in self._files.values():
            each.close()

    def _append(self, model: str, content: bytes) -> None:
        if model in self._files and self._files[model].is_finished(self._max_bytes):
            self._files.pop(model).close()
        if model not in self._files:
            self._files[model] = self._new_file(model)
        self._files[model].append(content)


class _File:
    """A file of whole lines that one process owns, so that no two writers' lines mix."""

    def __init__(self, folder: Path, model: str) -> None:
        now = datetime.now(UTC)
        self._day = now.date()
        self._size = 0
        self._path = folder / f"{model}.{now:%Y%m%dT%H%M%S%f}Z.{os.getpid()}.jsonl"
        self._stream = open(self._path, "xb", buffering=0, opener=partial(os.open, mode=0o600))  # noqa: SIM115

    def is_finished(self, max_bytes: int) -> bool:
        """Whether it is full or old, or was moved or deleted, so that its lines would go unseen."""
        is_old = datetime.now(UTC).date() != self._day
        return self._size >= max_bytes or is_old or not self._path.exists()

    def append(self, content: bytes) -> None:
        rest = memoryview(content)
        try:
            while rest:
                rest = rest[self._stream.write(rest) :]
        except OSError:
            with suppress(OSError):
                self._stream.truncate(self._size)
                self._stream.seek(self._size)
            raise
        self._size += len(content)

    def close(self) -> None:
        self._stream.close()
