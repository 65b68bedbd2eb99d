"""Signs of life from long work."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rich.console import Console

Item = TypeVar("Item")
Progress = Callable[[str], None]


def now_and_then(console: Console, seconds: float = 10) -> Progress:
    """A function to call often, which prints its line only when the last one is long past."""
    last = time.monotonic()

    def report(line: str) -> None:
        nonlocal last
        if time.monotonic() - last >= seconds:
            console.print(line)
            last = time.monotonic()

    return report


def track(console: Console, items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Pass the items on, with a line now and then when that takes long."""
    report = now_and_then(console)
    for done, item in enumerate(items, start=1):
        yield item
        report(f"  {label} {done}/{total}")
