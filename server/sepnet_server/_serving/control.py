"""The control loop of a live policy: from a queue's wait, and from what was spent, to a ray.

Each limit that is steered gives a cap on its metric, and a request gets the best certified step
within all the caps. A cap follows from earlier requests and never from the rows at hand, so the
rows that get one step are like those that get any other, and the certificate holds for the mix.
"""

import math
from collections.abc import Sequence

import numpy as np

from sepnet._arrays import Array
from sepnet._choice import Step, steered_limits
from sepnet._task import COMPUTE, Bound, Bounds, Task

# Waits, as shares of the latency.
_STEADY = 0.2  # what the loop settles at under load
_URGENT = 0.25, 0.5  # between these the cap falls at once, as far as the cheapest step
_IN_TIME = 0.85  # for a request's own work too
_GAIN = 1.0  # of the cap's logarithm, in one latency, for a wait that is off by a whole latency
_FOLLOWING = 2  # how often in one latency the steady cap catches up with an urgent one
_LENGTH_ROWS = 50
_LONGEST_SECONDS = 30

# A pacer repays a debt over this many rows, at least and at most.
_HORIZONS = 100, 20_000
_ROWS_PER_VARIANCE = 80  # so that chance moves the cap by about a tenth
_HORIZON_REQUESTS = 2.5
_SIZE_KEPT = 0.7  # of a large request's size, at each smaller one that follows
_MAX_GAIN = 8
_MARGIN = 0.005  # of the limit, so that the long run ends within it
_LEARNING_HORIZONS = 2
_SHOWN_ROWS = 1_000


class Steps:
    """A live policy's certified rays, with their scores on the limits that are steered."""

    def __init__(self, steps: Sequence[Step], limits: Sequence[Bound]) -> None:
        self.steps = steps
        signed = [[step.metrics[each.metric] * each.sign for each in limits] for step in steps]
        self._values = np.array(signed).reshape(len(steps), len(limits))
        self.lows: list[float] = self._values.min(axis=0).tolist()
        self.highs: list[float] = self._values.max(axis=0).tolist()
        self.least_compute = min(each.metrics.get(COMPUTE.name, 1) for each in steps)
        self._spans = np.ptp(self._values, axis=0).clip(min=1e-12)

    def best_within(self, caps: Sequence[float]) -> Step:
        excess = np.maximum(self._values - caps, 0) / self._spans
        return self.steps[int(excess.sum(axis=1).argmin())]


class Slider:
    """Caps compute so that the queue stays short: slowly while it is, and at once if it is not.

    It follows the wait and not the rate of requests, since callers who wait for each answer can
    keep a server busy without ever making it late.
    """

    def __init__(self, latency: float) -> None:
        self._latency = latency
        self._level = 0.0
        """The logarithm of the steady cap."""
        self._then = -math.inf
        self._cap = math.inf
        self._usual_row = self._longest_row = 0.0

    def cap(self, now: float, wait: float, row_seconds: float, rows: int, least: float) -> float:
        """`row_seconds` is the full model's time for a unit of a row's length."""
        elapsed, self._then = now - self._then, now
        self._longest_row *= math.exp(-elapsed / _LONGEST_SECONDS)
        fill, floor = wait / self._latency, math.log(least)
        passed = min(1, elapsed / self._latency)
        level = 0 if passed == 1 and not wait else self._level + _GAIN * passed * (_STEADY - fill)
        level = min(0, max(floor, level))
        urgency = min(1, max(0, (fill - _URGENT[0]) / (_URGENT[1] - _URGENT[0])))
        fall = urgency * (floor - level)
        self._level = level + min(1, _FOLLOWING * passed) * fall
        length = self._usual_row * (rows - 1) + max(self._usual_row, self._longest_row)
        affordable = (_IN_TIME * self._latency - wait) / (length * row_seconds)
        self._cap = min(math.exp(level + fall), affordable)
        return self._cap

    def resting_cap(self, now: float) -> float:
        return self._cap if now - self._then < max(1, self._latency) else math.inf

    def expect(self, lengths: Array) -> None:
        """Before any row has been seen, take the middle one of these for the usual."""
        self._usual_row = self._usual_row or float(np.median(lengths))

    def saw(self, lengths: Array) -> None:
        weight = -math.expm1(-len(lengths) / _LENGTH_ROWS)
        self._usual_row += weight * (lengths.sum() / len(lengths) - self._usual_row)
        self._longest_row = max(self._longest_row, lengths.max())


