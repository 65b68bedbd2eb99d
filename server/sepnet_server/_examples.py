"""The examples of /docs. All are of one model that is in service now, so that each of them runs."""

from copy import deepcopy
from typing import Any

import numpy as np

from ._errors import HttpError
from ._http import DEFAULT_TAG
from ._oip import metadata
from ._serving import ServedModel, Service


def with_examples(document: dict[str, Any], service: Service) -> dict[str, Any]:
    """The OpenAPI document, without the default model's routes while there is no such model."""
    document = deepcopy(document)
    served: ServedModel | None
    try:
        served, hidden = service.store.get(None), None
    except HttpError:
        served, hidden = next(iter(service.store.listing()), None), [DEFAULT_TAG]
    for path, operations in [*document["paths"].items()]:
        if any(each["tags"] == hidden for each in operations.values()):
            del document["paths"][path]
        elif served:
            for operation in operations.values():
                _add_examples(operation, path.rpartition("/")[2], served)
    return document


def _add_examples(operation: dict[str, Any], route: str, served: ServedModel) -> None:
    description = served.description
    values = {("path", "name"): description["model"], ("path", "version"): description["version"]}
    if description["default_ray"] is None and route in ("predict", "infer", "model"):
        # It would refuse a request that names no trade-off.
        values["query", "policy"] = next(iter(description["policies"]))
    for parameter in operation.get("parameters", ()):
        if value := values.get((parameter["in"], parameter["name"])):
            parameter["example"] = value
    (record,) = description["example"]["inputs"]
    bodies = {"predict": description["example"], "drift": [record]}
    if route == "infer":
        bodies[route] = _inference(served, record, values.get(("query", "policy")))
    if route in bodies and "requestBody" in operation:
        operation["requestBody"]["content"]["application/json"]["example"] = bodies[route]


def _inference(served: ServedModel, record: dict[str, Any], policy: str | None) -> dict[str, Any]:
    inputs = []
    for declared in metadata(served.predictor, served.example)["inputs"]:
        cells = np.array([record[declared["name"]]], object)
        inputs.append(declared | {"shape": [*cells.shape], "data": cells.ravel().tolist()})
    return {"inputs": inputs, "parameters": {"policy": policy}} if policy else {"inputs": inputs}
