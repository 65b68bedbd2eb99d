"""The files of a `multipart/form-data` body."""

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from sepnet_server._wire.intake import invalid_body

_MOST_PARTS = 1_000


def is_multipart(content_type: str) -> bool:
    return content_type.lower().startswith("multipart/")


def parts_of(body: bytes, content_type: str) -> list[bytes]:
    """The content of each part, in order, whatever its name."""
    parts: list[bytearray] = []
    ended: list[bool] = []

    def begin() -> None:
        if len(parts) == _MOST_PARTS:
            raise invalid_body(f"The form has more than {_MOST_PARTS:,} parts. Split it up.")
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
