"""Apache Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from sepnet._errors import InputError
from sepnet._tables.grid import CHUNK_CELLS, Chunk, Grid, check_width, no_rows
from sepnet._tables.source import Source
from sepnet._tables.values import column_text


def recognises(source: Source) -> bool:
    # The first page follows the signature, which tells it from a CSV column named PAR1.
    return source.starts_with(b"PAR1\x15")


def read(source: Source) -> Grid:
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
        raise InputError(f"The Parquet data in {source.name} is cut short or damaged.") from None
