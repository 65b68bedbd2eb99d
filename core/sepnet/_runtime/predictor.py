"""`Predictor`: the one path from records to predictions."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, repeat
from typing import Any, cast

import numpy as np
import orjson

from .._arrays import Floats, Tensors, take_rows
from .._base_graphs import RowName
from .._bundle import (
    HOLDOUT,
    Bundle,
    Holdout,
    Where,
    explained_front,
    parse_holdout,
    read_bundle,
    storage_of,
)
from .._choice import Evaluator, Selector, evaluator_of
from .._documents import Answer, Predictions
from .._errors import InputError, SepnetError, listing
from .._onnx import Device, no_cuda
from .._pareto import PhiValue, RayLike
from .._task import Bounds, BoundsArguments, Menu, OptionTarget, parse_bounds
from .batch import Batch, Call, Outputs, PreparedCall, Result, RowFormat, TradeOff, prepare_batch
from .labelled import read_labelled
from .ladder_runner import LadderRunner
from .runner import Runner, scorer_of
from .screening import screened

_PIECE_VALUES = 2**16
_CACHED_PHIS = 64
_MIN_ROWS_FOR_RANGES = 200


class Predictor:
    """A bundle in memory. A prediction takes four steps, each of which is a method:

        trade_off = predictor.resolve(phi, ray, bounds)
        batch = predictor.prepare(Call(records, trade_off))
        (result,) = predictor.run(batch)
        document = predictor.present(result)

    The server prepares and runs many callers' calls as one batch. A file uses `run_in_pieces`,
    and goes from its arrays straight to text.
    """

    def __init__(
        self,
        where: Where,
        device: Device = "auto",
        threads: int | None = None,
        bundle: Bundle | None = None,
    ) -> None:
        """With a `bundle` that was read before, `where` gives only its name."""
        self.bundle = bundle = bundle or read_bundle(where)
        self.name = storage_of(where).name
        self.asked_device = device
        self.version = bundle.version
        self.manifest = bundle.manifest
        self.task = bundle.manifest.task
        self.encoder = bundle.manifest.encoder
        self._format = RowFormat(self.task.targets)
        self._explores = any(each.explore for each in self.manifest.policies.values())
        self._rng = np.random.default_rng()
        self._open_runner(device, threads)
        self.scorer = scorer_of(self.task, bundle.files)
        self.holdout: Evaluator | None = None
        self._stored_rows: Holdout | None = None
        if HOLDOUT in bundle.files:
            self._open_holdout(bundle.files[HOLDOUT])
        self.background = self.manifest.background or self.encoder.typical(self.held_out_inputs)
        stored = explained_front(self.manifest.front, self.task)
        self.selector = Selector(
            self.task,
            self.holdout,
            stored,
            self.manifest.training_scores,
            self.manifest.certificates,
        )
        self._answer_json = lru_cache(_CACHED_PHIS)(lambda phi: orjson.dumps(self.answer(phi))[:-1])

    def _open_runner(self, device: Device, threads: int | None) -> None:
        """A GPU is taken only after a trial run, since a missing cuDNN shows no earlier."""
        manifest, files = self.manifest, self.bundle.files
        self.runner = (
            LadderRunner(self.encoder, manifest.ladder, files, device, threads)
            if manifest.ladder
            else Runner(self.encoder, manifest.base_graph, files, device, threads)
        )
        self.network = self.runner.network
        if self.runner.device == "cpu":
            return
        trade_off = self.placeholder(manifest.phi.found)
        try:
            self.run(self.prepare(Call([self.encoder.example()], trade_off)))
        except SepnetError as fault:
            if device == "cuda":
                raise no_cuda(f" ({fault})") from None
            self._open_runner("cpu", threads)

    def _open_holdout(self, content: bytes) -> None:
        stored = parse_holdout(content, self.network.feature_names, self.task)
        phi = self.manifest.phi.found
        self._stored_rows = stored
        self.holdout = evaluator_of(stored, self.network, self.scorer, phi)
        if stored.has_inputs and len(stored.rows) >= _MIN_ROWS_FOR_RANGES:
            self.encoder = self.encoder.with_ranges(stored.rows.inputs)

    @property
    def held_out_inputs(self) -> Tensors | None:
        """The held-out rows' inputs, in an older bundle or one that was trained to keep them."""
        stored = self._stored_rows
        return stored.rows.inputs if stored and stored.has_inputs else None

    def bounds(self, arguments: BoundsArguments) -> Bounds | None:
        return parse_bounds(arguments, self.task, self.manifest.policies)

    @cached_property
    def default_policy(self) -> str | None:
        """The policy of a call that names no trade-off: the default one, or the only one."""
        manifest = self.manifest
        if manifest.default_ray:
            return None
        if len(manifest.policies) == 1:
            return next(iter(manifest.policies))
        return manifest.default_policy

    def resolve(
        self,
        phi: PhiValue,
        ray: RayLike = None,
        bounds: Bounds | None = None,
        snap: bool = False,
        row_policies: Collection[str] | None = None,
    ) -> TradeOff:
        """The ray that was given, the one that a search finds for bounds, or else the default.

        Rows that bring their own rays or policies need no default. `row_policies` are the names
        that they give.
        """
        allow = bounds.allow if bounds else ()
        if bounds is not None and not bounds.keeps_ray:
            if ray is not None:
                raise InputError("Give a ray or bounds, not both.", code="invalid_ray")
            chosen = self.selector.select(bounds, phi)
            return TradeOff([*chosen.ray], phi, False, allow=allow, policy=bounds.policy)
        if row_policies is not None and ray is None and not snap:
            rays = {name: self._ray_of(name, phi, allow) for name in sorted(row_policies)}
            return self.placeholder(phi, allow)._replace(policy_rays=rays)
        default = self.manifest.default_ray
        if ray is None and not default and self.manifest.policies:
            trade_off = self.resolve(phi, None, self._default_bounds(allow))
            return trade_off._replace(is_default=not snap)
        weights = [*default] if ray is None and default else self.task.ray(ray)
        if snap:
            weights = [*self.selector.snap(tuple(weights), phi, Menu(allow))]
        return TradeOff(weights, phi, ray is None and not snap, allow=allow)

    def placeholder(self, phi: PhiValue, allow: tuple[str, ...] = ()) -> TradeOff:
        """The trade-off of rows that bring their own rays, or that only try the network."""
        return TradeOff(self.task.ray(None), phi, True, allow=allow)

    def _ray_of(self, policy: str, phi: PhiValue, allow: tuple[str, ...]) -> list[float]:
        return self.resolve(phi, None, self.bounds({"policy": policy, "allow": allow or None})).ray

    def _default_bounds(self, allow: tuple[str, ...]) -> Bounds | None:
        if self.default_policy is None:
            raise InputError(
                f"{self.name} has the policies {listing(self.manifest.policies)}, and none is the "
                "default. Name one with `policy`, give a ray or bounds, or make one the default "
                "with `sepnet select --save NAME --default`.",
                code="no_trade_off",
                policies=[*self.manifest.policies],
            )
        return self.bounds({"policy": self.default_policy, "allow": allow or None})

    def prepare(self, *calls: Call) -> Batch:
        return prepare_batch(self.encoder, self.task.ray, calls)

    def run(
        self, *batches: Batch, row_name: RowName = "row {}".format, first_row: int = 0
    ) -> list[Result]:
        """Each call's predictions, from one pass. Errors count the rows from `first_row`."""
        calls = [call for batch in batches for call in batch.calls]
        tensors = self.encoder.collate([batch.tensors for batch in batches])
        outputs = self._outputs(
            tensors, _conditions(calls), self._penalties(calls), row_name, first_row
        )
        self._explore(outputs, calls)
        ends = [0, *accumulate(call.rows for call in calls)]
        return [*map(Result, calls, repeat(outputs), map(slice, ends, ends[1:]))]

    def run_in_pieces(self, batch: Batch, row_name: RowName = "row {}".format) -> Iterator[Outputs]:
        """A bounded number of values at a time, however many rows and classes there are."""
        conditions = _conditions(batch.calls)
        penalties = self._penalties(batch.calls)
        size = self.piece_rows
        for start in range(0, len(conditions), size):
            rows = slice(start, start + size)
            own = None if penalties is None else penalties[rows]
            tensors = take_rows(batch.tensors, rows)
            outputs = self._outputs(tensors, conditions[rows], own, row_name, start)
            self._explore(outputs, batch.calls, rows)
            yield outputs

    def present(self, result: Result) -> Predictions:
        """The JSON document."""
        call, outputs, rows = result
        document = cast(Predictions, self.answer(call.trade_off.phi))
        if call.row_rays:
            document["rays"] = call.row_rays
            if call.row_policies:
                document["policies"] = [*call.row_policies]
        else:
            document["ray"] = call.trade_off.ray
            if call.trade_off.policy:
                document["policy"] = call.trade_off.policy
        document["predictions"] = outputs.objects()[rows]
        document["warnings"] = [*call.warnings]
        return document

    def json_opening(self, call: PreparedCall) -> bytes:
        """The text of a call's document, up to its first prediction."""
        _, trade_off, row_rays, _, row_policies = call
        key = b"rays" if row_rays else b"ray"
        value = orjson.dumps(row_rays or trade_off.ray)
        if row_policies:
            value += b',"policies":' + orjson.dumps(row_policies)
        elif trade_off.policy and not row_rays:
            value += b',"policy":' + orjson.dumps(trade_off.policy)
        if trade_off.spend:
            value += b',"spend":' + orjson.dumps(trade_off.spend)
        return b'%s,"%s":%s,"predictions":[' % (self._answer_json(trade_off.phi), key, value)

    def evaluator(self, data: Any) -> Evaluator | None:
        """On a caller's labelled rows, or without any on the held-out rows, if there are some."""
        if data is None:
            return self.holdout
        given = read_labelled(data, self.encoder, self.task)
        return screened(given, self.bundle, self.runner, self.scorer, self._stored_rows)

    def answer(self, phi: PhiValue) -> Answer:
        """The fields that every document starts with."""
        return {
            "model": self.name,
            "version": self.version,
            "objectives": [*self.task.names],
            "phi": phi.named(),
        }

    def sample(self) -> Batch:
        """One row to try the network on. A real one is surer to suit it than the example is."""
        trade_off = self.placeholder(self.manifest.phi.found)
        if self.held_out_inputs and not (self.runner.base or self.manifest.ladder):
            return Batch(take_rows(self.held_out_inputs, slice(1)), [PreparedCall(1, trade_off)])
        return self.prepare(Call([self.encoder.example()], trade_off))

    def _outputs(
        self,
        tensors: Tensors,
        conditions: Floats,
        penalties: Floats | None,
        row_name: RowName,
        first_row: int = 0,
    ) -> Outputs:
        rays, phis = conditions[:, :-2], conditions[:, -2:]
        try:
            raw, scored, work = self.runner.run(
                tensors, rays, phis, lambda at: row_name(first_row + at)
            )
        except InputError as fault:
            if isinstance(row := fault.details.get("row"), int):
                fault.details["row"] = first_row + row
            raise
        raw = raw if penalties is None else [raw[0] + penalties]
        return Outputs(self._format, raw, scored, first_row, work)

    def menu_of(self, policy: str | None, allow: tuple[str, ...]) -> Menu:
        return Menu(allow, self.manifest.policies[policy].explore if policy else 0)

    def _explore(
        self, outputs: Outputs, calls: Sequence[PreparedCall], rows: slice = slice(None)
    ) -> None:
        """Give some rows an option at random. If any policy explores, all get a propensity."""
        if not self._explores:
            return
        target = cast(OptionTarget, self.task.targets[0])
        keys = [
            (policy, call.trade_off.allow)
            for call in calls
            for policy in call.row_policies or repeat(call.trade_off.policy, call.rows)
        ][rows]
        shares = {key: target.random_shares(self.menu_of(*key)) for key in {*keys}}
        by_row = np.array([shares[key] for key in keys])
        outputs.arrays[target.name] = target.explore(outputs.arrays[target.name], by_row, self._rng)

    def _penalties(self, calls: Sequence[PreparedCall]) -> Floats | None:
        """For each row, what rules out the options that its caller does not allow."""
        if not any(call.trade_off.allow for call in calls):
            return None
        penalties = [self.task.targets[0].penalty(call.trade_off.allow) for call in calls]
        return np.repeat(penalties, [call.rows for call in calls], axis=0)

    @cached_property
    def piece_rows(self) -> int:
        """The most rows to run at once."""
        (result,) = self.run(self.sample())
        return max(1, _PIECE_VALUES // sum(each.size for each in result.arrays().values()))


def _conditions(calls: Sequence[PreparedCall]) -> Floats:
    """Each row's ray, followed by its phi."""
    values: list[float] = []
    repeats: list[int] = []
    for rows, trade_off, row_rays, _, _ in calls:
        for ray in row_rays or [trade_off.ray]:
            values += ray
            values += trade_off.phi
            repeats.append(1 if row_rays else rows)
    return np.array(values).reshape(len(repeats), -1).repeat(repeats, axis=0)
