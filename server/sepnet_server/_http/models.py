"""The routes that each model has, apart from /predict's endpoint."""

import asyncio
import hashlib
import urllib.parse
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response

from sepnet import Audit, Description, Drift, Front, Model, Predictions, Selection
from sepnet._documents import Hypervolume, Live
from sepnet._errors import InputError, TooLargeError
from sepnet._evidence import DriftRows, drift_of, setting_of
from sepnet._pareto import DEFAULT_RAYS
from sepnet._reports import AUDIT_FORMATS, FRONT_FORMATS
from sepnet._runtime import EncodedRows, Predictor, read_labelled
from .._errors import HttpError
from .._serving import (
    AuditQuery,
    BodyLimits,
    DriftQuery,
    FrontQuery,
    HypervolumeQuery,
    ModelQuery,
    SelectQuery,
    ServedModel,
    Service,
    TradeOffQuery,
    Upload,
    invalid_body,
)
from .asgi import exchange_of, upload_of
from .openapi import DEFAULT_TAG, predict_operation
from .prediction_routes import add_prediction_route
from .records import parse_body
from .site import page, route_path

_JSON = "application/json"
_ONNX = "application/octet-stream"
_LABELLED_BODY = {
    "required": True,
    "description": "Rows as for /predict, each with its targets and sensitive columns.",
    "content": {
        "text/csv": {"schema": {"type": "string", "format": "binary"}},
        "application/json": {"schema": {"type": "array", "items": {"type": "object"}}},
    },
}
_MEDIA_TYPES = {format.media_type: name for name, format in FRONT_FORMATS.items()}


def add_model_routes(app: FastAPI, service: Service, model_name: Any) -> None:
    """Add each of a model's routes twice: for the default model, and under /models/{name}."""

    async def the_default() -> None:
        return None

    async def from_path(name: str = model_name) -> str:
        return name

    loaded = service.store.listing()
    for prefix, named, tag, documented in (
        ("", Depends(the_default), DEFAULT_TAG, loaded[:1]),
        ("/models/{name}", Depends(from_path), "A named model", loaded),
    ):
        add_prediction_route(
            app,
            f"{prefix}/predict",
            "predict",
            parse_body,
            description="Predict records at the trade-off that a ray names, or that bounds select.",
            tags=[tag],
            response_model=Predictions,
            openapi_extra=predict_operation(documented, model_name if prefix else None),
        )
        for routes in (_front_routes, _trade_off_routes, _evidence_routes):
            app.include_router(routes(service, named), prefix=prefix, tags=[tag])

    @app.get("/models/{name}", tags=["A named model"])
    async def describe(
        query: Annotated[ModelQuery, Query()], name: str = model_name
    ) -> Description:
        """The model's objectives, metrics, inputs and targets, and an example request."""
        return service.store.get(name, query.version).description


def _trade_off_routes(service: Service, named: Any) -> APIRouter:
    router = APIRouter()

    @router.get("/select", response_model=Selection)
    async def select(
        request: Request, query: Annotated[SelectQuery, Query()], name: str | None = named
    ) -> Response:
        """The best point within the bounds, or without any the front's knee."""
        served = service.store.get(name, query.version)
        selection = await _compute(service, request, served, partial(_select, query))
        return Response(selection, media_type=_JSON)

    @router.get("/live")
    async def live(query: Annotated[ModelQuery, Query()], name: str | None = named) -> Live:
        """The ray and the spend of each live policy, in the process that answers."""
        return service.store.get(name, query.version).live()

    @router.get("/model", response_class=Response, responses={200: {"content": {_ONNX: {}}}})
    async def freeze(
        request: Request, query: Annotated[TradeOffQuery, Query()], name: str | None = named
    ) -> Response:
        """One trade-off as a standalone ONNX model, which takes raw columns and no ray."""
        if service.settings.no_freeze:
            raise HttpError("This server does not hand out models.", 404, "freezing_disabled")
        exchange_of(request).caller.require_admin("downloading a model")
        served = service.store.get(name, query.version)
        frozen = await _compute(service, request, served, partial(_freeze, query))
        file = urllib.parse.quote(f"{served.model.name}-{served.model.version}.onnx", safe="")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{file}"}
        return Response(frozen, headers=headers, media_type=_ONNX)

    return router


