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
    count: NotRequired[int]
    """How many rows it is about, where they are too many to list."""
    lines: NotRequired[list[int]]
    """The lines of a file, counted from 1, that were skipped."""


class Reason(TypedDict):
    """A column's Shapley value: its part in the move from the background's prediction to this."""

    column: str
    """Or the user's wording for a group of columns, whose two values are then by column."""
    value: Any
    """Of a text, one word or a run of words."""
    effect: float
    background: Any
    """The column's value in the background record."""


class Deferral(TypedDict):
    """Why a row was passed to a person."""

    chance: float
    """That of the model's own guess."""
    needed: NotRequired[list[float]]
    """The least and the greatest chance from which a like row is decided. They differ if the
    cut-off depends on the row."""


class Explained(TypedDict):
    """The number that reasons explain.

    `value` is `background`, plus the effects in `reasons` and `despite`, `fairness` and `rest`.
    """

    measure: str
    value: float
    background: float
    estimated: bool
    """Whether the effects come from a sample of the columns' orders, and not from all."""
    despite: list[Reason]
    """What counted the other way, the largest first. Of a refusal, this is what helped."""
    rest: float
    """The effect of all the columns that are not named."""
    fairness: NotRequired[float]
    """The effect of the ray's weight on fairness. The columns' effects are taken without it."""
    cut_off: NotRequired[float]
    """The value from which the class or the option in `measure` is given."""
    shortfall: NotRequired[float]
    """Of a refusal: `cut_off` less `value`."""
    needed: NotRequired[float]
    """Of two classes: the probability of the positive one from which this row is given it."""
    stronger_background: NotRequired[int]
    """The position of the record among `stronger_backgrounds`, if it is not the usual one."""
    deferral: NotRequired[Deferral]
    text: str
    """All of it in sentences, which may be reworded. The first line is the answer."""


class Explanation(TypedDict):
    reasons: NotRequired[list[Reason]]
    """When they were asked for: what counted for the answer that was given, the largest first."""
    explained: NotRequired[Explained]


class ClassPrediction(Explanation):
    label: str
    probabilities: dict[str, float]
    deferred: NotRequired[bool]
    """Whether a person should decide this row, if the model was trained to defer."""
    compute: NotRequired[float]
    """What this row took, as a share of the full model's work, if the model trades compute."""


class ValuePrediction(Explanation):
    value: float | list[Any]


class OptionPrediction(Explanation):
    label: str
    """The option that is chosen."""
    expected: dict[str, dict[str, float]]
    """By option, and then by outcome."""
    propensity: NotRequired[float]
    """The chance that the row had of this option, if the model has a policy that explores."""


Prediction = ClassPrediction | ValuePrediction | OptionPrediction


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
    policy: NotRequired[str]
    """The stored policy that gave the ray, whether it was named or is the default."""
    policies: NotRequired[list[str]]
    """When each record brought its own."""
    spend: NotRequired[dict[str, float]]
    """Under a paced policy, by metric: the mean of the server's recent rows, before these."""
    ids: NotRequired[list[Any]]
    predictions: list[dict[str, Prediction]]
    warnings: list[Notice]


class LivePolicyState(TypedDict):
    """Where one live policy stands."""

    ray: list[float]
    metrics: dict[str, float]
    """What that ray scores on the held-out rows."""
    step: int
    """Its place among the policy's `steps` rays, from 0 for the best."""
    steps: int
    spend: dict[str, float]
    """By paced metric: the mean of about the last thousand rows."""
    limits: dict[str, float]
    overspend: dict[str, float]
    """How far each spend is past its limit, as a share of that. It is negative within the limit."""


class Live(Answer):
    """The live policies of one model, in the process that answered."""

    pressure: float
    """The work that callers ask for at their best rays, over what the process can do."""
    policies: dict[str, LivePolicyState]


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


class Change(TypedDict):
    metric: str
    before: float
    after: float
    is_gain: bool
    message: str


class Comparison(TypedDict):
    """The chosen point beside one that ignores fairness, or else all but one objective."""

    about: Literal["fairness", "one objective"]
    message: str
    point: Point
    changes: list[Change]


class Audit(Scored):
    """The evidence on one trade-off. Its sentences are for people, and may be reworded."""

    created: str
    data: dict[str, str]
    """The scored rows' `name`, and for a file its `sha256`."""
    training: dict[str, Any]
    policy: str | None
    bounds: dict[str, Any]
    confidence: float
    titles: dict[str, str]
    """By metric: its name in plain words."""
    units: dict[str, str]
    traded: str
    choice: str
    """How the point was chosen."""
    gives: list[str]
    chosen: Point
    comparison: Comparison
    verdicts: list[Verdict]
    front: Front
    limits: list[str]
    """What this evidence does not show."""


class Movement(TypedDict):
    """How one input or output compares with the reference rows."""

    name: str
    role: Literal["input", "output"]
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
    drifted: list[str]
    columns: list[Movement]
    """Those that drifted come first."""
    warnings: list[Notice]


class Description(Answer):
    """What a model takes and gives. `example` is a body for `/predict`, made up from the schema."""

    axes: list[str]
    familiar_axes: list[str]
    """The same, with an error rate in the place of each log loss."""
    metrics: list[str]
    meanings: dict[str, str]
    """What each metric is, in plain words."""
    titles: dict[str, str]
    """Each metric's name for someone who is no engineer."""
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
