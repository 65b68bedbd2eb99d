"""The columns that a configuration names, as the table spells them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from sepnet._errors import InputError, listing, quote
from sepnet._tables import Table, fold, match_names
from sepnet._task import OptionTarget, Reviewer
from .._config import Config
from .costs import CostTerm, parse_costs
from .options import columns_of_other_options, find_option_target

KINDS = ("numeric", "categorical", "boolean", "date")

# As pandas saves its index, and reads it back. R leaves the heading of its row names empty too.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__")
_INDEX = "a row index"
_OTHER_OPTION = "the outcome of an option that was not named"
_BAND_EDGES = re.compile(r":\s*(-?[\d.][^+,]*(?:,\s*-?[\d.]+\s*(?=[+,]|$))*)(?=[+,]|$)")
_MAX_REVIEWER_ERROR = 0.5
_DIRECTIONS = {"up": 1, "down": -1}


@dataclass(frozen=True)
class Roles:
    """The part that each column plays, by the flags that name it."""

    targets: list[str]
    """The columns of the labels, which for an `option_target` are those of its outcomes."""
    option_target: OptionTarget | None
    texts: list[str]
    sensitive: list[list[str]]
    """Each is one column, or the columns of an intersection."""
    bands: dict[str, list[float]]
    """The edges of the sensitive columns that are cut into bands."""
    score: str | None
    has_base: bool
    """Whether the user's own model reads the columns."""
    base_texts: list[str]
    """The texts that it must read. They are not among `texts`, which sepnet's own models read."""
    base_classes: Sequence[str]
    """Those of a Hugging Face classifier that is kept, in the order of its logits."""
    costs: list[CostTerm]
    reviewer: Reviewer | None
    monotone: dict[str, int]
    """1 for a column that never lowers the prediction, and -1 for one that never raises it."""
    kinds: dict[str, str]
    """The types that the user chose, or that a column's role settles."""
    missing: dict[str, list[str]]
    """For every column, the further spellings of "no value" that the user gave."""
    not_inputs: dict[str, str]
    """Why each of these is no input to the model."""
    notes: list[str]

    @property
    def cost_columns(self) -> list[str]:
        return [*dict.fromkeys(term.column for term in self.costs if term.column)]


def assign_roles(table: Table, config: Config, base_classes: Sequence[str] = ()) -> Roles:
    option_target = find_option_target(table, config)
    targets = find_columns(table, config.target)
    if option_target:
        targets = [*dict.fromkeys(name for each in option_target.outcomes for name in each.columns)]
    if not (targets or base_classes):
        raise InputError(f"Name a column to predict with --target: one of {listing(table.names)}.")
    sensitive, bands = _sensitive(table, config.fair)
    if config.split_time and config.split_entity:
        raise InputError("Split by time or by entity, not both.")

    kinds: dict[str, str] = {}
    for kind in KINDS:
        for name in find_columns(table, getattr(config, kind)):
            if kinds.setdefault(name, kind) != kind:
                raise InputError(f"Column {quote(name)} cannot be {kinds[name]} and {kind}.")
    score = table.find(config.score) if config.score else None
    costs = parse_costs(table, config.cost)
    of_rule = [name for name in (score, *(term.column for term in costs)) if name]
    if option_target:
        of_rule += [each.per for each in option_target.outcomes if each.per and not each.columns]
    for name in (*bands, *of_rule):
        if name in targets:
            raise InputError(f"Target {quote(name)} cannot also be a score, a cost or in bands.")
        if kinds.setdefault(name, "numeric") != "numeric":
            raise InputError(f"Column {quote(name)} must hold numbers, so it is not {kinds[name]}.")

    dropped = find_columns(table, config.drop)
    indices = [name for name in table.names if _is_saved_index(table, name) and name not in kinds]
    texts = _texts(table, config, kinds)
    others = [n for n in columns_of_other_options(table, config) if n not in (*kinds, *texts)]
    not_inputs = dict.fromkeys(indices, _INDEX) | dict.fromkeys(others, _OTHER_OPTION)
    not_inputs |= dict.fromkeys(dropped, "dropped")
    for column, why in (
        (config.weight, "the sample weight"),
        (config.split_time, "the time of the split"),
        (option_target and option_target.chosen, "the option that was chosen"),
        (option_target and option_target.propensity, "the propensity"),
    ):
        if column:
            not_inputs[table.find(column)] = why
    reviewer = _reviewer(table, config.reviewer) if config.reviewer else None
    if reviewer and reviewer.column:
        not_inputs[reviewer.column] = "the reviewer's decision"
    if config.split_entity and (entity := table.find(config.split_entity)) not in texts:
        not_inputs[entity] = "the entity of the split"
    for name in (name for columns in sensitive for name in columns):
        if name in targets:
            raise InputError(f"Column {quote(name)} cannot be both a target and sensitive.")
        if not config.fair_input:
            not_inputs[name] = "sensitive (--fair-input lets the model read it)"
    not_inputs |= dict.fromkeys(targets, "an outcome" if option_target else "a target")
    monotone = _monotone(table, config.monotone)
    if monotone and config.base:
        raise InputError("--monotone cannot change how the model of --base reads a column.")
    for name in filter(None, (score, *monotone, *texts)):
        if name in not_inputs:
            raise InputError(f"The model must read {quote(name)}, which is {not_inputs[name]}.")
    if score and not sensitive:
        unread = (name for name in table.names if name not in (*of_rule, *monotone, *texts))
        not_inputs = dict.fromkeys(unread, "the score stands for it") | not_inputs
    notes = [
        f"Column {quote(name)} looks like {'a saved row index' if why == _INDEX else why}, and is "
        "left out. Naming its type, as with --numeric, keeps it."
        for name, why in not_inputs.items()
        if why in (_INDEX, _OTHER_OPTION)
    ]
    return Roles(
        targets=targets,
        option_target=option_target,
        texts=[] if config.onnx_base else texts,
        base_texts=texts if config.onnx_base else [],
        sensitive=sensitive,
        bands=bands,
        score=score,
        has_base=bool(config.onnx_base),
        base_classes=base_classes,
        costs=costs,
        reviewer=reviewer,
        monotone=monotone,
        kinds=kinds,
        missing=_missing(table, config),
        not_inputs=not_inputs,
        notes=notes,
    )


