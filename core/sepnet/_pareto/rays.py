"""The two inputs that choose a trade-off: the ray, and phi = (alpha, lambda).

A ray has one non-negative weight for each objective, and its weights sum to 1.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement, count
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats
from .._errors import InputError, quote
from .._spec import Spec

RayLike = str | Sequence[float] | Mapping[str, float] | Floats | None
DEFAULT_RAYS = 25
MAX_RAYS = 1_000


class PhiValue(NamedTuple):
    alpha: float
    """The concentration of the Dirichlet distribution that training draws rays from."""
    lambda_: float
    """The weight of the cosine term."""

    def named(self) -> Any:
        return {"alpha": self.alpha, "lambda": self.lambda_}


class TunedPhi(Spec):
    """The phi that SEO found, and the range around it that the network was trained on."""

    found: PhiValue
    low: PhiValue
    high: PhiValue

    def resolve(self, alpha: float | None, lambda_: float | None) -> PhiValue:
        """The phi asked for, with what SEO found in place of a part that is left out."""
        phi = PhiValue(
            self.found.alpha if alpha is None else alpha,
            self.found.lambda_ if lambda_ is None else lambda_,
        )
        for name, value, low, high in zip(phi.named(), phi, self.low, self.high, strict=True):
            if not low <= value <= high:
                raise InputError(
                    f"{name} is {value}, outside the range that this model was trained on: "
                    f"{low} to {high}. Leave it out to use the value that training found.",
                    code="invalid_phi",
                )
        return phi


def parse_ray(
    ray: RayLike, names: Sequence[str], aliases: Mapping[str, int] = {}, optional: int = 0
) -> list[float]:
    """Normalised weights from `"3,7"`, `"income:3,parity_gap:7"`, a sequence or a mapping.

    No ray means equal weights. An objective that a named ray leaves out has weight 0.
    `aliases` maps other names for the objectives to their positions. A list may leave out the
    last `optional` weights.
    """
    if ray is None:
        return [1 / len(names)] * len(names)
    if type(ray) is list and len(ray) == len(names):
        for weight in ray:
            if type(weight) is not float or not 0 < weight <= 1:
                break
        else:  # as nearly every ray in a request is, and worth the short cut
            total = math.fsum(ray)
            return [weight / total for weight in ray]
    try:
        return _normalise(_weights(ray, names, aliases, optional))
    except ValueError as fault:
        example = ",".join(["1"] * len(names))
        raise InputError(
            f"The ray {fault}. Give one non-negative weight for each of "
            f"{', '.join(names)}, in that order ({example}) or by name ({names[0]}:1).",
            code="invalid_ray",
        ) from None


def _weights(
    ray: object, names: Sequence[str], aliases: Mapping[str, int], optional: int
) -> list[float]:
    if isinstance(ray, str):
        parts = ray.split(",")
        if ":" in ray:
            return _by_name((part.rpartition(":")[::2] for part in parts), names, aliases)
        ray = parts
    if not isinstance(ray, (list, np.ndarray, Sequence)):
        if isinstance(ray, Mapping):
            return _by_name(ray.items(), names, aliases)
        raise ValueError(f"is {quote(ray)}, not a list of weights")
    if not len(names) - optional <= len(ray) <= len(names):
        raise ValueError(f"needs {len(names)} weights and has {len(ray)}")
    return [_weight(part) for part in ray] + [0.0] * (len(names) - len(ray))


def _by_name(
    pairs: Iterable[tuple[str, object]], names: Sequence[str], aliases: Mapping[str, int]
) -> list[float]:
    positions = {**aliases, **{name: index for index, name in enumerate(names)}}
    weights: dict[int, float] = {}
    for name, part in pairs:
        position = positions.get(name.strip())
        if position is None:
            raise ValueError(f"names {quote(name)}, which is not an objective")
        if position in weights:
            raise ValueError(f"names {quote(names[position])} twice")
        weights[position] = _weight(part)
    return [weights.get(position, 0.0) for position in range(len(names))]


def _weight(part: object) -> float:
    try:
        weight = float(part)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"holds {quote(part)}, which is not a number") from None
    if not 0 <= weight < math.inf:
        raise ValueError(f"holds {quote(part)}, which is negative or not finite")
    return abs(weight)  # -0.0 would be echoed with its sign


def _normalise(weights: list[float]) -> list[float]:
    if not any(weights):
        raise ValueError("has no weight above 0")
    if max(weights) <= 1:
        total = math.fsum(weights)
        return [weight / total for weight in weights]
    # Scaling by a power of two is exact, and keeps the sum of huge weights finite.
    exponent = math.frexp(max(weights))[1]
    scaled = [math.ldexp(weight, -exponent) for weight in weights]
    total = math.fsum(scaled)
    return [weight / total for weight in scaled]


@lru_cache(maxsize=64)
def spread_rays(rays: int, objectives: int) -> Floats:
    """Exactly `rays` rays, spread evenly over the simplex. The first is (1, 0, ...).

    They come from the coarsest Das-Dennis lattice that has enough. Where it has too many, each
    next ray is the one farthest from those already taken, which keeps the corners.
    """
    if not 2 <= rays <= MAX_RAYS:
        raise InputError(
            f"A front takes from 2 to {MAX_RAYS:,} rays, not {quote(rays)}.", code="invalid_rays"
        )
    steps = next(s for s in count(1) if math.comb(s + objectives - 1, s) >= rays)
    shares = combinations_with_replacement(range(objectives), steps)
    spread = np.array([np.bincount(share, minlength=objectives) for share in shares]) / steps
    if len(spread) > rays:
        # The centre is what a request without a ray gets, so it is a candidate too.
        centre = np.full(objectives, 1 / objectives)
        spread = _farthest_apart(np.vstack([spread, centre]), rays)
    spread.flags.writeable = False
    return spread


def _farthest_apart(candidates: Floats, wanted: int) -> Floats:
    taken = [0]
    distance = np.full(len(candidates), np.inf)
    while len(taken) < wanted:
        distance = np.minimum(distance, np.linalg.norm(candidates - candidates[taken[-1]], axis=1))
        taken.append(int(distance.round(9).argmax()))  # rounded, so that ties break alike anywhere
    return candidates[sorted(taken)]
