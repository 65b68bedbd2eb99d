"""`POST /predict`, and the steps that /v2 shares with it.

A small body is parsed at once, and joins a batch. Any other is parsed in the worker process. Its
rows then join a batch too if they are few, and run in pieces on a thread if they are many.
A request for reasons, or a trial, goes that second way whatever its size.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import orjson
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from sepnet._arrays import size_of
from sepnet._inputs import Encoder
from sepnet._runtime import Batch, Call, Outputs, Predictor, PreparedCall, Result, row_policies
from .._errors import HttpError
from .._serving import (
    MAX_BATCH_ROWS,
    BodyLimits,
    Job,
    NeedsIsolation,
    Origin,
    Parsed,
    Parser,
    Reply,
    ServedModel,
    Service,
    Upload,
    Writer,
)
from .records import parse_body

Value = TypeVar("Value")

ANSWERED_BY = "sepnet.model"
"""The key under which a request's scope tells the log which model answered."""
REQUEST_ID = "sepnet.request_id"
SMALL_BYTES = 2**15

_NUMPY = orjson.OPT_SERIALIZE_NUMPY


class DirectRoute(APIRoute):
    """A POST route that the gateway calls itself, since FastAPI's layers cost more than the model.

    Its endpoint takes the request alone, and parses whatever it needs.
    """


def predict_endpoint(service: Service) -> Callable[..., Awaitable[Response]]:
    async def predict(request: Request) -> Response:
        """Predict records at the trade-off that a ray names, or that bounds select."""
        served = service.store.get(request.path_params.get("name"))
        return await answer(service, served, request, parse_predict)

    return predict


def parse_predict(upload: Upload, encoder: Encoder, limits: BodyLimits) -> Parsed:
    body = parse_body(upload, encoder, limits)
    writer = _JsonWriter(b',"ids":[%s]' % b",".join(body.ids)) if body.ids else _PLAIN
    return Parsed(body.records, body.rays, upload.query, writer, body.ids, body.policies)


def parse_small(served: ServedModel, upload: Upload, parse: Parser) -> Parsed:
    """Parse a body in the server's own process.

    It raises NeedsIsolation for all but a few, cheap records.
    """
    if len(upload.content) > SMALL_BYTES:
        raise NeedsIsolation
    parsed = parse(upload, served.predictor.encoder, served.limits)
    if not _shares_a_batch(served, len(parsed.records), parsed.query):
        raise NeedsIsolation
    return parsed


def _shares_a_batch(served: ServedModel, rows: int, query: bytes) -> bool:
    asked = served.asked(query)
    return rows <= MAX_BATCH_ROWS and not (asked.reasons or asked.trial)


async def answer(
    service: Service, served: ServedModel, request: Request, parse: Parser
) -> Response:
    request.scope[ANSWERED_BY] = served.model
    upload = await service.bodies.read(request)
    with suppress(NeedsIsolation):
        records, rays, query, writer, ids, policies = parse_small(served, upload, parse)
        named = row_policies(rays, policies)
        trade_off = served.known_trade_off(query, named) or await unless_left(
            request, served.trade_off(query, named)
        )
        work = Call(records, trade_off, rays, policies)
        origin = Origin(request.scope[REQUEST_ID], query, ids)
        return await _in_batch(served, work, len(records), len(upload.content), writer, origin)
    served.check_query(upload.query)  # a bad query is refused before any parsing
    parsing = service.parsing.run(partial(served.parse_isolated, parse, upload))
    del upload
    parsed = await unless_left(request, parsing)
    (tensors, (call,)), query, writer, _, entries, policies = parsed
    held_bytes = size_of(tensors) + sum(map(len, entries))
    service.bodies.hold(request.scope, held_bytes + call.rows * served.answer_bytes)
    resolving = served.trade_off(query, row_policies(call.row_rays, policies))
    batch = Batch(tensors, [call.at(await unless_left(request, resolving), policies)])
    origin = Origin(request.scope[REQUEST_ID], query, entries=entries)
    if _shares_a_batch(served, call.rows, query):
        return await unless_left(request, _in_batch(served, batch, call.rows, 0, writer, origin))
    queue = service.reasons if served.asked(query).reasons else service.bulk
    apart = queue.run(partial(served.predict_apart, batch, parsed, origin))
    return ReplyResponse(await unless_left(request, apart))


async def unless_left(request: Request, work: Awaitable[Value]) -> Value:
    """The work's result. If the caller leaves first, work that has not begun is dropped."""

    async def leaving() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working = asyncio.ensure_future(work)
    watching = asyncio.ensure_future(leaving())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise HttpError("The caller left before its answer was ready.", 499, "caller_left")
        return working.result()
    finally:
        working.cancel()
        watching.cancel()


async def _in_batch(
    served: ServedModel,
    work: Call | Batch,
    rows: int,
    body_bytes: int,
    writer: Writer,
    origin: Origin,
) -> Response:
    reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
    served.batcher.submit(Job(work, rows, body_bytes, writer, reply, origin))
    return ReplyResponse(await reply)


@dataclass(frozen=True)
class _JsonWriter(Writer):
    ids: bytes = b""
    """The document's last field, if the caller sent ids."""

    def write(self, predictor: Predictor, result: Result) -> Reply:
        call, outputs, rows = result
        return Reply([predictor.json_opening(call) + outputs.json(rows) + self._closing(call)])

    def write_bulk(
        self, predictor: Predictor, call: PreparedCall, pieces: Iterable[Outputs]
    ) -> Reply:
        texts = [predictor.json_opening(call)]
        for outputs in pieces:
            texts += [outputs.json(), b","]
        texts[-1] = self._closing(call)
        return Reply(texts)

    def _closing(self, call: PreparedCall) -> bytes:
        warnings = orjson.dumps(call.warnings, option=_NUMPY) if call.warnings else b"[]"
        return b'],"warnings":%s%s}' % (warnings, self.ids)


_PLAIN = _JsonWriter()


class ReplyResponse(Response):
    """A `Reply` as a response.

    It sends piece by piece, so that no copy of a large answer is made.
    """

    def __init__(self, reply: Reply) -> None:
        self.status_code = 200
        self.background = None
        self.raw_headers = [
            (b"content-length", b"%d" % sum(map(len, reply.pieces))),
            *reply.headers,
        ]
        self._pieces = reply.pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        for left, piece in zip(range(len(self._pieces), 0, -1), self._pieces, strict=True):
            await send({"type": "http.response.body", "body": piece, "more_body": left > 1})
