"""Reading a bundle with every file verified, and writing one all at once or not at all."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from .._atomic import check_replaceable, replace_file, replace_folder, wait_for_folder
from .._errors import BundleError, quote
from .._task import LabelledRows
from .holdout import dump_holdout
from .manifest import Manifest, dump_manifest, parse_manifest

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
HOLDOUT = "holdout.npz"
_ENCODER_FILE = "sepnet.encoder."  # starts the name of each of an encoder's files
_OWN_FILE = re.compile(
    r"manifest\.json|model\.onnx|holdout\.npz|score_\d+\.onnx|sepnet\.encoder\.[\w.]+"
)
_INNER_LOCK = ".sepnet.lock"


def score_file(objective: int) -> str:
    """The graph that computes a user's own score for the objective at this position."""
    return f"score_{objective}.onnx"


@dataclass(frozen=True)
class Bundle:
    version: str
    manifest: Manifest
    files: dict[str, bytes]
    manifest_json: bytes
    """As it was stored. Written afresh, an older manifest would give another version."""


def is_bundle(folder: Path) -> bool:
    """Whether the folder is meant as a bundle, whole or not."""
    return (folder / MANIFEST).is_file() or (folder / GRAPH).is_file()


def is_bundle_file(path: Path) -> bool:
    """Whether writing to `path` would change a bundle, directly or through a link."""
    return any(
        _OWN_FILE.fullmatch(each.name.lower()) and _was_written_here(each.parent)
        for each in (path, path.resolve())
    )


def read_bundle(folder: Path) -> Bundle:
    """Read all of a bundle into memory, so that what was verified is what is used.

    A read that a writer overtakes starts again. It takes no lock, so read-only bundles load.
    """
    while True:
        before = _stamp(folder)
        try:
            return _read_verified(folder)
        except BundleError:
            if _stamp(folder) == before:
                raise


def check_destination(folder: Path) -> None:
    """Refuse a place that a bundle cannot be written to, before any time goes into training."""
    with _writing(folder):
        if folder.exists():
            _check_occupant(folder)
        check_replaceable(folder)


def write_bundle(folder: Path, manifest: Manifest, files: dict[str, bytes]) -> None:
    """Write or replace a bundle. Files that a user keeps beside the old one stay."""
    files = files | {_ENCODER_FILE + name: each for name, each in manifest.encoder.files.items()}
    with replacing_bundle(folder):
        contents = {**files, MANIFEST: _vouching_for(files, manifest)}
        replace_folder(folder, contents, keep=_is_users_file)


def copy_bundle(bundle: Bundle, folder: Path) -> None:
    """Write a bundle that was read, byte for byte."""
    with replacing_bundle(folder):
        contents = {**bundle.files, MANIFEST: bundle.manifest_json}
        replace_folder(folder, contents, keep=_is_users_file)


def publish_bundle(
    folder: Path, manifest: Manifest, graphs: dict[str, bytes], holdout: LabelledRows | None
) -> None:
    """Write a newly trained model. It keeps the policies of the bundle that it replaces."""
    files = graphs | ({HOLDOUT: dump_holdout(holdout, manifest.task)} if holdout else {})
    with replacing_bundle(folder):
        with suppress(BundleError):  # there is none, or its manifest cannot be read
            _, old = parse_manifest(_read(folder / MANIFEST))
            manifest = manifest.model_copy(update={"policies": old.policies})
        write_bundle(folder, manifest, files)


@contextmanager
def replacing_bundle(folder: Path) -> Iterator[None]:
    """Keep other writers out, from reading what is in `folder` until `write_bundle`."""
    with _writing(folder), _locked(folder):
        check_destination(folder)
        yield


@contextmanager
def editing_bundle(folder: Path) -> Iterator[Bundle]:
    """The bundle in `folder`, with other writers kept out until it has been changed."""
    wait_for_folder(folder)
    _require_bundle(folder)  # first, so that a mistyped path gets no lock file
    _check_not_read_only(folder)
    with _writing(folder), _locked(folder):
        yield read_bundle(folder)


def rewrite_manifest(folder: Path, bundle: Bundle, **changes: object) -> str:
    """Change the manifest of the bundle that `editing_bundle` gave, and return its new version."""
    _check_unchanged(folder, bundle)
    content = _vouching_for(bundle.files, bundle.manifest.model_copy(update=changes))
    with replace_file(folder / MANIFEST) as stream:
        stream.write(content)
    header, _ = parse_manifest(content)
    return header.version


def with_holdout(bundle: Bundle, rows: LabelledRows, **changes: object) -> Bundle:
    """The bundle with other held-out rows, and the manifest's fields that follow them, in memory.

    One that was trained to hold no rows takes only those fields.
    """
    files = {**bundle.files}
    if HOLDOUT in files:
        files[HOLDOUT] = dump_holdout(rows, bundle.manifest.task)
    manifest = bundle.manifest.model_copy(update=changes)
    content = _vouching_for(files, manifest)
    header, _ = parse_manifest(content)
    return Bundle(header.version, manifest, files, content)


