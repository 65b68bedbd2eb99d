"""A toy base model, as the core sees it: a graph that takes the waves of the first feature."""

import numpy as np

from sepnet._base_graphs import BaseGraph


class WavesGraph(BaseGraph):
    kind: str = "waves"
    frequency: float

    def scores(self, session, tensors, row_name):
        angles = tensors["features"][:, :1] * np.float32(self.frequency)
        return session.run({"waves": np.hstack([np.sin(angles), np.cos(angles)])})[0]

    def freeze(self, op, model, tensors):
        angles = op(
            "Mul", op("Slice", tensors["features"], [0], [1], [1]), np.float32(self.frequency)
        )
        return op.include(model, [op("Concat", op("Sin", angles), op("Cos", angles), axis=1)])[0]
