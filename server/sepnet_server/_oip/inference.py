"""The protocol's requests and responses. Their tensors are JSON, or bytes after the JSON."""

import io
import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import parse_qs, urlencode

import numpy as np
import orjson
from numpy.typing import DTypeLike
from pydantic import BaseModel, Field, ValidationError

from sepnet._arrays import Array, TensorSpec
from sepnet._errors import TooLargeError, listing, quote, suggestion
from sepnet._inputs import Encoder
from sepnet._runtime import Predictor, PreparedCall, Result, policy_names
from .._http import check_rows, expanded, json_in, refuse_misplaced
from .._serving import BodyLimits, Parsed, Reply, Upload, Writer, invalid_body

BYTES = "BYTES"
DATATYPES = {
    BYTES: np.dtype(object),
    "BOOL": np.dtype(bool),
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
}
_LENGTH = struct.Struct("<I")
_HEADER_LENGTH = b"inference-header-content-length"
_NUMPY = orjson.OPT_SERIALIZE_NUMPY
_RAY = "ray"
_POLICY = "policy"
_TENSOR_OR_PARAMETER = "A tensor may be `ray` or `policy`, and `parameters` takes any parameter."
_CLIENTS_OWN = ("binary_data_output", "content_type", "priority", "timeout")
# These two parts of a body come back from the worker process, and the server caches the query.
_MAX_QUERY_BYTES = 2**16
_MAX_OUTPUTS = 1_000


class Parameters(BaseModel):
    """The parameters of a tensor that say whether it travels as bytes."""

    binary_data_size: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    binary_data: bool | None = None


class Named(BaseModel):
    """A tensor by its name alone, as a request asks for an output."""

    name: str
    parameters: Parameters | None = None


class Tensor(Named):
    """An input tensor of a request."""

    shape: Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1, max_length=16)]
    datatype: str
    data: list[Any] | None = None

    def read(self, binary: io.BytesIO, is_file: Callable[[bytes], bool]) -> Array:
        """Its values, which are next in `binary` if they are not in the JSON.

        An element of BYTES is text, unless it `is_file`.
        """
        if self.datatype not in DATATYPES:
            raise invalid_body(
                f"Input {quote(self.name)} has datatype {quote(self.datatype)}; "
                f"choose from {listing(DATATYPES, most=len(DATATYPES))}."
            )
        size = self.parameters.binary_data_size if self.parameters else None
        try:
            # JSON values stay as they are: the model's encoder judges them, as for /predict.
            if size is None:
                return np.array(self.data or [], object).reshape(self.shape)
            return self._unpack(binary, size, is_file).reshape(self.shape)
        except (ValueError, OverflowError, struct.error):
            raise invalid_body(
                f"Input {quote(self.name)} does not hold the {math.prod(self.shape):,} "
                f"{self.datatype} values of its shape. Text must be UTF-8."
            ) from None

    def _unpack(self, binary: io.BytesIO, size: int, is_file: Callable[[bytes], bool]) -> Array:
        content = binary.read(size)
        if len(content) != size:
            raise ValueError("cut short")
        if self.datatype != BYTES:
            return np.frombuffer(content, DATATYPES[self.datatype])
        texts = []
        end = 0
        while end < len(content):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(content, end)[0]
            element = content[start:end]
            texts.append(element if is_file(element) else element.decode())
        if end != size:
            raise ValueError("cut short")
        return np.array(texts, object)


def _write_tensor(
    name: str, pieces: Sequence[Array], binary: bool
) -> tuple[list[bytes], list[bytes]]:
    """The pieces of the tensor's JSON, and of the bytes that follow all the JSON for it."""
    datatype = _datatype(pieces[0].dtype)
    shape = [sum(map(len, pieces)), *pieces[0].shape[1:]]
    head = {"name": name, "datatype": datatype, "shape": shape}
    if binary:
        contents = [_pack(each, datatype) for each in pieces]
        size = {"binary_data_size": sum(map(len, contents))}
        return [orjson.dumps({**head, "parameters": size})], contents
    text = [orjson.dumps(head)[:-1] + b',"data":[']
    for each in pieces:
        text += [orjson.dumps(each.ravel().tolist())[1:-1], b","]
    return [*text[:-1], b"]}"], []


def _pack(values: Array, datatype: str) -> bytes:
    if datatype != BYTES:
        return values.astype(DATATYPES[datatype]).tobytes()
    return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values.ravel()))


def _datatype(dtype: DTypeLike) -> str:
    return next(name for name, each in DATATYPES.items() if each == dtype)


