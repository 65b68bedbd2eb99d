"""The routes of one model. They parse, call the model, and format its answer."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from sepnet import Description, Front, Predictions
from sepnet._documents import Hypervolume
from sepnet._reports.formats import FRONT_FORMATS
from sepnet_server import _body
from sepnet_server._schemas import FrontQuery, HypervolumeQuery, PredictQuery, predict_body
from sepnet_server._settings import Settings
from sepnet_server._store import Store


def model_routes(
    store: Store,
    settings: Settings,
    model_name: Callable[..., Awaitable[str | None]],
    documented: list[Description],
) -> APIRouter:
    """`model_name` is the dependency that says which model a request is for."""
    router = APIRouter()
    named = Depends(model_name)

    @router.post(
        "/predict",
        response_model=Predictions,
        openapi_extra={"requestBody": predict_body(documented)},
    )
    async def predict(
        request: Request, query: Annotated[PredictQuery, Query()], name: str | None = named
    ) -> Response:
        """Predict records at the trade-off that the ray names."""
        model = store.get(name, query.version)
        body = await _body.receive(request, settings.max_body_bytes)

        def answer() -> Response:
            payload = _body.parse(body, request.headers.get("content-type", ""), settings)
            predictions = model.predict(
                payload.records,
                query.ray,
                rays=payload.rays,
                alpha=query.alpha,
                lambda_=query.lambda_,
            )
            if payload.ids is not None:
                predictions["ids"] = payload.ids
            return _json(predictions)

        return await run_in_threadpool(answer)

    def compute_front(name: str | None, query: HypervolumeQuery) -> Front:
        return store.get(name, query.version).front(
            query.rays, alpha=query.alpha, lambda_=query.lambda_, reference=query.reference
        )

    @router.get(
        "/front",
        response_model=Front,
        responses={200: {"content": {each.media_type: {} for each in FRONT_FORMATS.values()}}},
    )
    def front(
        request: Request, query: Annotated[FrontQuery, Query()], name: str | None = named
    ) -> Response:
        """The Pareto front, computed on the model's held-out rows."""
        media_type, render = FRONT_FORMATS[query.format or _accepted(request)]
        content = render(compute_front(name, query))
        return Response(content, media_type=media_type, headers={"Vary": "Accept"})

    @router.get("/hypervolume", response_model=Hypervolume)
    def hypervolume(
        query: Annotated[HypervolumeQuery, Query()], name: str | None = named
    ) -> Response:
        """The front's document without its points."""
        return _json({k: v for k, v in compute_front(name, query).items() if k != "points"})

    return router


def _accepted(request: Request) -> str:
    """The first format that the Accept header names."""
    formats = {format.media_type: name for name, format in FRONT_FORMATS.items()}
    asked = (
        part.partition(";")[0].strip() for part in request.headers.get("accept", "").split(",")
    )
    return next((formats[media_type] for media_type in asked if media_type in formats), "png")


def _json(document: object) -> Response:
    return Response(orjson.dumps(document), media_type="application/json")
