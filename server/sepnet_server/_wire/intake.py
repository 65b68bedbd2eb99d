"""Receiving bodies, with a bound on each one and on all that are held at once."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import Receive, Scope

from sepnet._errors import InputError, TooLargeError
from sepnet_server._errors import OverloadedError

_GZIP = b"\x1f\x8b"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_LARGEST_BODIES_AT_ONCE = 8
_FREE_BYTES = 2**16  # so that uploads cannot crowd out small requests


class Incoming:
    """A request. Starlette's would search its list of headers for each one that is read."""

    __slots__ = ("content_type", "headers", "receive", "scope")

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope, self.receive = scope, receive
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.content_type = self.headers.get(b"content-type", b"").decode("latin-1")


class Intake:
    def __init__(self, most: int) -> None:
        self._most, self._held = most, 0

    async def body(self, request: Incoming) -> bytes:
        """The body as sent. It is refused as soon as it is known to be too long."""
        if int(request.headers.get(b"content-length", 0)) > self._most:
            raise _too_large(self._most)
        chunks, size, more = [], 0, True
        try:
            while more:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise invalid_body("The client left before its body had arrived.")
                chunk, more = message.get("body", b""), message.get("more_body", False)
                chunks.append(chunk)
                size += len(chunk)
                self._held += len(chunk)
                if size > self._most:
                    raise _too_large(self._most)
                if size > _FREE_BYTES and self._held > _LARGEST_BODIES_AT_ONCE * self._most:
                    raise OverloadedError("Too many large bodies are waiting. Try again shortly.")
            return b"".join(chunks)
        finally:
            self._held -= size

    @contextmanager
    def holding(self, body: bytes) -> Iterator[None]:
        """Count a body towards the bound while it waits for a thread."""
        self._held += len(body)
        try:
            yield
        finally:
            self._held -= len(body)

    def expand(self, body: bytes, request: Incoming) -> bytes:
        """The body, decompressed if it is compressed."""
        if not is_compressed(body, request):
            return body
        stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            content = stream.decompress(body, self._most + 1)
        except zlib.error as fault:
            raise invalid_body(f"The body is not valid gzip or deflate: {fault}.") from None
        if len(content) > self._most:
            raise _too_large(self._most)
        if not stream.eof or stream.unused_data:
            raise invalid_body("The compressed body is cut short, or has more after its end.")
        return content


def is_compressed(body: bytes, request: Incoming) -> bool:
    return body.startswith(_GZIP) or request.headers.get(b"content-encoding") == b"deflate"


def invalid_body(message: str) -> InputError:
    return InputError(message, code="invalid_body")


def _too_large(most: int) -> TooLargeError:
    return TooLargeError(f"The body is over the limit of {most:,} bytes. Split it up.")
