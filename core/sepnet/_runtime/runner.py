"""`Runner`: every graph of a model, and the order in which rows go through them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Tensors, row_count
from .._base_graphs import BaseGraph, RowName
from .._bundle import GRAPH, Holdout, score_file
from .._choice import as_signals, on_lattice
from .._inputs import FEATURES, Encoder
from .._onnx import Builder, Device, Network, ScoreGraph, Session
from .._pareto import PhiValue
from .._series import Series
from .._task import LabelledRows, Scorer, Task

if TYPE_CHECKING:
    import onnx


class Pass(NamedTuple):
    """What came of some rows' way through a model's graphs."""

    outputs: list[Array]
    """One for each target."""
    scored: Tensors
    """The rows as `Runner.score` gives them, so that nothing need score them again."""
    work: Array | None = None
    """What each row took, as a share of the full model's work, if the ray can change that."""


class Runner:
    """Runs encoded rows through the base graph, if the model has one, and then the SEPNet."""

    def __init__(
        self,
        encoder: Encoder,
        base: BaseGraph | None,
        files: Mapping[str, bytes],
        device: Device = "cpu",
        threads: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.base = base
        self.has_base_models = base is not None or encoder.feature_count > 0
        """Whether the ray acts only on their few scores, which say little of a row's inputs."""
        self.is_costly = encoder.is_costly or (base is not None and base.is_costly)
        """Whether a few bytes can take long to answer, which a server must not do on its loop."""
        is_light = self.has_base_models and not (base and base.is_costly)
        if is_light and device == "cuda":
            Session(files[GRAPH], device)  # which refuses a machine without a GPU
        # Trees and small heads gain nothing from a GPU, and would each hold its memory.
        self.network = Network(files[GRAPH], "cpu" if is_light else device, threads)
        self.device = self.network.device
        self._base_graph = files[base.file] if base else b""
        self._threads = threads

    def run(
        self,
        tensors: Tensors,
        rays: Floats,
        phi: PhiValue | Floats,
        row_name: RowName = "row {}".format,
    ) -> Pass:
        """Run encoded rows. `rays` and `phi` are each one for all the rows, or one for each."""
        scored = self.score(tensors, row_name)
        return Pass(self.network.run(scored, rays, phi), scored)

    def work(self, tensors: Tensors) -> Array:
        """What each row takes in the full model, in units that all its rows share."""
        return self.encoder.lengths(tensors) if self.is_costly else np.ones(row_count(tensors))

    def score(self, tensors: Tensors, row_name: RowName = "row {}".format) -> Tensors:
        """Encoded rows as the SEPNet takes them: with the base graph's scores as last features."""
        if self.base is None:
            return tensors
        return self.base.append_scores(self._base_session, tensors, row_name)

    def score_for_drift(self, tensors: Tensors, row_name: RowName = "row {}".format) -> Tensors:
        """As much of `score` as `watched` needs."""
        return self.score(tensors, row_name)

    def watched(self, scored: Tensors, task: Task, phi: PhiValue) -> tuple[Tensors, list[Array]]:
        """The rows for `series`, and their outputs at the one ray of a baseline."""
        return scored, self.network.run(scored, np.array(task.ray(None)), phi)

    def series(self, scored: Tensors) -> list[Series]:
        """What is watched for drift in the inputs, and in the base graph's scores."""
        inputs = self.encoder.series(scored)
        if self.base is None:
            return inputs
        return inputs + self.base.series(scored[FEATURES][:, self.encoder.feature_count :])

    def holdout(
        self,
        scored: LabelledRows,
        task: Task,
        phi: PhiValue,
        rays: Sequence[Sequence[float]] = (),
        *,
        keeps_inputs: bool = False,
    ) -> Holdout:
        """What a bundle stores of these rows. If that is a lattice, it has these `rays` too."""
        rows = replace(scored, inputs=self.network.inputs_in(scored.inputs))
        if keeps_inputs:
            return Holdout(rows)
        if self.has_base_models:
            return as_signals(rows, self.network)
        # The first layer that the ray acts on may be the very first, which would give a row away.
        return on_lattice(rows, self.network, self.encoder.row_cost, task, phi, rays)

    def freeze(self, op: Builder, network: "onnx.ModelProto", ray: Floats) -> list[str]:
        """`run` as ONNX nodes, after the encoder's. `network` is the SEPNet at the ray."""
        import onnx

        first = [*self._base_session.inputs.values()] if self.base else self.network.inputs
        tensors = self.encoder.freeze(op, first)
        if self.base:
            scores = self.base.freeze(op, onnx.load_from_string(self._base_graph), tensors)
            features = tensors.get(FEATURES)
            tensors[FEATURES] = op("Concat", features, scores, axis=1) if features else scores
        return op.include(network, [tensors[name] for name in self.network.feature_names])

    @cached_property
    def _base_session(self) -> Session:
        if self.base and self.base.is_costly:
            return Session(self._base_graph, self.device, self._threads)
        return Session(self._base_graph, threads=1)


def scorer_of(task: Task, files: Mapping[str, bytes]) -> Scorer:
    """A task's scorer, with the graphs of a user's own scores from among a bundle's files."""
    names = {score_file(index): name for index, name in enumerate(task.names)}
    return Scorer(task, {names[file]: ScoreGraph(files[file]) for file in names if file in files})
