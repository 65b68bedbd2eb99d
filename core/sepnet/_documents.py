"""The JSON documents that the routes, the commands and `Model` all answer with."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

Phi = TypedDict("Phi", {"alpha": float, "lambda": float})


class Notice(TypedDict):
    """Something to know about an answer that was given all the same."""

    code: str
    message: str
    column: NotRequired[str]
    rows: NotRequired[list[int]]


class ClassPrediction(TypedDict):
    label: str
    probabilities: dict[str, float]


class ValuePrediction(TypedDict):
    value: float | list[Any]


class Answer(TypedDict):
    model: str
    version: str
    objectives: list[str]
    phi: Phi


class Predictions(Answer):
    """One prediction per record, in order, keyed by target. `rays` stands in for `ray`
    when each record brought its own."""

    ray: NotRequired[list[float]]
    rays: NotRequired[list[list[float]]]
    ids: NotRequired[list[Any]]
    predictions: list[dict[str, ClassPrediction | ValuePrediction]]
    warnings: list[Notice]


class Point(TypedDict):
    """What one ray scores: `values` follows the front's `axes`."""

    ray: list[float]
    values: list[float]
    metrics: dict[str, float]
    dominated: bool


class Dial(TypedDict):
    """How steadily the ray moves along the front."""

    spread: float
    """How uneven the steps between neighbouring rays are: 0 is even, 2 is the worst."""
    dominated_share: float
    rank_correlation: list[float | None]
    """Of each objective's weight with its score: -1 is best, and null means no change."""


class Hypervolume(Answer):
    """The volume between a front and the reference point. Larger is better."""

    axes: list[str]
    source: Literal["computed", "stored"]
    rows: int
    reference: list[float]
    hypervolume: float
    estimated: bool
    dial: Dial
    warnings: list[Notice]


class Front(Hypervolume):
    """What evenly spread rays score on labelled rows."""

    points: list[Point]


class Description(Answer):
    """What a model takes and gives. `example` is a body for `/predict`, made up from the schema."""

    axes: list[str]
    reference: list[float]
    phi_range: dict[str, list[float]]
    inputs: list[dict[str, Any]]
    targets: list[dict[str, Any]]
    example: dict[str, Any]
