"""A table, from its columns to its base models and the graph of its head."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from sepnet._arrays import Tensors
from sepnet._bundle import MAX_HOLDOUT_ROWS
from sepnet._dependence import TrainedRows, fingerprints
from sepnet._inputs import FEATURES, SOURCES, TextTableEncoder, Tokens
from sepnet._tables import Table
from sepnet._task import LabelledRows, Labels, with_chances
from .._base_models import GRAPH_FITTERS, GraphFile, find_inputs, fit_base_models, read_user_model
from .._config import Config, EarlierConfig
from .._dataset import assign_roles
from .._export import Export
from .._heads import HeadData
from .._run import Reporter, Run, checksum
from .._seo import Problem, Trained
from .._split import Split, Subset, notes_on, sketches_for, split_table
from .._targets import label_columns_of
from .features import choose_features
from .headed import HeadTraining
from .leaks import find_leaks, find_proxies
from .modality import Modality, introduce


class TabularModality(Modality):
    """A table of features, which may have texts, a score or a model of the user's beside them."""

    threads = 1  # fastest at this size, and the result is the same on any number of cores

    def __init__(
        self, table: Table, config: Config, given: Mapping[Subset, Table], reporter: Reporter
    ):
        roles = assign_roles(table, config)
        caps = dict.fromkeys((Subset.VALIDATION, Subset.HOLDOUT), MAX_HOLDOUT_ROWS)
        inputs = [name for name in table.names if name not in (*roles.not_inputs, *roles.texts)]
        self.split = split = split_table(table, roles, config, given, caps, inputs)
        self.encoder, self.read_as, self.notes = choose_features(split)
        self._graph: GraphFile | None = None
        if config.base:
            self.encoder, self._graph, read_as, notes = read_user_model(
                config.base, self.encoder, split
            )
            self.read_as |= read_as
            self.notes += notes
        self._encoded: dict[Subset, Tensors] = {}
        for part in Subset:
            self._encoded[part], warnings = self.encoder.encode_table(split.tables[part])
            if part in given:
                ambiguous = [each for each in warnings if each["code"] == "ambiguous_value"]
                self.notes += notes_on(given[part], ambiguous)
        if split.task.options and not isinstance(config, EarlierConfig):
            self.split = split = self._with_chances(split)
        self.rows = {part: self._scored(part, each) for part, each in self._encoded.items()}

        training = self.rows[Subset.TRAINING]
        # One row of each cluster, or any column would seem to give a copy's label away.
        firsts = np.sort(np.unique(split.entities, return_index=True)[1])
        distinct, cells = training.take(firsts), split.tables[Subset.TRAINING].take(firsts)
        self.notes += find_leaks(distinct, self.encoder, split.task)
        self.notes += find_proxies(distinct, cells, self.encoder, split.task)
        self.inputs = find_inputs(self.encoder, split, training)
        self.read_as |= self.inputs.read_as
        self.notes += self.inputs.notes
        fitters = (prepare(self.encoder, split, config) for prepare in GRAPH_FITTERS)
        self._fitter = None if self._graph else next(filter(None, fitters), None)
        if self._fitter:
            self.read_as |= self._fitter.read_as
            self.notes += self._fitter.notes
        self.texts = self._fitter.data if self._fitter else b""
        self.data_sha256 = checksum(self.rows.values(), self.texts)

    def problem(self, run: Run) -> Problem:
        split = self.split
        introduce(run, split, self.read_as, self.notes)
        labels = split.labels[Subset.TRAINING]
        columns = label_columns_of(split.task, labels)
        features = self.rows[Subset.TRAINING].inputs[FEATURES]
        if self._fitter:
            self.encoder, self._graph, out_of_fold = self._fitter.fit(features, columns, run)
            features = np.hstack([features, out_of_fold])
            self.rows[Subset.TRAINING] = LabelledRows({FEATURES: features}, labels)
            for part in (Subset.VALIDATION, Subset.HOLDOUT):
                run.reporter.begin(f"Scoring the {part} rows")
                tensors, _ = self.encoder.encode_table(split.tables[part])
                self.rows[part] = self._scored(part, tensors)

        base = fit_base_models(self.inputs, features, columns, split.entities, run)
        data = HeadData(
            task=split.task,
            columns=columns,
            labels=labels,
            logits=base.out_of_fold.numpy(),
            features=features,
            feature_columns=self.encoder.columns,
            is_monotone=bool(self.inputs.monotone or self.inputs.score),
            held_out_rows=len(self.rows[Subset.HOLDOUT]),
            run=run,
        )
        self.head_training = HeadTraining(base, data)
        return self.head_training.problem(self.rows[Subset.VALIDATION])

    def export(self, trained: Trained, run: Run) -> Export:
        holdout = self.rows[Subset.HOLDOUT].take(self.split.is_unseen)
        graph, training_scores = self.head_training.export(trained, holdout.inputs)
        return Export(
            graph,
            self.encoder,
            self.split.task,
            holdout,
            files={self._graph.base.file: self._graph.content} if self._graph else {},
            base_graph=self._graph.base if self._graph else None,
            training_scores=training_scores,
            training=self.rows[Subset.TRAINING].inputs,
            fingerprints=self._trained_rows(),
        )

    def _with_chances(self, split: Split) -> Split:
        """The split, with a sparse log's chances. All its parts estimate them together."""
        parts = [split.labels[part] for part in Subset]
        name = split.task.targets[0].name
        given = [each.chances for each in parts]
        unknown = [np.full((len(each), len(split.task.options)), np.nan) for each in parts]
        joined = Labels(
            {name: np.concatenate([each.targets[name] for each in parts])},
            {},
            np.concatenate([each.weights for each in parts]),
            chances=np.concatenate(
                [u if g is None else g for g, u in zip(given, unknown, strict=True)]
            ),
        )
        features = np.concatenate([self._encoded[part][FEATURES] for part in Subset])
        texts = None
        if names := split.schema.roles.texts:
            reader = TextTableEncoder(columns=[], texts=names, tokens=Tokens(shares_limit=True))
            texts = [*map("\n".join, chain(*(reader.read_texts(split.tables[p]) for p in Subset)))]
        found = with_chances(
            joined, split.task.targets[0], self.encoder.series({FEATURES: features}), texts
        )
        if found is joined:
            return split
        assert found.chances is not None
        chances = np.split(found.chances, np.cumsum([*map(len, parts)])[:-1])
        labels = (
            replace(own, chances=c, never_tried=found.never_tried)
            for own, c in zip(parts, chances, strict=True)
        )
        return replace(split, labels=dict(zip(Subset, labels, strict=True)))

    def _scored(self, part: Subset, tensors: Tensors) -> LabelledRows:
        """A part's rows, with any base graph's scores, and without what only that graph reads."""
        if self._graph:
            tensors = self._graph.score(tensors, self.split.tables[part].where)
        kept = {name: tensors[name] for name in (FEATURES, SOURCES) if name in tensors}
        return LabelledRows(kept, self.split.labels[part])

    def _trained_rows(self) -> TrainedRows:
        split, encoder = self.split, self.encoder
        traits = {
            part: encoder.traits(split.tables[part], self._encoded[part] | self.rows[part].inputs)
            for part in Subset
        }
        prints = [fingerprints(traits[part], split.labels[part].columns()) for part in Subset]
        if len(split.unused):  # without which the rest of the file is no sample
            unused = encoder.traits(split.unused, encoder.encode_table(split.unused).tensors)
            labels, _ = split.task.read_labels(split.unused)
            prints.insert(0, fingerprints(unused, labels.columns()))
        return TrainedRows.of(*prints, sketches=sketches_for(split, traits))
