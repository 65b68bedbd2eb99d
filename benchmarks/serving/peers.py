"""The same model behind other servers: python -m benchmarks.serving.peers NAME PORT.

Each takes the same body, uses the same encoder and ONNX session, and gives the same answer.
"""

import sys
from typing import Any

import uvicorn

import sepnet
from benchmarks.datasets import EXAMPLE
from sepnet import Predictions
from sepnet._runtime import Call, Predictor

HOST = "127.0.0.1"
MAX_BATCH = 64
EMPTY = "An empty ASGI handler"


def predict_together(predictor: Predictor, bodies: list[dict[str, Any]]) -> list[Predictions]:
    trade_off = predictor.resolve(predictor.manifest.phi.found)
    calls = [Call(body["inputs"], trade_off, body["rays"]) for body in bodies]
    return [*map(predictor.present, predictor.run(predictor.prepare(*calls)))]


def empty(port: int) -> None:
    async def app(scope: Any, receive: Any, send: Any) -> None:
        await receive()
        await send(
            {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]}
        )
        await send({"type": "http.response.body", "body": b"{}"})

    uvicorn.run(app, host=HOST, port=port, lifespan="off", access_log=False, proxy_headers=False)


def fastapi(port: int, *, on_the_loop: bool = False) -> None:
    from fastapi import FastAPI
    from pydantic import BaseModel

    app, model = FastAPI(), sepnet.load(EXAMPLE)

    class Body(BaseModel):
        inputs: list[dict[str, Any]]
        rays: list[list[float]]

    def blocking(body: Body):
        return model.predict(body.inputs, rays=body.rays)

    async def inline(body: Body):
        return blocking(body)

    app.post("/predict")(inline if on_the_loop else blocking)
    uvicorn.run(app, host=HOST, port=port, access_log=False)


def litserve(port: int) -> None:
    from litserve import LitServer

    from benchmarks.serving.workers import LitWorker

    server = LitServer(LitWorker(MAX_BATCH, batch_timeout=0.001), accelerator="cpu")
    server.run(HOST, port, log_level="warning", generate_client_file=False)


def mosec(port: int, batch: int = MAX_BATCH) -> None:
    """As its docs advise: batches, the shortest wait, a faster serialiser, a worker a core."""
    sys.argv[1:] = ["--address", HOST, "--port", str(port), "--log-level", "warning"]
    from mosec import Server

    from benchmarks.serving.workers import MosecWorker

    server = Server()
    server.append_worker(MosecWorker, max_batch_size=batch, max_wait_time=1, route="/predict")
    server.run()


PEERS = {
    EMPTY: empty,
    "FastAPI, `def`": fastapi,
    "FastAPI, `async def`": lambda port: fastapi(port, on_the_loop=True),
    "LitServe": litserve,
    "Mosec, batches of 32": lambda port: mosec(port, 32),
    "Mosec, batches of 64": mosec,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](int(sys.argv[2]))
