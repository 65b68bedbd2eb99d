"""The base of everything that a manifest stores."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Spec(BaseModel):
    """Declarative, immutable state that survives a round trip through JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def since_format_2(default: object) -> Any:
    """A field that is stored only when it is set, so that a bundle of format 1 stays as it was.

    The fingerprint of a checkpoint holds a task's `repr`, so the field stays out of that too.
    """
    return Field(default, repr=False, exclude_if=lambda value: value == default)
