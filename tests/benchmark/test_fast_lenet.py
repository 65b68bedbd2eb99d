"""The convolutions in C that made the stored runs, against PyTorch's."""

import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from benchmarks.fast_lenet.layers import fast_lenet
from torch.nn.functional import cross_entropy

from sepnet_trainer._benchmark.datasets import DATASETS
from sepnet_trainer._benchmark.methods import METHODS, Bench
from sepnet_trainer._benchmark.protocol import Part, Splits
from sepnet_trainer._benchmark.results import Trial

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("gcc"), reason="needs GCC"),
]


def outputs_and_gradients(name, rows, convolutions):
    rng = np.random.default_rng(0)
    part = Part(rng.integers(0, 256, (rows, 36, 36, 1), np.uint8), rng.integers(10, size=(rows, 2)))
    trial = Trial(dataset="multi-mnist", method=name, seed=0, epochs=1)
    bench = Bench(
        DATASETS["multi-mnist"].setup, Splits(part, part, part), trial, torch.device("cpu"), print
    )
    inputs, labels = bench.batch(part, np.arange(rows))
    torch.manual_seed(0)
    with convolutions():
        method = METHODS[name](bench)
        condition = [0.3, 0.7, 1.0, 3.0] if name == "sepnet" else [0.3, 0.7]
        (outputs,) = method.sweep(inputs, torch.tensor([condition]))
    sum(map(cross_entropy, outputs, labels.T)).backward()
    return [*outputs, *(each.grad for each in method.parameters() if each.grad is not None)]


@pytest.mark.parametrize("rows", [3, 37])
@pytest.mark.parametrize("name", ["sepnet", "cosmos", "phn-ls", "single-task"])
def test_outputs_and_gradients_are_pytorchs(name, rows):
    found = outputs_and_gradients(name, rows, fast_lenet)
    expected = outputs_and_gradients(name, rows, nullcontext)
    assert not torch.equal(found[0], expected[0]), "PyTorch ran both times"
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() <= 1e-4 * theirs.norm()
