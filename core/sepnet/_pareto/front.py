"""What each ray scores, and the points of a front that this becomes."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from pydantic import Field

from .._arrays import Floats
from .._documents import GroupReport, Point
from .._errors import InputError
from .._spec import Spec


class Scarcest(NamedTuple):
    """The rows of one group that a rate is taken on."""

    column: str
    group: str
    rows: int
    among: str = ""
    """What tells them from the group's other rows, as in "whose 'y' is 'yes'"."""


class RayScores(Spec):
    """Every metric at one ray."""

    ray: list[float]
    metrics: dict[str, float]
    groups: list[GroupReport] = []
    shares: dict[str, float] = Field({}, exclude_if=lambda shares: not shares)
    """By option."""
    constant: list[str] = Field([], exclude_if=lambda targets: not targets)
    """The targets for which every row gets the same prediction."""
    limits: dict[str, Callable[[float], tuple[float, float]]] = Field({}, exclude=True)
    """By metric: from a risk to its one-sided confidence limits. A bundle does not store them."""
    reasons: dict[str, str] = Field({}, exclude=True)
    """By metric: why it has no value, or why it has a value and no limits."""
    unlabelled: list[str] = Field([], exclude=True)
    """The metrics that have no value because no row has a label that counts."""
    scarcest: dict[str, Scarcest] = Field({}, exclude=True)
    """By metric that compares groups: the rows that widen its limits most."""
    expected: dict[str, float] = Field({}, exclude=True)
    """By metric whose estimate is too noisy to choose among rays: the model's own figure."""

    def as_expected(self) -> "RayScores":
        """The scores to compare with another ray's."""
        if not self.expected:
            return self
        return self.model_copy(update={"metrics": self.metrics | self.expected})

    def why_undefined(self, name: str) -> str:
        return self.reasons.get(name, "A class or a group that it is a rate of has no row.")

    def why_no_limits(self, name: str) -> str:
        return f"{name} has no confidence limits. {self.reasons.get(name, '')}".strip()

    def point(self, axes: Sequence[str], beaten: bool, confidence: float | None = None) -> Point:
        point = Point(
            ray=[*self.ray],
            values=[self.metrics.get(axis) for axis in axes],
            metrics={**self.metrics},
            dominated=beaten,
            groups=deepcopy(self.groups),
        )
        if self.shares:
            point["shares"] = {**self.shares}
        if confidence and self.limits:
            risk = (1 - confidence) / 2
            point["intervals"] = {name: [*limits(risk)] for name, limits in self.limits.items()}
        return point


class Sweep(Spec):
    """What a set of rays scored on the same labelled rows."""

    rows: int
    scores: list[RayScores]


def rays_of(scores: Sequence[RayScores]) -> Floats:
    return np.array([score.ray for score in scores])


def values_of(scores: Sequence[RayScores], names: Sequence[str]) -> Floats:
    """The named metrics as an array `[rays, names]`, with NaN where a ray leaves one undefined.

    Some ray must define them all.
    """
    values = np.array([[score.metrics.get(name, np.nan) for name in names] for score in scores])
    undefined = np.isnan(values)
    if undefined.any(axis=1).all():
        worst = int(undefined.sum(axis=0).argmax())
        reason = scores[undefined[:, worst].argmax()].why_undefined(names[worst])
        raise InputError(
            f"These rows do not define {names[worst]} at any ray. {reason}", code="undefined_metric"
        )
    return values


def format_numbers(numbers: Sequence[float]) -> str:
    """A ray or a reference point as it would be typed."""
    return ",".join(f"{number:.4g}" for number in numbers)
