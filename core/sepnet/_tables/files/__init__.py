"""File formats. Each is a module that can recognise its content and read it as a grid."""

from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from ..grid import Chunk, Grid, note
from ..source import WESTERN, Source
from . import arff, decision_log, delimited, json, parquet, xlsx
from .decision_log import LOG_FORMAT
from .json import LOG_KEY

_BINARY = (parquet, xlsx)
_TEXT = (json, arff, delimited)  # The last takes any text.


def _as_written(source: Source) -> tuple[ModuleType, Grid, bool]:
    """The format, the grid, and whether it is a decision log."""
    chosen = next(candidate for candidate in _BINARY + _TEXT if candidate.recognises(source))
    grid: Grid = chosen.read(source)
    is_json_log = chosen is json and f'"{LOG_KEY}":' in source.opening
    return chosen, grid, decision_log.is_log(grid.names) or is_json_log


def log_lines(source: Source) -> Iterator[dict[str, Any]]:
    """A decision log's lines, under its own keys. Any other table has none."""
    _, grid, is_log = _as_written(source)
    return (line for _, line in decision_log.lines_of(grid)) if is_log else iter(())


def read_grid(source: Source) -> Grid:
    chosen, grid, is_log = _as_written(source)
    if is_log:
        grid = decision_log.unwrapped(grid, source.name)
    if chosen in _TEXT and source.encoding == WESTERN != source.options.encoding:
        grid.notes.append(note(f"The text is not UTF-8, and is read as {WESTERN}; see --encoding."))
    grid.chunks = _limited(grid.chunks, source)
    return grid


def _limited(chunks: Iterable[Chunk], source: Source) -> Iterator[Chunk]:
    """Count each cell as a byte, since a sparse format can describe many in a few."""
    rows = 0
    for chunk in chunks:
        rows += len(chunk.places)
        source.check_size(rows * len(chunk.columns))
        yield chunk
        if source.options.max_rows is not None and rows > source.options.max_rows:
            return
