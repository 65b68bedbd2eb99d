"""`POST /predict`. A small JSON body joins a batch, and any other is answered on a thread."""

from collections.abc import Callable
from typing import NamedTuple

import orjson
from fastapi import Request, Response

from sepnet import Predictions
from sepnet_server._running.batcher import MOST_ROWS
from sepnet_server._running.served import Served
from sepnet_server._running.service import Service
from sepnet_server._wire.body import Payload, is_json, parse_body
from sepnet_server._wire.intake import is_compressed

ANSWERED_BY = "sepnet.model"
"""The key under which a request's scope tells the log which model answered."""

_SMALL_BYTES = 16_384


class Call(NamedTuple):
    """A request, in whichever protocol it came."""

    payload: Payload
    query: bytes
    respond: Callable[[Predictions], Response]


async def predict(service: Service, request: Request, name: str | None) -> Response:
    content_type = request.headers.get("content-type", "")

    def decode(body: bytes) -> Call:
        payload = parse_body(body, content_type, service.settings)
        return Call(payload, request.scope["query_string"], json_response)

    return await answer(service, service.store.get(name), request, decode, content_type)


async def answer(
    service: Service,
    served: Served,
    request: Request,
    decode: Callable[[bytes], Call],
    content_type: str,
) -> Response:
    request.scope[ANSWERED_BY] = served.model
    async with service.intake.body(request) as body:
        is_small = len(body) <= _SMALL_BYTES and not is_compressed(body, request)
        if is_small and is_json(body, content_type):
            call = decode(body)
            if len(call.payload.records) <= MOST_ROWS:
                return call.respond(await served.predict_batched(call.payload, call.query))

        def alone() -> Response:
            call = decode(service.intake.expand(body, request))
            return call.respond(served.predict_alone(call.payload, call.query))

        return await service.bulk.run(alone)


def json_response(document: object) -> Response:
    return Response(orjson.dumps(document), media_type="application/json")
