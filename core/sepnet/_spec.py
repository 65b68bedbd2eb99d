"""The base of everything that a manifest stores."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

from ._errors import quote

Kind = TypeVar("Kind")


class Spec(BaseModel):
    """Declarative, immutable state that survives a round trip through JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def by_kind(kinds: Mapping[str, type[Spec]]) -> BeforeValidator:
    """Reads a stored object as the class that is registered under its `kind`."""

    def read(stored: object) -> object:
        if not isinstance(stored, dict):
            return stored
        return registered(kinds, stored.get("kind")).model_validate(stored)

    return BeforeValidator(read)


def registered(kinds: Mapping[str, Kind], name: object) -> Kind:
    if not isinstance(name, str) or name not in kinds:
        raise ValueError(f"this sepnet knows no kind {quote(name)}; a newer one may")
    return kinds[name]
