"""Texts or images, read by a full model and by cheaper rungs.

A decision rule reads the probabilities of whichever rung answers. `changed` then compares its label
with the same rule's on the full model, whether or not either defers. With several targets, a row
stops where each is as sure as its own weight asks, and has changed if any of its labels has.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from sepnet._arrays import Array, in_chunks
from sepnet._dependence import TrainedRows, fingerprints
from sepnet._errors import InputError, quote
from sepnet._inputs import FEATURES, PIXELS, TOKENS, Encoder, ImageEncoder
from sepnet._onnx import Builder, Session
from sepnet._tables import Table
from sepnet._task import LabelledRows, Labels, Task
from .._base_models import LogitModel
from .._export import Export
from .._heads import CascadeHead, Head, HeadData, SpacedHead
from .._ladder import Committee, Lessons, Source, build_ladder, scratch_source
from .._run import Reporter, Run, checksum
from .._seo import Descent, Problem, Trained
from .._split import Split, Subset, sketches_for
from .._targets import class_positions, label_columns_of
from .end_to_end import Recipe, fit_on_training_rows
from .headed import HeadTraining, own_head
from .modality import Modality, introduce

_MAX_TRAINING_ROWS = 20_000  # every rung's features of these are held in memory
_ROWS_IN_PART = 256
_LEARNING_RATE = 0.005


def has_rule(task: Task) -> bool:
    """Whether anything but the targets' own errors and compute is traded."""
    is_decided = any(each.is_decided for each in task.targets)
    return is_decided or len(task.objectives) > len(task.targets) + task.trades_compute


class _Rungs(LogitModel):
    """The rungs' logits are the graph's features, as they are."""

    def __init__(self, out_of_fold: Array) -> None:
        self.out_of_fold = torch.from_numpy(out_of_fold)

    def predict(self, features: Array) -> Array:
        return features

    def nodes(self, op: Builder) -> str:
        return FEATURES


