"""A loaded bundle. The server, the commands and `sepnet.load` all answer through it."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from sepnet._arrays import Floats, row_count
from sepnet._bundle.bundle import GRAPH, HOLDOUT, read_bundle, score_file
from sepnet._bundle.holdout import parse_holdout
from sepnet._documents import Answer, Description, Front, Notice, Predictions
from sepnet._errors import InputError, SepnetError, quote
from sepnet._inputs.records import Encoded, Record
from sepnet._pareto.dial import measure_dial
from sepnet._pareto.front import Sweep, beyond_reference
from sepnet._pareto.hypervolume import hypervolume, parse_reference
from sepnet._pareto.phi import NAMES, PhiValue
from sepnet._pareto.rays import DEFAULT_RAYS, RayLike, spread_rays
from sepnet._runtime.network import Network, ScoreGraph
from sepnet._runtime.session import Device
from sepnet._tables import Table, as_table
from sepnet._task.labels import LabelledRows
from sepnet._task.scorer import Scorer
from sepnet._task.task import OWN_SCORE

_CACHED_SWEEPS = 32


def load(path: str | os.PathLike[str], *, device: Device = "auto") -> "Model":
    """Verify and load the bundle in the folder `path`."""
    return Model(Path(path), device)


class Model:
    """Every trade-off that one SEPNet holds. Get one from `sepnet.load`.

    Its methods return the same documents as the HTTP routes, and may be called from many threads.
    """

    def __init__(self, folder: Path, device: Device) -> None:
        bundle = read_bundle(folder)
        self._manifest, self._task = bundle.manifest, bundle.manifest.task
        self._network = Network(bundle.files[GRAPH], device)
        own_scores = {
            objective.name: ScoreGraph(bundle.files[score_file(index)])
            for index, objective in enumerate(self._task.objectives)
            if objective.metric.kind == OWN_SCORE
        }
        self._scorer = Scorer(self._task, own_scores)
        self._holdout = None
        if HOLDOUT in bundle.files:
            inputs = self._network.feature_names
            self._holdout = parse_holdout(bundle.files[HOLDOUT], inputs, self._task)
        self._sweep_holdout = lru_cache(_CACHED_SWEEPS)(self._sweep_holdout_afresh)

        self.name = Path(os.path.abspath(folder)).name  # noqa: PTH100  (a link keeps its own name)
        self.version = bundle.version
        self.objectives = tuple(self._task.names)
        self.device = self._network.device

    def __repr__(self) -> str:
        return f"<sepnet.Model {self.name} {self.version}: {', '.join(self.objectives)}>"

    def predict(
        self,
        records: Record | Sequence[Record] | Any,
        ray: RayLike = None,
        *,
        rays: Sequence[RayLike] | None = None,
        alpha: float | None = None,
        lambda_: float | None = None,
    ) -> Predictions:
        """Predict at one ray, or with `rays` at one for each record.

        `records` is one record, a list of them, a data frame or the path of a table.
        """
        phi = self._manifest.phi.resolve(alpha, lambda_)
        if ray is not None and rays is not None:
            raise InputError("Give one `ray` or a list of `rays`, not both.", code="invalid_ray")
        weights: Any = self._task.ray(ray) if rays is None else [self._task.ray(r) for r in rays]
        features, warnings = self._encode(records)
        if rays is not None and len(rays) != row_count(features):
            raise InputError(
                f"`rays` needs one ray for each of the {row_count(features)} records, "
                f"and has {len(rays)}.",
                code="invalid_ray",
            )
        outputs = self._network.run(features, np.array(weights), phi)
        by_target = {}
        for target, output in zip(self._task.targets, outputs, strict=True):
            if not np.isfinite(output).all():
                raise SepnetError(
                    f"The model's output for {quote(target.name)} is not finite in row "
                    f"{np.argwhere(~np.isfinite(output))[0, 0]}.",
                    code="non_finite_output",
                )
            by_target[target.name] = target.present(output)
        rows = [dict(zip(by_target, r, strict=True)) for r in zip(*by_target.values(), strict=True)]
        used = {"ray" if rays is None else "rays": weights}
        answer = {**self._answer(phi), **used, "predictions": rows, "warnings": warnings}
        return cast(Predictions, answer)

    def front(
        self,
        rays: int = DEFAULT_RAYS,
        *,
        data: Any = None,
        alpha: float | None = None,
        lambda_: float | None = None,
        reference: str | Sequence[float] | None = None,
    ) -> Front:
        """Score evenly spread rays on the held-out rows, or on the labelled rows in `data`.

        `data` is a list of records, a data frame or the path of a table.
        """
        axes, phi = self._task.axes, self._manifest.phi.resolve(alpha, lambda_)
        bound = parse_reference(self._manifest.reference if reference is None else reference, axes)
        spread = spread_rays(rays, len(axes))
        warnings: list[Notice] = []
        if data is not None:
            sweep = self._sweep(self._read_labelled(as_table(data)), spread, phi)
        elif self._holdout is not None:
            sweep = self._sweep_holdout(rays, phi)
        else:
            sweep = self._manifest.front
            if (rays, phi) != (len(sweep.scores), self._manifest.phi.found):
                phi = self._manifest.phi.found
                warnings.append({"code": "stored_front", "message": _STORED_FRONT})
        values = sweep.values(axes)
        volume = hypervolume(values, bound)
        return {
            **self._answer(phi),
            "axes": [*axes],
            "source": "stored" if sweep is self._manifest.front else "computed",
            "rows": sweep.rows,
            "reference": bound,
            "hypervolume": volume.value,
            "estimated": volume.estimated,
            "dial": measure_dial(sweep.rays(), values),
            "points": sweep.points(axes),
            "warnings": warnings + beyond_reference(values, bound),
        }

    def describe(self) -> Description:
        """The objectives, the inputs and targets, phi, and an example request."""
        manifest, phi = self._manifest, self._manifest.phi
        return {
            **self._answer(phi.found),
            "axes": [*self._task.axes],
            "reference": [*manifest.reference],
            "phi_range": {n: [*ends] for n, *ends in zip(NAMES, phi.low, phi.high, strict=True)},
            "inputs": manifest.encoder.describe(),
            "targets": [t.model_dump(exclude={"centre", "scale"}) for t in self._task.targets],
            "example": {"inputs": [manifest.encoder.example()]},
        }

    def _answer(self, phi: PhiValue) -> Answer:
        return {
            "model": self.name,
            "version": self.version,
            "objectives": [*self.objectives],
            "phi": {"alpha": phi.alpha, "lambda": phi.lambda_},
        }

    def _encode(self, records: Any) -> Encoded:
        if isinstance(records, Mapping):
            records = [records]
        if not isinstance(records, list | tuple):
            return self._manifest.encoder.encode_table(as_table(records))
        if not records:
            raise InputError("There are no records to predict.", code="no_records")
        return self._manifest.encoder.encode_records(records)

    def _read_labelled(self, table: Table) -> LabelledRows:
        return LabelledRows(self._encode(table).tensors, self._task.read_labels(table))

    def _sweep(self, rows: LabelledRows, rays: Floats, phi: PhiValue) -> Sweep:
        return self._scorer.sweep(rays, self._network.sweep(rows.inputs, rays, phi), rows.labels)

    def _sweep_holdout_afresh(self, rays: int, phi: PhiValue) -> Sweep:
        assert self._holdout is not None
        return self._sweep(self._holdout, spread_rays(rays, len(self.objectives)), phi)


_STORED_FRONT = (
    "The bundle has no held-out rows, so this is the front stored at export, with its own rays "
    "and phi."
)
