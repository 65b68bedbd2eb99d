"""A server's decision log as the table of its inputs, beside whatever was joined to it.

A line is `{"sepnet_log": 2, "time": ..., "inputs": {...}, "prediction": {...}}`. It may since have
been saved in another format, with its inputs as JSON or as columns such as `inputs.age`.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..._errors import InputError, quote
from ..cells import category_key, fold, text_of
from ..grid import MAX_COLUMNS, Grid
from ..json_values import parse_json
from .json import LOG_KEY, Record, grid_of

LOG_FORMAT = 2
_OWN_KEYS = frozenset(
    [LOG_KEY, "time", "request_id", "row", "id", "model", "version", "policy", "ray", "allow"]
)
_OWN_OBJECTS = frozenset(["bounds", "phi", "inputs", "prediction"])
_ADDED_NAMES = {"1": frozenset[str](), "2": frozenset(["key", "paced_spend"])}
"""By format. In a log of an earlier one, such a name is a column that the user joined."""
_INPUTS = "inputs"


def unwrapped(log: Grid, source: str) -> Grid:
    grid = grid_of(_records(log, source), log.unit, source, may_vary=True)
    grid.local_decimal = log.local_decimal
    return grid


def lines_of(log: Grid) -> Iterator[tuple[int, dict[str, Any]]]:
    for chunk in log.chunks:
        for place, cells in chunk.rows():
            yield place, dict(zip(map(_own_spelling, log.names), cells, strict=False))


def _records(log: Grid, source: str) -> Iterator[Record]:
    for place, line in lines_of(log):
        where = f"{log.unit} {place} of {source}"
        if (added := _ADDED_NAMES.get(category_key(text_of(line.get(LOG_KEY))))) is None:
            raise InputError(
                f"At {where}, {LOG_KEY} is {quote(line.get(LOG_KEY))}; this sepnet reads "
                f"decision logs up to format {LOG_FORMAT}."
            )
        joined = dict(_other_cells(line, added))
        yield place, {**_inputs(line.get(_INPUTS, {}), where), **joined}


def is_log(names: Iterable[str]) -> bool:
    return LOG_KEY in map(_own_spelling, names)


@lru_cache(MAX_COLUMNS)
def _own_spelling(name: str) -> str:
    """A spreadsheet's headings may have gained capitals or padding."""
    head, dot, rest = text_of(name).partition(".")
    return fold(head) + dot + rest if fold(head) in _OWN_KEYS | _OWN_OBJECTS else name


def _inputs(cell: object, where: str) -> dict[str, Any]:
    with suppress(ValueError):
        inputs = parse_json(cell.encode(), allow_nan=True) if isinstance(cell, str) else cell
        if isinstance(inputs, dict):
            return inputs
    raise InputError(
        f"At {where}, `inputs` is not a JSON object. Save the log as JSON Lines or Parquet, or "
        "flatten it to columns such as inputs.age."
    )


def _other_cells(line: dict[str, Any], added: frozenset[str]) -> Iterator[tuple[str, Any]]:
    for name, cell in line.items():
        head, _, rest = name.partition(".")
        if head == _INPUTS and rest:
            yield rest, cell
        elif name not in _OWN_KEYS and head not in _OWN_OBJECTS and fold(head) not in added:
            yield name, cell
