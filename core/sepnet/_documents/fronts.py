"""The documents about scored rays."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from .answers import (
    Answer,
    Notice,
)


class GroupReport(TypedDict):
    """How one target's predictions differ between the groups of one sensitive column."""

    target: str
    column: str
    label: NotRequired[str]
    """The class that the rates are about."""
    rates: dict[str, dict[str, float]]
    """By group: its rows, its rates and its calibration error."""
    ratios: dict[str, float]
    """By rate: the lowest group's over the highest's."""
    ungrouped_rows: NotRequired[int]
    """Labelled rows with no value in the column, which count in no group's rates."""
    counts: NotRequired[dict[str, dict[str, int]]]
    """In an audit, by group: the rows behind its rates, whatever their weights."""
    intervals: NotRequired[dict[str, dict[str, list[float]]]]
    """In an audit, by group and then by rate."""


class Point(TypedDict):
    """What one ray scores: `values` follows the front's `axes`.

    A metric that is undefined at this ray is absent from `metrics`. As an axis it is null in
    `values`, and the point counts as dominated.
    """

    ray: list[float]
    values: list[float | None]
    metrics: dict[str, float]
    dominated: bool
    groups: list[GroupReport]
    shares: NotRequired[dict[str, float]]
    """By option: the share of the rows that it is chosen for."""
    intervals: NotRequired[dict[str, list[float]]]
    """By metric: the ends of its two-sided interval, when a confidence was asked for."""


class Dial(TypedDict):
    """How steadily the ray moves along the front."""

    spread: float
    """How uneven the steps between neighbouring rays are: 0 is even, 2 is the worst."""
    dominated_share: float
    """The share of points that are marked `dominated`, along the front's axes."""
    rank_correlation: list[float | None]
    """Of each objective's weight with its score: -1 is best, and null means no change."""


class Scored(Answer):
    axes: list[str]
    source: Literal["computed", "stored"]
    rows: int
    positive: dict[str, str]
    """By binary target: the class that "selected" means."""
    warnings: list[Notice]


class Gain(TypedDict):
    """A rule's mean outcome, less that of another way to choose."""

    outcome: str
    over: str | None
    """The option that every row would get, or null for the rule that made the log."""
    value: float
    is_worst: NotRequired[bool]
    """One of the two gives rows what the log never tried, so `value` is the worst it could be."""
    interval: NotRequired[list[float]]


class LiveStep(TypedDict):
    """One ray of a live policy, and what it scores on the policy's goal and bounds."""

    ray: list[float]
    metrics: dict[str, float]


class Selection(Scored, Point):
    """The best point within the bounds, which are echoed with the goal that was applied."""

    bounds: dict[str, Any]
    gains: NotRequired[list[Gain]]
    """Of a model that chooses among options."""
    steps: NotRequired[list[LiveStep]]
    """Of a live policy: the rays among which a server moves, the best first."""


class Hypervolume(Scored):
    """The volume between a front and the reference point. Larger is better."""

    maximized: list[str]
    """The axes that are better when higher."""
    confidence: NotRequired[float]
    chosen: NotRequired[Point]
    """The point of the ray or the policy that was asked about."""
    reference: list[float]
    hypervolume: float | None
    """Null, as is `dial`, on rows that lack the labels which an axis needs."""
    estimated: bool
    dial: Dial | None


Status = Literal["holds", "unproven", "broken"]
"""`unproven` is not broken on the rows, which do not show it of the population."""


class Verdict(TypedDict):
    """Whether one bound holds at a ray."""

    metric: str
    limit: float
    value: float | None
    """Null if the rows do not give it, as when it needs labels that they lack."""
    status: Status
    message: str


class PolicyCheck(TypedDict):
    """`ray` is null if no ray meets the policy on the held-out rows."""

    ray: list[float] | None
    status: Status
    """The worst of its verdicts'."""
    broken: bool
    verdicts: list[Verdict]


class Front(Hypervolume):
    """What evenly spread rays score on labelled rows."""

    points: list[Point]
    options: NotRequired[dict[str, dict[str, float]]]
    """By option: the metrics if every row got that option."""
    policies: NotRequired[dict[str, PolicyCheck]]
    """From `sepnet front --check`."""
