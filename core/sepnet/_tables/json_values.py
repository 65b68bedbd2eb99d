"""JSON to Python's values and back, for files and requests alike, with integers kept exact."""

import re
from collections.abc import Callable
from typing import Any

import orjson
import pydantic_core

# An escaped backslash, a whole surrogate pair, or else half of one, which is the group.
_ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(ud[89a-f][\da-f]{2}))")
_QUESTION_MARK = rb"\u003f"  # as long as what it replaces, so that an error's place stays true


def parse_json(content: bytes, *, allow_nan: bool) -> Any:
    """The value of a JSON text in UTF-8. It raises ValueError for any other.

    A text that was cut inside an emoji ends in half a surrogate pair. That is no character, and
    becomes "?", as it does in `whole_characters`.
    """
    if b"\\" in content:
        content = _ESCAPE.sub(lambda found: _QUESTION_MARK if found[1] else found[0], content)
    return pydantic_core.from_json(content, allow_inf_nan=allow_nan)


def whole_characters(text: str) -> str:
    """The text with "?" for each half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def dump_json(value: object, default: Callable[[Any], Any] | None = None) -> bytes:
    """`orjson.dumps`, for a value that may hold integers past its 64 bits."""
    try:
        return orjson.dumps(value, default)
    except orjson.JSONEncodeError:  # which is too rare to walk through every value for
        return orjson.dumps(_with_digits(value), default)


def _with_digits(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_digits(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_with_digits, value)]
    return orjson.Fragment(str(value)) if type(value) is int else value
