"""Training a head on any base models: the problem that SEO solves, and the head's graph."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from sepnet._arrays import Array, Floats, Tensors, row_count
from sepnet._bundle import MAX_HOLDOUT_ROWS, TrainingScores
from sepnet._choice import training_scores_of
from sepnet._inputs import FEATURES
from sepnet._pareto import PhiValue, RayScores
from sepnet._task import LabelledRows, Scorer
from .._base_models import LogitModel
from .._export import verify
from .._heads import Head, HeadData
from .._seo import Problem, Trained, infer, validation_on
from .._targets import trainer_of

_VALIDATION_BATCH = 16_384


def own_head(data: HeadData) -> Head:
    """The head that the task's target asks for."""
    return trainer_of(data.task.targets[0]).head(data)


@dataclass(frozen=True)
class HeadTraining:
    """Fitted base models, and the rows from which the task's head learns to use them."""

    base: LogitModel
    data: HeadData
    build: Callable[[HeadData], Head] = own_head

    def problem(self, validation: LabelledRows) -> Problem:
        data, run = self.data, self.data.run
        torch.manual_seed(run.schedule.seed)  # a resumed run has not drawn what base models drew
        head = self.build(data)
        rows = LabelledRows(self.signals(head, validation.inputs), validation.labels)
        scorer = Scorer(data.task)
        return head.problem(data, validation_on(rows, _VALIDATION_BATCH, scorer, data.labels, run))

    def export(self, trained: Trained, rows: Tensors) -> tuple[bytes, TrainingScores]:
        """The graph, which is checked on these rows, and what it scores on those it learnt from."""
        head = trained.network
        assert isinstance(head, Head)

        def original(rows: Tensors, ray: Floats, phi: PhiValue) -> list[Array]:
            return infer(head, self.signals(head, rows), ray, phi, row_count(rows))

        graph = head.graph(self.base.nodes, rows[FEATURES].shape[1]).SerializeToString()
        verify(graph, original, {FEATURES: rows[FEATURES]}, head.objectives, trained.phi)
        return graph, self._training_scores(head, trained.phi.found)

    def signals(self, head: Head, rows: Tensors) -> Tensors:
        return head.signals(self.base.predict(rows[FEATURES]), rows[FEATURES])

    def _training_scores(self, head: Head, phi: PhiValue) -> TrainingScores:
        data = self.data
        rows = np.arange(0, len(data.labels), 1 + len(data.labels) // MAX_HOLDOUT_ROWS)
        signals = head.signals(data.logits[rows], data.features[rows])
        labels = data.labels.take(rows)
        scorer = Scorer(data.task)

        def score(ray: Floats) -> RayScores:
            return scorer.score(ray.tolist(), infer(head, signals, ray, phi, len(rows)), labels)

        return training_scores_of(score, data.task)
