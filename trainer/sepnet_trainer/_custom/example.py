"""The made-up record that a bundle describes itself with, and that a server tries it on."""

from contextlib import suppress
from itertools import chain, islice, product

import numpy as np

from sepnet._arrays import Array, Tensors
from sepnet._errors import SepnetError
from sepnet._inputs.tensor_encoder import TensorEncoder, TensorInput
from sepnet._pareto.phi import PhiValue
from sepnet._runtime.network import Network

_MAX_TRIES = 256


def with_working_example(
    encoder: TensorEncoder, network: Network, rows: Tensors, ray: Array, phi: PhiValue
) -> TensorEncoder | None:
    """The encoder with an example that the network has finite outputs for, if one is found."""
    choices = [_variants(tensor, rows[tensor.name]) for tensor in encoder.tensors]
    # Inputs may have to agree with each other, so first they all change together.
    combinations = chain(zip(*choices, strict=True), product(*choices))
    for tensors in islice(combinations, _MAX_TRIES):
        features = {tensor.name: tensor.example()[None] for tensor in tensors}
        with suppress(SepnetError):  # the graph rejects it
            if all(np.isfinite(output).all() for output in network.run(features, ray, phi)):
                return encoder.model_copy(update={"tensors": list(tensors)})
    return None


def _variants(tensor: TensorInput, rows: Array) -> list[TensorInput]:
    others = [(0.0, 0.0), (1.0, 1.0), _quartiles(rows)]
    return [tensor, *(tensor.model_copy(update={"example_values": each}) for each in others)]


def _quartiles(rows: Array) -> tuple[float, ...]:
    """Of all the rows' values pooled, and rounded, because every caller sees the example."""
    quartiles = np.nanquantile(rows.astype(np.float64), [0.75, 0.25], method="nearest").tolist()
    return tuple(float(f"{each:.3g}") if rows.dtype.kind == "f" else each for each in quartiles)
