"""How long work takes, and which work there is time for."""

import math

from sepnet._errors import TooLargeError
from .._errors import overloaded

_MEMORY_SECONDS = 0.5  # of running time
# A smaller batch is mostly its fixed cost, and says nothing of what a long queue would take.
_TELLING_SECONDS = 0.001
_TELLING_ROWS = 32
_TURN_SECONDS = 0.05
_LONE_ROWS_IN_TURN = 3
_OWN_WORKS = 4
_MAX_WAIT_SECONDS = 30
# Shares of a latency.
_FULL, _FULL_FOR_LONG = 0.7, 0.5
_SPARE = 0.9  # since a row's work is known only on average
_PRESSURE_SECONDS = 5


class Speed:
    """The seconds that a unit of work has lately taken, with whatever else the processor did."""

    def __init__(self, seconds: float, lone_row: float) -> None:
        self.turn_seconds = max(_TURN_SECONDS, _LONE_ROWS_IN_TURN * lone_row)
        """How long one turn may hold the model. A run's fixed cost must be a small part of that."""
        self.seconds = self.least_seconds = seconds
        self._time = _MEMORY_SECONDS / 10  # a first guess counts for little
        self._work = self._time / seconds

    def learn(self, work: float, rows: int, seconds: float) -> None:
        if rows < _TELLING_ROWS and work * self.seconds < _TELLING_SECONDS:
            return
        kept = math.exp(-seconds / _MEMORY_SECONDS)
        self._time = kept * self._time + seconds
        self._work = kept * self._work + work
        self.seconds = self._time / self._work
        self.least_seconds = min(self.least_seconds, self.seconds)


class Pressure:
    """The seconds of work that callers ask for in a second, at their best rays, refused or not."""

    def __init__(self, now: float) -> None:
        self.asked_seconds = 0.0
        self._then = now
        self._value = 0.0

    def at(self, now: float) -> float:
        if elapsed := now - self._then:
            weight = -math.expm1(-elapsed / _PRESSURE_SECONDS)
            self._value += weight * (self.asked_seconds / elapsed - self._value)
            self.asked_seconds, self._then = 0, now
        return self._value


def check_wait(wait: float, own: float, max_wait: float) -> None:
    """Refuse a request with no latency if it would wait long. A large one can bear more."""
    if wait > max_wait and wait > min(_OWN_WORKS * own, _MAX_WAIT_SECONDS):
        raise overloaded(f"This model has {wait:.1f} seconds of work waiting.", wait - max_wait)


class Door:
    """Refuses whatever request comes while a queue is full, so that few go by their content.

    A burst may fill more of the latency than a lasting overload may, whose every answer is near it.
    """

    def __init__(self) -> None:
        self._first_refusal = self._last_refusal = -math.inf

    def check(self, now: float, wait: float, latency: float) -> None:
        is_refusing = now - self._last_refusal < latency
        is_lasting = is_refusing and now - self._first_refusal > latency
        if wait > (_FULL_FOR_LONG if is_lasting else _FULL) * latency:
            self._first_refusal = self._first_refusal if is_refusing else now
            self._last_refusal = now
            raise too_late(latency)


def check_in_time(seconds: float, latency: float) -> None:
    if seconds > _SPARE * latency:
        raise too_late(latency)


def check_size(rows: int, least_seconds: float, latency: float) -> None:
    """Refuse a request that even an idle server, at its cheapest step, would answer late."""
    if least_seconds > _FULL * latency and rows > 1:
        raise TooLargeError(
            f"These {rows:,} rows take about {1e3 * least_seconds:,.0f} ms, and the policy answers "
            f"within {1e3 * latency:g} ms. Send fewer at once, or use another policy."
        )


def too_late(latency: float) -> Exception:
    return overloaded(f"There is too much work waiting to answer within {1e3 * latency:g} ms.")
