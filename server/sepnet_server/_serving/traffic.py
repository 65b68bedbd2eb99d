"""The latest rows that a model was asked about, as tallies that the workers pool.

Answering a request only leaves its tensors in a queue. They are tallied later, on a thread.
"""

import hashlib
import os
import threading
import time
from collections import deque
from pathlib import Path

import numpy as np

from sepnet._arrays import Floats, Tensors, in_chunks, row_count, size_of, take_rows
from sepnet._evidence import DriftMonitor
from sepnet._runtime import Predictor
from .._observability import SHARED_FOLDER

_STEPS = 20  # in which the window moves on
_MAX_WAITING_BYTES = 32 * 2**20
_MIN_WAITING_ROWS = 200


class Traffic:
    """A window over one model's latest rows, which moves on in steps.

    A step of the window is a row of numbers: when it was last added to, and then its tally.
    """

    def __init__(self, predictor: Predictor, window: int) -> None:
        self._predictor = predictor
        self.monitor = DriftMonitor(predictor)
        self._window = window if self.monitor.has_baseline else 0
        self._step_rows = max(1, window // _STEPS)
        row_bytes = size_of(predictor.runner.score_for_drift(predictor.sample().tensors))
        affordable = max(_MIN_WAITING_ROWS, window // predictor.encoder.row_cost)
        self._max_waiting = min(self._window, affordable, 1 + _MAX_WAITING_BYTES // row_bytes)
        self._waiting: deque[Tensors] = deque()
        self._waiting_rows = 0
        self._steps: list[Floats] = []
        self._adding = threading.Lock()
        self._tallying = threading.Lock()
        shared = os.environ.get(SHARED_FOLDER)
        key = hashlib.sha256(os.fsencode(predictor.name + predictor.version)).hexdigest()[:16]
        self._file = Path(shared, f"drift-{key}.{os.getpid()}") if shared else None

    def add(self, tensors: Tensors) -> None:
        if not self._window:
            return
        if (rows := row_count(tensors)) > self._max_waiting:  # evenly, since they may be sorted
            tensors = take_rows(tensors, np.arange(self._max_waiting) * rows // self._max_waiting)
        with self._adding:
            self._waiting.append(tensors)
            self._waiting_rows += row_count(tensors)
            while self._waiting_rows - row_count(self._waiting[0]) >= self._max_waiting:
                self._waiting_rows -= row_count(self._waiting.popleft())

    def catch_up(self) -> None:
        """Tally the rows that wait. Call it on a thread."""
        with self._tallying:
            with self._adding:
                parts = [*self._waiting]
                self._waiting.clear()
                self._waiting_rows = 0
            if not parts:
                return
            tensors = self._predictor.encoder.collate(parts)
            for rows in in_chunks(row_count(tensors), self._step_rows):
                tallied = self.monitor.tally(take_rows(tensors, rows))
                if self._steps and self._steps[-1][1] + len(rows) <= self._step_rows:
                    tallied += self._steps.pop()[1:]
                self._steps.append(np.append(time.time(), tallied))
            self._steps = self._latest(self._steps)
            self._share()

    def tally(self) -> Floats | None:
        """The tally of all the workers' latest rows, if there are any. Call it on a thread."""
        self.catch_up()
        with self._tallying:
            steps = [*self._steps]
        for path in self._file.parent.glob(f"{self._file.stem}.*") if self._file else ():
            if path != self._file:
                steps += [*np.load(path)]
        return np.sum(self._latest(steps), axis=0)[1:] if steps else None

    def _latest(self, steps: list[Floats]) -> list[Floats]:
        """The fewest steps that fill the window, oldest first."""
        ordered = sorted(steps, key=lambda step: step[0])
        later_rows = np.cumsum([step[1] for step in reversed(ordered)])
        return ordered[-1 - int(np.searchsorted(later_rows, self._window)) :]

    def _share(self) -> None:
        if self._file:
            draft = self._file.with_name(f".{self._file.name}.npy")
            np.save(draft, self._steps)
            draft.replace(self._file)
