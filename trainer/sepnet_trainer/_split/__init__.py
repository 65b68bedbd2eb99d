"""Dividing a labelled table into training, validation and held-out rows, cluster by cluster."""

from .dependence import IDENTIFIER_NAME
from .sketches import sketches_for
from .split import MIN_ROWS, Split, notes_on, split_table
from .subsets import Subset
