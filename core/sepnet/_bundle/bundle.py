"""Reading a bundle with every file verified, and writing one all at once or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from .._errors import BundleError, WrongTypeError
from .._remote import address_of
from .folder import Folder
from .holdout import Holdout, dump_holdout
from .manifest import Manifest, dump_manifest, parse_manifest
from .migrate import migrated
from .object_storage import ObjectStorage
from .storage import (
    ENCODER_FILE,
    HOLDOUT,
    MANIFEST,
    OWN_FILE,
    Content,
    Reader,
    Storage,
    checksum_of,
)

Where = str | PathLike[str] | Storage
"""A folder, or an address such as s3://bucket/model."""

# Two bundles that differ only in these fields of the manifest hold one model.
_NOT_THE_MODEL = {"format_version", "training", "policies", "default_policy", "default_ray"}


@dataclass(frozen=True)
class Bundle:
    """A whole bundle in memory, verified and migrated."""

    version: str
    manifest: Manifest
    files: dict[str, bytes]
    manifest_json: bytes
    """The manifest as it was stored. Written afresh, an older one would get another version."""

    @property
    def content(self) -> Content:
        return Content(self.files, self.manifest_json)


def storage_of(where: Where) -> Storage:
    if isinstance(where, Storage):
        return where
    if not isinstance(where, str | PathLike):
        raise WrongTypeError.of("The bundle's place", where, "the path of a folder, or an address")
    address = address_of(where)
    return ObjectStorage(address) if address else Folder(Path(where))


def read_bundle(where: Where) -> Bundle:
    """Read all of a bundle into memory, so that what was verified is what is used.

    A read that a writer overtakes starts again. It takes no lock, so read-only bundles load.
    """
    storage = storage_of(where)
    while True:
        before = storage.stamp()
        try:
            storage.require_bundle()
            return verified(storage.read, str(storage))
        except BundleError:
            if storage.stamp() == before:
                raise


def verified(read: Reader, called: str) -> Bundle:
    name = MANIFEST
    try:
        stored = _read(read, name)
        header, manifest = parse_manifest(stored)
        files = {}
        for name, checksum in header.files.items():
            if not (OWN_FILE.fullmatch(name) and checksum.isalnum()):
                raise BundleError("is listed in the manifest, but is no part of a bundle")
            files[name] = _read(read, name, checksum)
            if checksum_of(files[name]) != checksum:
                raise BundleError("does not match its checksum, so it is truncated or corrupt")
    except BundleError as fault:
        raise BundleError(f"Cannot load {called}: {name} {fault}.", code=fault.code) from None
    manifest = migrated(manifest, header.format_version)
    own = {n.removeprefix(ENCODER_FILE): files[n] for n in files if n.startswith(ENCODER_FILE)}
    encoder = manifest.encoder.model_copy(update={"files": own})
    return Bundle(header.version, manifest.model_copy(update={"encoder": encoder}), files, stored)


def stored_manifest(storage: Storage) -> Manifest | None:
    """The manifest of a bundle whose other files may be broken. None if it is missing or damaged.

    One that is too new to read is an error, since what it holds is unknown but not lost.
    """
    try:
        header, manifest = parse_manifest(_read(storage.read, MANIFEST))
    except BundleError as fault:
        if fault.code == "newer_bundle":
            raise BundleError(f"The {MANIFEST} of {storage} {fault}.", code=fault.code) from None
        return None
    return migrated(manifest, header.format_version)


def previous_bundle(storage: Storage) -> Bundle:
    """The bundle that was here before the last write of another model."""
    current = _intact(storage)
    refusal = BundleError(
        f"{storage} has no previous version. `sepnet train` and `sepnet recalibrate` keep the one "
        "that they replace.",
        code="no_previous_version",
    )
    for read in storage.previous():
        try:
            earlier = verified(read, f"the previous version of {storage}")
        except BundleError as fault:
            refusal = fault
            continue
        if not (current and _is_same_model(earlier, current)):
            return earlier
    raise refusal


def new_bundle(
    manifest: Manifest, files: dict[str, bytes], holdout: Holdout | None = None
) -> Bundle:
    """A bundle in memory, as it will be when it has been stored and read again."""
    files = files | ({HOLDOUT: dump_holdout(holdout, manifest.task)} if holdout else {})
    files |= {ENCODER_FILE + name: each for name, each in manifest.encoder.files.items()}
    stored = files | {MANIFEST: manifest_with_checksums(files, manifest)}
    return verified(lambda name, _: stored[name], "the new bundle")


