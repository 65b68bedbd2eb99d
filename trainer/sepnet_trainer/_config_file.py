"""`sepnet train CONFIG.toml`: the command's flags, as keys of a file."""

import tomllib
from pathlib import Path
from typing import Any

from sepnet._errors import InputError, quote, suggestion

FORMAT_VERSION = 1
PATHS = ("data", "out", "validation", "test")


def read_config_file(path: Path, known: list[str]) -> dict[str, Any]:
    """The file's settings under the names in `known`. Paths are relative to the file."""
    content = path.read_bytes()
    try:
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        document = tomllib.loads(content.decode(encoding))
    except (UnicodeError, tomllib.TOMLDecodeError) as fault:
        raise InputError(f"{path} is not valid TOML in UTF-8: {fault}.") from None
    version = document.pop("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {quote(version)}; this sepnet reads {FORMAT_VERSION}."
        )
    names = {name.removesuffix("_"): name for name in known}  # `lambda` is `lambda_` in Python
    settings = {}
    for key, value in document.items():
        name = names.get(key.replace("-", "_"))
        if name is None:
            raise InputError(f"{path} has the unknown key {quote(key)}. {suggestion(key, names)}")
        if name in PATHS and not isinstance(value, str):
            raise InputError(f"In {path}, {key} is {quote(value)}; it takes a path in quotes.")
        settings[name] = path.parent / Path(value).expanduser() if name in PATHS else value
    return settings
