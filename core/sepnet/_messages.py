"""A chat's `messages`, as OpenAI's API has them, read as one text."""

import ast
import json
import re
from contextlib import suppress

_START = re.compile(r"""\[\s*\{\s*["'](role|content|name|refusal|tool_calls?(_id)?)["']\s*:""")
_MAX_PYTHON_CHARACTERS = 200_000


def text_of_messages(cell: object) -> str | None:
    """What the messages say, a line for each, or None if the cell is no list of messages.

    Roles, images and calls of tools are left out, so a lone message reads as its text does.
    """
    if not (isinstance(cell, list) and all(isinstance(m, dict) and "role" in m for m in cell)):
        return None
    texts = []
    for content in (message.get("content") for message in cell):
        parts = content if isinstance(content, list) else [content]
        texts += [each.get("text") if isinstance(each, dict) else each for each in parts]
    return "\n".join(each for each in texts if isinstance(each, str) and each)


def unpacked(text: str) -> str:
    """A cell's text, or what its messages say if it holds them as JSON or as a Python list."""
    if not _START.match(text):
        return text
    messages = None
    with suppress(ValueError, RecursionError):
        messages = json.loads(text)
    if messages is None and len(text) <= _MAX_PYTHON_CHARACTERS:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            messages = ast.literal_eval(text)
    said = text_of_messages(messages)
    return text if said is None else said
