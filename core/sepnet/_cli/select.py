"""`sepnet select`."""

import re
from pathlib import Path

import orjson

from sepnet._bundle.bundle import read_bundle, rewrite_manifest
from sepnet._choice.bounds import Bounds, find_policy
from sepnet._cli.flags import Alpha, BoundsFlags, Json, Lambda
from sepnet._errors import InputError, quote
from sepnet._reports.terminal import console, print_point
from sepnet._runtime.model import load

_POLICY_NAME = re.compile(r"[\w.-]{1,64}")


def select(
    model: Path,
    /,
    *,
    bounds: BoundsFlags = BoundsFlags(),
    save: str | None = None,
    forget: str | None = None,
    alpha: Alpha = None,
    lambda_: Lambda = None,
    json: Json = False,
) -> None:
    """Find the best trade-off within bounds, or without any the knee. Fails if none meets them.

    Parameters
    ----------
    model
        The bundle's folder.
    save
        Store the bounds in the bundle as a policy of this name. Retraining keeps it.
    forget
        Remove the policy of this name from the bundle.
    """
    if forget is not None:
        if save is not None or bounds != BoundsFlags():
            raise InputError("--forget takes no bounds and no --save.")
        _store(model, forget, None)
        return
    if save is not None and not _POLICY_NAME.fullmatch(save):
        raise InputError(f"The name {quote(save)} must be up to 64 letters, digits, . _ or -.")
    selection = load(model).select(alpha=alpha, lambda_=lambda_, **bounds.arguments())
    if save is not None:
        selection["version"] = _store(model, save, Bounds(**selection["bounds"]))
    if json:
        print(orjson.dumps(selection).decode())
    else:
        print_point(console(), selection)
    for warning in selection["warnings"]:
        console(stderr=True).print(warning["message"])


def _store(folder: Path, name: str, bounds: Bounds | None) -> str:
    """Set or remove a policy, and return the version that this makes the bundle."""
    bundle = read_bundle(folder)
    policies = {**bundle.manifest.policies}
    if bounds is None:
        find_policy(name, policies)
        del policies[name]
    else:
        policies[name] = bounds
    rewrite_manifest(folder, bundle, policies=policies)
    version, verb = read_bundle(folder).version, "Removed" if bounds is None else "Saved"
    console(stderr=True).print(f"{verb} the policy {name}. {folder} is now version {version}.")
    return version
