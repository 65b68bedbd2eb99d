"""Writes that either finish or leave what was there untouched."""

import ctypes
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


@contextmanager
def replace_file(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` when the block ends without an error."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    draft = _draft_beside(path)
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_folder(path: Path, files: Mapping[str, bytes], keep: Callable[[str], bool]) -> None:
    """Make `path` a folder of `files`, and of the entries already there that `keep` accepts."""
    path = path.resolve()
    draft = _draft_beside(path)
    try:
        if path.exists():
            shutil.copytree(
                path,
                draft,
                symlinks=True,
                ignore=lambda at, names: [n for n in names if Path(at) == path and not keep(n)],
            )
        for name, content in files.items():
            with replace_file(draft / name) as stream:
                stream.write(content)
        if not path.exists():
            draft.rename(path)
        elif not _exchange(draft, path):
            _exchange_in_steps(draft, path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_beside(path: Path) -> Path:
    """On the same file system, so that a rename moves it. Hidden, so that no server loads it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        return False
    return not rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)


def _exchange_in_steps(draft: Path, path: Path) -> None:
    aside = draft.with_suffix(".previous")
    try:
        path.rename(aside)
        draft.rename(path)
    finally:
        if aside.exists():
            aside.rename(draft if path.exists() else path)
