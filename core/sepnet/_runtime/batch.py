"""What passes between the steps of a prediction: calls, batches, and their outputs."""

from bisect import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from itertools import accumulate, groupby, repeat
from typing import Any, NamedTuple

import numpy as np
import orjson

from .._arrays import Array, Tensors, row_count, take_rows
from .._documents import Explanation, Notice
from .._errors import InputError, SepnetError, WrongTypeError, quote
from .._inputs import Encoder
from .._pareto import PhiValue, RayLike
from .._tables import dump_json
from .._task import COMPUTE_PART, PROPENSITY_PART, Target

RayParser = Callable[[RayLike], list[float]]

_ADDED_PARTS = COMPUTE_PART, PROPENSITY_PART
"""Those that a prediction may have after its target's own."""
_SLOT = orjson.Fragment(b"\0")  # JSON writes this byte nowhere else


class TradeOff(NamedTuple):
    """The ray and phi that a caller's parameters come to."""

    ray: list[float]
    phi: PhiValue
    is_default: bool
    """Whether the caller left the ray out, and so may still give a ray or a policy for each row."""
    policy: str | None = None
    """The stored policy that gave the ray, whether the caller named it or it is the default."""
    policy_rays: Mapping[str, list[float]] = {}
    """The ray of each policy that the rows name."""
    allow: tuple[str, ...] = ()
    """The only options that may be chosen, unless it is empty."""
    spend: Mapping[str, float] | None = None
    """What a server's recent rows have spent, if it paces the policy."""


class Call(NamedTuple):
    """What one caller asks for."""

    records: Any
    """Whatever the encoder takes. To share a batch, a list."""
    trade_off: TradeOff
    rays: Sequence[RayLike] | None = None
    """One for each record."""
    policies: Sequence[str] | None = None
    """One for each record, in place of `rays`. The trade-off has their rays."""


class PreparedCall(NamedTuple):
    """A call whose records have been encoded: how many they are, and their trade-offs."""

    rows: int
    trade_off: TradeOff
    row_rays: list[list[float]] | None = None
    warnings: Sequence[Notice] = ()
    row_policies: Sequence[str] | None = None
    """The policies that gave the `row_rays`, if any did."""

    def at(self, trade_off: TradeOff, policies: Sequence[str] | None = None) -> "PreparedCall":
        """The call at its own trade-off, and with its policy for each row if it has those."""
        if self.row_rays and policies is not None:
            raise InputError("Give `rays` or `policies`, not both.", code="invalid_ray")
        if (self.row_rays or policies is not None) and not trade_off.is_default:
            raise InputError(
                f"Give `{'rays' if self.row_rays else 'policies'}`, one for each record, or else "
                "a ray, a policy, bounds or snap for them all.",
                code="invalid_ray",
            )
        rays = self.row_rays
        if policies is not None:
            check_count("policies", policies, self.rows)
            rays = [trade_off.policy_rays[name] for name in policies]
        return PreparedCall(self.rows, trade_off, rays, self.warnings, policies)

    def part(self, rows: slice) -> "PreparedCall":
        """Some of its rows, to run."""
        count = len(range(self.rows)[rows])
        rays, policies = self.row_rays, self.row_policies
        return PreparedCall(
            count, self.trade_off, rays and rays[rows], (), policies and policies[rows]
        )


class Batch(NamedTuple):
    """The rows of one or more calls, in order, encoded and ready to run."""

    tensors: Tensors
    calls: Sequence[PreparedCall]


class RowFormat:
    """Writes predictions as JSON by columns, into a template of one row."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = targets
        self._template = b""

    def write(self, arrays: Mapping[str, Tensors]) -> list[bytes]:
        if not self._template:
            row = {
                t.name: _present(t, take_rows(arrays[t.name], slice(1)))[0] for t in self.targets
            }
            self._template = (
                orjson.dumps(_with_slots(row)).replace(b"%", b"%%").replace(b"\0", b"%s")
            )
        parts = (each for own in arrays.values() for each in own.values())
        columns = [column for each in parts for column in _columns(each)]
        return [*map(self._template.__mod__, zip(*columns, strict=True))]


class Outputs:
    """Some rows' predictions, as arrays: by target, and then by part, such as `label`."""

    def __init__(
        self,
        format: RowFormat,
        raw: Sequence[Array],
        scored: Tensors,
        first_row: int = 0,
        work: Array | None = None,
    ) -> None:
        self.scored = scored
        """The rows' inputs with the base models' scores, to watch for drift."""
        self._raw = raw
        self._format = format
        self._json_rows: list[bytes] = []
        self._objects: list[dict[str, Any]] = []
        self.arrays: dict[str, Tensors] = {}
        self.explanations: Sequence[Mapping[str, Explanation]] = ()
        """For each row, by target, if reasons were asked for."""
        for target, output in zip(format.targets, raw, strict=True):
            if not np.isfinite(output).all():
                row = first_row + int(np.argwhere(~np.isfinite(output))[0, 0])
                message = f"The model's output for {quote(target.name)} is not finite in row {row}."
                raise SepnetError(message, code="non_finite_output", row=row)
            self.arrays[target.name] = target.predict(output)
            if work is not None:
                self.arrays[target.name][COMPUTE_PART] = work

    @property
    def raw(self) -> Tensors:
        """The network's output, by target."""
        return dict(zip(self.arrays, self._raw, strict=True))

    def objects(self) -> list[dict[str, Any]]:
        """An object for each row. A batch's are made all at once."""
        if not self._objects:  # `cached_property` takes a lock that all instances share
            by_target = (_present(each, self.arrays[each.name]) for each in self._format.targets)
            rows = zip(*by_target, strict=True)
            self._objects = [dict(zip(self.arrays, row, strict=True)) for row in rows]
            for row, explanations in zip(self._objects, self.explanations, strict=False):
                for target, explanation in explanations.items():
                    row[target] |= explanation
        return self._objects

    def columns(self, target: Target) -> Tensors:
        """A target's predictions as the columns of a spreadsheet."""
        parts = self.arrays[target.name]
        columns = target.tabulate(parts)
        return columns | {f"{target.name}.{n}": parts[n] for n in _ADDED_PARTS if n in parts}

    def json(self, rows: slice = slice(None)) -> bytes:
        """These rows' `objects` as JSON, between commas."""
        return b",".join((self._json_rows or self.json_rows())[rows])

    def json_rows(self) -> list[bytes]:
        if not self._json_rows and self.explanations:
            self._json_rows = [*map(dump_json, self.objects())]
        self._json_rows = self._json_rows or self._format.write(self.arrays)
        return self._json_rows

    def take_json(self) -> bytes:
        """`json`, after which the rows' texts are not kept. They outweigh the arrays."""
        text = self.json()
        self._json_rows = []
        return text


