"""The routes that are about no one model: the page, the listing, the probes and the metrics."""

import asyncio
import mimetypes
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.middleware.gzip import GZipMiddleware
from typing_extensions import TypedDict

from sepnet import Description
from .._serving import Service
from .asgi import exchange_of

FILES = "/page/"
DOCS_FILES = "/static-offline-docs"
_FOLDER = Path(__file__).parents[1] / "page"
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}


class Listing(TypedDict):
    """The models that the server holds, and those that it refused."""

    models: list[Description]
    default: str | None
    broken: dict[str, str]
    """Why each bundle that is on disk and not in service was refused."""
    unready: dict[str, str]
    """Why each model that is in service and cannot meet one of its policies is not ready."""
    freeze: bool
    """Whether this caller may download a model from `/model`."""


class Health(TypedDict):
    """The answer to a probe."""

    status: Literal["live", "ready"]


def get_and_head(
    router: APIRouter, path: str, **options: Any
) -> Callable[[Callable[..., Any]], None]:
    """`router.get`, for a route that monitors also ask with HEAD. /docs lists only the GET."""

    def add(endpoint: Callable[..., Any]) -> None:
        router.get(path, **options)(endpoint)
        unlisted: dict[str, Any] = options | {"include_in_schema": False}
        router.head(path, **unlisted)(endpoint)

    return add


def server_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/models")
    async def models(request: Request) -> Listing:
        """The models that the caller's key reaches."""
        key, store = exchange_of(request).caller, service.store
        return {
            "models": [
                each.description for each in store.listing() if key.reaches(each.model.name)
            ],
            "default": store.default if key.reaches(store.default) else None,
            "broken": {name: cause for name, cause in store.broken.items() if key.reaches(name)},
            "unready": {
                name: cause for name, cause in store.unready().items() if key.reaches(name)
            },
            "freeze": key.is_admin and not service.settings.no_freeze,
        }

    @get_and_head(router, "/health/live")
    async def live() -> Health:
        """Fails once a model can no longer run in this process."""
        await service.check_live()
        return {"status": "live"}

    @get_and_head(router, "/health/ready")
    async def ready() -> Health:
        """Fails after SIGTERM, and while the default model cannot meet one of its policies."""
        await service.check_ready()
        return {"status": "ready"}

    @get_and_head(router, "/metrics", response_class=Response)
    async def metrics() -> Response:
        """The server's metrics, for Prometheus."""
        service.update_metrics()
        text = await asyncio.to_thread(lambda: service.metrics.render(service.drifts()))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


def route_path(request: Request) -> str:
    """The path without the prefix that a proxy serves it under."""
    path: str = request.scope["path"]
    return path.removeprefix(request.scope["root_path"])


def page(path: str, file: str = "index.html") -> Response:
    """The web page, which holds nothing about any model: it asks the routes, as any client does.

    Its links are relative to the server's root, so that it works behind any prefix.
    """
    root = "../" * (path.count("/") - 1) or "./"
    html = (_FOLDER / file).read_text("utf-8").replace("{root}", root)
    return HTMLResponse(html, headers={"Content-Security-Policy": _POLICY})


def add_page(app: FastAPI) -> None:
    @get_and_head(app.router, "/", include_in_schema=False)
    async def home(request: Request) -> Response:
        return page(route_path(request))

    # Windows' registry may say text/plain, and a browser then refuses a module or a style sheet.
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)

    plotly = find_spec("plotly")  # only its JavaScript is used, so it is not imported
    assert plotly is not None and plotly.origin is not None  # noqa: PT018
    charts = StaticFiles(directory=Path(plotly.origin).with_name("package_data"))
    app.mount(f"{FILES}plotly", GZipMiddleware(charts, compresslevel=1))
    app.mount(FILES.rstrip("/"), StaticFiles(directory=_FOLDER))
