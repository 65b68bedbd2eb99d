"""A request for predictions and its answer, in the forms that every protocol shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import orjson
from starlette.responses import Response

from sepnet._errors import InputError, TooLargeError
from sepnet._evidence import Cells
from sepnet._inputs import Encoder
from sepnet._runtime import Batch, Predictor, PreparedCall, Result
from sepnet._tables import Table

JSON_HEADERS = ((b"content-type", b"application/json"),)
_NUMPY = orjson.OPT_SERIALIZE_NUMPY
_DOCUMENT = b'%s%s],"warnings":%s%s'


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
    """A body that may take much memory or time, and so is for a child process to parse."""


def invalid_body(message: str) -> InputError:
    return InputError(message, code="invalid_body")


def too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"The body is over the limit of {limit:,} bytes. Split it up.")


@dataclass(slots=True)
class Reply:
    """An answer. Its body is in pieces, so that no copy of a large one is made."""

    pieces: Sequence[bytes]
    headers: Sequence[tuple[bytes, bytes]] = JSON_HEADERS
    status: int = 200
    has_length: bool = False
    """Whether its headers say all that is to be said of its length."""

    @staticmethod
    def of(response: Response) -> "Reply":
        return Reply([bytes(response.body)], response.raw_headers, response.status_code, True)


class Writer(Protocol):
    """Writes one request's predictions in that request's protocol."""

    def write(self, predictor: Predictor, call: PreparedCall, parts: Sequence[Result]) -> Reply:
        """The reply to a call, whose rows ran in these parts."""


@dataclass(frozen=True)
class JsonWriter(Writer):
    """The writer of /predict."""

    end: bytes = b"}"
    """What follows the warnings, which holds the ids if the caller sent some."""

    def write(self, predictor: Predictor, call: PreparedCall, parts: Sequence[Result]) -> Reply:
        opening = predictor.json_opening(call)
        warnings = orjson.dumps(call.warnings, option=_NUMPY) if call.warnings else b"[]"
        if len(parts) == 1:
            _, outputs, rows = parts[0]
            return Reply([_DOCUMENT % (opening, outputs.json(rows), warnings, self.end)])
        texts = [text for each in parts for text in (each.outputs.take_json(), b",")]
        return Reply([opening, *texts[:-1], _DOCUMENT % (b"", b"", warnings, self.end)])


@dataclass(slots=True)
class Parsed:
    """A request for predictions, as its protocol's parser read it."""

    records: Sequence[Any] | Table
    """Once there is a `batch`, only what reasons need of them."""
    rays: list[Any] | None = None
    query: bytes = b""
    writer: Writer = JsonWriter()
    ids: list[bytes] | None = None
    """The caller's id of each record, as JSON."""
    policies: list[str] | None = None
    batch: Batch | None = None
    """Its rows, once they are encoded, at a placeholder for its trade-off."""
    sensitive: Sequence[Cells] = ()
    """With a `batch`: what each row gave of the sensitive columns, to watch for drift."""
    log_entries: Sequence[bytes] = ()
    """With a `batch`: for each row, the part of its line in the decision log that it gave."""


Parser = Callable[[Upload, Encoder, BodyLimits], Parsed]
"""A function that parses one protocol's bodies.

It and its `Writer` are pickled, to and from a child process.
"""
