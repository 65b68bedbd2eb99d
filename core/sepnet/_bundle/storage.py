"""`Storage`: where a bundle's files are kept, and what they are called there."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from .._errors import BundleError

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
HOLDOUT = "holdout.npz"
FINGERPRINTS = "sepnet.fingerprints.npz"
ENCODER_FILE = "sepnet.encoder."  # starts the name of each of an encoder's files
OWN_FILE = re.compile(
    r"manifest\.json|model\.onnx|holdout\.npz|score_\d+\.onnx|"
    r"sepnet\.(base|encoder|fingerprints)\.[\w.]+"
)
BY_CHECKSUM = "sha256"
"""The folder in which a store keeps each file but the manifest, under its checksum."""

Reader = Callable[[str, str | None], bytes]
"""A function from a file's name, and its checksum if that is known, to its content."""


class Content(NamedTuple):
    """A bundle as the bytes that are stored."""

    files: Mapping[str, bytes]
    manifest: bytes


def score_file(objective: int) -> str:
    """The graph that computes a user's own score for the objective at this position."""
    return f"score_{objective}.onnx"


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_own_manifest(content: bytes) -> bool:
    """Whether sepnet wrote this manifest.

    Other tools write a `manifest.json` or a `model.onnx` too, and theirs must survive.
    """
    # One that was cut short still has its first key. One that was reformatted has all of them.
    return b'"format_version"' in content[:64] or b'"film_sites"' in content


class Storage(ABC):
    """A folder, or an address in an object store. Its `str` is what messages call it."""

    name: str
    """The name of the model that it holds."""
    local_path: Path
    """What a training run keeps its checkpoint beside."""

    @abstractmethod
    def holds_bundle(self) -> bool:
        """Whether it is meant as a bundle, whole or not."""

    @abstractmethod
    def children(self) -> Sequence["Storage"]:
        """The folders or addresses inside it that are not hidden."""

    @abstractmethod
    def state(self) -> object:
        """Something that changes when another bundle is put here. It is cheap to ask for."""

    @abstractmethod
    def read(self, name: str, checksum: str | None = None) -> bytes:
        """A file's content. Raises an OSError if it is missing or cannot be read."""

    @abstractmethod
    def check_destination(self) -> None:
        """Refuse a place that a bundle cannot be written to."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """A block in which this writer has its turn.

        Within it, no write overwrites another writer's: it waits for its turn, or fails.

        The holder may lock again.
        """

    @abstractmethod
    def write(self, new: Content, previous: Content | None = None) -> None:
        """Store a bundle. A reader gets the whole of the old one, or of the new one.

        `previous` is the old one, if it is to take the place of the previous version.
        """

    @abstractmethod
    def write_manifest(self, content: bytes) -> None: ...

    @abstractmethod
    def previous(self) -> Sequence[Reader]:
        """Where the previous version may be: in the first that holds another model than this."""

    @abstractmethod
    def candidate(self) -> "Storage":
        """The hidden place in which a model waits that was trained for this one, and refused."""

    @abstractmethod
    def write_candidate(self, new: Content) -> None: ...

    @abstractmethod
    def delete_candidate(self) -> None: ...

    def overtaken(self) -> BundleError:
        """The error for a write that would undo another writer's."""
        return BundleError(f"Something else replaced {self} meanwhile. Run the command again.")

    # The rest have defaults, which suit one of a folder and a store.

    def files_state(self) -> object:
        """Something that changes with any change to the bundle's files that `state` misses."""
        return None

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
