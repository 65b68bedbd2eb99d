"""What /docs shows of /predict, which parses its own parameters and body for speed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sepnet._inputs import ENCODERS
from .._serving import PredictQuery, ServedModel

DEFAULT_TAG = "The default model"


def predict_operation(models: Sequence[ServedModel], model_name: Any) -> dict[str, Any]:
    """/predict's parameters and body, with the columns of each model.

    `model_name` documents the path parameter, for the route that has one.
    """
    parameters = [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in PredictQuery.model_json_schema()["properties"].items()
    ]
    if model_name:
        parameters.insert(0, path_parameter("name", model_name))
    envelope = {
        "type": "object",
        "required": ["inputs"],
        "properties": {
            "inputs": {"type": "array", "items": {"anyOf": [*map(_record, models)]}},
            "ids": {"type": "array", "items": {"type": ["string", "number"]}},
            "rays": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
            "policies": {"type": "array", "items": {"type": "string"}},
        },
    }
    files = (media_type for kind in ENCODERS.values() for media_type in kind.media_types)
    body = {
        "required": True,
        "description": "The envelope shown, a list of records, one record, a table or a file.",
        "content": {
            "application/json": {"schema": envelope},
            "text/csv": {"schema": {"type": "string", "format": "binary"}},
            **{each: {"schema": {"type": "string", "format": "binary"}} for each in files},
        },
    }
    return {"parameters": parameters, "requestBody": body}


def path_parameter(name: str, about: Any = None) -> dict[str, Any]:
    """`about` is what `fastapi.Path` gives."""
    parameter = {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    if about:
        parameter["description"] = about.description
    return parameter


def _record(served: ServedModel) -> dict[str, Any]:
    encoder = served.predictor.encoder
    example = encoder.example()
    properties = {
        name: {} if shape else {"type": [_json_type(dtype, example[name]), "null"]}
        for name, dtype, shape in encoder.signature()
    }
    return {
        "title": served.model.name,
        "type": "object",
        "required": list(properties),
        "properties": properties,
    }


def _json_type(dtype: DTypeLike, example: object) -> str:
    if isinstance(example, bool) or np.dtype(dtype) == bool:
        return "boolean"
    return "string" if np.dtype(dtype) == object else "number"
