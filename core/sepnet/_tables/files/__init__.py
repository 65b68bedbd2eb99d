"""File formats. Each is a module that can recognise its content and read it as a grid."""

from collections.abc import Iterable, Iterator

from ..grid import Chunk, Grid, note
from ..source import WESTERN, Source
from . import arff, decision_log, delimited, json, parquet, xlsx
from .decision_log import LOG_FORMAT
from .json import LOG_KEY
from .served import Served, what_was_served

_BINARY = (parquet, xlsx)
_TEXT = (json, arff, delimited)  # The last takes any text.


def read_grid(source: Source) -> Grid:
    chosen = next(candidate for candidate in _BINARY + _TEXT if candidate.recognises(source))
    grid: Grid = chosen.read(source)
    if decision_log.is_log(grid.names) or (chosen is json and f'"{LOG_KEY}":' in source.opening):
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
