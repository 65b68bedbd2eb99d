"""The running sepnet as a wheel, for an environment that must not look its name up in an index."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("sepnet", "sepnet_server", "sepnet_trainer")
_TAG = "py3-none-any"
_WHEEL = f"Wheel-Version: 1.0\nGenerator: sepnet\nRoot-Is-Purelib: true\nTag: {_TAG}\n"


def own_wheel() -> tuple[str, bytes]:
    """The wheel's file name and its content. The same code gives the same bytes."""
    installed = metadata.distribution("sepnet")
    name = f"sepnet-{installed.version}"
    files = dict(_package_files())
    for file in ("METADATA", "entry_points.txt"):
        files[f"{name}.dist-info/{file}"] = (installed.read_text(file) or "").encode()
    files[f"{name}.dist-info/WHEEL"] = _WHEEL.encode()
    record = f"{name}.dist-info/RECORD"
    lines = [f"{path},sha256={_digest(content)},{len(content)}" for path, content in files.items()]
    files[record] = "\n".join([*lines, f"{record},,", ""]).encode()

    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return f"{name}-{_TAG}.whl", wheel.getvalue()


def _package_files() -> Iterator[tuple[str, bytes]]:
    for package in _PACKAGES:
        spec = find_spec(package)
        assert spec is not None  # the three are installed together
        assert spec.origin is not None
        folder = Path(spec.origin).parent
        for file in sorted(folder.rglob("*")):
            if file.is_file() and file.suffix != ".pyc":
                yield file.relative_to(folder.parent).as_posix(), file.read_bytes()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