def check_swappable(folder: Path) -> None:
    """Refuse a bundle that `swap_bundle` cannot replace, before any time goes into scoring."""
    if _is_pinned(folder):
        raise BundleError(
            f"{folder} is a mount point or holds the working directory, so it cannot be replaced "
            "in one step. Mount the folder above it, or run the command from outside it."
        )
    check_destination(folder)


def swap_bundle(folder: Path, old: Bundle, new: Bundle) -> None:
    """Put `new` in the place of the bundle that `editing_bundle` gave."""
    _check_unchanged(folder, old)
    copy_bundle(new, folder)


def _check_unchanged(folder: Path, bundle: Bundle) -> None:
    if read_bundle(folder).version != bundle.version:  # a copy or a moved link takes no lock
        raise BundleError(f"Something else replaced {folder} meanwhile. Run the command again.")


def _read_verified(folder: Path) -> Bundle:
    _require_bundle(folder)
    name = MANIFEST
    try:
        stored = _read(folder / name)
        header, manifest = parse_manifest(stored)
        files = {}
        for name, checksum in header.files.items():
            if not _OWN_FILE.fullmatch(name):
                raise BundleError("is listed in the manifest, but is no part of a bundle")
            files[name] = _read(folder / name)
            if _sha256(files[name]) != checksum:
                raise BundleError("does not match its checksum, so it is truncated or corrupt")
    except BundleError as fault:
        raise BundleError(f"Cannot load {folder}: {name} {fault}.", code=fault.code) from None
    own = {n.removeprefix(_ENCODER_FILE): files[n] for n in files if n.startswith(_ENCODER_FILE)}
    encoder = manifest.encoder.model_copy(update={"files": own})
    return Bundle(header.version, manifest.model_copy(update={"encoder": encoder}), files, stored)


def _require_bundle(folder: Path) -> None:
    try:
        is_meant = is_bundle(folder)
    except OSError as fault:
        raise BundleError(f"Cannot read {folder}: {fault.strerror}.") from None
    if not is_meant:
        found = f"holds no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise BundleError(f"{folder} {found}. Name a folder that `sepnet train --out` wrote.")


def _stamp(folder: Path) -> tuple[int, int] | None:
    """Something that every write of the bundle changes."""
    try:
        wait_for_folder(folder)
        status = (folder / MANIFEST).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _check_occupant(folder: Path) -> None:
    if not folder.is_dir():
        raise BundleError(f"{folder} is a file. Name a folder for the bundle.")
    if any(folder.iterdir()) and not _was_written_here(folder):
        raise BundleError(f"{folder} holds other files and no bundle. Name a new or empty folder.")
    if _is_pinned(folder):
        raise BundleError(
            f"{folder} is a mount point or holds the working directory, so it cannot be replaced "
            f"in one step. Name a folder inside it, such as {quote(str(folder / 'model'))}."
        )
    _check_not_read_only(folder)


def _is_pinned(folder: Path) -> bool:
    return folder.is_mount() or Path.cwd().is_relative_to(folder.resolve())


def _check_not_read_only(folder: Path) -> None:
    if not os.access(folder, os.W_OK):
        raise BundleError(f"Cannot write {folder}: it is read-only.")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make a bundle's writers take turns. The holder may lock again, and lets go by dying."""
    # The file outlives its maker, and must not shut out the next user who may write the bundle.
    with FileLock(_lock_file(folder.resolve()), mode=0o666, is_singleton=True):
        yield


def _lock_file(folder: Path) -> Path:
    """Beside the folder, which training replaces; or inside a folder that cannot be replaced."""
    beside = folder.parent / f".{folder.name}.lock"
    is_fixed = folder.is_mount() or (folder.exists() and not os.access(folder.parent, os.W_OK))
    can_share = os.access(beside, os.W_OK)
    return folder / _INNER_LOCK if is_fixed and not can_share else beside


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise BundleError(
            f"Cannot write {folder}: {fault.strerror or fault}. What was there is unchanged."
        ) from None


def _is_users_file(name: str) -> bool:
    return not _OWN_FILE.fullmatch(name) and name != _INNER_LOCK


def _vouching_for(files: dict[str, bytes], manifest: Manifest) -> bytes:
    return dump_manifest(manifest, {name: _sha256(content) for name, content in files.items()})


def _was_written_here(folder: Path) -> bool:
    """Other tools write a `manifest.json` or a `model.onnx` too, and theirs must survive."""
    manifest = folder / MANIFEST
    content = manifest.read_bytes() if manifest.is_file() else b""
    # One that was cut short still has its first key. One that was reformatted has all of them.
    return b'"format_version"' in content[:64] or b'"film_sites"' in content


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise BundleError("is missing") from None
    except OSError as fault:
        raise BundleError(f"cannot be read ({fault.strerror})") from None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
