"""`Place`: where a bundle's files are kept, and what they are called there."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
HOLDOUT = "holdout.npz"
ENCODER_FILE = "sepnet.encoder."  # starts the name of each of an encoder's files
OWN_FILE = re.compile(
    r"manifest\.json|model\.onnx|holdout\.npz|score_\d+\.onnx|sepnet\.encoder\.[\w.]+"
)
BY_CHECKSUM = "sha256"
"""The folder in which a store keeps each file but the manifest, under its checksum."""


def score_file(objective: int) -> str:
    """The graph that computes a user's own score for the objective at this position."""
    return f"score_{objective}.onnx"


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_own_manifest(content: bytes) -> bool:
    """Other tools write a `manifest.json` or a `model.onnx` too, and theirs must survive."""
    # One that was cut short still has its first key. One that was reformatted has all of them.
    return b'"format_version"' in content[:64] or b'"film_sites"' in content


class Place(ABC):
    """A folder, or an address in an object store. Its `str` is what messages call it."""

    name: str
    """Of the model that it holds."""
    local_path: Path
    """What a training run keeps its checkpoint beside."""

    @abstractmethod
    def holds_bundle(self) -> bool:
        """Whether it is meant as a bundle, whole or not."""

    @abstractmethod
    def children(self) -> Sequence["Place"]:
        """Those that are not hidden."""

    @abstractmethod
    def state(self) -> object:
        """Something that changes whenever a file of its bundle does."""

    @abstractmethod
    def read(self, name: str, checksum: str | None = None) -> bytes:
        """Raises an OSError for a file that is missing or cannot be read."""

    @abstractmethod
    def check_destination(self) -> None:
        """Refuse a place that a bundle cannot be written to."""

    @abstractmethod
    def write(self, files: Mapping[str, bytes], manifest: bytes) -> None:
        """A reader gets the whole of the old bundle, or of the new one."""

    @abstractmethod
    def write_manifest(self, content: bytes) -> None: ...

    # The rest suit a place that has no locks, and in which a write changes no file but one.

    def require_bundle(self) -> None:  # noqa: B027
        """Say why there is no bundle, if that is clearer than a missing manifest."""

    def check_editable(self) -> None:  # noqa: B027
        """Refuse a bundle whose manifest cannot be rewritten."""

    def check_swappable(self) -> None:
        """Refuse a bundle that cannot be replaced."""
        self.check_destination()

    def stamp(self) -> object:
        """Something that changes with a write that can spoil a read in progress."""
        return None

    def locked(self) -> AbstractContextManager[None]:
        """Make writers take turns. The holder may lock again."""
        return nullcontext()
