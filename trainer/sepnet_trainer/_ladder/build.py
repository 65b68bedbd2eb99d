"""`build_ladder`: run every step on the training rows, fit its probe, and keep those that pay.

A probe learns from a classifier's own answers, or else from the labels. The rows' features, though
not their inputs, stay in the checkpoint until the run ends.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import helper

from sepnet._arrays import Array, Floats, TensorSpec, in_chunks
from sepnet._base_graphs import STATE, Ladder, Rung
from sepnet._inputs import TOKENS
from sepnet._onnx import Builder, Session
from sepnet._runtime import probe_rows
from sepnet._tables import Table
from .._base_models import TfIdf, folds_of, tokens_and_pairs
from .._heads import Gate, logit_spans
from .._objectives import LabelColumn
from .._run import Run
from .probes import Probe
from .source import Source, Step, model_of, new_graph
from .stopping import Trial, fit_gate, labels_of, least_work, rungs_that_pay

_ROWS_IN_PART = 256  # a run that is resumed loses at most one part
_SAMPLE_ROWS = 64
_TIMED_ROUNDS = 5
_FEW = 0.02  # of the labels
_LITTLE_GAIN = 0.8  # of the work
_SECONDS_TO_TIME = 0.5  # of the full model, in a round


class Lessons(NamedTuple):
    """The rows that the rungs learn from."""

    table: Table
    targets: Sequence[LabelColumn]
    groups: Sequence[LabelColumn]
    entities: Array
    class_positions: Sequence[int]
    """Of each of the target's classes among those of a kept classifier, if there is one."""
    needs_chances: bool
    """Whether a rule reads the probabilities, so that even a kept model's are calibrated."""


class BuiltLadder(NamedTuple):
    ladder: Ladder
    files: dict[str, bytes]
    gates: Sequence[Gate]
    """One for each target, unless the full model is the only rung."""
    out_of_fold: Array
    """The training rows' logits, `[rows, rungs, logits]`."""


def build_ladder(source: Source, lessons: Lessons, run: Run, *, is_whole: bool) -> BuiltLadder:
    """With `is_whole`, the ladder has only the full model."""
    run.reporter.begin(
        "Preparing the full model" + ("" if is_whole else " and cheaper copies of it")
    )
    spread = np.linspace(0, len(lessons.table) - 1, _SAMPLE_ROWS).astype(int)
    sample = lessons.table.take(spread)
    steps = (
        []
        if is_whole
        else source.cheaper(source.encoder.encode_table(sample).tensors, run.reporter.say)
    )
    return _Builder(source, [*steps, source.full()], lessons, sample, run).build()


