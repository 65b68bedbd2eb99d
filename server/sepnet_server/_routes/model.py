"""The routes that each model has."""

from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response

from sepnet import Description, Predictions, Selection
from sepnet_server._errors import NotFoundError
from sepnet_server._routes.fronts import front_routes
from sepnet_server._routes.predict import JsonResponse, predict
from sepnet_server._running.service import Service
from sepnet_server._wire.intake import Incoming
from sepnet_server._wire.openapi import predict_body
from sepnet_server._wire.queries import PredictQuery, SelectQuery

_ONNX = "application/octet-stream"


def model_routes(
    service: Service,
    model_name: Callable[..., Awaitable[str | None]],
    documented: list[Description],
) -> APIRouter:
    """`model_name` is the dependency that says which model a request is for."""
    router, named = APIRouter(), Depends(model_name)

    @router.post(
        "/predict",
        name="predict",
        response_model=Predictions,
        openapi_extra={"requestBody": predict_body(documented)},
    )
    async def documented_predict(
        request: Request, _: Annotated[PredictQuery, Query()], name: str | None = named
    ) -> Response:
        """Predict records at the trade-off that a ray names, or that bounds select."""
        return await predict(service, Incoming(request.scope, request.receive), name)

    router.include_router(front_routes(service, model_name))

    @router.get("/select", response_model=Selection)
    async def select(query: Annotated[SelectQuery, Query()], name: str | None = named) -> Response:
        """The best point within the bounds, or without any the front's knee."""
        model = service.store.get(name, query.version).model
        return JsonResponse(
            await service.fronts.run(
                lambda: model.select(alpha=query.alpha, lambda_=query.lambda_, **query.bounds())
            )
        )

    @router.get("/model", response_class=Response, responses={200: {"content": {_ONNX: {}}}})
    async def freeze(query: Annotated[PredictQuery, Query()], name: str | None = named) -> Response:
        """One trade-off as a standalone ONNX model, which takes raw columns and no ray."""
        if service.settings.no_freeze:
            raise NotFoundError("This server does not hand out models.", code="freezing_disabled")
        model = service.store.get(name, query.version).model
        frozen = await service.fronts.run(
            lambda: model.freeze(
                query.ray,
                snap=query.snap,
                alpha=query.alpha,
                lambda_=query.lambda_,
                **query.bounds(),
            )
        )
        file = quote(f"{model.name}-{model.version}.onnx", safe="")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{file}"}
        return Response(frozen, headers=headers, media_type=_ONNX)

    return router
