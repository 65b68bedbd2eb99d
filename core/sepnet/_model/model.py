"""`Model`: the public interface to a loaded bundle."""

import os
from collections.abc import Collection, Mapping, Sequence, Sized
from copy import deepcopy
from functools import lru_cache
from typing import Any, TypeVar, Unpack, cast

from .._arrays import take_rows
from .._bundle import MANIFEST, amended, copy_bundle, verified
from .._documents import Audit, Description, Drift, Fact, Front, Predictions, Selection, View
from .._errors import BundleError, InputError
from .._evidence import (
    DriftRows,
    about_data,
    check_reasons,
    compute_audit,
    compute_front,
    compute_selection,
    drift_of,
    parse_wording,
    setting_of,
    what_is_traded,
    with_reasons,
)
from .._inputs import Record
from .._onnx import Device
from .._pareto import DEFAULT_RAYS, RayLike
from .._reports import as_html, shown
from .._runtime import Call, Predictor, Result, TradeOff, freeze, policy_names, row_policies
from .._tables import Table
from .._task import (
    COMPUTE_PART,
    Bounds,
    BoundsArguments,
    ConfidenceLike,
    Target,
    Task,
    as_policy,
    check_policy,
    familiar_axes,
    labels,
    titles,
    units,
)
from .frames import check_frame, frame_like, reason_columns

Frame = TypeVar("Frame", bound=Sized)

_PICKLE_FORMAT = 1
_KEPT_UNPICKLED = 4
_STORED_ONLY: Any = {
    "centre": True,
    "scale": True,
    "format": True,
    "formats": True,
    "costs": {"formats"},
}


def _view(target: Target, task: Task) -> View:
    view = target.view()
    if task.trades_compute:
        view["facts"].append(Fact(label="Compute", path=[COMPUTE_PART], unit="work"))
    return view


def load(path: str | os.PathLike[str], *, device: Device = "auto") -> "Model":
    """Verify and load the bundle at `path`: a folder, or an s3:// or gs:// address.

    `device` is "cpu", "cuda", or "auto" to use a GPU if one works.
    """
    return Model(Predictor(path, device))


@lru_cache(_KEPT_UNPICKLED)
def _unpickle(
    format: int, name: str, device: Device, files: tuple[tuple[str, bytes], ...]
) -> "Model":
    """Stored pickles name this function. A worker that is sent a model often loads it once."""
    if format != _PICKLE_FORMAT:
        raise BundleError(f"This pickle has format {format}; upgrade sepnet.", code="newer_bundle")
    bundle = verified(lambda file, _: dict(files)[file], f"the pickle of {name}")
    return Model(Predictor(name, device, bundle=bundle))


