"""`LadderRunner`: each row climbs a model's rungs only until the SEPNet lets it stop."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._arrays import Array, Floats, Tensors, TensorSpec, in_chunks, row_count, take_rows
from .._base_graphs import STATE, Ladder, RowName
from .._errors import BundleError, SepnetError, quote
from .._inputs import FEATURES, PIXELS, Encoder
from .._onnx import Builder, Device, Session
from .._pareto import PhiValue
from .._series import Series
from .._task import CascadeOutputs, Task
from .runner import Pass, Runner

if TYPE_CHECKING:
    import onnx

_DECIMALS = 4
# Of the scores' mean size. Another processor's rounding moves them by under a hundredth.
_TOLERANCE = 0.05


class LadderRunner(Runner):
    """Its SEPNet reads every rung's scores side by side, with zeros for a rung that has not run.

    Whether a row stops at a rung depends on no later one. So the graph that gives a front from
    stored scores also says, after each rung, which rows must go on.
    """

    def __init__(
        self,
        encoder: Encoder,
        ladder: Ladder,
        files: Mapping[str, bytes],
        device: Device = "cpu",
        threads: int | None = None,
    ) -> None:
        if device == "cuda":
            raise SepnetError(
                "This model's rungs were built, timed and certified for a processor, so it does "
                "not run with CUDA. Choose the device cpu or auto.",
                code="no_cuda",
            )
        super().__init__(encoder, None, files, "cpu", threads)
        self.ladder = ladder
        self.has_base_models = self.is_costly = True
        self._graphs = [files[each.file] for each in ladder.rungs]
        self._width = len(ladder.rungs[0].probe_scores[0])
        self._last = len(ladder.rungs) - 1

    def run(
        self,
        tensors: Tensors,
        rays: Floats,
        phi: PhiValue | Floats,
        row_name: RowName = "row {}".format,
    ) -> Pass:
        if not self._last:  # a model that is kept whole
            return super().run(tensors, rays, phi, row_name)
        count = row_count(tensors)
        rays = np.full((count, rays.shape[-1]), rays, np.float32)
        phis = np.full((count, 2), phi, float)
        features = self._no_scores(count)
        for rows in in_chunks(count, self.ladder.rows_at_once):
            features[rows] = self._climb(take_rows(tensors, rows), rays[rows], phis[rows])
        scored = tensors | {FEATURES: features}
        outputs = CascadeOutputs.of(self.network.run(scored, rays, phis))
        work = outputs.work[:, 0].astype(np.float64).round(_DECIMALS)
        return Pass([*outputs.answers], scored, work)

    def _climb(self, tensors: Tensors, rays: Array, phis: Array) -> Array:
        features = self._no_scores(len(rays))
        skips = rays[:, -1] == 0
        rows = np.flatnonzero(~skips)
        inputs = take_rows(tensors, rows)
        for rung in range(self._last):
            if not len(rows):
                break
            features[rows, self._place(rung)], state = self._run_rung(rung, inputs)
            outputs = self.network.run({FEATURES: features[rows]}, rays[rows], phis[rows])
            goes_on = CascadeOutputs.of(outputs).rung[:, 0] > rung
            rows = rows[goes_on]
            inputs = take_rows(inputs if state is None else inputs | {STATE: state}, goes_on)
        if len(rows := np.union1d(rows, np.flatnonzero(skips))):
            scores, _ = self._run_rung(self._last, take_rows(tensors, rows))
            features[rows, self._place(self._last)] = scores
        return features

    def score(self, tensors: Tensors, row_name: RowName = "row {}".format) -> Tensors:
        """Every rung runs once, after which any ray can be scored."""
        return tensors | {FEATURES: np.hstack(self.ladder.run_all(self._sessions, tensors))}

    def score_for_drift(self, tensors: Tensors, row_name: RowName = "row {}".format) -> Tensors:
        return tensors | {FEATURES: self._no_scores(row_count(tensors))}

    def watched(self, scored: Tensors, task: Task, phi: PhiValue) -> tuple[Tensors, list[Array]]:
        """Only the first rung is watched. It is run here for the rows that skipped it."""
        features = scored[FEATURES].copy()
        if len(rows := np.flatnonzero(~features[:, self._place(0)].any(axis=1))):
            features[rows, self._place(0)], _ = self._run_rung(0, take_rows(scored, rows))
        scored = scored | {FEATURES: features}
        ray = task.ray({task.names[-1]: 1} if self._last else None)
        return scored, self.network.run(scored, np.array(ray), phi)[: len(task.targets)]

    def series(self, scored: Tensors) -> list[Series]:
        return self.ladder.series(scored[FEATURES][:, self._place(0)])

    def freeze(self, op: Builder, network: "onnx.ModelProto", ray: Floats) -> list[str]:
        """The rows climb one at a time, and each later rung stands in a branch."""
        import onnx

        def climb(op: Builder, rung: int, feeds: dict[str, str], before: list[str]) -> str:
            model = onnx.load_from_string(self._graphs[rung])
            scores, *state = op.include(model, [feeds[each.name] for each in model.graph.input])
            after = np.zeros((1, (self._last - rung) * self._width), np.float32)
            features = op("Concat", *before, scores, after, axis=1)
            if rung == self._last or ray[-1] == 1:
                return features
            *_, answering, _ = op.include(network, [features])
            following = feeds | {STATE: state[0]} if state else feeds
            return op.branch(
                op("Greater", answering, np.float32(rung)),
                lambda op: climb(op, rung + 1, following, [*before, scores]),
                lambda _: features,
            )

        def of_row(op: Builder, row: str) -> str:
            first = self._last if np.float32(ray[-1]) == 0 else 0
            skipped = op.constant(np.zeros((1, first * self._width), np.float32))
            return climb(op, first, self.ladder.frozen_feeds(op, tensors, row), [skipped])

        pixels = self._sessions[-1].inputs.get(PIXELS)
        wanted: list[TensorSpec] = [pixels] if pixels else []
        tensors = self.encoder.freeze(op, wanted)
        outputs = op.include(network, [op.for_each(next(iter(tensors.values())), of_row)])
        return outputs[: len(outputs) // 2 - 1] if self._last else outputs

    def _no_scores(self, rows: int) -> Array:
        return np.zeros((rows, len(self._graphs) * self._width), np.float32)

    def _place(self, rung: int) -> slice:
        return slice(rung * self._width, (rung + 1) * self._width)

    def _run_rung(self, rung: int, rows: Tensors) -> tuple[Array, Array | None]:
        return self.ladder.run(self._sessions[rung], rows)

    @cached_property
    def _sessions(self) -> list[Session]:
        """They open for the first row, and only if they score as they did when certified."""
        sessions = [Session(graph, "cpu", self._threads) for graph in self._graphs]
        found = self.ladder.run_all(sessions, probe_rows(self.encoder))
        for rung, scores in zip(self.ladder.rungs, found, strict=True):
            moved = np.abs(scores - rung.probe_scores).mean()
            if not moved <= _TOLERANCE * max(1, np.abs(rung.probe_scores).mean()):
                raise BundleError(
                    f"On this processor, the scores of the rung {quote(rung.name)} differ by "
                    f"{moved:.2g} from those that were certified. Train the model again here.",
                    code="rung_differs",
                )
        return sessions


def probe_rows(encoder: Encoder) -> Tensors:
    """Made-up rows on which a ladder's rungs are checked."""
    return encoder.probes(encoder.encode([encoder.example()]).tensors)[1]
