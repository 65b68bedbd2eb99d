"""`Client`: `Model`'s methods, results and errors, from a server."""

import inspect
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, NoReturn, ParamSpec, Self, TypeVar, cast
from urllib.parse import quote as percent_encoded

import numpy as np
import orjson

from .._arrays import Tensors
from .._documents import Description, Notice, Predictions
from .._errors import InputError, SepnetError, TooLargeError, listing, require_extra
from .._evidence import check_reasons
from .._inputs import records_to_send
from .._model import Model, check_frame, frame_like, reason_columns
from .._remote import address_of
from .._reports import as_html, shown
from .._runtime import check_count, policy_names
from .._tables import Table
from .._task import check_keywords
from .wire import arrays_of, empty_arrays, json_of, query_of, ray_text

if TYPE_CHECKING:
    from .connection import Connection

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")
Arguments = dict[str, Any]

_ROWS_AT_ONCE = 5_000
_ROWS_WITH_REASONS = 100
_BYTES_AT_ONCE = 8 * 2**20
_CONFLICT = 409
_ONLY_PREDICTS = "only_predicts"
_FRESH_STARTS = 2


def connect(
    url: str,
    *,
    api_key: str | None = None,
    model: str | None = None,
    timeout: float = 60,
    retries: int = 4,
) -> "Client":
    """Connect to a model on a server. It needs the extra `client`.

    Args:
        url: The server's address, such as `http://localhost:8000`.
        api_key: The key to send, if the server needs one.
        model: The model's name. Default: the server's only or default model.
        timeout: The seconds of silence after which a request fails.
        retries: How often to try again after no connection, a timeout, 429, 502, 503 or 504. The
            pause grows, and is at least `Retry-After`; one that asks for longer than the timeout is
            raised at once. The last failure is the server's error, or has the code `unreachable` or
            `timeout`.
    """
    require_extra("sepnet.connect", "client", ["httpx", "httpx_retries"])
    from .connection import Connection

    if not re.match(r"https?://[^/]", url):
        raise InputError("The address of a server starts with http:// or https://.")
    if api_key and not (api_key.isascii() and api_key.strip().isprintable()):
        raise InputError(
            "The API key holds a character that cannot be sent, such as a curly quote."
        )
    connection = Connection(url, api_key and api_key.strip(), timeout, retries)
    if model is None and (served := _unless_forbidden(connection, "models")):
        names = [each["model"] for each in served["models"]]
        if not (model := served["default"] or (names[0] if len(names) == 1 else None)):
            raise SepnetError(f"Give `model`, one of {listing(names)}.", code="no_default_model")
    return Client(connection, model)


def _unless_forbidden(connection: "Connection", path: str) -> Any:
    """A document, or None for a key that may only predict."""
    try:
        return orjson.loads(connection.ask(path, {}))
    except SepnetError as refusal:
        if refusal.code != _ONLY_PREDICTS:
            raise
    return None


def _like(
    method: Callable[Concatenate[Model, Parameters], Value],
) -> Callable[
    [Callable[["Client", Arguments], Any]], Callable[Concatenate["Client", Parameters], Value]
]:
    """Give a method the parameters and the documentation of `Model`'s, which so stand once."""
    signature = inspect.signature(method)

    def decorate(own: Callable[["Client", Arguments], Any]) -> Any:
        @wraps(method)
        def call(client: "Client", /, *positional: Any, **named: Any) -> Any:
            _, *pairs = signature.bind(client, *positional, **named).arguments.items()
            arguments = dict(pairs)
            check_keywords(bounds := arguments.pop("bounds", {}))
            return own(client, arguments | bounds)

        return call

    return decorate


