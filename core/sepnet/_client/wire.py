"""Python's arguments as a query and a body, and a server's predictions as arrays."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from .._arrays import Tensors
from .._errors import InputError, WrongTypeError
from .._pareto import DEFAULT_RAYS, RayLike, parse_ray, spread_rays
from .._tables import as_json, text_of, whole_characters
from .._task import check_confidence


def query_of(arguments: Mapping[str, Any], objectives: Sequence[str]) -> dict[str, Any]:
    """A method's arguments as query parameters.

    What text cannot carry is refused here, as a local model refuses it.
    """
    confidence = check_confidence(arguments.get("confidence"))
    if objectives:
        spread_rays(arguments.get("rays", DEFAULT_RAYS), len(objectives))
    query = {}
    for name, value in arguments.items():
        if value is None:
            continue
        if name == "ray":
            value = ray_text(value, objectives)
        elif name in ("max", "min"):
            value = _limits(value)
        elif name in ("axes", "reference", "allow") and not isinstance(value, str):
            value = ",".join(map(str, value))
        if name == "allow" and not value:
            raise InputError("`allow` is empty. Leave it out to allow all.", code="invalid_bounds")
        query[name.removesuffix("_")] = value
    if "confidence" in arguments and confidence is None and query.keys() & {"max", "min"}:
        query["confidence"] = "none"  # since one that is left out is 0.95
    return query


def ray_text(ray: RayLike, objectives: Sequence[str]) -> str:
    """A ray as a parameter.

    Its weights go as they were given, so that the server normalises them to the same bits.
    """
    if isinstance(ray, Mapping):
        return ",".join(f"{name}:{weight}" for name, weight in ray.items())
    if isinstance(ray, str):
        return ray
    equal = parse_ray(ray, objectives) if objectives else []
    return ",".join(str(float(each)) for each in (equal if ray is None else ray))


def _limits(given: object) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{name}:{limit}" for name, limit in given.items()]
    if not isinstance(given, Iterable):
        raise WrongTypeError.of("A bound", given, "a mapping of metrics to limits")
    return [given] if isinstance(given, str) else [*given]


def json_of(records: Sequence[object], **more: object) -> bytes:
    """A request's body. A date is spelt as a local model spells it, since it may be a category."""
    body = {"inputs": [*map(_sendable, records)], **more}
    return orjson.dumps(body, default=_serialisable, option=orjson.OPT_PASSTHROUGH_DATETIME)


def _sendable(value: object) -> object:
    """A record or a cell that JSON can carry.

    JSON would turn an infinity into null, which means no value.
    """
    if isinstance(value, str):
        return whole_characters(value)
    if isinstance(value, Mapping):
        return {str(name): _sendable(cell) for name, cell in value.items()}
    if isinstance(value, float | np.floating):
        return str(value) if math.isinf(value) else float(text_of(value) or "nan")
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value


def _serialisable(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else as_json(value)


def arrays_of(predictions: Sequence[Mapping[str, Mapping[str, Any]]]) -> Tensors:
    """The predictions as arrays, under the names that a frozen model's outputs have."""

    def nested(value: object) -> object:
        return [*map(nested, value.values())] if isinstance(value, dict) else value

    return {
        f"{target}.{part}": np.array(
            [nested(row[target][part]) for row in predictions], object if part == "label" else None
        )
        for target, own in predictions[0].items()
        for part in own
        if part not in ("reasons", "explained")
    }


def empty_arrays(declared: Sequence[Mapping[str, Any]]) -> Tensors:
    """`arrays_of` no predictions, from the outputs that /v2 declares."""
    dtypes = {"BYTES": object, "BOOL": bool}
    return {
        each["name"]: np.empty((0, *each["shape"][1:]), dtypes.get(each["datatype"], float))
        for each in declared
    }
