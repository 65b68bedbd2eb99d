"""A bundle in an object store, which can replace one file at a time and no more.

So every other file is stored under its checksum, where no later version overwrites it, and the
manifest comes last. A publish that is cut off leaves the old bundle whole.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from .._errors import BundleError
from .._remote import Address
from .place import BY_CHECKSUM, MANIFEST, Place, checksum_of, is_own_manifest


class Published(Place):
    """It lists its files once, so look again through a new one."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self.name = address.name
        self.local_path = Path(address.name)

    def __str__(self) -> str:
        return str(self._address)

    def holds_bundle(self) -> bool:
        return MANIFEST in self._listing

    def children(self) -> list["Published"]:
        folders = sorted(name for name, stamp in self._listing.items() if stamp is None)
        return [Published(self._address / name) for name in folders if not name.startswith(".")]

    def state(self) -> object:
        return self._listing

    def read(self, name: str, checksum: str | None = None) -> bytes:
        """A folder that was copied into the store has its files under their own names."""
        if checksum:
            with suppress(FileNotFoundError):
                return (self._address / BY_CHECKSUM / checksum).read()
        return (self._address / name).read()

    def check_destination(self) -> None:
        others = self._listing.keys() - {BY_CHECKSUM}
        if others and not (self.holds_bundle() and is_own_manifest(self.read(MANIFEST))):
            raise BundleError(f"{self} holds other files and no bundle. Name a new address.")
        self._store(b"")  # which shows that the store takes writes

    def write(self, files: Mapping[str, bytes], manifest: bytes) -> None:
        for content in files.values():
            self._store(content)
        self.write_manifest(manifest)

    def write_manifest(self, content: bytes) -> None:
        (self._address / MANIFEST).write(content)

    def _store(self, content: bytes) -> None:
        (self._address / BY_CHECKSUM / checksum_of(content)).write(content)

    @cached_property
    def _listing(self) -> dict[str, str | None]:
        return self._address.listing()
