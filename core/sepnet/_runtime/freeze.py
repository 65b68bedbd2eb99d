"""One trade-off as a standalone ONNX model: raw inputs in, finished predictions out."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._arrays import Array, Tensors, TensorSpec, row_count, take_rows
from .._choice import notices
from .._documents import Notice
from .._errors import InputError, SepnetError, listing, quote
from .._onnx import Builder, Session, opsets_of
from .._task import Menu
from .batch import TradeOff
from .predictor import Predictor
from .runner import Runner

FORMAT_VERSION = 1
_TOLERANCE = 1e-3  # far above the rounding that folding the weights brings


def freeze(predictor: Predictor, trade_off: TradeOff) -> bytes:
    """A frozen model's file: the encoder's nodes, the graphs at one ray, and the targets'."""
    import onnx

    if predictor.menu_of(trade_off.policy, ()).explore:
        raise _cannot_freeze("Its policy explores, which a file cannot. Give the bounds alone.")
    runner = predictor.runner
    ray = np.array(trade_off.ray)
    model = runner.network.frozen(ray, trade_off.phi)
    op = Builder(opsets_of(model))
    with _as_reason():
        outputs = runner.freeze(op, model, ray)
    samples = runner.run(predictor.sample().tensors, ray, trade_off.phi).outputs
    for target, raw, sample in zip(predictor.task.targets, outputs, samples, strict=True):
        output = op.cast(raw, float)
        if trade_off.allow:
            output = op("Add", output, target.penalty(trade_off.allow))
        frozen = target.freeze(op, output, sample)
        for part, like in target.predict(sample).items():
            op.output(TensorSpec(f"{target.name}.{part}", like.dtype, like.shape[1:]), frozen[part])
    if shared := {each.name for each in op.inputs} & {each.name for each in op.outputs}:
        raise _cannot_freeze(
            f"An input and an output would both be called {listing(sorted(shared))}, which ONNX "
            "forbids. Rename the column, and train again."
        )
    model.graph.CopyFrom(op.graph(predictor.name))
    del model.opset_import[:]
    model.opset_import.extend(onnx.helper.make_opsetid(*each) for each in op.opsets.items())
    model.producer_name = "sepnet"
    model.producer_version = ""
    onnx.helper.set_model_props(model, _metadata(predictor, trade_off))
    content: bytes = model.SerializeToString()
    _check(content, predictor, trade_off)
    return content


def frozen_warnings(frozen: bytes) -> list[Notice]:
    import onnx

    facts = {each.key: each.value for each in onnx.load_from_string(frozen).metadata_props}
    warnings: list[Notice] = json.loads(facts["warnings"])
    return warnings


def _metadata(predictor: Predictor, trade_off: TradeOff) -> dict[str, str]:
    """The facts that the file states about itself, each as JSON.

    `scores` and `dominated` are of the held-out rows. They were measured at `scored_ray`, which is
    the nearest stored ray if the bundle has no such rows.
    """
    ray, phi, *_ = trade_off
    scores = predictor.selector.score(tuple(ray), phi, Menu(trade_off.allow))
    rows = len(predictor.holdout.rows) if predictor.holdout else predictor.manifest.front.rows
    facts = {
        "format_version": FORMAT_VERSION,
        **predictor.answer(phi),
        "ray": ray,
        "policy": trade_off.policy,
        "scores": scores.metrics,
        "scored_ray": scores.ray,
        "dominated": bool(predictor.selector.dominating(scores, phi, Menu(trade_off.allow))),
        "warnings": [
            *notices.constant_predictor(scores),
            *notices.ungrouped_rows(scores, rows),
            *predictor.encoder.frozen_notices(),
        ],
        "classes": {t.name: t.class_names for t in predictor.task.targets if t.class_names},
    }
    for target in predictor.task.targets:
        facts |= target.frozen_facts(trade_off.allow)
    return {name: json.dumps(fact, ensure_ascii=False) for name, fact in facts.items()}


def _check(frozen: bytes, predictor: Predictor, trade_off: TradeOff) -> None:
    """Run the file before anyone gets it, against the model that it was made from."""
    with _as_reason():
        feeds, tensors = predictor.encoder.probes(predictor.sample().tensors)
        rows = _accepted_rows(predictor.runner, tensors)
        outputs = Session(frozen).run_named(take_rows(feeds, rows))
    ray = np.array(trade_off.ray)
    expected = predictor.runner.run(take_rows(tensors, rows), ray, trade_off.phi).outputs
    task = predictor.task
    for target, raw in zip(task.targets, task.only(trade_off.allow, expected), strict=True):
        wanted = target.predict(raw)
        got = {part: outputs[f"{target.name}.{part}"] for part in wanted}
        if target.differ(got, wanted, _TOLERANCE):
            name = quote(target.name)
            raise _cannot_freeze(f"Its predictions of {name} differ from the model's.")


def _accepted_rows(runner: Runner, tensors: Tensors) -> Array:
    """The positions of the rows that the base graph does not reject, as a user's model may."""
    rows = np.arange(row_count(tensors))
    while True:
        try:
            runner.score(take_rows(tensors, rows))
        except InputError as fault:
            row = fault.details.get("row")
            if len(rows) == 1 or not isinstance(row, int):
                raise
            rows = np.delete(rows, row)
        else:
            return rows


@contextmanager
def _as_reason() -> Iterator[None]:
    """An error in this block is the reason that the model cannot be frozen."""
    try:
        yield
    except SepnetError as fault:
        raise _cannot_freeze(str(fault)) from None


def _cannot_freeze(reason: str) -> SepnetError:
    return SepnetError(f"This model cannot be frozen. {reason}", code="cannot_freeze")
