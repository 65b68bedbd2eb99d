"""A model's description, and what a recalibration changes in it."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from .answers import Answer, Notice
from .fronts import Status, Verdict


class FormField(TypedDict):
    """How a person enters one input."""

    name: str
    control: Literal["number", "choice", "date", "line", "text", "image", "json"]
    choices: NotRequired[list[str]]


class Fact(TypedDict):
    """One line of what a person is shown of a prediction, if that has a value at the path."""

    label: str
    path: list[str | None]
    """Keys, of which null stands for the prediction's own `label`."""
    unit: NotRequired[str]


class Curve(TypedDict):
    """The part of a prediction that the ray moves. An object gives a curve for each of its keys."""

    label: str
    path: list[str]
    unit: NotRequired[str]
    cut_off: NotRequired[float]
    unless: NotRequired[Fact]
    """Where this is true, its label is shown in place of the value."""


class View(TypedDict):
    facts: list[Fact]
    curve: Curve


class Description(Answer):
    """What a model takes and gives. `example` is a body for `/predict`, made up from the schema."""

    axes: list[str]
    familiar_axes: list[str]
    """The same, with an error rate in the place of each log loss."""
    traded: str
    """That, in a sentence."""
    metrics: list[str]
    meanings: dict[str, str]
    """What each metric is, in plain words."""
    aliases: dict[str, str]
    """By each other name of a metric: the one in `metrics`."""
    labels: dict[str, str]
    """Each metric's short name."""
    titles: dict[str, str]
    """The line that explains that name to someone who is no engineer."""
    units: dict[str, str]
    """By metric, where it is known: share, gap (between shares), ratio or cost."""
    maximized: list[str]
    """The metrics that are better when higher."""
    reference: list[float]
    policies: dict[str, dict[str, Any]]
    default_policy: str | None
    """The policy of a call that names no trade-off."""
    default_ray: list[float] | None
    """The ray of such a call. It is null if the call would be refused."""
    holdout_rows: int
    history: list[dict[str, float]]
    """For each epoch of training: its number, alpha, lambda and validation hypervolume."""
    best_epoch: int
    phi_range: dict[str, list[float]]
    inputs: list[dict[str, Any]]
    targets: list[dict[str, Any]]
    form: list[FormField]
    views: dict[str, View]
    """By target: what to show a person of its prediction."""
    example: dict[str, Any]
    background: dict[str, Any]
    """The record that reasons are given against. It is empty if the model gives none."""
    stronger_backgrounds: dict[str, list[dict[str, Any]]]
    """By target: what a refusal is compared with, if that record would be refused too."""
    wording: dict[str, list[str]]
    """The user's name for each group of columns that counts as one reason."""
    most_reasons: int


class Calibration(TypedDict):
    """One version of a bundle, and the front of the rows that it chooses rays on."""

    version: str
    rows: int
    hypervolume: float


class PolicyRay(TypedDict):
    """A policy's ray, and how it does on the new rows."""

    ray: list[float]
    metrics: dict[str, float]
    within_bounds: bool
    """Whether the estimates meet the bounds."""
    status: Status
    verdicts: list[Verdict]


class UnmetPolicy(TypedDict):
    """The error that a request for the policy gets."""

    code: str
    message: str
    nearest: NotRequired[dict[str, float]]
    at_fault: NotRequired[list[str]]
    ray: NotRequired[list[float]]


class PolicyChange(TypedDict):
    """`old` is null if the old rows did not meet the policy, and `new` if the new rows do not."""

    bounds: dict[str, Any]
    old: PolicyRay | None
    new: PolicyRay | None
    error: NotRequired[UnmetPolicy]


class Recalibration(TypedDict):
    """What new held-out rows change in a bundle."""

    model: str
    written: bool
    holds_rows: bool
    """False for a bundle that was trained to store only its front."""
    old: Calibration
    new: Calibration
    policies: dict[str, PolicyChange]
    warnings: list[Notice]
