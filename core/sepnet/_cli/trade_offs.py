"""`sepnet front`, `select` and `freeze`: see the trade-offs, choose one, and take it away."""

from pathlib import Path

import orjson

from .._bundle import GRAPH, Manifest, editing_bundle, rewrite_manifest, storage_of
from .._documents import Selection
from .._errors import CheckFailedError, InputError, UnprovenError, listing
from .._evidence import check_policy_on, compute_front, compute_selection
from .._model import Model
from .._pareto import DEFAULT_RAYS
from .._remote import address_of
from .._reports import (
    FRONT_FORMATS,
    console,
    print_checks,
    print_front,
    print_point,
    print_selection,
    print_warnings,
)
from .._runtime import Predictor, frozen_warnings
from .._tables import read_table
from .._task import Bounds, Task, as_policy, check_policy
from .flags import (
    Alpha,
    BoundsFlags,
    Confidence,
    DeviceFlag,
    FileFlags,
    Folder,
    Json,
    Lambda,
    Ray,
    Snap,
)
from .output import open_output, output_format


def front(
    model: Folder,
    /,
    *,
    data: Path | None = None,
    rays: int = DEFAULT_RAYS,
    axes: str | None = None,
    confidence: Confidence = None,
    ray: Ray = None,
    policy: str | None = None,
    check: bool = False,
    alpha: Alpha = None,
    lambda_: Lambda = None,
    reference: str | None = None,
    out: Path | None = None,
    json: Json = False,
    device: DeviceFlag = "auto",
    file: FileFlags = FileFlags(),
) -> None:
    """Compute a model's Pareto front and its hypervolume.

    Args:
        data: Labelled rows to score. Default: the bundle's held-out rows.
        rays: How many evenly spread rays to score.
        axes: The metrics to plot and measure, such as income.error,parity_gap. Default: the
            objectives'.
        confidence: Add intervals at this level, such as 0.95.
        policy: Also score the ray of this stored policy, and say whether its bounds still hold.
        check: Check that policy, or without one every stored policy. The exit status is 3 if the
            rows break one, and 4 if they cannot show that one holds.
        reference: The reference point, such as 0.6,0.25. Default: the bundle's.
        out: Also write the front to a .png, .svg, .csv or .json file.
    """
    format = output_format(out, FRONT_FORMATS, reading=data) if out else None
    predictor = Predictor(model, device)
    checked = [policy] if policy else [*predictor.manifest.policies]
    if check and not checked:
        raise InputError(
            f"{predictor.name} has no policy to check. `sepnet select --save` stores one."
        )
    phi = predictor.manifest.phi.resolve(alpha, lambda_)
    evaluator = predictor.evaluator(read_table(data, file.options()) if data else None)
    result = compute_front(
        predictor,
        phi,
        rays,
        evaluator,
        axes,
        reference,
        confidence,
        ray,
        policy,
        needs_axes=not check,
    )
    if check:
        for each in result["warnings"]:
            if each["code"] == "worse_than_chance":
                raise InputError(each["message"])
        result["policies"] = {n: check_policy_on(predictor, n, evaluator, phi) for n in checked}
    if format:
        with open_output(out) as stream:
            stream.write(FRONT_FORMATS[format].render(result))
    if json:
        print(orjson.dumps(result).decode())
    else:
        print_front(console(), result, predictor.task.metrics)
        if "chosen" in result:
            console().print()
            print_point(console(), result["chosen"])
        print_checks(console(), result.get("policies", {}))
    print_warnings(result["warnings"])
    statuses = {name: each["status"] for name, each in result.get("policies", {}).items()}
    if broken := [name for name, status in statuses.items() if status == "broken"]:
        raise CheckFailedError(f"These rows break the policy {listing(broken)}.")
    if unproven := [name for name, status in statuses.items() if status == "unproven"]:
        raise UnprovenError(f"These rows cannot show that the policy {listing(unproven)} holds.")


