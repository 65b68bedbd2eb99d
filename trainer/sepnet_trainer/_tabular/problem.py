"""A prepared table, as the problem that SEO solves."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from sepnet._inputs.columns import CategoricalColumn
from sepnet._inputs.table_encoder import FEATURES
from sepnet._task.labels import LabelledRows
from sepnet._task.scorer import Scorer
from sepnet_trainer._losses.lessons import lessons_of
from sepnet_trainer._losses.objectives import loss_for
from sepnet_trainer._losses.rows import label_tensors
from sepnet_trainer._method.problem import Batch, Problem, shuffled_batches
from sepnet_trainer._running.run import Run
from sepnet_trainer._tabular.dataset import Dataset
from sepnet_trainer._tabular.losses import taught_fit
from sepnet_trainer._tabular.network import TAUGHT, build_sepnet
from sepnet_trainer._tabular.teachers.faculty import Faculty, fit_faculty

# The SEPNet is small whatever the table's size, so an epoch is a fixed number of steps.
_STEPS = 16
_RAYS_PER_STEP = 2
_BATCH = 2_048  # large, because a gap is a difference of rates within a batch
_PROBE_ROWS = 16_384
_LEARNING_RATE = 0.01
# It cannot overfit, so an early epoch that validates best has only been lucky with a noisy gap.
_SETTLING = 0.6


def fit_teachers(data: Dataset, run: Run) -> Faculty:
    columns = enumerate(data.encoder.columns)
    categorical = [index for index, column in columns if isinstance(column, CategoricalColumn)]
    lessons = lessons_of(data.task, data.training.labels)
    return fit_faculty(data.training.inputs[FEATURES], categorical, lessons, data.entities, run)


def table_problem(data: Dataset, faculty: Faculty) -> Problem:
    task, taught = data.task, faculty.out_of_fold
    lessons = lessons_of(task, data.training.labels)
    labels = label_tensors(lessons, taught)

    def batch(rows: Tensor) -> Batch:
        return Batch({TAUGHT: taught[rows]}, {name: each[rows] for name, each in labels.items()})

    def batches(_: int) -> Iterator[Batch]:
        return map(batch, shuffled_batches(len(taught), _BATCH, _STEPS))

    validation = data.validation
    return Problem(
        network=build_sepnet(lessons, len(task.targets), len(task.objectives), taught),
        losses=[loss_for(each, task, partial(taught_fit, labels)) for each in task.objectives],
        batches=batches,
        steps=_STEPS,
        rays_per_step=_RAYS_PER_STEP,
        learning_rate=_LEARNING_RATE,
        probe=[batch(torch.arange(0, len(taught), 1 + len(taught) // _PROBE_ROWS))],
        validation=LabelledRows(
            {TAUGHT: faculty.teach(validation.inputs[FEATURES])}, validation.labels
        ),
        validation_batch=_PROBE_ROWS,
        scorer=Scorer(task),
        trivial=data.trivial,
        settling=_SETTLING,
    )
