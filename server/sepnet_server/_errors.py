"""Every failure, as `{"error": ..., "code": ...}` with a fitting status."""

import math
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, NotRequired

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import Scope
from typing_extensions import TypedDict

from sepnet import SepnetError
from sepnet._errors import InputError, quote

ERROR_CODE = "sepnet.error"
"""The key under which a request's scope tells the logs and metrics how it failed."""

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    503: {"Retry-After": "1"},
}


class Error(TypedDict):
    """What is wrong, where, and what would be accepted, with a stable name for programs."""

    error: str
    code: str
    row: NotRequired[int]
    """When one record is at fault: its position, from 0."""
    nearest: NotRequired[dict[str, float]]
    """When bounds cannot be met: the nearest values that can, which `ray` has."""
    ray: NotRequired[list[float]]
    policies: NotRequired[list[str]]
    """When a request names no trade-off and there is no default: those that it could name."""


class HttpError(SepnetError):
    """A refusal that only a server can give."""

    def __init__(self, message: str, status: int = 500, code: str = "internal_error") -> None:
        super().__init__(message, code=code)
        self.status = status
        self.headers: Mapping[str, str] = {}


def overloaded(cause: str, seconds: float = 1) -> HttpError:
    """`seconds` is how long it will be until there is room."""
    error = HttpError(f"{cause} Try again shortly.", 429, "overloaded")
    error.headers = {"Retry-After": str(max(1, math.ceil(seconds)))}
    return error


def error_response(scope: Scope, error: SepnetError) -> Response:
    scope[ERROR_CODE] = error.code
    # A message may quote a lone surrogate, which JSON in UTF-8 cannot hold.
    message = str(error).encode(errors="replace").decode()
    document = orjson.dumps({"error": message, "code": error.code, **error.details})
    headers = getattr(error, "headers", None) or _HEADERS.get(error.status)
    return Response(document, error.status, headers, "application/json")


def invalid_parameter(faults: Sequence[Mapping[str, Any]]) -> InputError:
    """Pydantic's first fault, without the value: NaN cannot be written as JSON."""
    first = faults[0]
    known = first["type"] != "extra_forbidden"
    cause = first["msg"] if known else "This route has no such parameter; /docs lists them"
    return InputError(f"Parameter {quote(first['loc'][-1])}: {cause}.", code="invalid_parameter")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(SepnetError)
    async def refused(request: Request, error: SepnetError) -> Response:
        return error_response(request.scope, error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, invalid: RequestValidationError) -> Response:
        return error_response(request.scope, invalid_parameter(invalid.errors()))

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, fault: HTTPException) -> Response:
        route = f"{request.method} {quote(request.scope['path'])}"
        code = HTTPStatus(fault.status_code).name.lower()
        message = f"{fault.detail}: {route}. /docs lists the routes."
        response = error_response(request.scope, HttpError(message, fault.status_code, code))
        response.headers.update(fault.headers or {})
        if fault.status_code == HTTPStatus.METHOD_NOT_ALLOWED:  # Starlette names one route's only
            response.headers["Allow"] = ", ".join(_methods_of(app, request.scope))
        return response


def _methods_of(app: FastAPI, scope: Scope) -> list[str]:
    def is_allowed(method: str) -> bool:
        asked = {**scope, "method": method}
        return any(each.matches(asked)[0] is Match.FULL for each in app.routes)

    return [*filter(is_allowed, ("GET", "HEAD", "POST"))] or ["GET", "HEAD"]  # of a static file
