"""What holds for every batch of a file: its columns, their spellings and the notes on it."""

from dataclasses import dataclass
from pathlib import Path

from sepnet._cells import fold
from sepnet._errors import quote
from sepnet._tables.grid import Grid
from sepnet._tables.spelling import Spelling
from sepnet._tables.survey import Survey
from sepnet._tables.values import EXACT, PADDING


@dataclass(frozen=True)
class Column:
    position: int
    heading: str
    """The name in the file, which the repeats of a column share."""
    spelling: Spelling


@dataclass(frozen=True)
class Layout:
    source: str
    folder: Path | None
    """What paths in the table are relative to. None for bytes, which may be a stranger's."""
    unit: str
    columns: dict[str, Column]
    notes: tuple[str, ...]


def lay_out(source: str, folder: Path | None, grid: Grid, survey: Survey) -> Layout:
    """Name the columns of a grid that has been read and surveyed to its end."""
    headings = {
        position: heading or f"column_{position + 1}"
        for position, heading in enumerate(name.strip(PADDING + EXACT) for name in grid.names)
        if heading or not survey.is_empty(position)
    }
    names = _unique(headings)
    renamed = [
        f"A repeat of column {quote(headings[position])} is named {quote(name)}."
        for position, name in names.items()
        if name != headings[position]
    ]
    columns = {
        name: Column(position, headings[position], spelling)
        for (position, name), spelling in zip(names.items(), survey.spellings(names), strict=True)
    }
    return Layout(source, folder, grid.unit, columns, (*grid.notes, *renamed, *survey.notes))


def _unique(headings: dict[int, str]) -> dict[int, str]:
    taken = {fold(heading) for heading in headings.values()}
    copies: dict[str, int] = {}
    names = {}
    for position, heading in headings.items():
        name = heading
        while heading in copies and fold(name) in taken:
            copies[heading] += 1
            name = f"{heading}_{copies[heading]}"
        copies.setdefault(heading, 1)
        taken.add(fold(name))
        names[position] = name
    return names
