"""A SEPNet's graph, run for rows that each have a ray, or for many rays over the same rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from sepnet._arrays import Array, Floats, Tensors, row_count, take_rows
from sepnet._pareto.phi import PhiValue
from sepnet._runtime.session import Device, Session

RAY = "ray"
PHI = "phi"

# ONNX Runtime never gives memory back, so no call is larger than this.
_CHUNK_ROWS = 1_024
_CHUNK_VALUES = 2**21  # a convolution makes many of each pixel


class Network:
    def __init__(self, graph: bytes, device: Device = "cpu", threads: int | None = None) -> None:
        self.graph, self._threads = graph, threads
        self._whole = Session(graph, device, threads)
        self.device = self._whole.device
        self.feature_names = [name for name in self._whole.inputs if name not in (RAY, PHI)]

    def run(self, features: Tensors, rays: Floats, phi: PhiValue | Floats) -> list[Array]:
        """Each target's output. `rays` and `phi` are each one for all rows, or one for each."""
        feeds = {**features, **_condition(rays, phi, row_count(features))}
        return _join(self._whole.run(chunk) for chunk in _chunks(feeds))

    def over(self, features: Tensors) -> Callable[[Floats, PhiValue], list[Array]]:
        """`run` for these rows at any one ray, with the work that all rays share done once."""
        trunk, _, head = self._stages
        per_row = [_named(trunk, chunk) for chunk in _chunks(features)]

        def at_ray(ray: Floats, phi: PhiValue) -> list[Array]:
            per_ray = self.conditioning(ray, phi)
            return _join(head.run(chunk | per_ray) for chunk in per_row)

        return at_ray

    def conditioning(self, ray: Floats, phi: PhiValue) -> Tensors:
        """The tensors through which one ray and phi act on the rest of the graph."""
        return _named(self._stages[1], _condition(ray, phi, rows=1))

    @cached_property
    def _stages(self) -> list[Session]:
        import onnx  # slow to import, and predictions do without it

        from sepnet._runtime.stages import split_stages

        stages = split_stages(onnx.load_from_string(self.graph), condition=(RAY, PHI))
        return [Session(stage.SerializeToString(), self.device, self._threads) for stage in stages]


def _condition(rays: Floats, phi: PhiValue | Floats, rows: int) -> Tensors:
    return {
        RAY: np.full((rows, rays.shape[-1]), rays, dtype=np.float32),
        PHI: np.full((rows, 2), phi, dtype=np.float32),
    }


def _named(session: Session, feeds: Tensors) -> Tensors:
    return dict(zip(session.outputs, session.run(feeds), strict=True))


def rows_per_call(tensors: Tensors) -> int:
    values_per_row = sum(tensor[:1].size for tensor in tensors.values())
    return min(_CHUNK_ROWS, 1 + _CHUNK_VALUES // values_per_row)


def _chunks(tensors: Tensors) -> Iterator[Tensors]:
    rows = rows_per_call(tensors)
    for start in range(0, row_count(tensors), rows):
        yield take_rows(tensors, slice(start, start + rows))


def _join(chunks: Iterable[list[Array]]) -> list[Array]:
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]


class ScoreGraph:
    """A user's own score: a graph from one output and its labels to numbers, which are averaged."""

    def __init__(self, graph: bytes) -> None:
        self._session = Session(graph)

    def __call__(self, output: Array, labels: Array) -> float:
        labels = self._session.conform("labels", labels)
        (values,) = self._session.run({"output": output, "labels": labels})
        return float(values.mean(dtype=np.float64))
