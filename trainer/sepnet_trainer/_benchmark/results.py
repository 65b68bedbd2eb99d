"""A trial, what came of it, and the file that holds both."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from sepnet._atomic import replace_file
from sepnet._errors import InputError
from sepnet._spec import Spec

Points = list[list[float]]


class Trial(Spec):
    dataset: str
    method: str
    seed: int
    epochs: int
    settings: dict[str, float] = {}
    """What a study changes in the method."""
    backbone: str | None = None
    """What takes the place of CelebA's EfficientNet-B4."""

    @property
    def label(self) -> str:
        settings = (f"{name.strip('_')}={value:g}" for name, value in self.settings.items())
        return " ".join([self.method, *settings])

    def file_in(self, folder: Path) -> Path:
        digest = hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()
        return folder / "runs" / self.dataset / f"{self.method}-{self.seed}-{digest[:8]}.json"


class Validated(Spec):
    """The end of one epoch."""

    hypervolume: float
    front: Points
    phi: list[float] | None = None


class TrialResult(Spec):
    format_version: Literal[1] = 1
    trial: Trial
    hypervolume: float
    front: Points
    """On the test rows, by the epoch that validated best."""
    seconds: float
    """Processor time for training and validating."""
    step_seconds: float | None = None
    """The part of that in gradient steps."""
    timed_on: str = "cpu"
    """Times are compared only where this is the same."""
    parameters: int
    models: int = 1
    history: list[Validated] = []
    findings: dict[str, Points] = {}

    def save(self, folder: Path) -> None:
        with replace_file(self.trial.file_in(folder)) as stream:
            stream.write(self.model_dump_json().encode())

    def summary(self) -> dict[str, object]:
        """An entry of `sepnet benchmark --json`."""
        return {
            "dataset": self.trial.dataset,
            "method": self.trial.label,
            "seed": self.trial.seed,
            "hypervolume": self.hypervolume,
            "seconds": round(self.seconds, 3),
            "parameters": self.parameters,
        }


def read_result(path: Path) -> TrialResult:
    try:
        return TrialResult.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(
            f"{path} is damaged, or comes from a newer sepnet. Delete it to run it again."
        ) from None


def saved_results(folder: Path) -> list[TrialResult]:
    return [read_result(path) for path in sorted(folder.glob("runs/*/*.json"))]
