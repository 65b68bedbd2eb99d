"""A bundle whose options have new prices. Its base models and held-out rows stay as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from .._arrays import Array, Floats
from .._bundle import (
    GRAPH,
    HOLDOUT,
    Baseline,
    Bundle,
    Summary,
    TrainingScores,
    amended,
    dump_holdout,
    parse_holdout,
)
from .._choice import front_to_store
from .._errors import InputError, listing, quote, suggestion
from .._runtime import Predictor
from .._task import (
    FACTORS,
    OptionOutcome,
    OptionTarget,
    Prices,
    Task,
    default_reference,
    is_priced,
    parse_prices,
)


def repriced(
    folder: Path, bundle: Bundle, maximize: Sequence[str], minimize: Sequence[str]
) -> Bundle:
    """Each entry is NAME=OPTION:PRICE,... An option that it does not name keeps its price."""
    old = Predictor(folder, "cpu", bundle=bundle)
    if not (old.task.options and old.holdout):
        raise InputError(
            "Only a model that chooses among options, and has held-out rows, takes prices."
        )
    before = target = cast(OptionTarget, old.task.targets[0])
    for entry, maximised in (*((e, True) for e in maximize), *((e, False) for e in minimize)):
        target = _with_prices(target, *_read_entry(entry, maximised, target))
    priced = [each.name for each in target.outcomes if each.constants]
    for option, own in target.untried.items():
        if lacking := [name for name in priced if name not in own]:
            raise InputError(
                f"The new option {quote(option)} needs a price in {listing(lacking)} too."
            )

    phi, even = old.manifest.phi.found, np.array(old.task.ray(None))
    factors = target.factors(target.quantities(old.holdout.outputs_at(even, phi)[0]))
    is_changed = (target.prices[: len(target.options)] != before.prices[: len(target.options)]).any(
        axis=0
    )
    task = Task.model_validate(
        {name: getattr(old.task, name) for name in Task.model_fields} | {"targets": [target]}
    )
    files = {**bundle.files}
    if is_changed.any():
        files[GRAPH] = _with_factors(files[GRAPH], factors, is_changed)
        holdout = parse_holdout(files[HOLDOUT], old.network.feature_names, task)
        if holdout.head:
            head = _with_factors(holdout.head, factors, is_changed)
            files[HOLDOUT] = dump_holdout(replace(holdout, head=head), task)

    new = Predictor(folder, "cpu", bundle=amended(bundle, files, task=task, certificates=[]))
    assert new.holdout is not None
    front = front_to_store(new.holdout, task, phi)
    seen = [each.metrics for each in front.scores]
    changed = [each.name for each, flag in zip(target.outcomes, is_changed, strict=True) if flag]
    label, *_ = target.series(new.holdout.outputs_at(even, phi)[0])
    return amended(
        new.bundle,
        files,
        front=front,
        reference=bundle.manifest.reference
        | {n: default_reference(task, n, seen) for n in changed},
        training_scores=_rescaled(old, new, changed),
        baseline=_with_summary(bundle.manifest.baseline, Summary.of(label, is_output=True)),
    )


def _read_entry(entry: str, maximised: bool, target: OptionTarget) -> tuple[OptionOutcome, Prices]:
    name, _, source = map(str.strip, entry.partition("="))
    priced = {each.name: each for each in target.outcomes if each.constants}
    if name not in priced or not is_priced(source):
        advice = suggestion(name, priced) if priced else "All its outcomes are logged."
        raise InputError(
            f"{quote(entry)} must give prices for an outcome that has some, as in "
            f"'cost=small:0.1,large:4'. {advice}"
        )
    outcome, prices = priced[name], parse_prices(name, source)
    if outcome.maximised != maximised:
        raise InputError(
            f"Give {quote(name)} with --{'maximize' if outcome.maximised else 'minimize'}."
        )
    if outcome.per and not prices.per and any(prices.by_option.values()):
        option, price = next(iter(prices.by_option.items()))
        raise InputError(
            f"{quote(name)} was trained as a price times {quote(outcome.per)}. Write each price "
            f"as {option}:{price:g}*{outcome.per}, or train again."
        )
    if prices.per not in (None, outcome.per):
        raise InputError(
            f"{quote(name)} was not trained as a price times {quote(prices.per)}. Train again."
        )
    return outcome, prices


def _with_prices(target: OptionTarget, outcome: OptionOutcome, given: Prices) -> OptionTarget:
    """A new name becomes an option, unless it may be a misspelling of one that is left out."""
    prices: Mapping[str, float] = given.by_option
    left_out = [name for name in target.offered if name not in prices]
    for name in (name for name in prices if left_out and name not in target.offered):
        raise InputError(
            f"There is no option {quote(name)}. {suggestion(name, left_out)} To add it, give every "
            "option's price.",
            code="unknown_option",
        )
    old = outcome.new_prices or outcome.constants
    new = [prices.get(name, price) for name, price in zip(target.options, old, strict=True)]
    outcomes = [
        e.model_copy(update={"new_prices": new}) if e == outcome else e for e in target.outcomes
    ]
    untried = {
        name: target.untried.get(name, {}) | {outcome.name: price}
        for name, price in prices.items()
        if name not in target.options
    }
    return target.changed(outcomes=outcomes, untried=target.untried | untried)


def _with_factors(graph: bytes, factors: Floats, is_changed: Array) -> bytes:
    import onnx

    model = onnx.load_from_string(graph)
    for constant in (each for each in model.graph.initializer if each.name == FACTORS):
        old = onnx.numpy_helper.to_array(constant).reshape(factors.shape)
        new = np.where(is_changed, factors, old).ravel()
        constant.CopyFrom(onnx.numpy_helper.from_array(new, FACTORS))
        content: bytes = model.SerializeToString()
        return content
    raise InputError("An earlier sepnet built these prices into the model. Train it once more.")


def _rescaled(old: Predictor, new: Predictor, names: Sequence[str]) -> TrainingScores | None:
    """The training scores, with the new outcomes' range. They only say which rays to test first."""
    if not (scores := old.manifest.training_scores):
        return None
    phi = old.manifest.phi.found
    metrics, errors = {**scores.metrics}, {**scores.errors}
    for name in names:
        before, after = ([each.metrics[name] for each in p.selector.front(phi)] for p in (old, new))
        stretch = float(np.ptp(after) / (np.ptp(before) or 1))
        shift = min(after) - stretch * min(before)
        metrics[name] = [e if e is None else stretch * e + shift for e in metrics[name]]
        errors[name] = [e and stretch * e for e in errors.get(name, [None] * len(scores.rays))]
    return scores.model_copy(
        update={"metrics": metrics, "errors": errors, "is_rough": scores.is_rough or bool(names)}
    )


def _with_summary(baseline: Baseline | None, summary: Summary) -> Baseline | None:
    """Other prices choose other options, which is no drift."""
    if baseline is None:
        return None
    summaries = [
        summary if each.is_output and each.name == summary.name else each
        for each in baseline.summaries
    ]
    return baseline.model_copy(update={"summaries": summaries})
