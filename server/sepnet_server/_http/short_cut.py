"""A small request to /predict, from its connection into a batch and back, with no task for it.

The short cut only ever gives a 200. Whenever anything is amiss or unusual it hands the request's
bytes to the application, whose route starts again with the same parser and the same batcher. So
errors, and all that is slow, have one home.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE
from uvicorn.server import ServerState

from sepnet import Model
from sepnet._runtime import Call, row_policies
from .._observability import Answered
from .._serving import Job, Origin, Reply, Upload
from .gateway import Gateway, offered_id, traceparent
from .predict import SMALL_BYTES, parse_predict, parse_small

_MAX_HEAD_BYTES = 2**12
_CACHED_HEADS = 1_024  # one client's heads often differ only in the body's length
_UNUSUAL = frozenset({b"expect", b"transfer-encoding", b"upgrade"})
_OK = STATUS_LINE[200] + b"%scontent-length: %d\r\nx-request-id: %s\r\n\r\n%s"


class _Head(NamedTuple):
    route: str
    model: str | None
    query: bytes
    headers: dict[bytes, bytes]
    body_bytes: int
    request_id: str | None
    traceparent: str | None


class _HeadParser:
    """The callbacks that httptools calls."""

    def __init__(self, head: bytes) -> None:
        self.url = b""
        self.headers: dict[bytes, bytes] = {}
        self.is_usual = False
        self._parser = httptools.HttpRequestParser(self)
        self._parser.feed_data(head)
        del self._parser

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value.rstrip(b" \t")

    def on_headers_complete(self) -> None:
        is_kept = self._parser.get_http_version() == "1.1" and self._parser.should_keep_alive()
        self.is_usual = is_kept and _UNUSUAL.isdisjoint(self.headers)


@lru_cache(_CACHED_HEADS)
def _parse_head(gateway: Gateway, text: bytes) -> _Head | None:
    """The parsed head, if it is of a small request for predictions from a caller who is let in."""
    parsed = _HeadParser(text + b"\r\n\r\n")
    headers = parsed.headers
    path, _, query = parsed.url.partition(b"?")
    is_plain = parsed.is_usual and b"%" not in path and b"#" not in parsed.url
    direct = is_plain and gateway.find_direct_route(path.decode("ascii"))
    length = int(headers.get(b"content-length", 0))
    most = min(SMALL_BYTES, gateway.service.settings.max_body_bytes)
    if not (direct and 0 < length <= most and gateway.admits(headers)):
        return None
    route, parameters = direct
    name = parameters.get("name")
    return _Head(
        route.name, name, query, headers, length, offered_id(headers), traceparent(headers)
    )


class ShortCut:
    """The fast path for one connection's small requests to /predict."""

    def __init__(
        self,
        gateway: Gateway,
        server: ServerState,
        socket: asyncio.Transport,
        hand_over: Callable[[bytes], None],
    ) -> None:
        self.gateway = gateway
        self.server = server
        self.socket = socket
        self.waiting: _Request | None = None
        self._hand_over = hand_over

    def take(self, data: bytes) -> bool:
        """Queue the data if it is one whole request that suits."""
        start = time.perf_counter()
        text, is_whole, body = data.partition(b"\r\n\r\n")
        if not (is_whole and text.startswith(b"POST ") and len(text) <= _MAX_HEAD_BYTES):
            return False
        try:
            head = _parse_head(self.gateway, text)
            if not head or head.body_bytes != len(body):
                return False
            served = self.gateway.service.store.get(head.model)
            upload = Upload(body, head.headers, head.query)
            records, rays, query, writer, ids, policies = parse_small(served, upload, parse_predict)
            if not (trade_off := served.known_trade_off(query, row_policies(rays, policies))):
                return False
            origin = Origin(head.request_id or self.gateway.new_id(), query, ids)
            request = _Request(self, data, head, origin.request_id, served.model, start)
            work = Call(records, trade_off, rays, policies)
            served.batcher.submit(Job(work, len(records), len(body), writer, request, origin))
        except Exception:  # the application meets it again, and says what it is
            return False
        self.waiting = request
        return True

    def give_up(self) -> None:
        """Hand over the request that is waiting, if there is one."""
        if request := self.waiting:
            self.waiting = None
            self._hand_over(request.data)


@dataclass(slots=True)
class _Request:
    """A request on the short cut, which waits for its batch as a `Waiter`."""

    short_cut: ShortCut
    data: bytes
    head: _Head
    id: str
    model: Model
    start: float

    def cancelled(self) -> bool:
        return self.short_cut.waiting is not self or self.short_cut.socket.is_closing()

    def set_exception(self, fault: Exception) -> None:
        self.short_cut.give_up()

    def set_result(self, reply: Reply) -> None:
        short_cut = self.short_cut
        head = self.head
        (body,) = reply.pieces
        lines = _header_lines(*short_cut.server.default_headers, *reply.headers)
        short_cut.socket.write(_OK % (lines, len(body), self.id.encode(), body))
        short_cut.waiting = None
        seconds = time.perf_counter() - self.start
        short_cut.gateway.access_log.add(
            Answered(self.id, head.traceparent, "POST", head.route, 200, seconds, self.model)
        )


def http_response(status: int, headers: Iterable[tuple[bytes, bytes]], body: bytes) -> bytes:
    return b"%s%s\r\n%s" % (STATUS_LINE[status], _header_lines(*headers), body)


@lru_cache(8)
def _header_lines(*headers: tuple[bytes, bytes]) -> bytes:
    return b"".join(b"%s: %s\r\n" % each for each in headers)
