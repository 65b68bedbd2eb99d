"""A bundle in an object store, which can replace one file at a time and no more.

So every other file is stored under its checksum, where no later version overwrites it, and the
manifest comes last. A publish that is cut off leaves the old bundle whole.

The folder `sha256/` holds the files of the current and the previous version, and a write deletes
any other there. A bundle's folder that other tools copied in loads too, once it is whole.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from .._errors import BundleError, DeniedError, SepnetWarning, StoreError
from .._remote import Address
from .manifest import parse_manifest
from .storage import (
    BY_CHECKSUM,
    MANIFEST,
    OWN_FILE,
    Content,
    Reader,
    Storage,
    checksum_of,
    is_own_manifest,
)

_PREVIOUS = "previous.json"
"""The previous version's manifest."""
_OUTGOING = "outgoing.json"
"""The manifest that a write is replacing. It stays behind only if that write is cut off."""
_CANDIDATE = ".candidate"


class ObjectStorage(Storage):
    """A bundle at an address. Reading it needs no permission to list."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self.name = address.name
        self.local_path = Path(address.name)
        self._is_locked = False
        self._locked_revision: str | None = None

    def __str__(self) -> str:
        return str(self._address)

    def holds_bundle(self) -> bool:
        return self.state() is not None

    def children(self) -> list["ObjectStorage"]:
        folders = sorted(self._address.listing().folders - {BY_CHECKSUM})
        return [ObjectStorage(self._address / name) for name in folders if not name.startswith(".")]

    def state(self) -> str | None:
        return (self._address / MANIFEST).revision()

    def files_state(self) -> object:
        """The revision of each file that the manifest lists, if it is there and may be read."""
        try:
            header, _ = parse_manifest(self.read(MANIFEST))
        except (FileNotFoundError, DeniedError, BundleError):
            return None
        copies = (each for file in header.files.items() for each in self._copies(*file))
        return [*map(_readable_revision, copies)]

    def read(self, name: str, checksum: str | None = None) -> bytes:
        """A file's content.

        A store may deny a missing file to a caller who may not list, so each copy is tried.
        """
        faults: list[FileNotFoundError | DeniedError] = []
        for copy in self._copies(name, checksum):
            try:
                return copy.read()
            except (FileNotFoundError, DeniedError) as fault:
                faults.append(fault)
        raise next((each for each in faults if isinstance(each, DeniedError)), faults[0])

    def check_destination(self) -> None:
        files, folders = self._address.listing()
        others = (files | folders) - {BY_CHECKSUM, _PREVIOUS, _OUTGOING, _CANDIDATE}
        if others and not (MANIFEST in files and is_own_manifest(self.read(MANIFEST))):
            raise BundleError(f"{self} holds other files and no bundle. Name a new address.")
        self._store(b"")  # which shows that the store takes writes

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Note the manifest's revision, for the writes within the block.

        A store has no lock, but takes a manifest only in the place of the one there now.
        """
        if self._is_locked:
            yield
            return
        self._locked_revision = self.state()
        self._is_locked = True
        try:
            yield
        finally:
            self._is_locked = False

    def write(self, new: Content, previous: Content | None = None) -> None:
        with self.locked():
            for content in new.files.values():
                self._store(content)
            if previous:
                self._replace(previous, new)
            else:
                self.write_manifest(new.manifest)

    def write_manifest(self, content: bytes) -> None:
        with self.locked():
            if not (self._address / MANIFEST).write_over(self._locked_revision, content):
                raise self.overtaken()

    def previous(self) -> list[Reader]:
        manifests = (self._address / _OUTGOING, self._address / _PREVIOUS)
        return [partial(self._read_under, each) for each in manifests if each.revision()]

    def candidate(self) -> "ObjectStorage":
        """The candidate's address.

        It is inside the model's address, since a writer may be allowed no other.
        """
        return ObjectStorage(self._address / _CANDIDATE)

    def write_candidate(self, new: Content) -> None:
        self.delete_candidate()
        self.candidate().write(new)

    def delete_candidate(self) -> None:
        candidate = self._address / _CANDIDATE
        with self._tidying():
            for folder in (candidate, candidate / BY_CHECKSUM):
                for name in folder.listing().files:
                    (folder / name).delete()

    def _replace(self, old: Content, new: Content) -> None:
        """Commit `new`, whose files are stored. `old` becomes the only other version."""
        # Files are listed before the commit, so none of them is of a write that can still succeed.
        by_checksum = self._address / BY_CHECKSUM
        stored = by_checksum.listing().files
        copied_in = filter(OWN_FILE.fullmatch, self._address.listing().files - {MANIFEST})
        needed = {checksum_of(each): each for each in (*old.files.values(), *new.files.values())}
        for checksum in needed.keys() - stored:
            self._store(needed[checksum])
        (self._address / _OUTGOING).write(old.manifest)
        self.write_manifest(new.manifest)
        with self._tidying():
            (self._address / _PREVIOUS).write(old.manifest)
            for name in (_OUTGOING, *copied_in):
                (self._address / name).delete()
            for checksum in stored - needed.keys():
                (by_checksum / checksum).delete()

    @contextmanager
    def _tidying(self) -> Iterator[None]:
        """A block of steps that the write does not depend on, whose failure is only a warning."""
        try:
            yield
        except StoreError as fault:
            message = f"{self} still holds files of older versions. {fault}"
            warnings.warn(message, SepnetWarning, stacklevel=1)

    def _read_under(self, manifest: Address, name: str, checksum: str | None) -> bytes:
        return manifest.read() if name == MANIFEST else self.read(name, checksum)

    def _copies(self, name: str, checksum: str | None) -> list[Address]:
        """Where a file may be. A folder that was copied in has its files under their own names."""
        named = self._address / name
        return [self._address / BY_CHECKSUM / checksum, named] if checksum else [named]

    def _store(self, content: bytes) -> None:
        (self._address / BY_CHECKSUM / checksum_of(content)).write(content)


def _readable_revision(file: Address) -> str | None:
    with suppress(FileNotFoundError, DeniedError):
        file.check_readable()
        return file.revision()
    return None
