"""From torch to ONNX, and the check that the two agree."""

import io
import logging
import warnings
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from sepnet._arrays import Array, Floats, Tensors, row_count, take_rows
from sepnet._errors import TrainingError
from sepnet._onnx import PHI, RAY, Network, Session, rows_per_call
from sepnet._pareto import PhiValue, TunedPhi, spread_rays
from .._seo import SEPNet, infer

Original = Callable[[Tensors, Floats, PhiValue], Sequence[Array]]
"""The trained model itself: each target's output for these rows, at one ray and phi."""

OPSET = 20
IR_VERSION = 10

_BATCH_SIZES = (1, 2, 7, 257)
_TOLERANCE = 1e-4


class _Positional(nn.Module):
    """Gives the exporter what it wants: a module whose arguments are tensors."""

    def __init__(self, function: Callable[..., Any], owner: nn.Module | None) -> None:
        super().__init__()
        self.function = function
        self.network = owner

    def forward(self, *tensors: Tensor) -> Any:
        return self.function(*tensors)


def export_function(
    function: Callable[..., Any],
    example: Mapping[str, Tensor],
    outputs: Sequence[str],
    owner: nn.Module | None = None,
    ragged: Container[str] = (),
) -> onnx.ModelProto:
    """Trace a function of batched tensors. `owner` holds the weights that it uses.

    The `ragged` inputs take any length along their second axis.
    """
    # The exporter takes a size of 1 for a constant, so the example is always three rows.
    rows = tuple(tensor[torch.arange(3) % len(tensor)].cpu() for tensor in example.values())
    batch = {0: torch.export.Dim("batch")}
    length = {1: torch.export.Dim("length")}
    try:
        with _hushed():
            program = torch.onnx.export(
                _Positional(function, owner).eval(),
                rows,
                input_names=list(example),
                output_names=list(outputs),
                dynamic_shapes=(tuple(batch | length if n in ragged else batch for n in example),),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as fault:
        cause = str(fault.__cause__ or fault).strip().splitlines()[0]
        raise TrainingError(f"it cannot be exported to ONNX ({cause[:200]})") from fault
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    _strip_provenance(model)
    return model


def checked_export(
    function: Callable[..., Tensor],
    example: Mapping[str, Tensor],
    trial: Mapping[str, Tensor],
    output: str,
    owner: nn.Module,
    ragged: Container[str] = (),
) -> onnx.ModelProto:
    """`export_function` for one output, which must agree with torch's on the `trial` rows."""
    model = export_function(function, example, [output], owner, ragged)
    (got,) = Session(model.SerializeToString()).run({n: t.numpy() for n, t in trial.items()})
    if difference := disagreement(got, function(*trial.values()).detach().numpy()):
        raise TrainingError(f"ONNX Runtime and torch differ {difference}")
    return model


def verified_graph(
    network: SEPNet, phi: TunedPhi, rows: Tensors, batch: int, ragged: Container[str] = ()
) -> bytes:
    """A graph of `network(inputs, ray, phi)`, in which each row has its own ray and phi."""
    original = partial(infer, network.eval(), batch=batch)
    objectives = network.objectives
    first = take_rows(rows, slice(1))
    example = {name: torch.as_tensor(array) for name, array in first.items()}
    names = output_names(len(original(first, spread_rays(objectives, objectives)[0], phi.found)))

    def call(*tensors: Tensor) -> Any:
        return network(dict(zip(example, tensors[:-2], strict=True)), *tensors[-2:])

    condition = {RAY: torch.full((1, objectives), 1 / objectives), PHI: torch.ones(1, 2)}
    try:
        model = export_function(call, {**example, **condition}, names, network, ragged)
    except TrainingError as fault:
        raise TrainingError(f"The network cannot be served: {fault}.") from fault.__cause__
    _count_rows_of(next(iter(rows)), model)
    graph: bytes = model.SerializeToString()
    verify(graph, original, rows, objectives, phi)
    return graph


def output_names(targets: int) -> list[str]:
    return [f"output_{index}" for index in range(targets)]


def verify(graph: bytes, original: Original, rows: Tensors, objectives: int, phi: TunedPhi) -> None:
    """Run the graph both ways that a server does, at several batch sizes, rays and phis."""
    network = Network(graph)
    rays = spread_rays(objectives + 1, objectives)
    for size, at in zip(_BATCH_SIZES, (phi.found, phi.low, phi.high, phi.found), strict=True):
        batch = take_rows(rows, np.arange(min(size, 1 + rows_per_call(rows))) % row_count(rows))
        at_ray = network.over(batch)
        for ray in rays:
            expected = original(batch, ray, at)
            for outputs in (at_ray(ray, at), network.run(batch, ray, at)):
                for got, wanted in zip(outputs, expected, strict=True):
                    if difference := disagreement(got, wanted):
                        raise TrainingError(
                            f"The export is wrong: at ray {ray.round(3).tolist()} and batch size "
                            f"{row_count(batch)}, ONNX Runtime and torch differ {difference}.",
                            code="export_mismatch",
                        )


def disagreement(got: Array, wanted: Array) -> str | None:
    if got.shape != wanted.shape:
        return f"in shape, {got.shape} against {wanted.shape}"
    largest = np.abs(got - wanted).max()
    return None if largest <= _TOLERANCE * max(1, np.abs(wanted).max()) else f"by {largest:.3g}"


def _count_rows_of(feature: str, model: onnx.ModelProto) -> None:
    """The exporter reads the batch size off any input, but a sweep has one ray for all its rows."""
    for node in model.graph.node:
        if node.op_type == "Shape" and node.input[0] in (RAY, PHI):
            node.input[0] = feature


def _strip_provenance(model: onnx.ModelProto) -> None:
    """The exporter records stack traces, which hold the paths of the machine that trained."""
    del model.metadata_props[:]
    graphs = [model.graph]
    for graph in graphs:
        for part in (
            graph,
            *graph.node,
            *graph.input,
            *graph.output,
            *graph.value_info,
            *graph.initializer,
        ):
            part.ClearField("metadata_props")
            part.ClearField("doc_string")
        graphs += [a.g for node in graph.node for a in node.attribute if a.HasField("g")]


@contextmanager
def _hushed() -> Iterator[None]:
    """The exporter's remarks are about its own internals. `verify` is what tells if it worked."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
