"""What counted for an answer and what against it, as Shapley values against a background record.

A coalition of columns is worth the prediction for a row that has the record's cells in those
columns, and the background's in the rest. That is taken with no weight on fairness. Otherwise a
column that only hints at the row's group would pass for a risk. What that weight adds to the
record's own prediction is one effect of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Tensors, row_count, take_rows
from .._documents import Explained, Explanation, Reason
from .._errors import InputError, quote
from .._inputs import Record
from .._pareto import PhiValue
from .._runtime import Outputs, Predictor, PreparedCall, Runner
from .._task import PROPENSITY_PART, Measure, Target, Task
from .deferral import deferral_of
from .letter import letter
from .shapley import coalitions_of
from .wording import Factor, factors_of

_NEGLIGIBLE = 1e-6  # of the largest value: the rounding of a float32
_STRONGEST = (0.5, 0.25, 0.1, 0.03)  # shares of the training rows
_MIN_STRONG_ROWS = 50
_RANKED_ROWS = 10_000


def check_reasons(reasons: object) -> None:
    if not isinstance(reasons, int | np.integer) or isinstance(reasons, bool) or reasons < 0:
        message = f"reasons is {quote(reasons)}. Give the number of columns to name, such as 3."
        raise InputError(message, code="invalid_parameter")


def stronger_backgrounds(
    runner: Runner, task: Task, phi: PhiValue, training: Tensors
) -> dict[str, list[dict[str, Any]]]:
    """For each target of two classes, the typical records of ever likelier positives.

    Under a strict policy the typical row is refused too, and nothing counts against a row like it.
    """
    rows = take_rows(training, slice(None, None, 1 + row_count(training) // _RANKED_ROWS))
    outputs = runner.network.run(rows, np.array(task.without_fairness(task.ray(None))), phi)
    usual = runner.encoder.typical(training)
    found = {}
    for target, output in zip(task.targets, outputs, strict=False):
        if target.positive_class is None:
            continue
        order = np.argsort(-target.decode(output)[:, 1], kind="stable")
        sizes = [size for s in _STRONGEST if (size := int(s * len(order))) >= _MIN_STRONG_ROWS]
        records = [runner.encoder.typical(take_rows(rows, order[:n])) for n in sizes]
        if any(each != usual for each in records):
            found[target.name] = records
    return found


def with_reasons(
    predictor: Predictor,
    call: PreparedCall,
    records: Sequence[Record],
    most: int,
    pieces: Iterable[Outputs],
) -> Iterator[Outputs]:
    """A call's outputs, each row with its `most` largest reasons on either side."""
    rows = count()
    for outputs in pieces:
        explanations = []
        for at in range(row_count(next(iter(outputs.arrays.values())))):
            case = _Case(predictor, call, row := next(rows), records[row], outputs, at)
            explanations.append({t.name: case.explain(t, most) for t in predictor.task.targets})
        outputs.explanations = explanations
        yield outputs


