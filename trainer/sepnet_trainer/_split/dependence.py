"""Which of a run's rows belong together, and which column says so."""

import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from sepnet._arrays import Array
from sepnet._dependence import (
    Key,
    Outcomes,
    Traits,
    as_key,
    count_shared,
    entity_keys,
    find_clusters,
    kept_within,
    merged,
    names_entity,
    repeat_by_chance,
    values_in,
)
from sepnet._errors import InputError, listing, quote
from sepnet._tables import DateFormat, Table, texts_of
from .._config import Config
from .._dataset import Schema, find_columns

IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^index$)|[a-z]I[Dd]$")

Pictures = Callable[[Table], Sequence[Array]]
"""The `pictures` among a table's traits."""

_CODE_NAME = re.compile(r"(?i:(^|[\W_])(code|key|no|nr|nbr|number|zip|postcode)$)")
_FEW_ROWS = 10  # for each value of an id, which with more may as well name a shop
_DENSE = 0.3  # of the whole numbers in their range, which then count things off


class Dependence(NamedTuple):
    clusters: Array
    """For each row of the tables in turn, the first row of its cluster."""
    entity: str | None = None
    """The column that names them, if one does."""
    kept: Sequence[str] = ()
    """The columns in which a cluster's rows are equal, if they differ in others."""

    def described(self) -> str | None:
        rows, clusters = count_shared(self.clusters)
        if not rows:
            return None
        why = f"share a {quote(self.entity)} with" if self.entity else "repeat or nearly repeat"
        found = (
            f"{rows:,} rows {why} another, in {clusters:,} clusters. Each cluster stays on one "
            "side of every split, and is one draw for a confidence."
        )
        if self.entity or not self.kept:
            return found
        return (
            f"{found} Its rows agree in {listing(self.kept)}. If new rows will repeat those, as "
            "with the products of a catalogue, give --independent-rows."
        )


class _Column(NamedTuple):
    name: str
    values: Array
    is_number: bool


def find_dependence(
    tables: Sequence[Table],
    schema: Schema,
    config: Config,
    outcomes: Outcomes,
    pictures: Pictures | None,
) -> Dependence:
    """The first table is the one that trains. With `pictures`, the model reads no other column."""
    table = tables[0]
    rows = sum(map(len, tables))
    entity = table.find(config.split_entity) if config.split_entity else None
    if config.independent_rows:
        keys = [entity_keys(values_in(tables, entity)[0])] if entity else []
        return Dependence(merged(rows, keys), entity)

    roles = schema.roles
    others = [table.find(name) for name in (config.weight, config.split_time) if name]
    no_traits = {*roles.targets, *chain(*roles.sensitive), *roles.texts, *others}
    if roles.reviewer and roles.reviewer.column:
        no_traits.add(roles.reviewer.column)
    columns = [_read(tables, schema, name) for name in table.names if name not in no_traits]
    dropped = find_columns(table, config.drop)
    recurring = [each for each in columns if roles.kinds.get(each.name) == "categorical"]
    entity = entity or _find_entity(columns, schema, outcomes, dropped, bool(pictures))
    entities = entity_keys(values_in(tables, entity)[0]) if entity else None

    compared = []
    if pictures:
        traits = Traits(rows, pictures=[*map(np.vstack, zip(*map(pictures, tables), strict=True))])
    else:
        compared = [c for c in columns if c.name not in (*dropped, entity) and not _numbers_rows(c)]
        texts = (
            zip(*(texts_of(t.cells(name)) for name in roles.texts), strict=True) for t in tables
        )
        traits = Traits(
            rows,
            numbers=[each.values for each in compared if each.is_number],
            categories=[each.values for each in compared if not each.is_number],
            texts=[[*map("\n".join, chain(*texts))]] if roles.texts else [],
        )
    clusters = find_clusters(traits, outcomes, entities)
    if not entity and any(_explains(each.values, clusters) for each in recurring):
        clusters = np.arange(rows)
    equal = [compared[at].name for at in kept_within(clusters, [c.values for c in compared])]
    return Dependence(clusters, entity, equal if len(equal) < len(compared) else ())


