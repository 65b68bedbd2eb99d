"""The application, put together."""

from contextlib import AbstractAsyncContextManager
from importlib.metadata import version

from fastapi import FastAPI, Path
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from ._errors import Error, handle_errors
from ._examples import with_examples
from ._http import DOCS_FILES, Gateway, add_model_routes, add_page, server_routes
from ._oip import add_v2_routes
from ._serving import Service
from ._settings import Settings


def create_app(settings: Settings | None = None) -> ASGIApp:
    """The server as an ASGI application. By default its settings are the environment's."""
    service = Service(settings or Settings())

    def lifespan(app: FastAPI) -> AbstractAsyncContextManager[None]:
        app.openapi()  # builds the routes, which would else hold up the first probe
        return service.lifespan()

    app = FastAPIOffline(  # /docs then loads nothing from a CDN
        title="sepnet",
        summary="A Pareto-optimal model on demand.",
        version=version("sepnet"),
        redoc_url=None,
        static_url=DOCS_FILES,
        redirect_slashes=False,
        responses={"4XX": {"model": Error}, 422: {"model": Error}},
        lifespan=lifespan,
    )
    handle_errors(app)

    model_name = Path(description="The bundle's folder name.")
    add_model_routes(app, service, model_name)
    app.include_router(server_routes(service), tags=["The server"])
    add_v2_routes(app, service, model_name)
    add_page(app)
    described = app.openapi
    app.openapi = lambda: with_examples(described(), service)  # type: ignore[method-assign]
    return Gateway(app, service)
