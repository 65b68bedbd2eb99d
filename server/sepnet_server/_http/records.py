"""From the body of a request to its records."""

import codecs
import json
import re
import zlib
from collections.abc import Collection
from typing import Any

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from sepnet._errors import TooLargeError, listing, quote, suggestion
from sepnet._inputs import ENCODERS, Encoder
from sepnet._runtime import policy_names
from sepnet._tables import ReadOptions, dump_json, match_names, parse_json, read_table
from .._serving import (
    QUERY_NAMES,
    BodyLimits,
    JsonWriter,
    NeedsIsolation,
    Parsed,
    Upload,
    invalid_body,
    too_large,
)

_GZIP = b"\x1f\x8b"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_SHAPES = 'Send {"inputs": [record, ...]}, a list of records, one record, or a CSV table.'
_IF_A_COLUMN = "If it is a column that the model does not read, send the record in a list."
_OTHERS_KEYS = frozenset({"dataframe_records", "dataframe_split", "instances"})
_OWN_KEYS = ("inputs", "ids", "rays", "policies")
_OWN_KEY_SET = frozenset(_OWN_KEYS)
_PARAMETERS = ("params", "parameters")
_ENVELOPE_KEYS = frozenset({*_OWN_KEYS, *_OTHERS_KEYS, *_PARAMETERS, "signature_name"})
_PER_RECORD = {"ray": "rays", "policy": "policies"}
_STEERING = (QUERY_NAMES - {"version"}) | {*_PER_RECORD.values()}
"""Keys that ask for a trade-off. A `version` may well be the sender's own."""
_JSON_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\{.*\}\r?\n\{")
_MAX_PARTS = 1_000


def parse_body(upload: Upload, encoder: Encoder, limits: BodyLimits) -> Parsed:
    body = upload.content
    content_type = upload.headers.get(b"content-type", b"")
    if content_type == b"application/json" and body.startswith((b"{", b"[")):  # the usual case
        parsed = _from_json(body, encoder)
    else:
        parsed = _parse(expanded(upload, limits), content_type.decode("latin-1"), encoder, limits)
    check_rows(len(parsed.records), limits)
    parsed.query = upload.query
    return parsed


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


def json_in(body: bytes) -> Any:
    try:
        return parse_json(body.removeprefix(codecs.BOM_UTF8), allow_nan=False)
    except ValueError as fault:
        raise invalid_body(
            f"The body is not valid JSON in UTF-8 with finite numbers: {fault}."
        ) from None


def _parse(body: bytes, content_type: str, encoder: Encoder, limits: BodyLimits) -> Parsed:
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
        return Parsed(records)
    if (record := encoder.record_in(body, content_type)) is not None:
        return Parsed([record])
    if nouns := [kind.noun for kind in ENCODERS.values() if kind.is_file(body)]:
        raise invalid_body(f"The body is {nouns[0]}, and this model takes none. {_SHAPES}")
    if _is_json(body, content_type):
        return _from_json(body, encoder)
    if not limits.is_isolated:  # even a small workbook or Parquet file can stand for gigabytes
        raise NeedsIsolation
    options = ReadOptions(max_bytes=limits.max_bytes, max_rows=limits.max_rows)
    return Parsed(read_table(body, options))


def _is_json(body: bytes, content_type: str) -> bool:
    """Whether a body is one JSON document.

    `curl -d` calls everything a form, so the content decides where the type does not.
    """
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


def _from_json(body: bytes, encoder: Encoder) -> Parsed:
    document = json_in(body)
    if isinstance(document, list):
        return Parsed(document)
    if not isinstance(document, dict):
        raise invalid_body(f"The body is {quote(document)}. {_SHAPES}")
    records = document.get("inputs")
    if not isinstance(records, list):
        records = _others_records(document, encoder)
        if records is None:
            refuse_misplaced(document, encoder, "the record", _IF_A_COLUMN)
            return Parsed([document])
    if len(document) == 1:
        return Parsed(records)
    if not _OWN_KEY_SET.issuperset(document):
        _check_envelope(document)
    parsed = Parsed(records)
    if "ids" in document:
        ids = _per_record(document, "ids", len(records))
        if ids:
            parsed.ids = _as_sent(ids, body)
            parsed.writer = JsonWriter(b',"ids":[%s]}' % b",".join(parsed.ids))
    if "rays" in document:
        parsed.rays = _per_record(document, "rays", len(records))
    if "policies" in document:
        parsed.policies = policy_names(_per_record(document, "policies", len(records)))
    return parsed


def _as_sent(ids: list[Any], body: bytes) -> list[bytes]:
    """Each id as JSON, with all its digits."""
    kinds = {*map(type, ids)}
    if kinds & {list, dict}:
        raise invalid_body("Each of `ids` must be a text or a number.")
    if float not in kinds:
        return [*map(dump_json, ids)]
    written = json.loads(body, parse_float=str.encode)["ids"]  # a float has lost its last digits
    return [
        w if type(each) is float else dump_json(each) for each, w in zip(ids, written, strict=True)
    ]


def refuse_misplaced(names: Collection[str], encoder: Encoder, place: str, advice: str) -> None:
    """Refuse a column such as `policy` that is no input, since it may be meant as a parameter."""
    if _STEERING.isdisjoint(map(str.lower, names)):
        return
    read = match_names([each.name for each in encoder.signature()], names).values()
    unread = {*names}.difference(*read)
    if misplaced := sorted(name for name in unread if name.lower() in _STEERING):
        raise invalid_body(f"{_where_they_go(misplaced, place)} {advice}")


def _where_they_go(names: list[str], place: str) -> str:
    key = names[0].lower()
    if key in _PER_RECORD.values():
        return f"Put `{key}` beside `inputs`, not in {place}."
    advice = f"Put {listing(names)} in the address, not in {place}: as ?{key}=."
    if key in _PER_RECORD:
        advice += f" To give each record its own, put `{_PER_RECORD[key]}` beside `inputs`."
    return advice


def _check_envelope(envelope: dict[str, Any]) -> None:
    """Refuse an unknown key.

    A key that was ignored could leave the caller with another answer than it meant.
    """
    if unknown := sorted(envelope.keys() - _ENVELOPE_KEYS):
        if names := [key for key in unknown if key in _STEERING]:
            raise invalid_body(_where_they_go(names, "the body"))
        advice = suggestion(unknown[0], _OWN_KEYS)
        raise invalid_body(f"The envelope takes no key {quote(unknown[0])}. {advice}")
    for key in _PARAMETERS:
        inner = envelope.get(key)
        if isinstance(inner, dict) and (names := sorted((QUERY_NAMES | _STEERING) & inner.keys())):
            raise invalid_body(_where_they_go(names, f"`{key}`"))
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
