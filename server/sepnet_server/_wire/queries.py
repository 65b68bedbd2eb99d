"""The query parameters that routes take, and the shapes that /docs shows."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from sepnet import Description
from sepnet._pareto.rays import DEFAULT_RAYS, MAX_RAYS


class ModelQuery(BaseModel):
    # A misspelt `ray` that was ignored would silently answer with another trade-off.
    model_config = ConfigDict(extra="forbid")

    version: str | None = Field(None, description="Answer 409 unless this version is loaded.")


class PhiQuery(ModelQuery):
    alpha: float | None = Field(None, description="Default: what training found.")
    lambda_: float | None = Field(None, alias="lambda", description="Default: what training found.")


class PredictQuery(PhiQuery):
    ray: str | None = Field(
        None,
        description="One weight for each objective, in order (`0.3,0.7`) or by name "
        "(`income:0.3,parity_gap:0.7`). More weight makes an objective better. Default: equal.",
    )


class HypervolumeQuery(PhiQuery):
    rays: int = Field(DEFAULT_RAYS, ge=2, le=MAX_RAYS, description="How many rays to score.")
    reference: str | None = Field(
        None, description="The reference point, such as `0.6,0.25`. Default: the model's."
    )


class FrontQuery(HypervolumeQuery):
    format: Literal["png", "svg", "json", "csv"] | None = Field(
        None, description="Default: what the Accept header asks for, or else PNG."
    )


class Listing(TypedDict):
    """What is loaded, and why any other bundle is not."""

    models: list[Description]
    default: str | None
    broken: dict[str, str]


class Health(TypedDict):
    status: Literal["live", "ready"]


def predict_body(descriptions: list[Description]) -> dict[str, Any]:
    """The OpenAPI request body, with the columns and a working example of each loaded model."""
    envelope = {
        "type": "object",
        "required": ["inputs"],
        "properties": {
            "inputs": {"type": "array", "items": {"anyOf": [*map(_record, descriptions)]}},
            "ids": {"type": "array", "items": {"type": ["string", "number"]}},
            "rays": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
        },
    }
    examples = {each["model"]: {"value": each["example"]} for each in descriptions}
    return {
        "required": True,
        "description": "The envelope shown, a bare list of records, one record, or a table.",
        "content": {
            "application/json": {"schema": envelope, "examples": examples},
            "text/csv": {"schema": {"type": "string"}},
        },
    }


_JSON_TYPES = {"numeric": "number", "boolean": "boolean", "date": "string", "categorical": "string"}


def _record(description: Description) -> dict[str, Any]:
    properties = {
        each["name"]: {"type": [_JSON_TYPES[each["kind"]], "null"]} if "kind" in each else {}
        for each in description["inputs"]
    }
    return {
        "title": description["model"],
        "type": "object",
        "required": list(properties),
        "properties": properties,
    }
