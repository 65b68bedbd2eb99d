"""The routes under /v2."""

from collections.abc import AsyncIterator, Mapping
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI

from sepnet import SepnetError
from .._errors import HttpError
from .._http import add_prediction_route, get_and_head, path_parameter
from .._serving import ServedModel, Service
from .inference import BYTES, Inference, metadata, parse_inference

_TAGS: Any = ["Open Inference Protocol"]


def add_v2_routes(app: FastAPI, service: Service, model_name: Any) -> None:
    """`model_name` documents the path parameter."""
    app.include_router(_server_routes(service, model_name), tags=_TAGS)
    content = {"application/json": {"schema": _inlined(Inference.model_json_schema())}}
    name = path_parameter("name", model_name)
    for prefix, parameters in (
        ("/v2/models/{name}", [name]),
        ("/v2/models/{name}/versions/{version}", [name, path_parameter("version")]),
    ):
        add_prediction_route(
            app,
            f"{prefix}/infer",
            "infer",
            parse_inference,
            description="One input tensor for each raw column. `parameters` are those of /predict.",
            tags=_TAGS,
            openapi_extra={
                "parameters": parameters,
                "requestBody": {"required": True, "content": content},
            },
        )


def _server_routes(service: Service, model_name: Any) -> APIRouter:
    router = APIRouter(prefix="/v2")

    @router.get("")
    async def server_metadata() -> dict[str, Any]:
        return {
            "name": "sepnet",
            "version": version("sepnet"),
            "extensions": ["binary_tensor_data", "model_configuration"],
        }

    @get_and_head(router, "/health/live", dependencies=[Depends(_unready_as_4xx)])
    async def server_live() -> dict[str, bool]:
        await service.check_live()
        return {"live": True}

    @get_and_head(router, "/health/ready", dependencies=[Depends(_unready_as_4xx)])
    async def server_ready() -> dict[str, bool]:
        await service.check_ready()
        return {"live": True, "ready": True}  # the specification reads one, and KServe the other

    async def latest(name: str = model_name) -> ServedModel:
        return service.store.get(name)

    async def pinned(version: str, name: str = model_name) -> ServedModel:
        return service.store.get(name, version)

    router.include_router(_model_routes(service, Depends(latest)), prefix="/models/{name}")
    router.include_router(
        _model_routes(service, Depends(pinned)), prefix="/models/{name}/versions/{version}"
    )
    return router


def _model_routes(service: Service, chosen: Any) -> APIRouter:
    router = APIRouter()

    @router.get("")
    async def model_metadata(served: ServedModel = chosen) -> dict[str, Any]:
        return metadata(served.predictor, served.example)

    @router.get("/config")
    async def model_config(served: ServedModel = chosen) -> dict[str, Any]:
        """The metadata, in the form of Triton's model configuration."""
        declared = metadata(served.predictor, served.example)
        return {
            "name": declared["name"],
            "platform": declared["platform"],
            "max_batch_size": 0,  # which says that `dims` includes the rows
            "input": [*map(_configured, declared["inputs"])],
            "output": [*map(_configured, declared["outputs"])],
        }

    @get_and_head(router, "/ready", dependencies=[Depends(_unready_as_4xx)])
    async def model_ready(served: ServedModel = chosen) -> dict[str, Any]:
        service.store.check_ready(served.model.name)
        return {"name": served.model.name, "ready": True}

    return router


async def _unready_as_4xx() -> AsyncIterator[None]:
    """Turn a 503 into a 400.

    The protocol's probes say "false" with a 4xx, where sepnet's other routes give 503.
    """
    try:
        yield
    except SepnetError as refusal:
        if refusal.status != 503:
            raise
        raise HttpError(str(refusal), 400, refusal.code) from None


def _configured(tensor: Mapping[str, Any]) -> dict[str, Any]:
    kind = "STRING" if tensor["datatype"] == BYTES else tensor["datatype"]
    return {"name": tensor["name"], "data_type": f"TYPE_{kind}", "dims": tensor["shape"]}


def _inlined(schema: Any, definitions: Mapping[str, Any] = {}) -> Any:
    """A schema without references, which /docs would look up in the whole of its own document."""
    if isinstance(schema, list):
        return [_inlined(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    definitions = schema.pop("$defs", definitions)
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    return {key: _inlined(value, definitions) for key, value in schema.items()}
