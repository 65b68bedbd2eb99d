"""Logs as JSON lines on standard error. Nothing from a request's body or query is written."""

import logging
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

logger = logging.getLogger("sepnet")


def log(level: int, message: str, /, **fields: object) -> None:
    logger.log(level, message, extra={"fields": fields})


class JsonFormatter(logging.Formatter):
    """Writes each entry of the log as one line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {"message": record.getMessage(), **getattr(record, "fields", {})}
        if record.exc_info and record.exc_info[0]:
            kind, _, stack = record.exc_info  # without its message, which may quote a record
            fields |= {"exception": kind.__name__, "stack": traceback.format_tb(stack)}
        return _line(datetime.now(UTC), record.levelname.lower(), fields).decode()


LOG_CONFIG: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "loggers": {name: {"level": "INFO"} for name in ("sepnet", "uvicorn")},
    "root": {"handlers": ["stderr"]},
}


def log_all(entries: Sequence[str]) -> None:
    """Log entries in one write. `logging` would cost a busy server a fifth of its time.

    Each entry is the members of a JSON object, without its braces.
    """
    if entries:
        start = _line(datetime.now(UTC), "info", {})[:-1].decode() + ","
        with suppress(OSError):  # such as a full disk
            sys.stderr.write(start + f"}}\n{start}".join(entries) + "}\n")


def _line(time: datetime, level: str, fields: dict[str, object]) -> bytes:
    return orjson.dumps({"time": time, "level": level, **fields})
