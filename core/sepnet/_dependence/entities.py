"""Columns that name an entity, such as a customer."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from .._arrays import Array, Floats
from .._tables import Table, match_names
from .traits import NO_NAME, content_hashes

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_ENTITY = re.compile(
    r"(?:\w+ )?(?:customer|cust|client|user|patient|account|acct|member|person|subject|participant"
    r"|applicant|borrower|employee|student|household|visitor|session|conversation|thread|speaker"
    r"|author|entity|mrn|ssn|serial|imei|vin|iban|email)"
    r"(?: ?(?:id|uuid|guid|key|no|nr|nbr|num|number|ref|code|name))?"
)
_EXACT_DIGITS = 15


def names_entity(column: str) -> bool:
    """Whether the name says so: `customer` and `patient_nbr` do, and `customer_age` does not."""
    return bool(_ENTITY.fullmatch(_WORD_BREAK.sub(" ", column).strip().lower()))


def values_in(tables: Sequence[Table], name: str) -> tuple[Floats, bool]:
    """A column of all the tables as numbers or else as codes, and whether they are numbers.

    NaN is no value, as in every row of a table that lacks the column.
    """

    def cells(table: Table) -> pl.Series:
        found = match_names([name], table.names)[name]
        return table.column(found[0]) if found else pl.Series([None] * len(table), dtype=pl.String)

    texts = pl.concat([*map(cells, tables)])
    numbers = texts.cast(pl.Float64, strict=False)
    is_exact = (numbers.abs() < 10**_EXACT_DIGITS).all()
    if numbers.null_count() == texts.null_count() and is_exact:
        return numbers.to_numpy(), True
    return texts.str.to_lowercase().rank("dense").cast(pl.Float64).to_numpy(), False


def entity_names(table: Table, column: str | None) -> Array | None:
    """A hash of each row's name, which is the same in any file. None, without the column."""
    if not column or not (found := match_names([column], table.names)[column]):
        return None
    texts = table.column(found[0]).str.to_lowercase()
    # A spreadsheet turns 007 into 7, and a gap in a frame turns 7 into 7.0.
    plain = texts.str.replace(r"^0*(\d+?)(?:\.0*)?$", "$1")
    hashes = content_hashes([each.encode() for each in plain.fill_null("")])
    return np.where(plain.is_null().to_numpy(), NO_NAME, hashes)


def entity_keys(values: Floats) -> Floats:
    """A row without a value is an entity of its own."""
    codes = np.unique(values, return_inverse=True)[1]
    return np.where(np.isnan(values), -1.0 - np.arange(len(values)), codes)
