"""Finding a model's inputs among the keys of a JSON record."""

from collections.abc import Mapping, Sequence
from typing import Any

from sepnet._cells.text import match_names
from sepnet._errors import InputError, listing, nearest, quote

Record = Mapping[str, Any]

_MAX_KEYS_TO_SEARCH = 5_000


def cells_of(record: object, names: Sequence[str], row: int) -> list[Any]:
    """The record's values under `names`, which its keys may spell as `match_names` allows."""
    if not isinstance(record, (dict, Mapping)):  # a dict is by far the quicker to test for
        raise InputError(
            f'Row {row} is {quote(record)}; a record is an object such as {{"{names[0]}": ...}}.',
            code="invalid_record",
        )
    try:
        return [record[name] for name in names]
    except KeyError:
        keys = {str(key): key for key in record}
    matches = match_names(names, keys)
    for name, found in matches.items():
        if not found:
            raise _absent(name, record, names, row)
        if len(found) > 1:
            raise InputError(
                f"In row {row}, {quote(name)} could be any of {listing(found)}. Send one of them.",
                code="repeated_column",
            )
    return [record[keys[matches[name][0]]] for name in names]


def _absent(name: str, record: Record, names: Sequence[str], row: int) -> InputError:
    spare = [str(key) for key in list(record)[:_MAX_KEYS_TO_SEARCH] if key not in names]
    close = nearest(name, spare)
    advice = (
        f"It has {quote(close)}: did you mean {quote(name)}?"
        if close
        else "Send null for a value that is missing."
    )
    return InputError(f"Row {row} has no column {quote(name)}. {advice}", code="missing_column")
