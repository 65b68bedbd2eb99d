"""The classes that LitServe and Mosec start in processes of their own."""

from typing import Any

from litserve import LitAPI
from mosec import Worker

import sepnet
from benchmarks.datasets import EXAMPLE
from benchmarks.serving.peers import predict_together

Bodies = list[dict[str, Any]]


class LitWorker(LitAPI):
    def setup(self, device: str) -> None:
        self.model = sepnet.load(EXAMPLE)

    def predict(self, bodies: Bodies) -> Bodies:
        return predict_together(self.model, bodies)


class MosecWorker(Worker):
    def __init__(self) -> None:
        super().__init__()
        self.model = sepnet.load(EXAMPLE)

    def forward(self, bodies: Bodies) -> Bodies:
        return predict_together(self.model, bodies)
