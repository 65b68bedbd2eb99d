"""A file of results: any table, or the document that `sepnet benchmark --json` prints."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from sepnet._tables import ReadOptions, Table, read_table
from sepnet._tables.source import open_source


def read_results(path: Path, options: ReadOptions) -> Table:
    # A pipe can be read only once, so the reader gets a copy, under the name that messages use.
    with open_source(path, options) as source, TemporaryDirectory() as folder:
        copy = Path(folder, source.name)
        copy.write_bytes(_unwrapped(source.rewound().read()))
        return read_table(copy, options)


def _unwrapped(content: bytes) -> bytes:
    """The records of `{"results": [...]}`. Anything else stays as it is."""
    try:
        return json.dumps(json.loads(content)["results"]).encode()
    except (ValueError, LookupError, TypeError, RecursionError):
        return content
