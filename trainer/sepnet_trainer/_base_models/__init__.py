"""The base models, which say once for all rays how likely each label and each group is.

Trees, MLPs and a calibrated score are `LogitModel`s, and share the head's graph. A base model with
a graph of its own is a `GraphFitter` in its own file, and a line below. Its other half is in
`sepnet._base_graphs`.
"""

from .backbone import backbone_graph, fit_backbone
from .blend import Scores, calibrated
from .graph_fitter import GraphFile, PrepareFitter
from .logit_model import LogitModel
from .mlps import folds_of
from .stack import find_inputs, fit_base_models
from .text import (
    SentenceSettings,
    TextFitter,
    TextModel,
    TfIdf,
    check_size,
    fetch_text_model,
    fit_linear,
    pair_nodes,
    text_model_of,
    tokens_and_pairs,
)
from .user_model import read_user_model

GRAPH_FITTERS: list[PrepareFitter] = [TextFitter.prepare]
"""A table's model gets the first that suits it, if any does."""