class Inference(BaseModel):
    """The JSON of a request to /infer."""

    id: str | None = None
    parameters: dict[str, str | bool | int | float] | None = None
    inputs: list[Tensor]
    outputs: Annotated[list[Named], Field(max_length=_MAX_OUTPUTS)] | None = None

    def query(self) -> bytes:
        """The request's parameters, as a query string of /predict."""
        own = {k: v for k, v in (self.parameters or {}).items() if k not in _CLIENTS_OWN}
        query = urlencode(own).encode()
        if len(query) > _MAX_QUERY_BYTES:
            raise TooLargeError(f"`parameters` are over the limit of {_MAX_QUERY_BYTES:,} bytes.")
        return query

    def records(
        self, binary: bytes, encoder: Encoder, limits: BodyLimits
    ) -> tuple[list[Any], Any, Any]:
        """The records, and their rays and their policies if inputs give those."""
        stream = io.BytesIO(binary)
        tensors = {}
        for tensor in self.inputs:
            check_rows(tensor.shape[0], limits)
            if tensor.name in tensors:
                raise invalid_body(f"Input {quote(tensor.name)} is given twice.")
            tensors[tensor.name] = tensor.read(stream, encoder.is_file)
        inputs = {each.name: each.shape for each in encoder.signature()}
        rays = None if _RAY in inputs else tensors.pop(_RAY, None)
        policies = None if _POLICY in inputs else tensors.pop(_POLICY, None)
        refuse_misplaced(tensors, encoder, "a tensor", _TENSOR_OR_PARAMETER)
        if len({len(values) for values in tensors.values()}) != 1:
            raise invalid_body("Send one input for each column, all with the same number of rows.")
        is_flat = not any(inputs.values())
        columns = [
            (values[:, 0] if is_flat and values.shape[1:] == (1,) else values).tolist()
            for values in tensors.values()
        ]
        records = [dict(zip(tensors, row, strict=True)) for row in zip(*columns, strict=True)]
        own_rays = None if rays is None else np.atleast_2d(rays).tolist()
        names = None if policies is None else policy_names(policies.ravel())
        return records, _for_each(own_rays, len(records)), _for_each(names, len(records))


def _for_each(values: list[Any] | None, rows: int) -> list[Any] | None:
    """A value for each row, where a single value stands for all the rows."""
    return values * rows if values and len(values) == 1 else values


def parse_inference(upload: Upload, encoder: Encoder, limits: BodyLimits) -> Parsed:
    """The `Parser` of /infer. The body is JSON, followed by any binary tensors."""
    body = expanded(upload, limits)
    given = upload.headers.get(_HEADER_LENGTH, b"%d" % len(body))
    if not (given.isdigit() and len(given) < 12):
        raise invalid_body(f"The header {_HEADER_LENGTH.decode()} must be a number of bytes.")
    try:
        inference = Inference.model_validate(json_in(body[: int(given)]))
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top"
        raise invalid_body(f"The request is not valid at {place}: {first['msg']}.") from None
    records, rays, policies = inference.records(body[int(given) :], encoder, limits)
    all_binary = bool((inference.parameters or {}).get("binary_data_output"))
    writer = _InferenceWriter(inference.id or "", inference.outputs, all_binary)
    query = upload.query + b"&" + inference.query()
    if "reasons" in parse_qs(query.decode(errors="replace")):
        raise invalid_body("This protocol has no tensor for reasons. Ask /predict for them.")
    return Parsed(records, rays, query, writer, policies=policies)


@dataclass(frozen=True)
class _InferenceWriter(Writer):
    id: str
    outputs: list[Named] | None
    all_binary: bool

    def write(self, predictor: Predictor, call: PreparedCall, parts: Sequence[Result]) -> Reply:
        pieces = [each.arrays() for each in parts]
        parameters = {} if call.row_rays else {"ray": ",".join(map(repr, call.trade_off.ray))}
        if call.trade_off.policy:
            parameters["policy"] = call.trade_off.policy
        if call.trade_off.spend:
            parameters["spend"] = orjson.dumps(call.trade_off.spend).decode()
        if call.warnings:
            parameters["warnings"] = orjson.dumps(call.warnings, option=_NUMPY).decode()
        names = {"model_name": predictor.name, "model_version": predictor.version, "id": self.id}
        head = [orjson.dumps({**names, "parameters": parameters})[:-1] + b',"outputs":[']
        tail = []
        available = dict.fromkeys(pieces[0])
        for output in self.outputs or [Named(name=name) for name in available]:
            if output.name not in available:
                advice = suggestion(output.name, available)
                raise invalid_body(f"There is no output {quote(output.name)}. {advice}")
            del available[output.name]
            own = output.parameters.binary_data if output.parameters else None
            values = [piece[output.name] for piece in pieces]
            text, binary = _write_tensor(
                output.name, values, self.all_binary if own is None else own
            )
            head += [*text, b","]
            tail += binary
        head[-1] = b"]}"
        if not tail:
            return Reply(head)
        length = (_HEADER_LENGTH, b"%d" % sum(map(len, head)))
        return Reply(head + tail, [length, (b"content-type", b"application/octet-stream")])


def metadata(predictor: Predictor, example: Result) -> dict[str, Any]:
    """A model's metadata.

    `example` is any row's predictions, from which the outputs' shapes are read.
    """
    outputs = [TensorSpec(name, a.dtype, a.shape[1:]) for name, a in example.arrays().items()]
    return {
        "name": predictor.name,
        "versions": [predictor.version],
        "platform": "sepnet",
        "inputs": [*map(_declare, predictor.encoder.signature())],
        "outputs": [*map(_declare, outputs)],
    }


def _declare(spec: TensorSpec) -> dict[str, Any]:
    shape = [size if isinstance(size, int) else -1 for size in spec.shape]
    return {"name": spec.name, "datatype": _datatype(spec.dtype), "shape": [-1, *shape]}
