"""One trade-off as a standalone ONNX model: raw inputs in, finished predictions out."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._arrays import TensorSpec
from .._documents import Notice
from .._errors import SepnetError, listing, quote
from .._onnx import Builder, Session, opsets_of
from .._task import has_classes, has_options
from .batch import TradeOff
from .notices import constant_predictor, ungrouped_rows
from .predictor import Predictor

FORMAT_VERSION = 1
_TOLERANCE = 1e-3  # far above the rounding that folding the weights brings


def freeze(predictor: Predictor, trade_off: TradeOff) -> bytes:
    """The encoder's nodes, then the network at one ray, then each target's nodes."""
    import onnx

    network = predictor.network
    ray = np.array(trade_off.ray)
    model = network.frozen(ray, trade_off.phi)
    op = Builder(opsets_of(model))
    with _as_reason():
        encoded = predictor.encoder.freeze(op, network.inputs)
    outputs = op.include(model, encoded)
    samples = network.run(predictor.sample().tensors, ray, trade_off.phi)
    for target, raw, sample in zip(predictor.task.targets, outputs, samples, strict=True):
        output = op.cast(raw, float)
        if has_options(target):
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
    ray, phi, *_ = trade_off
    scores = predictor.selector.score(tuple(ray), phi, trade_off.allow)
    rows = len(predictor.holdout.rows) if predictor.holdout else predictor.manifest.front.rows
    facts = {
        "format_version": FORMAT_VERSION,
        **predictor.answer(phi),
        "ray": ray,
        "policy": trade_off.policy,
        "scores": scores.metrics,
        "scored_ray": scores.ray,
        "dominated": bool(predictor.selector.dominating(scores, phi, trade_off.allow)),
        "warnings": [
            *constant_predictor(scores),
            *ungrouped_rows(scores, rows),
            *predictor.encoder.frozen_notices(),
        ],
        "classes": {t.name: t.classes for t in predictor.task.targets if has_classes(t)},
    }
    if chooser := predictor.task.chooser:
        facts["options"] = chooser.options
        facts["outcomes"] = [each.name for each in chooser.outcomes]
        facts["allow"] = trade_off.allow or chooser.options
    return {name: json.dumps(fact, ensure_ascii=False) for name, fact in facts.items()}


def _check(frozen: bytes, predictor: Predictor, trade_off: TradeOff) -> None:
    """Run the file before anyone gets it, against the model that it was made from."""
    with _as_reason():
        feeds, tensors = predictor.encoder.probes(predictor.sample().tensors)
        outputs = Session(frozen).run_named(feeds)
    expected = predictor.network.run(tensors, np.array(trade_off.ray), trade_off.phi)
    task = predictor.task
    for target, raw in zip(task.targets, task.only(trade_off.allow, expected), strict=True):
        wanted = target.predict(raw)
        got = {part: outputs[f"{target.name}.{part}"] for part in wanted}
        if target.differ(got, wanted, _TOLERANCE):
            name = quote(target.name)
            raise _cannot_freeze(f"Its predictions of {name} differ from the model's.")


@contextmanager
def _as_reason() -> Iterator[None]:
    """An error in this block is the reason that the model cannot be frozen."""
    try:
        yield
    except SepnetError as fault:
        raise _cannot_freeze(str(fault)) from None


def _cannot_freeze(reason: str) -> SepnetError:
    return SepnetError(f"This model cannot be frozen. {reason}", code="cannot_freeze")
