"""From what callers send to the tensors that graphs take. Nothing here runs a graph.

An `Encoder` owns all that is particular to its kind of input, so no code outside this package asks
which kind a model has. A new kind is a subclass in a file of its own, and a line in `ENCODERS`.
"""

from .columns import BooleanColumn, CategoricalColumn, Column, DateColumn, NumericColumn
from .dates import PERIODS, calendar_feature
from .depth import Levels, levels_of
from .encoder import VALUES_PER_ROW_COST, Encoder, Mixture, Record, cells_of
from .image import (
    PIXELS,
    SUFFIXES,
    Fitting,
    ImageEncoder,
    ImageFiles,
    Shape,
    deep_values_in,
    open_file,
    paths_in,
    pixels_of,
)
from .ngrams import BUCKETS
from .scored import SOURCES, USER_INPUT, ScoredTableEncoder
from .sending import records_to_send
from .table import FEATURES, TableEncoder
from .tensor import TensorEncoder, TensorInput
from .text import IDS, MASK, TOKENS, TextTableEncoder, padded
from .tokens import TOKENIZER, Tokens, joined
from .user_inputs import Source, TextColumn, UserInput

ENCODERS: dict[str, type[Encoder]] = {
    "table": TableEncoder,
    "scored_table": ScoredTableEncoder,
    "text_table": TextTableEncoder,
    "picture": ImageEncoder,
    "tensors": TensorEncoder,
}
"""By the `kind` that a manifest stores."""
