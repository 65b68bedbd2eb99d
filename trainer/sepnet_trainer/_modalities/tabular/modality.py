"""A table of features, from its columns to the graph of its model."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from rich.console import Console
from torch import Tensor

from sepnet._arrays import Array, Floats, Tensors, row_count
from sepnet._bundle import MAX_HOLDOUT_ROWS, TrainingScores
from sepnet._dependence import TrainedRows, fingerprints
from sepnet._inputs import FEATURES
from sepnet._model import pilot_of
from sepnet._pareto import PhiValue, RayScores
from sepnet._tables import Table
from sepnet._task import LabelledRows, Scorer, is_decision
from ..._config import Config
from ..._dataset import Subset, assign_roles, introduce, notes_on, sketches_for, split_table
from ..._export import Export, verify
from ..._objectives import LabelColumn, TrainingLabels, label_columns_of, losses_of
from ..._run import Run, checksum
from ..._seo import Batch, Problem, Trained, infer, shuffled_batches, validation_on
from ..modality import Modality
from .choice import ChoiceHead
from .features import choose_features, find_leaks, find_proxies
from .head import Head
from .inputs import find_inputs, fit_base_models
from .residual import ResidualHead
from .rule import RuleHead
from .text import TextReader
from .user_model import with_user_model

# The SEPNet is small whatever the table's size, so an epoch is a fixed number of steps.
_STEPS = 16
_SAMPLE_ROWS = 4_096
_MIN_DECIDED_ROWS = 150
_PROBE_ROWS = 16_384
_LEARNING_RATE = 0.01
# It cannot overfit, so an early epoch that validates best has only been lucky with a noisy gap.
_BURN_IN = 0.6


class TabularModality(Modality):
    threads = 1  # fastest at this size, and the result is the same on any number of cores

    def __init__(
        self, table: Table, config: Config, given: Mapping[Subset, Table], console: Console
    ):
        roles = assign_roles(table, config)
        caps = dict.fromkeys((Subset.VALIDATION, Subset.HOLDOUT), MAX_HOLDOUT_ROWS)
        inputs = [name for name in table.names if name not in (*roles.not_inputs, *roles.texts)]
        self.split = split = split_table(table, roles, config, given, caps, inputs)
        features = choose_features(split)
        if config.base:
            features = with_user_model(config.base, features, split)
        self.encoder, self.verdicts, self.notes = features
        self.rows = {}
        for part in Subset:
            tensors, warnings = self.encoder.encode_table(split.tables[part])
            self.rows[part] = LabelledRows(tensors, split.labels[part])
            if part in given:
                ambiguous = [each for each in warnings if each["code"] == "ambiguous_value"]
                self.notes += notes_on(given[part], ambiguous)
        training = self.rows[Subset.TRAINING]
        # One row of each cluster, or any column would seem to give a copy's label away.
        firsts = np.sort(np.unique(split.entities, return_index=True)[1])
        distinct, cells = training.take(firsts), split.tables[Subset.TRAINING].take(firsts)
        self.notes += find_leaks(distinct, self.encoder, split.task)
        self.notes += find_proxies(distinct, cells, self.encoder, split.task)
        self.inputs = find_inputs(self.encoder, split, training)
        self.verdicts |= self.inputs.verdicts
        self.notes += self.inputs.notes
        self._text = TextReader(self.encoder, split, config.text_model) if roles.texts else None
        if self._text:
            self.verdicts |= self._text.verdicts
            self.notes += self._text.notes
        self.texts = self._text.content if self._text else b""
        self.data_sha256 = checksum(self.rows.values(), self.texts)

    def problem(self, run: Run) -> Problem:
        introduce(run, self.split, self.verdicts, self.notes)
        task = self.split.task
        columns = label_columns_of(task, self.split.labels[Subset.TRAINING])
        if self._text:
            self.encoder, self.rows = self._text.fit(self.rows, columns, run)
        training, validation, _ = self.rows.values()
        features = training.inputs[FEATURES]
        self._base = fit_base_models(self.inputs, features, columns, self.split.entities, run)
        torch.manual_seed(run.schedule.seed)  # a resumed run has not drawn what the ensemble drew
        logits = self._base.out_of_fold
        head = self._build_head(columns)
        signals = head.signals(logits.numpy(), features)
        labels = TrainingLabels(task, training.labels, head.batch_size, logits)

        def batch(rows: Tensor) -> Batch:
            inputs = {name: torch.from_numpy(each)[rows] for name, each in signals.items()}
            return Batch(inputs, labels.take(rows))

        scored = LabelledRows(self.signals(head, validation.inputs), validation.labels)
        return Problem(
            network=head,
            losses=losses_of(labels),
            batches=lambda _: map(batch, shuffled_batches(len(logits), head.batch_size, _STEPS)),
            steps=_STEPS,
            rays_per_step=head.rays_per_step,
            learning_rate=_LEARNING_RATE,
            probe=[batch(torch.arange(0, len(logits), 1 + len(logits) // _PROBE_ROWS))],
            validation=validation_on(scored, _PROBE_ROWS, Scorer(task), training.labels, run),
            burn_in=_BURN_IN,
        )

    def export(self, trained: Trained, run: Run) -> Export:
        task = self.split.task
        holdout = self.rows[Subset.HOLDOUT].take(self.split.is_unseen)
        head = trained.network
        assert isinstance(head, Head)

        def original(rows: Tensors, ray: Floats, phi: PhiValue) -> list[Array]:
            return infer(head, self.signals(head, rows), ray, phi, row_count(rows))

        graph = head.graph(self._base, holdout.inputs[FEATURES].shape[1]).SerializeToString()
        verify(graph, original, holdout.inputs, len(task.objectives), trained.phi)
        pilot = self._pilot(head, trained.phi.found)
        training = self.rows[Subset.TRAINING].inputs
        return Export(graph, self.encoder, task, holdout, {}, pilot, training, self._trained_rows())

    def _trained_rows(self) -> TrainedRows:
        split, encoder = self.split, self.encoder
        traits = {p: encoder.traits(split.tables[p], self.rows[p].inputs) for p in Subset}
        prints = [fingerprints(traits[part], split.labels[part].columns()) for part in Subset]
        if len(split.unused):  # without which the rest of the file is no sample
            unused = encoder.traits(split.unused, encoder.encode_table(split.unused).tensors)
            labels, _ = split.task.read_labels(split.unused)
            prints.insert(0, fingerprints(unused, labels.columns()))
        return TrainedRows.of(*prints, sketches=sketches_for(split, traits))

    def signals(self, head: Head, rows: Tensors) -> Tensors:
        return head.signals(self._base.predict(rows[FEATURES]), rows[FEATURES])

    def _pilot(self, head: Head, phi: PhiValue) -> TrainingScores:
        """On training rows, through their out-of-fold logits: the validation rows are too few."""
        training = self.rows[Subset.TRAINING]
        rows = np.arange(0, len(training), 1 + len(training) // MAX_HOLDOUT_ROWS)
        signals = head.signals(
            self._base.out_of_fold.numpy()[rows], training.inputs[FEATURES][rows]
        )
        labels = training.labels.take(rows)
        scorer = Scorer(self.split.task)

        def score(ray: Floats) -> RayScores:
            return scorer.score(ray.tolist(), infer(head, signals, ray, phi, len(rows)), labels)

        return pilot_of(score, self.split.task)

    def _build_head(self, columns: Sequence[LabelColumn]) -> Head:
        task = self.split.task
        features = self.rows[Subset.TRAINING].inputs[FEATURES]
        sample = features[:: 1 + len(features) // _SAMPLE_ROWS]
        if task.chooser:
            return ChoiceHead(task.chooser, columns, self._base.predict(sample))
        if not is_decision(task.targets[0]):
            sizes = len(task.targets), len(task.objectives)
            is_monotone = bool(self.inputs.monotone)
            return ResidualHead(columns, *sizes, self._base.out_of_fold, is_monotone=is_monotone)
        # The far end of the front must leave enough rows to measure an error on.
        max_deferred = np.clip(1 - _MIN_DECIDED_ROWS / len(self.rows[Subset.HOLDOUT]), 0.5, 0.9)
        logits = self._base.predict(sample)
        return RuleHead(task, columns, self.inputs.costs, logits, sample, float(max_deferred))