def select(
    model: Folder,
    /,
    *,
    bounds: BoundsFlags = BoundsFlags(),
    save: str | None = None,
    default: bool = False,
    latency_ms: float | None = None,
    pace: bool = False,
    explore: float | None = None,
    forget: str | None = None,
    alpha: Alpha = None,
    lambda_: Lambda = None,
    verbose: bool = False,
    json: Json = False,
) -> None:
    """Find the best trade-off within bounds, or without any the knee. Fails if none meets them.

    Args:
        save: Store the bounds in the bundle as a policy of this name. Retraining keeps it.
        default: Give that policy to each request that names no trade-off.
        latency_ms: Have a server answer that policy within this time. It gives its best when it is
            quiet, and uses less compute under load, but never breaks the bounds.
        pace: Have a server hold that policy's bounds on cost, compute, deferral_rate or
            selection_rate on live traffic, by moving the ray within its other bounds.
        explore: Give this share of that policy's rows an allowed option at random, so that its log
            can train the next model. The bounds hold with it.
        forget: Remove the policy of this name from the bundle.
        verbose: Also print every other metric, and the rates of each group.
    """
    given = {"--default": default, "--pace": pace, "--latency-ms": latency_ms, "--explore": explore}
    for flag in (flag for flag, is_given in given.items() if is_given and save is None):
        raise InputError(
            f"{flag} goes with --save. For a stored policy: --policy NAME --save NAME {flag}."
        )
    if forget is not None:
        if save is not None or bounds != BoundsFlags():
            raise InputError("--forget takes no bounds and no --save.")
        _forget(model, forget)
        return

    if save is not None:
        check_policy(save, bounds.arguments())

    def choose() -> tuple[Selection, Task]:
        predictor = Predictor(model)
        asked = predictor.bounds(bounds.arguments()) or Bounds()
        asked = as_policy(asked, predictor.task, latency_ms, pace, explore)
        phi = predictor.manifest.phi.resolve(alpha, lambda_)
        return compute_selection(predictor, asked, phi), predictor.task

    if save is None:
        selection, task = choose()
    else:
        # The choice is made under the lock, so it is made on the bundle that gets the policy.
        with editing_bundle(model) as bundle:
            selection, task = choose()
            changes = bundle.manifest.saving(save, Bounds(**selection["bounds"]), default=default)
            selection["version"] = rewrite_manifest(model, bundle, **changes)
    if json:
        print(orjson.dumps(selection).decode())
    else:
        print_selection(console(), selection, task, verbose=verbose)
    warnings = selection["warnings"]
    if save is None and not verbose:
        # It is the same for every choice. Training gave it, and so does storing a promise.
        warnings = [each for each in warnings if each["code"] != "unlogged_outcomes"]
    print_warnings(warnings)
    if save is not None:
        _announce(f"Saved the policy {save}", model, selection["version"])
        _say_what_is_default(bundle.manifest.model_copy(update=changes), default)


def _forget(folder: Path, name: str) -> None:
    with editing_bundle(folder) as bundle:
        changes = bundle.manifest.forgetting(name)
        version = rewrite_manifest(folder, bundle, **changes)
    _announce(f"Removed the policy {name}", folder, version)
    _say_what_is_default(bundle.manifest.model_copy(update=changes), False)


def _say_what_is_default(manifest: Manifest, was_asked: bool) -> None:
    """Where that may come as a surprise."""
    say = console(stderr=True).print
    if manifest.default_ray and was_asked:
        say("The model has a default ray, which a request that names no trade-off still gets.")
    elif len(manifest.policies) > 1 and not (manifest.default_ray or manifest.default_policy):
        say("No policy is the default, so a request that names no trade-off is refused.")


def _announce(change: str, folder: Path, version: str) -> None:
    console(stderr=True).print(f"{change}. {storage_of(folder)} is now version {version}.")


def freeze(
    model: Folder,
    /,
    *,
    out: Path,
    ray: Ray = None,
    snap: Snap = False,
    bounds: BoundsFlags = BoundsFlags(),
    alpha: Alpha = None,
    lambda_: Lambda = None,
) -> None:
    """Write one trade-off as an ONNX model that takes raw columns and needs only ONNX Runtime.

    Args:
        out: The .onnx file to write.
    """
    output_format(out, ["onnx"], reading=model / GRAPH)
    predictor = Predictor(model)
    has_default = predictor.manifest.policies or predictor.manifest.default_ray
    if ray is None and bounds == BoundsFlags() and not has_default:
        raise InputError(
            "Say which trade-off to freeze, with --ray, --policy or bounds such as --max."
        )
    frozen = Model(predictor).freeze(
        ray, snap=snap, alpha=alpha, lambda_=lambda_, **bounds.arguments()
    )
    with open_output(out) as stream:
        stream.write(frozen)
    console().print(f"Wrote {address_of(out) or out}.")
    print_warnings(frozen_warnings(frozen))
