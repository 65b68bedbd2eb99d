"""Whether unlabelled rows still look like those that a model was trained and certified on.

A row's outputs are compared with what the held-out rows get at that row's own ray. So the rates are
those of the policy in use, and yet a new policy is no drift.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Tensors, row_count, take_rows
from .._base_graphs import RowName
from .._bundle import Baseline, Summary, tally
from .._documents import Drift, Notice
from .._errors import InputError
from .._pareto import PhiValue, RayLike, format_numbers
from .._runtime import Predictor, Runner
from .._series import Series
from .._tables import Table
from .._task import Task, named
from .movements import movements
from .sensitive import Cells, SensitiveColumns

_FEW_ROWS = 200
_MAX_TRAINING_ROWS = 100_000
_MAX_RAYS = 8  # in one tally; each other row counts at the nearest of them
_CACHED_RAYS = 256


class Setting(NamedTuple):
    """The trade-off at which a row is decided."""

    ray: tuple[float, ...]
    allow: tuple[str, ...] = ()
    policy: str | None = None


class DriftRows(NamedTuple):
    """A caller's rows, once they are read."""

    tensors: Tensors
    sensitive: Sequence[Cells]
    warnings: Sequence[Notice]
    row_name: RowName = "row {}".format

    @staticmethod
    def read(predictor: Predictor, data: object) -> "DriftRows":
        rows = predictor.encoder.rows_in(data)
        tensors, warnings = predictor.encoder.encode(rows)
        read = DriftRows(tensors, SensitiveColumns.of(predictor).cells(rows), warnings)
        return read._replace(row_name=rows.where) if isinstance(rows, Table) else read


def setting_of(predictor: Predictor, ray: RayLike = None, policy: str | None = None) -> Setting:
    """The one that is named, or else the model's default, or without any equal weights."""
    try:
        bounds = predictor.bounds({"policy": policy})
        trade_off = predictor.resolve(predictor.manifest.phi.found, ray, bounds)
    except InputError:
        if ray is not None or policy is not None:
            raise
        return Setting(tuple(predictor.task.ray(None)))
    return Setting(tuple(trade_off.ray), (), trade_off.policy)


class SeriesExtractor(NamedTuple):
    """Turns rows that a `Runner` has scored into the series that are watched."""

    runner: Runner
    task: Task
    phi: PhiValue

    def series(self, tensors: Tensors) -> tuple[list[Series], list[Series]]:
        """Those of the inputs, and those of the predictions at the baseline's one ray."""
        tensors, raw = self.runner.watched(tensors, self.task, self.phi)
        return self.runner.series(tensors), self.of_outputs(raw)

    def of_outputs(self, raw: Sequence[Array]) -> list[Series]:
        pairs = zip(self.task.targets, raw, strict=True)
        return [each._replace(is_fitted=True) for t, own in pairs for each in t.series(own)]

    def baseline(
        self,
        source: Literal["training", "held-out", "recalibration"],
        holdout: Tensors,
        training: Tensors | None = None,
    ) -> Baseline:
        """Summaries of the rows. The training rows serve for what was not fitted to them."""
        inputs, outputs = self.series(holdout)
        if training:
            step = 1 + row_count(training) // _MAX_TRAINING_ROWS
            trained = self.runner.series(take_rows(training, slice(None, None, step)))
            inputs = [a if _needs_holdout(a) else b for a, b in zip(inputs, trained, strict=True)]
        summaries = [Summary.of(each, is_output=False) for each in inputs]
        summaries += [Summary.of(each, is_output=True) for each in outputs]
        return Baseline(source=source, summaries=summaries)


def _needs_holdout(held_out: Series) -> bool:
    """The categories were chosen on the training rows, which so have too few unseen ones."""
    return held_out.is_fitted or bool(held_out.categories and (held_out.values < 0).any())


