"""Every failure, as `{"error": ..., "code": ...}` with a fitting status."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from sepnet._errors import SepnetError, quote


class Error(TypedDict):
    """What is wrong, where, and what would be accepted, with a stable name for programs."""

    error: str
    code: str


class NotFoundError(SepnetError):
    status = 404
    code = "unknown_model"


class VersionConflictError(SepnetError):
    status = 409
    code = "version_conflict"


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(SepnetError)
    async def refused(_: Request, error: SepnetError) -> Response:
        return _response(error.status, str(error), error.code)

    @app.exception_handler(RequestValidationError)
    async def invalid_parameter(_: Request, invalid: RequestValidationError) -> Response:
        # FastAPI's own handler echoes the value, and NaN cannot be written as JSON.
        first = invalid.errors()[0]
        known = first["type"] != "extra_forbidden"
        cause = first["msg"] if known else "This route has no such parameter; /docs lists them"
        return _response(422, f"Parameter {quote(first['loc'][-1])}: {cause}.", "invalid_parameter")

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        route = f"{request.method} {quote(request.url.path)}"
        message = f"{error.detail}: {route}. /docs lists the routes."
        code = HTTPStatus(error.status_code).name.lower()
        return _response(error.status_code, message, code, error.headers)


def _response(
    status: int, message: str, code: str, headers: Mapping[str, str] | None = None
) -> Response:
    return JSONResponse(Error(error=message, code=code), status, headers)