class Client:
    """A model on a server, with the methods, results and errors of `Model`.

    Get one from `sepnet.connect`. It follows the server to each new version of its model, and as a
    context manager it closes its connections. A pickled client holds its API key.

    Frames and lists are predicted in parts that fit the server's limits, and all by one version: if
    that is swapped out, the call starts again, at most twice. A file, and the rows for `front`,
    `audit` and `drift`, go in one request. A retry keeps its `request_id`.

    Every column of a frame is sent, as JSON records. So a text such as `01/02/2024` is refused
    unless training saw its order, and a reason quotes a cell as it was sent.

    With a key that may only predict, it learns its model's name and objectives from an answer. Give
    it images as bytes, `Path`s or Pillow images within records or a list, and no empty frame.
    """

    def __init__(self, connection: "Connection", name: str | None, /) -> None:
        self._connection = connection
        self._path = f"models/{percent_encoded(name, safe='')}" if name else ""
        known = (_unless_forbidden(connection, self._path) if name else None) or {}
        self._description: Description | None = cast(Description, known) or None
        self.name: str = name or ""
        self.objectives = tuple(known.get("objectives", ()))
        self.version: str = known.get("version", "")
        """The version that gave the latest answer."""

    def __repr__(self) -> str:
        return f"<sepnet.Client {self.name} {self.version}: {', '.join(self.objectives)}>"

    def _repr_html_(self) -> str:
        return as_html("model", self.describe())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    @_like(Model.predict)
    def predict(self, arguments: Arguments) -> Predictions:
        return self._predict(arguments.pop("records"), arguments)

    @_like(Model.predict_frame)
    def predict_frame(self, arguments: Arguments) -> Any:
        check_frame(frame := arguments.pop("frame"))
        count = arguments.get("reasons", 0)
        if self._description:
            count = min(count, self._description.get("most_reasons", count))
        if not len(frame):
            return frame_like(frame, self._no_rows(count), [])
        answer = self._predict(frame, arguments)
        columns = arrays_of(answer["predictions"])
        for target in answer["predictions"][0]:
            columns |= reason_columns(answer["predictions"], target, count)
        return frame_like(frame, columns, answer["warnings"])

    @_like(Model.front)
    def front(self, arguments: Arguments) -> Any:
        return shown("front", self._document("/front", arguments))

    @_like(Model.select)
    def select(self, arguments: Arguments) -> Any:
        return shown("selection", self._document("/select", arguments))

    @_like(Model.audit)
    def audit(self, arguments: Arguments) -> Any:
        return shown("audit", self._document("/audit", arguments))

    @_like(Model.drift)
    def drift(self, arguments: Arguments) -> Any:
        return shown("drift", self._document("/drift", arguments))

    @_like(Model.freeze)
    def freeze(self, arguments: Arguments) -> bytes:
        return self._ask("/model", query_of(arguments, self.objectives))

    def describe(self) -> Description:
        """Fetch the model's description from the server, as `Model.describe` gives it."""
        return cast(Description, self._parsed(self._ask("", {})))

    def save(self, *_: object, **__: object) -> NoReturn:
        """Raise a SepnetError, since a server neither hands out nor changes its bundle."""
        raise SepnetError(
            "A server hands out no bundle, and takes no change to one. Load the bundle itself.",
            code="not_served",
        )

    with_policy = with_default_ray = save

    def _ask(
        self, route: str, query: Arguments, body: bytes | None = None, request_id: str = ""
    ) -> bytes:
        """The body of the answer from one of the model's routes.

        While replicas differ, a request for a version may reach one that has it next time.
        """
        path = f"{self._path}{route}".lstrip("/") or "models"
        return self._connection.ask(path, query, body, [_CONFLICT], request_id)

    def _parsed(self, content: bytes) -> Any:
        document = orjson.loads(content)
        self.version = document["version"]
        if not self._description:
            self.name, self.objectives = document["model"], tuple(document["objectives"])
        return document

    def _document(self, route: str, arguments: Arguments) -> Any:
        data = arguments.pop("data", None)
        rows = None if data is None else self._rows(data)
        body = rows if rows is None or isinstance(rows, bytes) else json_of(_records(rows))
        query = query_of(arguments, self.objectives)
        try:
            return self._parsed(self._ask(route, query, body))
        except SepnetError as fault:
            if isinstance(rows, Table):
                _renumber(fault, rows, 0)
            raise

    def _rows(self, data: Any) -> bytes | Table | Sequence[object]:
        """The caller's data, ready to send.

        A table's file goes as it is, since what a cell means can depend on the whole file.
        """
        rows = records_to_send(self._description["inputs"] if self._description else [], data)
        if not isinstance(rows, str | PathLike):
            return rows
        address = address_of(rows)
        try:
            return address.read() if address else Path(rows).read_bytes()
        except FileNotFoundError:
            raise InputError(f"There is no file {address or rows}.", code="missing_file") from None

    def _no_rows(self, reasons: int) -> Tensors:
        """The columns of an answer alone, which Dask asks for with an empty frame."""
        description = self._description or self.describe()
        columns = empty_arrays(
            orjson.loads(self._connection.ask(f"v2/{self._path}", {}))["outputs"]
        )
        for target in description["targets"]:
            columns |= reason_columns([], target["name"], reasons)
        return columns

    def _predict(self, data: Any, arguments: Arguments) -> Predictions:
        check_reasons(arguments.get("reasons", 0))
        per_row: dict[str, list[str]] = {}
        if (rays := arguments.pop("rays", None)) is not None:
            per_row["rays"] = [ray_text(each, self.objectives) for each in rays]
        if (policies := policy_names(arguments.pop("policies", None))) is not None:
            per_row["policies"] = policies
        query = query_of(arguments, self.objectives)
        rows = self._rows(data)
        if isinstance(rows, bytes):
            for name in per_row:
                raise InputError(f"`{name}` goes with records or a frame.", code="invalid_ray")
            return cast(Predictions, self._parsed(self._ask("/predict", query, rows)))
        for name, values in per_row.items():
            check_count(name, values, len(rows))
        call_id = uuid.uuid4().hex
        for starts_left in reversed(range(_FRESH_STARTS + 1)):
            try:
                return _joined([*self._answers(rows, per_row, query, call_id)])
            except SepnetError as fault:
                if fault.status != _CONFLICT or not starts_left:
                    raise
        raise AssertionError

    def _answers(
        self,
        rows: Table | Sequence[object],
        per_row: Mapping[str, list[str]],
        query: Arguments,
        call_id: str,
    ) -> Iterator[tuple[int, Any]]:
        """Each part's first row and its answer. The first answer's version binds the rest.

        A part's id is the call's and its first row, so a decision log shows what was sent again.
        """
        size = _ROWS_WITH_REASONS if query.get("reasons") else _ROWS_AT_ONCE
        start = 0
        while start < max(1, len(rows)):
            part = slice(start, start + size)
            records = _records(rows, part)
            body = json_of(records, **{name: values[part] for name, values in per_row.items()})
            try:
                if len(body) > _BYTES_AT_ONCE and len(records) > 1:
                    raise TooLargeError("")
                answer = self._parsed(self._ask("/predict", query, body, f"{call_id}:{start}"))
            except SepnetError as fault:
                if isinstance(fault, TooLargeError) and len(records) > 1:
                    size = len(records) // 2
                    continue
                _renumber(fault, rows, start)
                raise
            yield start, answer
            query = query | {"version": answer["version"]}
            start += size


