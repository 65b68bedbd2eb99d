"""The application, put together."""

from importlib.metadata import version
from typing import Annotated

from fastapi import Path, Query
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from sepnet import Description
from sepnet_server._errors import Error, handle_errors
from sepnet_server._gateway import Gateway
from sepnet_server._routes.model import model_routes
from sepnet_server._routes.page import add_page
from sepnet_server._routes.server import descriptions, server_routes
from sepnet_server._routes.v2 import v2_routes
from sepnet_server._running.service import Service
from sepnet_server._settings import Settings
from sepnet_server._wire.queries import ModelQuery


def create_app(settings: Settings | None = None) -> ASGIApp:
    """Default settings: the environment's."""
    service = Service(settings or Settings())
    app = FastAPIOffline(  # /docs then loads nothing from a CDN
        title="sepnet",
        summary="A Pareto-optimal model on demand.",
        version=version("sepnet"),
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Error}, 422: {"model": Error}},
        lifespan=service.lifespan,
    )
    handle_errors(app)

    loaded = descriptions(service)
    model_name = Path(description="The bundle's folder name.", examples=[loaded[0]["model"]])

    async def the_default() -> None:
        return None

    async def from_path(name: str = model_name) -> str:
        return name

    app.include_router(model_routes(service, the_default, loaded[:1]), tags=["The default model"])
    named = model_routes(service, from_path, loaded)

    @named.get("")
    async def describe(
        query: Annotated[ModelQuery, Query()], name: str = model_name
    ) -> Description:
        """The model's objectives, metrics, inputs and targets, and an example request."""
        return service.store.get(name, query.version).description

    app.include_router(named, prefix="/models/{name}", tags=["A named model"])
    app.include_router(server_routes(service), tags=["The server"])
    app.include_router(v2_routes(service, model_name), tags=["Open Inference Protocol"])
    add_page(app)
    return Gateway(app, service)
