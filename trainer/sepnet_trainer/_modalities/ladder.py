"""Texts or images, read by a pretrained network that is kept as it is, and by cheaper rungs."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import torch
from rich.console import Console

from sepnet._arrays import Array, in_chunks
from sepnet._bundle import MAX_HOLDOUT_ROWS
from sepnet._dependence import TrainedRows, fingerprints
from sepnet._errors import InputError, quote
from sepnet._inputs import FEATURES, PIXELS, TOKENS, paths_in
from sepnet._onnx import Builder, Session
from sepnet._reports import track
from sepnet._tables import Table
from sepnet._task import LabelledRows
from .._base_models import LogitModel
from .._config import Config, decision_flags
from .._dataset import assign_roles, find_columns
from .._export import Export
from .._heads import CascadeHead, Head, HeadData, SpacedHead
from .._ladder import Lessons, Source, build_ladder, image_source, text_source
from .._run import Run, checksum
from .._seo import Problem, Trained
from .._split import Split, Subset, sketches_for, split_table
from .._targets import class_positions, label_columns_of
from .end_to_end import pictures_of
from .headed import HeadTraining, own_head
from .image import image_column, sampled_levels
from .modality import Modality, introduce

_MAX_TRAINING_ROWS = 20_000  # every rung's features of these are held in memory
_MAX_VALIDATION_ROWS = 300  # they only space the rays
_MAX_HELD_OUT_SCORES = 2_000_000  # of each rung
_ROWS_IN_PART = 256
_FOR_TABLES = ("option", "score", "monotone", "fair_input", "threshold")
_FOR_LABELS = ("fair", "split_errors", "positive")


def prepare_ladder(
    table: Table, config: Config, given: Mapping[Subset, Table], console: Console
) -> Modality | None:
    if not (config.trades_compute or config.classifier):
        return None
    _check_flags(table, config)
    if texts := find_columns(table, config.text):
        source = text_source(texts, config)
    else:
        if (column := image_column(table, config)) is None:
            why = f"There is no file {quote(config.classifier)}, so it is taken for a Hugging Face model. "
            advice = "Name the column of texts with --text, or that of images with --image."
            raise InputError(why + advice if config.classifier else advice)
        source = image_source(column, config, sampled_levels(paths_in(table, column)))
    roles = assign_roles(table, config, source.classes)
    held_out = min(MAX_HOLDOUT_ROWS, _MAX_HELD_OUT_SCORES // max(1, len(source.classes)))
    caps = {Subset.VALIDATION: _MAX_VALIDATION_ROWS, Subset.HOLDOUT: held_out}
    pictures = None if texts else partial(pictures_of, encoder=source.encoder, console=console)
    split = split_table(table, roles, config, given, caps, pictures=pictures)
    if not (target := split.task.targets[0]).class_names:
        raise InputError(
            f"{_flag(config)} needs a target with classes, and {quote(target.name)} is numeric."
        )
    return LadderModality(source, split, console, is_text=bool(texts))


def _flag(config: Config) -> str:
    return "A Hugging Face model as --base" if config.classifier else "--objective compute"


def _check_flags(table: Table, config: Config) -> None:
    def given(names: tuple[str, ...]) -> list[str]:
        return ["--" + name.replace("_", "-") for name in names if getattr(config, name)]

    backbone = None if (config.backbone or "").casefold() == "lenet" else config.backbone
    if not (config.classifier or (config.text_model if config.text else backbone)):
        raise InputError(
            "--objective compute needs a pretrained network to save work in. Name a Hugging Face "
            "classifier with --base, an encoder with --text and --text-model, or for images a "
            "timm model with --backbone."
        )
    of_network = ("text_model", "backbone", "image_size") if config.classifier else ()
    for flag in given((*_FOR_TABLES, *of_network)) + ["--base"] * bool(config.onnx_base):
        raise InputError(f"{_flag(config)} does not go with {flag}. Leave one of them out.")
    if len(targets := find_columns(table, config.target)) > 1:
        raise InputError(f"{_flag(config)} needs one target, and there are {len(targets)}.")
    if not targets:
        for flag in given(_FOR_LABELS) + decision_flags(config):
            raise InputError(f"{flag} needs labels. Name their column with --target.")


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

    def __init__(self, source: Source, split: Split, console: Console, *, is_text: bool) -> None:
        self._source, self._split, self._is_text = source, split, is_text
        encoder = source.encoder
        prints = []

        def checked() -> Iterator[LabelledRows]:
            """Every input is read, so a broken one stops the run before any training."""
            for part, table in split.tables.items():
                chunks = in_chunks(len(table), _ROWS_IN_PART)
                for rows in track(console, chunks, len(chunks), f"checking {part} rows: part"):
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

    def problem(self, run: Run) -> Problem:
        source, split, task = self._source, self._split, self._split.task
        self._introduce(run)
        count = len(split.entities)
        rows = np.sort(np.argsort(split.entities, kind="stable")[:_MAX_TRAINING_ROWS])
        if len(rows) < count:
            run.say(f"The rungs learn from {len(rows):,} of the {count:,} training rows.")
        labels = split.labels[Subset.TRAINING].take(rows)
        columns = label_columns_of(task, labels)
        target = task.targets[0]
        lessons = Lessons(
            table=split.tables[Subset.TRAINING].take(rows),
            columns=columns,
            entities=split.entities[rows],
            class_positions=class_positions(target, source.classes) if source.classes else [],
            needs_chances=self._has_rule,
        )
        self._built = built = build_ladder(source, lessons, run, is_whole=not task.trades_compute)
        sessions = [*map(Session, built.files.values())]
        validation, self._holdout = (
            self._scored(part, sessions, run) for part in (Subset.VALIDATION, Subset.HOLDOUT)
        )
        logits = built.out_of_fold.reshape(len(rows), -1)
        data = HeadData(task, columns, labels, logits, logits, (), False, len(self._holdout), run)
        self._head_training = HeadTraining(_Rungs(logits), data, self._head)
        return self._head_training.problem(validation)

    def export(self, trained: Trained, run: Run) -> Export:
        holdout = self._holdout.take(self._split.is_unseen)
        graph, training_scores = self._head_training.export(trained, holdout.inputs)
        return Export(
            graph,
            self._source.encoder,
            self._split.task,
            holdout,
            files=self._built.files,
            ladder=self._built.ladder,
            training_scores=training_scores,
            fingerprints=self._trained_rows,
        )

    @property
    def _has_rule(self) -> bool:
        """Whether anything but compute is traded."""
        task = self._split.task
        return task.targets[0].is_decided or len(task.objectives) > 1 + task.trades_compute

    def _head(self, data: HeadData) -> Head:
        if (gate := self._built.gate) is None:
            return own_head(data)
        full = self._built.out_of_fold[:, -1]
        task = data.task.with_objectives(data.task.objectives[:-1])
        of_full = data._replace(task=task, logits=full, features=full)
        rule = own_head(of_full) if self._has_rule else None
        if not isinstance(rule, SpacedHead | None):
            raise InputError("There are too many classes and groups to trade compute as well.")
        return CascadeHead(gate, full.shape[1], data.columns[0].width, rule)

    def _introduce(self, run: Run) -> None:
        split, source = self._split, self._source
        inputs = [each.name for each in source.encoder.signature()]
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
        table, source = self._split.tables[part], self._source

        def scores(rows: Array) -> torch.Tensor:
            tensors = source.encoder.encode_table(table.take(rows)).tensors
            return torch.from_numpy(np.hstack(self._built.ladder.run_all(sessions, tensors)))

        chunks = in_chunks(len(table), _ROWS_IN_PART)
        found = [
            run.once(f"{part}-{at}", partial(scores, rows))
            for at, rows in run.track(enumerate(chunks), len(chunks), f"scoring {part} rows: part")
        ]
        return LabelledRows({FEATURES: torch.cat(found).numpy()}, self._split.labels[part])
