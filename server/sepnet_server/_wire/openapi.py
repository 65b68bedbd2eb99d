"""The request bodies that /docs shows. Routes read their bodies by hand, which is faster."""

from typing import Any

from sepnet import Description

LABELLED_BODY = {
    "required": True,
    "description": "Rows as for /predict, each with its targets and sensitive columns.",
    "content": {
        "text/csv": {"schema": {"type": "string"}},
        "application/json": {"schema": {"type": "array", "items": {"type": "object"}}},
    },
}
INFER_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "required": ["inputs"],
                "properties": {
                    "id": {"type": "string"},
                    "parameters": {"type": "object"},
                    "inputs": {
                        "type": "array",
                        "items": {
                            "type": "object",
                            "required": ["name", "shape", "datatype", "data"],
                            "properties": {
                                "name": {"type": "string"},
                                "shape": {"type": "array", "items": {"type": "integer"}},
                                "datatype": {"enum": ["BYTES", "FP64", "FP32", "INT64", "BOOL"]},
                                "data": {"type": "array"},
                            },
                        },
                    },
                    "outputs": {"type": "array", "items": {"type": "object"}},
                },
            }
        }
    },
}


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
        "description": "The envelope shown, a list of records, one record, a table or a picture.",
        "content": {
            "application/json": {"schema": envelope, "examples": examples},
            "text/csv": {"schema": {"type": "string"}},
            "image/*": {"schema": {"type": "string", "format": "binary"}},
        },
    }


_JSON_TYPES = {"numeric": "number", "boolean": "boolean"}


def _record(description: Description) -> dict[str, Any]:
    properties = {
        each["name"]: {"type": [_JSON_TYPES.get(each["kind"], "string"), "null"]}
        if "kind" in each
        else {}
        for each in description["inputs"]
    }
    return {
        "title": description["model"],
        "type": "object",
        "required": list(properties),
        "properties": properties,
    }
