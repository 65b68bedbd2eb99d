"""Where a command's result goes."""

import sys
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

from sepnet._atomic import replace_file
from sepnet._errors import InputError


def output_format(out: Path, formats: Collection[str], *, reading: Path | None) -> str:
    """The format that a file's suffix asks for. Checked first, so that no work is wasted."""
    if reading is not None and out.exists() and reading.exists() and out.samefile(reading):
        raise InputError(f"{out} is the input. Name another file for the output.")
    format = out.suffix.lower().removeprefix(".")
    if format not in formats:
        raise InputError(f"Cannot write {out}: its suffix must be one of {', '.join(formats)}.")
    return format


def open_output(out: Path | None) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdout.buffer) if out is None else replace_file(out)
