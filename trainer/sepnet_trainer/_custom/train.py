"""Module, loaders and losses in, bundle out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from sepnet import Model
from sepnet._bundle.bundle import score_file
from sepnet._bundle.holdout import MAX_HOLDOUT_ROWS
from sepnet._pareto.phi import PhiValue, TunedPhi
from sepnet._runtime.network import ScoreGraph
from sepnet._task.scorer import Scorer
from sepnet._task.task import OWN_SCORE, Task, check_objectives
from sepnet._task.trivial import trivial_scores
from sepnet_trainer._config import Schedule
from sepnet_trainer._custom.adapter import Adapter, as_rows
from sepnet_trainer._custom.objective import Objective, export_score, stored_objective, target_for
from sepnet_trainer._custom.share import Share
from sepnet_trainer._export.graph import verified_graph
from sepnet_trainer._export.publish import Export, publish
from sepnet_trainer._export.report import report
from sepnet_trainer._method.film import SEPNet, named_layers
from sepnet_trainer._method.phi_space import trained_range
from sepnet_trainer._method.problem import Batch, Loss, Problem
from sepnet_trainer._method.seo import optimise
from sepnet_trainer._running.run import checksum, reproducibly, start_run

_PROBE_ROWS = 2_048
_LEARNING_RATE = 0.003


def train_module(
    module: nn.Module,
    *,
    condition: Sequence[str],
    objectives: Sequence[Objective],
    training: Iterable[object],
    validation: Iterable[object],
    test: Iterable[object],
    out: str | os.PathLike[str],
    schedule: Schedule = Schedule(),
    quiet: bool = False,
) -> Model:
    """Train a copy of `module` as a SEPNet, write its bundle to the folder `out`, and load it.

    `condition` names the layers, as `module.named_modules()` does, whose outputs the ray scales
    and shifts. The loaders yield `(inputs, labels)`: the module is called with the inputs by name,
    and its outputs and the labels are matched to the objectives by key, or else in order. `test`
    becomes the bundle's held-out rows. Whatever cannot be exported is refused before training.
    """
    keys = list(dict.fromkeys(objective.key for objective in objectives))
    adapter = Adapter(deepcopy(module).cpu(), keys)
    with reproducibly(schedule.seed):
        probe = adapter.collect(training, _PROBE_ROWS)
        validation_rows = as_rows(adapter.collect(validation, MAX_HOLDOUT_ROWS))
        holdout = as_rows(adapter.collect(test, MAX_HOLDOUT_ROWS))
        example, batch_size = probe[0].inputs, len(probe[0].labels[keys[0]])
        encoder = adapter.encoder(example)
        scorer, score_graphs = _scoring(adapter, objectives, probe[0])
        network = SEPNet(adapter, named_layers(adapter.module, condition), len(objectives), example)

        def export(network: SEPNet, phi: TunedPhi) -> Export:
            graph = verified_graph(network, phi, holdout.inputs, batch_size)
            return Export(graph, encoder, scorer, holdout, score_graphs)

        export(network, trained_range(PhiValue(schedule.alpha, schedule.lambda_), fixed=True))

        data_sha256, identity = checksum([validation_rows, holdout]), f"{module}{scorer.task}"
        with start_run(schedule, Path(out), data_sha256, identity=identity, quiet=quiet) as run:
            share = Share(training, run.world)
            problem = Problem(
                network=network,
                losses=[Loss(partial(_mean_loss, o, keys.index(o.key))) for o in objectives],
                batches=lambda epoch: map(adapter.batch, share.batches(epoch)),
                steps=share.steps,
                rays_per_step=1,
                learning_rate=_LEARNING_RATE,
                probe=probe,
                validation=validation_rows,
                validation_batch=batch_size,
                scorer=scorer,
                trivial=trivial_scores(scorer.task, validation_rows.labels),
            )
            trained = optimise(problem, run)
            run.world.lead(lambda: publish(export(trained.network, trained.phi), trained, run))
    return report(run)


def _scoring(
    adapter: Adapter, objectives: Sequence[Objective], example: Batch
) -> tuple[Scorer, dict[str, bytes]]:
    """The scorer, and by file name the graphs of the scores that are not built in."""
    with torch.no_grad():
        outputs = dict(zip(example.labels, adapter.eval()(example.inputs), strict=True))
    targets = {key: target_for(key, objectives, output) for key, output in outputs.items()}
    stored = [stored_objective(objective, targets[objective.key]) for objective in objectives]
    check_objectives(stored, "Add another Objective.")
    graphs, own_scores = {}, {}
    for index, objective in enumerate(objectives):
        if stored[index].metric.kind == OWN_SCORE:
            graph = export_score(objective, outputs[objective.key], example.labels[objective.key])
            graphs[score_file(index)], own_scores[objective.name] = graph, ScoreGraph(graph)
    return Scorer(Task(targets=list(targets.values()), objectives=stored), own_scores), graphs


def _mean_loss(
    objective: Objective, position: int, outputs: Sequence[Tensor], labels: Mapping[str, Tensor]
) -> Tensor:
    return objective.loss(outputs[position], labels[objective.key]).mean()
