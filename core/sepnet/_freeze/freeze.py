"""The whole frozen model: raw inputs, the network at one ray, and finished predictions."""

import json
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from sepnet._arrays import Array
from sepnet._choice.notices import constant_predictor, ungrouped_rows
from sepnet._documents import Notice
from sepnet._errors import listing
from sepnet._freeze.check import cannot_freeze, check_frozen
from sepnet._freeze.fold import fold
from sepnet._freeze.table import encode_columns
from sepnet._inputs.table_encoder import FEATURES, TableEncoder
from sepnet._pareto.phi import PhiValue
from sepnet._runtime.builder import PREFIX, Builder
from sepnet._runtime.engine import Engine
from sepnet._runtime.stages import extract
from sepnet._task.targets import ClassTarget, Target

FORMAT_VERSION = 1


def freeze(engine: Engine, ray: list[float], phi: PhiValue) -> bytes:
    model, encoder, op = _network_at(engine, ray, phi), engine.manifest.encoder, Builder()
    network = onnx.compose.add_prefix_graph(model.graph, PREFIX)

    if isinstance(encoder, TableEncoder):
        inputs = encode_columns(op, encoder, PREFIX + FEATURES)
    else:
        inputs = [_outside(op, each) for each in network.input]
    op.nodes += network.node
    example = engine.network.run(engine.sample(), np.array(ray), phi)
    outputs = [
        finished
        for target, raw, sample in zip(engine.task.targets, network.output, example, strict=True)
        for finished in _finish(op, target, raw.name, sample)
    ]

    if shared := {each.name for each in inputs} & {each.name for each in outputs}:
        raise cannot_freeze(
            f"An input and an output would both be called {listing(sorted(shared))}, which ONNX "
            "forbids. Rename the column, and train again."
        )

    constants = [*op.constants, *network.initializer]
    model.graph.CopyFrom(helper.make_graph(op.nodes, engine.name, inputs, outputs, constants))
    model.producer_name, model.producer_version = "sepnet", ""
    helper.set_model_props(model, _metadata(engine, ray, phi))
    content: bytes = model.SerializeToString()
    check_frozen(content, engine, ray, phi)
    return content


def _network_at(engine: Engine, ray: list[float], phi: PhiValue) -> onnx.ModelProto:
    """The bundle's graph, with constants in place of its conditioner, and those folded away."""
    network = engine.network
    whole = onnx.load_from_string(network.graph)
    conditioning = network.conditioning(np.array(ray), phi)
    outputs = [each.name for each in whole.graph.output]
    shaped = onnx.shape_inference.infer_shapes(whole)
    model = extract(shaped, [*network.feature_names, *conditioning], outputs)
    del model.graph.input[len(network.feature_names) :]
    for name, values in conditioning.items():
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    fold(model.graph, conditioning)
    return model


def _outside(op: Builder, inner: ValueInfoProto) -> ValueInfoProto:
    """The pixels, or an input of a user's own network, under its own name again."""
    outer = ValueInfoProto(name=inner.name.removeprefix(PREFIX), type=inner.type)
    outer.type.tensor_type.shape.dim[0].dim_param = "batch"
    op("Identity", outer.name, output=inner.name)
    return outer


def _finish(op: Builder, target: Target, raw: str, sample: Array) -> Sequence[ValueInfoProto]:
    """What `target.present` does, as outputs named after the target."""

    def output(part: str, tensor: str, shape: Sequence[int], kind: int) -> ValueInfoProto:
        name = op("Identity", tensor, output=f"{target.name}.{part}")
        return helper.make_tensor_value_info(name, kind, ["batch", *shape])

    raw, shape = op("Cast", raw, to=TensorProto.DOUBLE), target.decode(sample).shape[1:]
    if not isinstance(target, ClassTarget):
        values = op("Add", op("Mul", op("Reshape", raw, [0, *shape]), target.scale), target.centre)
        return [output("value", values, shape, TensorProto.DOUBLE)]
    logits = op("Reshape", raw, [0, sample.size])
    probabilities = op("Softmax", op("Mul", logits, [0.0, 1.0]) if sample.size == 1 else logits)
    if target.binary:
        positive = op("GreaterOrEqual", op("Gather", probabilities, 1, axis=1), target.threshold)
        decisions = op("Cast", positive, to=TensorProto.INT64)
    else:
        decisions = op("ArgMax", probabilities, axis=1, keepdims=0)
    return [
        output("label", op("Gather", target.classes, decisions), [], TensorProto.STRING),
        output("probabilities", probabilities, shape, TensorProto.DOUBLE),
    ]


def _metadata(engine: Engine, ray: list[float], phi: PhiValue) -> dict[str, str]:
    scores = engine.chooser.score(tuple(ray), phi)
    rows = len(engine.holdout.rows) if engine.holdout else engine.manifest.front.rows
    facts = {
        "format_version": FORMAT_VERSION,
        **engine.answer(phi),
        "ray": ray,
        "scores": scores.metrics,
        "scored_ray": scores.ray,
        "dominated": bool(engine.chooser.dominating(scores, phi)),
        "warnings": [*constant_predictor(scores), *ungrouped_rows(scores, rows)],
        "classes": {t.name: t.classes for t in engine.task.targets if isinstance(t, ClassTarget)},
    }
    return {name: json.dumps(fact, ensure_ascii=False) for name, fact in facts.items()}


def warnings_in(frozen: bytes) -> list[Notice]:
    facts = {each.key: each.value for each in onnx.load_from_string(frozen).metadata_props}
    warnings: list[Notice] = json.loads(facts["warnings"])
    return warnings