def find_columns(table: Table, names: Sequence[str], separator: str = ",") -> list[str]:
    return list(dict.fromkeys(table.find(name) for name in _split(table, names, separator)))


def _split(table: Table, names: Sequence[str], separator: str) -> list[str]:
    """`a,b` is two names, unless a column is really called that."""
    known = {fold(name) for name in table.names}
    return [part for n in names for part in ([n] if fold(n) in known else n.split(separator))]


def _texts(table: Table, config: Config, kinds: dict[str, str]) -> list[str]:
    texts = find_columns(table, config.text)
    if config.text_model is not None and not texts:
        raise InputError("--text-model needs a column to read. Name it with --text.")
    if config.text_model is not None and config.base:
        raise InputError("With --base, your own model reads the text. Leave out --text-model.")
    for name in texts:
        if name in kinds:
            raise InputError(f"Column {quote(name)} cannot be {kinds[name]} and text.")
    return texts


def _sensitive(
    table: Table, entries: Sequence[str]
) -> tuple[list[list[str]], dict[str, list[float]]]:
    """The columns of each grouping, and the edges of those in bands, as in `sex+age:25,60`."""
    known = {fold(name) for name in table.names}
    bands: dict[str, list[float]] = {}

    def without_edges(entry: str) -> str:
        if all(fold(name) in known for name in re.split("[+,]", entry)) or fold(entry) in known:
            return entry
        before, *rest = _BAND_EDGES.split(entry)
        for written, after in zip(rest[::2], rest[1::2], strict=True):
            whole = fold(before) in known
            name = table.find(before if whole else re.split("[+,]", before)[-1])
            if bands.setdefault(name, _edges(name, written)) != _edges(name, written):
                raise InputError(f"--fair gives {quote(name)} two sets of bands. Give it one.")
            before += after
        return before

    names = _split(table, [*map(without_edges, entries)], ",")
    groupings = [find_columns(table, [name], "+") for name in names]
    return [each for i, each in enumerate(groupings) if each not in groupings[:i]], bands


def _edges(column: str, written: str) -> list[float]:
    with suppress(ValueError):
        edges = [*map(float, written.split(","))]
        if all(low < high for low, high in pairwise([-math.inf, *edges, math.inf])):
            return edges
    raise InputError(
        f"The bands of {quote(column)} are {quote(written)}. Give rising numbers, such as "
        f"{column}:25,60."
    )


def _reviewer(table: Table, written: str) -> Reviewer:
    if fold(written) == "perfect":
        return Reviewer()
    if any(map(str.isalpha, written.lower().replace("e-", ""))):
        return Reviewer(column=table.find(written))
    with suppress(ValueError):
        if 0 <= float(written) <= _MAX_REVIEWER_ERROR:
            return Reviewer(error=float(written))
    raise InputError(
        f"--reviewer is {quote(written)}. It takes perfect, a column, or how often the reviewer is "
        f"wrong, from 0 to {_MAX_REVIEWER_ERROR}: for 5%, write 0.05."
    )


def _monotone(table: Table, entries: Sequence[str]) -> dict[str, int]:
    signs: dict[str, int] = {}
    for entry in entries:
        column, _, direction = entry.rpartition(":")
        sign = _DIRECTIONS.get(fold(direction))
        if not (column and sign):
            raise InputError(f"--monotone is {quote(entry)}; it takes COLUMN:up or COLUMN:down.")
        if signs.setdefault(table.find(column), sign) != sign:
            raise InputError(f"--monotone gives {quote(column)} both directions. Give it one.")
    return signs


def _is_saved_index(table: Table, name: str) -> bool:
    column = table.layout.columns[name]
    return bool(_SAVED_INDEX.fullmatch(column.heading)) or not (column.heading or column.position)


def _missing(table: Table, config: Config) -> dict[str, list[str]]:
    """`COL=VALUE` is for that column. Any other entry, which may be `<=0`, is for all."""
    missing: dict[str, list[str]] = {name: [] for name in table.names}
    for entry in config.missing or []:
        names = table.names
        value = entry
        for equals in re.finditer("=", entry):
            prefix = entry[: equals.start()]
            if found := match_names([prefix], table.names)[prefix]:
                names = found
                value = entry[equals.end() :]
        if value == entry and re.fullmatch(r"\w[\w .-]*=.+", entry):
            table.find(entry.partition("=")[0])  # a misspelt column is refused, not ignored
        for name in names:
            missing[name].append(value.strip())
    return missing
