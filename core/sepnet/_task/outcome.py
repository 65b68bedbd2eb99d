"""One target's predictions beside its labels: what scores are taken from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array, Floats, Tensors
from .._errors import quote
from .estimates import Estimate, Means, Tail, share_of
from .labels import Labels, Membership
from .targets import Target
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
    all_weights: Floats
    """For a score that needs no label."""
    clusters: Array | None
    extras: Tensors
    groups: Mapping[str, Membership]
    """By grouping."""
    about: str | None = None
    """Of the outcomes that options have, the one to score."""

    @staticmethod
    def of(target: Target, output: Array, labels: Labels) -> "Outcome":
        predicted = target.decode(output)
        labelled = labels.is_known(target)
        given = labels.targets[target.name]
        try:
            truth = target.truth(given, labelled, predicted)
        except ValueError:
            raise UndefinedMetricError(
                f"The labels of {quote(target.name)} have shape {list(given.shape[1:])}, which a "
                f"built-in score cannot compare with an output of shape {list(output.shape[1:])}."
            ) from None
        return Outcome(
            target=target,
            output=output,
            predicted=predicted,
            truth=truth,
            weights=labels.weights * labelled,
            all_weights=labels.weights,
            clusters=labels.clusters,
            extras={name: np.where(labelled, each, 0) for name, each in labels.extras.items()},
            groups=labels.groups,
        )

    @cached_property
    def decisions(self) -> Array:
        """The position of each row's class, or of its option."""
        return self.target.decide(self.output, self.predicted)

    @cached_property
    def deferred(self) -> Array:
        return self.target.deferred(self.output)

    @cached_property
    def calibration(self) -> tuple[Array, Floats]:
        """For each row: the bin of its probability, and that probability less what came true.

        The probability is that of the positive class, or among several of the predicted one.
        """
        claimed = np.ones_like(self.truth) if self.predicted.shape[1] == 2 else self.decisions
        probability = self.predicted[np.arange(len(claimed)), claimed]
        bins = np.nan_to_num(probability * CALIBRATION_BINS).astype(np.int64)
        return bins.clip(max=CALIBRATION_BINS - 1), probability - (self.truth == claimed)

    @property
    def is_constant(self) -> bool:
        """Whether every row gets the same answer: one label, deferred or not, or one value."""
        answers = [self.decisions, self.deferred] if self.target.class_names else [self.predicted]
        return len(self.output) > 1 and all((each == each[0]).all() for each in answers)

    def shares(self) -> dict[str, float]:
        """Of a choice among options, the share of the rows that each gets."""
        options = self.target.option_names
        totals = np.bincount(self.decisions, self.all_weights, len(options))
        return dict(zip(options, (totals / totals.sum()).tolist(), strict=True))

    def weights_among(self, among: Array | bool = True, what: str = "a label") -> Floats:
        """The weights, with 0 for the rows that are not `among` those that have `what`."""
        if not self.weights.any():
            raise NoLabelsError(f"No row has a label in column {quote(self.target.name)}.")
        weights = self.weights * among
        if not weights.any():
            raise UndefinedMetricError(f"No row has {what} in column {quote(self.target.name)}.")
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
