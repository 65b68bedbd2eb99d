"""The requests in one connection's bytes. httptools parses them, and this holds them to limits."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import httptools

from .._errors import HttpError
from .._serving import Channel, Exchange, Head
from .gateway import Gateway

MAX_HEAD_BYTES = 2**16

_END_OF_HEAD = b"\r\n\r\n"
_CACHED_HEADS = 1_024  # one client's heads often differ only in the body's length
_MAX_CACHED_BYTES = 2**12
_CHUNKED = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
# The parser does not tell where a body ended, so it is fed up to each place where one could.
_MAY_END_CHUNKS = re.compile(rb"\n\r\n|\A\r?\n")


class _Framed(NamedTuple):
    """A head, and what it says of the bytes that follow."""

    head: Head
    length: int | None
    """None for a body in chunks."""
    is_last: bool
    expects_continue: bool


class RequestReader:
    """Parses a request only when its turn has come, so pipelined ones wait as bytes."""

    def __init__(self, gateway: Gateway, channel: Channel) -> None:
        self.unread = b""
        self.arriving: Exchange | None = None
        """The request whose body is still coming."""
        self.expects_continue = False
        self.is_last = False
        """Whether the connection ends with the latest request."""
        self.is_cut_short = False
        """Whether that request was refused before its end."""
        self._gateway = gateway
        self._channel = channel
        self._body = _Body()

    def read(self) -> Exchange | None:
        """The next request, if it is whole or has been refused."""
        try:
            return self._read_body(self.arriving) if self.arriving else self._read_head()
        except httptools.HttpParserError:
            return self.cut_short(_bad_request("The request is not valid HTTP."))
        except HttpError as refusal:
            return self.cut_short(refusal)

    def cut_short(self, error: Exception | None = None) -> Exchange:
        """The request that is being read, as the last one, with this error or else its refusal."""
        gateway = self._gateway
        exchange = self.arriving or gateway.open(gateway.head_of("", b"", {}), self._channel)
        exchange.refusal = error or exchange.refusal
        self.is_last = self.is_cut_short = True
        self.arriving, self._body = None, _Body()
        return exchange

    def _read_head(self) -> Exchange | None:
        gateway = self._gateway
        self.unread = self.unread.lstrip(b"\r\n")
        text, is_whole, rest = self.unread.partition(_END_OF_HEAD)
        if len(text) > MAX_HEAD_BYTES:
            raise _head_too_large()
        if not is_whole:
            _HeadParser(text[:_MAX_CACHED_BYTES])  # so that what is not HTTP is refused at once
            return None
        parse = _cached_head if len(text) <= _MAX_CACHED_BYTES else _parse_head
        head, length, self.is_last, self.expects_continue = parse(gateway, text)
        exchange = gateway.open(head, self._channel)
        if length is not None and length <= len(rest) and length <= gateway.free_bytes:
            exchange.content, self.unread = rest[:length], rest[length:]
            return exchange

        self.arriving, self.unread = exchange, rest
        self._body = _ChunkedBody() if length is None else _Body(length)
        if length and not exchange.refusal:
            gateway.allow_body(exchange, length, has_come=False)
        if exchange.refusal and (self.expects_continue or (length or 0) > gateway.free_bytes):
            return self.cut_short()
        return self._read_body(exchange)

    def _read_body(self, exchange: Exchange) -> Exchange | None:
        """A small body is read to its end even if it is refused, which keeps the connection."""
        body = self._body
        self.unread = body.take(self.unread)
        if body.size > self._gateway.free_bytes:
            if not exchange.refusal:
                self._gateway.allow_body(exchange, body.size, has_come=True)
            if exchange.refusal:
                return self.cut_short()
        if not body.is_whole:
            return None
        exchange.content = b"".join(body.chunks)
        self.arriving, self._body = None, _Body()
        return exchange


class _Body:
    """A body of a known length."""

    def __init__(self, length: int = 0) -> None:
        self.chunks: list[bytes] = []
        self.size = 0
        self.is_whole = False
        self._length = length

    def take(self, data: bytes) -> bytes:
        """Take its part of the data, and return the rest."""
        left = self._length - self.size
        self.on_body(data[:left])
        self.is_whole = len(data) >= left
        return data[left:]

    def on_body(self, chunk: bytes) -> None:
        self.chunks.append(chunk)
        self.size += len(chunk)


class _ChunkedBody(_Body):
    """A body in chunks. Its `on_` methods are the parser's callbacks."""

    def __init__(self) -> None:
        super().__init__()
        self._parser = httptools.HttpRequestParser(self)
        self._parser.feed_data(_CHUNKED)
        self._bytes_since_body = 0

    def take(self, data: bytes) -> bytes:
        start, size = 0, self.size
        while start < len(data) and not self.is_whole:
            found = _MAY_END_CHUNKS.search(data, start)
            end = found.end() if found else len(data)
            self._parser.feed_data(data[start:end])
            start = end
        self._bytes_since_body = self._bytes_since_body + start if size == self.size else 0
        if self._bytes_since_body > MAX_HEAD_BYTES:  # trailers count as a head
            raise _head_too_large()
        return data[start:]

    def on_message_complete(self) -> None:
        self.is_whole = True


class _HeadParser:
    """Its `on_` methods are the parser's callbacks."""

    def __init__(self, text: bytes) -> None:
        self.target = b""
        self.headers: dict[bytes, bytes] = {}
        self.hosts = 0
        self._parser = httptools.HttpRequestParser(self)
        with suppress(httptools.HttpParserUpgrade):  # an offer such as h2c is passed over
            self._parser.feed_data(text)
        del self._parser

    def on_url(self, target: bytes) -> None:
        self.target += target

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        self.hosts += name == b"host"
        self.headers[name] = value.rstrip(b" \t")

    def on_headers_complete(self) -> None:
        self.method: str = self._parser.get_method().decode()
        self.is_current = self._parser.get_http_version() == "1.1"
        self.keeps_alive = self._parser.should_keep_alive()


def _parse_head(gateway: Gateway, text: bytes) -> _Framed:
    parsed = _HeadParser(text + _END_OF_HEAD)
    target, headers, is_current = parsed.target, parsed.headers, parsed.is_current
    if is_current and parsed.hosts != 1:
        raise _bad_request("An HTTP/1.1 request needs the header Host, once.")
    encoding = headers.get(b"transfer-encoding")
    if encoding is not None and not (is_current and encoding.lower() == b"chunked"):
        raise _bad_request("The only Transfer-Encoding is chunked, in HTTP/1.1.")
    if not target.startswith(b"/") or b"#" in target:  # a whole address, as a proxy may send
        url = httptools.parse_url(target)
        target = b"%s?%s" % (url.path or b"/", url.query or b"")
    return _Framed(
        gateway.head_of(parsed.method, target, headers),
        None if encoding else int(headers.get(b"content-length", b"0").lstrip(b"0") or 0),
        not (is_current and parsed.keeps_alive),
        is_current and headers.get(b"expect", b"").lower() == b"100-continue",
    )


_cached_head = lru_cache(_CACHED_HEADS)(_parse_head)


def _bad_request(message: str) -> HttpError:
    return HttpError(message, 400, "bad_request")


def _head_too_large() -> HttpError:
    message = f"The address and the headers are over the limit of {MAX_HEAD_BYTES:,} bytes."
    return HttpError(message, 431, "head_too_large")
