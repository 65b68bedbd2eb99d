"""Training a head on any base models: the problem that SEO solves, and the head's graph."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array, Floats, Tensors, row_count
from sepnet._bundle import MAX_HOLDOUT_ROWS, TrainingScores
from sepnet._choice import training_scores_of
from sepnet._inputs import FEATURES
from sepnet._pareto import PhiValue, RayScores
from sepnet._task import LabelledRows, Scorer
from .._base_models import LogitModel
from .._export import verify
from .._heads import Head, HeadData
from .._objectives import TrainingLabels, losses_of
from .._run import Run
from .._seo import Batch, Problem, Trained, infer, shuffled_batches, validation_on
from .._targets import trainer_of

# A head is small however many rows there are, so an epoch is a fixed number of steps.
_STEPS = 16
_PROBE_ROWS = 16_384
_LEARNING_RATE = 0.01
# It cannot overfit, so an early epoch that validates best has only been lucky with a noisy gap.
_BURN_IN = 0.6


@dataclass(frozen=True)
class HeadTraining:
    """Fitted base models, and the rows from which the task's head learns to use them."""

    base: LogitModel
    data: HeadData

    def problem(self, validation: LabelledRows, run: Run) -> Problem:
        data = self.data
        task = data.task
        torch.manual_seed(run.schedule.seed)  # a resumed run has not drawn what base models drew
        head = trainer_of(task.targets[0]).head(data)
        signals = head.signals(data.logits, data.features)
        logits = torch.from_numpy(data.logits)
        labels = TrainingLabels(task, data.columns, data.labels, head.batch_size, logits)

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
            validation=validation_on(scored, _PROBE_ROWS, Scorer(task), data.labels, run),
            burn_in=_BURN_IN,
        )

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
