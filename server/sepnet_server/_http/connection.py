"""One HTTP/1.1 connection: the turns of its requests, back-pressure, deadlines and its end."""

import asyncio
import socket
import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, cast

from uvicorn import Config
from uvicorn.server import ServerState

from .._errors import HttpError
from .._serving import JSON_HEADERS, Exchange, Reply
from .gateway import Gateway
from .requests import RequestReader

_VERSION = b"HTTP/1.1 "
_MAX_UNREAD_BYTES = 2**16
_MIN_PROGRESS_BYTES = 2**16  # in each `stall_seconds`
_PROBE_SECONDS = 0.02
_QUIET_LINGER_SECONDS = 1
_MAX_LINGER_SECONDS = 30


class Connection(asyncio.Protocol):
    """The protocol that uvicorn gives each socket to. Its application must be a `Gateway`.

    uvicorn's own would start a task for each request, which halves a small model's rate.
    """

    def __init__(self, config: Config, server_state: ServerState, **_: Any) -> None:
        self._gateway: Gateway = config.loaded_app
        self._server = server_state
        self._stall_seconds = self._gateway.service.settings.stall_seconds
        self._idle_seconds = config.timeout_keep_alive
        self._reader = RequestReader(self._gateway, self)
        self._running: Exchange | None = None
        self._leaving: Exchange | None = None
        """The large request whose answer may still be in the buffer."""
        self._is_retired = server_state.lame_duck
        self._is_reading = self._is_writing = True
        self._has_caller_ended = self._has_sent_version = False
        self._usual_head = b""
        self._usual_dated: object = None
        self._lingers_since: float | None = None
        self._moved_bytes = self._moved_at_progress = 0
        self._progress_time = time.perf_counter()
        """When the caller last did its part, or the server gave it the turn."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._loop = asyncio.get_running_loop()
        self._server.connections.add(self)  # type: ignore[arg-type]
        self._timer = self._loop.call_later(self._tick_seconds, self._check_deadlines)

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(self)
        self._timer.cancel()
        for exchange in filter(None, (self._running, self._reader.arriving, self._leaving)):
            exchange.abandon()
            self._gateway.release(exchange)
        self._reader.unread = b""

    def data_received(self, data: bytes) -> None:
        self._moved_bytes += len(data)
        if self._lingers_since is None:
            reader = self._reader
            was_idle = not (reader.unread or reader.arriving)
            reader.unread += data
            self._advance()
            if was_idle and (reader.unread or reader.arriving):
                self._progress_time = time.perf_counter()

    def eof_received(self) -> bool:
        """A caller that has sent all may still wait for its answers."""
        self._has_caller_ended = True
        self._advance()
        return True

    def pause_writing(self) -> None:
        self._is_writing = False

    def resume_writing(self) -> None:
        self._is_writing = True
        self._loop.call_soon(self._advance)

    def retire(self, within: float) -> None:
        """uvicorn calls this at SIGTERM. The next answer is the last."""
        self._is_retired = True

    def shutdown(self) -> None:
        """uvicorn calls this once it has stopped listening. A request in progress is answered."""
        self._is_retired = True
        if not (self._running or self._reader.arriving or self._lingers_since):
            self._close(lingers=bool(self._reader.unread))

    def send(self, exchange: Exchange, reply: Reply, /) -> bool:
        """Write the head with the body: a balancer that has passed a head on cannot retry."""
        transport, reader, pieces = self._transport, self._reader, reply.pieces
        if transport.is_closing():
            return False
        is_last = reader.is_last or self._is_retired
        size = len(pieces[0]) if len(pieces) == 1 else sum(map(len, pieces))
        dated = self._server.default_headers  # a new list each second
        if reply.headers is not JSON_HEADERS or is_last:
            template = _head(reply, dated, is_last)
        elif dated is self._usual_dated:
            template = self._usual_head
        else:
            template = self._usual_head = _head(reply, dated, is_last)
            self._usual_dated = dated
        request_id = exchange.request_id.encode()
        head = template % (request_id if reply.has_length else (request_id, size))
        if self._has_sent_version:
            head, self._has_sent_version = head.removeprefix(_VERSION), False
        if exchange.head.method == "HEAD":
            transport.write(head)
        elif len(pieces) == 1:
            transport.write(head + pieces[0])
        else:
            transport.writelines([head, *pieces])
        self._moved_bytes += size
        self._progress_time = time.perf_counter()
        self._running = None
        if exchange.held:
            self._leaving = exchange
        if is_last:
            self._close(lingers=reader.is_cut_short or bool(reader.unread) or not reader.is_last)
        if reader.unread or self._leaving or self._has_caller_ended:
            self._loop.call_soon(self._advance)
        return True

    def _advance(self, refused: Exchange | None = None) -> None:
        """Run the next request, if it is whole and the last answer has left."""
        reader = self._reader
        if self._leaving and self._is_writing:
            self._gateway.release(self._leaving)
            self._leaving = None
        if self._lingers_since is not None or self._transport.is_closing():
            if self._has_caller_ended:
                self._transport.close()
            return
        is_starved = False
        if self._is_writing and not self._running:
            if exchange := refused or reader.read():
                self._running = exchange
                self._gateway.run(exchange)
            else:
                is_starved = True
                if reader.arriving and reader.expects_continue:
                    reader.expects_continue = False
                    self._transport.write(_VERSION + b"100 Continue\r\n\r\n")
        if self._has_caller_ended:
            self._after_callers_end(is_starved)
        elif self._is_reading == (len(reader.unread) > _MAX_UNREAD_BYTES):
            self._set_reading(not self._is_reading)

    def _set_reading(self, is_reading: bool) -> None:
        if is_reading != self._is_reading and not self._has_caller_ended:
            self._is_reading = is_reading
            if is_reading:
                self._transport.resume_reading()
            else:
                self._transport.pause_reading()

    def _after_callers_end(self, is_answered: bool) -> None:
        """Close once all is answered. Meanwhile, find out whether the caller still listens.

        Only a write shows that, so the bytes with which every answer starts go ahead.
        """
        if is_answered:
            self._transport.close()
        elif self._running and not self._has_sent_version:
            self._has_sent_version = True
            self._transport.write(_VERSION)
            self._loop.call_later(_PROBE_SECONDS, self._abort_if_reset)

    def _abort_if_reset(self) -> None:
        if self._has_sent_version and not self._transport.is_closing():
            own = self._transport.get_extra_info("socket")
            if own.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                self._transport.abort()

    def _close(self, *, lingers: bool) -> None:
        """Closing on unread bytes resets the connection, and the caller may then lose its answer.

        So a caller that may still be sending is heard out first (RFC 9112, section 9.6).
        """
        if not lingers or self._has_caller_ended:
            self._transport.close()
        elif not self._transport.is_closing():
            self._lingers_since = time.perf_counter()
            self._reader.unread = b""
            self._set_reading(True)
            self._transport.write_eof()

    @property
    def _tick_seconds(self) -> float:
        return min(1, self._stall_seconds / 4)

    def _check_deadlines(self) -> None:
        """One slow timer, since setting one for each request would take too long."""
        self._timer = self._loop.call_later(self._tick_seconds, self._check_deadlines)
        self._abort_if_reset()
        now, reader = time.perf_counter(), self._reader
        unsent = self._transport.get_write_buffer_size()
        moved = self._moved_bytes - unsent
        if self._running or moved - self._moved_at_progress >= _MIN_PROGRESS_BYTES:
            self._progress_time, self._moved_at_progress = now, moved
        quiet = now - self._progress_time
        if unsent:
            if quiet > self._stall_seconds:  # it would keep its answer in memory for ever
                self._transport.abort()
        elif self._lingers_since is not None:
            if quiet > _QUIET_LINGER_SECONDS or now - self._lingers_since > _MAX_LINGER_SECONDS:
                self._transport.close()
        elif not (reader.unread or reader.arriving):
            # An unused connection may be a pool's spare one, which expects no answer.
            if quiet > (self._idle_seconds if self._moved_bytes else self._stall_seconds):
                self._transport.close()
        elif quiet > self._stall_seconds:
            part = "body" if reader.arriving else "head"
            error = HttpError(f"The request's {part} came too slowly.", 408, "too_slow")
            self._advance(reader.cut_short(error))


def _head(reply: Reply, dated: Sequence[tuple[bytes, bytes]], is_last: bool) -> bytes:
    """An answer's head, with places for its request's id and for any length that it lacks."""
    lines = [b"%s%d %s" % (_VERSION, reply.status, HTTPStatus(reply.status).phrase.encode())]
    lines += [b"%s: %s" % each for each in (*dated, *reply.headers)]
    lines += [b"connection: close"] if is_last else []
    places = [b"x-request-id: %s", *([] if reply.has_length else [b"content-length: %d"])]
    return b"\r\n".join([*(each.replace(b"%", b"%%") for each in lines), *places, b"", b""])
