"""JSON Lines, a JSON array of records, or such an array under "inputs" or "results"."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ..._errors import InputError, listing, quote
from ..cells import fold
from ..grid import Grid, Row, check_width, chunks_of, note
from ..json_values import parse_json
from ..source import Source

# A comment or a code fence may come first. The message then names that line.
_START = re.compile(r"""(?:(?://|```).*\n)?\s*(?:\{\s*["'}]|\[\s*(?:[\[\]{"]|-?[\d.]+\s*[,\]]))""")
_ENVELOPES = ("inputs", "results")  # of a request, and of benchmark results
_TRADE_OFF_KEYS = {"ray", "rays", "policy", "policies", "max", "min", "allow"}

LOG_KEY = "sepnet_log"
"""The key that marks a line of a decision log, and holds its format."""
_LOG_LINE = f'{{"{LOG_KEY}"'

Record = tuple[int, object]


def recognises(source: Source) -> bool:
    return _START.match(source.opening) is not None


def read(source: Source) -> Grid:
    if _is_json_lines(source):
        return grid_of(_lines(source), "line", source.name)
    return grid_of(_array(source), "record", source.name)


def grid_of(records: Iterable[Record], unit: str, source: str, *, may_vary: bool = False) -> Grid:
    """Unless the records `may_vary` in their keys, a note says where they do."""
    grid = Grid([], (), unit)
    grid.chunks = chunks_of(_rows(records, grid, source, may_vary))
    return grid


def _is_json_lines(source: Source) -> bool:
    with source.text() as text:
        lines = filter(None, map(str.strip, text))
        first = next(lines)
        second = next(lines, "")
    is_whole = first.startswith("{") and first.endswith("}")
    return is_whole and (second.startswith("{") or f'"{LOG_KEY}"' in first)


def _lines(source: Source) -> Iterator[Record]:
    with source.text() as text:
        for number, line in enumerate(text, start=1):
            try:
                if line.strip():
                    yield number, _parse(line.rstrip(), number, source.name)
            except InputError:
                # A server may still be writing the last line of its log.
                if line.endswith("\n") or not line.startswith(_LOG_LINE):
                    raise


def _array(source: Source) -> Iterator[Record]:
    with source.text() as text:
        document = _parse(text.read(), 1, source.name)
    if isinstance(document, dict):
        _refuse_trade_off(document, source.name)
        lists = (document[key] for key in _ENVELOPES if isinstance(document.get(key), list))
        document = next(lists, document)
    if isinstance(document, dict) and any(isinstance(v, list | dict) for v in document.values()):
        raise InputError(
            f"Cannot find the records in {source.name}. "
            'Write them as [{"name": value, ...}, ...], or one to a line.'
        )
    return enumerate(document if isinstance(document, list) else [document], start=1)


def _refuse_trade_off(envelope: dict[str, object], source: str) -> None:
    """A saved request may name a trade-off, which would be lost with its envelope."""
    if isinstance(envelope.get("inputs"), list) and (keys := _TRADE_OFF_KEYS & envelope.keys()):
        raise InputError(
            f"{source} has {listing(sorted(keys))} beside its `inputs`, and only records are read "
            "from a file. Take that out, and give the trade-off as a flag or an argument."
        )


def _parse(text: str, first_line: int, source: str) -> object:
    try:
        return parse_json(text.encode(), allow_nan=True)  # Python writes NaN for no value
    except ValueError as error:
        fault, _, place = str(error).rpartition(" at line ")
        line, _, column = place.partition(" column ")
        where = f"Line {first_line + int(line) - 1} of {source}"
        message = f"{where} is not valid JSON: {fault}, at character {column}."
        raise InputError(message, code="invalid_json") from None


def _rows(records: Iterable[Record], grid: Grid, source: str, may_vary: bool) -> Iterator[Row]:
    names = grid.names
    positions: dict[str, int] = {}
    folded: dict[str, int] = {}
    held = Counter[int]()
    rows = 0
    for place, record in records:
        if not isinstance(record, dict) or not record:
            raise InputError(
                f"At {grid.unit} {place} of {source} there is "
                f"{'an empty object' if record == {} else quote(record)}. "
                'A record looks like {"name": value, ...}.'
            )
        for key in record:
            if key not in positions:
                # "Age" in one record is the "age" of the others, unless a record has both.
                position = folded.setdefault(fold(key), len(names))
                if position == len(names) or names[position] in record:
                    position = len(names)
                    names.append(key)
                    check_width(len(names), source)
                positions[key] = position
        cells = {positions[key]: value for key, value in record.items()}
        if len(cells) < len(record):
            raise InputError(f"At {grid.unit} {place} of {source}, two keys differ only in case.")
        held.update(cells.keys())
        rows += 1
        yield place, [cells.get(position) for position in range(len(names))]
    absent = [name for at, name in enumerate(names) if held[at] < rows]
    if absent and not may_vary:
        grid.notes.append(note(f"Some records lack {listing(absent)}, which is then missing."))
