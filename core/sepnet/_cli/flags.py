"""Flags that several commands share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from sepnet._tables import ReadOptions

Alpha = Annotated[float | None, Parameter(help="The alpha of phi. Default: what training found.")]
Lambda = Annotated[
    float | None,
    Parameter(name="--lambda", help="The lambda of phi. Default: what training found."),
]
Json = Annotated[bool, Parameter(help="Print the same document as the matching HTTP route.")]


@Parameter(name="*", group="Reading files")
@dataclass(frozen=True, kw_only=True)
class FileFlags:
    """What a file cannot always say about itself.

    Parameters
    ----------
    columns
        Names for a file that has no header, separated by commas.
    decimal
        The decimal mark, where the file leaves it in doubt.
    date_order
        Whether 01/02/2024 has the day or the month first, where the file leaves it in doubt.
    sheet
        The sheet of a workbook.
    encoding
        The text encoding, where it is not detected rightly.
    """

    columns: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    sheet: str | None = None
    encoding: str | None = None

    def options(self) -> ReadOptions:
        columns = None if self.columns is None else self.columns.split(",")
        return ReadOptions(columns, self.decimal, self.date_order, self.sheet, self.encoding)
