"""One HTTP connection: uvicorn's protocol, with limits, deadlines and a short cut for /predict."""

import asyncio
import math
import re
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from .._errors import HttpError, error_response
from .._serving import CUT_OFF
from .gateway import Gateway
from .short_cut import ShortCut, http_response

MAX_HEAD_BYTES = 2**16

_MIN_PROGRESS_BYTES = 2**16  # of a body, in each `stall_seconds`
_FINAL_STATUS = re.compile(rb"HTTP/1\.1 [2-5]")  # a client waits for "100 Continue"


class _Phase(Enum):
    BETWEEN_REQUESTS = auto()
    HEAD = auto()
    BODY = auto()


class Connection(HttpToolsProtocol):
    """One caller's connection. Its application must be a `Gateway`."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._gateway: Gateway = self.app
        self._socket = transport
        self._holder = _HoldsHead(transport, self._close)
        self._short_cut = ShortCut(self._gateway, self.server_state, transport, self._parse)
        self._last_short_cut = -math.inf
        self._phase = _Phase.BETWEEN_REQUESTS
        self._received = 0
        self._head_bytes = 0
        self._is_upgrade = False
        self._answering: RequestResponseCycle | None = None
        self._read_timer: asyncio.TimerHandle | None = None
        self._write_timer: asyncio.TimerHandle | None = None
        super().connection_made(cast(asyncio.Transport, self._holder))
        self._watch_reading()  # a caller that connects owes a request

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if (cycle := self._answering) and not cycle.response_complete:
            cycle.disconnected = True  # uvicorn tells only the last request of a pipeline
            cycle.message_event.set()
        for timer in filter(None, (self._read_timer, self._write_timer)):
            timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._short_cut.waiting:  # a pipelined request must wait its turn
            self._short_cut.give_up()
        now = time.monotonic()
        is_free = self._phase is _Phase.BETWEEN_REQUESTS and not self.flow.write_paused
        is_free = is_free and (not self.cycle or self.cycle.response_complete)
        if is_free and now < self.deadline and self._short_cut.take(data):
            self._last_short_cut = now
            if self._read_timer:
                self._stop_watching_reading()
            if not self.timeout_keep_alive_task:
                self.timeout_keep_alive_handler()
        else:
            self._parse(data)

    def eof_received(self) -> None:
        self._close()

    def timeout_keep_alive_handler(self) -> None:
        """Close the connection if it is really idle.

        The short cut leaves the timer running, since setting one for each request is slow.
        """
        left = self._last_short_cut + self.timeout_keep_alive - time.monotonic()
        if left > 0:
            self.timeout_keep_alive_task = self.loop.call_later(
                left, self.timeout_keep_alive_handler
            )
        else:
            super().timeout_keep_alive_handler()

    def shutdown(self) -> None:
        self._short_cut.give_up()  # uvicorn waits only for the requests that it knows of
        super().shutdown()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, app)

    def _parse(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        while data:
            data = self._feed(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse_head()
        elif self._phase is not _Phase.BETWEEN_REQUESTS:
            if not self._read_timer:
                self._watch_reading()
        elif not self.cycle or self.cycle.response_complete:
            # A blank line, or the end of a refused body: no answer follows that would set it.
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )

    def _feed(self, data: bytes) -> bytes:
        """Parse the data, and return whatever must be parsed again."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            if not self._socket.is_closing():
                self.send_400_response("Invalid HTTP request received.")
        except httptools.HttpParserUpgrade as stop:
            if self._is_upgrade:
                return self._without_upgrade() + data[stop.args[0] :]
            self.cycle.keep_alive = False  # CONNECT, which no route answers
        return b""

    def _without_upgrade(self) -> bytes:
        """The request's head again, without its offer to upgrade.

        The parser skips the body after an offer such as `Upgrade: h2c`.
        """
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s: %s" % each for each in self.headers if each[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's has
        return b"\r\n".join([*lines, b"", b""])

    def on_message_begin(self) -> None:
        self._phase = _Phase.HEAD
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self._head_bytes > MAX_HEAD_BYTES and self._head_size() > MAX_HEAD_BYTES:
            self._refuse_head()
            raise ValueError  # which stops the parser
        self._head_bytes = 0
        self._is_upgrade = self.parser.should_upgrade() and self.parser.get_method() != b"CONNECT"
        if not self._is_upgrade:
            self._phase = _Phase.BODY
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0  # trailers count as a head
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._is_upgrade:
            return
        self._phase = _Phase.BETWEEN_REQUESTS
        self._head_bytes = 0
        self._stop_watching_reading()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._holder.release()  # an answer to HEAD has no body
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        if not self._write_timer:
            self._watch_writing(math.inf)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_timer and not self._socket.is_closing():
            self._write_timer.cancel()
            self._write_timer = None

    def _close(self) -> None:
        """Close the connection, with a deadline.

        Closing waits for what is unsent, even if that was too little to pause the writing.
        """
        if self._socket.is_closing():
            return
        if self._socket.get_write_buffer_size() and not self._write_timer:
            self._watch_writing(math.inf)
        self._socket.close()

    def _watch_reading(self) -> None:
        seconds = self._gateway.service.settings.stall_seconds
        self._read_timer = self.loop.call_later(seconds, self._check_reading, self._received)

    def _stop_watching_reading(self) -> None:
        if self._read_timer:
            self._read_timer.cancel()
            self._read_timer = None

    def _check_reading(self, received_before: int) -> None:
        is_arriving = self._received - received_before >= _MIN_PROGRESS_BYTES
        if self.flow.read_paused or (self._phase is _Phase.BODY and is_arriving):
            self._watch_reading()
        elif not self._received:
            self._socket.close()  # it may be a pool's spare connection, which expects no answer
        else:
            part = "body" if self._phase is _Phase.BODY else "head"
            self._refuse(HttpError(f"The request's {part} came too slowly.", 408, "too_slow"))

    def _watch_writing(self, unsent_before: float) -> None:
        """Abort the connection if its caller has stopped reading.

        A caller that does not read would keep its answer in memory for ever.
        """
        unsent = self._socket.get_write_buffer_size()
        if unsent_before - unsent < min(unsent, _MIN_PROGRESS_BYTES):
            self._socket.abort()
        else:
            seconds = self._gateway.service.settings.stall_seconds
            self._write_timer = self.loop.call_later(seconds, self._watch_writing, unsent)

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)

    def _refuse_head(self) -> None:
        message = f"The address and the headers are over the limit of {MAX_HEAD_BYTES:,} bytes."
        self._refuse(HttpError(message, 431, "head_too_large"))

    def _refuse(self, error: HttpError) -> None:
        """Close the connection, with the error as its answer unless that would be another's."""
        if self._socket.is_closing():
            return
        cycle = self.cycle
        is_own = self._phase is _Phase.BODY and not self.pipeline
        if is_own and not cycle.response_started:
            cast(Any, cycle.scope)[CUT_OFF] = error  # for the application to log and count
        else:
            self._gateway.service.metrics.errors(error.code).inc()
        if not cycle or (not cycle.response_started if is_own else cycle.response_complete):
            response = error_response({}, error)
            headers = [*response.raw_headers, (b"connection", b"close")]
            self._socket.write(http_response(error.status, headers, bytes(response.body)))
        self._close()


class _HoldsHead:
    """A transport on which an answer's head leaves together with its body.

    uvicorn writes the two apart. A balancer that has passed the head on can no longer retry, so a
    process that was killed between the writes would fail the request.
    """

    def __init__(self, transport: asyncio.Transport, close: Callable[[], None]) -> None:
        self._transport = transport
        self._close = close
        self._head = b""
        self.is_closing = transport.is_closing  # asked at every request

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and _FINAL_STATUS.match(data):
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def close(self) -> None:
        self.release()
        self._close()

    def release(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")
