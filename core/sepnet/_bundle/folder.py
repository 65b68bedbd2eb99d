"""A bundle in a local folder, which is replaced in one step under a lock."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from .._atomic import (
    check_replaceable,
    replace_file,
    replace_folder,
    replacing_folder,
    wait_for_folder,
)
from .._errors import BundleError, quote
from .storage import (
    BY_CHECKSUM,
    GRAPH,
    MANIFEST,
    OWN_FILE,
    Content,
    Reader,
    Storage,
    is_own_manifest,
)

_INNER_LOCK = ".sepnet.lock"
_PREVIOUS = "previous"
_CANDIDATE = "candidate"


def is_bundle_file(path: Path) -> bool:
    """Whether writing to `path` would change a bundle, directly or through a link."""
    return any(
        OWN_FILE.fullmatch(each.name.lower()) and _was_written_here(each.parent)
        for each in (path, path.resolve())
    )


class Folder(Storage):
    """A bundle's folder on a local disk."""

    def __init__(self, path: Path) -> None:
        self._path = self.local_path = path
        self.name = Path(os.path.abspath(path)).name  # noqa: PTH100  (a link keeps its own name)

    def __str__(self) -> str:
        return str(self._path)

    def holds_bundle(self) -> bool:
        return (self._path / MANIFEST).is_file() or (self._path / GRAPH).is_file()

    def children(self) -> list["Folder"]:
        """The entries that are not hidden.

        A hidden folder is a bundle still being written, or the innards of a mounted volume.
        """
        if not os.path.isdir(self._path):  # noqa: PTH112  (`is_dir` can raise)
            return []
        return [*map(Folder, sorted(self._path.glob("[!.]*")))]

    def state(self) -> object:
        try:
            stats = {file.name: file.stat() for file in self._path.iterdir() if file.is_file()}
        except OSError:
            return {}
        return {n: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in stats.items()}

    def read(self, name: str, checksum: str | None = None) -> bytes:
        """A file's content.

        A folder that was copied from a store has its files under their checksums.
        """
        path = self._path / name
        if checksum and not path.exists():
            path = self._path / BY_CHECKSUM / checksum
        return path.read_bytes()

    def require_bundle(self) -> None:
        try:
            is_meant = self.holds_bundle()
        except OSError as fault:
            raise BundleError(f"Cannot read {self}: {fault.strerror}.") from None
        if not is_meant:
            found = f"holds no {MANIFEST}" if self._path.is_dir() else "is not a folder"
            raise BundleError(f"{self} {found}. Name a folder that `sepnet train --out` wrote.")

    def stamp(self) -> object:
        try:
            wait_for_folder(self._path)
            status = (self._path / MANIFEST).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def check_destination(self) -> None:
        with self._writing():
            if self._path.exists():
                self._check_occupant()
            check_replaceable(self._path)

    def check_editable(self) -> None:
        wait_for_folder(self._path)
        self.require_bundle()  # first, so that a mistyped path gets no lock file
        self._check_not_read_only()

    def check_swappable(self) -> None:
        self._check_not_pinned("Mount the folder above it, or run the command from outside it.")
        self.check_destination()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make writers take turns. A process that dies releases the lock.

        The lock file stays, and may be deleted while nothing writes.
        """
        # The file outlives its maker, and must not shut out the next user who may write the bundle.
        with self._writing(), FileLock(self._lock_file(), mode=0o666, is_singleton=True):
            yield

    def write(self, new: Content, previous: Content | None = None) -> None:
        """Swap in a new folder. Files that a user keeps in the bundle's folder stay."""
        kept = self._beside(_PREVIOUS)
        is_first = not self.holds_bundle()
        with ExitStack() as afterwards:
            if previous:
                afterwards.enter_context(
                    replacing_folder(kept, _by_name(previous), _no_file, like=self._path)
                )
            replace_folder(self._path, _by_name(new), _is_users_file, like=self._path)
        if is_first:  # whatever is there belonged to a deleted model of the same name
            shutil.rmtree(kept, ignore_errors=True)

    def write_manifest(self, content: bytes) -> None:
        with replace_file(self._path / MANIFEST) as stream:
            stream.write(content)

    def previous(self) -> list[Reader]:
        kept = Folder(self._beside(_PREVIOUS))
        return [kept.read] if kept.holds_bundle() else []

    def candidate(self) -> "Folder":
        return Folder(self._beside(_CANDIDATE))

    def write_candidate(self, new: Content) -> None:
        replace_folder(self._beside(_CANDIDATE), _by_name(new), _no_file, like=self._path)

    def delete_candidate(self) -> None:
        shutil.rmtree(self._beside(_CANDIDATE), ignore_errors=True)

    def _beside(self, purpose: str) -> Path:
        """A path that no server loads, and that no copy of the bundle's folder takes along."""
        folder = self._path.resolve()
        return folder.parent / f".{folder.name}.{purpose}"

    def _check_occupant(self) -> None:
        if not self._path.is_dir():
            raise BundleError(f"{self} is a file. Name a folder for the bundle.")
        if any(self._path.iterdir()) and not _was_written_here(self._path):
            raise BundleError(
                f"{self} holds other files and no bundle. Name a new or empty folder."
            )
        self._check_not_pinned(
            f"Name a folder inside it, such as {quote(str(self._path / 'model'))}."
        )
        self._check_not_read_only()

    def _check_not_pinned(self, advice: str) -> None:
        if self._path.is_mount() or Path.cwd().is_relative_to(self._path.resolve()):
            raise BundleError(
                f"{self} is a mount point or holds the working directory, so it cannot be replaced "
                f"in one step. {advice}"
            )

    def _check_not_read_only(self) -> None:
        if not os.access(self._path, os.W_OK):
            raise BundleError(f"Cannot write {self}: it is read-only.")

    def _lock_file(self) -> Path:
        """The lock's path: beside the folder, or inside one that cannot be replaced."""
        folder = self._path.resolve()
        beside = self._beside("lock")
        is_fixed = folder.is_mount() or (folder.exists() and not os.access(folder.parent, os.W_OK))
        can_share = os.access(beside, os.W_OK)
        return folder / _INNER_LOCK if is_fixed and not can_share else beside

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as fault:
            raise BundleError(
                f"Cannot write {self}: {fault.strerror or fault}. What was there is unchanged."
            ) from None


def _by_name(content: Content) -> dict[str, bytes]:
    return {**content.files, MANIFEST: content.manifest}


def _no_file(_: str) -> bool:
    return False


def _is_users_file(name: str) -> bool:
    return not OWN_FILE.fullmatch(name) and name != _INNER_LOCK


def _was_written_here(folder: Path) -> bool:
    manifest = folder / MANIFEST
    return manifest.is_file() and is_own_manifest(manifest.read_bytes())
