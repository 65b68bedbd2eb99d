"""Cutting a SEPNet's graph by what each node depends on.

Nodes that read only the features form the *trunk*, which a sweep runs once for all rays. The
rest is the *head*, which reads the trunk's *signals*, one ray and one phi. Its nodes that read no
signal form the *conditioner*. This needs nothing from the exporter, so it holds for a user's own
network too.
"""

from collections.abc import Container, Iterable, Iterator
from enum import Flag, auto
from typing import NamedTuple

import onnx


class Reads(Flag):
    NOTHING = 0
    FEATURES = auto()
    CONDITION = auto()
    BOTH = FEATURES | CONDITION


class Stages(NamedTuple):
    trunk: onnx.ModelProto
    conditioner: onnx.ModelProto
    head: onnx.ModelProto


def split_stages(content: bytes, condition: Container[str]) -> Stages:
    """`condition` names the inputs that are not features."""
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(content))
    graph = model.graph
    reads = {
        each.name: Reads.CONDITION if each.name in condition else Reads.FEATURES
        for each in graph.input
    }
    outputs = [each.name for each in graph.output]
    needed_by_head = list(outputs)
    for node in graph.node:
        sources = list(sources_of(node))
        union = Reads.NOTHING
        for name in sources:
            union |= reads.get(name, Reads.NOTHING)
        reads.update(dict.fromkeys(node.output, union))
        if union == Reads.BOTH:
            needed_by_head += sources

    def border(side: Reads) -> list[str]:
        return [name for name in dict.fromkeys(needed_by_head) if reads.get(name) == side]

    def inputs(side: Reads) -> list[str]:
        return [each.name for each in graph.input if reads[each.name] == side]

    per_row = border(Reads.FEATURES)
    per_ray = border(Reads.CONDITION)
    return Stages(
        trunk=extract(model, inputs(Reads.FEATURES), per_row),
        conditioner=extract(model, inputs(Reads.CONDITION), per_ray),
        head=extract(model, per_row + inputs(Reads.CONDITION), outputs),
    )


def sources_of(node: onnx.NodeProto) -> Iterator[str]:
    """The tensors that a node reads, those read inside its branches and loops included."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from sources_of(inner)


def extract(
    model: onnx.ModelProto, inputs: Iterable[str], outputs: Iterable[str]
) -> onnx.ModelProto:
    part = onnx.utils.Extractor(model).extract_model(list(inputs), list(outputs))
    # The declared shapes say that rays and rows are equally many, which is no longer so.
    del part.graph.value_info[:]
    for tensor in (*part.graph.input, *part.graph.output):
        for dimension in tensor.type.tensor_type.shape.dim:
            dimension.ClearField("dim_param")
    return part
