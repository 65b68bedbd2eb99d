"""Progress in a terminal and in a log."""

import io
import sys
import time

import pytest

from sepnet._reports import ProgressBar, progress


@pytest.fixture
def stderr(monkeypatch):
    """Replace standard error, with a terminal of 40 columns or with a file."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_DRAWS", 0.005)
    monkeypatch.setattr(progress, "_MIN_SECONDS_BETWEEN_LINES", 0.005)

    def replace(*, terminal):
        stream = io.StringIO()
        stream.isatty = lambda: terminal
        monkeypatch.setattr(sys, "stderr", stream)
        return stream

    return replace


def wait_for(text, stream):
    deadline = time.monotonic() + 10
    while text not in stream.getvalue():
        assert time.monotonic() < deadline, stream.getvalue()
        time.sleep(0.005)


def test_a_terminals_bar_fits_on_one_line_and_is_wiped_after_an_interruption(stderr):
    stream = stderr(terminal=True)

    def work():
        with ProgressBar("A label that is too long for this terminal") as bar:
            wait_for("A la", stream)
            next(bar.track(range(2), 2, "Training", epoch=(2, 4)))
            wait_for("25%", stream)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work()
    *drawn, wiped, rest = stream.getvalue().split("\r")
    assert all(len(line) < 40 and line.isprintable() for line in drawn)
    assert (wiped, rest) == (" " * len(drawn[-1]), "")


def test_a_log_gets_plain_lines_even_from_work_that_counts_nothing(stderr):
    stream = stderr(terminal=False)
    with ProgressBar("Reading") as bar:
        wait_for(" Reading\n", stream)
        for item in bar.track("ab", 2, "Fitting"):
            wait_for(f" Fitting: {'0' if item == 'a' else '50'}%\n", stream)
    assert all(line.isprintable() for line in stream.getvalue().split("\n"))
