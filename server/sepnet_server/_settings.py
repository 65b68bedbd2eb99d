"""What an operator can set. Each is a SEPNET_* variable and, but for `api_keys`, a flag."""

from pathlib import Path

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from sepnet._cpus import available_cpus
from sepnet._onnx import Device

_PREFIX = "SEPNET_"


class Settings(BaseSettings, use_attribute_docstrings=True):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    path: Path | None = None
    api_keys: str = Field(default="", repr=False)
    keys: Path | None = None
    """A file of keys that `sepnet key add` wrote. It is followed as it changes."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    # Not `port`: Kubernetes sets SEPNET_PORT itself for a service called sepnet.
    http_port: int = Field(default=8000, ge=0, le=65_535)
    root_path: str = ""
    """The prefix that a proxy serves this under, for /docs."""
    workers: int = Field(default=1, gt=0)
    """The number of processes."""
    threads: int | None = Field(default=None, gt=0)
    """The model's threads in each process. Default: its share of the CPU quota."""
    device: Device = "auto"
    """Where the model runs. auto takes a GPU if there is one."""
    default_model: str | None = None
    """The model behind the short routes, when several are loaded."""
    no_freeze: bool = False
    """Switch off /model, which hands out the weights."""
    no_access_log: bool = False
    """Log only the requests that fail."""
    decision_log: Path | None = None
    """A folder in which to write each decision, with its inputs, as one line."""
    decision_log_columns: str = ""
    """Columns to log besides those that the model uses, between commas. * is all."""
    decision_log_bytes: int = Field(default=128 * 2**20, gt=0)
    """The size at which that log starts a new file. It also does each day."""
    drift_rows: int = Field(default=10_000, ge=0)
    """How many of the latest rows /drift compares; 0 is none."""
    max_body_bytes: int = Field(default=32 * 2**20, gt=0)
    """The largest body, after decompression."""
    max_rows: int = Field(default=100_000, gt=0)
    """The most rows in one request."""
    max_ray_rows: int = Field(default=20_000_000, gt=0)
    """The most rays times rows in one front. An image counts as many rows."""
    max_answer_bytes: int = Field(default=128 * 2**20, gt=0)
    """The largest answer, which limits the rows for a model of many classes."""
    max_parse_bytes: int = Field(default=320 * 2**20, ge=2**27)  # the readers alone take half
    """The most memory that parsing one body may take."""
    parse_seconds: float = Field(default=30, gt=0)
    """The most processor time that parsing one body may take."""
    stall_seconds: float = Field(default=10, gt=0)
    """How long a caller may take over a request's head, or over each 64 KiB of a body or answer."""
    max_queue: int = Field(default=1_024, gt=0)
    """The most requests of one key that wait in one of a model's queues."""
    max_wait_seconds: float = Field(default=2, gt=0)
    """The most work that a small request waits for, unless its policy has a latency."""
    reload_seconds: float = Field(default=2, ge=0)
    """How often to look for new bundles; 0 is never."""
    drain_seconds: int = Field(default=1, ge=0)
    """How long to go on serving after SIGTERM, while readiness fails."""

    @field_validator("api_keys")
    @classmethod
    def _holds_a_key(cls, keys: str) -> str:
        if keys and not keys.replace(",", "").strip():
            raise ValueError("it holds no key, and would leave the server open")
        return keys

    @property
    def cpus(self) -> int:
        """The threads that the model gets in one worker."""
        return self.threads or max(1, available_cpus() // self.workers)

    def as_environment(self) -> dict[str, str]:
        """The variables from which a worker process reads these same settings."""
        chosen = self.model_dump(exclude_none=True)
        return {_PREFIX + name.upper(): str(value) for name, value in chosen.items()}
