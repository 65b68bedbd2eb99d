"""What an operator can set. Each is a flag of `sepnet serve` and a SEPNET_* variable."""

from pathlib import Path

from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from sepnet._runtime.session import Device

PREFIX = "SEPNET_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    path: Path | None = None
    host: str = "127.0.0.1"
    # Not `port`: Kubernetes sets SEPNET_PORT itself for a service called sepnet.
    http_port: int = Field(default=8000, ge=0, le=65_535)
    workers: PositiveInt = 1
    device: Device = "auto"
    default_model: str | None = None
    max_body_bytes: PositiveInt = 32 * 2**20
    max_rows: PositiveInt = 100_000

    def as_environment(self) -> dict[str, str]:
        """The variables from which a worker process reads these same settings."""
        chosen = self.model_dump(exclude_none=True)
        return {PREFIX + name.upper(): str(value) for name, value in chosen.items()}
