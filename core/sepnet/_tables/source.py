"""A file, pipe or request body as bytes or text that can be read more than once."""

import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import chardet

from .._errors import InputError, TooLargeError, quote
from .._remote import address_of
from .format import Mark, Order

WESTERN = "Windows-1252"

# Among more code pages than these, a few accents are often taken for another script.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", WESTERN)
_GARBLED_AS_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x82]")
_TELLING_LINES = 1_000
_OPENING_LENGTH = 1 << 18
_SPARE_LINES = 400_000


@dataclass(frozen=True)
class ReadOptions:
    """Answers for ambiguous files, and a size limit for untrusted ones."""

    columns: Sequence[str] | None = None
    """Names for a file with no header. If it does start with these names, that is its header."""
    decimal: Mark | None = None
    date_order: Order | None = None
    sheet: str | None = None
    encoding: str | None = None
    max_bytes: int | None = None
    """The most bytes to accept, counted after decompression."""
    max_rows: int | None = None
    """Reading stops soon after this many. The caller checks the exact number."""


@dataclass
class Source:
    """Uncompressed content, its name in messages, and the options to read it by."""

    name: str
    options: ReadOptions
    stream: BinaryIO
    path: Path | None
    """Set when the content is exactly a file on disk."""
    folder: Path | None

    def rewound(self) -> BinaryIO:
        self.stream.seek(0)
        return self.stream

    def starts_with(self, *signatures: bytes) -> bool:
        return self.rewound().read(16).startswith(signatures)

    @cached_property
    def encoding(self) -> str:
        sample = b"".join(islice(_telling_lines(self.rewound()), _TELLING_LINES))
        found = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        if self.options.encoding and found not in ("UTF-8-SIG", "UTF-16", "UTF-32"):
            return self.options.encoding  # only a byte order mark outranks it
        return "utf-8" if found == WESTERN and _GARBLED_AS_WESTERN.search(sample) else found

    @cached_property
    def opening(self) -> str:
        """Enough of the text to tell its format."""
        with self.text() as text:
            return text.read(_OPENING_LENGTH)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        encoding = self.encoding
        try:
            text = io.TextIOWrapper(self.rewound(), encoding)
        except (LookupError, ValueError):
            usual = "Usual ones are utf-8, cp1252 and shift_jis."
            raise InputError(f"There is no encoding {quote(encoding)}. {usual}") from None
        try:
            yield text
        except UnicodeError as fault:
            raise _undecodable(self.name, encoding, fault) from None
        finally:
            if not text.closed:
                text.detach()  # Or it would close the stream under the next reader.

    def check_size(self, size: int) -> None:
        limit = self.options.max_bytes
        if limit is not None and size > limit:
            raise TooLargeError(
                f"Unpacked, {self.name} holds more than {limit:,} bytes. Split it into parts."
            )

    def check_lines(self, lines: int) -> None:
        """Blank lines are no rows, and so escape the limit on rows, but take as long to read."""
        rows = self.options.max_rows
        if rows is not None and lines > (most := rows + _SPARE_LINES):
            raise TooLargeError(
                f"There are more than {most:,} lines in {self.name}, and the limit is {rows:,} "
                "rows. Split it into parts."
            )


@contextmanager
def open_source(origin: Path | bytes, options: ReadOptions) -> Iterator[Source]:
    """Open `origin`. Any failure to read it, now or later, becomes an InputError."""
    name = "the request body" if isinstance(origin, bytes) else origin.name
    try:
        with ExitStack() as stack:
            if isinstance(origin, bytes):
                source = Source(name, options, io.BytesIO(origin), None, None)
            elif address := address_of(origin):
                source = Source(name, options, stack.enter_context(address.opened()), None, None)
            else:
                folder = origin.parent if origin.is_file() else Path()  # a pipe is in no folder
                stream = stack.enter_context(origin.open("rb"))
                source = Source(name, options, stream, origin, folder)
            if not source.stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(source.stream, copy)
                source = replace(source, stream=copy, path=None)
            if source.starts_with(b"\x1f\x8b"):
                unpacked = stack.enter_context(gzip.GzipFile(fileobj=source.rewound(), mode="rb"))
                source = replace(source, stream=cast(BinaryIO, unpacked), path=None)
            if options.max_bytes is not None:
                source.check_size(len(source.rewound().read(options.max_bytes + 1)))
            yield source
    except FileNotFoundError:
        shown = origin if isinstance(origin, bytes) else address_of(origin) or origin
        raise InputError(f"There is no file {shown!s}.", code="missing_file") from None
    except IsADirectoryError:
        raise InputError(f"{origin!s} is a folder. Name a file inside it.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"The gzip data in {name} is cut short or damaged.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def _telling_lines(stream: BinaryIO) -> Iterator[bytes]:
    """The lines that are not plain ASCII. Most files have none, so whole blocks are passed over."""

    def tells(content: bytes) -> bool:
        return b"\0" in content or not content.isascii()

    while block := stream.read(io.DEFAULT_BUFFER_SIZE) + stream.readline():
        if tells(block):
            yield from filter(tells, io.BytesIO(block))


def _undecodable(name: str, encoding: str, fault: UnicodeError) -> InputError:
    near = ""
    if isinstance(fault, UnicodeDecodeError):
        around = fault.object[max(0, fault.start - 20) : fault.end + 20]
        near = f" near {quote(around.decode(encoding, errors='replace'))}"
    return InputError(
        f"Cannot read {name}: it is not {encoding.upper()} text{near}. Save the table as CSV in "
        "UTF-8, or name its encoding with --encoding, such as cp1251 or shift_jis.",
        code="unknown_encoding",
    )
