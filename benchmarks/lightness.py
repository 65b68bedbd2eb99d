"""What the example model costs for each row, and what it gives for that."""

import time

import numpy as np
import polars as pl

from benchmarks.datasets import EXAMPLE, data_file
from benchmarks.report import print_header, print_row
from sepnet import Model
from sepnet._arrays import Tensors, row_count
from sepnet._runtime import Predictor


def lightness(*, rounds: int = 15) -> None:
    """One thread runs the graph on Adult's test file, which also gives the scores."""
    predictor = Predictor(EXAMPLE, "cpu", 1)
    inputs = predictor.encoder.encode(pl.read_csv(data_file("adult/test.csv"))).tensors
    microseconds = np.median([_microseconds_a_row(predictor, inputs) for _ in range(rounds)])
    scores = Model(predictor).front(2, data=data_file("adult/test.csv"))["points"][0]["metrics"]
    columns = ("Microseconds a row", "Log loss", "Error")
    print_header(f"The example model, medians of {rounds} rounds", "Model", *columns)
    loss, error = scores["income.loss"], scores["income.error"]
    print_row("sepnet", f"{microseconds:.1f}", f"{loss:.4f}", f"{error:.4f}")


def _microseconds_a_row(predictor: Predictor, inputs: Tensors) -> float:
    start = time.process_time()
    predictor.network.run(inputs, np.array([0.5, 0.5]), predictor.manifest.phi.found)
    return 1e6 * (time.process_time() - start) / row_count(inputs)
