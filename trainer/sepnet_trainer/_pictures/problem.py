"""Labelled pictures, as the problem that SEO solves."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from sepnet._arrays import Array
from sepnet._inputs.picture_encoder import PIXELS
from sepnet._inputs.picture_files import PictureFiles
from sepnet._task.labels import LabelledRows, Labels
from sepnet._task.scorer import Scorer
from sepnet._task.task import Objective, Task
from sepnet._task.trivial import trivial_scores
from sepnet_trainer._losses.lessons import lessons_of
from sepnet_trainer._losses.objectives import Fit, loss_for, plain_loss
from sepnet_trainer._losses.rows import label_tensors
from sepnet_trainer._method.problem import Batch, Loss, Problem, shuffled_batches
from sepnet_trainer._pictures.recipe import Recipe
from sepnet_trainer._running.world import World

MOST_VALIDATION_ROWS = 2_000
"""SEO runs them at about 60 rays after each epoch."""

_PROBE_BATCHES = 8
_FEWEST_STEPS = 30  # in an epoch, which goes over a small set several times
_SMALLEST_BATCH = 16
_SMALLEST_BATCH_FOR_GAPS = 64  # a gap is a difference of rates within a batch


def picture_problem(
    task: Task,
    pictures: Array | PictureFiles,
    labels: Labels,
    validation: LabelledRows,
    recipe: Recipe,
    world: World,
    batch_size: int | None = None,
) -> Problem:
    """Only the labels are held in memory. Each batch's pictures are read when it is due."""
    lessons, rows = lessons_of(task, labels), len(labels)
    truths = label_tensors(lessons, torch.cat([lesson.certain() for lesson in lessons], dim=1))
    smallest = _SMALLEST_BATCH_FOR_GAPS if task.groupings else _SMALLEST_BATCH
    size = batch_size or max(smallest, min(recipe.batch, rows // _FEWEST_STEPS))
    steps = max(_FEWEST_STEPS, rows // (size * world.size))

    def batch(chosen: Tensor) -> Batch:
        pixels = torch.from_numpy(pictures[chosen.numpy()])
        return Batch({PIXELS: pixels}, {name: each[chosen] for name, each in truths.items()})

    def batches(_: int) -> Iterator[Batch]:
        return map(batch, shuffled_batches(rows, size, steps))

    probe = [*map(batch, shuffled_batches(rows, size, _PROBE_BATCHES))]
    backbone = recipe.build([lesson.width for lesson in lessons[: len(task.targets)]])
    return Problem(
        network=backbone.conditioned(len(task.objectives), probe[0].inputs),
        losses=[_loss(objective, task, size) for objective in task.objectives],
        batches=batches,
        steps=steps,
        rays_per_step=1,
        learning_rate=recipe.learning_rate,
        probe=probe,
        validation=validation,
        validation_batch=recipe.batch,
        scorer=Scorer(task),
        trivial=trivial_scores(task, labels),
    )


def _loss(objective: Objective, task: Task, batch: int) -> Loss:
    loss = loss_for(objective, task, lambda *_: Fit(plain_loss))
    if not objective.metric.grouping:
        return loss
    # An untrained network has no gap, and a scale taken from that would keep it from learning.
    # So the scale starts at the widest, and narrows no further than the noise in a batch's gap.
    return replace(loss, least_span=1 / batch, most_span=1)
