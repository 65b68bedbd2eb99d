"""Which encoding a text is in. It is checked to the last byte, so decoding cannot fail later."""

import codecs
import re
from collections.abc import Iterator
from typing import BinaryIO

import charset_normalizer

from sepnet._errors import InputError, quote

WESTERN = "Windows-1252"
"""The only encoding that is ever assumed without proof."""

_BLOCK_BYTES = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",  # Before UTF-16, whose mark it starts with.
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
_ACCENT_IN_UTF8 = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x82][\x80-\xbf]")
# Western words have an accent here and there. Other scripts have nothing else.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")


def blocks(stream: BinaryIO) -> Iterator[bytes]:
    stream.seek(0)
    while block := stream.read(_BLOCK_BYTES):
        yield block


def choose_encoding(stream: BinaryIO, name: str, requested: str | None) -> str:
    head = next(blocks(stream), b"")[:4096]
    stated = _evident_encoding(head) if head.startswith(tuple(_MARKS)) else requested
    stated = stated or _evident_encoding(head)
    if not stated and len(_CONTROLS.findall(head)) > len(head) / 20:
        raise InputError(
            f"Cannot read {name}: it is not text, Parquet or xlsx. Save the table as CSV.",
            code="unknown_format",
        )
    encoding = stated or "UTF-8"
    fault = _first_fault(stream, encoding)
    if fault is None:
        return encoding
    if not stated and _looks_western(stream):
        return WESTERN
    line, block = fault
    guess = charset_normalizer.from_bytes(block).best()
    raise InputError(
        f"Line {line} of {name} is not {encoding} text. Save the file as UTF-8, or name its "
        f"encoding with --encoding{f' (it may be {guess.encoding})' if guess else ''}.",
        code="unknown_encoding",
    )


def _evident_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of every ASCII character.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 + min(even, odd):
        return "UTF-16-BE" if even > odd else "UTF-16-LE"
    return None


def _first_fault(stream: BinaryIO, encoding: str) -> tuple[int, bytes] | None:
    """The first line that cannot be decoded, and the block that holds it."""
    try:
        "".encode(encoding)  # Also refuses codecs that are not for text, such as "hex".
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding {quote(encoding)}. Usual ones are utf-8, cp1252 and shift_jis."
        ) from None
    decoder = codecs.getincrementaldecoder(encoding)()
    line, block = 1, b""
    try:
        for block in blocks(stream):
            line += decoder.decode(block).encode().count(b"\n")  # Fails on lone surrogates too.
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object.count(b"\n", 0, error.start), block
    except UnicodeError:
        return line, block
    return None


def _looks_western(stream: BinaryIO) -> bool:
    return _first_fault(stream, WESTERN) is None and not any(
        _OTHER_SCRIPT.search(block) or _ACCENT_IN_UTF8.search(block) for block in blocks(stream)
    )
