"""When the rows of a server's decision log were decided, and at which trade-off."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from .json import LOG_KEY


class Served(NamedTuple):
    since: str
    until: str
    policy: str | None
    """That of most rows."""
    ray: str | None
    """That of most rows, if they had no policy."""


def what_was_served(paths: Iterable[Path]) -> Served | None:
    """None unless the files are a log as the server wrote it."""
    settings = Counter[tuple[str | None, str | None]]()
    since = until = ""
    for line in (each for path in paths for each in _lines(path)):
        time, policy = line["time"], line.get("policy")
        since, until = min(since or time, time), max(until, time)
        settings[(str(policy), None) if policy else (None, ",".join(map(str, line["ray"])))] += 1
    return Served(since, until, *settings.most_common(1)[0][0]) if settings else None


def _lines(path: Path) -> Iterator[dict[str, Any]]:
    if path.suffix != ".jsonl" or not path.is_file():
        return
    with path.open("rb") as stream:
        for text in stream:
            with suppress(ValueError):  # the reader of the rows reports a damaged line
                match orjson.loads(text):
                    case {"time": str(), "ray": list()} as line if LOG_KEY in line:
                        yield line
                    case _:
                        return
