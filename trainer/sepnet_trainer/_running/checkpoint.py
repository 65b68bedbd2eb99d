"""The finished stages of an unfinished run, in a hidden folder beside its output."""

import io
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from sepnet._atomic import replace_file
from sepnet._errors import TrainingError

FORMAT_VERSION = 1


class Checkpoint:
    """Each fingerprint (data and settings) has its own sub-folder, so no run harms another's."""

    def __init__(
        self, out: Path, fingerprints: Sequence[str], *, resume: bool, writes: bool
    ) -> None:
        """After its own fingerprint come those that earlier releases gave the same run."""
        out = out.resolve()
        root = out.with_name(f".{out.name}.checkpoint")
        saved = [name for name in fingerprints if any((root / name).glob("*.pt"))]
        self.folder = root / (saved if resume and saved else fingerprints)[0]
        self._resume, self._writes = resume, writes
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
