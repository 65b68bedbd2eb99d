"""A request for predictions and its answer, in the forms that every protocol shares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from sepnet._inputs import Encoder
from sepnet._runtime import Batch, Call, Outputs, Predictor, PreparedCall, Result
from sepnet._tables import Table


@dataclass(slots=True)
class Upload:
    """A body as it came, with what is needed to parse it."""

    content: bytes
    headers: Mapping[bytes, bytes]
    query: bytes


class BodyLimits(NamedTuple):
    """How much a parser may accept."""

    max_bytes: int
    max_rows: int
    """The most rows for this model, which may take fewer than the setting allows."""
    is_isolated: bool = False
    """Whether parsing has its own process. If not, a costly body raises NeedsIsolation."""


class NeedsIsolation(Exception):  # noqa: N818
    """A body that may take much memory or time, and so is for the worker process to parse."""


@dataclass(slots=True)
class Reply:
    """An answer's body, in pieces, and its headers."""

    pieces: Sequence[bytes]
    headers: Sequence[tuple[bytes, bytes]] = ((b"content-type", b"application/json"),)


class Writer(Protocol):
    """Writes one request's predictions in that request's protocol."""

    def write(self, predictor: Predictor, result: Result) -> Reply:
        """The reply for a few rows, which ran in a batch."""

    def write_bulk(
        self, predictor: Predictor, call: PreparedCall, pieces: Iterable[Outputs]
    ) -> Reply:
        """The reply for many rows, which run as they are written, with no object for each row."""


class Parsed(NamedTuple):
    """A request for predictions, as its protocol's parser read it."""

    records: list[Any] | Table
    rays: list[Any] | None
    query: bytes
    writer: Writer
    ids: list[bytes] | None = None
    """The caller's id of each record, as JSON."""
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
    """One request in a batcher's queue."""

    work: Call | Batch
    """A `Batch`, if the worker process has prepared it."""
    rows: int
    body_bytes: int
    """The size of what has yet to be encoded."""
    writer: Writer
    waiter: Waiter
    origin: Origin


Parser = Callable[[Upload, Encoder, BodyLimits], Parsed]
"""A function that parses one protocol's bodies.

It and its `Writer` are pickled, to and from the worker process.
"""
