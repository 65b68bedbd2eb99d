"""API keys, and the file that holds their hashes."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sepnet._atomic import replace_file
from sepnet._errors import InputError, quote, suggestion

_NAME = re.compile(r"[\w.@-]{1,64}")
_FROM_ENVIRONMENT = re.compile(r"env-\d+")
_SECRET_BYTES = 32  # too many to guess, so that a plain hash protects it


class StoredKey(BaseModel):
    """One entry of the file. A misspelt field is refused, since it would widen the key."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    policies: tuple[str, ...] = ()
    """If there are any, the key only predicts, and only with these."""
    models: tuple[str, ...] = ()
    """If there are any, the only models that it reaches."""
    admin: bool = False


class _KeyFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    keys: dict[str, StoredKey]


def digest_of(secret: bytes) -> str:
    return hashlib.sha256(secret.strip()).hexdigest()


def read_keys(path: Path) -> dict[str, StoredKey]:
    """The keys by their names."""
    try:
        return _KeyFile.model_validate_json(path.read_bytes()).keys
    except FileNotFoundError:
        message = f"There is no file {path}. `sepnet key add NAME --keys {path}` makes it."
        raise InputError(message, code="missing_file") from None
    except OSError as fault:
        raise InputError(f"Cannot read the keys in {path}: {fault.strerror}.") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top"
        raise InputError(f"{path} is not a file of keys. At {place}: {first['msg']}.") from None


def add_key(
    path: Path, name: str, policies: tuple[str, ...], models: tuple[str, ...], admin: bool
) -> str:
    """Store a new key's hash, and return the key."""
    if not _NAME.fullmatch(name) or _FROM_ENVIRONMENT.fullmatch(name):
        raise InputError(
            f"The name {quote(name)} must be up to 64 letters, digits, . _ @ or -, and not one "
            "such as env-1, which a key of SEPNET_API_KEYS has."
        )
    if admin and policies:
        raise InputError("A key with policies only predicts. Give --admin or --policy, not both.")
    for each in (each for each in (*policies, *models) if not each or "," in each):
        raise InputError(f"{quote(each)} is not one name. Repeat the flag for each name.")
    secret = f"sepnet_{secrets.token_urlsafe(_SECRET_BYTES)}"
    with _editing(path, is_new=True) as keys:
        if name in keys:
            raise InputError(f"{path} has a key {quote(name)}. Remove it, or choose another name.")
        sha256 = digest_of(secret.encode())
        keys[name] = StoredKey(sha256=sha256, policies=policies, models=models, admin=admin)
    return secret


def remove_key(path: Path, name: str) -> None:
    with _editing(path, is_new=False) as keys:
        if keys.pop(name, None) is None:
            advice = suggestion(name, keys) if keys else "It holds none."
            raise InputError(f"{path} has no key {quote(name)}. {advice}", code="unknown_key")


@contextmanager
def _editing(path: Path, is_new: bool) -> Iterator[dict[str, StoredKey]]:
    """The file's keys, to change. If `is_new`, the file need not exist."""
    with FileLock(path.with_name(f".{path.name}.lock")):
        is_empty = is_new and not (path.exists() and path.stat().st_size)
        keys = {} if is_empty else read_keys(path)
        yield keys
        document = _KeyFile(format=1, keys=keys).model_dump_json(indent=1)
        path.touch(0o600)  # whose mode the replacement keeps
        with replace_file(path) as stream:
            stream.write(f"{document}\n".encode())
