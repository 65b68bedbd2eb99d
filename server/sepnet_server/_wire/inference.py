"""The Open Inference Protocol's documents, translated to and from those of /predict."""

import io
from typing import Any
from urllib.parse import urlencode

import numpy as np
import orjson
from fastapi import Response
from pydantic import BaseModel, ValidationError

from sepnet import Description, Predictions
from sepnet._arrays import Array
from sepnet._errors import quote, suggestion
from sepnet_server._settings import Settings
from sepnet_server._wire.body import Payload, check_rows, parse_json
from sepnet_server._wire.intake import invalid_body
from sepnet_server._wire.tensors import BYTES, DATATYPES, Named, Tensor, write_tensor

HEADER_LENGTH = "inference-header-content-length"

_RAY = "ray"
_CLIENTS_OWN = ("binary_data_output", "content_type", "priority", "timeout")


class Inference(BaseModel):
    id: str | None = None
    parameters: dict[str, str | bool | int | float] | None = None
    inputs: list[Tensor]
    outputs: list[Named] | None = None

    def query(self) -> bytes:
        """Its parameters are those of /predict."""
        own = {k: v for k, v in (self.parameters or {}).items() if k not in _CLIENTS_OWN}
        return urlencode(own).encode()

    def payload(self, binary: bytes, description: Description, settings: Settings) -> Payload:
        stream, tensors = io.BytesIO(binary), {}
        for tensor in self.inputs:
            check_rows(tensor.shape[0], settings)
            if tensor.name in tensors:
                raise invalid_body(f"Input {quote(tensor.name)} is given twice.")
            tensors[tensor.name] = tensor.read(stream)
        inputs = {each["name"]: each for each in description["inputs"]}
        rays = None if _RAY in inputs else tensors.pop(_RAY, None)
        if len({len(values) for values in tensors.values()}) != 1:
            raise invalid_body("Send one input for each column, all with the same number of rows.")
        is_table = "kind" in description["inputs"][0]
        columns = [
            (values[:, 0] if is_table and values.shape[1:] == (1,) else values).tolist()
            for values in tensors.values()
        ]
        records = [dict(zip(tensors, row, strict=True)) for row in zip(*columns, strict=True)]
        if rays is None:
            return Payload(records)
        given = np.atleast_2d(rays).tolist()
        return Payload(records, rays=given * len(records) if len(given) == 1 else given)

    def respond(self, answer: Predictions) -> Response:
        available = _outputs(answer)
        all_binary = bool((self.parameters or {}).get("binary_data_output"))
        written = []
        for output in self.outputs or [Named(name=name) for name in available]:
            if output.name not in available:
                advice = suggestion(output.name, available)
                raise invalid_body(f"There is no output {quote(output.name)}. {advice}")
            own = output.parameters.binary_data if output.parameters else None
            binary = all_binary if own is None else own
            written.append(write_tensor(output.name, available.pop(output.name), binary=binary))
        parameters = {"ray": ",".join(map(repr, answer["ray"]))} if "ray" in answer else {}
        if answer["warnings"]:
            parameters["warnings"] = orjson.dumps(answer["warnings"]).decode()
        head = orjson.dumps(
            {
                "model_name": answer["model"],
                "model_version": answer["version"],
                "id": self.id or "",
                "parameters": parameters,
                "outputs": [tensor for tensor, _ in written],
            }
        )
        if tail := b"".join(content for _, content in written):
            length = {HEADER_LENGTH: str(len(head))}
            return Response(head + tail, headers=length, media_type="application/octet-stream")
        return Response(head, media_type="application/json")


def split_body(body: bytes, header_length: str | None) -> tuple[Inference, bytes]:
    """The request's JSON, and the binary tensors after it."""
    if header_length is not None and not (header_length.isdecimal() and len(header_length) < 12):
        raise invalid_body(f"The header {HEADER_LENGTH} must be a number of bytes.")
    length = len(body) if header_length is None else int(header_length)
    try:
        return Inference.model_validate(parse_json(body[:length])), body[length:]
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top"
        raise invalid_body(f"The request is not valid at {place}: {first['msg']}.") from None


def metadata(description: Description, example: Predictions) -> dict[str, Any]:
    """`example` is any answer of the model, from which the outputs' shapes are read."""
    outputs = (write_tensor(*each, binary=False)[0] for each in _outputs(example).items())
    return {
        "name": description["model"],
        "versions": [description["version"]],
        "platform": "sepnet",
        "inputs": [
            {"name": i["name"], "datatype": _datatype(i), "shape": [-1, *i.get("shape", [])]}
            for i in description["inputs"]
        ],
        "outputs": [
            {"name": o["name"], "datatype": o["datatype"], "shape": [-1, *o["shape"][1:]]}
            for o in outputs
        ],
    }


def _datatype(described: dict[str, Any]) -> str:
    if "dtype" in described:
        return next(name for name, dtype in DATATYPES.items() if dtype == described["dtype"])
    return "FP64" if described["kind"] == "numeric" else BYTES


def _outputs(answer: Predictions) -> dict[str, Array]:
    """Under the names that a frozen model's outputs have."""
    rows: list[Any] = answer["predictions"]
    outputs = {}
    for target, parts in rows[0].items():
        for part in parts:
            cells = [row[target][part] for row in rows]
            cells = [[*cell.values()] for cell in cells] if part == "probabilities" else cells
            outputs[f"{target}.{part}"] = np.array(cells, object if part == "label" else np.float64)
    return outputs
