"""A user's ONNX file, checked and cut down to the nodes that give its score."""

from pathlib import Path

import onnx
import onnx.inliner
from onnx import TensorProto, helper

from sepnet._errors import InputError, listing
from sepnet._onnx import parts_of

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_MIN_IR_VERSION = 4  # before it, every weight had to be an input too


def read_score_graph(path: Path) -> tuple[onnx.ModelProto, str]:
    """The model with one output and only the inputs that it needs, and the file's name for it."""
    model = onnx.inliner.inline_local_functions(_load(path))
    name, output = _score_output(model.graph, path)
    _keep_only(model.graph, output)
    model.ir_version = max(model.ir_version, _MIN_IR_VERSION)
    if not model.graph.input:
        raise InputError(f"The score of {path} depends on none of its inputs.")
    return model, name


def known_texts(graph: onnx.GraphProto, input_name: str) -> set[str]:
    """The texts that an input may be compared with, such as a one-hot encoder's categories."""
    constants: dict[str, onnx.TensorProto | onnx.NodeProto] = {
        **{each.name: each for each in graph.initializer},
        **{node.output[0]: node for node in graph.node if node.op_type == "Constant"},
    }
    reached = {input_name}
    texts: set[bytes] = set()
    for node in graph.node:
        sources = _sources(node)
        if reached.isdisjoint(sources):
            continue
        reached.update(node.output)
        for holder in (node, *(constants[name] for name in sources & constants.keys())):
            texts.update(*(each.strings for each in parts_of(holder, onnx.AttributeProto)))
            texts.update(*(each.string_data for each in parts_of(holder, TensorProto)))
    return {text.decode(errors="replace") for text in texts}


def _load(path: Path) -> onnx.ModelProto:
    try:
        content = path.read_bytes()
    except OSError as fault:
        raise InputError(f"Cannot read the base model {path}: {fault.strerror}.") from None
    try:
        model = onnx.load_from_string(content)
    except Exception:  # protobuf's own, which is no dependency of ours
        model = onnx.ModelProto()
    if not model.graph.output:
        raise InputError(
            f"{path} is not an ONNX model. Export the model with a converter, such as skl2onnx, "
            "onnxmltools or torch.onnx."
        )
    if any(each.data_location == TensorProto.EXTERNAL for each in parts_of(model, TensorProto)):
        raise InputError(
            f"{path} keeps its weights in other files, which a bundle cannot hold. Save it as one "
            "file, with onnx.save(onnx.load(path), new_path)."
        )
    return model


def _score_output(graph: onnx.GraphProto, path: Path) -> tuple[str, onnx.ValueInfoProto]:
    """The name of the one output that is no label, and the tensor that holds its numbers."""
    producers = {name: node for node in graph.node for name in node.output}
    scores = {}
    for output in graph.output:
        node = producers.get(output.name)
        while node and node.op_type == "Identity":
            node = producers.get(node.input[0])
        dtype = output.type.tensor_type.elem_type
        if node and node.op_type == "ZipMap":
            scores[output.name] = (node.input[0], int(TensorProto.FLOAT))
        elif dtype in _FLOATS and "label" not in output.name.lower():
            scores[output.name] = (output.name, dtype)
    if not scores:
        raise InputError(
            f"{path} gives no score, only {listing(each.name for each in graph.output)}. Export it "
            "with its probabilities, as a float or a double."
        )
    if len(scores) > 1:
        raise InputError(
            f"The score of {path} could be any of {listing(scores)}. Keep one of those outputs, as "
            "onnx.utils.extract_model does."
        )
    (name,) = scores
    return name, helper.make_tensor_value_info(*scores[name], shape=None)


def _keep_only(graph: onnx.GraphProto, output: onnx.ValueInfoProto) -> None:
    """An exporter declares inputs that it never reads, and the target may be among them."""
    needed = {output.name}
    nodes = []
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            nodes.append(node)
            needed |= _sources(node)
    weights = [each for each in graph.initializer if each.name in needed]
    needed -= {each.name for each in weights}
    inputs = [each for each in graph.input if each.name in needed]
    graph.CopyFrom(helper.make_graph(nodes[::-1], graph.name, inputs, [output], weights))


def _sources(node: onnx.NodeProto) -> set[str]:
    """The tensors that a node reads, with those that its branches and loops read."""
    return {name for each in parts_of(node, onnx.NodeProto) for name in each.input if name}
