"""The toy base model, as the trainer sees it: least squares on a first column that is `angle`."""

import numpy as np
from onnx import helper
from tests.extension.waves_graph import WavesGraph

from sepnet._arrays import TensorSpec
from sepnet._onnx import Builder
from sepnet_trainer._base_models.graph_fitter import FittedGraph, GraphFile, GraphFitter


class WavesFitter(GraphFitter):
    read_as = {"angle": "waves"}

    def __init__(self, encoder):
        self.encoder = encoder

    @staticmethod
    def prepare(encoder, split, config):
        return WavesFitter(encoder) if encoder.names[0] == "angle" else None

    def fit(self, features, columns, run):
        frequency = self.encoder.columns[0].scale  # which undoes the feature's scaling
        angles = features[:, :1] * frequency
        waves = np.hstack([np.sin(angles), np.cos(angles)])
        truth = np.column_stack([each.truth - each.truth.mean() for each in columns])
        weights = np.linalg.lstsq(waves, truth)[0].astype(np.float32)
        bias = np.concatenate([each.prior() for each in columns])

        op = Builder()
        scores = op("Gemm", op.input(TensorSpec("waves", np.float32, [2])), weights, bias)
        op.output(TensorSpec("scores", np.float32, [len(bias)]), scores)
        opsets = [helper.make_opsetid("", 20)]
        model = helper.make_model(op.graph("waves"), ir_version=10, opset_imports=opsets)
        graph = GraphFile(WavesGraph(frequency=frequency), model.SerializeToString())
        return FittedGraph(self.encoder, graph, waves @ weights + bias)
