"""Receiving bodies, with a bound on each one and on all the bytes that requests hold at once."""

from fastapi import Request
from starlette.types import Scope

from sepnet._errors import InputError, TooLargeError
from .._errors import overloaded
from .messages import Upload

HEADERS = "sepnet.headers"
"""The key under which the gateway leaves a request's headers in its scope, as a dictionary."""
CUT_OFF = "sepnet.cut_off"
"""The key under which a connection leaves the error with which it cut a body off."""

_HELD = "sepnet.held"
_MAX_FULL_BODIES = 8
_FREE_BYTES = 2**16  # so that uploads cannot crowd out small requests


class BodyReader:
    """Reads requests' bodies, and counts the bytes that they hold."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._held = 0

    async def read(self, request: Request) -> Upload:
        """The body as sent. It is refused as soon as it is known to be too long."""
        headers = request.scope[HEADERS]
        if int(headers.get(b"content-length", 0)) > self._max_bytes:
            raise too_large(self._max_bytes)
        chunks = []
        size = 0
        more = True
        while more:
            message = await request.receive()
            if message["type"] == "http.disconnect":
                left = invalid_body("The client left before its body had arrived.")
                raise request.scope.pop(CUT_OFF, left)
            chunks.append(message.get("body", b""))
            more = message.get("more_body", False)
            size += len(chunks[-1])
            if size > self._max_bytes:
                raise too_large(self._max_bytes)
            self.hold(request.scope, size)
        return Upload(b"".join(chunks), headers, request.scope["query_string"])

    def hold(self, scope: Scope, size: int) -> None:
        """Count a request as holding this many bytes, until it says otherwise or has ended."""
        others = self._held - scope.get(_HELD, 0)
        if others and size > _FREE_BYTES and others + size > _MAX_FULL_BODIES * self._max_bytes:
            raise overloaded("Too many large requests are waiting.")
        scope[_HELD] = size
        self._held = others + size


def invalid_body(message: str) -> InputError:
    return InputError(message, code="invalid_body")


def too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"The body is over the limit of {limit:,} bytes. Split it up.")
