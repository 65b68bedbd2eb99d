"""One request, from its head to its answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from sepnet import Model, SepnetError
from .._errors import HttpError, error_response, overloaded
from .._observability import AccessLog, logger
from .keyring import Key
from .messages import Parser, Reply

Value = TypeVar("Value")

SMALL_BYTES = 2**15
_MAX_FULL_BODIES = 8


class Channel(Protocol):
    """The way back to a caller."""

    def send(self, exchange: "Exchange", reply: Reply, /) -> bool:
        """Write the reply, unless the caller has gone."""


class HeldBytes:
    """The bytes that all large requests hold. Small ones do not count, so none is crowded out."""

    def __init__(self, max_body_bytes: int) -> None:
        self._most = _MAX_FULL_BODIES * max_body_bytes
        self._held = 0

    def hold(self, exchange: "Exchange", size: int) -> None:
        others = self._held - exchange.held
        size = size if size > SMALL_BYTES else 0
        if others and size and others + size > self._most:
            raise overloaded("Too many large requests are waiting.")
        exchange.held = size
        self._held = others + size


@dataclass(slots=True, frozen=True)
class Head:
    """What a request says before its body. Requests that say the same share one."""

    method: str
    path: str
    query: bytes
    headers: Mapping[bytes, bytes]
    offered_id: str | None
    traceparent: str | None
    route: str
    parse: Parser | None
    """If it asks for predictions, the parser of its protocol."""
    model: str | None
    version: str | None
    is_probe: bool
    is_open: bool
    """Whether it needs no key."""


@dataclass(slots=True, eq=False)
class Exchange:
    """A request, and the way to answer it. It is answered and logged once, or else abandoned."""

    head: Head
    request_id: str
    caller: Key
    route: str
    start: float
    channel: Channel
    access_log: AccessLog
    content: bytes = b""
    refusal: Exception | Reply | None = None
    """What it gets without being run, if its head or the size of its body settled that."""
    held: int = 0
    task: asyncio.Task[None] | None = None
    status: int = 0
    """0 until it is over."""
    seconds: float = 0
    model: Model | None = None
    code: str | None = None
    """The error's code, if it failed."""
    more: dict[str, object] | None = None
    """Further fields for its line in the log."""

    def answer(self, reply: Reply) -> bool:
        """Send the reply, and say whether the caller was still there."""
        if self.status:
            return False
        if not self.channel.send(self, reply):
            self.abandon()
            return False
        self._end(reply.status)
        return True

    def refuse(self, fault: Exception) -> None:
        if not isinstance(fault, SepnetError):
            logger.error("Fault", exc_info=fault, extra={"fields": {"request_id": self.request_id}})
            fault = HttpError(f"sepnet has a fault. Its log has {self.request_id}.")
        if not self.status:
            self.code = fault.code
            self.answer(Reply.of(error_response({}, fault)))

    def abandon(self) -> None:
        """Drop whatever has yet to be done for a caller who has left."""
        if not self.status:
            self.code = "caller_left"
            self._end(499)
            if self.task:
                self.task.cancel()

    def after(self, work: Awaitable[Value], then: Callable[[Value], object]) -> None:
        """Go on with the work's result. A failure of either step is the answer."""

        async def both() -> None:
            try:
                then(await waiting)
            except Exception as fault:
                self.refuse(fault)

        waiting = asyncio.ensure_future(work)
        self.task = asyncio.create_task(both())
        self.task.add_done_callback(lambda _: waiting.cancel())

    def _end(self, status: int) -> None:
        self.status = status
        self.seconds = time.perf_counter() - self.start
        head = self.head
        if head.traceparent:
            self.more = {"traceparent": head.traceparent, **(self.more or {})}
        kind = head.method, self.route, status, self.code, self.caller.name, self.model
        self.access_log.add(self, kind, head.is_probe)
