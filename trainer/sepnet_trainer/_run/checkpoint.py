"""The finished stages of an unfinished run, in a hidden folder beside its output."""

import hashlib
import io
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from sepnet._atomic import replace_file
from sepnet._errors import TrainingError
from .._config import Schedule
from .process_group import ProcessGroup

FORMAT_VERSION = 1
_NEVER_COUNTED = {"resume", "force", "device", "no_holdout", "keep_inputs"}
# Any other setting counts only when it is not at its default, so adding one orphans no checkpoint.
_ALWAYS_COUNTED = {
    *("seed", "epochs", "alpha", "lambda_", "fixed_phi", "target", "fair", "fairness"),
    *("fair_target", "fair_input", "min_group", "split_errors", "positive", "threshold"),
    *("drop", "numeric", "categorical", "boolean", "date"),
}


class Checkpoint:
    """Each fingerprint (data and settings) has its own sub-folder, so no run harms another's."""

    def __init__(
        self, out: Path, fingerprints: Sequence[str], *, resume: bool, writes: bool
    ) -> None:
        """It resumes the first of the `fingerprints` that is saved, or else starts the first."""
        out = out.resolve()
        root = out.with_name(f".{out.name}.checkpoint")
        saved = [name for name in fingerprints if any((root / name).glob("*.pt"))]
        self.folder = root / (saved if resume and saved else fingerprints)[0]
        self._resume = resume
        self._writes = writes
        if resume and not saved and any(root.glob("*/*.pt")):
            raise TrainingError(
                f"The checkpoint in {root} is of other data, settings or number of "
                "processes. Repeat the first command exactly, or start afresh without resuming."
            )

    def exists(self) -> bool:
        return any(self.folder.glob("*.pt"))

    def load(self, stage: str) -> Any:
        """What `save` stored for the stage, or None."""
        path = self.folder / f"{stage}.pt"
        if not (self._resume and path.exists()):
            return None
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            version = saved["format_version"]
        except Exception:  # a damaged archive fails in many ways
            raise TrainingError(f"{path} is damaged. Delete it, and resume again.") from None
        if version != FORMAT_VERSION:
            raise TrainingError(
                f"{path} has format version {version}; this sepnet reads {FORMAT_VERSION}. "
                "Upgrade sepnet."
            )
        return saved["state"]

    def save(self, stage: str, state: object) -> None:
        if not self._writes:
            return
        content = io.BytesIO()  # torch would report a full disk as an internal error
        torch.save({"format_version": FORMAT_VERSION, "state": state}, content)
        try:
            with replace_file(self.folder / f"{stage}.pt") as stream:
                stream.write(content.getbuffer())
        except OSError as fault:
            raise TrainingError(
                f"Cannot write a checkpoint in {self.folder.parent}: {fault.strerror}."
            ) from None

    def discard(self) -> None:
        if self._writes:
            shutil.rmtree(self.folder, ignore_errors=True)
            with suppress(OSError):  # another run's checkpoint is still in it
                self.folder.parent.rmdir()


def fingerprint(schedule: Schedule, data_sha256: str, identity: str, group: ProcessGroup) -> str:
    """What a checkpoint must share with the run that resumes it, as the name of its folder.

    Stored checkpoints are found by this name, so the text that is hashed must never change.
    """
    changed = schedule.model_dump(exclude_defaults=True).keys()
    settings = schedule.model_dump_json(include=(_ALWAYS_COUNTED | changed) - _NEVER_COUNTED)
    # Under a DistributedSampler, each process has other rows.
    shards = group.map(lambda _: data_sha256, range(group.size))
    data = "".join(dict.fromkeys(shards))
    return hashlib.sha256(f"{settings}{data}{identity}{group.size}".encode()).hexdigest()[:16]
