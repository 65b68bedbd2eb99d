"""From a labelled table to a schema, a task, and rows for training, validating and testing."""

from .dependence import IDENTIFIER_NAME
from .roles import assign_roles, find_columns
from .schema import FEW, MAX_CATEGORIES, ValueFormat
from .sketches import sketches_for
from .split import MIN_ROWS, Split, centre_and_scale, introduce, notes_on, range_of, split_table
from .subsets import Subset
