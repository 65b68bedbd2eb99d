"""Raw text beside a table's columns: its features, and a linear model on them."""

from .features import pair_nodes, tokens_and_pairs
from .fitter import TextFitter
from .linear import fit_linear
from .pretrained import TextModel, check_size, fetch_text_model, text_model_of
from .sentence_settings import SentenceSettings
from .tf_idf import TfIdf
