"""What every request passes through: its id, its key, and its entry in the log and the metrics."""

import re
import secrets
import time
from itertools import count

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sepnet import SepnetError
from sepnet_server._errors import ERROR_CODE, InternalError, UnauthorisedError, error_response
from sepnet_server._keys import Keys
from sepnet_server._routes.page import FILES, page, route_path
from sepnet_server._routes.predict import ANSWERED_BY, predict
from sepnet_server._running.logs import AccessLog, logger
from sepnet_server._running.service import Service
from sepnet_server._wire.intake import Incoming

_PROBE = re.compile(r"(/v2)?/health/(live|ready)")
_PREDICT = re.compile(r"(?:/models/([^/]+))?/predict")
_PAGE = re.compile(r"/|(/models/[^/]+)?/front")
_REQUEST_ID = re.compile(rb"[\w.:=-]{1,128}")


class Gateway:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._keys, self._access_log = Keys(service.settings.api_keys), AccessLog()
        process = secrets.token_hex(6).encode()
        self._ids = (b"%s-%x" % (process, number) for number in count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 0
        request, path = Incoming(scope, receive), route_path(scope)
        headers = request.headers
        offered = headers.get(b"x-request-id")
        request_id = offered if offered and _REQUEST_ID.fullmatch(offered) else next(self._ids)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        # Predictions skip FastAPI, whose routing and validation cost more than the model does.
        shortcut = _PREDICT.fullmatch(path) if scope["method"] == "POST" else None
        try:
            handler = self._app
            if not (self._keys.admit(headers.get(b"authorization", b"")) or _is_open(path)):
                handler = _turn_away(scope, path, headers.get(b"accept", b""))
            elif shortcut:
                handler = await predict(self._service, request, shortcut[1])
            await handler(scope, receive, send_with_id)
        except Exception as fault:
            if not isinstance(fault, SepnetError):
                logger.exception("Fault", extra={"fields": {"request_id": request_id.decode()}})
                fault = InternalError(f"sepnet has a fault. Its log has {request_id.decode()}.")
            if not status:
                await error_response(scope, fault)(scope, receive, send_with_id)
        route = "predict" if shortcut else getattr(scope.get("route"), "name", None) or "other"
        self._record(scope, path, route, status, request_id, time.perf_counter() - start)
        return None

    def _record(
        self, scope: Scope, path: str, route: str, status: int, request_id: bytes, seconds: float
    ) -> None:
        self._service.metrics.seconds(route, status).observe(seconds)
        code = scope.get(ERROR_CODE)
        if code:
            self._service.metrics.errors(code).inc()
        elif self._service.settings.no_access_log or _PROBE.fullmatch(path):
            return
        fields = {
            "message": "Request",
            "request_id": request_id.decode(),
            "method": scope["method"],
            "route": route,
            "status": status,
            "seconds": round(seconds, 6),
        }
        if model := scope.get(ANSWERED_BY):
            fields |= {"model": model.name, "version": model.version}
        self._access_log.add(fields | {"code": code} if code else fields)


def _is_open(path: str) -> bool:
    return path.startswith(FILES) or _PROBE.fullmatch(path) is not None


def _turn_away(scope: Scope, path: str, accept: bytes) -> Response:
    """A browser cannot send a key when it navigates, so it gets the page, which asks for one."""
    error = UnauthorisedError("Send an API key, as the header `Authorization: Bearer KEY`.")
    refusal = error_response(scope, error)
    if not (_PAGE.fullmatch(path) and b"text/html" in accept):
        return refusal
    shell = page(scope)
    shell.status_code = refusal.status_code
    shell.headers["WWW-Authenticate"] = refusal.headers["WWW-Authenticate"]
    return shell
