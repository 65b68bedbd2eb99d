"""Progress of long work, on standard error: a bar in a terminal, and occasional lines in a log."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self, TypeVar

from rich.console import Console

from .terminal import console

_SECONDS_BETWEEN_DRAWS = 0.25
_MIN_SECONDS_BETWEEN_LINES = 10
_MAX_SECONDS_BETWEEN_LINES = 120
_BAR_WIDTH = 24
_PULSE_WIDTH = 4

Item = TypeVar("Item")
Progress = Callable[[str], None]


def now_and_then(console: Console, seconds: float = _MIN_SECONDS_BETWEEN_LINES) -> Progress:
    """A function to call often, which prints its line only when the last one is long past."""
    last = time.monotonic()

    def report(line: str) -> None:
        nonlocal last
        if time.monotonic() - last >= seconds:
            console.print(line)
            last = time.monotonic()

    return report


class _Status(NamedTuple):
    label: str
    done: float | None = None
    """The share of the work that is done, if that is known."""


class ProgressBar:
    """Shows what is being done while its `with` block runs, and leaves no trace in a terminal.

    A thread does the showing, so that one long call into a library does not look like a hang.
    Labels are sepnet's own words, never a user's text. Rich's `Live` is not used, since it hides
    the cursor and takes over standard output, which a forked data loader would inherit.
    """

    def __init__(self, label: str, *, hidden: bool = False) -> None:
        self._out = console(stderr=True)
        self._phase = self._status = _Status(label)
        self._started = time.monotonic()
        self._drawn_width = 0
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        if hidden:
            self._stopped.set()

    def __enter__(self) -> Self:
        if not self._stopped.is_set():
            threading.Thread(target=self._keep_showing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        with self.cleared():
            self._stopped.set()

    def begin(self, label: str) -> None:
        """Start a phase whose length is not known."""
        self._phase = self._status = _Status(label)

    def track(
        self, items: Iterable[Item], total: int, label: str, epoch: tuple[int, int] | None = None
    ) -> Iterator[Item]:
        """Pass the items on, and count them. With an `epoch` of `(3, 20)`, one bar spans all 20."""
        number, epochs = epoch or (1, 1)
        if epoch:
            label += f", epoch {number}/{epochs}"
        try:
            for done, item in enumerate(items):
                self._status = _Status(label, (number - 1 + done / max(total, done + 1)) / epochs)
                yield item
        finally:
            if not epoch:  # between epochs, the bar stays where it is
                self._status = self._phase

    @contextmanager
    def cleared(self) -> Iterator[None]:
        """Keep the bar off the screen while something else is printed."""
        with self._lock:
            if self._drawn_width:
                with suppress(OSError):  # the terminal has gone, and the work need not go with it
                    self._draw("")
            yield

    def _keep_showing(self) -> None:
        is_terminal = self._out.file.isatty() and not self._out.is_dumb_terminal
        while not self._stopped.wait(_SECONDS_BETWEEN_DRAWS if is_terminal else self._pause()):
            with self._lock, suppress(OSError):
                if self._stopped.is_set():
                    return
                if is_terminal:
                    self._draw(self._bar())
                else:
                    print(self._line(), file=self._out.file, flush=True)

    def _pause(self) -> float:
        """The seconds until a log's next line. They grow, so that a long run's log stays short."""
        return min(max(self._elapsed() / 2, _MIN_SECONDS_BETWEEN_LINES), _MAX_SECONDS_BETWEEN_LINES)

    def _line(self) -> str:
        label, done = self._status
        return f"{self._clock()} {label}" + ("" if done is None else f": {done:.0%}")

    def _bar(self) -> str:
        label, done = self._status
        full, empty = "#." if self._out.options.ascii_only else "█░"
        if done is None:
            start = int(self._elapsed() / _SECONDS_BETWEEN_DRAWS) % (_BAR_WIDTH - _PULSE_WIDTH + 1)
            filled, share = empty * start + full * _PULSE_WIDTH, ""
        else:
            filled, share = full * round(done * _BAR_WIDTH), f"{done:.0%}"
        return f"{filled.ljust(_BAR_WIDTH, empty)} {share:>4} {self._clock()} {label}"

    def _draw(self, line: str) -> None:
        """Write over the last line, and go back to its start. A line that wrapped would stay."""
        room = self._out.width - 1
        self._out.file.write(line.ljust(self._drawn_width)[:room] + "\r")
        self._out.file.flush()
        self._drawn_width = len(line)

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _clock(self) -> str:
        minutes, seconds = divmod(int(self._elapsed()), 60)
        hours, minutes = divmod(minutes, 60)
        return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
