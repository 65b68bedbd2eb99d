"""A loaded bundle. The server, the commands and `sepnet.load` all answer through it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from sepnet._arrays import row_count
from sepnet._choice.bounds import Bounds, BoundsArguments
from sepnet._documents import Description, Front, Predictions, Selection
from sepnet._inputs.records import Record
from sepnet._pareto.phi import NAMES
from sepnet._pareto.rays import DEFAULT_RAYS, RayLike
from sepnet._runtime.engine import Engine, Request
from sepnet._runtime.fronts import compute_front, compute_selection
from sepnet._runtime.session import Device


def load(path: str | os.PathLike[str], *, device: Device = "auto") -> "Model":
    """Verify and load the bundle in the folder `path`."""
    return Model(Engine(Path(path), device))


class Model:
    """Every trade-off that one SEPNet holds. Get one from `sepnet.load`.

    Its methods return the same documents as the HTTP routes, and may be called from many threads.
    Bounds are the keywords `max`, `min`, `minimize`, `maximize` and `confidence`, or `policy`.
    """

    def __init__(self, engine: Engine, /) -> None:
        self._engine, self._phi = engine, engine.manifest.phi
        self.name, self.version = engine.name, engine.version
        self.objectives = tuple(engine.task.names)
        self.device = engine.network.device

    def __repr__(self) -> str:
        return f"<sepnet.Model {self.name} {self.version}: {', '.join(self.objectives)}>"

    def predict(
        self,
        records: Record | Sequence[Record] | Any,
        ray: RayLike = None,
        *,
        rays: Sequence[RayLike] | None = None,
        snap: bool = False,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> Predictions:
        """Predict at one ray, at the one that bounds select, or at one of `rays` for each record.

        `records` is one record, a list of them, a data frame or the path of a table. For a
        picture model, a record may be the picture itself: bytes, a `Path` or a Pillow image. With
        `snap`, a ray whose point is dominated moves to the nearest one that dominates it.
        """
        engine, phi = self._engine, self._phi.resolve(alpha, lambda_)
        request = Request(engine.encode(records), engine.steer(ray, bounds, phi, snap=snap), phi)
        if rays is not None:
            steered = ray is not None or snap or engine.bounds(bounds) is not None
            rows = row_count(request.encoded.tensors)
            request = request._replace(rays=engine.row_rays(rays, rows, steered=steered))
        answer = engine.predictions(request, engine.run(request))
        answer["warnings"] += engine.chooser.warnings(engine.bounds(bounds), phi)
        return answer

    def front(
        self,
        rays: int = DEFAULT_RAYS,
        *,
        data: Any = None,
        axes: str | Sequence[str] | None = None,
        reference: str | Sequence[float] | None = None,
        confidence: float | None = None,
        ray: RayLike = None,
        policy: str | None = None,
        alpha: float | None = None,
        lambda_: float | None = None,
    ) -> Front:
        """Score evenly spread rays on the held-out rows, or on the labelled rows in `data`.

        `data` is a list of records, a data frame or the path of a table. `axes` names the metrics
        that dominance and hypervolume use, and `confidence` adds intervals. A `ray` or a `policy`
        is scored too, as `chosen`.
        """
        return compute_front(
            self._engine,
            self._phi.resolve(alpha, lambda_),
            rays=rays,
            data=data,
            axes=axes,
            reference=reference,
            confidence=confidence,
            ray=ray,
            policy=policy,
        )

    def select(
        self,
        *,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> Selection:
        """The best non-dominated point within the bounds, or without any the front's knee.

        Bounds that no ray meets raise a SepnetError whose `details` hold the nearest values.
        """
        phi = self._phi.resolve(alpha, lambda_)
        return compute_selection(self._engine, self._engine.bounds(bounds) or Bounds(), phi)

    def freeze(
        self,
        ray: RayLike = None,
        *,
        snap: bool = False,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> bytes:
        """A standalone ONNX model of one trade-off, which takes raw columns and no ray."""
        from sepnet._freeze.freeze import freeze  # onnx is slow to import

        phi = self._phi.resolve(alpha, lambda_)
        return freeze(self._engine, self._engine.steer(ray, bounds, phi, snap=snap), phi)

    def describe(self) -> Description:
        """The objectives, metrics, inputs and targets, how training went, and an example."""
        engine, phi = self._engine, self._phi
        manifest, task = engine.manifest, engine.task
        return {
            **engine.answer(phi.found),
            "axes": [*task.axes],
            "metrics": [*task.metrics],
            "maximized": [name for name, metric in task.metrics.items() if metric.sign < 0],
            "reference": [manifest.reference[axis] for axis in task.axes],
            "policies": {name: bounds.stated() for name, bounds in manifest.policies.items()},
            "holdout_rows": len(engine.holdout.rows) if engine.holdout else 0,
            "history": [
                {
                    "epoch": e.epoch,
                    **dict(zip(NAMES, e.phi, strict=True)),
                    "hypervolume": e.hypervolume,
                }
                for e in manifest.training.history
            ],
            "best_epoch": manifest.training.best_epoch,
            "phi_range": {n: [*ends] for n, *ends in zip(NAMES, phi.low, phi.high, strict=True)},
            "inputs": manifest.encoder.describe(),
            "targets": [t.model_dump(exclude={"centre", "scale", "format"}) for t in task.targets],
            "example": {"inputs": [manifest.encoder.example()]},
        }
