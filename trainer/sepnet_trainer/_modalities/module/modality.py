"""A user's module, loaders and losses, as a problem for SEO."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from hashlib import sha256
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._bundle import MAX_HOLDOUT_ROWS
from sepnet._errors import WrongTypeError, quote
from sepnet._onnx import Network
from sepnet._pareto import PhiValue, TunedPhi
from sepnet._runtime import scorer_of
from sepnet._task import Target, Task
from ..._config import Schedule
from ..._export import Export, verified_graph
from ..._run import Reporter, Run, checksum
from ..._seo import Loss, Problem, SEPNet, Trained, named_layers, validation_on
from ..modality import Modality
from .adapter import Adapter, as_pair, as_rows, peek, with_working_example
from .arguments import Objective, outputs_by_target, placed, target_names, task_of
from .loader import Loader, ShardedLoader, loader_checksum

_PROBE_ROWS = 2_048
_LEARNING_RATE = 0.003


class ModuleModality(Modality):
    def __init__(
        self,
        module: nn.Module,
        condition: Sequence[str],
        objectives: Sequence[Objective],
        loaders: Mapping[str, Iterable[object]],
        schedule: Schedule,
        reporter: Reporter,
    ) -> None:
        self._objectives = objectives
        self._loader = cast(Loader, loaders["training"])
        first, batches = peek(self._loader)
        self._targets = targets = target_names(objectives, labels=as_pair(first)[1])
        adapter = Adapter(deepcopy(module).cpu(), outputs_by_target(objectives, targets))
        self._adapter = adapter
        self._probe = adapter.collect(batches, _PROBE_ROWS)
        del batches  # it keeps a DataLoader's workers alive
        self._validation = as_rows(adapter.collect(loaders["validation"], MAX_HOLDOUT_ROWS))
        self._holdout = as_rows(adapter.collect(loaders["test"], MAX_HOLDOUT_ROWS))
        example = self._probe[0]
        self._batch_size = len(example.labels[targets[0]])
        self._encoder = adapter.encoder(example.inputs)
        self._task, self._score_graphs = task_of(adapter, objectives, targets, example)
        layers = named_layers(adapter.module, condition)
        self._network = SEPNet(adapter, layers, len(objectives), example.inputs)
        # Export it untrained, so that whatever cannot be served is refused before any training.
        phi = PhiValue(schedule.alpha, schedule.lambda_)
        self._graph(self._network, TunedPhi(found=phi, low=phi, high=phi))
        self.scored_sha256 = checksum([self._validation, self._holdout])
        training = loader_checksum(self._loader, adapter, reporter)
        self.data_sha256 = sha256(f"{training}{self.scored_sha256}".encode()).hexdigest()
        self.identity = _describe_model(module, self._task)
        self.notes: list[str] = []

    def problem(self, run: Run) -> Problem:
        for note in self.notes:
            run.reporter.say(f"Warning: {note}")
        shard = ShardedLoader(self._loader, run.group)
        scorer = scorer_of(self._task, self._score_graphs)
        rows = self._validation
        return Problem(
            network=self._network,
            losses={
                each.name: _loss(
                    each, target, self._adapter.targets.index(target), run.group.device
                )
                for each, target in zip(self._objectives, self._targets, strict=True)
            },
            batches=lambda epoch: map(self._adapter.batch, shard.batches(epoch)),
            steps=shard.steps,
            learning_rate=_LEARNING_RATE,
            probe=self._probe,
            validation=validation_on(rows, self._batch_size, scorer, rows.labels, run),
        )

    def export(self, trained: Trained, run: Run) -> Export:
        graph = self._graph(trained.network, trained.phi)
        ray = np.array(self._task.ray(None))
        tried = with_working_example(
            self._encoder, Network(graph), self._validation.inputs, ray, trained.phi.found
        )
        if tried is None:
            run.reporter.say(
                "Warning: The module's outputs are not finite for any made-up example."
            )
        return Export(graph, tried or self._encoder, self._task, self._holdout, self._score_graphs)

    def _graph(self, network: SEPNet, phi: TunedPhi) -> bytes:
        return verified_graph(network, phi, self._holdout.inputs, self._batch_size)


def _loss(objective: Objective, target: str, position: int, device: torch.device) -> Loss:
    """`position` is that of the target's output."""
    loss = placed(objective.loss, device)

    def mean_loss(outputs: Sequence[Tensor], labels: Mapping[str, Tensor]) -> Tensor:
        losses = loss(outputs[position], labels[target])
        if not isinstance(losses, Tensor):
            raise WrongTypeError.of(f"The loss of {quote(objective.name)}", losses, "a tensor")
        return losses.mean()

    return Loss(mean_loss)


def _describe_model(module: nn.Module, task: Task) -> str:
    """The layers, targets and objectives. Checkpoints are found by this text, so it is fixed."""
    targets = ", ".join(map(_describe_target, task.targets))
    objectives = ", ".join(
        f"Objective(name={each.name!r}, metric=Metric(target={each.metric.target!r}, "
        f"kind={each.metric.kind.name!r}, grouping=None))"
        for each in task.objectives
    )
    return f"{module}targets=[{targets}] objectives=[{objectives}] groupings=[] weight_column=None"


def _describe_target(target: Target) -> str:
    if target.class_names:
        fields = f"kind='classes', name={target.name!r}, classes={[*target.class_names]!r}"
        return f"ClassTarget({fields}, threshold=0.5)"
    return f"NumericTarget(kind='numeric', name={target.name!r}, centre=0.0, scale=1.0)"