class DriftMonitor:
    """Tallies rows, and compares a sum of tallies with the baseline.

    A tally is one flat array. It has the number of rows, and then the counts in the cells of each
    input, output and sensitive column. After those come the counts to expect of each output, and
    last the rows of each policy.
    """

    def __init__(self, predictor: Predictor) -> None:
        manifest = predictor.manifest
        self.extractor = SeriesExtractor(predictor.runner, predictor.task, manifest.phi.found)
        self.sensitive = SensitiveColumns.of(predictor)
        self._predictor = predictor
        self._stored = manifest.baseline
        self._holdout = predictor.held_out_inputs
        self.has_baseline = bool(self._stored or self._holdout)
        # A ladder is watched at its first rung, and a bundle without rows knows only one ray.
        self._follows_rays = predictor.holdout is not None and manifest.ladder is None
        self._expected = lru_cache(_CACHED_RAYS)(self._expected_afresh)

    @cached_property
    def baseline(self) -> Baseline:
        if self._stored:
            return self._stored
        if self._holdout:
            return self.extractor.baseline("held-out", self._holdout)
        raise InputError(
            "This bundle holds neither summaries nor held-out rows to measure drift against. Train "
            "it again, or give it labelled rows with `sepnet recalibrate`.",
            code="no_baseline",
        )

    def tally(
        self, tensors: Tensors, settings: Sequence[Setting], sensitive: Sequence[Cells]
    ) -> Floats:
        """Of scored rows, each with its setting and the `sensitive.cells` that came with it."""
        rows = row_count(tensors)
        if self._follows_rays:
            inputs = self._predictor.runner.series(tensors)
            outputs, expected = self._at_own_rays(tensors, settings)
        else:
            inputs, series = self.extractor.series(tensors)
            outputs = _tallied(self._outputs, series)
            expected = rows * np.concatenate([each.tally for each in self._outputs])
        policies = Counter(each.policy for each in settings)
        by_policy = [policies[name] for name in self._predictor.manifest.policies]
        groups = self.sensitive.tally(sensitive)
        return np.concatenate(
            [[rows], _tallied(self._inputs, inputs), outputs, groups, expected, by_policy]
        )

    def compare(
        self,
        tallied: Floats | None,
        warnings: Iterable[Notice] = (),
        setting: Setting | None = None,
    ) -> Drift:
        """The report on a sum of tallies, or None for no rows, and the warnings on reading them.

        `setting` is that of all the rows, where one is known.
        """
        rows = 0 if tallied is None else int(tallied[0])
        tallies, policy = ([], None) if tallied is None else self._split(tallied)
        columns = movements(tallies)
        for each in columns:
            if each["role"] == "input" and each["name"] in self.sensitive.names:
                each["role"] = "sensitive"
        few_rows = _few_rows(rows, min(sum(each.tally[:-1]) for each in self.baseline.summaries))
        return {
            "model": self._predictor.name,
            "version": self._predictor.version,
            "rows": rows,
            "reference": self.baseline.source,
            "setting": self._in_words(policy, setting),
            "drifted": [each["name"] for each in columns if each["drifted"]],
            "columns": columns,
            "warnings": few_rows + about_reading(warnings),
        }

    @cached_property
    def _inputs(self) -> list[Summary]:
        return [each for each in self.baseline.summaries if not each.is_output]

    @cached_property
    def _outputs(self) -> list[Summary]:
        return [each for each in self.baseline.summaries if each.is_output]

    def _at_own_rays(self, tensors: Tensors, settings: Sequence[Setting]) -> tuple[Floats, Floats]:
        """The outputs' counts, and the sum over the rows of the held-out rows' counts."""
        predictor, phi = self._predictor, self.extractor.phi
        assert predictor.holdout is not None
        common = [each for each, _ in Counter(settings).most_common(_MAX_RAYS)]
        rays = np.array([each.ray for each in common])
        nearest = {s: int(np.abs(rays - s.ray).sum(axis=1).argmin()) for s in {*settings}}
        nearest |= {each: at for at, each in enumerate(common)}
        positions = np.array([nearest[each] for each in settings])
        counts, expected = [], []
        for at, (ray, allow, _) in enumerate(common):
            if lattice := predictor.holdout.lattice:
                ray = lattice.nearest(ray)
            own = take_rows(tensors, np.flatnonzero(positions == at))
            counts.append(self._of_outputs(predictor.network.run(own, np.array(ray), phi), allow))
            expected.append(row_count(own) * self._expected(ray, allow))
        return np.sum(counts, axis=0), np.sum(expected, axis=0)

    def _expected_afresh(self, ray: tuple[float, ...], allow: tuple[str, ...]) -> Floats:
        assert self._predictor.holdout is not None
        raw = self._predictor.holdout.outputs_at(np.array(ray), self.extractor.phi)
        return self._of_outputs(raw, allow)

    def _of_outputs(self, raw: list[Array], allow: tuple[str, ...]) -> Floats:
        allowed = self._predictor.task.only(allow, raw)
        return _tallied(self._outputs, self.extractor.of_outputs(allowed))

    def _split(self, tallied: Floats) -> tuple[list[tuple[Summary, Floats]], str | None]:
        """Each reference with the rows' counts, and the policy if all the rows had the same."""
        rows, groups = tallied[0], self.sensitive.summaries
        layout = [*self._inputs, *self._outputs, *groups, *self._outputs]
        *parts, by_policy = np.split(tallied[1:], [*accumulate(len(e.tally) for e in layout)])
        expected = [
            each.model_copy(update={"tally": (own / rows).tolist()})
            for each, own in zip(self._outputs, parts[-len(self._outputs) :], strict=True)
        ]
        pairs = zip([*self._inputs, *expected, *groups], parts, strict=False)
        policies = zip(self._predictor.manifest.policies, by_policy, strict=True)
        only = next((name for name, count in policies if count == rows), None)
        return [(summary, own) for summary, own in pairs if own.any()], only

    def _in_words(self, policy: str | None, setting: Setting | None) -> str:
        if self._predictor.manifest.ladder:
            return "the cheapest rung"
        if not self._follows_rays:
            return "equal weights"
        if policy:
            return f"the policy {named(policy)}"
        return f"ray {format_numbers(setting.ray)}" if setting else "the settings that were served"


