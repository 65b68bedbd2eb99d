"""File formats. Each is a module that can recognise its content and read it as a grid."""

from typing import Protocol

from sepnet._tables.encoding import WESTERN
from sepnet._tables.formats import arff, delimited, json, parquet, xlsx
from sepnet._tables.grid import Grid
from sepnet._tables.source import Source


class Format(Protocol):
    def recognises(self, source: Source) -> bool: ...
    def read(self, source: Source) -> Grid: ...


_BINARY: tuple[Format, ...] = (parquet, xlsx)
_TEXT: tuple[Format, ...] = (json, arff, delimited)  # The last takes any text.


def read_grid(source: Source) -> Grid:
    chosen = next(candidate for candidate in _BINARY + _TEXT if candidate.recognises(source))
    grid = chosen.read(source)
    if chosen in _TEXT and source.encoding == WESTERN != source.options.encoding:
        grid.notes.append(f"The text is not UTF-8, and was read as {WESTERN}; see --encoding.")
    return grid
