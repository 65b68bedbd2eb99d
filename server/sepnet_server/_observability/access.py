"""The log's line and the metrics' count for each request, made for many requests at once."""

import asyncio
from collections import defaultdict
from typing import Protocol

import orjson

from sepnet import Model
from .logs import log_all
from .metrics import Metrics

Kind = tuple[str, str, int, str | None, str | None, Model | None]
"""What many requests share: method, route, status, error code, key's name and model."""


class Answered(Protocol):
    """What is logged of one request, besides its `Kind`."""

    request_id: str
    seconds: float
    more: dict[str, object] | None
    """Fields that only some requests have."""


class AccessLog:
    """The log of requests, which writes together those that one turn of the event loop answers."""

    def __init__(self, metrics: Metrics, only_failures: bool) -> None:
        self._only_failures = only_failures
        self._metrics = metrics
        self._waiting: defaultdict[tuple[Kind, bool], list[Answered]] = defaultdict(list)

    def add(self, request: Answered, kind: Kind, is_routine: bool) -> None:
        """A routine request, such as a probe, is logged only if it fails."""
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._flush)
        self._waiting[kind, is_routine].append(request)

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, defaultdict(list)
        entries = []
        for (kind, is_routine), requests in waiting.items():
            _, route, status, code, key, _ = kind
            self._metrics.seconds(route, status).add([each.seconds for each in requests])
            if code:
                self._metrics.errors(code).inc(len(requests))
            if key:
                self._metrics.key_requests(key, status).inc(len(requests))
            if code or not (is_routine or self._only_failures):
                entries += _entries(kind, requests)
        log_all(entries)


def _entries(kind: Kind, requests: list[Answered]) -> list[str]:
    """An id needs no escaping, since only plain ones are taken."""
    method, route, status, code, key, model = kind
    fields: dict[str, object] = {
        "method": method,
        "route": route,
        "status": status,
        "code": code,
        "key": key,
    }
    if model:
        fields |= {"model": model.name, "version": model.version}
    shared = _members({name: value for name, value in fields.items() if value is not None})
    return [
        f'"message":"Request","request_id":"{each.request_id}","seconds":{each.seconds:.6f}'
        f"{shared}{_members(each.more) if each.more else ''}"
        for each in requests
    ]


def _members(fields: dict[str, object]) -> str:
    return f",{orjson.dumps(fields)[1:-1].decode()}"
