"""Apache Parquet."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from sepnet._errors import InputError
from sepnet._tables.grid import CHUNK_CELLS, Chunk, Grid, check_width, no_rows
from sepnet._tables.source import Source
from sepnet._tables.values import column_text

_TRIAL = """
import sys, polars
frame = polars.scan_parquet(sys.stdin.buffer.read())
frame.head(int(sys.argv[1]) // len(frame.collect_schema()) + 1).collect()
"""


def recognises(source: Source) -> bool:
    # The first page follows the signature, which tells it from a CSV column named PAR1.
    return source.starts_with(b"PAR1\x15")


def read(source: Source) -> Grid:
    if source.options.max_bytes is not None:
        _try_apart(source)
    with _damage_reported(source):
        frame = pl.scan_parquet(
            source.path.absolute() if source.path else source.rewound().read(),
            glob=False,
            hive_partitioning=False,
        )
        names = frame.collect_schema().names()
        if not names:
            raise no_rows(source.name)
        check_width(len(names), source.name)
        source.check_size(frame.select(pl.len()).collect().item() * len(names))
    return Grid(names, _chunks(frame, CHUNK_CELLS // len(names), source), "row")


def _try_apart(source: Source) -> None:
    """Decode a request body in another process first: some damage makes polars abort."""
    command = [sys.executable, "-P", "-c", _TRIAL, str(source.options.max_bytes)]
    if subprocess.run(command, input=source.rewound().read(), capture_output=True).returncode:
        raise _damaged(source)


def _chunks(frame: pl.LazyFrame, rows: int, source: Source) -> Iterator[Chunk]:
    start, size = 1, 0
    with _damage_reported(source):
        for batch in frame.collect_batches(chunk_size=rows):
            columns = [column_text(column) for column in batch]
            size += sum(int(cells.str.len_bytes().cast(pl.Int64).sum()) for cells in columns)
            source.check_size(size)
            yield Chunk(columns, np.arange(start, start + len(batch)))
            start += len(batch)


@contextmanager
def _damage_reported(source: Source) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OverflowError):
        raise _damaged(source) from None


def _damaged(source: Source) -> InputError:
    return InputError(f"The Parquet data in {source.name} is cut short or damaged.")
