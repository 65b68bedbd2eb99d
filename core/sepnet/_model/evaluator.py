"""Labelled rows, and what a ray scores on them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats
from .._documents import GroupReport, Notice
from .._inputs import Encoder, cells_of
from .._onnx import Network
from .._pareto import PhiValue, RayScores
from .._tables import Table, as_table, bad_cell
from .._task import LabelledRows, Labels, Outcome, Scorer, Target, Task, is_numeric

_CACHED_RAYS = 2_048


class Evaluator:
    """Rays are scored one at a time, so memory does not grow with rays x rows."""

    def __init__(
        self, network: Network, scorer: Scorer, rows: LabelledRows, warnings: Sequence[Notice] = ()
    ) -> None:
        """`warnings` are those that reading the rows gave."""
        self.warnings = warnings
        self._network = network
        self._scorer = scorer
        self.rows = rows
        self._score = lru_cache(_CACHED_RAYS)(self._score_afresh)

    def sweep(
        self, rays: Iterable[Sequence[float]], phi: PhiValue, allow: tuple[str, ...] = ()
    ) -> list[RayScores]:
        """With `allow`, only those options are chosen."""
        return [self._score(tuple(ray), phi, allow) for ray in rays]

    def _score_afresh(
        self, ray: tuple[float, ...], phi: PhiValue, allow: tuple[str, ...]
    ) -> RayScores:
        outputs = self._scorer.task.only(allow, self._outputs_at(np.array(ray), phi))
        return self._scorer.score(ray, outputs, self.rows.labels)

    def has_rows_of(self, other: "Evaluator") -> bool:
        """As when a model is scored on the file that it was recalibrated on."""
        theirs = other.rows.inputs.items()
        return all(np.array_equal(self.rows.inputs[n], each, equal_nan=True) for n, each in theirs)

    def detailed_groups(self, scores: RayScores, phi: PhiValue, risk: float) -> list[GroupReport]:
        """The reports in `scores`, with counts and intervals."""
        task = self._scorer.task
        outputs = self._outputs_at(np.array(scores.ray), phi)
        reports = []
        for each in scores.groups:
            target = task.target(each["target"])
            outcome = Outcome.of(target, outputs[task.targets.index(target)], self.rows.labels)
            reports.append(outcome.by_grouping[each["column"]].detailed_report(risk))
        return reports

    @cached_property
    def _outputs_at(self) -> Callable[[Floats, PhiValue], list[Array]]:
        return self._network.over(self.rows.inputs)


class EncodedRows(NamedTuple):
    rows: LabelledRows
    warnings: list[Notice]


def read_labelled(data: Any, encoder: Encoder, task: Task) -> EncodedRows:
    """A caller's own labelled rows, from a list of records or whatever `as_table` takes."""
    if isinstance(data, EncodedRows):
        return data
    if not isinstance(data, list | tuple):
        data = as_table(data)
    inputs, warnings = encoder.encode(data)
    if not isinstance(data, Table):
        rows = [cells_of(record, task.label_columns, row) for row, record in enumerate(data)]
        columns = dict(zip(task.label_columns, zip(*rows, strict=True), strict=True))
        if encoder.has_tensor_labels:
            targets = {each.name: _tensor_labels(each, columns[each.name]) for each in task.targets}
            labels = Labels(targets, {}, np.ones(len(data)))
            return EncodedRows(LabelledRows(inputs, labels), warnings)
        data = as_table(columns)
    labels, assumptions = task.read_labels(data)
    return EncodedRows(LabelledRows(inputs, labels), warnings + assumptions)


def _tensor_labels(target: Target, cells: Sequence[Any]) -> Floats:
    """A user's own network may have a tensor for a label, sent as nested lists."""
    labels: list[Floats] = []
    for row, cell in enumerate(cells):
        try:
            is_tensor = is_numeric(target) and isinstance(cell, list)
            labels.append(np.array(cell if is_tensor else target.reader.value_of(cell), np.float64))
            if labels[-1].shape != labels[0].shape or not labels[-1].size:
                raise ValueError("another shape")
        except (TypeError, ValueError):
            expected = f"{target.reader.expected}, in the same shape in every row"
            raise bad_cell(f"row {row}", target.name, cell, expected) from None
    return np.stack(labels)
