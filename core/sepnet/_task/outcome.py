"""One target's predictions beside its labels: what scores are taken from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array, Floats, Tensors
from .._errors import quote
from .cascade import CascadeOutputs
from .estimates import Estimate, Means, Tail, share_of
from .labels import Labels
from .targets import Menu, Target
from .undefined import NoLabelsError, NothingDecidedError, UndefinedMetricError

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Outcome:
    """One target's predictions beside its labels, on all the rows, labelled or not."""

    target: Target
    output: Array
    predicted: Floats
    truth: Array
    weights: Floats
    """With 0 for a row that has no label, whose `truth` means nothing."""
    extras: Tensors
    labels: Labels
    about: str | None = None
    """The outcome of the options, or the option, to score."""
    menu: Menu = Menu()
    cascade: CascadeOutputs | None = None
    is_changed: Array | None = None
    """With a cascade, whether a decision of any target differs from the full model's."""

    @staticmethod
    def of(target: Target, output: Array, labels: Labels) -> "Outcome":
        predicted = target.decode(output)
        if (key := (target.name, predicted.shape)) not in labels.cache:
            labels.cache[key] = _as_scored(target, labels, predicted, output.shape)
        truth, weights, extras = labels.cache[key]
        return Outcome(target, output, predicted, truth, weights, extras, labels)

    @property
    def all_weights(self) -> Floats:
        """The weights for a score that needs no label."""
        return self.labels.weights

    @property
    def clusters(self) -> Array | None:
        return self.labels.clusters

    @cached_property
    def decisions(self) -> Array:
        """The position of each row's class, or of its option."""
        return self.target.decide(self.output, self.predicted)

    @cached_property
    def deferred(self) -> Array:
        return self.target.deferred(self.output)

    @cached_property
    def endings(self) -> list[tuple[Array, float]]:
        """The labels that rows may end with, after any review, and the chance of each."""
        if not self.target.has_reviewer:
            return [(self.decisions, 1.0)]
        reviews = self.target.reviews(self.truth, self.extras)
        return [(np.where(self.deferred, own, self.decisions), chance) for own, chance in reviews]

    def expected(self, of_labels: Callable[[Array], Array]) -> Array:
        """For each row, the mean over its `endings` of a function of the labels."""
        (labels, _), *others = self.endings
        if not others:
            return of_labels(labels)
        return np.asarray(sum(chance * of_labels(labels) for labels, chance in self.endings))

    @cached_property
    def selected(self) -> Array:
        """The chance that each row ends with the positive label."""
        return self.expected(lambda labels: labels == 1)

    @cached_property
    def false_positives(self) -> Estimate:
        """Their rate."""
        return self.share(self.selected, self.class_weights(0))

    @cached_property
    def false_negatives(self) -> Estimate:
        """Their rate."""
        return self.share(1 - self.selected, self.class_weights(1))

    @property
    def ended_weights(self) -> Floats:
        """The weights of the rows whose ending is known. A reviewer's depends on the true label."""
        return self.weights_among() if self.target.has_reviewer else self.all_weights

    @cached_property
    def calibration(self) -> tuple[Array, Floats]:
        """For each row: the bin of its probability, and that probability less what came true.

        The probability is that of the positive class, or among several of the predicted one.
        """
        if self.predicted.shape[1] == 2:
            probability, is_true = self.predicted[:, 1], self.truth == 1
        else:
            probability = self.predicted[np.arange(len(self.truth)), self.decisions]
            is_true = self.truth == self.decisions
        bins = np.fmin(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
        return bins, probability - is_true

    @property
    def is_constant(self) -> bool:
        """Whether every row gets the same answer: one label, deferred or not, or one value."""
        answers = [self.decisions, self.deferred] if self.target.class_names else [self.predicted]
        return len(self.output) > 1 and all((each == each[0]).all() for each in answers)

    def weights_among(self, among: Array | bool = True, what: str = "a label") -> Floats:
        """The weights, with 0 for the rows that are not `among` those that have `what`."""
        weights = self.weights if among is True else self.weights * among
        if weights.max() > 0:
            return weights
        if not self.weights.any():
            raise NoLabelsError(f"No row has a label in column {quote(self.target.name)}.")
        raise UndefinedMetricError(f"No row has {what} in column {quote(self.target.name)}.")

    def class_weights(self, position: int) -> Floats:
        """The weights among the rows that truly have one of two classes."""
        if (key := (self.target.name, position)) not in self.labels.cache:
            what = f"the {'positive' if position else 'negative'} class"
            self.labels.cache[key] = self.weights_among(self.truth == position, what)
        weights: Floats = self.labels.cache[key]
        return weights

    def decided_weights(self, worst: float) -> Floats:
        """The weights, with 0 for the deferred rows. `worst` stands for a score of no rows."""
        weights = self.weights_among() * ~self.deferred
        if not weights.any():
            raise NothingDecidedError("Every row is deferred.", worst)
        return weights

    def share(self, is_hit: Array, weights: Floats) -> Estimate:
        """The weighted share of the rows that are hits."""
        return share_of(is_hit, weights, self.clusters)

    def mean_loss(
        self, losses: Floats, tail: Tail, finish: Callable[[float], float] = float
    ) -> Estimate:
        """`finish` of the mean of losses that cannot be negative. A row may hold several."""
        weights = self.weights_among()
        per_row = losses if losses.ndim == 1 else losses.reshape(len(weights), -1).mean(axis=1)
        mean = Means.of(per_row, weights, self.clusters, tail)
        value = finish(mean.values.item())
        if reason := tail.shortage(mean.rows.item(), f"column {quote(self.target.name)}"):
            return Estimate(value, withheld=reason)

        def limits(risk: float) -> tuple[float, float]:
            low, high = mean.limits(risk)
            return finish(max(0.0, low.item())), finish(high.item())

        return Estimate(value, limits)


def _as_scored(
    target: Target, labels: Labels, predicted: Floats, shape: tuple[int, ...]
) -> tuple[Array, Floats, Tensors]:
    """A target's labels, the weights and the extra columns, with 0 where there is no label."""
    labelled = labels.is_known(target)
    given = labels.targets[target.name]
    try:
        truth = target.truth(given, labelled, predicted)
    except ValueError:
        raise UndefinedMetricError(
            f"The labels of {quote(target.name)} have shape {list(given.shape[1:])}, which a "
            f"built-in score cannot compare with an output of shape {list(shape[1:])}."
        ) from None
    extras = {name: np.where(labelled, each, 0) for name, each in labels.extras.items()}
    return truth, labels.weights * labelled, extras
