"""`Model`: the public interface to a loaded bundle."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from .._documents import Audit, Description, Drift, Front, Predictions, Selection
from .._inputs import Record
from .._onnx import Device
from .._pareto import DEFAULT_RAYS, RayLike
from .._task import Bounds, BoundsArguments, familiar_axes, titles, units
from .audit import compute_audit
from .batch import Call, TradeOff
from .freeze import freeze
from .fronts import compute_front, compute_selection
from .predictor import Predictor
from .reasons import check_reasons, with_reasons

_STORED_ONLY: Any = {
    "centre": True,
    "scale": True,
    "format": True,
    "formats": True,
    "costs": {"formats"},
}


def load(path: str | os.PathLike[str], *, device: Device = "auto") -> "Model":
    """Verify and load the bundle in the folder `path`."""
    return Model(Predictor(Path(path), device))


class Model:
    """Every trade-off that one SEPNet holds. Get one from `sepnet.load`.

    Its methods return the same documents as the HTTP routes, and may be called from many threads.
    Bounds are the keywords `max`, `min`, `minimize`, `maximize` and `confidence`, or `policy`.
    Of a model that chooses among options, `allow` names those that may be chosen.
    """

    def __init__(self, predictor: Predictor, /) -> None:
        self._predictor = predictor
        self._phi = predictor.manifest.phi
        self.name = predictor.name
        self.version = predictor.version
        self.objectives = tuple(predictor.task.names)
        self.device = predictor.network.device

    def __repr__(self) -> str:
        return f"<sepnet.Model {self.name} {self.version}: {', '.join(self.objectives)}>"

    def predict(
        self,
        records: Record | Sequence[Record] | Any,
        ray: RayLike = None,
        *,
        rays: Sequence[RayLike] | None = None,
        snap: bool = False,
        reasons: int = 0,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> Predictions:
        """Predict at one ray, at the one that bounds select, or at one of `rays` for each record.

        `records` is one record, a list of them, a data frame or the path of a table. For an
        image model, a record may be the image itself: bytes, a `Path` or a Pillow image. With
        `snap`, a ray whose point is dominated moves to the nearest one that dominates it. With
        `reasons`, each prediction names up to that many of the columns that moved it most.
        """
        check_reasons(reasons)
        predictor = self._predictor
        trade_off = self._resolve(ray, snap, alpha, lambda_, bounds)
        rows = predictor.encoder.rows_in(records)
        batch = predictor.prepare(Call(rows, trade_off, rays))
        (result,) = predictor.run(batch)
        if reasons:
            cells = predictor.encoder.records_of(rows, batch.tensors)
            next(with_reasons(predictor, result.call, cells, reasons, [result.outputs]))
        return predictor.present(result)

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
        phi = self._phi.resolve(alpha, lambda_)
        evaluator = self._predictor.evaluator(data)
        return compute_front(
            self._predictor, phi, rays, evaluator, axes, reference, confidence, ray, policy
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
        return compute_selection(self._predictor, self._predictor.bounds(bounds) or Bounds(), phi)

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
        return freeze(self._predictor, self._resolve(ray, snap, alpha, lambda_, bounds))

    def audit(
        self,
        ray: RayLike = None,
        *,
        data: Any = None,
        rays: int = DEFAULT_RAYS,
        axes: str | Sequence[str] | None = None,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> Audit:
        """The evidence on the trade-off that a ray names or bounds select, or else on the knee.

        It is taken on the held-out rows, or on the labelled rows in `data`. `rays` and `axes` are
        those of the front of alternatives.
        """
        predictor = self._predictor
        phi = self._phi.resolve(alpha, lambda_)
        name = Path(data).name if isinstance(data, str | os.PathLike) else "the rows given"
        return compute_audit(
            predictor, phi, predictor.evaluator(data), name, ray, bounds, rays, axes
        )

    def drift(self, data: Any) -> Drift:
        """Compare unlabelled rows, which `predict` would take, with those that the model knows."""
        tensors, warnings = self._predictor.encoder.encode(data)
        return self._predictor.drift(self._predictor.watch.tally(tensors), warnings)

    def describe(self) -> Description:
        """The objectives, metrics, inputs and targets, how training went, and an example."""
        predictor = self._predictor
        manifest = predictor.manifest
        task = predictor.task
        phi = manifest.phi
        return {
            **predictor.answer(phi.found),
            "axes": [*task.axes],
            "familiar_axes": familiar_axes(task),
            "metrics": [*task.metrics],
            "meanings": {name: metric.kind.meaning for name, metric in task.metrics.items()},
            "titles": titles(task),
            "units": units(task),
            "maximized": [name for name, metric in task.metrics.items() if metric.kind.maximised],
            "reference": [manifest.reference[axis] for axis in task.axes],
            "policies": {name: bounds.stated() for name, bounds in manifest.policies.items()},
            "holdout_rows": len(predictor.holdout.rows) if predictor.holdout else 0,
            "history": [
                {"epoch": e.epoch, **e.phi.named(), "hypervolume": e.hypervolume}
                for e in manifest.training.history
            ],
            "best_epoch": manifest.training.best_epoch,
            "phi_range": {n: [low, phi.high.named()[n]] for n, low in phi.low.named().items()},
            "inputs": manifest.encoder.describe(),
            "targets": [target.model_dump(exclude=_STORED_ONLY) for target in task.targets],
            "example": {"inputs": [manifest.encoder.example()]},
            "background": {**predictor.background},
        }

    def _resolve(
        self,
        ray: RayLike,
        snap: bool,
        alpha: float | None,
        lambda_: float | None,
        bounds: BoundsArguments,
    ) -> TradeOff:
        phi = self._phi.resolve(alpha, lambda_)
        return self._predictor.resolve(phi, ray, self._predictor.bounds(bounds), snap)
