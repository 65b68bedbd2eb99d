"""Writes that either finish or leave what was there untouched.

A replacement has the mode of what it replaces and, where the system allows it, the same owner.
"""

import ctypes
import errno
import glob
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_DRAFT = ".partial"
_RETIRED = ".retired"
_MAX_EXCHANGE_SECONDS = 1


@contextmanager
def replace_file(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` when the block ends without an error."""
    if is_special_file(path):
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    draft = _draft_beside(path)
    try:
        with _create(draft, replacing=path) as stream:
            yield stream
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_folder(
    path: Path, files: Mapping[str, bytes], keep: Callable[[str], bool], like: Path
) -> None:
    """Make `path` a folder of `files`, and of the entries of the folder `like` that `keep` accepts.

    The folder and its files get the modes that they have in `like`, which need not exist.
    """
    with replacing_folder(path, files, keep, like):
        pass


@contextmanager
def replacing_folder(
    path: Path, files: Mapping[str, bytes], keep: Callable[[str], bool], like: Path
) -> Iterator[None]:
    """`replace_folder`, drafted before the block and swapped in if that ends without an error."""
    path = path.resolve()
    draft = _draft_beside(path)
    try:
        if like.exists():
            _copy_folder(like, draft, keep)
        else:
            draft.mkdir()
        for name, content in files.items():
            with _create(draft / name, replacing=like / name) as stream:
                stream.write(content)
        yield
        if not path.exists():
            draft.rename(path)
        elif not _exchange(draft, path):
            _exchange_in_steps(draft, path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def is_special_file(path: Path) -> bool:
    """Whether it is a pipe or a device, which is written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def check_replaceable(path: Path) -> None:
    """Raise the OSError that starting a draft of `path` would. This leaves nothing behind."""
    path = path.resolve()
    nearest = next(folder for folder in (*path.parents, path) if folder.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, f"{nearest} is a file, not a folder")
    trial = nearest / _draft_name(path)
    trial.touch()
    trial.unlink()


def wait_for_folder(path: Path) -> None:
    """Wait out the moment in which a folder that is exchanged in two steps is absent."""
    path = path.resolve()
    retired = f".{glob.escape(path.name)}.*{_RETIRED}"
    deadline = time.monotonic() + _MAX_EXCHANGE_SECONDS  # the writer may have been killed
    while not path.exists() and any(path.parent.glob(retired)) and time.monotonic() < deadline:
        time.sleep(0.01)


def _draft_beside(path: Path) -> Path:
    """On the same file system, so that a rename moves it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(_draft_name(path))


def _draft_name(path: Path) -> str:
    """Hidden, so that no server loads it."""
    return f".{path.name}.{secrets.token_hex(4)}{_DRAFT}"


@contextmanager
def _create(path: Path, replacing: Path) -> Iterator[BinaryIO]:
    """A new file, which is on disk when the block ends and never more open than the old one."""
    inherits = replacing.exists()
    with open(path, "xb", opener=partial(os.open, mode=0o600 if inherits else 0o666)) as stream:
        if inherits:
            _copy_owner(replacing.stat(), path)
            shutil.copymode(replacing, path)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def _copy_folder(source: Path, copy: Path, keep: Callable[[str], bool]) -> None:
    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder) == source and not keep(name)]

    copy.mkdir(mode=0o700)  # copytree gives it the source's mode only when it has filled it
    shutil.copytree(source, copy, symlinks=True, ignore=left_out, dirs_exist_ok=True)
    for entry in (copy, *copy.rglob("*")):
        _copy_owner((source / entry.relative_to(copy)).lstat(), entry)


def _copy_owner(original: os.stat_result, path: Path) -> None:
    """A mode such as 640 lets the same people in only under the same group and owner."""
    if sys.platform != "win32":
        with suppress(OSError):  # a member may set the group, and only root the owner
            os.lchown(path, -1, original.st_gid)
            os.lchown(path, original.st_uid, -1)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        return False
    return not rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)


def _exchange_in_steps(draft: Path, path: Path) -> None:
    retired = draft.with_suffix(_RETIRED)
    try:
        path.rename(retired)
        draft.rename(path)
    finally:
        if retired.exists():
            retired.rename(draft if path.exists() else path)
