"""`sepnet rollback` and `sepnet promote`: serve the version before this one, or the one after."""

from .._bundle import Bundle, storage_of
from .._errors import listing
from .._model import cannot_meet, load, promote_candidate, roll_back, unmet_policies
from .._reports import console
from .flags import Folder


def rollback(model: Folder, /, *, force: bool = False) -> None:
    """Bring back the version before the last `train` or `recalibrate`.

    Policies that were saved since are kept. A second rollback undoes the first.

    Args:
        force: Roll back even if that version cannot meet a policy.
    """
    _announce(model, roll_back(model, force=force), force)


def promote(model: Folder, /, *, force: bool = False) -> None:
    """Put in place the model that `train` kept aside because it could not meet a policy.

    Args:
        force: Promote it even if it still cannot meet a policy.
    """
    _announce(model, promote_candidate(model, force=force), force)


def _announce(model: Folder, bundle: Bundle, was_forced: bool) -> None:
    out = console()
    out.print(f"{storage_of(model)} is now version {bundle.version}.")
    if bundle.manifest.policies:
        out.print(f"Its policies: {listing(bundle.manifest.policies)}.")
    if was_forced and (unmet := unmet_policies(load(model, device="cpu"))):
        console(stderr=True).print(f"It {cannot_meet(unmet)}")
