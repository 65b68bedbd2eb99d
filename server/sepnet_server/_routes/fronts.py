"""`/front` and `/hypervolume`: on the held-out rows with GET, and on the body's rows with POST."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from sepnet import Front
from sepnet._documents import Hypervolume
from sepnet._errors import InputError, TooLargeError
from sepnet._reports.formats import FRONT_FORMATS
from sepnet_server._routes.page import page
from sepnet_server._routes.predict import JsonResponse
from sepnet_server._running.service import Service
from sepnet_server._wire.body import parse_body
from sepnet_server._wire.intake import Incoming
from sepnet_server._wire.openapi import LABELLED_BODY
from sepnet_server._wire.queries import FrontQuery, HypervolumeQuery

_MEDIA_TYPES = {format.media_type: name for name, format in FRONT_FORMATS.items()}


def front_routes(service: Service, model_name: Callable[..., Awaitable[str | None]]) -> APIRouter:
    router, named = APIRouter(), Depends(model_name)

    async def front(
        request: Request, query: Annotated[FrontQuery, Query()], name: str | None = named
    ) -> Response:
        """The Pareto front, computed on the held-out rows or on labelled rows in the body."""
        format = query.format or _accepted(request)
        if format == "html" and request.method == "POST":
            raise InputError("The page is not a format for POST.", code="invalid_parameter")
        if format == "html":
            response = page(request.scope)
        else:
            media_type, render = FRONT_FORMATS[format]
            response = await _compute(
                service, request, name, query, lambda f: Response(render(f), media_type=media_type)
            )
        response.headers["Vary"] = "Accept"
        return response

    async def hypervolume(
        request: Request, query: Annotated[HypervolumeQuery, Query()], name: str | None = named
    ) -> Response:
        """The front's document without its points."""
        return await _compute(service, request, name, query, _without_points)

    formats: Any = {200: {"content": {media_type: {} for media_type in _MEDIA_TYPES}}}
    for add, extra in ((router.get, None), (router.post, {"requestBody": LABELLED_BODY})):
        add("/front", response_model=Front, responses=formats, openapi_extra=extra)(front)
        add("/hypervolume", response_model=Hypervolume, openapi_extra=extra)(hypervolume)
    return router


async def _compute(
    service: Service,
    request: Request,
    name: str | None,
    query: HypervolumeQuery,
    respond: Callable[[Front], Response],
) -> Response:
    served, settings = service.store.get(name, query.version), service.settings
    incoming = Incoming(request.scope, request.receive)
    body = await service.intake.body(incoming)

    def compute() -> Response:
        data = None
        if request.method == "POST":
            content = service.intake.expand(body, incoming)
            pictures = served.takes_pictures
            data = parse_body(content, incoming.content_type, settings, pictures=pictures).records
        rows = served.description["holdout_rows"] if data is None else len(data)
        if query.rays * rows > settings.max_ray_rows:
            raise TooLargeError(
                f"{query.rays:,} rays on {rows:,} rows is over the limit of "
                f"{settings.max_ray_rows:,} for their product. Ask for fewer."
            )
        options = query.model_dump(exclude={"version", "format"})
        return respond(served.model.front(data=data, **options))

    with service.intake.holding(body):
        return await service.fronts.run(compute)


def _without_points(front: Front) -> Response:
    return JsonResponse({key: value for key, value in front.items() if key != "points"})


def _accepted(request: Request) -> str:
    """The first format that the Accept header names."""
    formats = {**_MEDIA_TYPES, "text/html": "html"} if request.method == "GET" else _MEDIA_TYPES
    asked = (
        part.partition(";")[0].strip() for part in request.headers.get("accept", "").split(",")
    )
    return next((formats[media_type] for media_type in asked if media_type in formats), "png")
