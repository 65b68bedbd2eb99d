"""`sepnet key`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from sepnet._reports import console, print_table
from ._keys import StoredKey, add_key, read_keys, remove_key

KeyFile = Annotated[
    Path, Parameter(env_var="SEPNET_KEYS", help="The file that `sepnet serve --keys` reads.")
]

key = App(name="key", help="Add, list or remove the keys of a server. It needs no restart.")


@key.command
def add(
    name: str,
    /,
    *,
    keys: KeyFile,
    policy: Sequence[str] = (),
    model: Sequence[str] = (),
    admin: bool = False,
) -> None:
    """Print a new key, and store its hash. It cannot be shown again.

    Args:
        name: What logs and metrics call it.
        policy: It may only predict, and only with this policy. Repeatable.
        model: It reaches only this model. Repeatable.
        admin: It may also download models, send trials and read drift.
    """
    secret = add_key(keys, name, (*policy,), (*model,), admin)
    console(stderr=True).print(f"Added {name} to {keys}. Its key is shown only now:")
    print(secret)


@key.command
def remove(name: str, /, *, keys: KeyFile) -> None:
    """Remove a key. Servers refuse it within a second."""
    remove_key(keys, name)
    console(stderr=True).print(f"Removed {name} from {keys}.")


@key.command(name="list")
def list_keys(*, keys: KeyFile) -> None:
    """Show each key's name, and what it may do."""
    rows = (
        [name, _rights(each), ", ".join(each.models) or "all"]
        for name, each in read_keys(keys).items()
    )
    print_table(console(), ["key", "may", "models"], rows)


def _rights(stored: StoredKey) -> str:
    if stored.policies:
        return f"predict with {', '.join(stored.policies)}"
    return "do anything (admin)" if stored.admin else "predict and choose trade-offs"
