"""When the rows of a server's decision log were decided, and at which trade-off."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from .cells import text_of
from .files import log_lines
from .source import ReadOptions, open_source


class Served(NamedTuple):
    span: tuple[str, str] | None
    """The first time and the last, unless a spreadsheet has rewritten them."""
    policy: str | None
    """That of most rows."""
    ray: str | None
    """That of most rows, if they had no policy."""


def what_was_served(paths: Iterable[Path], options: ReadOptions) -> Served | None:
    """None unless the files are a log."""
    settings = Counter[tuple[str | None, str | None]]()
    ends: list[datetime] = []
    for path in paths:
        with open_source(path, options) as source:
            for line in log_lines(source):
                policy = text_of(line.get("policy"))
                ray = re.sub(r"[][\"']", "", text_of(line.get("ray")))
                settings[(policy, None) if policy else (None, ray or None)] += 1
                with suppress(ValueError):
                    time = datetime.fromisoformat(text_of(line.get("time")))
                    times = [*ends, time if time.tzinfo else time.replace(tzinfo=UTC)]
                    ends = [min(times), max(times)]
    if not settings:
        return None
    stamps = [each.astimezone(UTC).isoformat(timespec="seconds") for each in ends]
    return Served((stamps[0], stamps[1]) if stamps else None, *settings.most_common(1)[0][0])
