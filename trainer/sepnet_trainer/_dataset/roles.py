"""The columns that a configuration names, as the table spells them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sepnet._cells import fold
from sepnet._errors import InputError, listing, quote
from sepnet._tables import Table
from sepnet_trainer._config import Config

KINDS = ("numeric", "categorical", "boolean", "date")


@dataclass(frozen=True)
class Roles:
    targets: list[str]
    sensitive: list[list[str]]
    """Each is one column, or the columns of an intersection."""
    kinds: dict[str, str]
    """The types that the user chose."""
    not_inputs: dict[str, str]
    """Why each of these is no input to the model."""


def assign_roles(table: Table, config: Config) -> Roles:
    targets = find_columns(table, config.target)
    if not targets:
        raise InputError(f"Name a column to predict with --target: one of {listing(table.names)}.")
    sensitive = [find_columns(table, [name], "+") for name in _split(table, config.fair, ",")]
    sensitive = [columns for i, columns in enumerate(sensitive) if columns not in sensitive[:i]]
    if config.split_time and config.split_entity:
        raise InputError("Split by time or by entity, not both.")

    kinds: dict[str, str] = {}
    for kind in KINDS:
        for name in find_columns(table, getattr(config, kind)):
            if kinds.setdefault(name, kind) != kind:
                raise InputError(f"Column {quote(name)} cannot be {kinds[name]} and {kind}.")

    not_inputs = dict.fromkeys(find_columns(table, config.drop), "dropped")
    for column, why in (
        (config.weight, "the sample weight"),
        (config.split_time, "the time of the split"),
        (config.split_entity, "the entity of the split"),
    ):
        if column:
            not_inputs[table.find(column)] = why
    for name in (name for columns in sensitive for name in columns):
        if name in targets:
            raise InputError(f"Column {quote(name)} cannot be both a target and sensitive.")
        if not config.fair_input:
            not_inputs[name] = "sensitive (--fair-input lets the model read it)"
    return Roles(targets, sensitive, kinds, not_inputs | dict.fromkeys(targets, "a target"))


def find_columns(table: Table, names: Sequence[str], separator: str = ",") -> list[str]:
    return list(dict.fromkeys(table.find(name) for name in _split(table, names, separator)))


def _split(table: Table, names: Sequence[str], separator: str) -> list[str]:
    """`a,b` is two names, unless a column is really called that."""
    known = {fold(name) for name in table.names}
    return [part for n in names for part in ([n] if fold(n) in known else n.split(separator))]
