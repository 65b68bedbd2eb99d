"""A file, pipe or request body as bytes or text that can be read more than once."""

import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from sepnet._errors import InputError, TooLargeError
from sepnet._tables.encoding import blocks, choose_encoding
from sepnet._tables.options import ReadOptions

_OPENING_LENGTH = 1 << 18


@dataclass
class Source:
    """Uncompressed content, its name in messages, and the options to read it by."""

    name: str
    options: ReadOptions
    stream: BinaryIO
    path: Path | None
    """Set when the content is exactly a file on disk."""

    def rewound(self) -> BinaryIO:
        self.stream.seek(0)
        return self.stream

    def starts_with(self, *signatures: bytes) -> bool:
        return self.rewound().read(16).startswith(signatures)

    @cached_property
    def encoding(self) -> str:
        return choose_encoding(self.stream, self.name, self.options.encoding)

    @cached_property
    def opening(self) -> str:
        """Enough of the text to tell its format."""
        with self.text() as text:
            return text.read(_OPENING_LENGTH)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        encoding = self.encoding
        text = io.TextIOWrapper(self.rewound(), encoding)
        try:
            if text.read(1) != "\N{BYTE ORDER MARK}":
                text.seek(0)
            yield text
        finally:
            if not text.closed:
                text.detach()  # Or it would close the stream under the next reader.

    def check_size(self, size: int) -> None:
        limit = self.options.max_bytes
        if limit is not None and size > limit:
            raise TooLargeError(
                f"Unpacked, {self.name} holds more than {limit:,} bytes. Split it into parts."
            )

    def measure(self, stream: BinaryIO) -> None:
        """Stop unpacking as soon as the limit is passed."""
        size = 0
        for block in blocks(stream):
            size += len(block)
            self.check_size(size)


@contextmanager
def open_source(origin: Path | bytes, options: ReadOptions) -> Iterator[Source]:
    """Open `origin`. Any failure to read it, now or later, becomes an InputError."""
    name = "the request body" if isinstance(origin, bytes) else origin.name
    try:
        with ExitStack() as stack:
            if isinstance(origin, bytes):
                source = Source(name, options, io.BytesIO(origin), None)
            else:
                source = Source(name, options, stack.enter_context(origin.open("rb")), origin)
            if not source.stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(source.stream, copy)
                source = Source(name, options, copy, None)
            if source.starts_with(b"\x1f\x8b"):
                unpacked = stack.enter_context(gzip.GzipFile(fileobj=source.rewound(), mode="rb"))
                source = Source(name, options, cast(BinaryIO, unpacked), None)
            if options.max_bytes is not None:
                source.measure(source.stream)
            yield source
    except FileNotFoundError:
        raise InputError(f"There is no file {origin!s}.", code="missing_file") from None
    except IsADirectoryError:
        raise InputError(f"{origin!s} is a folder. Name a file inside it.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"The gzip data in {name} is cut short or damaged.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
