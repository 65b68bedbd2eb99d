"""How a route for predictions is declared."""

import re
from typing import Any, NamedTuple

from fastapi import FastAPI
from starlette.routing import compile_path

from .._serving import Parser


class PredictionRoute(NamedTuple):
    """A route that the gateway serves itself, since FastAPI's layers cost more than the model."""

    name: str
    path: re.Pattern[str]
    parse: Parser


def prediction_routes(app: FastAPI) -> list[PredictionRoute]:
    routes: list[PredictionRoute] = vars(app.state).setdefault("prediction_routes", [])
    return routes


def add_prediction_route(app: FastAPI, path: str, name: str, parse: Parser, **docs: Any) -> None:
    """FastAPI has the route too, to describe it and to refuse other methods than POST."""
    prediction_routes(app).append(PredictionRoute(name, compile_path(path)[0], parse))
    app.router.add_api_route(path, lambda: None, name=name, methods=["POST"], **docs)
