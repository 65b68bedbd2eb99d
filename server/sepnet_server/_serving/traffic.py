"""The latest rows that a model was asked about, as tallies that the workers pool.

Answering a request only leaves its tensors in a queue. They are tallied later, on a thread.
"""

import hashlib
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sepnet import Drift
from sepnet._arrays import Array, Floats, Tensors, in_chunks, size_of, take_rows
from sepnet._evidence import Cells, DriftMonitor, Setting
from sepnet._runtime import Predictor, PreparedCall
from .._observability import SHARED_FOLDER

_STEPS = 20  # in which the window moves on
_ROWS = 2  # the place of their number in a step, where its tally starts
_MAX_WAITING_BYTES = 32 * 2**20
_MIN_WAITING_ROWS = 200


class _Waiting(NamedTuple):
    """Rows that have been answered, and are not tallied yet."""

    tensors: Tensors
    calls: Sequence[PreparedCall]
    sensitive: Sequence[Cells]
    time: float


class Traffic:
    """A window over one model's latest rows, which moves on in steps.

    A step of the window is a row of numbers: when its last and its first row came, and its tally.
    """

    def __init__(self, predictor: Predictor, window: int) -> None:
        self._predictor = predictor
        self.monitor = DriftMonitor(predictor)
        self._started = time.time()
        self._window = window if self.monitor.has_baseline else 0
        self._step_rows = max(1, window // _STEPS)
        row_bytes = size_of(predictor.runner.score_for_drift(predictor.sample().tensors))
        affordable = max(_MIN_WAITING_ROWS, window // predictor.encoder.row_cost)
        self._max_waiting = min(self._window, affordable, 1 + _MAX_WAITING_BYTES // row_bytes)
        self._waiting: deque[_Waiting] = deque()
        self._waiting_rows = 0
        self._steps: list[Floats] = []
        self._adding = threading.Lock()
        self._tallying = threading.Lock()
        shared = os.environ.get(SHARED_FOLDER)
        key = hashlib.sha256(os.fsencode(predictor.name + predictor.version)).hexdigest()[:16]
        self._file = Path(shared, f"drift-{key}.{os.getpid()}") if shared else None

    def add(
        self, tensors: Tensors, calls: Sequence[PreparedCall], sensitive: Sequence[Cells]
    ) -> None:
        if not self._window:
            return
        if (rows := len(sensitive)) > self._max_waiting:  # evenly, since they may be sorted
            kept = np.arange(self._max_waiting) * rows // self._max_waiting
            tensors, sensitive = take_rows(tensors, kept), [sensitive[at] for at in kept.tolist()]
            calls = _thinned(calls, kept)
        with self._adding:
            self._waiting.append(_Waiting(tensors, calls, sensitive, time.time()))
            self._waiting_rows += len(sensitive)
            while self._waiting_rows - len(self._waiting[0].sensitive) >= self._max_waiting:
                self._waiting_rows -= len(self._waiting.popleft().sensitive)

    def catch_up(self) -> None:
        """Tally the rows that wait. Call it on a thread."""
        with self._tallying:
            with self._adding:
                parts = [*self._waiting]
                self._waiting.clear()
                self._waiting_rows = 0
            if not parts:
                return
            tensors = self._predictor.encoder.collate([each.tensors for each in parts])
            settings = [own for each in parts for call in each.calls for own in _settings(call)]
            sensitive = [cells for each in parts for cells in each.sensitive]
            times = [each.time for each in parts for _ in each.sensitive]
            for rows in in_chunks(len(settings), self._step_rows):
                own = slice(rows[0], rows[-1] + 1)
                tallied = self.monitor.tally(
                    take_rows(tensors, rows), settings[own], sensitive[own]
                )
                first = times[rows[0]]
                if self._steps and self._steps[-1][_ROWS] + len(rows) <= self._step_rows:
                    _, first, *earlier = self._steps.pop()
                    tallied += earlier
                self._steps.append(np.append([times[rows[-1]], first], tallied))
            self._steps = self._latest(self._steps)
            self._share()

    def drift(self) -> Drift:
        """The report on all the workers' latest rows. Call it on a thread."""
        self.catch_up()
        with self._tallying:
            steps = [*self._steps]
        for path in self._file.parent.glob(f"{self._file.stem}.*") if self._file else ():
            if path != self._file:
                steps += [*np.load(path)]
        if not steps:
            return {**self.monitor.compare(None), "since": _stamp(self._started)}
        latest = np.array(self._latest(steps))
        drift = self.monitor.compare(latest.sum(axis=0)[_ROWS:])
        drift["since"], drift["until"] = _stamp(latest[:, 1].min()), _stamp(latest[:, 0].max())
        return drift

    def _latest(self, steps: list[Floats]) -> list[Floats]:
        """The fewest steps that fill the window, oldest first."""
        ordered = sorted(steps, key=lambda step: step[0])
        later_rows = np.cumsum([step[_ROWS] for step in reversed(ordered)])
        return ordered[-1 - int(np.searchsorted(later_rows, self._window)) :]

    def _share(self) -> None:
        if self._file:
            draft = self._file.with_name(f".{self._file.name}.npy")
            np.save(draft, self._steps)
            draft.replace(self._file)


def _thinned(calls: Sequence[PreparedCall], kept: Array) -> list[PreparedCall]:
    """The calls with only some rows, which are counted through them all."""
    thinned, start = [], 0
    for rows, trade_off, rays, _, policies in calls:
        own = (kept[(start <= kept) & (kept < start + rows)] - start).tolist()
        rays, policies = (
            rays and [rays[at] for at in own],
            policies and [policies[at] for at in own],
        )
        thinned.append(PreparedCall(len(own), trade_off, rays, (), policies))
        start += rows
    return thinned


def _settings(call: PreparedCall) -> list[Setting]:
    allow = call.trade_off.allow
    if not call.row_rays:
        return [Setting((*call.trade_off.ray,), allow, call.trade_off.policy)] * call.rows
    pairs = zip(call.row_rays, call.row_policies or repeat(None), strict=False)
    return [Setting((*ray,), allow, policy) for ray, policy in pairs]


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
