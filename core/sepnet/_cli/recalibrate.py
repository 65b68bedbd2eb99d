"""`sepnet recalibrate`: choose a model's rays on new labelled rows, or at new prices."""

from collections.abc import Sequence
from pathlib import Path

import orjson

from .._bundle import Storage, editing_bundle, storage_of, swap_bundle
from .._documents import PolicyChange, PolicyRay, Recalibration
from .._errors import InputError, listing
from .._model import compared, recalibrated, repriced
from .._pareto import format_numbers
from .._reports import console, print_table, print_warnings
from .._tables import read_table
from .._task import Bounds
from .flags import FileFlags, Folder


def recalibrate(
    model: Folder,
    labelled: Path | None = None,
    /,
    *,
    minimize: Sequence[str] = (),
    maximize: Sequence[str] = (),
    force: bool = False,
    json: bool = False,
    file: FileFlags = FileFlags(),
) -> None:
    """Replace a model's held-out rows or its prices, and resolve its policies again.

    Args:
        labelled: A table of new labelled rows. Any that the model trained on are left out.
        minimize: New prices for an outcome of the options, such as 'cost=small:0.1,large:4'. A
            name beside all the known ones adds an option, which a policy can explore.
        maximize: The same, for an outcome that is better when higher.
        force: Write the bundle even if a policy can no longer be met.
        json: Print the result as a JSON document.
    """
    has_prices = bool(minimize or maximize)
    if bool(labelled) == has_prices:
        raise InputError("Give a file of labelled rows, or else new prices with --minimize.")
    table = read_table(labelled, file.options()) if labelled else None
    storage = storage_of(model)
    with editing_bundle(storage) as old:
        storage.check_swappable()
        if table is None:
            new = repriced(model, old, maximize, minimize)
            result = compared(model, old, new)
        else:
            new, result = recalibrated(model, old, table, force=force)
        lost = [name for name, each in result["policies"].items() if _is_lost(each)]
        if force or not lost:
            swap_bundle(model, old, new)
            result["written"] = True
    if json:
        print(orjson.dumps(result).decode())
    else:
        _print_result(result, storage, has_prices)
    print_warnings(result["warnings"])
    if not result["written"]:
        raise InputError(
            f"{storage} is unchanged, because requests for {listing(lost)} would fail. Give other "
            f"{'prices' if has_prices else 'rows'}, save looser bounds with "
            "`sepnet select --save`, or write anyway with --force.",
            code="policy_not_met",
        )


def _is_lost(policy: PolicyChange) -> bool:
    """A policy that already fails is no reason to refuse: its requests are no worse off."""
    return policy["old"] is not None and policy["new"] is None


def _print_result(result: Recalibration, storage: Storage, has_prices: bool) -> None:
    out = console()
    old = result["old"]
    new = result["new"]
    for name, policy in result["policies"].items():
        _print_policy(name, policy, "at the new prices" if has_prices else "on the new rows")
    if not has_prices:
        out.print(
            f"Hypervolume {new['hypervolume']:.4g} on {new['rows']:,} new rows, and "
            f"{old['hypervolume']:.4g} on the {old['rows']:,} old ones."
        )
    if not result["written"]:
        return
    if not result["holds_rows"]:
        out.print("The model was trained with --no-holdout, so it keeps the new front and no rows.")
    tense = "still" if new["version"] == old["version"] else "now"
    out.print(f"{storage} is {tense} version {new['version']}.")


def _print_policy(name: str, policy: PolicyChange, where: str) -> None:
    """Both rays are scored on the new rows, for the bounded metrics and the goal."""
    bounds = Bounds(**policy["bounds"])
    named = [*(limit.metric for limit in bounds.limits), bounds.minimize, bounds.maximize]
    metrics = [*dict.fromkeys(filter(None, named))]
    rows = [["old", *_cells(policy["old"], metrics)], ["new", *_cells(policy["new"], metrics)]]
    out = console()
    print_table(out, [f"policy {name}", "ray", *metrics, where], rows)
    out.print()


def _cells(chosen: PolicyRay | None, metrics: list[str]) -> list[str]:
    if chosen is None:
        return ["none", *[""] * len(metrics), ""]
    scored = chosen["metrics"]
    values = (f"{scored[name]:.4g}" if name in scored else "undefined" for name in metrics)
    return [format_numbers(chosen["ray"]), *values, chosen["status"]]
