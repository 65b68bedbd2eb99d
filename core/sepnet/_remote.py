"""Files in an object store, through fsspec. Credentials come from each library's usual places."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

from ._errors import DeniedError, InputError, StoreError, require_extra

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
# The libraries retry a silent store for minutes, so each call has a deadline, retries included.
_ANSWER_SECONDS = 10
_MIN_BYTES_PER_SECOND = 100_000
# Another write came first, is under way, or deleted the file.
_S3_CONFLICTS = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}


class Listing(NamedTuple):
    """The names of what is directly inside an address."""

    files: set[str]
    folders: set[str]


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
            content: bytes = store.cat_file(self.key, timeout=_deadline(self._size(store)))
        return content

    def check_readable(self) -> None:
        """Raise what `read` would, at the cost of one byte."""
        with self._store("read") as store:
            if self._size(store):
                store.cat_file(self.key, start=0, end=1, timeout=_ANSWER_SECONDS)

    def revision(self) -> str | None:
        """What the store calls the file's present content, or None if there is no such file."""
        with suppress(FileNotFoundError), self._store("read") as store:
            return str(self._info(store)["ETag" if self.scheme == "s3" else "generation"])
        return None

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """A copy on disk, for a file that may be large and is read more than once."""
        with TemporaryDirectory() as folder:
            copy = Path(folder, "copy")
            with self._store("read") as store:
                store.get_file(self.key, str(copy), timeout=_deadline(self._size(store)))
            with copy.open("rb") as stream:
                yield stream

    def write(self, content: bytes) -> None:
        """A reader gets the whole of it, or what was there before."""
        with self._writing() as store:
            store.pipe_file(self.key, content, timeout=_deadline(len(content)))

    def write_over(self, revision: str | None, content: bytes) -> bool:
        """Write only if the file is still at this revision, or for None is still absent."""
        condition: dict[str, object] = {"mode": "create"}
        if revision is not None:
            is_s3 = self.scheme == "s3"
            condition = {"IfMatch": revision} if is_s3 else {"if_generation_match": int(revision)}
        with self._writing() as store:
            try:
                store.pipe_file(self.key, content, timeout=_deadline(len(content)), **condition)
            except OSError as fault:
                if not _is_conflict(fault):
                    raise
            else:
                return True
        # A write whose answer was lost is sent again, and then conflicts with itself.
        return self.revision() is not None and self.read() == content

    def delete(self) -> None:
        with suppress(FileNotFoundError), self._store("delete") as store:
            store.rm_file(self.key, timeout=_ANSWER_SECONDS)

    @contextmanager
    def replaced(self) -> Iterator[BinaryIO]:
        """A stream whose content is stored when the block ends without an error."""
        with TemporaryDirectory() as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as stream:
                yield stream
            with self._writing() as store:
                store.put_file(str(draft), self.key, timeout=_deadline(draft.stat().st_size))

    def listing(self) -> Listing:
        found = Listing(set(), set())
        with suppress(FileNotFoundError), self._store("list") as store:
            for entry in store.ls(self.key, detail=True, timeout=_ANSWER_SECONDS):
                if name := entry["name"].rstrip("/").removeprefix(self.key)[1:]:
                    (found.folders if entry["type"] == "directory" else found.files).add(name)
        return found

    def _info(self, store: Any) -> dict[str, Any]:
        info: dict[str, Any] = store.info(self.key, timeout=_ANSWER_SECONDS)
        if info["type"] != "file":
            raise FileNotFoundError(self.key)
        return info

    def _size(self, store: Any) -> int:
        return int(self._info(store)["size"])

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

        library_log = logging.getLogger(library)  # gcsfs logs each error, in the store's words
        library_log.setLevel(library_log.level or logging.CRITICAL)
        try:
            yield fsspec.filesystem(self.scheme, use_listings_cache=False, **_OPTIONS[self.scheme])
        except FileNotFoundError:
            raise
        except fsspec.FSTimeoutError:
            raise StoreError(f"Cannot {verb} {self}: the store did not answer in time.") from None
        except Exception as fault:  # the stores' libraries share no narrower base
            if _is_denial(fault):
                raise DeniedError(f"Cannot {verb} {self}: access is denied.") from None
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


def _deadline(size: int) -> float:
    """The seconds that a transfer of this many bytes may take."""
    return _ANSWER_SECONDS + size / _MIN_BYTES_PER_SECOND


def _is_denial(fault: Exception) -> bool:
    """s3fs raises a PermissionError, and gcsfs a plain OSError that it too tells by its text."""
    is_forbidden = isinstance(fault, OSError) and str(fault).startswith("Forbidden")
    return is_forbidden or isinstance(fault, PermissionError)


def _is_conflict(fault: OSError) -> bool:
    """Whether a write's condition failed. Each library raises its own error from the store's."""
    cause = fault.__cause__
    s3_code = getattr(cause, "response", {}).get("Error", {}).get("Code")
    is_gcs_conflict = isinstance(fault, FileExistsError) or isinstance(cause, FileExistsError)
    return is_gcs_conflict or s3_code in _S3_CONFLICTS
