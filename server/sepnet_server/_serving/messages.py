"""A request for predictions and its answer, in the forms that every protocol shares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from sepnet._inputs import Encoder
from sepnet._model import Batch, Call, Outputs, Predictor, PreparedCall, Result
from sepnet._tables import Table


@dataclass(slots=True)
class Upload:
    """A body as it came, with what is needed to parse it."""

    content: bytes
    headers: Mapping[bytes, bytes]
    query: bytes


class BodyLimits(NamedTuple):
    max_bytes: int
    max_rows: int
    """For this model, which may take fewer than the setting allows."""
    is_isolated: bool = False
    """Whether parsing has its own process. If not, a costly body raises NeedsIsolation."""


class NeedsIsolation(Exception):  # noqa: N818
    """A body that may take much memory or time, and so is for the worker process to parse."""


@dataclass(slots=True)
class Reply:
    pieces: Sequence[bytes]
    headers: Sequence[tuple[bytes, bytes]] = ((b"content-type", b"application/json"),)


class Writer(Protocol):
    """Writes one request's predictions in that request's protocol."""

    def write(self, predictor: Predictor, result: Result) -> Reply:
        """For a few rows, which ran in a batch."""

    def write_bulk(
        self, predictor: Predictor, call: PreparedCall, pieces: Iterable[Outputs]
    ) -> Reply:
        """For many rows, which run as they are written, with no object for each row."""


class Parsed(NamedTuple):
    records: list[Any] | Table
    rays: list[Any] | None
    query: bytes
    writer: Writer
    ids: list[bytes] | None = None
    """Each as JSON."""
    policies: list[str] | None = None


@dataclass(slots=True)
class Origin:
    """What the decision log needs of a request, besides its records and its answer."""

    request_id: str
    query: bytes
    ids: list[bytes] | None = None
    entries: Sequence[bytes] = ()
    """Its `log_entries`, if the worker process has read its records."""


class Waiter(Protocol):
    """The part of a future that a batch needs. The short cut has a faster stand-in for one."""

    def cancelled(self) -> bool: ...
    def set_result(self, reply: Reply, /) -> None: ...
    def set_exception(self, fault: Exception, /) -> None: ...


@dataclass(slots=True)
class Job:
    work: Call | Batch
    """A `Batch`, if the worker process has prepared it."""
    rows: int
    body_bytes: int
    """Of what has yet to be encoded."""
    writer: Writer
    waiter: Waiter
    origin: Origin


Parser = Callable[[Upload, Encoder, BodyLimits], Parsed]
"""One for each protocol. It and its `Writer` are pickled, to and from the worker process."""
