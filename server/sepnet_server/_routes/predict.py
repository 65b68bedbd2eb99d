"""`POST /predict`. A small JSON body joins a batch, and any other is answered on a thread."""

from collections.abc import Callable
from typing import NamedTuple

import orjson
from fastapi import Response

from sepnet import Predictions
from sepnet_server._running.batcher import MOST_ROWS
from sepnet_server._running.served import Served
from sepnet_server._running.service import Service
from sepnet_server._wire.body import Payload, is_json, parse_body
from sepnet_server._wire.intake import Incoming, is_compressed

ANSWERED_BY = "sepnet.model"
"""The key under which a request's scope tells the log which model answered."""

_SMALL_BYTES = 16_384


class Call(NamedTuple):
    """A request, in whichever protocol it came."""

    payload: Payload
    query: bytes
    respond: Callable[[Predictions], Response]


async def predict(service: Service, request: Incoming, name: str | None) -> Response:
    served = service.store.get(name)

    def decode(body: bytes) -> Call:
        pictures = served.takes_pictures
        payload = parse_body(body, request.content_type, service.settings, pictures=pictures)
        return Call(payload, request.scope["query_string"], JsonResponse)

    return await answer(service, served, request, decode, request.content_type)


async def answer(
    service: Service,
    served: Served,
    request: Incoming,
    decode: Callable[[bytes], Call],
    content_type: str,
) -> Response:
    request.scope[ANSWERED_BY] = served.model
    body = await service.intake.body(request)
    is_small = len(body) <= _SMALL_BYTES and not is_compressed(body, request)
    # Decoding even a small file can take long, so no picture is decoded on the event loop.
    if is_small and not served.takes_pictures and is_json(body, content_type):
        payload, query, respond = decode(body)
        if len(payload.records) <= MOST_ROWS:
            return respond(await served.predict_batched(payload, query))

    def alone() -> Response:
        payload, query, respond = decode(service.intake.expand(body, request))
        return respond(served.predict_alone(payload, query))

    with service.intake.holding(body):
        return await service.bulk.run(alone)


class JsonResponse(Response):
    """Its headers are known, so it skips the work of finding them."""

    def __init__(self, document: object) -> None:
        self.status_code, self.background, self.body = 200, None, orjson.dumps(document)
        self.raw_headers = [
            (b"content-length", b"%d" % len(self.body)),
            (b"content-type", b"application/json"),
        ]
