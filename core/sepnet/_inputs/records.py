"""Finding a model's inputs among the keys of a JSON record."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sepnet._arrays import Tensors
from sepnet._cells import fold
from sepnet._documents import Notice
from sepnet._errors import InputError, nearest, quote

Record = Mapping[str, Any]

_MOST_KEYS_TO_SEARCH = 5_000


class Encoded(NamedTuple):
    tensors: Tensors
    warnings: list[Notice]


def cells_of(record: object, names: Sequence[str], row: int) -> list[Any]:
    """The record's values under `names`. Keys match whatever their case and padding."""
    if not isinstance(record, (dict, Mapping)):  # a dict is by far the quicker to test for
        raise InputError(
            f'Row {row} is {quote(record)}; a record is an object such as {{"{names[0]}": ...}}.',
            code="invalid_record",
        )
    try:
        return [record[name] for name in names]
    except KeyError:
        keys = {fold(str(key)): key for key in record}
    for name in names:
        if name not in record and fold(name) not in keys:
            raise _absent(name, record, names, row)
    return [record[name if name in record else keys[fold(name)]] for name in names]


def _absent(name: str, record: Record, names: Sequence[str], row: int) -> InputError:
    spare = [str(key) for key in list(record)[:_MOST_KEYS_TO_SEARCH] if key not in names]
    close = nearest(name, spare)
    advice = (
        f"It has {quote(close)}: did you mean {quote(name)}?"
        if close
        else "Send null for a value that is missing."
    )
    return InputError(f"Row {row} has no column {quote(name)}. {advice}", code="missing_column")
