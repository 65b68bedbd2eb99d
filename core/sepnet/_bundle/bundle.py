"""Reading a bundle with every file verified, and writing one all at once or not at all."""

from collections.abc import Callable, Iterator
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
from .place import ENCODER_FILE, HOLDOUT, MANIFEST, OWN_FILE, Place, checksum_of
from .published import Published

Where = str | PathLike[str] | Place
"""A folder, or an address such as s3://bucket/model."""
Reader = Callable[[str, str | None], bytes]
"""From a file's name, and its checksum if that is known, to its content."""


@dataclass(frozen=True)
class Bundle:
    version: str
    manifest: Manifest
    files: dict[str, bytes]
    manifest_json: bytes
    """As it was stored. Written afresh, an older manifest would give another version."""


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
    own = {n.removeprefix(ENCODER_FILE): files[n] for n in files if n.startswith(ENCODER_FILE)}
    encoder = manifest.encoder.model_copy(update={"files": own})
    return Bundle(header.version, manifest.model_copy(update={"encoder": encoder}), files, stored)


def write_bundle(where: Where, manifest: Manifest, files: dict[str, bytes]) -> None:
    files = files | {ENCODER_FILE + name: each for name, each in manifest.encoder.files.items()}
    with replacing_bundle(where) as place:
        place.write(files, _vouching_for(files, manifest))


def copy_bundle(bundle: Bundle, where: Where) -> None:
    """Write a bundle that was read, byte for byte."""
    with replacing_bundle(where) as place:
        place.write(bundle.files, bundle.manifest_json)


def publish_bundle(
    where: Where, manifest: Manifest, graphs: dict[str, bytes], holdout: LabelledRows | None
) -> None:
    """Write a newly trained model. It keeps the policies of the bundle that it replaces."""
    files = graphs | ({HOLDOUT: dump_holdout(holdout, manifest.task)} if holdout else {})
    with replacing_bundle(where) as place:
        with suppress(BundleError):  # there is none, or its manifest cannot be read
            _, old = parse_manifest(_read(place.read, MANIFEST))
            manifest = manifest.model_copy(update={"policies": old.policies})
        write_bundle(place, manifest, files)


@contextmanager
def replacing_bundle(where: Where) -> Iterator[Place]:
    """Keep other writers out, from reading what is there until `write_bundle`."""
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
    _check_unchanged(where, bundle)
    new = amended(bundle, bundle.files, **changes)
    place_of(where).write_manifest(new.manifest_json)
    return new.version


def swap_bundle(where: Where, old: Bundle, new: Bundle) -> None:
    """Put `new` in the place of the bundle that `editing_bundle` gave."""
    _check_unchanged(where, old)
    copy_bundle(new, where)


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


def _check_unchanged(where: Where, bundle: Bundle) -> None:
    place = place_of(where)
    if read_bundle(place).version != bundle.version:  # a store, a copy and a link take no lock
        raise BundleError(f"Something else replaced {place} meanwhile. Run the command again.")


def _vouching_for(files: dict[str, bytes], manifest: Manifest) -> bytes:
    return dump_manifest(manifest, {name: checksum_of(content) for name, content in files.items()})


def _read(read: Reader, name: str, checksum: str | None = None) -> bytes:
    try:
        return read(name, checksum)
    except FileNotFoundError:
        raise BundleError("is missing") from None
    except OSError as fault:
        raise BundleError(f"cannot be read ({fault.strerror})") from None