def _records(rows: Table | Sequence[object], part: slice = slice(None)) -> Sequence[object]:
    if not isinstance(rows, Table):
        return rows[part]
    table = rows.take(np.arange(*part.indices(len(rows))))
    columns = (table.cells(name).to_list() for name in table.names)
    return [dict(zip(table.names, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _renumber(fault: SepnetError, rows: Table | Sequence[object], start: int) -> None:
    """Make an error name its row among all the caller's. A server counts one part's, from 0."""
    sent = fault.details.get("row")
    if not isinstance(sent, int):
        return
    fault.details["row"] = row = start + sent
    place = rows.where(row) if isinstance(rows, Table) else f"row {row}"
    message = str(fault)
    if message.startswith(f"Row {sent} "):
        fault.args = (message.replace(f"Row {sent}", place[0].upper() + place[1:], 1),)
    else:
        fault.args = (message.replace(f"row {sent}", place, 1),)


def _joined(parts: Sequence[tuple[int, Mapping[str, Any]]]) -> Predictions:
    """The document that one request would have got."""
    whole = {**parts[0][1]}
    for key in whole.keys() & {"predictions", "rays", "policies"}:
        whole[key] = [each for _, answer in parts for each in answer[key]]
    if any(answer.get("ray") != whole.get("ray") for _, answer in parts):  # a live policy moved
        del whole["ray"]
        whole["rays"] = [answer["ray"] for _, answer in parts for _ in answer["predictions"]]
    warnings: dict[str, Notice] = {}
    for start, answer in parts:
        for each in answer["warnings"]:
            rows = [start + row for row in each.get("rows", ())]
            merged = warnings.setdefault(each["message"], each | ({"rows": []} if rows else {}))
            if rows:
                merged["rows"] += rows
    return cast(Predictions, whole | {"warnings": [*warnings.values()]})
