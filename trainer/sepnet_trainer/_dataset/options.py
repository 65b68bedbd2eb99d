"""The options of a configuration, and where a table has their outcomes."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from sepnet._errors import InputError, TooLargeError, listing, quote, suggestion
from sepnet._tables import Categories, Table, category_key, count_categories, match_names
from sepnet._task import (
    PROPENSITY_PART,
    OptionOutcome,
    OptionTarget,
    Prices,
    is_priced,
    parse_prices,
)
from .._config import Config, outcome_name

MAX_OPTIONS = 64
MIN_ROWS_OF_OPTION = 10
_PLACEHOLDER = "{option}"
_NAME = re.compile(r"[^\W\d][\w -]*")
_FOR_TARGETS = (
    *("target", "fair", "split_errors", "score", "base", "cost", "objective", "defer", "monotone"),
    *("positive", "threshold", "reviewer"),
)


def find_option_target(table: Table, config: Config) -> OptionTarget | None:
    """The target that --option or --chosen asks for. Its formats come later, from the schema."""
    entries = [(each, True) for each in config.maximize] + [(e, False) for e in config.minimize]
    if not (config.option or config.chosen or config.propensity or entries):
        return None
    for name in _FOR_TARGETS:
        if getattr(config, name):
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} is for a model that predicts, not one that has options.")
    chosen = table.find(config.chosen) if config.chosen else None
    if config.propensity and not chosen:
        raise InputError("--propensity goes with --chosen, the column of each row's option.")
    written = [_Written.of(table, *each, has_chosen=bool(chosen)) for each in entries]
    if sorted(config.outcome_order) != sorted(each.name for each in written):
        raise InputError("outcome_order must name each outcome once. Leave it out, or mend it.")
    written.sort(key=lambda each: config.outcome_order.index(each.name))

    named = [name.strip() for entry in config.option for name in entry.split(",")]
    options, untried = _logged_options(table, chosen, named, written) if chosen else (named, [])
    _check_options(options, untried)
    dropped = {
        *chain(*match_names([n for e in config.drop for n in e.split(",")], table.names).values())
    }
    outcomes = [_outcome(table, each, options, untried, chosen, dropped) for each in written]
    if not any(each.columns for each in outcomes):
        raise InputError(
            "No outcome is logged, so there is nothing to learn. Name one by its column, as in "
            "--maximize 'quality=ok' beside --chosen, or by the pattern of its columns, as in "
            "--maximize 'quality={option}_score'."
        )
    propensity = config.propensity or (
        chosen and next(iter(match_names([PROPENSITY_PART], table.names)[PROPENSITY_PART]), None)
    )
    return OptionTarget(
        name="option",
        options=options,
        outcomes=outcomes,
        formats={},
        chosen=chosen,
        propensity=table.find(propensity) if propensity else None,
        untried={
            name: {each.name: each.prices.by_option[name] for each in written if each.prices}
            for name in untried
        },
    )


class _Written(NamedTuple):
    """An entry of --maximize or --minimize."""

    name: str
    maximised: bool
    source: str
    prices: Prices | None

    @staticmethod
    def of(table: Table, entry: str, maximised: bool, *, has_chosen: bool) -> "_Written":
        name, source = outcome_name(entry), entry.partition("=")[2].strip()
        has_columns = _PLACEHOLDER in source or (
            has_chosen and (source in table.names or not is_priced(source))
        )
        if not (_NAME.fullmatch(name) and source and (has_columns or is_priced(source))):
            raise InputError(
                f"--{'maximize' if maximised else 'minimize'} is {quote(entry)}. It takes a name "
                "of letters and digits, and then a pattern, as in 'quality={option}_score', a "
                "number for each option, as in 'cost=small:0.2,large:5', or beside --chosen one "
                "column."
            )
        return _Written(
            name, maximised, source, None if has_columns else parse_prices(name, source)
        )


def columns_of_other_options(table: Table, config: Config) -> Iterator[str]:
    """Those that fit a pattern too. They are not known before the choice, so would be a leak."""
    sources = (entry.partition("=")[2].strip() for entry in (*config.maximize, *config.minimize))
    patterns = [source for source in sources if _PLACEHOLDER in source]
    for pattern in set(patterns) - {_PLACEHOLDER}:  # which alone would fit every column
        fits = re.compile("(.+)".join(map(re.escape, pattern.split(_PLACEHOLDER))), re.IGNORECASE)
        for found in filter(None, map(fits.fullmatch, table.names)):
            names = [each.replace(_PLACEHOLDER, found[1]) for each in patterns]
            yield from (name for own in match_names(names, table.names).values() for name in own)


def _logged_options(
    table: Table, chosen: str, named: Sequence[str], written: Sequence[_Written]
) -> tuple[list[str], list[str]]:
    """The options that the log has enough rows of, and the others. Those that were named lead."""
    priced = (name for each in written if each.prices for name in each.prices.by_option)
    known = [*dict.fromkeys([*named, *priced])]
    keys = {*map(category_key, known)}
    logged = count_categories(table.cells(chosen)).rows
    options = known + sorted(name for name in logged if category_key(name) not in keys)
    _check_options(options, [])
    positions = table.read(chosen, Categories(values=options)).values
    for each in written:
        if not (each.prices or _PLACEHOLDER in each.source):
            has_outcome = table.column(table.find(each.source)).is_not_null().to_numpy()
            positions = np.where(has_outcome, positions, np.nan)
    rows = {name: np.count_nonzero(positions == at) for at, name in enumerate(options)}
    tried = [name for name in options if rows[name] >= MIN_ROWS_OF_OPTION]
    if len(tried) < 2:
        raise InputError(
            f"Column {quote(chosen)} needs two options or more that each have an outcome in "
            f"{MIN_ROWS_OF_OPTION} rows. It has {listing(f'{n}: {rows[n]}' for n in options)}."
        )
    return tried, [name for name in options if name not in tried]


def _check_options(options: Sequence[str], untried: Sequence[str]) -> None:
    if len(options) < 2 or not all(options):
        raise InputError("Name two options or more, as in --option small --option large.")
    if (count := len(options) + len(untried)) > MAX_OPTIONS:
        raise TooLargeError(f"There are {count:,} options; the limit is {MAX_OPTIONS}.")
    if repeated := {name for name in options if options.count(name) > 1}:
        raise InputError(f"--option names {listing(repeated)} more than once.")


def _outcome(
    table: Table,
    written: _Written,
    options: Sequence[str],
    untried: Sequence[str],
    chosen: str | None,
    dropped: Collection[str],
) -> OptionOutcome:
    """A column that a price is multiplied by is an input, or else is learnt if it is dropped."""
    name, maximised, source, prices = written
    outcome = partial(OptionOutcome, name=name, maximised=maximised)
    if prices is None and _PLACEHOLDER in source:
        return outcome(columns=[_column(table, source, option) for option in options])
    if prices is None:
        return outcome(columns=[table.find(source)] * len(options), of_chosen=True)
    offered = [*options, *untried]
    for option in (each for each in prices.by_option if each not in offered):
        message = f"In {quote(name)}, there is no option {quote(option)}."
        raise InputError(f"{message} {suggestion(option, offered)}", code="unknown_option")
    if lacking := [option for option in offered if option not in prices.by_option]:
        raise InputError(f"{quote(name)} has no value for {listing(lacking)}. Give each one.")
    per = table.find(prices.per) if prices.per else None
    columns = [per] * len(options) if per and per in dropped else []
    constants = [prices.by_option[option] for option in options]
    return outcome(
        constants=constants, per=per, columns=columns, of_chosen=bool(columns and chosen)
    )


def _column(table: Table, pattern: str, option: str) -> str:
    name = pattern.replace(_PLACEHOLDER, option)
    if not match_names([name], table.names)[name]:
        raise InputError(
            f"For the option {quote(option)}, the pattern {quote(pattern)} gives {quote(name)}, "
            f"and {table.source} has no such column. {suggestion(name, table.names)}",
            code="missing_column",
        )
    return table.find(name)
