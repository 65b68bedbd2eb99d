"""Files in an object store, through fsspec. Credentials come from each library's usual places."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

from ._errors import InputError, StoreError, require_extra

# A `Path` keeps only one of the two slashes.
_ADDRESS = re.compile(
    r"(s3[an]?|gc?s|az|abfss?|wasbs?|hdfs|https?):/+(.*)", re.IGNORECASE | re.DOTALL
)
_EXTRAS = {"s3": ("s3", "s3fs"), "gs": ("gcs", "gcsfs")}
# boto's defaults would take minutes to give up on a store that is down.
_OPTIONS: dict[str, dict[str, Any]] = {
    "s3": {"config_kwargs": {"retries": {"total_max_attempts": 2}}},
    "gs": {},
}


class Address(NamedTuple):
    scheme: str
    key: str
    """From the bucket's name on."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.key}"

    def __truediv__(self, name: str) -> "Address":
        return Address(self.scheme, f"{self.key}/{name}")

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    def read(self) -> bytes:
        """Raises FileNotFoundError if the store says that there is no such file."""
        with self._store("read") as store:
            content: bytes = store.cat_file(self.key)
        return content

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """A copy on disk, for a file that may be large and is read more than once."""
        with TemporaryDirectory() as folder:
            copy = Path(folder, "copy")
            with self._store("read") as store:
                store.get_file(self.key, str(copy))
            with copy.open("rb") as stream:
                yield stream

    def write(self, content: bytes) -> None:
        """A reader gets the whole of it, or what was there before."""
        with self._writing() as store:
            store.pipe_file(self.key, content)

    @contextmanager
    def replaced(self) -> Iterator[BinaryIO]:
        """A stream whose content is stored when the block ends without an error."""
        with TemporaryDirectory() as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as stream:
                yield stream
            with self._writing() as store:
                store.put_file(str(draft), self.key)

    def listing(self) -> dict[str, str | None]:
        """By name: something that changes whenever a file does, or None for a folder."""
        try:
            with self._store("list") as store:
                entries = store.ls(self.key, detail=True)
        except FileNotFoundError:
            return {}
        names = ((each["name"].rstrip("/").removeprefix(self.key)[1:], each) for each in entries)
        return {name: _stamp(each) for name, each in names if name}

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        try:
            with self._store("write") as store:
                yield store
        except FileNotFoundError:
            bucket = self._replace(key=self.key.partition("/")[0])
            raise StoreError(f"Cannot write to {bucket}: there is no such bucket.") from None

    @contextmanager
    def _store(self, verb: str) -> Iterator[Any]:
        """A library's own message is left out, since it may quote a key or a signed address."""
        extra, library = _EXTRAS[self.scheme]
        require_extra(f"An address in {self.scheme}://", extra, [library])
        import fsspec

        try:
            yield fsspec.filesystem(self.scheme, use_listings_cache=False, **_OPTIONS[self.scheme])
        except FileNotFoundError:
            raise
        except PermissionError:
            raise StoreError(f"Cannot {verb} {self}: access is denied.") from None
        except Exception as fault:  # the stores' libraries share no narrower base
            kind = type(fault.__cause__ or fault).__name__
            advice = "Check that the store is up, and the credentials."
            raise StoreError(f"Cannot {verb} {self} ({kind}). {advice}") from None


def address_of(path: str | PathLike[str]) -> Address | None:
    """None for a local path."""
    found = _ADDRESS.fullmatch(PurePath(path).as_posix())
    if not found:
        return None
    if found[1].lower() not in _EXTRAS:
        raise InputError(f"sepnet reads addresses in s3:// and gs://, and none in {found[1]}://.")
    if re.search(r"^[^/]*[:@]|\?", found[2]):
        raise InputError(
            "An address holds only a bucket and a path. Give credentials in the environment."
        )
    return Address(found[1].lower(), found[2])


def _stamp(entry: dict[str, Any]) -> str | None:
    return None if entry["type"] == "directory" else str(entry.get("ETag") or entry.get("etag"))
