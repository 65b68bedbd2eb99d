"""Work counted in steps, not in seconds, so that a table gives the same answer on any machine."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Told what is being done, and the share of its budget that is spent."""

BATCH = 1 << 14
"""Sets handled at once: enough to hide the cost of a numpy call, and few enough for the cache."""


class OverBudgetError(Exception):
    """Never reaches a user: whoever set the budget decides what follows."""


class Budget:
    """The prices make a billion steps about a second's work for one core."""

    def __init__(self, billions: float, progress: Progress | None = None) -> None:
        self.task = ""
        self._steps = billions * 1e9
        self._spent = 0.0
        self._progress = progress

    def require(self, steps: float) -> None:
        if self._spent + steps > self._steps:
            raise OverBudgetError

    def spend(self, steps: float) -> None:
        self.require(steps)
        self._spent += steps
        if self._progress and steps:
            self._progress(self.task, self._spent / self._steps)
