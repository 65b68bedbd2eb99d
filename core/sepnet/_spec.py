"""The base of everything that a manifest stores."""

from pydantic import BaseModel, ConfigDict


class Spec(BaseModel):
    """Declarative, immutable state that survives a round trip through JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
