"""Flags that several commands share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal, cast

from cyclopts import Parameter, Token

from .._onnx import Device
from .._tables import ReadOptions
from .._task import BoundsArguments


def _confidence(_: object, tokens: Sequence[Token]) -> float | str:
    """Cyclopts would read "none" as None, which is a flag that was left out."""
    text = tokens[0].value.lower()
    return text if text == "none" else float(text)


Folder = Annotated[Path, Parameter(help="The bundle's folder, or its s3:// or gs:// address.")]
Alpha = Annotated[float | None, Parameter(help="The alpha of phi. Default: what training found.")]
Lambda = Annotated[
    float | None,
    Parameter(name="--lambda", help="The lambda of phi. Default: what training found."),
]
Confidence = Annotated[
    float | Literal["none"] | None, Parameter(converter=_confidence, show_choices=False)
]
DeviceFlag = Annotated[
    Device, Parameter(help="Where the model runs. auto takes a GPU if one works and would help.")
]
Json = Annotated[bool, Parameter(help="Print the same document as the matching HTTP route.")]
Names = Annotated[Sequence[str], Parameter(consume_multiple=1, show_default=False)]
Ray = Annotated[
    str | None,
    Parameter(help="One weight for each objective, such as 0.3,0.7 or income:0.3,parity_gap:0.7."),
]
Snap = Annotated[
    bool, Parameter(help="Move a ray whose point is dominated to the nearest that dominates it.")
]


@Parameter(name="*", group="Bounds")
@dataclass(frozen=True, kw_only=True)
class BoundsFlags:
    """What a trade-off must meet.

    Args:
        max: An upper limit, such as parity_gap:0.02. Repeatable.
        min: A lower limit, such as income.auc:0.9. Repeatable.
        minimize: The metric to make lowest. Default: the first objective that is not bounded.
        maximize: The metric to make highest.
        confidence: The probability with which the limits hold on new data. Default: 0.95. With
            none, only the estimates on the held-out rows need meet them.
        policy: The name of bounds stored in the bundle.
        allow: The only options that may be chosen, such as small,large.
    """

    max: Sequence[str] = ()
    min: Sequence[str] = ()
    minimize: str | None = None
    maximize: str | None = None
    confidence: Confidence = None
    policy: str | None = None
    allow: Sequence[str] | None = None

    def arguments(self) -> BoundsArguments:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return cast(BoundsArguments, given)


@Parameter(name="*", group="Reading files")
@dataclass(frozen=True, kw_only=True)
class FileFlags:
    """What a file cannot always say about itself.

    Args:
        columns: Names for a file that has no header, separated by commas.
        decimal: The decimal mark, where the file leaves it in doubt.
        date_order: Whether 01/02/2024 has the day or the month first, where the file leaves it in
            doubt.
        sheet: The sheet of a workbook.
        encoding: The text encoding, where it is not detected rightly.
    """

    columns: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    sheet: str | None = None
    encoding: str | None = None

    def options(self) -> ReadOptions:
        columns = None if self.columns is None else self.columns.split(",")
        return ReadOptions(columns, self.decimal, self.date_order, self.sheet, self.encoding)
