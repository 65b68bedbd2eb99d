"""The query parameters that routes take."""

from functools import lru_cache
from typing import Annotated, Any, Literal, cast
from urllib.parse import parse_qs

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError
from pydantic_core import PydanticCustomError

from sepnet._pareto import DEFAULT_RAYS, MAX_RAYS
from sepnet._task import BoundsArguments
from .._errors import invalid_parameter

_RAY = (
    "One weight for each objective, in order (`0.3,0.7`) or by name (`income:0.3,parity_gap:0.7`). "
    "More weight makes an objective better."
)
_CACHED_QUERIES = 1_024
_REPEATABLE = ("max", "min", "allow")


def _confidence(text: object) -> float | str | None:
    if text is None:
        return None
    if str(text).lower() == "none":
        return "none"
    try:
        return float(str(text))
    except ValueError:
        raise PydanticCustomError("confidence", "Give a number such as 0.95, or none") from None


# A plain union would report a fault under the name of one of its types.
Confidence = Annotated[
    Any, PlainValidator(_confidence, json_schema_input_type=float | Literal["none"] | None)
]


class ModelQuery(BaseModel):
    # A misspelt `ray` that was ignored would silently answer with another trade-off.
    model_config = ConfigDict(extra="forbid")

    version: str | None = Field(None, description="Answer 409 unless this version is loaded.")

    def arguments(self) -> dict[str, Any]:
        """The keywords for `Model`'s method. An absent one stays out, since None may mean none."""
        return self.model_dump(exclude={"version", "format", "file"}, exclude_none=True)


class DriftQuery(ModelQuery):
    ray: str | None = Field(None, description=f"The ray to compare the outputs at. {_RAY}")
    policy: str | None = Field(None, description="Or a stored policy. Default: the model's own.")


class PhiQuery(ModelQuery):
    alpha: float | None = Field(None, description="Default: what training found.")
    lambda_: float | None = Field(None, alias="lambda", description="Default: what training found.")


class SelectQuery(PhiQuery):
    max: list[str] = Field(default_factory=list, description="Upper limits: `parity_gap:0.02`.")
    min: list[str] = Field(default_factory=list, description="Lower limits: `income.auc:0.9`.")
    minimize: str | None = Field(None, description="Default: the first objective not bounded.")
    maximize: str | None = Field(None, description="A metric to make highest.")
    confidence: Confidence = Field(
        None,
        description="The probability with which the limits hold on new data. Default: 0.95. With "
        "`none`, only the estimates on the held-out rows need meet them.",
    )
    policy: str | None = Field(None, description="The name of bounds stored in the bundle.")
    allow: list[str] | None = Field(
        None, description="The only options that may be chosen: `small,large`."
    )

    def bounds(self) -> BoundsArguments:
        given = self.arguments().items()
        return cast(
            BoundsArguments, {k: v for k, v in given if k in BoundsArguments.__annotations__}
        )


class TradeOffQuery(SelectQuery):
    ray: str | None = Field(
        None,
        description=f"{_RAY} Default: what bounds select, or the model's ray or policy.",
    )
    snap: bool = Field(False, description="Move a dominated ray to the nearest that dominates it.")


class PredictQuery(TradeOffQuery):
    reasons: int = Field(0, ge=0, description="Explain each answer by this many columns or words.")
    trial: bool = Field(False, description="These are no decisions: neither log nor watch them.")


QUERY_NAMES = frozenset(each.alias or name for name, each in TradeOffQuery.model_fields.items())
"""The parameters that choose the trade-off, and so must not be lost in a body."""


class AuditQuery(SelectQuery):
    ray: str | None = Field(None, description=f"{_RAY} Default: what bounds select, or the knee.")
    rays: int = Field(
        DEFAULT_RAYS, ge=2, le=MAX_RAYS, description="How many alternatives to score."
    )
    axes: str | None = Field(None, description="The metrics to plot the alternatives by.")
    file: str | None = Field(None, max_length=255, description="What to call the body's rows.")
    format: Literal["html", "json"] | None = Field(
        None, description="Default: what the Accept header asks for, or else HTML."
    )


class HypervolumeQuery(PhiQuery):
    rays: int = Field(DEFAULT_RAYS, ge=2, le=MAX_RAYS, description="How many rays to score.")
    axes: str | None = Field(
        None, description="Metrics such as `income.error,parity_gap`. Default: the objectives'."
    )
    reference: str | None = Field(
        None, description="The reference point, such as `0.6,0.25`. Default: the model's."
    )
    confidence: Confidence = Field(None, description="Add intervals at this level.")
    ray: str | None = Field(None, description=f"A ray to score as `chosen`. {_RAY}")
    policy: str | None = Field(None, description="A stored policy to score as `chosen`, and check.")


class FrontQuery(HypervolumeQuery):
    format: Literal["png", "svg", "json", "csv", "html"] | None = Field(
        None, description="Default: what the Accept header asks for, or else PNG."
    )


@lru_cache(_CACHED_QUERIES)
def parse_predict_query(text: bytes) -> PredictQuery:
    """The query string of /predict or /v2."""
    given: dict[str, Any] = parse_qs(text.decode(errors="replace"), keep_blank_values=True)
    fields = {name: values if name in _REPEATABLE else values[-1] for name, values in given.items()}
    try:
        return PredictQuery.model_validate(fields)
    except ValidationError as invalid:
        raise invalid_parameter(invalid.errors()) from None