def _read(tables: Sequence[Table], schema: Schema, name: str) -> _Column:
    if format := schema.formats.get(name):
        with suppress(InputError):  # a table that was given may lack a column that is left out
            return _Column(
                name, np.concatenate([t.read(name, format).values for t in tables]), True
            )
    return _Column(name, *values_in(tables, name))


def _numbers_rows(column: _Column) -> bool:
    """Whether it is a row's own number or name, in which even copies differ."""
    values = column.values
    return len(np.unique(values)) == len(values) and not (values % 1).any()


def _find_entity(
    columns: Sequence[_Column],
    schema: Schema,
    outcomes: Outcomes,
    dropped: Sequence[str],
    reads_no_column: bool,
) -> str | None:
    """Find the column of codes whose values name entities.

    A column is the entity if it is named for one and is fine or shares labels; if it is fine,
    shares labels and is not read; or if it is a fine id, with few rows for each value, that shares
    labels or other columns. (`Key` defines fine and shared labels.)

    Failing that, a column that shares labels stops the run if it is fine or an id, as `store_id`
    may be, or if it all but fixes the labels and keeps other columns. The data cannot tell whether
    its values will recur. Any other column, such as one of 50 states, is a category.
    """
    roles = schema.roles
    entities: list[tuple[bool, int, str]] = []
    doubtful: list[tuple[str, Key]] = []
    for column in columns:
        name = column.name
        is_date = isinstance(schema.formats.get(name), DateFormat)
        is_read = name in (roles.score, *roles.cost_columns, *roles.monotone)
        if is_date or is_read or roles.kinds.get(name) == "categorical":
            continue
        key = as_key(column.values) if _holds_codes(column) else None
        if key is None:
            continue
        if not (column.is_number or names_entity(name)) and _is_short_form(schema.table, name):
            continue
        is_identifier = bool(IDENTIFIER_NAME.search(name)) or 2 * key.values > len(column.values)
        is_unread = reads_no_column or name in (*dropped, *roles.not_inputs)
        shares_labels = key.shares_labels(outcomes)
        others = [each.values for each in columns if each is not column]
        if names_entity(name) and (key.is_fine or shares_labels):
            entities.append((False, key.values, name))
        elif key.is_fine and (is_unread or (is_identifier and key.typical_rows <= _FEW_ROWS)):
            if shares_labels or (is_identifier and key.kept(others)):
                entities.append((True, key.values, name))
        elif (shares_labels and (key.is_fine or is_identifier)) or (
            not column.is_number and key.all_but_fixes_labels(outcomes) and key.kept(others)
        ):
            doubtful.append((name, key))
    if entities:
        return min(entities)[2]
    for name, key in doubtful:
        flag = shlex.quote(name)
        raise InputError(
            f"Column {quote(name)} has {key.values:,} values, and the rows of one value tend to "
            "share their label. The data cannot tell "
            f"whether new rows will bring new values. If they will, as with customers, give "
            f"--split-entity {flag}. If the same values will recur, as with shops, give "
            f"--categorical {flag}.",
            code="entity_or_category",
            column=name,
        )
    return None


def _is_short_form(table: Table, name: str) -> bool:
    """Whether the column's repeats are a few words that came together twice by chance."""
    cells = table.column(name).drop_nulls()
    is_repeat = cells.is_duplicated().to_numpy()
    return bool(is_repeat.any()) and repeat_by_chance(cells.to_list(), is_repeat)


def _holds_codes(column: _Column) -> bool:
    """Whether its values name things, and do not measure them."""
    name, values, is_number = column
    if not is_number:
        return True
    known = np.unique(values[np.isfinite(values)])
    if len(known) < 2 or (known % 1).any():
        return False
    is_named = names_entity(name) or IDENTIFIER_NAME.search(name) or _CODE_NAME.search(name)
    return bool(is_named or len(known) > _DENSE * np.ptp(known))


def _explains(values: Array, clusters: Array) -> bool:
    """Whether the clusters are no more than the values of a column, which the user says recur."""
    pairs = len(np.unique(np.column_stack([np.nan_to_num(values), clusters]), axis=0))
    return pairs <= 1.5 * min(len(np.unique(values)), 2 * len(np.unique(clusters)))
