"""ONNX graphs: running them, cutting them into stages, and writing them node by node.

The `onnx` package is slow to import and predictions do without it, so it loads on first use.
"""

from .builder import Builder
from .network import (
    PHI,
    RAY,
    Device,
    Head,
    Network,
    OutputsAt,
    ScoreGraph,
    Session,
    no_cuda,
    rows_per_call,
)
from .opsets import opsets_of, parts_of
