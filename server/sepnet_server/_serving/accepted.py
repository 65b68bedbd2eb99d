"""The last accepted version of each model, in a folder that a server's workers share.

The served folder cannot say which that is: it may hold a refused bundle by now, or none.
"""

import os
from pathlib import Path

from filelock import FileLock

from sepnet._bundle import Bundle, read_bundle, storage_of

ACCEPTED_FOLDER = "SEPNET_ACCEPTED_FOLDER"
"""The variable in which the parent process names that folder."""
_PREFIX = "model-"  # tells a copy from a draft, whatever the model's name


class AcceptedBundles:
    """The copies of the accepted bundles, by which workers agree on a version.

    A server of one process has no such folder, and keeps no copies.
    """

    def __init__(self) -> None:
        shared = os.environ.get(ACCEPTED_FOLDER)
        self._folder = Path(shared) if shared else None

    def copies(self) -> dict[str, Path]:
        """Each model's bundle, by the model's name."""
        found = sorted(self._folder.glob(f"{_PREFIX}*")) if self._folder else []
        return {copy.name.removeprefix(_PREFIX): copy for copy in found}

    def propose(self, name: str, bundle: Bundle, replacing: str | None) -> bool:
        """Accept a bundle that was checked against the version `replacing`.

        False if another worker has accepted a third version meanwhile.
        """
        # Once the parent has died the folder is deleted, and a late worker must not remake it.
        if self._folder is None or not self._folder.exists():
            return True
        copy = self._folder / f"{_PREFIX}{name}"
        with FileLock(self._folder / "lock"):
            current = read_bundle(copy).version if copy.exists() else None
            if current == replacing:
                storage_of(copy).write(bundle.content)  # which keeps no previous version
        return current in (replacing, bundle.version)
