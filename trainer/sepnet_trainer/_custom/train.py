"""Module, loaders and losses in, bundle out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from hashlib import sha256
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from sepnet import Model
from sepnet._bundle.bundle import check_destination, score_file
from sepnet._bundle.holdout import MAX_HOLDOUT_ROWS
from sepnet._errors import WrongTypeError, quote
from sepnet._pareto.phi import PhiValue
from sepnet._reports.terminal import console
from sepnet._runtime.network import Network, ScoreGraph
from sepnet._task.scorer import Scorer
from sepnet._task.task import OWN_SCORE, Task, check_objectives
from sepnet._task.trivial import trivial_scores
from sepnet_trainer._config import Schedule
from sepnet_trainer._custom.adapter import Adapter, as_pair, as_rows, peek
from sepnet_trainer._custom.arguments import check_arguments
from sepnet_trainer._custom.example import with_working_example
from sepnet_trainer._custom.identity import describe_model, loader_checksum
from sepnet_trainer._custom.objective import (
    Objective,
    export_score,
    outputs_by_target,
    placed,
    stored_objective,
    target_for,
    target_names,
)
from sepnet_trainer._custom.share import Loader, Share
from sepnet_trainer._export.graph import verified_graph
from sepnet_trainer._export.publish import Export, publish
from sepnet_trainer._export.report import report
from sepnet_trainer._method.film import SEPNet, named_layers
from sepnet_trainer._method.phi_space import trained_range
from sepnet_trainer._method.problem import Batch, Loss, Problem
from sepnet_trainer._method.seo import Trained, optimise
from sepnet_trainer._running.run import Run, checksum, reproducibly, start_run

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
    loaders = {"training": training, "validation": validation, "test": test}
    condition = [condition] if isinstance(condition, str) else condition
    check_arguments(module, condition, objectives, loaders, out, schedule)
    check_destination(Path(out))
    loader = cast(Loader, training)
    with reproducibly(schedule.seed):
        first, batches = peek(loader)
        targets = target_names(objectives, labels=as_pair(first)[1])
        adapter = Adapter(deepcopy(module).cpu(), outputs_by_target(objectives, targets))
        probe = adapter.collect(batches, _PROBE_ROWS)
        del batches  # it keeps a DataLoader's workers alive
        validation_rows = as_rows(adapter.collect(validation, MAX_HOLDOUT_ROWS))
        holdout = as_rows(adapter.collect(test, MAX_HOLDOUT_ROWS))
        example = probe[0].inputs
        batch_size = len(probe[0].labels[targets[0]])
        encoder = adapter.encoder(example)
        scorer, score_graphs = _scoring(adapter, objectives, targets, probe[0])
        network = SEPNet(adapter, named_layers(adapter.module, condition), len(objectives), example)
        initial_phi = trained_range(PhiValue(schedule.alpha, schedule.lambda_), fixed=True)
        verified_graph(network, initial_phi, holdout.inputs, batch_size)

        def export(trained: Trained, run: Run) -> Export:
            graph = verified_graph(trained.network, trained.phi, holdout.inputs, batch_size)
            ray = np.array(scorer.task.ray(None))
            tried = with_working_example(
                encoder, Network(graph), validation_rows.inputs, ray, trained.phi.found
            )
            if tried is None:
                run.say("Warning: The module's outputs are not finite for any made-up example.")
            return Export(graph, tried or encoder, scorer, holdout, score_graphs)

        scored_sha256 = checksum([validation_rows, holdout])
        training_sha256 = loader_checksum(loader, adapter, console(quiet=quiet))
        with start_run(
            schedule,
            Path(out),
            sha256(f"{training_sha256}{scored_sha256}".encode()).hexdigest(),
            identity=describe_model(module, scorer.task),
            earlier_sha256=[scored_sha256],
            quiet=quiet,
        ) as run:
            if run.data_sha256 == scored_sha256:
                run.say(
                    "Warning: An earlier sepnet wrote this checkpoint, and recorded less about its "
                    "data. Make sure that the training data have not changed."
                )
            share = Share(loader, run.world)
            problem = Problem(
                network=network,
                losses=[
                    _loss(objective, target, adapter.targets.index(target), run.world.device)
                    for objective, target in zip(objectives, targets, strict=True)
                ],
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
            run.world.lead(lambda: publish(export(trained, run), trained, run))
    return report(run)


def _scoring(
    adapter: Adapter, objectives: Sequence[Objective], names: Sequence[str], example: Batch
) -> tuple[Scorer, dict[str, bytes]]:
    """The scorer, and by file name the graphs of the scores that are not built in.

    `names` holds the name of each objective's target.
    """
    with torch.no_grad():
        outputs = dict(zip(adapter.targets, adapter.eval()(example.inputs), strict=True))
    pairs = list(zip(objectives, names, strict=True))
    targets = {
        target: target_for(target, [each for each, name in pairs if name == target], output)
        for target, output in outputs.items()
    }
    stored = [stored_objective(objective, targets[name]) for objective, name in pairs]
    check_objectives(stored, "Add another Objective.")
    graphs: dict[str, bytes] = {}
    own_scores: dict[str, ScoreGraph] = {}
    for index, (objective, name) in enumerate(pairs):
        if stored[index].metric.kind == OWN_SCORE:
            graph = export_score(objective, outputs[name], example.labels[name])
            graphs[score_file(index)] = graph
            own_scores[objective.name] = ScoreGraph(graph)
    return Scorer(Task(targets=list(targets.values()), objectives=stored), own_scores), graphs


def _loss(objective: Objective, target: str, position: int, device: torch.device) -> Loss:
    """`position` is that of the target's output."""
    loss = placed(objective.loss, device)

    def mean_loss(outputs: Sequence[Tensor], labels: Mapping[str, Tensor]) -> Tensor:
        losses = loss(outputs[position], labels[target])
        if not isinstance(losses, Tensor):
            raise WrongTypeError.of(f"The loss of {quote(objective.name)}", losses, "a tensor")
        return losses.mean()

    return Loss(mean_loss)