class _Case:
    """One record and the answer that it got, which is row `at` of the outputs."""

    def __init__(
        self,
        predictor: Predictor,
        call: PreparedCall,
        row: int,
        record: Record,
        outputs: Outputs,
        at: int,
    ) -> None:
        self._predictor = predictor
        self._record = record
        self._trade_off = call.trade_off
        self._ray = call.row_rays[row] if call.row_rays else call.trade_off.ray
        self._blind_ray = predictor.task.without_fairness(self._ray)
        self._answers = {name: output[at : at + 1] for name, output in outputs.raw.items()}
        self._parts = {name: take_rows(own, np.array([at])) for name, own in outputs.arrays.items()}

    def explain(self, target: Target, most: int) -> Explanation:
        predictor = self._predictor
        position, background = self._background(target)
        mixture = predictor.encoder.mixture(self._record, background)
        factors, owners = factors_of(mixture, predictor.manifest.wording, self._record, background)
        masks, effects_of, is_exact = coalitions_of(len(factors), mixture.most_rows)
        all_but_one = ~np.eye(len(factors), dtype=bool)
        measure = self._measure(target, mixture.encode(np.vstack([masks, all_but_one])[:, owners]))
        worth, without_each = np.split(measure.values[:-1], [len(masks)])
        effects = effects_of(worth)

        # Where columns interact, one may count against a row on average and yet not in this row.
        noise = _NEGLIGIBLE * max(np.abs(worth).max(), float(measure.is_chance))
        is_clear = np.abs(effects) > noise
        if measure.favours:
            is_clear &= (worth[-1] - without_each) * np.sign(effects) > noise
        reasons, despite = _sides(factors, effects * is_clear, measure, most)
        value = float(measure.values[-1])
        fairness = value - worth[-1] if self._blind_ray != self._ray else 0
        named = sum(effect for _, effect in (*reasons, *despite))
        explained = Explained(
            measure=measure.name,
            value=value,
            background=float(worth[0]),
            estimated=not is_exact,
            despite=[*map(_reason, despite)],
            rest=float(value - worth[0] - fairness - named),
            text="",
        )
        if self._blind_ray != self._ray:
            explained["fairness"] = float(fairness)
        if position is not None:
            explained["stronger_background"] = position
        self._add_cut_offs(explained, target, measure)
        parts = self._parts[target.name]
        drawn = parts["label"][0] if PROPENSITY_PART in parts else None
        explained["text"] = letter(predictor.task, measure, explained, reasons, despite, drawn)
        return Explanation(reasons=[*map(_reason, reasons)], explained=explained)

    def _add_cut_offs(self, explained: Explained, target: Target, measure: Measure) -> None:
        if measure.cut_off is not None:
            explained["cut_off"] = measure.cut_off
            if measure.is_refusal:
                explained["shortfall"] = measure.cut_off - explained["value"]
        if measure.needed is not None:
            explained["needed"] = measure.needed
        if target.deferred(answer := self._answers[target.name])[0]:
            predictor, phi = self._predictor, self._trade_off.phi
            explained["deferral"] = deferral_of(
                predictor, target, self._record, answer, self._ray, phi
            )

    def _background(self, target: Target) -> tuple[int | None, Record]:
        """For a refusal, the first record that would not be refused too."""
        predictor = self._predictor
        stronger = predictor.manifest.stronger_backgrounds.get(target.name)
        if not (stronger and target.explained(self._answers[target.name]).is_refusal):
            return None, predictor.background
        records = [predictor.background, *stronger]
        measure = self._measure(target, predictor.encoder.encode(records).tensors)
        passing = np.flatnonzero(measure.values[:-1] >= (measure.cut_off or 0))
        first = int(passing[0]) if len(passing) else len(stronger)
        return first - 1 if first else None, records[first]

    def _measure(self, target: Target, rows: Tensors) -> Measure:
        """Of these rows with no weight on fairness, and last of the answer itself."""
        task, trade_off = self._predictor.task, self._trade_off
        raw = self._predictor.runner.run(rows, np.array(self._blind_ray), trade_off.phi).outputs
        output: Array = task.only(trade_off.allow, raw)[task.targets.index(target)]
        return target.explained(np.concatenate([output, self._answers[target.name]]))


def _sides(
    factors: Sequence[Factor], effects: Floats, measure: Measure, most: int
) -> tuple[list[tuple[Factor, float]], list[tuple[Factor, float]]]:
    """What counted for the answer, and what against it. A number has no sides."""
    pairs = zip(factors, effects.tolist(), strict=True)
    largest = sorted((each for each in pairs if each[1]), key=lambda each: -abs(each[1]))
    if not measure.favours:
        return largest[:most], []
    raising = [each for each in largest if each[1] > 0][:most]
    lowering = [each for each in largest if each[1] < 0][:most]
    return (lowering, raising) if measure.is_refusal else (raising, lowering)


def _reason(weighed: tuple[Factor, float]) -> Reason:
    factor, effect = weighed
    return Reason(
        column=factor.name, value=factor.value, effect=effect, background=factor.background
    )