class LadderModality(Modality):
    """The rows are read a part at a time, since all their pixels may not fit in memory."""

    def __init__(self, encoder: Encoder, split: Split, reporter: Reporter) -> None:
        self._encoder, self._split = encoder, split
        self._is_text = is_text = not isinstance(encoder, ImageEncoder)
        prints = []

        def checked() -> Iterator[LabelledRows]:
            """Every input is read, so a broken one stops the run before any training."""
            for part, table in split.tables.items():
                chunks = in_chunks(len(table), _ROWS_IN_PART)
                for rows in reporter.track(chunks, len(chunks), f"Checking the {part} rows"):
                    own, labels = table.take(rows), split.labels[part].take(rows)
                    tensors = encoder.encode_table(own).tensors
                    prints.append(fingerprints(encoder.traits(own, tensors), labels.columns()))
                    content = np.concatenate([*tensors[TOKENS]]) if is_text else tensors[PIXELS]
                    yield LabelledRows({"": content}, labels)

        self.data_sha256 = checksum(checked())
        traits = {
            part: encoder.traits(table, encoder.encode_table(table).tensors)
            for part, table in split.tables.items()
            if is_text
        }
        self._trained_rows = TrainedRows.of(*prints, sketches=sketches_for(split, traits))

    @abstractmethod
    def _prepared(self, run: Run) -> tuple[Source, Table, Labels, Array]:
        """The network, and rows that it has not learnt from, with their labels and entities."""

    def problem(self, run: Run) -> Problem:
        task = self._split.task
        self._introduce(run)
        source, table, labels, entities = self._prepared(run)
        columns = label_columns_of(task, labels)
        lessons = Lessons(
            table=table,
            targets=columns[: len(task.targets)],
            groups=columns[len(task.targets) :],
            entities=entities,
            class_positions=class_positions(task.targets[0], source.classes)
            if source.classes
            else [],
            needs_chances=has_rule(task),
        )
        self._built = built = build_ladder(source, lessons, run, is_whole=not task.trades_compute)
        sessions = [*map(Session, built.files.values())]
        validation, self._holdout = (
            self._scored(part, sessions, run) for part in (Subset.VALIDATION, Subset.HOLDOUT)
        )
        logits = built.out_of_fold.reshape(len(labels), -1)
        data = HeadData(task, columns, labels, logits, logits, (), False, len(self._holdout), run)
        self._head_training = HeadTraining(_Rungs(logits), data, self._head)
        return self._head_training.problem(validation)

    def export(self, trained: Trained, run: Run) -> Export:
        holdout = self._holdout.take(self._split.is_unseen)
        graph, training_scores = self._head_training.export(trained, holdout.inputs)
        return Export(
            graph,
            self._encoder,
            self._split.task,
            holdout,
            files=self._built.files,
            ladder=self._built.ladder,
            training_scores=training_scores,
            fingerprints=self._trained_rows,
        )

    def _head(self, data: HeadData) -> Head:
        if not (gates := self._built.gates):
            return own_head(data)
        full = self._built.out_of_fold[:, -1]
        task = data.task.with_objectives(data.task.objectives[:-1])
        of_full = data._replace(task=task, logits=full, features=full)
        rule = own_head(of_full) if has_rule(data.task) else None
        if not isinstance(rule, SpacedHead | None):
            raise InputError("There are too many classes and groups to trade compute as well.")
        return CascadeHead(gates, full.shape[1], data.columns[: len(task.targets)], rule)

    def _introduce(self, run: Run) -> None:
        split = self._split
        inputs = [each.name for each in self._encoder.signature()]
        why = split.schema.roles.not_inputs
        unread = f"the model reads only the {'text' if self._is_text else 'image'}"
        read_as = {name: f"not an input: {why.get(name, unread)}" for name in split.labelled.names}
        read_as |= dict.fromkeys(inputs, "text" if self._is_text else "images")
        notes = [
            f"The model reads no column, so it takes every row's {quote(name)} to be the mean."
            for name in split.schema.roles.cost_columns
        ]
        introduce(run, split, read_as, notes)

    def _scored(self, part: Subset, sessions: list[Session], run: Run) -> LabelledRows:
        """A part's rows with every rung's scores."""
        table = self._split.tables[part]

        def scores(rows: Array) -> torch.Tensor:
            tensors = self._encoder.encode_table(table.take(rows)).tensors
            return torch.from_numpy(np.hstack(self._built.ladder.run_all(sessions, tensors)))

        chunks = in_chunks(len(table), _ROWS_IN_PART)
        found = [
            run.once(f"{part}-{at}", partial(scores, rows))
            for at, rows in run.reporter.track(
                enumerate(chunks), len(chunks), f"Scoring the {part} rows"
            )
        ]
        return LabelledRows({FEATURES: torch.cat(found).numpy()}, self._split.labels[part])


class PretrainedLadder(LadderModality):
    """A network that is kept as it is. Its rungs learn from the training rows."""

    def __init__(self, source: Source, split: Split, reporter: Reporter) -> None:
        super().__init__(source.encoder, split, reporter)
        self._source = source

    def _prepared(self, run: Run) -> tuple[Source, Table, Labels, Array]:
        split, part = self._split, Subset.TRAINING
        count = len(split.entities)
        rows = np.sort(np.argsort(split.entities, kind="stable")[:_MAX_TRAINING_ROWS])
        if len(rows) < count:
            run.reporter.detail(
                f"The rungs learn from {len(rows):,} of the {count:,} training rows."
            )
        table, labels = split.tables[part].take(rows), split.labels[part].take(rows)
        return self._source, table, labels, split.entities[rows]


class ScratchLadder(LadderModality):
    """Networks that learn from the training images. The validation rows set their thresholds."""

    _encoder: ImageEncoder

    def __init__(
        self, encoder: ImageEncoder, split: Split, reporter: Reporter, recipe: Recipe
    ) -> None:
        super().__init__(encoder, split, reporter)
        # Batch statistics suit the weights that gave them, and not an average of weights.
        descent = Descent(averages_weights=False)
        self._recipe = recipe._replace(learning_rate=_LEARNING_RATE, descent=descent)

    def _prepared(self, run: Run) -> tuple[Source, Table, Labels, Array]:
        split, encoder = self._split, self._encoder
        table, labels = split.tables[Subset.VALIDATION], split.labels[Subset.VALIDATION]
        widths = [each.width for each in label_columns_of(split.task, labels)]
        committee = Committee(encoder.shape, widths)
        validation = LabelledRows(encoder.encode_table(table).tensors, labels)
        fit_on_training_rows(committee, split, encoder, validation, self._recipe, run)
        return scratch_source(committee, encoder), table, labels, np.arange(len(labels))
