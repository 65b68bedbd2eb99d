"""The Open Inference Protocol, which Triton's and KServe's clients speak."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from sepnet_server._routes.predict import Call, answer
from sepnet_server._running.served import Served
from sepnet_server._running.service import Service
from sepnet_server._wire.inference import HEADER_LENGTH, metadata, split_body
from sepnet_server._wire.intake import Incoming
from sepnet_server._wire.openapi import INFER_BODY


def v2_routes(service: Service, model_name: Any) -> APIRouter:
    """`model_name` documents the path parameter."""
    router = APIRouter(prefix="/v2")

    @router.get("")
    async def server_metadata() -> dict[str, Any]:
        return {
            "name": "sepnet",
            "version": version("sepnet"),
            "extensions": ["binary_tensor_data"],
        }

    @router.get("/health/live")
    async def server_live() -> dict[str, bool]:
        return {"live": True}

    @router.get("/health/ready")
    async def server_ready() -> dict[str, bool]:
        service.check_ready()
        return {"live": True, "ready": True}  # the specification reads one, and KServe the other

    async def latest(name: str = model_name) -> Served:
        return service.store.get(name)

    async def pinned(version: str, name: str = model_name) -> Served:
        return service.store.get(name, version)

    router.include_router(_model_routes(service, Depends(latest)), prefix="/models/{name}")
    router.include_router(
        _model_routes(service, Depends(pinned)), prefix="/models/{name}/versions/{version}"
    )
    return router


def _model_routes(service: Service, chosen: Any) -> APIRouter:
    router = APIRouter()

    @router.get("")
    async def model_metadata(served: Served = chosen) -> dict[str, Any]:
        return metadata(served.description, served.example)

    @router.get("/ready")
    async def model_ready(served: Served = chosen) -> dict[str, Any]:
        return {"name": served.model.name, "ready": True}

    @router.post("/infer", openapi_extra={"requestBody": INFER_BODY})
    async def infer(request: Request, served: Served = chosen) -> Response:
        """One input tensor for each raw column. `parameters` are those of /predict."""

        def decode(body: bytes) -> Call:
            inference, binary = split_body(body, request.headers.get(HEADER_LENGTH))
            payload = inference.payload(binary, served.description, service.settings)
            query = request.scope["query_string"] + b"&" + inference.query()
            return Call(payload, query, inference.respond)

        incoming = Incoming(request.scope, request.receive)
        return await answer(service, served, incoming, decode, "application/json")

    return router
