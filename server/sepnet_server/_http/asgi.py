"""Passing an exchange to FastAPI, which has every route but those for predictions."""

import asyncio
from typing import Any

from fastapi import Request
from starlette.types import ASGIApp, Message

from .._errors import ERROR_CODE
from .._serving import Exchange, Reply, Upload

_EXCHANGE = "sepnet.exchange"
_NOT_MODIFIED = 304


def exchange_of(request: Request) -> Exchange:
    exchange: Exchange = request.scope[_EXCHANGE]
    return exchange


def upload_of(request: Request) -> Upload:
    exchange = exchange_of(request)
    return Upload(exchange.content, exchange.head.headers, exchange.head.query)


async def reply_of_app(app: ASGIApp, exchange: Exchange, root_path: str) -> Reply:
    """Run an application whose routes take their bodies from `upload_of`."""
    scope: dict[str, Any] = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": exchange.head.method,
        "scheme": "http",
        "root_path": root_path,
        "path": root_path + exchange.head.path,
        "query_string": exchange.head.query,
        "headers": [*exchange.head.headers.items()],
        _EXCHANGE: exchange,
    }
    messages: list[Message] = []

    async def send(message: Message) -> None:
        messages.append(message)

    try:
        await app(scope, asyncio.get_running_loop().create_future, send)  # nothing is received
    finally:
        exchange.route = getattr(scope.get("route"), "name", None) or "other"
    exchange.code = scope.get(ERROR_CODE)
    start, *bodies = messages
    status, headers = start["status"], start["headers"]
    has_length = status == _NOT_MODIFIED or b"content-length" in dict(headers)
    return Reply([each.get("body", b"") for each in bodies], headers, status, has_length)
