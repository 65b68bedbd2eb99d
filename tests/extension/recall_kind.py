"""A toy kind of objective, as the core sees it. Unlike the built-in ones, it is maximised."""

from sepnet._task import ObjectiveKind
from sepnet._task.objectives.kind import has_two_classes


def recall(outcome):
    positives = outcome.weights_among(outcome.truth == 1, "the positive class")
    return outcome.share(outcome.decisions == 1, positives)


RECALL = ObjectiveKind(
    "toy_recall", "share of positives found", recall, has_two_classes, maximised=True
)
