"""What every request passes through: its id, its key, and its entry in the log and the metrics."""

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Mapping
from functools import lru_cache
from itertools import count

from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sepnet import SepnetError
from .._errors import ERROR_CODE, HttpError, error_response
from .._observability import AccessLog, Answered, logger
from .._serving import HEADERS, Service
from .predict import ANSWERED_BY, REQUEST_ID, DirectRoute
from .site import DOCS_FILES, FILES, page, route_path

_PROBE = re.compile(r"(/v2)?/health/(live|ready)")
_PAGE = re.compile(r"/|/docs|(/models/[^/]+)?/front")
_CACHED_PATHS = 256
_TRACEPARENT = re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}[\w-]{0,200}")
_OFFERED_ID = re.compile(rb"[\w.:=-]{1,128}")


class Gateway:
    """The outermost application, which checks and logs each request and passes it to its route."""

    def __init__(self, app: FastAPI, service: Service) -> None:
        self.service = service
        self._app = app
        self._direct_routes = [each for each in app.routes if isinstance(each, DirectRoute)]
        self._keys = _ApiKeys(service.settings.api_keys)
        self.access_log = AccessLog(service.metrics, only_failures=service.settings.no_access_log)
        self.new_id = map(f"{secrets.token_hex(6)}-{{:x}}".format, count()).__next__
        self.find_direct_route = lru_cache(_CACHED_PATHS)(self._find_direct_route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start = time.perf_counter()
        status = 0
        path = route_path(scope)
        headers = scope[HEADERS] = dict(scope["headers"])
        request_id = scope[REQUEST_ID] = offered_id(headers) or self.new_id()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        if direct := scope["method"] == "POST" and self.find_direct_route(path):
            scope["route"], scope["path_params"] = direct
        try:
            handler: ASGIApp = self._app
            if not (self.admits(headers) or _is_open(path)):
                handler = _turn_away(scope, path, headers.get(b"accept", b""))
            elif direct:
                handler = await scope["route"].endpoint(Request(scope, receive))
            await handler(scope, receive, send_with_id)
        except Exception as fault:
            if not isinstance(fault, SepnetError):
                logger.exception("Fault", extra={"fields": {"request_id": request_id}})
                fault = HttpError(f"sepnet has a fault. Its log has {request_id}.")
            if not status:
                await error_response(scope, fault)(scope, receive, send_with_id)
        finally:
            self.service.bodies.hold(scope, 0)
        answered = Answered(
            request_id,
            traceparent(headers),
            scope["method"],
            getattr(scope.get("route"), "name", None) or "other",
            status,
            time.perf_counter() - start,
            scope.get(ANSWERED_BY),
            scope.get(ERROR_CODE),
            is_routine=bool(_PROBE.fullmatch(path)),
        )
        self.access_log.add(answered)
        return None

    def admits(self, headers: Mapping[bytes, bytes]) -> bool:
        return self._keys.admit(headers.get(b"authorization", b""))

    def _find_direct_route(self, path: str) -> tuple[DirectRoute, dict[str, str]] | None:
        """The direct route that a path matches, and the path's parameters."""
        for route in self._direct_routes:
            if found := route.path_regex.fullmatch(path):
                return route, found.groupdict()
        return None


def offered_id(headers: Mapping[bytes, bytes]) -> str | None:
    offered = headers.get(b"x-request-id", b"")
    return offered.decode() if _OFFERED_ID.fullmatch(offered) else None


def traceparent(headers: Mapping[bytes, bytes]) -> str | None:
    offered = headers.get(b"traceparent", b"")
    return offered.decode() if _TRACEPARENT.fullmatch(offered) else None


def _is_open(path: str) -> bool:
    return path.startswith((FILES, f"{DOCS_FILES}/")) or _PROBE.fullmatch(path) is not None


def _turn_away(scope: Scope, path: str, accept: bytes) -> Response:
    """The answer to a request without a valid key.

    A browser cannot send a key when it navigates, so it gets the page, which asks for one.
    """
    message = "Send an API key, as the header `Authorization: Bearer KEY`."
    refusal = error_response(scope, HttpError(message, 401, "unauthorized"))
    if not (_PAGE.fullmatch(path) and b"text/html" in accept):
        return refusal
    shell = page(scope, "docs.html" if path == "/docs" else "index.html")
    shell.status_code = refusal.status_code
    shell.headers["WWW-Authenticate"] = refusal.headers["WWW-Authenticate"]
    return shell


class _ApiKeys:
    """The keys that callers send as bearer tokens."""

    def __init__(self, listed: str) -> None:
        """Take the keys in `listed`, between commas. With none, every request is let in."""
        self._digests = [_digest(key.encode()) for key in listed.split(",") if key.strip()]

    def admit(self, authorization: bytes) -> bool:
        if not self._digests:
            return True
        scheme, _, token = authorization.partition(b" ")
        # Digests have one length, and all are compared, so the time taken reveals nothing.
        offered = _digest(token)
        matches = [hmac.compare_digest(offered, digest) for digest in self._digests]
        return scheme.lower() == b"bearer" and any(matches)


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key.strip()).digest()
