"""The user's own names for columns and groups of columns, and the factors that reasons weigh."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import InputError, WrongTypeError, quote, suggestion
from .._inputs import Mixture, Record
from .._tables import as_json

Wording = Mapping[str, Sequence[str]]

_MAX_NAME = 200


class Factor(NamedTuple):
    """What can be one reason: a column, a group of them, or some words of a text."""

    name: str
    value: Any
    background: Any
    is_words: bool = False


def parse_wording(given: object, columns: Sequence[str]) -> dict[str, list[str]]:
    """Each name's columns. A pattern such as PAY_* gives those that no earlier name has taken."""
    if not isinstance(given, Mapping):
        raise WrongTypeError.of("The wording", given, 'a mapping such as {"Income": ["wage"]}')
    owners: dict[str, str] = {}
    for name, patterns in given.items():
        if not (isinstance(name, str) and name.strip() and len(name) <= _MAX_NAME):
            raise _invalid(f"The name {quote(name)} must be a text of 1 to {_MAX_NAME} characters.")
        is_list = isinstance(patterns, Iterable) and not isinstance(patterns, str)
        if not (patterns := [*map(str, patterns if is_list else [patterns])]):
            raise _invalid(f"{quote(name)} has no columns.")
        for pattern in patterns:
            owners |= dict.fromkeys(_matching(pattern, columns, owners), name)
    for name in given.keys() & {*columns} - owners.keys():
        raise _invalid(f"{quote(name)} is already the name of another column.")
    return {name: [each for each in columns if owners.get(each) == name] for name in given}


def _matching(pattern: str, columns: Sequence[str], owners: Mapping[str, str]) -> list[str]:
    found = [pattern] if pattern in columns else [c for c in columns if fnmatchcase(c, pattern)]
    if not found:
        raise _invalid(
            f"The model reads no column {quote(pattern)}. {suggestion(pattern, columns)}"
        )
    if free := [each for each in found if each not in owners]:
        return free
    raise _invalid(f"{quote(found[0])} is already part of {quote(owners[found[0]])}.")


def _invalid(message: str) -> InputError:
    return InputError(message, code="invalid_wording")


def factors_of(
    mixture: Mixture, wording: Wording, record: Record, background: Record
) -> tuple[list[Factor], Array]:
    """The factors, and for each of the mixture's differences the position of its own."""
    group_of = {column: name for name, columns in wording.items() for column in columns}
    factors: dict[str | int, Factor] = {}
    keys: list[str | int] = []
    for at, (column, value, usual, is_words) in enumerate(mixture.differences):
        name = group_of.get(column)
        if name is None or len(wording[name]) == 1:
            keys.append(at)
            factors[at] = Factor(name or column, as_json(value), as_json(usual), is_words)
        else:
            keys.append(name)
            cells = (
                {c: as_json(row.get(c)) for c in wording[name]} for row in (record, background)
            )
            factors[name] = Factor(name, next(cells), next(cells))
    return [*factors.values()], np.array([*map([*factors].index, keys)], int)
