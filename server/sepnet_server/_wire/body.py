"""From the body of a request to its records."""

import codecs
import re
from typing import Any, NamedTuple

import orjson

from sepnet._errors import TooLargeError, quote
from sepnet._inputs.pictures import is_picture
from sepnet._tables import ReadOptions, Table, read_table
from sepnet_server._settings import Settings
from sepnet_server._wire.intake import invalid_body
from sepnet_server._wire.multipart import is_multipart, parts_of

_SHAPES = 'Send {"inputs": [record, ...]}, a list of records, one record, or a CSV table.'
_IN_BASE64 = re.compile(rb"data:image/|iVBORw0KGg|/9j/|UklGR")  # PNG's, JPEG's and WebP's starts


class Payload(NamedTuple):
    records: list[Any] | Table
    ids: list[Any] | None = None
    rays: list[Any] | None = None


def parse_body(body: bytes, content_type: str, settings: Settings, *, pictures: bool) -> Payload:
    """`pictures` says whether the model takes them."""
    if not body or body.isspace():
        raise invalid_body(f"The body is empty. {'Send a picture.' if pictures else _SHAPES}")
    if is_multipart(content_type):
        parts = parts_of(body, content_type)
        if len(parts) == 1:
            return parse_body(parts[0], "", settings, pictures=pictures)
        if not (pictures and all(map(_is_binary, parts))):
            wanted = "only pictures" if pictures else "one file"
            raise invalid_body(f"The form must hold {wanted}. Parameters go in the address.")
        payload = Payload(parts)
    elif pictures and _IN_BASE64.match(body):
        payload = Payload([body.decode("latin-1")])
    elif pictures and (_is_binary(body) or content_type.startswith("image/")):
        payload = Payload([body])
    elif is_picture(body):
        raise invalid_body(f"The body is a picture, and this model takes none. {_SHAPES}")
    elif is_json(body, content_type):
        payload = _from_json(parse_json(body))
    else:
        payload = Payload(read_table(body, ReadOptions(max_bytes=settings.max_body_bytes)))
    check_rows(len(payload.records), settings)
    return payload


def is_json(body: bytes, content_type: str) -> bool:
    """`curl -d` calls everything a form, so the content decides where the type does not."""
    if content_type == "application/json":
        return True
    subtype = content_type.partition(";")[0].strip().lower().partition("/")[2]
    if subtype in ("csv", "tab-separated-values", "x-ndjson", "jsonl"):
        return False
    return subtype == "json" or body[:256].removeprefix(codecs.BOM_UTF8).lstrip()[:1] in b"{["


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as fault:
        raise invalid_body(
            f"The body is not valid JSON in UTF-8 with finite numbers: {fault}."
        ) from None


def check_rows(rows: int, settings: Settings) -> None:
    if rows > settings.max_rows:
        raise TooLargeError(
            f"The body has {rows:,} rows; the limit is {settings.max_rows:,}. "
            "Split it into several requests."
        )


def _is_binary(content: bytes) -> bool:
    """A picture of any format, so that a GIF is refused as a picture and not as a table."""
    return is_picture(content) or b"\0" in content[:256]


def _from_json(document: object) -> Payload:
    if isinstance(document, list):
        return Payload(document)
    if not isinstance(document, dict):
        raise invalid_body(f"The body is {quote(document)}. {_SHAPES}")
    records = document.get("inputs")
    if not isinstance(records, list):
        return Payload([document])
    if "ray" in document:
        raise invalid_body(
            "One ray goes in the address, as ?ray=. The body takes `rays`, one per record."
        )
    ids = _per_record(document, "ids", len(records))
    if ids and any(isinstance(each, list | dict) for each in ids):
        raise invalid_body("Each of `ids` must be a text or a number.")
    return Payload(records, ids, _per_record(document, "rays", len(records)))


def _per_record(envelope: dict[str, Any], key: str, records: int) -> list[Any] | None:
    values = envelope.get(key)
    if values is None or (isinstance(values, list) and len(values) == records):
        return values
    raise invalid_body(f"`{key}` must be a list with one entry for each of the {records} records.")
