"""Markdown tables, as the docs hold them."""

from collections.abc import Sequence

import numpy as np


def mean_and_spread(values: Sequence[float], style: str = ".3f") -> str:
    spread = f" ± {np.std(values, ddof=1):{style.lstrip('+')}}" if len(values) > 1 else ""
    return f"{np.mean(values):{style}}{spread}"


def print_header(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
