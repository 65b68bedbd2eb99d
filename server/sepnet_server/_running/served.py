"""One version of one model, as the server holds it. A request keeps to the one it started with."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from copy import copy
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sepnet import Model, Predictions, SepnetError
from sepnet._arrays import row_count
from sepnet._documents import Notice
from sepnet._errors import quote
from sepnet._inputs.encoder import Encoded
from sepnet._pareto.phi import PhiValue
from sepnet._runtime.engine import Engine, Request
from sepnet_server._errors import VersionConflictError
from sepnet_server._running.batcher import Batcher
from sepnet_server._running.lanes import Lane
from sepnet_server._running.metrics import Metrics
from sepnet_server._wire.body import Payload
from sepnet_server._wire.queries import parse_predict_query

_REMEMBERED_QUERIES = 1_024


class _Steering(NamedTuple):
    ray: list[float]
    phi: PhiValue
    chosen: bool
    """Whether the query chose the ray, or left it to the default."""
    warnings: Sequence[Notice] = ()


class Served:
    def __init__(self, engine: Engine, max_queue: int, choices: Lane, metrics: Metrics) -> None:
        self.model = Model(engine)
        self.takes_pictures = engine.manifest.encoder.takes_pictures
        self.description = self.model.describe()
        phi = engine.manifest.phi.found
        trial = Request(Encoded(engine.sample(), []), engine.task.ray(None), phi)
        self.example = engine.predictions(trial, engine.run(trial))  # for its shapes; warms it too
        self._engine, self._choices, self._metrics = engine, choices, metrics
        self._batcher = Batcher(engine, max_queue, metrics)
        self._steering = lru_cache(_REMEMBERED_QUERIES)(self._steer)

    def check_version(self, version: str | None) -> None:
        if version is not None and version != self.model.version:
            raise VersionConflictError(
                f"Model {quote(self.model.name)} is at version {self.model.version}, "
                f"not {quote(version)}."
            )

    async def predict_batched(self, payload: Payload, query: bytes) -> Predictions:
        """For a few records, on the event loop."""
        steering = self._steering(query)
        if isinstance(steering, Future):
            if not steering.done():
                await asyncio.shield(asyncio.wrap_future(steering))
            steering = _settled(steering)
        request = self._request(payload, steering)
        return self._answer(request, await self._batcher.submit(request), payload)

    def predict_alone(self, payload: Payload, query: bytes) -> Predictions:
        """For any number of records, on a thread."""
        request = self._request(payload, _settled(self._steering(query)))
        return self._answer(request, self._engine.run(request), payload)

    def _steer(self, text: bytes) -> _Steering | Future[_Steering | SepnetError]:
        """A query that needs a search gets one, which all requests with that query wait for."""
        engine, query = self._engine, parse_predict_query(text)
        self.check_version(query.version)
        phi, bounds = engine.manifest.phi.resolve(query.alpha, query.lambda_), query.bounds()
        if not query.snap and engine.bounds(bounds) is None:
            return _Steering(engine.task.ray(query.ray), phi, chosen=query.ray is not None)

        def search() -> _Steering | SepnetError:
            try:
                ray = engine.steer(query.ray, bounds, phi, snap=query.snap)
                warnings = engine.chooser.warnings(engine.bounds(bounds), phi)
            except SepnetError as refusal:
                return copy(refusal)
            return _Steering(ray, phi, chosen=True, warnings=warnings)

        return self._choices.submit(search)

    def _request(self, payload: Payload, steering: _Steering) -> Request:
        encoded = self._engine.encode(payload.records)
        encoded.warnings.extend(steering.warnings)
        if payload.rays is None:
            return Request(encoded, steering.ray, steering.phi)
        rows = row_count(encoded.tensors)
        rays = self._engine.row_rays(payload.rays, rows, steered=steering.chosen)
        return Request(encoded, rays, steering.phi)

    def _answer(
        self, request: Request, rows: list[dict[str, object]], sent: Payload
    ) -> Predictions:
        answer = self._engine.predictions(request, rows)
        ray = answer.get("ray") or _mean(answer["rays"])
        self._metrics.count_prediction(
            answer["model"], answer["objectives"], ray, answer["warnings"]
        )
        if sent.ids is not None:
            answer["ids"] = sent.ids
        return answer


def _mean(rays: list[list[float]]) -> list[float]:
    return rays[0] if len(rays) == 1 else np.mean(rays, axis=0).tolist()


def _settled(steering: _Steering | Future[_Steering | SepnetError]) -> _Steering:
    result = steering.result() if isinstance(steering, Future) else steering
    if isinstance(result, SepnetError):
        raise copy(result)  # the remembered one would gather every request's traceback
    return result
