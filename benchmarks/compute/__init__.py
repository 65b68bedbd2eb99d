"""Accuracy against compute: what a ladder saves, beside a tuned ONNX Runtime."""
