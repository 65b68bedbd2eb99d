"""From the body of a request to its records."""

import codecs
import zlib
from dataclasses import dataclass
from typing import Any

import orjson
from fastapi import Request
from starlette.requests import ClientDisconnect

from sepnet._errors import InputError, TooLargeError, quote
from sepnet._tables import ReadOptions, Table, read_table
from sepnet_server._settings import Settings

_SHAPES = 'Send {"inputs": [record, ...]}, a list of records, one record, or a CSV table.'
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Payload:
    records: list[Any] | Table
    ids: list[Any] | None = None
    rays: list[Any] | None = None


async def receive(request: Request, most: int) -> bytes:
    """The body, refused as soon as it is known to be longer than `most` bytes."""
    if int(request.headers.get("content-length", 0)) > most:
        raise _too_large(most)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise _too_large(most)
    except ClientDisconnect:
        raise _invalid("The client left before its body had arrived.") from None
    return bytes(body)


def parse(body: bytes, content_type: str, settings: Settings) -> Payload:
    if body.startswith(_GZIP):
        body = _gunzip(body, settings.max_body_bytes)
    if not body.strip():
        raise _invalid(f"The body is empty. {_SHAPES}")
    if _is_json(body, content_type):
        payload = _from_json(body)
    else:
        payload = Payload(read_table(body, ReadOptions(max_bytes=settings.max_body_bytes)))
    if len(payload.records) > settings.max_rows:
        raise TooLargeError(
            f"The body has {len(payload.records):,} rows; the limit is {settings.max_rows:,}. "
            "Split it into several requests."
        )
    return payload


def _is_json(body: bytes, content_type: str) -> bool:
    """`curl -d` calls everything a form, so the content decides where the type does not."""
    subtype = content_type.partition(";")[0].strip().lower().partition("/")[2]
    if subtype in ("csv", "tab-separated-values", "x-ndjson", "jsonl"):
        return False
    return subtype == "json" or body[:256].removeprefix(codecs.BOM_UTF8).lstrip()[:1] in b"{["


def _from_json(body: bytes) -> Payload:
    try:
        document = orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as fault:
        raise _invalid(
            f"The body is not valid JSON in UTF-8 with finite numbers: {fault}."
        ) from None
    if isinstance(document, list):
        return Payload(document)
    if not isinstance(document, dict):
        raise _invalid(f"The body is {quote(document)}. {_SHAPES}")
    records = document.get("inputs")
    if not isinstance(records, list):
        return Payload([document])
    if "ray" in document:
        raise _invalid(
            "One ray goes in the address, as ?ray=. The body takes `rays`, one per record."
        )
    ids, rays = (_per_record(document, key, len(records)) for key in ("ids", "rays"))
    if any(isinstance(each, list | dict) for each in ids or ()):
        raise _invalid("Each of `ids` must be a text or a number.")
    return Payload(records, ids, rays)


def _per_record(envelope: dict[str, Any], key: str, records: int) -> list[Any] | None:
    values = envelope.get(key)
    if values is None or (isinstance(values, list) and len(values) == records):
        return values
    raise _invalid(f"`{key}` must be a list with one entry for each of the {records} records.")


def _gunzip(body: bytes, most: int) -> bytes:
    stream = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    try:
        content = stream.decompress(body, most + 1)
    except zlib.error as fault:
        raise _invalid(f"The body is not valid gzip: {fault}.") from None
    if len(content) > most:
        raise _too_large(most)
    if not stream.eof or stream.unused_data:
        raise _invalid("The gzipped body is cut short, or has more after its end.")
    return content


def _too_large(most: int) -> TooLargeError:
    return TooLargeError(f"The body is over the limit of {most:,} bytes. Split it up.")


def _invalid(message: str) -> InputError:
    return InputError(message, code="invalid_body")