class Model:
    """A trained model, which holds every trade-off between its objectives.

    Get one from `sepnet.load`. It has the attributes `name`, `version`, `objectives` and `device`.
    Its methods return the same documents as the HTTP routes, and may be called from many threads.
    It pickles as its whole bundle, and a process loads each version once.

    The methods share these arguments. `**bounds` stands for those from `max` to `allow`.

    Args:
        ray: One weight for each objective, as `(0.3, 0.7)`, `"0.3,0.7"` or a mapping by name.
            Without a ray or bounds, a prediction gets the model's default ray or policy, or equal
            weights if it has no policy.
        snap: Move a ray whose point is dominated to the nearest one that dominates it.
        max, min: Limits on metrics, such as `{"parity_gap": 0.05}`, in place of a ray.
        minimize, maximize: The metric to make best. Default: the first objective without a limit.
        confidence: The probability with which the limits hold on new rows. Default: 0.95. With
            None, only the estimates on the held-out rows need meet them.
        policy: The name of stored bounds.
        allow: The options that may be chosen, for a model that chooses among options.
        alpha, lambda_: The hyperparameters phi, within their trained range. Default: what training
            found.
    """

    def __init__(self, predictor: Predictor, /) -> None:
        self._predictor = predictor
        self._phi = predictor.manifest.phi
        self.name = predictor.name
        self.version = predictor.version
        self.objectives = tuple(predictor.task.names)
        self.device = predictor.runner.device

    def __repr__(self) -> str:
        return f"<sepnet.Model {self.name} {self.version}: {', '.join(self.objectives)}>"

    def _repr_html_(self) -> str:
        return as_html("model", self.describe())

    def __reduce__(self) -> tuple[Any, ...]:
        bundle = self._predictor.bundle
        files = ((MANIFEST, bundle.manifest_json), *bundle.files.items())
        return _unpickle, (_PICKLE_FORMAT, self.name, self._predictor.asked_device, files)

    def predict(
        self,
        records: Record | Sequence[Record] | Any,
        ray: RayLike = None,
        *,
        rays: Sequence[RayLike] | None = None,
        policies: Sequence[str] | None = None,
        snap: bool = False,
        reasons: int = 0,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> Predictions:
        """Predict at one ray, within bounds, or by one of `rays` or `policies` for each record.

        `records` is one record, a list of them, a data frame or the path of a table. For an
        image model, a record may be the image itself: bytes, a `Path` or a Pillow image. With
        `snap`, a ray whose point is dominated moves to the nearest one that dominates it. With
        `reasons`, each prediction names up to that many columns or words that counted for it, and
        as many that counted against.
        """
        names = policy_names(policies)
        trade_off = self._resolve(ray, snap, alpha, lambda_, bounds, row_policies(rays, names))
        return self._predictor.present(self._run(Call(records, trade_off, rays, names), reasons))

    def predict_frame(
        self,
        frame: Frame,
        ray: RayLike = None,
        *,
        rays: Sequence[RayLike] | None = None,
        policies: Sequence[str] | None = None,
        snap: bool = False,
        reasons: int = 0,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> Frame:
        """Predict for a pandas or polars `frame`, and return one of the same kind and index.

        It has a frozen model's outputs as columns, such as `income.label`. What `predict` would
        list under `warnings` is raised as a `SepnetWarning`, but for some cells being empty.

        A cell of `income.probabilities` is an array in the order of the target's `classes`. The
        positive class is second: `.str[1]` in pandas, and `.arr.get(1)` in polars. A cell of
        `option.expected` is indexed by option, and then by outcome.
        """
        check_frame(frame)
        predictor = self._predictor
        names = policy_names(policies)
        named = row_policies(rays, names) if len(frame) else ()  # no rows need no default
        trade_off = self._resolve(ray, snap, alpha, lambda_, bounds, named)
        if len(frame):
            result = self._run(Call(frame, trade_off, rays, names), reasons)
        else:  # Dask asks for the columns this way
            (result,) = predictor.run(predictor.sample())
        columns = take_rows(result.arrays(), slice(len(frame)))
        count = min(reasons, predictor.encoder.most_differences)
        for target in predictor.task.targets:
            columns |= reason_columns(result.outputs.explanations, target.name, count)
        return cast(Frame, frame_like(frame, columns, result.call.warnings))

    def front(
        self,
        rays: int = DEFAULT_RAYS,
        *,
        data: Any = None,
        axes: str | Sequence[str] | None = None,
        reference: str | Sequence[float] | None = None,
        confidence: ConfidenceLike = None,
        ray: RayLike = None,
        policy: str | None = None,
        alpha: float | None = None,
        lambda_: float | None = None,
    ) -> Front:
        """Score evenly spread rays on the held-out rows, or on the labelled rows in `data`.

        Args:
            rays: How many rays to score, from 2 to 1,000.
            data: A list of records, a data frame or the path of a table.
            axes: The metrics that dominance and the hypervolume use.
            reference: The hypervolume's reference point, with one value for each axis.
            confidence: Add two-sided intervals at this level to each point.
            ray, policy: A trade-off to score as well, as `chosen`.
        """
        phi = self._phi.resolve(alpha, lambda_)
        evaluator = self._predictor.evaluator(data)
        front = compute_front(
            self._predictor, phi, rays, evaluator, axes, reference, confidence, ray, policy
        )
        return shown("front", front)

    def select(
        self,
        *,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> Selection:
        """Find the best non-dominated point within the bounds, or without any the front's knee.

        Bounds that no ray meets raise a SepnetError whose `details` hold the nearest values.
        """
        phi = self._phi.resolve(alpha, lambda_)
        asked = self._predictor.bounds(bounds) or Bounds()
        return shown("selection", compute_selection(self._predictor, asked, phi))

    def with_policy(
        self,
        name: str,
        *,
        default: bool = False,
        latency_ms: float | None = None,
        pace: bool = False,
        explore: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> "Model":
        """Return a new version that also holds the bounds as a policy. `save` writes it.

        It raises a SepnetError unless the bounds can be met.

        Args:
            name: What callers ask for, as `policy`.
            default: Give this policy to each call that names no trade-off.
            latency_ms: Have a server move the ray so as to answer within this time.
            pace: Have a server move the ray so as to hold the budget or capacity on live traffic.
            explore: The share of the rows that gets an option at random.
        """
        check_policy(name, bounds)
        predictor = self._predictor
        asked = as_policy(
            predictor.bounds(bounds) or Bounds(), predictor.task, latency_ms, pace, explore
        )
        policy = Bounds(**compute_selection(predictor, asked, self._phi.found)["bounds"])
        return self._amended(**predictor.manifest.saving(name, policy, default=default))

    def with_default_ray(self, ray: RayLike) -> "Model":
        """Return a new version that predicts at `ray` when a call names no trade-off."""
        weights = self._predictor.task.ray(ray)
        return self._amended(default_ray=weights)

    def with_wording(self, wording: Mapping[str, str | Sequence[str]]) -> "Model":
        """A new version whose reasons go by your own names, each for one column or several.

        As in `{"Recent payments": ["PAY_*"], "Credit score": "bureau"}`. A group counts as one
        reason. This replaces all the earlier wording, and nothing is written until `save`.
        """
        return self._amended(wording=parse_wording(wording, [*self._predictor.background]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bundle to `path`, a folder or an s3:// or gs:// address.

        Another model that is there becomes the previous version, for `sepnet rollback`.
        """
        copy_bundle(self._predictor.bundle, path)

    def freeze(
        self,
        ray: RayLike = None,
        *,
        snap: bool = False,
        alpha: float | None = None,
        lambda_: float | None = None,
        **bounds: Unpack[BoundsArguments],
    ) -> bytes:
        """Export one trade-off as the bytes of an ONNX model that takes raw columns and no ray."""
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
        evaluator = predictor.evaluator(data)
        audit = compute_audit(predictor, phi, evaluator, about_data(data), ray, bounds, rays, axes)
        return shown("audit", audit)

    def drift(self, data: Any, ray: RayLike = None, *, policy: str | None = None) -> Drift:
        """Compare unlabelled rows, which `predict` would take, with those that the model knows.

        The outputs are compared at the `ray` or the `policy`, or else at the model's default.
        """
        predictor = self._predictor
        setting = setting_of(predictor, ray, policy)
        return shown("drift", drift_of(predictor, [DriftRows.read(predictor, data)], setting))

    def describe(self) -> Description:
        """Describe the objectives, metrics, inputs, targets and policies, with an example."""
        predictor = self._predictor
        manifest = predictor.manifest
        task = predictor.task
        phi = manifest.phi
        return {
            **predictor.answer(phi.found),
            "axes": [*task.axes],
            "familiar_axes": familiar_axes(task),
            "traded": what_is_traded(predictor),
            "metrics": [*task.metrics],
            "meanings": {name: metric.kind.meaning for name, metric in task.metrics.items()},
            "aliases": {other: name for other, name in task.aliases.items() if other != name},
            "labels": labels(task),
            "titles": titles(task),
            "units": units(task),
            "maximized": [name for name, metric in task.metrics.items() if metric.kind.maximised],
            "reference": [manifest.reference[axis] for axis in task.axes],
            "policies": {name: bounds.stated() for name, bounds in manifest.policies.items()},
            "default_policy": predictor.default_policy,
            "default_ray": self._default_ray(),
            "holdout_rows": len(predictor.holdout.rows) if predictor.holdout else 0,
            "history": [
                {"epoch": e.epoch, **e.phi.named(), "hypervolume": e.hypervolume}
                for e in manifest.training.history
            ],
            "best_epoch": manifest.training.best_epoch,
            "phi_range": {n: [low, phi.high.named()[n]] for n, low in phi.low.named().items()},
            "inputs": manifest.encoder.describe(),
            "targets": [target.model_dump(exclude=_STORED_ONLY) for target in task.targets],
            "form": manifest.encoder.form(),
            "views": {target.name: _view(target, task) for target in task.targets},
            "example": {"inputs": [manifest.encoder.example()]},
            "background": {**predictor.background},
            "stronger_backgrounds": deepcopy(manifest.stronger_backgrounds),
            "wording": deepcopy(manifest.wording),
            "most_reasons": manifest.encoder.most_differences if predictor.background else 0,
        }

    def _default_ray(self) -> list[float] | None:
        try:
            return self._predictor.resolve(self._phi.found).ray
        except InputError:  # there are several policies, or no ray meets the default one
            return None

    def _amended(self, **changes: object) -> "Model":
        predictor = self._predictor
        bundle = amended(predictor.bundle, predictor.bundle.files, **changes)
        return Model(Predictor(self.name, predictor.asked_device, bundle=bundle))

    def _run(self, call: Call, reasons: int) -> Result:
        check_reasons(reasons)
        predictor = self._predictor
        rows = predictor.encoder.rows_in(call.records)
        batch = predictor.prepare(call._replace(records=rows))
        row_name = rows.where if isinstance(rows, Table) else "row {}".format
        (result,) = predictor.run(batch, row_name=row_name)
        if reasons:
            cells = predictor.encoder.records_of(rows, batch.tensors)
            next(with_reasons(predictor, result.call, cells, reasons, [result.outputs]))
        return result

    def _resolve(
        self,
        ray: RayLike,
        snap: bool,
        alpha: float | None,
        lambda_: float | None,
        arguments: BoundsArguments,
        named: Collection[str] | None = None,
    ) -> TradeOff:
        phi = self._phi.resolve(alpha, lambda_)
        bounds = self._predictor.bounds(arguments)
        return self._predictor.resolve(phi, ray, bounds, snap, named)
