"""The application: each model's routes, the list of models, and the probes."""

from importlib.metadata import version
from typing import Annotated

from fastapi import FastAPI, Path, Query
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

from sepnet import Description
from sepnet_server._errors import Error, handle_errors
from sepnet_server._routes import model_routes
from sepnet_server._schemas import Health, Listing, ModelQuery
from sepnet_server._settings import Settings
from sepnet_server._store import open_store


def create_app(settings: Settings | None = None) -> FastAPI:
    """Load the models, so that an app which exists is ready. Default settings: the environment."""
    settings = settings or Settings()
    store = open_store(settings)
    app = FastAPIOffline(  # /docs then loads nothing from a CDN
        title="sepnet",
        summary="A Pareto-optimal model on demand.",
        version=version("sepnet"),
        redoc_url=None,
        responses={"4XX": {"model": Error}, 422: {"model": Error}},
    )
    handle_errors(app)

    descriptions = [model.describe() for model in store.models.values()]
    descriptions.sort(key=lambda description: description["model"] != store.default)
    model_name = Path(description="The bundle's folder name.", examples=[descriptions[0]["model"]])

    async def the_default() -> None:
        return None

    async def from_path(name: str = model_name) -> str:
        return name

    app.include_router(
        model_routes(store, settings, the_default, descriptions[:1]), tags=["The default model"]
    )
    app.include_router(
        model_routes(store, settings, from_path, descriptions),
        prefix="/models/{name}",
        tags=["A named model"],
    )

    @app.get("/models/{name}", tags=["A named model"])
    async def describe(
        query: Annotated[ModelQuery, Query()], name: str = model_name
    ) -> Description:
        """The model's objectives, inputs, targets and phi, and an example request."""
        return store.get(name, query.version).describe()

    @app.get("/models", tags=["The server"])
    async def models() -> Listing:
        return {"models": descriptions, "default": store.default, "broken": store.broken}

    @app.get("/health/live", tags=["The server"])
    async def live() -> Health:
        return {"status": "live"}

    @app.get("/health/ready", tags=["The server"])
    async def ready() -> Health:
        """The server listens only once its models are loaded and warm."""
        return {"status": "ready"}

    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    return app