class Pacer:
    """Caps one metric so that its mean over the live rows meets a limit.

    It learns how far these rows' spend is from the held-out rows', and repays what was overspent
    meanwhile. That is proportional-integral control, with rows for time. Values have the limit's
    sign, so that lower is safer.
    """

    def __init__(self, limit: Bound) -> None:
        self.limit = limit
        self._scale = abs(limit.value)
        self._target = limit.sign * limit.value - _MARGIN * self._scale
        self._debt = self._offset = 0.0
        self._variance = 4 * self._scale**2  # that of a share of a fifth, until rows tell
        self._horizon = float(_HORIZONS[0])
        self._request_rows = 0.0
        self.last_cap = self._target
        self._is_at_best = self._is_at_last = False
        self._recent_rows = self._recent_sum = 0.0

    @property
    def spend(self) -> float | None:
        """The mean of about the last thousand rows."""
        return self._recent_sum / self._recent_rows if self._recent_rows else None

    @property
    def _gain(self) -> float:
        """Rows that spend thrice what held-out ones do also answer thrice as strongly to a move."""
        steady = max(abs(self._target - self._offset), self._scale / _MAX_GAIN)
        return max(1, self._scale / steady) if steady else 1

    def cap(self, unsettled_rows: int, least: float, most: float) -> float:
        for_noise = _ROWS_PER_VARIANCE * self._variance / (self._scale**2 or math.inf)
        for_delay = _HORIZON_REQUESTS * max(unsettled_rows, self._request_rows) * self._gain
        self._horizon = max(_HORIZONS[0], min(for_noise, _HORIZONS[1]), for_delay)
        wanted = self._target - self._offset - self._debt / self._horizon
        self._is_at_best, self._is_at_last = wanted >= most, wanted <= least
        self.last_cap = min(most, max(least, wanted))
        return self.last_cap

    def settle(self, spent: Array) -> None:
        """Count what each of some rows has spent."""
        rows, total = len(spent), float(spent.sum())
        kept = math.exp(-rows / _SHOWN_ROWS)
        self._recent_rows = kept * self._recent_rows + rows
        self._recent_sum = kept * self._recent_sum + total

        self._request_rows = max(rows, _SIZE_KEPT * self._request_rows)
        mean = self.limit.sign * total / rows
        horizon = max(self._horizon, _HORIZON_REQUESTS * rows)
        weight = -math.expm1(-rows / (_LEARNING_HORIZONS * horizon))
        squares = float(np.square(spent - self._recent_sum / self._recent_rows).sum())
        self._variance += weight * (squares / rows - self._variance)
        self._offset += weight * (mean - self.last_cap - self._offset)
        owed = self._debt + rows * (mean - self._target)
        if self._is_at_best and owed < 0:  # an easy spell is not saved up
            owed = max(owed, (1 - weight) * min(0, self._debt))
        elif self._is_at_last:  # and one that no step can hold is not owed for ever
            owed = min(owed, max(self._debt, horizon * self._scale))
        self._debt = owed


class LivePolicy:
    """One process's state of one live policy. Each holds the bounds on its own share of traffic."""

    def __init__(self, bounds: Bounds, task: Task) -> None:
        self.latency = bounds.latency_ms / 1e3 if bounds.latency_ms else None
        self.limits = steered_limits(bounds, task)
        self.slider = Slider(self.latency) if self.latency and task.trades_compute else None
        paced = self.limits[:-1] if self.slider else self.limits
        self.pacers = [*map(Pacer, paced)]

    @property
    def spend(self) -> dict[str, float]:
        return {p.limit.metric: spend for p in self.pacers if (spend := p.spend) is not None}

    @property
    def overspend(self) -> dict[str, float]:
        shares: dict[str, float] = {}
        for limit, spend in ((p.limit, p.spend) for p in self.pacers if p.spend is not None):
            share = limit.excess(spend) / (abs(limit.value) or 1)
            shares[limit.metric] = max(share, shares.get(limit.metric, share))
        return shares

    def step(
        self,
        steps: Steps,
        now: float,
        wait: float,
        row_seconds: float,
        lengths: Array,
        rows_waiting: int,
    ) -> Step:
        """The step for a request whose rows have these lengths, and would wait this long."""
        rows = len(lengths)
        ranges = zip(self.pacers, steps.lows, steps.highs, strict=False)
        caps = [pacer.cap(rows + rows_waiting, least, most) for pacer, least, most in ranges]
        if slider := self.slider:
            slider.expect(lengths)
            caps.append(slider.cap(now, wait, row_seconds, rows, steps.least_compute))
            slider.saw(lengths)
        return steps.best_within(caps)

    def resting_step(self, steps: Steps, now: float) -> Step:
        """The step in use, which a spell without requests brings back to the best."""
        caps = [each.last_cap for each in self.pacers]
        return steps.best_within([*caps, self.slider.resting_cap(now)] if self.slider else caps)
