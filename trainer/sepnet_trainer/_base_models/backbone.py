"""A network as a base model, as for images: it is trained once, and no ray affects it."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from itertools import cycle
from typing import Any

import torch
from torch import Tensor, nn

from sepnet._arrays import Tensors, in_chunks, row_count, take_rows
from sepnet._base_graphs import BaseGraph
from sepnet._errors import TrainingError
from .._backbones import Backbone
from .._export import checked_export
from .._objectives import LabelColumn, row_losses
from .._run import Run
from .._seo import Descent, Optimiser
from .graph_fitter import GraphFile


def fit_backbone(
    backbone: nn.Module,
    batches: Callable[[], Iterable[tuple[Tensors, Sequence[LabelColumn]]]],
    validation: tuple[Tensors, Sequence[LabelColumn]],
    run: Run,
    *,
    steps: int,
    batch: int,
    learning_rate: float,
    descent: Descent,
) -> None:
    """Train for the run's epochs, and keep the one with the lowest loss on the validation rows.

    `batches` gives the inputs and labels of an epoch's `steps`.
    """
    schedule, device = run.schedule, run.group.device
    run.group.broadcast(backbone.to(device).state_dict().values())
    peak = schedule.learning_rate or learning_rate
    optimiser = Optimiser(backbone, descent, peak, schedule.epochs, steps)

    def loss(network: nn.Module, inputs: Tensors, columns: Sequence[LabelColumn]) -> Tensor:
        outputs = network({name: torch.as_tensor(x, device=device) for name, x in inputs.items()})
        total = torch.zeros((), device=device)
        for output, column in zip(outputs, cycle(columns)):
            truth, weights = (each.to(device) for each in column.tensors())
            total = total + row_losses(column.classes, output, truth) @ weights
        return total

    @torch.no_grad()
    def validation_loss() -> float:
        inputs, columns = validation
        network = optimiser.network.eval()
        parts = (
            loss(network, take_rows(inputs, rows), [each.take(rows) for each in columns])
            for rows in in_chunks(row_count(inputs), batch)
        )
        return float(sum(parts)) / row_count(inputs)

    state: dict[str, Any] = run.restore("backbone") or {"epoch": 0, "lowest": float("inf")}
    if state["epoch"]:
        optimiser.load_state_dict(state["optimiser"])
        run.reporter.say(f"Resuming the base model after epoch {state['epoch']}.")
    for epoch in range(state["epoch"] + 1, schedule.epochs + 1):
        run.seed_epoch(epoch)
        backbone.train()
        tracked = run.reporter.track(
            batches(), steps, "Training the base model", (epoch, schedule.epochs)
        )
        for inputs, columns in tracked:
            (loss(backbone, inputs, columns) / row_count(inputs)).backward()
            run.group.average_gradients(optimiser.parameters)
            optimiser.step()
        run.group.broadcast(optimiser.network.buffers())  # each process has its batches' statistics
        if (current := validation_loss()) < state["lowest"]:
            state |= {"lowest": current, "best": deepcopy(optimiser.network.state_dict())}
        state |= {"epoch": epoch, "optimiser": optimiser.state_dict()}
        run.save("backbone", state)
        run.reporter.detail(
            f"base model, epoch {epoch}/{schedule.epochs}  validation loss {current:.4f}"
        )
    if "best" not in state:
        raise TrainingError("Training diverged. Try a lower learning rate.", code="diverged")
    backbone.load_state_dict(state["best"])
    backbone.cpu().eval()


def backbone_graph(backbone: Backbone, rows: Tensors) -> GraphFile:
    """It is checked on these rows."""

    def scores(*tensors: Tensor) -> Tensor:
        return torch.cat(backbone(dict(zip(rows, tensors, strict=True))), dim=1)

    example = {name: torch.as_tensor(each) for name, each in rows.items()}
    try:
        graph = checked_export(scores, example, example, "scores", backbone)
    except TrainingError as fault:
        raise TrainingError(f"The network cannot be served: {fault}.") from None
    return GraphFile(BaseGraph(), graph.SerializeToString())
