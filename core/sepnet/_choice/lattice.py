"""`Lattice`: a network's outputs at some rays, which stand in for the network."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Floats, Tensors
from .._onnx import OutputsAt
from .._pareto import PhiValue, spread_rays


def search_lattice(objectives: int) -> Floats:
    """The rays that a selection starts from."""
    return spread_rays(101 if objectives == 2 else 210, objectives)


@dataclass(frozen=True)
class Lattice:
    """The rays, and the one phi, at which the outputs are known."""

    rays: Floats
    phi: PhiValue

    def tabulate(self, outputs_at: OutputsAt) -> Tensors:
        """Each target's outputs, as `[rows, rays, ...]`."""
        by_target = zip(*(outputs_at(ray, self.phi) for ray in self.rays), strict=True)
        return {str(index): np.stack(each, axis=1) for index, each in enumerate(by_target)}

    def over(self, tabulated: Tensors) -> OutputsAt:
        def at_nearest(ray: Floats, _: PhiValue) -> list[Array]:
            index = self._nearest(ray)
            return [each[:, index] for each in tabulated.values()]

        return at_nearest

    def nearest(self, ray: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(self.rays[self._nearest(np.array(ray))].tolist())

    def _nearest(self, ray: Floats) -> int:
        return int(np.linalg.norm(self.rays - ray, axis=1).argmin())
