"""What a file cannot always say about itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ReadOptions:
    """Answers for ambiguous files, and a size limit for untrusted ones."""

    columns: Sequence[str] | None = None
    """Names for a file with no header. If it does start with these names, that is its header."""
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    max_bytes: int | None = None
    """The most bytes to accept, counted after decompression."""