def _front_routes(service: Service, named: Any) -> APIRouter:
    """The routes that score rows: the held-out ones with GET, and the body's with POST.

    `named` gives the model.
    """
    router = APIRouter()

    async def front(
        request: Request, query: Annotated[FrontQuery, Query()], name: str | None = named
    ) -> Response:
        """The Pareto front, computed on the held-out rows or on labelled rows in the body."""
        format = query.format or _accepted(request)
        if format == "html" and request.method == "POST":
            raise InputError("The page is not a format for POST.", code="invalid_parameter")
        if format == "html":
            response = page(route_path(request))
        else:
            content = await _front(service, request, name, query, format)
            response = Response(content, media_type=FRONT_FORMATS[format].media_type)
        response.headers["Vary"] = "Accept"
        return response

    async def hypervolume(
        request: Request, query: Annotated[HypervolumeQuery, Query()], name: str | None = named
    ) -> Response:
        """The front's document without its points."""
        return Response(await _front(service, request, name, query, None), media_type=_JSON)

    formats: Any = {200: {"content": {media_type: {} for media_type in _MEDIA_TYPES}}}
    for add, extra in ((router.get, None), (router.post, {"requestBody": _LABELLED_BODY})):
        add("/front", response_model=Front, responses=formats, openapi_extra=extra)(front)
        add("/hypervolume", response_model=Hypervolume, openapi_extra=extra)(hypervolume)
    return router


def _evidence_routes(service: Service, named: Any) -> APIRouter:
    router = APIRouter()

    async def audit(
        request: Request, query: Annotated[AuditQuery, Query()], name: str | None = named
    ) -> Response:
        """The evidence on one trade-off, on the held-out rows or on labelled rows in the body."""
        format = query.format or ("json" if _accepted(request) == "json" else "html")
        data = {}
        if request.method == "POST":
            digest = await asyncio.to_thread(hashlib.sha256, upload_of(request).content)
            data = {"name": query.file or "the request's body", "sha256": digest.hexdigest()}
        work = partial(_render_audit, query.arguments(), format, data)
        content = await _on_labelled_rows(service, request, name, query, work)
        return Response(content, 200, {"Vary": "Accept"}, AUDIT_FORMATS[format].media_type)

    formats: Any = {200: {"content": {"text/html": {}}}}
    for add, extra in ((router.get, None), (router.post, {"requestBody": _LABELLED_BODY})):
        add("/audit", response_model=Audit, responses=formats, openapi_extra=extra)(audit)

    @router.get("/drift")
    async def drift(
        request: Request, query: Annotated[ModelQuery, Query()], name: str | None = named
    ) -> Drift:
        """The latest rows that were predicted, beside those that the model knows."""
        _check_sees_drift(request)
        served = service.store.get(name, query.version)
        if not service.settings.drift_rows:
            raise HttpError("This server does not watch its traffic.", 404, "drift_disabled")
        return await asyncio.to_thread(served.traffic.drift)

    rows = {"requestBody": _LABELLED_BODY | {"description": "Rows as for /predict."}}

    @router.post("/drift", response_model=Drift, openapi_extra=rows)
    async def drift_of_rows(
        request: Request, query: Annotated[DriftQuery, Query()], name: str | None = named
    ) -> Response:
        """The rows in the body, beside those that the model knows."""
        _check_sees_drift(request)
        served = service.store.get(name, query.version)
        limits = served.limits._replace(is_isolated=True)
        parse = partial(_encoded_rows, upload_of(request), limits)
        report = await _compute(service, request, served, partial(_drift, query), parse)
        return Response(report, media_type=_JSON)

    return router


def _check_sees_drift(request: Request) -> None:
    """Drift tells of other callers' rows, and of training's. Without keys there are no others."""
    key = exchange_of(request).caller
    if key.name is not None:
        key.require_admin("reading drift")


