"""The classes that LitServe and Mosec start in processes of their own."""

from typing import Any

import orjson
from litserve import LitAPI
from mosec import Worker

from benchmarks.datasets import EXAMPLE
from benchmarks.serving.peers import predict_together
from sepnet import Predictions
from sepnet._runtime import Predictor

Bodies = list[dict[str, Any]]


class LitWorker(LitAPI):
    def setup(self, device: str) -> None:
        self.predictor = Predictor(EXAMPLE)

    def predict(self, bodies: Bodies) -> list[Predictions]:
        return predict_together(self.predictor, bodies)


class MosecWorker(Worker):
    def __init__(self) -> None:
        super().__init__()
        self.predictor = Predictor(EXAMPLE)

    def deserialize(self, data: bytes) -> Any:
        return orjson.loads(data)

    def serialize(self, data: Any) -> bytes:
        return orjson.dumps(data)

    def forward(self, bodies: Bodies) -> list[Predictions]:
        return predict_together(self.predictor, bodies)
