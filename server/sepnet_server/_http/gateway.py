"""What every request passes through: its id, its key, the limit on its body, and its route."""

import asyncio
import re
import secrets
import time
from collections.abc import Mapping
from itertools import count
from urllib.parse import unquote

from fastapi import FastAPI, Request, Response
from starlette.types import Receive, Scope, Send

from .._errors import HttpError, error_response
from .._observability import AccessLog
from .._serving import SMALL_BYTES, Channel, Exchange, Head, Key, Reply, Service, predict, too_large
from .asgi import reply_of_app
from .prediction_routes import prediction_routes
from .site import DOCS_FILES, FILES, page

_PROBE = re.compile(r"(/v2)?/health/(live|ready)")
_PAGE = re.compile(r"/|/docs|(/models/[^/]+)?/front")
_OF_A_MODEL = re.compile(r"(?:/v2)?/models/([^/]+)")
_OF_NO_MODEL = frozenset({"/", "/models", "/v2"})
_OF_ALL_MODELS = frozenset({"/metrics", "/docs", "/openapi.json"})
_TRACEPARENT = re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}[\w-]{0,200}")
_OFFERED_ID = re.compile(rb"[\w.:=-]{1,128}")
_NOBODY = Key(None)


class _Awaited:
    """A channel whose reply is waited for."""

    def __init__(self) -> None:
        self.reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()

    def send(self, exchange: Exchange, reply: Reply, /) -> bool:
        if not self.reply.cancelled():
            self.reply.set_result(reply)
        return not self.reply.cancelled()


class Gateway:
    """A connection calls `open` with a head, `allow_body` as the body comes, and then `run`."""

    def __init__(self, app: FastAPI, service: Service) -> None:
        self.service = service
        self._app = app
        self._log = AccessLog(service.metrics, only_failures=service.settings.no_access_log)
        self._max_body_bytes = service.settings.max_body_bytes
        self.free_bytes = min(SMALL_BYTES, self._max_body_bytes)
        """A body up to this size needs no `allow_body`."""
        self._new_id = map(f"{secrets.token_hex(6)}-{{:x}}".format, count()).__next__

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The server as an ASGI application: for uvicorn's lifespan, and for use in a process."""
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        channel = _Awaited()
        target = b"%s?%s" % (scope["raw_path"], scope["query_string"])
        exchange = self.open(self.head_of(scope["method"], target, dict(scope["headers"])), channel)
        try:
            exchange.content = await Request(scope, receive).body()
            if not exchange.refusal:
                self.allow_body(exchange, len(exchange.content), has_come=True)
            self.run(exchange)
            reply = await channel.reply
            response = Response(b"".join(reply.pieces), reply.status)
            own = [] if reply.has_length else response.raw_headers
            response.raw_headers = [*own, *reply.headers]
            response.headers["X-Request-Id"] = exchange.request_id
            return await response(scope, receive, send)
        finally:
            exchange.abandon()
            self.release(exchange)

    def head_of(self, method: str, target: bytes, headers: Mapping[bytes, bytes]) -> Head:
        raw_path, _, query = target.partition(b"?")
        path = unquote(raw_path.decode("latin-1"))
        model = _OF_A_MODEL.match(path)
        route, parse, named = "other", None, {"name": model[1]} if model else {}
        for each in prediction_routes(self._app) if method == "POST" else ():
            if found := each.path.fullmatch(path):
                route, parse, named = each.name, each.parse, found.groupdict()
                break
        is_probe = _PROBE.fullmatch(path) is not None
        offered_id, trace = headers.get(b"x-request-id", b""), headers.get(b"traceparent", b"")
        return Head(
            method,
            path,
            query,
            headers,
            offered_id.decode() if _OFFERED_ID.fullmatch(offered_id) else None,
            trace.decode() if _TRACEPARENT.fullmatch(trace) else None,
            route,
            parse,
            named.get("name"),
            named.get("version"),
            is_probe,
            is_probe or path.startswith((FILES, f"{DOCS_FILES}/")),
        )

    def open(self, head: Head, channel: Channel) -> Exchange:
        """A new exchange, which has its `refusal` if the caller may not ask for this."""
        keyring = self.service.keyring
        key = keyring.anyone or keyring.find(head.headers.get(b"authorization", b""))
        request_id = head.offered_id or self._new_id()
        now = time.perf_counter()
        exchange = Exchange(head, request_id, key or _NOBODY, head.route, now, channel, self._log)
        if (key is None or key.policies or key.models) and not head.is_open:
            exchange.refusal = self._forbid(key, head) if key else _ask_for_key(exchange)
        return exchange

    def allow_body(self, exchange: Exchange, size: int, *, has_come: bool) -> None:
        """Give the exchange its `refusal` if a body of this size is too much."""
        if size > self._max_body_bytes:
            exchange.refusal = too_large(self._max_body_bytes)
        elif has_come:
            try:
                self.service.held.hold(exchange, size)
            except HttpError as refusal:
                exchange.refusal = refusal

    def run(self, exchange: Exchange) -> None:
        """Start on a request whose turn has come. Its answer goes to its channel, now or later."""
        head, refusal = exchange.head, exchange.refusal
        try:
            if isinstance(refusal, Reply):
                exchange.answer(refusal)
            elif refusal:
                exchange.refuse(refusal)
            elif head.parse:
                served = self.service.store.get(head.model, head.version, exchange.caller)
                predict(self.service, served, exchange, head.parse)
            else:
                reply = reply_of_app(self._app, exchange, self.service.settings.root_path)
                exchange.after(reply, exchange.answer)
        except Exception as fault:
            exchange.refuse(fault)

    def release(self, exchange: Exchange) -> None:
        """Count its bytes no longer, since its answer has left or its caller has."""
        self.service.held.hold(exchange, 0)

    def _forbid(self, key: Key, head: Head) -> HttpError | None:
        """Why a key that is restricted may not ask for this. A new route is closed to it too."""
        if key.policies and not head.parse:
            return key.only_predicts()
        if head.path in _OF_NO_MODEL or not key.models:
            return None
        model = head.model or self.service.store.default
        if head.path in _OF_ALL_MODELS or not key.reaches(model):
            return key.forbidden(
                f"reaches only the model {', '.join(key.models)}, by /models/{key.models[0]}."
            )
        return None


def _ask_for_key(exchange: Exchange) -> HttpError | Reply:
    """The answer to a request without a valid key.

    A browser cannot send a key when it navigates, so it gets the page, which asks for one.
    """
    head = exchange.head
    message = "Send an API key, as the header `Authorization: Bearer KEY`."
    error = HttpError(message, 401, "unauthorized")
    if not (_PAGE.fullmatch(head.path) and b"text/html" in head.headers.get(b"accept", b"")):
        return error
    shell = page(head.path, "docs.html" if head.path == "/docs" else "index.html")
    shell.status_code = error.status
    shell.headers["WWW-Authenticate"] = error_response({}, error).headers["WWW-Authenticate"]
    exchange.code = error.code
    return Reply.of(shell)
