"""Reading a bundle with every file verified, and writing one all at once or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from .._errors import BundleError, WrongTypeError
from .._remote import address_of
from .._task import LabelledRows
from .folder import Folder
from .holdout import dump_holdout
from .manifest import Manifest, dump_manifest, parse_manifest
from .migrate import migrated
from .place import ENCODER_FILE, HOLDOUT, MANIFEST, OWN_FILE, Content, Place, Reader, checksum_of
from .published import Published

Where = str | PathLike[str] | Place
"""A folder, or an address such as s3://bucket/model."""

# Two bundles that differ only in these fields of the manifest hold one model.
_NOT_THE_MODEL = {"format_version", "training", "policies", "default_policy", "default_ray"}


@dataclass(frozen=True)
class Bundle:
    version: str
    manifest: Manifest
    files: dict[str, bytes]
    manifest_json: bytes
    """As it was stored. Written afresh, an older manifest would give another version."""

    @property
    def content(self) -> Content:
        return Content(self.files, self.manifest_json)


def place_of(where: Where) -> Place:
    if isinstance(where, Place):
        return where
    if not isinstance(where, str | PathLike):
        raise WrongTypeError.of("The bundle's place", where, "the path of a folder, or an address")
    address = address_of(where)
    return Published(address) if address else Folder(Path(where))


def read_bundle(where: Where) -> Bundle:
    """Read all of a bundle into memory, so that what was verified is what is used.

    A read that a writer overtakes starts again. It takes no lock, so read-only bundles load.
    """
    place = place_of(where)
    while True:
        before = place.stamp()
        try:
            place.require_bundle()
            return verified(place.read, str(place))
        except BundleError:
            if place.stamp() == before:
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


def stored_manifest(place: Place) -> Manifest | None:
    """The manifest of a bundle whose other files may be broken. None if it is missing or damaged.

    One that is too new to read is an error, since what it holds is unknown but not lost.
    """
    try:
        header, manifest = parse_manifest(_read(place.read, MANIFEST))
    except BundleError as fault:
        if fault.code == "newer_bundle":
            raise BundleError(f"The {MANIFEST} of {place} {fault}.", code=fault.code) from None
        return None
    return migrated(manifest, header.format_version)


def previous_bundle(place: Place) -> Bundle:
    """The bundle that was here before the last write of another model."""
    current = _intact(place)
    refusal = BundleError(
        f"{place} has no previous version. `sepnet train` and `sepnet recalibrate` keep the one "
        "that they replace.",
        code="no_previous_version",
    )
    for read in place.previous():
        try:
            earlier = verified(read, f"the previous version of {place}")
        except BundleError as fault:
            refusal = fault
            continue
        if not (current and _is_same_model(earlier, current)):
            return earlier
    raise refusal


def new_bundle(
    manifest: Manifest, files: dict[str, bytes], holdout: LabelledRows | None = None
) -> Bundle:
    """A bundle in memory, as it will be when it has been stored and read again."""
    files = files | ({HOLDOUT: dump_holdout(holdout, manifest.task)} if holdout else {})
    files |= {ENCODER_FILE + name: each for name, each in manifest.encoder.files.items()}
    stored = files | {MANIFEST: _vouching_for(files, manifest)}
    return verified(lambda name, _: stored[name], "the new bundle")


def copy_bundle(bundle: Bundle, where: Where) -> None:
    """Write a bundle byte for byte. Another model that was there becomes the previous version."""
    with replacing_bundle(where) as place:
        _write(place, _intact(place), bundle)


@contextmanager
def replacing_bundle(where: Where) -> Iterator[Place]:
    """Keep other writers out, from reading what is there until `copy_bundle`."""
    place = place_of(where)
    with place.locked():
        place.check_destination()
        yield place


@contextmanager
def editing_bundle(where: Where) -> Iterator[Bundle]:
    """The bundle, with other writers kept out until it has been changed."""
    place = place_of(where)
    place.check_editable()
    with place.locked():
        yield read_bundle(place)


def rewrite_manifest(where: Where, bundle: Bundle, **changes: object) -> str:
    """Change the manifest of the bundle that `editing_bundle` gave, and return its new version."""
    new = amended(bundle, bundle.files, **changes)
    with _unchanged(where, bundle) as place:
        place.write_manifest(new.manifest_json)
    return new.version


def swap_bundle(where: Where, old: Bundle, new: Bundle) -> None:
    """Put `new` in the place of the bundle that `editing_bundle` gave."""
    with _unchanged(where, old) as place:
        place.check_destination()
        _write(place, old, new)


def amended(bundle: Bundle, files: dict[str, bytes], **changes: object) -> Bundle:
    """With these files, and these changes to its manifest, in memory."""
    manifest = bundle.manifest.model_copy(update=changes)
    content = _vouching_for(files, manifest)
    header, _ = parse_manifest(content)
    return Bundle(header.version, manifest, files, content)


def with_holdout(bundle: Bundle, rows: LabelledRows, **changes: object) -> Bundle:
    """With other held-out rows. One that was trained to hold no rows takes only the `changes`."""
    files = {**bundle.files}
    if HOLDOUT in files:
        files[HOLDOUT] = dump_holdout(rows, bundle.manifest.task)
    return amended(bundle, files, **changes)


@contextmanager
def _unchanged(where: Where, bundle: Bundle) -> Iterator[Place]:
    """The place, locked, if it still holds the bundle. A store, a copy and a link take no lock."""
    place = place_of(where)
    with place.locked():
        if read_bundle(place).version != bundle.version:
            raise place.overtaken()
        yield place


def _write(place: Place, old: Bundle | None, new: Bundle) -> None:
    """The previous version stays unless an intact bundle of another model gives way to `new`."""
    place.write(new.content, old.content if old and not _is_same_model(old, new) else None)


def _intact(place: Place) -> Bundle | None:
    with suppress(BundleError):
        return verified(place.read, str(place))
    return None


def _is_same_model(first: Bundle, second: Bundle) -> bool:
    one, other = (b.manifest.model_dump_json(exclude=_NOT_THE_MODEL) for b in (first, second))
    return first.files == second.files and one == other


def _vouching_for(files: dict[str, bytes], manifest: Manifest) -> bytes:
    return dump_manifest(manifest, {name: checksum_of(content) for name, content in files.items()})


def _read(read: Reader, name: str, checksum: str | None = None) -> bytes:
    try:
        return read(name, checksum)
    except FileNotFoundError:
        raise BundleError("is missing") from None
    except OSError as fault:
        raise BundleError(f"cannot be read ({fault.strerror})") from None
