"""An audit, and a report of drift."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from .answers import (
    Notice,
)
from .fronts import (
    Front,
    Gain,
    LiveStep,
    Point,
    Scored,
    Verdict,
)


class Change(TypedDict):
    metric: str
    before: float
    after: float
    is_gain: bool
    levels_down: bool
    """Whether a gap narrows because a group gets less, while hardly anyone gets more."""
    message: str


class Comparison(TypedDict):
    """The chosen point beside one without fairness, or else one with a single objective."""

    about: Literal["fairness", "one objective"]
    name: str
    """What the other point is, in a few words."""
    bounds: dict[str, Any] | None
    """Those for which a selection gives it, if it comes from one."""
    message: str
    point: Point
    changes: list[Change]


class Price(TypedDict):
    """What one bound costs: the selection without it, beside the one with it."""

    metric: str
    limit: float
    bounds: dict[str, Any]
    """All the others."""
    point: Point | None
    """Null if no ray meets those."""
    message: str


class GroupChange(TypedDict):
    """A group's selection rate or mean prediction, at the compared point and at the chosen one."""

    rows: int
    before: float
    after: float
    gained: NotRequired[int]
    """The rows that are given the class only at the chosen point."""
    lost: NotRequired[int]


class RiskBand(TypedDict):
    """Rows with nearly the same chance of the positive class, before any weight on fairness."""

    chances: list[float]
    """The least and the greatest."""
    rows: dict[str, int]
    selected: dict[str, float]
    """By group, where it has enough rows: the share that is given the class."""


class Impact(TypedDict):
    """Who gains and who loses by fairness, among the groups of one sensitive column."""

    target: str
    column: str
    label: str | None
    groups: dict[str, GroupChange]
    levels_down: bool
    who_pays: str
    is_inferred: bool
    """Whether the model infers a row's group from other columns."""
    risk: Literal["chance", "lead"]
    """What the bands are of: where costs give each row its own cut-off, its chance less that."""
    equal_risk: list[RiskBand]
    """The range of chances in which rows get either decision, in a few bands."""
    treatment: list[str]


class Section(TypedDict):
    title: str
    sentences: list[str]


class Alternative(TypedDict):
    ray: list[float]
    metrics: dict[str, float]
    is_chosen: bool
    broken: list[str]
    """The bounded metrics whose estimates are past their limits."""


class Audit(Scored):
    """The evidence on one trade-off. Its sentences are for people, and may be reworded."""

    created: str
    data: dict[str, str]
    """The scored rows' `name`, and for a file or a request's body its `sha256`."""
    training: dict[str, Any]
    policy: str | None
    bounds: dict[str, Any]
    confidence: float
    labels: dict[str, str]
    """By metric: its short name."""
    titles: dict[str, str]
    """By metric: the line that explains that name."""
    units: dict[str, str]
    traded: str
    choice: str
    """How the point was chosen."""
    inputs: list[str]
    account: list[Section]
    """What the model reads, what mistakes were taken to cost, and what is particular to it."""
    gives: list[str]
    chosen: Point
    comparison: Comparison
    verdicts: list[Verdict]
    prices: list[Price]
    """One for each verdict."""
    impacts: list[Impact]
    gains: NotRequired[list[Gain]]
    steps: NotRequired[list[LiveStep]]
    """Of a live policy, on the held-out rows."""
    rungs: NotRequired[dict[str, float]]
    """Of a model that trades compute: the share of the rows that each rung answers."""
    front: Front
    alternatives: list[Alternative]
    """The chosen point among a few of the front's."""
    limits: list[str]
    """What this evidence does not show."""


class Movement(TypedDict):
    """How one input or output compares with the reference rows."""

    name: str
    role: Literal["input", "output", "sensitive"]
    drifted: bool
    change: float
    """The share of the rows that `message` is about, less that share of the reference rows."""
    message: str
    reference_rows: int


class Drift(TypedDict):
    """Unlabelled rows beside those that the model knows."""

    model: str
    version: str
    rows: int
    reference: Literal["training", "held-out", "recalibration"]
    setting: str
    """The trade-off at which outputs are compared, in words."""
    since: NotRequired[str]
    """Of a server or a log: when the first of the rows came, or without any when watching began."""
    until: NotRequired[str]
    drifted: list[str]
    columns: list[Movement]
    """Those that drifted come first."""
    warnings: list[Notice]