class Result(NamedTuple):
    """A call that has run. Its predictions are these `rows` of its batch's `outputs`."""

    call: PreparedCall
    outputs: Outputs
    rows: slice

    def arrays(self) -> Tensors:
        """Under the names that a frozen model's outputs have, such as `income.label`."""
        parts = self.outputs.arrays.items()
        return {f"{t}.{part}": each[self.rows] for t, own in parts for part, each in own.items()}


def prepare_batch(encoder: Encoder, parse_ray: RayParser, calls: Sequence[Call]) -> Batch:
    """Encode the records of all the calls at once. One bad record fails them all.

    It needs no network, so that a server can do it in another process.
    """
    if len(calls) == 1:
        tensors, warnings = encoder.encode(calls[0].records)
        return Batch(tensors, [_prepared(calls[0], row_count(tensors), warnings, parse_ray)])
    sizes = [len(call.records) for call in calls]
    if 0 in sizes:
        encoder.encode([])  # which refuses it
    tensors, warnings = encoder.encode([record for call in calls for record in call.records])
    shares = _share_out(warnings, sizes)
    return Batch(tensors, [*map(_prepared, calls, sizes, shares, repeat(parse_ray))])


def _prepared(call: Call, rows: int, warnings: list[Notice], parse_ray: RayParser) -> PreparedCall:
    _, trade_off, rays, policies = call
    if rays is None and policies is None:
        return PreparedCall(rows, trade_off, None, warnings)
    if rays is not None and len(rays) != rows:
        check_count("rays", rays, rows)
    row_rays = None if rays is None else [*map(parse_ray, rays)]
    prepared = PreparedCall(rows, trade_off, row_rays, warnings)
    if policies is None and trade_off.is_default:
        return prepared
    return prepared.at(trade_off, policies)


def check_count(name: str, values: Sized, rows: int) -> None:
    """Refuse `rays` or `policies` that are not one for each record."""
    if len(values) != rows:
        one = "ray" if name == "rays" else "policy"
        raise InputError(
            f"`{name}` needs one {one} for each of the {rows} records, and has {len(values)}.",
            code="invalid_ray",
        )


def policy_names(policies: Iterable[object] | None) -> list[str] | None:
    """A caller's `policies` as a list, which must hold a name for every row."""
    if policies is None:
        return None
    if isinstance(policies, str) or not isinstance(policies, Iterable):
        raise WrongTypeError.of("`policies`", policies, "a list with a name for each record")
    names = [*policies]
    for row, name in enumerate(names):
        if not isinstance(name, str):
            message = f"In `policies`, row {row} has {quote(name)}. Each row needs a policy's name."
            raise InputError(message, code="unknown_policy", row=row)
    return [*map(str, names)]  # numpy's texts are no JSON


def row_policies(rays: Sized | None, policies: Iterable[str] | None) -> frozenset[str] | None:
    """The policies that the rows name, or None unless each row brings its own ray or policy."""
    return None if rays is None and policies is None else frozenset(policies or ())


def _share_out(warnings: Sequence[Notice], sizes: Sequence[int]) -> list[list[Notice]]:
    """Each call's warnings about its own rows, numbered from its first."""
    shares: list[list[Notice]] = [[] for _ in sizes]
    starts = [0, *accumulate(sizes)]
    for warning in warnings:
        for owner, rows in groupby(warning["rows"], lambda row: bisect(starts, row) - 1):
            shares[owner].append({**warning, "rows": [row - starts[owner] for row in rows]})
    return shares


def _present(target: Target, parts: Tensors) -> Sequence[Mapping[str, object]]:
    rows: Sequence[Mapping[str, object]] = target.present(parts)
    for name in filter(parts.__contains__, _ADDED_PARTS):
        rows = [{**row, name: own} for row, own in zip(rows, parts[name].tolist(), strict=True)]
    return rows


def _with_slots(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_slots(each) for key, each in value.items()}
    return [*map(_with_slots, value)] if isinstance(value, list) else _SLOT


def _columns(values: Array) -> list[list[bytes]]:
    """Each value as JSON, with a list for each of a row's values."""
    if values.dtype == object:
        flat = values.ravel().tolist()
        texts = [*map({each: orjson.dumps(each) for each in set(flat)}.__getitem__, flat)]
    else:
        texts = orjson.dumps(values.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    width = len(texts) // len(values)
    return [texts[start::width] for start in range(width)]
