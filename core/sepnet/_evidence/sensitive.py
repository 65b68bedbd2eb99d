"""The sensitive columns that a model does not read, watched for drift where rows have them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats
from .._bundle import Summary
from .._errors import InputError
from .._runtime import Predictor
from .._tables import Table, as_table, match_names, text_of
from .._task import NO_GROUP, Grouping

Cells = tuple[object, ...] | None
"""A row's cell in each of those columns, or None if it came with none of them."""

_CACHED_HEADERS = 64


class SensitiveColumns(NamedTuple):
    groupings: Sequence[Grouping]
    summaries: Sequence[Summary]
    """For each grouping: the held-out rows in each group."""
    columns: tuple[str, ...]
    inputs: int
    """A record with only so many keys has none of those columns."""

    @staticmethod
    def of(predictor: Predictor) -> "SensitiveColumns":
        inputs = {each.name for each in predictor.encoder.signature()}
        reports = {each["column"]: each for each in predictor.selector.stored.scores[0].groups}
        unread = (each for each in predictor.task.groupings if not inputs.issuperset(each.columns))
        groupings = [each for each in unread if each.name in reports]
        summaries = [_summary(each, reports[each.name]["rates"]) for each in groupings]
        columns = dict.fromkeys(column for each in groupings for column in each.columns)
        return SensitiveColumns(groupings, summaries, (*columns,), len(inputs))

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.groupings]

    def cells(self, rows: Table | Sequence[Any]) -> list[Cells]:
        if not self.columns:
            return [None] * len(rows)
        if not isinstance(rows, Table):
            inputs = self.inputs
            return [
                None if type(e) is dict and len(e) == inputs else self._of_record(e) for e in rows
            ]
        if not (spellings := _spellings(self.columns, (*rows.names,))):
            return [None] * len(rows)
        absent = [None] * len(rows)
        return [*zip(*(rows.cells(n).to_list() if n else absent for n in spellings), strict=True)]

    def _of_record(self, record: object) -> Cells:
        if isinstance(record, (dict, Mapping)) and (
            spellings := _spellings(self.columns, (*record,))
        ):
            return (*map(record.get, spellings),)
        return None

    def tally(self, rows: Sequence[Cells]) -> Floats:
        """Only the rows that have a group count, since a caller need not send one."""
        sent = Counter((*map(text_of, each),) for each in rows if each)
        counts = [np.zeros(len(each.tally)) for each in self.summaries]
        for grouping, own in zip(self.groupings, counts, strict=True):
            for group, count in self._groups(grouping, sent):
                is_known = group in grouping.groups
                own[grouping.groups.index(group) + 1 if is_known else 0] += count
        return np.concatenate([[], *counts])

    def _groups(
        self, grouping: Grouping, sent: Mapping[tuple[str, ...], int]
    ) -> list[tuple[str, int]]:
        """No prediction depends on these cells, so one that cannot be read is passed over."""
        if not sent:
            return []
        try:
            columns = dict(zip(self.columns, map(list, zip(*sent, strict=True)), strict=True))
            found = grouping.assign(as_table(columns))
        except InputError:
            items = [*sent.items()]
            halves = (items[: len(items) // 2], items[len(items) // 2 :]) if len(items) > 1 else ()
            return [each for half in halves for each in self._groups(grouping, dict(half))]
        pairs = zip(found.index.tolist(), sent.values(), strict=True)
        return [(found.groups[at], count) for at, count in pairs if at != NO_GROUP]


def _summary(grouping: Grouping, rates: Mapping[str, Mapping[str, float]]) -> Summary:
    known = [rates[name]["rows"] if name in rates else 0 for name in grouping.groups]
    return Summary(
        name=grouping.name,
        measure="group",
        is_output=False,
        categories=grouping.groups,
        cuts=[],
        tally=[0, *known, 0, 0],
    )


@lru_cache(_CACHED_HEADERS)
def _spellings(columns: tuple[str, ...], keys: tuple[object, ...]) -> list[str | None]:
    """Each column's key, or nothing if there is none for any."""
    found = match_names(columns, map(str, keys))
    return [own[0] if own else None for own in found.values()] if any(found.values()) else []