def _accepted(request: Request) -> str:
    """The first format that the Accept header names."""
    formats = {**_MEDIA_TYPES, "text/html": "html"} if request.method == "GET" else _MEDIA_TYPES
    asked = (
        part.partition(";")[0].strip() for part in request.headers.get("accept", "").split(",")
    )
    return next((formats[media_type] for media_type in asked if media_type in formats), "png")


async def _compute(
    service: Service,
    request: Request,
    served: ServedModel,
    work: Callable[[Predictor, Any], bytes],
    parse: Callable[[Predictor], Any] | None = None,
) -> bytes:
    key = exchange_of(request).caller
    return await asyncio.wrap_future(served.compute(service.fronts, key, work, parse))


async def _front(
    service: Service,
    request: Request,
    name: str | None,
    query: HypervolumeQuery,
    format: str | None,
) -> bytes:
    """The front in a format, or without one its document without the points."""
    work = partial(_render_front, query.arguments(), format)
    return await _on_labelled_rows(service, request, name, query, work)


async def _on_labelled_rows(
    service: Service,
    request: Request,
    name: str | None,
    query: HypervolumeQuery | AuditQuery,
    work: Callable[[Predictor, EncodedRows | None], bytes],
) -> bytes:
    """The result of `work` on the body's labelled rows, or with GET on the held-out ones."""
    served = service.store.get(name, query.version)
    most = service.settings.max_ray_rows // served.row_cost
    if request.method == "GET":
        if query.rays > DEFAULT_RAYS or served.row_cost == 1:  # the usual front is always allowed
            _check_size(query.rays, served.description["holdout_rows"], most)
        return await _compute(service, request, served, work)
    limits = served.limits._replace(is_isolated=True)
    parse = partial(_labelled_rows, upload_of(request), limits, query.rays, most)
    return await _compute(service, request, served, work, parse)


def _check_size(rays: int, rows: int, most: int) -> None:
    if rays * rows > most:
        raise TooLargeError(
            f"{rays:,} rays on {rows:,} rows is over this model's limit of {most:,} for their "
            "product. Ask for fewer."
        )


# These run in the worker process.


def _labelled_rows(
    upload: Upload, limits: BodyLimits, rays: int, most: int, predictor: Predictor
) -> EncodedRows:
    body = parse_body(upload, predictor.encoder, limits)
    if body.rays or body.policies:
        raise invalid_body("Only /predict takes `rays` or `policies`. Name one in the address.")
    records = body.records
    _check_size(rays, len(records), most)
    return read_labelled(records, predictor.encoder, predictor.task)


def _render_front(
    options: dict[str, Any], format: str | None, predictor: Predictor, rows: EncodedRows | None
) -> bytes:
    front = Model(predictor).front(data=rows, **options)
    if format:
        return FRONT_FORMATS[format].render(front)
    return orjson.dumps({key: value for key, value in front.items() if key != "points"})


def _render_audit(
    options: dict[str, Any],
    format: str,
    data: dict[str, str],
    predictor: Predictor,
    rows: EncodedRows | None,
) -> bytes:
    audit = Model(predictor).audit(data=rows, **options)
    audit["data"] |= data
    return AUDIT_FORMATS[format].render(audit)


def _encoded_rows(upload: Upload, limits: BodyLimits, predictor: Predictor) -> DriftRows:
    return DriftRows.read(predictor, parse_body(upload, predictor.encoder, limits).records)


def _drift(query: DriftQuery, predictor: Predictor, rows: DriftRows) -> bytes:
    return orjson.dumps(drift_of(predictor, [rows], setting_of(predictor, **query.arguments())))


def _select(query: SelectQuery, predictor: Predictor, _: None) -> bytes:
    return orjson.dumps(Model(predictor).select(**query.arguments()))


def _freeze(query: TradeOffQuery, predictor: Predictor, _: None) -> bytes:
    return Model(predictor).freeze(**query.arguments())
