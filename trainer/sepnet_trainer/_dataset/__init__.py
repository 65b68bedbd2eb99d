"""From a table and a configuration to the role, kind and format of each column."""

from .costs import costs_of
from .roles import Roles, assign_roles, find_columns
from .schema import (
    FEW,
    MAX_CATEGORIES,
    Schema,
    ValueFormat,
    centre_and_scale,
    infer_schema,
    range_of,
)