def _tallied(summaries: Sequence[Summary], series: Sequence[Series]) -> Floats:
    by_name = {(each.name, each.measure): each for each in series}
    counts = [tally(by_name[each.name, each.measure], each.cuts) for each in summaries]
    return np.concatenate([[], *counts])


def drift_of(predictor: Predictor, rows: Iterable[DriftRows], setting: Setting) -> Drift:
    """The report on some parts of a file, all of whose rows are decided at one setting."""
    monitor = DriftMonitor(predictor)
    total = None
    warnings: list[Notice] = []
    for tensors, sensitive, own, row_name in rows:
        scored = predictor.runner.score_for_drift(tensors, row_name)
        tallied = monitor.tally(scored, [setting] * row_count(scored), sensitive)
        total = tallied if total is None else total + tallied
        warnings = about_reading([*warnings, *own])
    return monitor.compare(total, warnings, setting)


def _few_rows(rows: int, reference_rows: float) -> list[Notice]:
    if min(rows, reference_rows) >= _FEW_ROWS:
        return []
    message = f"One of the two samples has under {_FEW_ROWS} rows, so only a large change can show."
    return [Notice(code="few_rows", message=message if rows else "There are no rows yet.")]


def about_reading(warnings: Iterable[Notice]) -> list[Notice]:
    """Each warning on how rows were read, once. Those on unusual cells are what drift measures."""
    measured = ("missing_value", "unseen_category", "out_of_range")
    codes = {each["message"]: each["code"] for each in warnings if each["code"] not in measured}
    return [Notice(code=code, message=message) for message, code in codes.items()]