@dataclass(frozen=True)
class _Builder:
    source: Source
    steps: Sequence[Step]
    lessons: Lessons
    sample: Table
    run: Run

    def build(self) -> BuiltLadder:
        everything = [*range(len(self.steps))]
        alone = self._graphs(everything, lambda _, __, features: features)
        probes = self._probes(self._features(alone))
        trials = self._trials(probes) if len(probes) > 1 else []
        kept = everything
        if trials:
            shares = self._shares("steps", alone)
            kept = [*rungs_that_pay(trials, partial(self._work_of, shares)), everything[-1]]
            self._report(trials, shares, kept)
        del alone
        graphs = self._graphs(kept, lambda op, at, x: probes[at].nodes(op, x, self._ngrams))
        overhead, *shares = self._shares("rungs", graphs) if trials else [0.0, 1.0]
        spent = overhead + np.cumsum(shares)
        gates = [fit_gate([own[at] for at in kept[:-1]], spent) for own in trials]
        found = self.source.ladder.run_all([*map(Session, graphs)], probe_rows(self.source.encoder))
        rungs = [
            Rung(
                name=self.steps[at].name,
                file=f"sepnet.base.{n}.onnx",
                work=work,
                probe_scores=own.tolist(),
            )
            for n, (at, work, own) in enumerate(zip(kept, shares, found, strict=True))
        ]
        return BuiltLadder(
            self.source.ladder.model_copy(update={"rungs": rungs}),
            {rung.file: graph for rung, graph in zip(rungs, graphs, strict=True)},
            gates,
            np.stack([probes[at].out_of_fold for at in kept], axis=1),
        )

    def _trials(self, probes: Sequence[Probe]) -> list[list[Trial]]:
        """By target, and then by step below the full model."""
        *cheap, full = (each.out_of_fold for each in probes)
        spans = logit_spans(self.lessons.targets)
        return [[Trial.of(each[:, span], full[:, span]) for each in cheap] for span in spans]

    def _run_for(self, at: int, kept: Sequence[int]) -> list[int]:
        """The steps that a rung runs: its own, and any dropped ones whose work it goes on from."""
        first = at
        while self._continues(first) and first - 1 not in kept:
            first -= 1
        return [*range(first, at + 1)]

    def _continues(self, at: int) -> bool:
        return any(each.name == STATE for each in self.steps[at].graph.graph.input)

    def _graphs(self, kept: list[int], finish: Callable[[Builder, int, str], str]) -> list[bytes]:
        """A graph for each of these steps. `finish` gives its output from its features."""
        graphs = []
        for at, following in zip(kept, [*kept[1:], None], strict=True):
            op = new_graph()
            run = [self.steps[each].graph for each in self._run_for(at, kept)]
            op.inputs += map(_spec_of, run[0].graph.input)
            state = STATE
            for model in run:
                names = (each.name for each in model.graph.input)
                (state,) = op.include(model, [state if name == STATE else name for name in names])
            output = finish(op, at, self.steps[at].readout(op, state))
            op.output(TensorSpec("scores", np.float32, ["width"]), output)
            if following and self._continues(self._run_for(following, kept)[0]):
                op.output(TensorSpec("next_state", np.float32, ["width"]), state)
            graphs.append(model_of(op).SerializeToString())
        return graphs

    def _features(self, graphs: Sequence[bytes]) -> list[Array]:
        """Each step's, for all the rows."""
        sessions = [*map(Session, graphs)]

        def of_part(rows: Array) -> list[torch.Tensor]:
            tensors = self.source.encoder.encode_table(self.lessons.table.take(rows)).tensors
            return [*map(torch.from_numpy, self.source.ladder.run_all(sessions, tensors))]

        parts = in_chunks(len(self.lessons.table), _ROWS_IN_PART)
        found = [
            self.run.once(f"features-{at}", partial(of_part, rows))
            for at, rows in self.run.reporter.track(
                enumerate(parts), len(parts), "Running the rungs"
            )
        ]
        return [torch.cat(each).numpy() for each in zip(*found, strict=True)]

    @cached_property
    def _ngrams(self) -> TfIdf | None:
        if not any(each.reads_ngrams for each in self.steps):
            return None
        encoder = self.source.encoder
        ids = encoder.encode_table(self.lessons.table).tensors[TOKENS]
        return TfIdf([*map(tokens_and_pairs, ids)], len(encoder.signature()))

    def _probes(self, features: Sequence[Array]) -> list[Probe]:
        target, *others = columns = [*self.lessons.targets, *self.lessons.groups]
        positions = self.lessons.class_positions
        folds = folds_of(self.lessons.entities)
        taught = truth = target
        if positions:
            logits = Probe.copying(features[-1], positions).out_of_fold
            taught = replace(target, truth=labels_of(logits).astype(float))
            truth = target if self.lessons.needs_chances else taught
            if target.width == 1:  # how sure the model is says more than its answer does
                taught = replace(target, classes=0, truth=logits[:, 0].astype(float))

        def probe(step: Step, own: Array) -> Probe:
            if step.scores_every_column:
                pairs = zip(logit_spans(columns), columns, strict=True)
                return Probe.side_by_side([Probe.taking(own, s).calibrated(c) for s, c in pairs])
            ngrams = self._ngrams if step.reads_ngrams else None
            if not step.has_logits:
                first = Probe.fitted(own, ngrams, taught, folds).calibrated(truth)
            elif self.lessons.needs_chances or step is not self.steps[-1]:
                first = Probe.copying(own, positions).calibrated(truth)
            else:
                first = Probe.copying(own, positions)
            rest = (Probe.fitted(own, ngrams, each, folds) for each in others)
            return Probe.side_by_side([first, *rest])

        full = probe(self.steps[-1], features[-1])
        pairs = zip(self.steps, features, strict=True)
        return [
            full.moved(own - features[-1]) if step.is_twin else probe(step, own)
            for step, own in self.run.reporter.track(pairs, len(self.steps), "Fitting the rungs")
        ]

    def _shares(self, stage: str, graphs: Sequence[bytes]) -> list[float]:
        """The time to encode a row, and then of each graph, over that of encoding and the last."""
        return self.run.once(f"times-of-{stage}", partial(self._timed, graphs))

    def _timed(self, graphs: Sequence[bytes]) -> list[float]:
        sessions = [Session(each, threads=1) for each in graphs]
        encoder, ladder = self.source.encoder, self.source.ladder

        def seconds(table: Table) -> list[float]:
            times = [time.process_time()]
            rows = encoder.encode_table(table).tensors
            times.append(time.process_time())
            for session in sessions:
                _, state = ladder.run(session, rows)
                rows |= {} if state is None else {STATE: state}
                times.append(time.process_time())
            return [*np.diff(times)]

        few = self.sample.take(np.arange(8))
        count = int(8 * _SECONDS_TO_TIME / max(seconds(few)[-1], 1e-6))
        table = self.sample.take(np.arange(_SAMPLE_ROWS)[: max(8, count)])
        rounds = self.run.reporter.track(range(_TIMED_ROUNDS), _TIMED_ROUNDS, "Timing the rungs")
        least = np.min([seconds(table) for _ in rounds], axis=0)
        return [float(f"{each:.3g}") for each in least / (least[0] + least[-1])]

    def _work_of(self, shares: Sequence[float], cheap: list[int]) -> Floats:
        overhead, *own = shares
        kept = [*cheap, len(self.steps) - 1]
        added = [sum(own[each] for each in self._run_for(at, kept)) for at in kept]
        return np.asarray(overhead + np.cumsum(added))

    def _report(
        self, trials: Sequence[Sequence[Trial]], shares: Sequence[float], kept: list[int]
    ) -> None:
        changed = np.any([[each.is_changed for each in own] for own in trials], axis=0).mean(axis=1)
        work = [self._work_of(shares, [at])[0] for at in range(len(changed))]
        lines = [
            (step.name, f"{own:.1%}", f"{share:.1%}", "kept" if at in kept else "does not pay")
            for at, (step, own, share) in enumerate(zip(self.steps, work, changed, strict=False))
        ]
        if self.run.reporter.verbose:
            self.run.reporter.table(["rung, on its own", "work", "labels changed", ""], lines)
        spent = self._work_of(shares, kept[:-1])
        least = max(least_work([own[at] for at in kept[:-1]], spent, _FEW) for own in trials)
        if least > _LITTLE_GAIN:
            self.run.reporter.say(
                f"Note: there is little to gain. With {_FEW:.0%} of these rows' labels changed, "
                f"they still take {least:.0%} of the full model's work."
            )


def _spec_of(declared: Any) -> TensorSpec:
    tensor = declared.type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return TensorSpec(declared.name, dtype, [each.dim_value for each in tensor.shape.dim[1:]])
