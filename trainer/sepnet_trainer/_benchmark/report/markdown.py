"""Markdown tables."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        return "\n".join(map(row, [self.header, ["---"] * len(self.header), *self.rows]))


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def mean_and_spread(values: Sequence[float], style: str = ".3f") -> str:
    spread = f" ± {np.std(values, ddof=1):{style.lstrip('+')}}" if len(values) > 1 else ""
    return f"{np.mean(values):{style}}{spread}"
