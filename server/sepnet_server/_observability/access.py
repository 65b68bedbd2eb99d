"""The log's line and the metrics' count for each request, made for many requests at once."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from sepnet import Model
from .logs import log_all
from .metrics import Metrics, observe_all


@dataclass(slots=True)
class Answered:
    """What is logged and counted of one request."""

    request_id: str
    traceparent: str | None
    method: str
    route: str
    status: int
    seconds: float
    model: Model | None = None
    code: str | None = None
    """The error's code, if it failed."""
    is_routine: bool = False
    """Whether it is logged only if it fails, as a probe is."""


class AccessLog:
    """The log of requests, which writes together those that one turn of the event loop answers."""

    def __init__(self, metrics: Metrics, only_failures: bool) -> None:
        self._only_failures = only_failures
        self._metrics = metrics
        self._waiting: list[Answered] = []

    def add(self, request: Answered) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._flush)
        self._waiting.append(request)

    def _flush(self) -> None:
        requests = self._waiting
        self._waiting = []
        seconds: dict[tuple[str, int], list[float]] = defaultdict(list)
        for each in requests:
            seconds[each.route, each.status].append(each.seconds)
            if each.code:
                self._metrics.errors(each.code).inc()
        for labels, values in seconds.items():
            observe_all(self._metrics.seconds(*labels), values)
        logged = [e for e in requests if e.code or not (e.is_routine or self._only_failures)]
        log_all([*map(_fields, logged)])


def _fields(request: Answered) -> dict[str, object]:
    fields = {
        "message": "Request",
        "request_id": request.request_id,
        "method": request.method,
        "route": request.route,
        "status": request.status,
        "seconds": int(request.seconds * 1e6) / 1e6,
    }
    if request.traceparent:
        fields["traceparent"] = request.traceparent
    if request.model:
        fields["model"] = request.model.name
        fields["version"] = request.model.version
    if request.code:
        fields["code"] = request.code
    return fields
