"""From a trained network to an ONNX graph that is checked against it, a bundle, and a report."""

from .graph import (
    IR_VERSION,
    OPSET,
    checked_export,
    disagreement,
    export_function,
    output_names,
    verified_graph,
    verify,
)
from .publish import Export, publish
from .report import report
