"""What predictions answer with, and what every other document starts with."""

from typing import Any, NotRequired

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
    expected_cost: NotRequired[float]
    """In place of that, where costs depend on a column: what deciding it alone would cost."""
    most_cost: NotRequired[float]
    """The most that a held-out row which is decided is expected to cost."""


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
