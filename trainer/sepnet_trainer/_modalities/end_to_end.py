"""Training a backbone on an encoder's tensors, as for images: as a SEPNet, or under a head."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Array, Tensors, in_chunks, take_rows
from sepnet._dependence import TrainedRows, fingerprints
from sepnet._errors import quote
from sepnet._inputs import FEATURES, Encoder
from sepnet._tables import Table
from sepnet._task import LabelledRows, Labels, Scorer, Task
from .._backbones import Backbone
from .._base_models import Scores, backbone_graph, calibrated, fit_backbone
from .._export import Export, verified_graph
from .._heads import HeadData
from .._objectives import LabelColumn, TrainingLabels, losses_of
from .._run import Reporter, Run, checksum
from .._seo import Batch, Descent, Problem, Trained, shuffled_batches, validation_on
from .._split import Split, Subset, sketches_for
from .._targets import label_columns_of
from .headed import HeadTraining
from .modality import Modality, introduce

MAX_VALIDATION_ROWS = 2_000
"""SEO runs them at about 60 rays after each epoch."""

_PROBE_BATCHES = 8
_MIN_STEPS = 30  # in an epoch, which goes over a small set several times
_MIN_BATCH = 16
_MIN_BATCH_FOR_GAPS = 64  # a gap is a difference of rates within a batch
_CHECKED_AT_ONCE = 256

RowReader = Callable[[Array], Tensors]
"""From the numbers of some training rows to their tensors."""


class Recipe(NamedTuple):
    """A backbone, with the settings that suit it."""

    build: Callable[[Sequence[int]], Backbone]
    """From the widths of the heads."""
    batch: int
    """The validation batch size, and the upper limit of the default training batch size."""
    learning_rate: float
    chosen_batch: int | None = None
    """The training batch size that the user set. If None, it follows from `batch` and the data."""
    ragged: Sequence[str] = ()
    """The tensors whose second axis has any length, such as a text's tokens."""
    descent: Descent = Descent()
    """How it is trained as a base model."""

    def epoch(self, rows: int, smallest: int, run: Run) -> tuple[int, int]:
        """The size of a training batch, and the number of batches in an epoch."""
        size = self.chosen_batch or max(smallest, min(self.batch, rows // _MIN_STEPS))
        return size, max(_MIN_STEPS, rows // (size * run.group.size))


@dataclass
class EndToEnd(Modality):
    """A backbone that the ray conditions throughout. A batch's inputs are read when it is due."""

    split: Split
    encoder: Encoder
    recipe: Recipe
    read_as: Mapping[str, str]
    """By column: how the inputs are read, in words."""
    reporter: Reporter

    def __post_init__(self) -> None:
        split = self.split
        self._validation, self._holdout = (
            LabelledRows(self.encoder.encode_table(split.tables[part]).tensors, split.labels[part])
            for part in (Subset.VALIDATION, Subset.HOLDOUT)
        )
        # The checksum reads every input, so a broken one stops the run before any training.
        labels = split.labels[Subset.TRAINING]
        parts = in_chunks(len(labels), _CHECKED_AT_ONCE)
        chunks = self.reporter.track(parts, len(parts), "Checking the inputs")
        prints = []

        def checked(rows: Array) -> LabelledRows:
            own = LabelledRows(self._read(rows), labels.take(rows))
            prints.append(self._fingerprints(split.tables[Subset.TRAINING].take(rows), own))
            return own

        others = {Subset.VALIDATION: self._validation, Subset.HOLDOUT: self._holdout}
        self.data_sha256 = checksum(chain(map(checked, chunks), others.values()))
        prints += [self._fingerprints(split.tables[part], rows) for part, rows in others.items()]
        self._trained_rows = TrainedRows.of(*prints, sketches=sketches_for(split, {}))

    def _fingerprints(self, table: Table, rows: LabelledRows) -> Array:
        return fingerprints(self.encoder.traits(table, rows.inputs), rows.labels.columns())

    def _read(self, rows: Array) -> Tensors:
        return self.encoder.encode_table(self.split.tables[Subset.TRAINING].take(rows)).tensors

    def problem(self, run: Run) -> Problem:
        introduce(run, self.split, self.read_as, notes=[])
        task = self.split.task
        labels = self.split.labels[Subset.TRAINING]
        return end_to_end_problem(task, self._read, labels, self._validation, self.recipe, run)

    def export(self, trained: Trained, run: Run) -> Export:
        rows = self._holdout.inputs
        recipe = self.recipe
        graph = verified_graph(trained.network, trained.phi, rows, recipe.batch, recipe.ragged)
        holdout = self._holdout.take(self.split.is_unseen)
        return Export(
            graph, self.encoder, self.split.task, holdout, fingerprints=self._trained_rows
        )


class HeadOnBackbone(EndToEnd):
    """A backbone that is trained once, as the base model of a head.

    Training it on folds would cost five times as much, so the head learns from the validation rows.
    """

    def problem(self, run: Run) -> Problem:
        split, recipe, task = self.split, self.recipe, self.split.task
        notes = [
            f"The model reads no column, so it takes every row's {quote(name)} to be the mean."
            for name in split.schema.roles.cost_columns
        ]
        introduce(run, split, self.read_as, notes)
        labels = self._validation.labels
        columns = label_columns_of(task, labels)
        backbone = recipe.build([column.width for column in columns])
        fit_on_training_rows(backbone, split, self.encoder, self._validation, recipe, run)
        self._graph = backbone_graph(
            backbone, take_rows(self._validation.inputs, slice(recipe.batch))
        )
        validation = self._scored(self._validation)
        scores = validation.inputs[FEATURES]
        base = calibrated(Scores(slice(0, scores.shape[1]), torch.from_numpy(scores)), columns)
        logits = base.out_of_fold.numpy()
        data = HeadData(task, columns, labels, logits, scores, (), False, len(self._holdout), run)
        self._head_training = HeadTraining(base, data)
        return self._head_training.problem(validation)

    def export(self, trained: Trained, run: Run) -> Export:
        holdout = self._scored(self._holdout.take(self.split.is_unseen))
        graph, training_scores = self._head_training.export(trained, holdout.inputs)
        return Export(
            graph,
            self.encoder,
            self.split.task,
            holdout,
            files={self._graph.base.file: self._graph.content},
            base_graph=self._graph.base,
            training_scores=training_scores,
            fingerprints=self._trained_rows,
        )

    def _scored(self, rows: LabelledRows) -> LabelledRows:
        return LabelledRows(self._graph.score(rows.inputs, "row {}".format), rows.labels)


def fit_on_training_rows(
    network: nn.Module,
    split: Split,
    encoder: Encoder,
    validation: LabelledRows,
    recipe: Recipe,
    run: Run,
) -> None:
    """Train a network that gives the logits of every label column, once or several times over."""
    labels = split.labels[Subset.TRAINING]
    training = label_columns_of(split.task, labels)
    size, steps = recipe.epoch(len(labels), _MIN_BATCH, run)

    def batches() -> Iterator[tuple[Tensors, list[LabelColumn]]]:
        for rows in map(Tensor.numpy, shuffled_batches(len(labels), size, steps)):
            inputs = encoder.encode_table(split.tables[Subset.TRAINING].take(rows)).tensors
            yield inputs, [each.take(rows) for each in training]

    fit_backbone(
        network,
        batches,
        (validation.inputs, label_columns_of(split.task, validation.labels)),
        run,
        steps=steps,
        batch=recipe.batch,
        learning_rate=recipe.learning_rate,
        descent=recipe.descent,
    )


def pictures_of(table: Table, encoder: Encoder, reporter: Reporter) -> list[Array]:
    """The thumbnails by which copies are found, which are read a few rows at a time."""
    parts = in_chunks(len(table), _CHECKED_AT_ONCE)
    chunks = map(table.take, reporter.track(parts, len(parts), "Looking for copies"))
    found = [encoder.traits(each, encoder.encode_table(each).tensors).pictures for each in chunks]
    return [np.vstack(each) for each in zip(*found, strict=True)]


def end_to_end_problem(
    task: Task, read: RowReader, labels: Labels, validation: LabelledRows, recipe: Recipe, run: Run
) -> Problem:
    rows = len(labels)
    size, steps = recipe.epoch(rows, _MIN_BATCH_FOR_GAPS if task.groupings else _MIN_BATCH, run)
    training = TrainingLabels(task, label_columns_of(task, labels), size)

    def batch(rows: Tensor) -> Batch:
        inputs = {name: torch.from_numpy(each) for name, each in read(rows.numpy()).items()}
        return Batch(inputs, training.take(rows))

    probe = [*map(batch, shuffled_batches(rows, size, _PROBE_BATCHES))]
    backbone = recipe.build([column.width for column in training.columns[: len(task.targets)]])
    return Problem(
        network=backbone.conditioned(len(task.objectives), probe[0].inputs),
        losses=losses_of(training),
        batches=lambda _: map(batch, shuffled_batches(rows, size, steps)),
        steps=steps,
        learning_rate=recipe.learning_rate,
        probe=probe,
        validation=validation_on(validation, recipe.batch, Scorer(task), labels, run),
    )