def copy_bundle(bundle: Bundle, where: Where) -> None:
    """Write a bundle byte for byte. Another model that was there becomes the previous version."""
    with replacing_bundle(where) as storage:
        _write(storage, _intact(storage), bundle)


@contextmanager
def replacing_bundle(where: Where) -> Iterator[Storage]:
    """Keep other writers out, from reading what is there until `copy_bundle`."""
    storage = storage_of(where)
    with storage.locked():
        storage.check_destination()
        yield storage


@contextmanager
def editing_bundle(where: Where) -> Iterator[Bundle]:
    """The bundle, with other writers kept out until it has been changed."""
    storage = storage_of(where)
    storage.check_editable()
    with storage.locked():
        yield read_bundle(storage)


def rewrite_manifest(where: Where, bundle: Bundle, **changes: object) -> str:
    """Change the manifest of the bundle that `editing_bundle` gave, and return its new version."""
    new = amended(bundle, bundle.files, **changes)
    with _unchanged(where, bundle) as storage:
        storage.write_manifest(new.manifest_json)
    return new.version


def swap_bundle(where: Where, old: Bundle, new: Bundle) -> None:
    """Put `new` in the place of the bundle that `editing_bundle` gave."""
    with _unchanged(where, old) as storage:
        storage.check_destination()
        _write(storage, old, new)


def rewrite_versions(where: Where, change: Callable[[Bundle], Bundle]) -> list[str]:
    """Change a bundle, its previous version and its candidate, and keep no copy of what they were.

    Returns which of them changed, in words.
    """
    storage = storage_of(where)
    with editing_bundle(storage) as current:
        old = {"the model": current}
        with suppress(BundleError):
            old["its previous version"] = previous_bundle(storage)
        if storage.candidate().holds_bundle():
            old["its candidate"] = read_bundle(storage.candidate())
        new = {name: change(each) for name, each in old.items()}
        changed = [name for name in old if new[name] is not old[name]]
        if changed:
            storage.check_swappable()
            previous = new.get("its previous version")
            storage.write(new["the model"].content, previous.content if previous else None)
        if "its candidate" in changed:
            storage.write_candidate(new["its candidate"].content)
    return changed


def amended(bundle: Bundle, files: dict[str, bytes], **changes: object) -> Bundle:
    """The bundle in memory, with these files and these changes to its manifest."""
    manifest = bundle.manifest.model_copy(update=changes)
    content = manifest_with_checksums(files, manifest)
    header, _ = parse_manifest(content)
    return Bundle(header.version, manifest, files, content)


def with_holdout(bundle: Bundle, holdout: Holdout, **changes: object) -> Bundle:
    """The bundle with other held-out rows. One that holds none takes only the `changes`."""
    files = {**bundle.files}
    if HOLDOUT in files:
        files[HOLDOUT] = dump_holdout(holdout, bundle.manifest.task)
    return amended(bundle, files, **changes)


@contextmanager
def _unchanged(where: Where, bundle: Bundle) -> Iterator[Storage]:
    """The storage, locked, if it still holds the bundle. Stores, copies and links take no lock."""
    storage = storage_of(where)
    with storage.locked():
        if read_bundle(storage).version != bundle.version:
            raise storage.overtaken()
        yield storage


def _write(storage: Storage, old: Bundle | None, new: Bundle) -> None:
    """Write `new`, and keep `old` as the previous version if it is another model."""
    storage.write(new.content, old.content if old and not _is_same_model(old, new) else None)


def _intact(storage: Storage) -> Bundle | None:
    with suppress(BundleError):
        return verified(storage.read, str(storage))
    return None


def _is_same_model(first: Bundle, second: Bundle) -> bool:
    one, other = (b.manifest.model_dump_json(exclude=_NOT_THE_MODEL) for b in (first, second))
    return first.files == second.files and one == other


def manifest_with_checksums(files: dict[str, bytes], manifest: Manifest) -> bytes:
    return dump_manifest(manifest, {name: checksum_of(content) for name, content in files.items()})


def _read(read: Reader, name: str, checksum: str | None = None) -> bytes:
    try:
        return read(name, checksum)
    except FileNotFoundError:
        raise BundleError("is missing") from None
    except OSError as fault:
        raise BundleError(f"cannot be read ({fault.strerror})") from None
