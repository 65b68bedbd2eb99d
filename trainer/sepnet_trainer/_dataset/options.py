"""The options of a configuration, and where a table has their outcomes."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from sepnet._errors import InputError, TooLargeError, listing, quote, suggestion
from sepnet._tables import Table, match_names
from sepnet._task import OptionOutcome, OptionTarget
from .._config import Config, outcome_name

MAX_OPTIONS = 64
_PLACEHOLDER = "{option}"
_NAME = re.compile(r"[^\W\d][\w -]*")
_FOR_TARGETS = (
    *("target", "fair", "split_errors", "score", "base", "cost", "objective", "defer", "monotone"),
    *("positive", "threshold", "reviewer"),
)


def find_option_target(table: Table, config: Config) -> OptionTarget | None:
    """The target that --option asks for. It has no formats yet: those come from the schema."""
    entries = [(each, True) for each in config.maximize] + [(e, False) for e in config.minimize]
    if not (config.option or entries):
        return None
    for name in _FOR_TARGETS:
        if getattr(config, name):
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} is for a model that predicts, not one that has options.")
    options = _options(config.option)
    outcomes = [_outcome(table, options, *each) for each in entries]
    if sorted(config.outcome_order) != sorted(each.name for each in outcomes):
        raise InputError("outcome_order must name each outcome once. Leave it out, or mend it.")
    if not any(each.columns for each in outcomes):
        raise InputError(
            "No outcome is logged, so there is nothing to learn. Name one by the pattern of its "
            "columns, as in --maximize 'quality={option}_score'."
        )
    outcomes.sort(key=lambda each: config.outcome_order.index(each.name))
    return OptionTarget(name="option", options=options, outcomes=outcomes, formats={})


def columns_of_other_options(table: Table, config: Config) -> Iterator[str]:
    """Those that fit a pattern too. They are not known before the choice, so would be a leak."""
    sources = (entry.partition("=")[2].strip() for entry in (*config.maximize, *config.minimize))
    patterns = [source for source in sources if _PLACEHOLDER in source]
    for pattern in set(patterns) - {_PLACEHOLDER}:  # which alone would fit every column
        fits = re.compile("(.+)".join(map(re.escape, pattern.split(_PLACEHOLDER))), re.IGNORECASE)
        for found in filter(None, map(fits.fullmatch, table.names)):
            names = [each.replace(_PLACEHOLDER, found[1]) for each in patterns]
            yield from (name for own in match_names(names, table.names).values() for name in own)


def _options(entries: Sequence[str]) -> list[str]:
    options = [name.strip() for entry in entries for name in entry.split(",")]
    if len(options) < 2 or not all(options):
        raise InputError("Name two options or more, as in --option small --option large.")
    if len(options) > MAX_OPTIONS:
        raise TooLargeError(f"There are {len(options):,} options; the limit is {MAX_OPTIONS}.")
    if repeated := {name for name in options if options.count(name) > 1}:
        raise InputError(f"--option names {listing(repeated)} more than once.")
    return options


def _outcome(table: Table, options: Sequence[str], entry: str, maximised: bool) -> OptionOutcome:
    name = outcome_name(entry)
    source = entry.partition("=")[2].strip()
    if not (_NAME.fullmatch(name) and (_PLACEHOLDER in source or ":" in source)):
        raise InputError(
            f"--{'maximize' if maximised else 'minimize'} is {quote(entry)}. It takes a name of "
            "letters and digits, and then a pattern, as in 'quality={option}_score', or a number "
            "for each option, as in 'cost=small:0.2,large:5'."
        )
    if _PLACEHOLDER in source:
        columns = [_column(table, source, option) for option in options]
        return OptionOutcome(name=name, maximised=maximised, columns=columns)
    constants = _constants(name, source, options)
    return OptionOutcome(name=name, maximised=maximised, constants=constants)


def _column(table: Table, pattern: str, option: str) -> str:
    name = pattern.replace(_PLACEHOLDER, option)
    if not match_names([name], table.names)[name]:
        raise InputError(
            f"For the option {quote(option)}, the pattern {quote(pattern)} gives {quote(name)}, "
            f"and {table.source} has no such column. {suggestion(name, table.names)}",
            code="missing_column",
        )
    return table.find(name)


def _constants(outcome: str, source: str, options: Sequence[str]) -> list[float]:
    values: dict[str, float] = {}
    for part in source.split(","):
        option, _, written = map(str.strip, part.rpartition(":"))
        value = math.nan
        with suppress(ValueError):
            value = float(written)
        if not (option and math.isfinite(value)):
            raise InputError(
                f"In {quote(outcome)}, {quote(part)} is not OPTION:NUMBER, as small:0.2 is."
            )
        if option not in options:
            raise InputError(
                f"In {quote(outcome)}, there is no option {quote(option)}. "
                + suggestion(option, options),
                code="unknown_option",
            )
        if values.setdefault(option, value) != value:
            raise InputError(f"{quote(outcome)} has two values for {quote(option)}. Give it one.")
    if lacking := [option for option in options if option not in values]:
        raise InputError(f"{quote(outcome)} has no value for {listing(lacking)}. Give each one.")
    return [values[option] for option in options]
