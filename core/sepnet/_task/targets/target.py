"""`Target`: what a network's raw output means, and all else that is particular to one kind."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from ..._arrays import Array, Floats, Tensors
from ..._documents import Prediction, View
from ..._onnx import Builder
from ..._series import Series
from ..._spec import Spec
from ..._tables import Format, Reading, Table
from .costs import Costs
from .measure import Measure


class Target(Spec):
    """One thing that a model predicts.

    A new kind writes the abstract methods, and overrides whichever defaults do not suit it. Its
    properties say which of the built-in metrics are reported for it.
    """

    kind: str
    name: str

    is_quantity: ClassVar[bool] = False
    """Whether labels are numbers, and `decode` gives a guess at each in the same units."""
    is_decided: ClassVar[bool] = False
    """Whether the ray moves its label alone, and leaves its probabilities as they are."""
    has_labels: ClassVar[bool] = True
    """False if nobody knows the truth, so that only the metrics of its predictions are reported."""
    remedy_for_rare_class: ClassVar[str] = "a --threshold near its share"
    """What to train with, when every row gets the same label."""

    @property
    def class_names(self) -> Sequence[str]:
        """The classes, if a label is one's position and `decode` gives each one's probability."""
        return ()

    @property
    def positive_class(self) -> str | None:
        """Of two classes, the one that counts as selected."""
        return self.class_names[1] if len(self.class_names) == 2 else None

    @property
    def option_names(self) -> Sequence[str]:
        """The options that it chooses among, which `allow` may narrow."""
        return ()

    @property
    def offered(self) -> Sequence[str]:
        """Those options, and any that only exploring chooses."""
        return ()

    @property
    def can_defer(self) -> bool:
        """Whether it may pass a row to a person."""
        return False

    @property
    def has_reviewer(self) -> bool:
        """Whether its rates and gaps are those of the model and a reviewer together."""
        return False

    @property
    def user_costs(self) -> Costs | None:
        """What the user said that each decision costs."""
        return None

    @property
    @abstractmethod
    def reader(self) -> Format:
        """The format of its labels."""

    @property
    def label_formats(self) -> Mapping[str, Format]:
        """The columns that hold its labels."""
        return {self.name: self.reader}

    def read_labels(self, table: Table) -> Reading:
        (column,) = table.require([self.name])
        return table.read(column, self.reader)

    @property
    def optional_columns(self) -> Sequence[str]:
        """Further columns that `read_labels` and `read_chances` may read, if rows have them."""
        return ()

    def read_chances(self, table: Table) -> Floats | None:
        """What the rows say of `Labels.chances`."""
        return None

    def no_labels(self, rows: int) -> Floats:
        """What `read_labels` gives for empty cells."""
        return np.full(rows, np.nan)

    @property
    def extra_columns(self) -> Mapping[str, Format]:
        """The further columns that its scores read from labelled rows, such as a cost."""
        return {}

    def about_extra(self, column: str) -> str:
        """What a message calls a value of one of the `extra_columns`."""
        return "a value"

    def truth(self, labels: Array, is_known: Array, predicted: Floats) -> Array:
        """The labels in the shape that scores read, with 0 for a missing one."""
        return np.where(is_known, labels.reshape(predicted.shape).T, 0).T

    def decide(self, output: Array, predicted: Floats) -> Array:
        """The position of each row's class or option. `predicted` is what `decode` gave."""
        raise NotImplementedError

    def deferred(self, output: Array) -> Array:
        """Which rows are passed to a person."""
        return np.zeros(len(output), bool)

    def about_reviewer(self) -> str:
        """What follows "a reviewer who"."""
        raise NotImplementedError

    def about_costs(self) -> list[str]:
        """For an audit: what training took a mistake, or a choice, to cost."""
        return [f"No cost was given for a mistake about {self.name}."]

    def about_log(self) -> list[str]:
        """For an audit: how its figures follow from rows that lack some outcomes."""
        return []

    def reviews(self, truth: Array, extras: Tensors) -> list[tuple[Array, float]]:
        """The labels that the reviewer may give each row, with the chance of each."""
        raise NotImplementedError

    def boundaries(self, output: Array) -> dict[str, Floats]:
        """By decision, in words: each row's margin, which is from 0 up if the row gets it."""
        return {}

    def penalty(self, allow: Sequence[str]) -> Floats:
        """What, added to the output, rules out all of its options but these."""
        raise NotImplementedError

    def frozen_facts(self, allow: Sequence[str]) -> dict[str, object]:
        """What a frozen model's metadata say of it."""
        return {}

    @abstractmethod
    def decode(self, output: Array) -> Floats:
        """The network's output in the form that scores read."""

    @abstractmethod
    def predict(self, output: Array) -> Tensors:
        """The parts of each row's prediction, under the names that /v2 and a frozen model use."""

    @abstractmethod
    def present(self, parts: Tensors) -> Sequence[Prediction]:
        """What `predict` gave, as a JSON object for each row, with the values in the same order."""

    @abstractmethod
    def view(self) -> View:
        """What the page shows of a prediction that `present` gave."""

    @abstractmethod
    def tabulate(self, parts: Tensors) -> Tensors:
        """What `predict` gave, as the columns of a spreadsheet."""

    @abstractmethod
    def series(self, output: Array) -> list[Series]:
        """What is watched for drift, under the names of the parts of `predict`."""

    @abstractmethod
    def explained(self, output: Array) -> Measure:
        """The number that reasons explain of the last row."""

    @abstractmethod
    def freeze(self, op: Builder, output: str, sample: Array) -> dict[str, str]:
        """`predict`, as ONNX nodes. The output holds doubles, and `sample` is one row of it."""

    @abstractmethod
    def differ(self, parts: Tensors, others: Tensors, tolerance: float) -> bool:
        """Whether two results of `predict` are further apart than rounding explains."""

    @abstractmethod
    def is_known(self, labels: Array) -> Array:
        """Which of these are labels, and not stand-ins for a missing one."""

    @abstractmethod
    def constant_output(self, labels: Array, weights: Floats) -> Array:
        """The best output for a predictor that reads no input, from labels `[rows, values]`."""
