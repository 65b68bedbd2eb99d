"""A bundle's working parts, and the steps of a prediction."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from sepnet._arrays import Array, Tensors, take_rows
from sepnet._bundle.bundle import GRAPH, HOLDOUT, read_bundle, score_file
from sepnet._bundle.holdout import parse_holdout
from sepnet._choice.bounds import Bounds, BoundsArguments, parse_bounds
from sepnet._choice.chooser import Chooser
from sepnet._documents import Answer, Notice, Predictions
from sepnet._errors import InputError, SepnetError, quote
from sepnet._inputs.encoder import Encoded
from sepnet._pareto.phi import PhiValue
from sepnet._pareto.rays import RayLike
from sepnet._runtime.evaluator import Evaluator
from sepnet._runtime.network import Network, ScoreGraph
from sepnet._runtime.session import Device
from sepnet._task.scorer import Scorer
from sepnet._task.task import OWN_SCORE


class Request(NamedTuple):
    """Rows that are ready to run."""

    encoded: Encoded
    rays: list[float] | list[list[float]]
    """One ray, or one for each row."""
    phi: PhiValue

    @property
    def has_row_rays(self) -> bool:
        return isinstance(self.rays[0], list)


class Engine:
    """`Model` takes these steps in turn. The server runs many requests' rows in between."""

    def __init__(self, folder: Path, device: Device, threads: int | None = None) -> None:
        bundle = read_bundle(folder)
        self.name = Path(os.path.abspath(folder)).name  # noqa: PTH100  (a link keeps its own name)
        self.version, self.manifest = bundle.version, bundle.manifest
        self.task = bundle.manifest.task
        self.network = Network(bundle.files[GRAPH], device, threads)
        own_scores = {
            objective.name: ScoreGraph(bundle.files[score_file(index)])
            for index, objective in enumerate(self.task.objectives)
            if objective.metric.kind == OWN_SCORE
        }
        self.scorer = Scorer(self.task, own_scores)
        self.holdout = None
        if HOLDOUT in bundle.files:
            rows = parse_holdout(bundle.files[HOLDOUT], self.network.feature_names, self.task)
            self.holdout = Evaluator(self.network, self.scorer, rows)
        self.chooser = Chooser(self.task, self.holdout, self.manifest.front)

    def bounds(self, arguments: BoundsArguments) -> Bounds | None:
        return parse_bounds(arguments, self.task, self.manifest.policies)

    def steer(
        self, ray: RayLike, arguments: BoundsArguments, phi: PhiValue, *, snap: bool = False
    ) -> list[float]:
        """The ray to use: the one given, or the one that the bounds select."""
        bounds = self.bounds(arguments)
        if bounds is not None and ray is not None:
            raise InputError("Give a ray or bounds, not both.", code="invalid_ray")
        if bounds is not None:
            return [*self.chooser.select(bounds, phi).ray]
        weights = self.task.ray(ray)
        return [*self.chooser.snap(tuple(weights), phi)] if snap else weights

    def encode(self, records: Any) -> Encoded:
        return self.manifest.encoder.encode(records)

    def sample(self) -> Tensors:
        """One row to try the network on. A real one is surer to suit it than the example is."""
        if self.holdout:
            return take_rows(self.holdout.rows.inputs, slice(1))
        return self.encode(self.manifest.encoder.example()).tensors

    def row_rays(self, rays: Sequence[RayLike], rows: int, *, steered: bool) -> list[list[float]]:
        """`steered` says that the request also chose one ray for all its rows."""
        if steered:
            raise InputError(
                "Give `rays`, one for each record, or else a ray, bounds or snap for them all.",
                code="invalid_ray",
            )
        if len(rays) != rows:
            raise InputError(
                f"`rays` needs one ray for each of the {rows} records, and has {len(rays)}.",
                code="invalid_ray",
            )
        return [self.task.ray(ray) for ray in rays]

    def run(self, request: Request) -> list[dict[str, Any]]:
        """Each row's predictions, for a request on its own."""
        rays = np.array(request.rays)
        return self.present(self.network.run(request.encoded.tensors, rays, request.phi))

    def present(self, outputs: Sequence[Array]) -> list[dict[str, Any]]:
        """From each target's raw output to each row's predictions."""
        by_target = {}
        for target, output in zip(self.task.targets, outputs, strict=True):
            if not np.isfinite(output).all():
                raise SepnetError(
                    f"The model's output for {quote(target.name)} is not finite in row "
                    f"{np.argwhere(~np.isfinite(output))[0, 0]}.",
                    code="non_finite_output",
                )
            by_target[target.name] = target.present(output)
        return [dict(zip(by_target, r, strict=True)) for r in zip(*by_target.values(), strict=True)]

    def predictions(self, request: Request, rows: list[dict[str, Any]]) -> Predictions:
        warnings: list[Notice] = request.encoded.warnings
        used = "rays" if request.has_row_rays else "ray"
        document = {used: request.rays, "predictions": rows, "warnings": warnings}
        return cast(Predictions, self.answer(request.phi) | document)

    def answer(self, phi: PhiValue) -> Answer:
        return {
            "model": self.name,
            "version": self.version,
            "objectives": [*self.task.names],
            "phi": {"alpha": phi.alpha, "lambda": phi.lambda_},
        }
