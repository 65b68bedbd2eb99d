"""One trade-off as a standalone ONNX model. This needs no torch."""
