"""The lock that makes the writers of one bundle take turns. Readers take none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

INNER_LOCK = ".sepnet.lock"


@contextmanager
def lock_bundle(folder: Path) -> Iterator[None]:
    """Wait for the lock, and hold it. Its holder may take it again, and loses it by dying."""
    # The file outlives its maker, and must not shut out the next user who may write the bundle.
    with FileLock(_lock_file(folder.resolve()), mode=0o666, is_singleton=True):
        yield


def _lock_file(folder: Path) -> Path:
    """Beside the folder, which training replaces; or inside a folder that cannot be replaced."""
    beside = folder.parent / f".{folder.name}.lock"
    is_fixed = folder.is_mount() or (folder.exists() and not os.access(folder.parent, os.W_OK))
    can_share = os.access(beside, os.W_OK)
    return folder / INNER_LOCK if is_fixed and not can_share else beside
