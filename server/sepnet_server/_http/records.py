"""From the body of a request to its records."""

import codecs
import re
import zlib
from dataclasses import dataclass
from typing import Any

import orjson
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from sepnet._documents import Notice
from sepnet._errors import TooLargeError, listing, quote
from sepnet._inputs import ENCODERS, Encoder
from sepnet._tables import ReadOptions, Table, read_table
from .._serving import QUERY_NAMES, BodyLimits, NeedsIsolation, Upload, invalid_body, too_large

_GZIP = b"\x1f\x8b"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_SHAPES = 'Send {"inputs": [record, ...]}, a list of records, one record, or a CSV table.'
_RAY_IN_BODY = "One ray goes in the address, as ?ray=. The body takes `rays`, one per record."
_OTHERS_KEYS = frozenset({"dataframe_records", "dataframe_split", "instances"})
_USUAL_KEYS = frozenset({"inputs", "rays"})
_PARAMETERS = ("params", "parameters")
_STEERING = QUERY_NAMES - {"version"}  # which may well be the sender's own
_JSON_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\{.*\}\r?\n\{")
_MAX_PARTS = 1_000


@dataclass(slots=True)
class Payload:
    records: list[Any] | Table
    ids: list[Any] | None = None
    rays: list[Any] | None = None
    warnings: tuple[Notice, ...] = ()


def parse_body(upload: Upload, encoder: Encoder, limits: BodyLimits) -> Payload:
    body = upload.content
    content_type = upload.headers.get(b"content-type", b"")
    if content_type == b"application/json" and body.startswith((b"{", b"[")):  # the usual case
        payload = _from_json(parse_json(body), encoder)
    else:
        payload = _parse(expanded(upload, limits), content_type.decode("latin-1"), encoder, limits)
    check_rows(len(payload.records), limits)
    return payload


def expanded(upload: Upload, limits: BodyLimits) -> bytes:
    """The body, decompressed if it is compressed."""
    body = upload.content
    if not (body.startswith(_GZIP) or upload.headers.get(b"content-encoding") == b"deflate"):
        return body
    if not limits.is_isolated:
        raise NeedsIsolation
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        content = stream.decompress(body, limits.max_bytes + 1)
    except zlib.error as fault:
        raise invalid_body(f"The body is not valid gzip or deflate: {fault}.") from None
    if len(content) > limits.max_bytes:
        raise too_large(limits.max_bytes)
    if not stream.eof or stream.unused_data:
        raise invalid_body("The compressed body is cut short, or has more after its end.")
    return content


def check_rows(rows: int, limits: BodyLimits) -> None:
    if rows > limits.max_rows:
        raise TooLargeError(
            f"The body has at least {rows:,} rows; the limit is {limits.max_rows:,} for this "
            "model. Split it into several requests."
        )


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as fault:
        raise invalid_body(
            f"The body is not valid JSON in UTF-8 with finite numbers: {fault}."
        ) from None


def _parse(body: bytes, content_type: str, encoder: Encoder, limits: BodyLimits) -> Payload:
    if not body or body.isspace():
        advice = f"Send {encoder.noun}." if encoder.media_types else _SHAPES
        raise invalid_body(f"The body is empty. {advice}")
    if content_type.lower().startswith("multipart/"):
        parts = _parts_of(body, content_type)
        if len(parts) == 1:
            return _parse(parts[0], "", encoder, limits)
        records = [encoder.record_in(part, "") for part in parts]
        if None in records:
            wanted = f"{encoder.noun} in each part" if encoder.media_types else "one file"
            raise invalid_body(f"The form must hold {wanted}. Parameters go in the address.")
        return Payload(records)
    if (record := encoder.record_in(body, content_type)) is not None:
        return Payload([record])
    if nouns := [kind.noun for kind in ENCODERS.values() if kind.is_file(body)]:
        raise invalid_body(f"The body is {nouns[0]}, and this model takes none. {_SHAPES}")
    if _is_json(body, content_type):
        return _from_json(parse_json(body), encoder)
    if not limits.is_isolated:  # even a small workbook or Parquet file can stand for gigabytes
        raise NeedsIsolation
    options = ReadOptions(max_bytes=limits.max_bytes, max_rows=limits.max_rows)
    return Payload(read_table(body, options))


def _is_json(body: bytes, content_type: str) -> bool:
    """`curl -d` calls everything a form, so the content decides where the type does not."""
    subtype = content_type.partition(";")[0].strip().lower().partition("/")[2]
    if subtype in ("csv", "tab-separated-values", "x-ndjson", "jsonl"):
        return False
    starts_as_json = body[:256].removeprefix(codecs.BOM_UTF8).lstrip()[:1] in b"{["
    return subtype == "json" or (starts_as_json and not _JSON_LINES.match(body))


def _parts_of(body: bytes, content_type: str) -> list[bytes]:
    """The content of each part, in order, whatever its name."""
    parts: list[bytearray] = []
    ended: list[bool] = []

    def begin() -> None:
        if len(parts) == _MAX_PARTS:
            raise invalid_body(f"The form has more than {_MAX_PARTS:,} parts. Split it up.")
        parts.append(bytearray())

    try:
        parser = MultipartParser(
            parse_options_header(content_type)[1].get(b"boundary", b""),
            {
                "on_part_begin": begin,
                "on_part_data": lambda data, start, end: parts[-1].extend(data[start:end]),
                "on_end": lambda: ended.append(True),
            },
        )
        parser.write(body)
    except FormParserError as fault:
        raise invalid_body(f"The multipart body cannot be read: {fault}.") from None
    if not (parts and ended):
        raise invalid_body("The multipart body is empty or cut short, or has another boundary.")
    return [bytes(part) for part in parts]


def _from_json(document: object, encoder: Encoder) -> Payload:
    if isinstance(document, list):
        return Payload(document)
    if not isinstance(document, dict):
        raise invalid_body(f"The body is {quote(document)}. {_SHAPES}")
    records = document.get("inputs")
    if not isinstance(records, list):
        records = _others_records(document, encoder)
        if records is None:
            return _lone_record(document, encoder)
    if document.keys() <= _USUAL_KEYS:
        return Payload(records, None, _per_record(document, "rays", len(records)))
    _check_envelope(document)
    ids = _per_record(document, "ids", len(records))
    if ids and any(isinstance(each, list | dict) for each in ids):
        raise invalid_body("Each of `ids` must be a text or a number.")
    return Payload(records, ids, _per_record(document, "rays", len(records)))


def _lone_record(record: dict[str, Any], encoder: Encoder) -> Payload:
    """A key such as `policy` may be a misplaced parameter, or a column that the model left out."""
    if _STEERING.isdisjoint(record):
        return Payload([record])
    names = sorted(_STEERING.intersection(record) - {each.name for each in encoder.signature()})
    if "ray" in names:
        raise invalid_body(_RAY_IN_BODY)
    message = f"The model does not read {listing(names)}. A parameter goes in the address."
    warnings = (Notice(code="ignored_parameter", message=message),) if names else ()
    return Payload([record], warnings=warnings)


def _check_envelope(envelope: dict[str, Any]) -> None:
    """Other keys are ignored, but without these the caller would get another answer than meant."""
    if "ray" in envelope:
        raise invalid_body(_RAY_IN_BODY)
    places = {"the body": _STEERING.intersection(envelope)}
    places |= {f"`{key}`": envelope[key] for key in _PARAMETERS if type(envelope.get(key)) is dict}
    for place, keys in places.items():
        if names := QUERY_NAMES.intersection(keys):
            raise invalid_body(f"Put {listing(sorted(names))} in the address, not in {place}.")
    if misspelt := [key for key in envelope if key != "rays" and key.lower() == "rays"]:
        raise invalid_body(f"Write {quote(misspelt[0])} as `rays`.")
    if len(lists := sorted(envelope.keys() & {"inputs", *_OTHERS_KEYS})) > 1:
        raise invalid_body(f"The body has {listing(lists)}. Send the records under one of them.")


def _others_records(document: dict[str, Any], encoder: Encoder) -> list[Any] | None:
    """The records of a body for MLflow or TensorFlow Serving, or None if it is none."""
    keys = _OTHERS_KEYS.intersection(document)
    for key in keys and sorted(keys - {each.name for each in encoder.signature()}):
        match key, document[key]:
            case "dataframe_split", {"columns": [*names], "data": [*rows]} if all(
                isinstance(row, list) and len(row) == len(names) for row in rows
            ) and len({*map(str, names)}) == len(names):
                return [dict(zip(map(str, names), row, strict=True)) for row in rows]
            case "dataframe_split", dict():
                raise invalid_body(
                    "`dataframe_split` needs distinct `columns`, and `data` with a value for each "
                    "of them in every row."
                )
            case _, list(records):
                return records
    return None


def _per_record(envelope: dict[str, Any], key: str, records: int) -> list[Any] | None:
    values = envelope.get(key)
    if values is None or (isinstance(values, list) and len(values) == records):
        return values
    raise invalid_body(f"`{key}` must be a list with one entry for each of the {records} records.")
