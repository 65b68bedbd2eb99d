"""Where a command's result goes."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

from .._atomic import check_replaceable, is_special_file, replace_file
from .._bundle import is_bundle_file
from .._errors import InputError
from .._remote import address_of
from .._reports import binary_stdout


def output_format(out: Path, formats: Collection[str], *, reading: Path | None) -> str:
    """The format that a file's suffix asks for. Call it first: it refuses a bad destination."""
    if reading is not None and out.exists() and reading.exists() and out.samefile(reading):
        raise InputError(f"{out} is the input. Name another file for the output.")
    check_output(out)
    format = out.suffix.lower().removeprefix(".")
    if format not in formats:
        raise InputError(f"Cannot write {out}: its suffix must be one of {', '.join(formats)}.")
    return format


def check_output(out: Path) -> None:
    """Refuse a file that cannot or must not be written, so that no work is wasted."""
    if address_of(out):
        return
    try:
        if out.is_dir():
            raise InputError(f"{out} is a folder. Name a file for the output.")
        if is_bundle_file(out):
            raise InputError(f"{out} is part of a bundle. Name another file for the output.")
        if not is_special_file(out):
            check_replaceable(out)
    except OSError as fault:
        raise InputError(f"Cannot write {out}: {fault.strerror}.") from None


def open_output(out: Path | None) -> AbstractContextManager[BinaryIO]:
    if out is None:
        return nullcontext(binary_stdout())
    address = address_of(out)
    return address.replaced() if address else replace_file(out)
