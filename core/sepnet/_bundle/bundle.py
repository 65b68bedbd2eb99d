"""Reading a bundle with every file verified, and writing one all at once or not at all."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from sepnet._atomic import replace_file, replace_folder
from sepnet._bundle.manifest import Manifest, dump_manifest, parse_manifest
from sepnet._choice.bounds import Bounds
from sepnet._errors import BundleError, quote

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
HOLDOUT = "holdout.npz"
_OWN_FILE = re.compile(r"manifest\.json|model\.onnx|holdout\.npz|score_\d+\.onnx")


def score_file(objective: int) -> str:
    """The graph that computes a user's own score for the objective at this position."""
    return f"score_{objective}.onnx"


@dataclass(frozen=True)
class Bundle:
    version: str
    manifest: Manifest
    files: dict[str, bytes]


def is_bundle(folder: Path) -> bool:
    """Whether the folder is meant as a bundle, whole or not."""
    return (folder / MANIFEST).is_file() or (folder / GRAPH).is_file()


def read_bundle(folder: Path) -> Bundle:
    """Read all of a bundle into memory, so that what was verified is what is used."""
    if not is_bundle(folder):
        found = f"holds no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise BundleError(f"{folder} {found}. Name a folder that `sepnet train --out` wrote.")
    name = MANIFEST
    try:
        header, manifest = parse_manifest(_read(folder / name))
        files = {}
        for name, checksum in header.files.items():
            if not _OWN_FILE.fullmatch(name):
                raise BundleError("is listed in the manifest, but is no part of a bundle")
            files[name] = _read(folder / name)
            if _sha256(files[name]) != checksum:
                raise BundleError("does not match its checksum, so it is truncated or corrupt")
    except BundleError as fault:
        raise BundleError(f"Cannot load {folder}: {name} {fault}.", code=fault.code) from None
    return Bundle(header.version, manifest, files)


def check_destination(folder: Path) -> None:
    """Refuse a place that a bundle cannot be written to, before any time goes into training."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise BundleError(f"{folder} is a file. Name a folder for the bundle.")
    if any(folder.iterdir()) and not _was_written_here(folder):
        raise BundleError(f"{folder} holds other files and no bundle. Name a new or empty folder.")
    if folder.is_mount() or Path.cwd().is_relative_to(folder.resolve()):
        raise BundleError(
            f"{folder} is a mount point or holds the working directory, so it cannot be replaced "
            f"in one step. Name a folder inside it, such as {quote(str(folder / 'model'))}."
        )


def write_bundle(folder: Path, manifest: Manifest, files: dict[str, bytes]) -> None:
    """Write or replace a bundle. Files that a user keeps beside the old one stay."""
    check_destination(folder)
    contents = {**files, MANIFEST: _vouching_for(files, manifest)}
    try:
        replace_folder(folder, contents, keep=lambda name: not _OWN_FILE.fullmatch(name))
    except OSError as fault:
        raise BundleError(
            f"Cannot write {folder}: {fault.strerror or fault}. What was there is unchanged."
        ) from None


def rewrite_manifest(folder: Path, bundle: Bundle, **changes: object) -> None:
    """Change fields of the manifest of a bundle that was read from `folder`."""
    with replace_file(folder / MANIFEST) as stream:
        stream.write(_vouching_for(bundle.files, bundle.manifest.model_copy(update=changes)))


def stored_policies(folder: Path) -> dict[str, Bounds]:
    """Those of the bundle in `folder`, if there is one whose manifest can be read."""
    try:
        return parse_manifest(_read(folder / MANIFEST))[1].policies
    except BundleError:
        return {}


def _vouching_for(files: dict[str, bytes], manifest: Manifest) -> bytes:
    return dump_manifest(manifest, {name: _sha256(content) for name, content in files.items()})


def _was_written_here(folder: Path) -> bool:
    """Other tools write a `manifest.json` or a `model.onnx` too, and theirs must survive."""
    manifest = folder / MANIFEST
    return manifest.is_file() and b'"format_version"' in manifest.read_bytes()[:64]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise BundleError("is missing") from None
    except OSError as fault:
        raise BundleError(f"cannot be read ({fault.strerror})") from None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
