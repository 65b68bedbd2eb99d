"""Putting one model in the place of another, without breaking the policies that callers name."""

import shlex

from .._bundle import (
    Bundle,
    Manifest,
    Storage,
    Where,
    amended,
    copy_bundle,
    previous_bundle,
    read_bundle,
    replacing_bundle,
    storage_of,
    stored_manifest,
)
from .._errors import BundleError, SepnetError, UnmetPolicyError, listing
from .._runtime import Predictor
from .._task import Bounds
from .model import Model


def unmet_policies(model: Model) -> dict[str, str]:
    """Why each stored policy that the model cannot serve fails, by the policy's name."""
    causes = {}
    for name in model.describe()["policies"]:
        try:
            model.select(policy=name)
        except SepnetError as fault:
            causes[name] = str(fault)
    return causes


def cannot_meet(unmet: dict[str, str]) -> str:
    """The end of a sentence about a model that has these `unmet_policies`, and their causes."""
    policies = "policy" if len(unmet) == 1 else "policies"
    return " ".join([f"cannot meet the {policies} {listing(unmet)}.", *unmet.values()])


def publish_bundle(where: Where, new: Bundle, *, force: bool) -> None:
    """Write a newly trained model, with the policies of the bundle that it replaces.

    One that cannot meet them is kept as the candidate, and an UnmetPolicyError says so.
    """
    with replacing_bundle(where) as storage:
        if refusal := _replace(storage, _with_policies(new, stored_manifest(storage)), force):
            storage.write_candidate(new.content)
            candidate = str(storage.candidate())
            raise UnmetPolicyError(
                f"{storage} is unchanged, because the new model {refusal}\n"
                f"The new model is kept in {candidate}. {_advice('promote', storage)}",
                candidate=candidate,
            )
        storage.delete_candidate()


def promote_candidate(where: Where, *, force: bool) -> Bundle:
    """Write the model that `publish_bundle` refused, with the policies that are stored by now."""
    storage = _existing(where)
    with replacing_bundle(storage):
        if not storage.candidate().holds_bundle():
            raise BundleError(
                f"No model waits to replace {storage}. One does after `sepnet train` refuses it.",
                code="no_candidate",
            )
        new = _with_policies(read_bundle(storage.candidate()), stored_manifest(storage))
        if refusal := _replace(storage, new, force):
            raise UnmetPolicyError(
                f"{storage} is unchanged, because the new model {refusal}\n"
                + _advice("promote", storage)
            )
        storage.delete_candidate()
    return new


def roll_back(where: Where, *, force: bool) -> Bundle:
    """Exchange a model with its previous version, which gains the policies saved since."""
    storage = _existing(where)
    with replacing_bundle(storage):
        restored = _with_policies(previous_bundle(storage), stored_manifest(storage))
        if refusal := _replace(storage, restored, force):
            raise UnmetPolicyError(
                f"{storage} is unchanged, because its previous version {refusal}\n"
                + _advice("rollback", storage)
            )
    return restored


def _existing(where: Where) -> Storage:
    storage = storage_of(where)
    storage.check_editable()
    storage.check_swappable()
    return storage


def _with_policies(bundle: Bundle, replaced: Manifest | None) -> Bundle:
    """The bundle with the policies and wording of the one that it replaces, over its own."""
    if replaced is None:
        return bundle
    own = bundle.manifest
    # That the replaced model met a policy with one answer for all excuses no other model.
    policies = own.policies | {
        name: Bounds(**each.stated())
        for name, each in replaced.policies.items()
        if name not in own.policies or own.policies[name].stated() != each.stated()
    }
    default = replaced.default_policy or own.default_policy
    if len(replaced.policies) == 1 < len(policies):
        (default,) = replaced.policies  # it was the default by being the only one
    wording = _still_read(replaced.wording, own) or own.wording
    if (policies, default, wording) == (own.policies, own.default_policy, own.wording):
        return bundle  # byte for byte, so that it keeps its version
    return amended(bundle, bundle.files, policies=policies, default_policy=default, wording=wording)


def _still_read(wording: dict[str, list[str]], manifest: Manifest) -> dict[str, list[str]]:
    """The wording of reasons, without the columns that this model lacks."""
    inputs = {each.name for each in manifest.encoder.signature()}
    kept = {name: [c for c in columns if c in inputs] for name, columns in wording.items()}
    return {name: columns for name, columns in kept.items() if columns}


def _replace(storage: Storage, new: Bundle, force: bool) -> str | None:
    """Write the bundle, or else return what `cannot_meet` says of it."""
    is_tested = new.manifest.policies and not force
    if is_tested and (unmet := unmet_policies(Model(Predictor(storage, "cpu", bundle=new)))):
        return cannot_meet(unmet)
    copy_bundle(new, storage)
    return None


def _advice(command: str, storage: Storage) -> str:
    model = shlex.quote(str(storage))
    return (
        "To put it in place, loosen the policy with `sepnet select --save` or remove it with "
        f"--forget, then run `sepnet {command} {model}`. With --force, that command goes ahead "
        "although requests for the policy will fail."
    )
