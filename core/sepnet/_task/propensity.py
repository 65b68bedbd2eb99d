"""The chance that a log tried each option on each row, and the rows on which it never did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import cast

import numpy as np

from .._arrays import Array, Floats
from .._documents import Notice
from .._errors import listing, quote
from .._series import Series
from .boosting import BINS, FOLDS, binned, out_of_fold
from .labels import Labels
from .targets import OptionTarget, Target

_MIN_EMPTY = 0.02  # of the cells. Fewer are taken to be empty at random.
_MIN_ROWS = 30
_MAX_CATEGORIES = 16
_MAX_FEATURES = 100
_WORD_SCORES = 8
_WORDS_READ = 200
_PRIOR_TEXTS = 20
# Rows on which an option was never logged show that it is never tried there if they are this many,
_TELLING_ROWS = 100
_TELLING_TRIES = 7  # and if so many tries would be expected of them otherwise.
_LEAST_CHANCE = 0.002
_WELL_DESCRIBED = 0.75  # the correlation of a description with the rows that it is of


def with_chances(
    labels: Labels, target: Target, columns: Sequence[Series], texts: Sequence[str] | None
) -> Labels:
    """The labels with `chances`, if they are a log that lacks many outcomes.

    Those that the log does not give are estimated from the rows' columns and texts.
    """
    if not target.option_names:
        return labels
    target = cast(OptionTarget, target)
    tried = target.tried_in(labels.targets[target.name])
    rows = np.flatnonzero(tried.any(axis=1) & (labels.weights > 0))
    if len(rows) < _MIN_ROWS or tried[rows].mean() > 1 - _MIN_EMPTY:
        return labels
    if texts is not None:
        columns = [*columns, Series("the text's length", np.array([*map(len, texts)], float))]
    columns = [each._replace(values=each.values[rows]) for each in columns]
    draws = rows if labels.clusters is None else labels.clusters[rows]
    folds = np.random.default_rng(0).permutation(len(labels))[draws] % FOLDS
    features = [own for each in columns for own in _features(each)]
    if texts is not None:
        features[:0] = _word_scores([texts[row] for row in rows.tolist()], tried[rows], folds)
    # The last features are the text's length, and one that lets trees grow without any others.
    kept = [*features[: _MAX_FEATURES - 1], *features[-1:], np.zeros(len(rows), int)]
    scores = out_of_fold(np.column_stack(kept), tried[rows].astype(float), folds)

    chances = np.full(tried.shape, np.nan) if labels.chances is None else labels.chances.copy()
    never_tried = {}
    for option, name in enumerate(target.options):
        given = chances[rows, option]
        least = np.quantile(given[given > 0], 0.1) if (given > 0).any() else None
        estimated = _calibrated(scores[:, option], tried[rows, option], least)
        chances[rows, option] = own = np.where(np.isnan(given), estimated, given)
        if not own.all():
            never_tried[name] = _described(own == 0, columns, is_given=not given.all())
    return replace(labels, chances=chances, never_tried=never_tried)


def log_notices(target: Target, labels: Labels) -> list[Notice]:
    """Warnings about what a log of options cannot show."""
    if not target.option_names:
        return []
    if labels.chances is None:
        empty = np.isnan(labels.targets[target.name][labels.is_known(target)]).sum()
        message = (
            f"{empty:,} of the options' outcomes are empty. The scores assume that an option's "
            "outcomes were logged at random, and not for the rows that suited it."
        )
        return [Notice(code="unlogged_outcomes", message=message)] if empty else []
    message = (
        "Rows have outcomes of only some options, so the scores are doubly robust estimates. "
        "Nothing corrects for a cause of both the choice and the outcome that the log lacks."
    )
    notices = [Notice(code="unlogged_outcomes", message=message)]
    for option, which in labels.never_tried.items():
        if rows := int(np.count_nonzero(labels.chances[:, target.option_names.index(option)] == 0)):
            message = (
                f"The log never tried {quote(option)} on rows like {rows:,} of these "
                f"{len(labels):,}: {which}. Where a rule gives it to one, the worst outcome is "
                "counted. To learn the true one, log a policy that has --explore."
            )
            notices.append(Notice(code="never_tried", count=rows, message=message))
    return notices


def _features(column: Series) -> Iterator[Array]:
    if not column.categories:
        yield binned(column.values.astype(float))
    else:
        values, counts = np.unique(column.values, return_counts=True)
        yield from (column.values == each for each in values[np.argsort(-counts)[:_MAX_CATEGORIES]])
        yield binned(column.values.astype(float))


def _word_scores(texts: Sequence[str], tried: Array, folds: Array) -> list[Array]:
    """For the most common options: how much a text's words went with it in the other folds."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    own = [[numbers[word] for word in {*each.lower().split()[:_WORDS_READ]}] for each in texts]
    sizes = np.array([*map(len, own)])
    words, rows = (
        np.array([w for each in own for w in each], int),
        np.arange(len(own)).repeat(sizes),
    )
    cells = folds[rows] * len(numbers) + words

    def in_other_folds(values: Floats | None) -> Floats:
        sums = np.bincount(cells, values, FOLDS * len(numbers)).reshape(FOLDS, -1)
        return np.asarray((sums.sum(axis=0) - sums).ravel()[cells], float)

    counts = in_other_folds(None) + _PRIOR_TEXTS
    scores = []
    for option in np.argsort(-tried.sum(axis=0))[:_WORD_SCORES]:
        leanings = in_other_folds((tried[:, option] - tried[:, option].mean())[rows]) / counts
        strongest = np.zeros(len(own))
        np.maximum.at(strongest, rows, leanings)
        scores += [np.bincount(rows, leanings, len(own)) / np.sqrt(1 + sizes), strongest]
    return [binned(each.round(9)) for each in scores]


def _calibrated(scores: Floats, is_tried: Array, least_given: float | None) -> Floats:
    """The share that was tried among rows with such a score, by isotonic regression, or else 0."""
    _, level = np.unique(scores, return_inverse=True)
    blocks: list[list[float]] = []  # tries, rows and levels
    for tries, rows in zip(np.bincount(level, is_tried), np.bincount(level), strict=True):
        blocks.append([tries, rows, 1])
        while len(blocks) > 1 and blocks[-2][0] * blocks[-1][1] >= blocks[-1][0] * blocks[-2][1]:
            blocks[-2:] = [[a + b for a, b in zip(*blocks[-2:], strict=True)]]
    if len(blocks) > 1 and not blocks[0][0]:
        otherwise = least_given or blocks[1][0] / blocks[1][1]
        if blocks[0][1] < max(_TELLING_ROWS, _TELLING_TRIES / otherwise):
            blocks[:2] = [[a + b for a, b in zip(*blocks[:2], strict=True)]]
    tries, rows, levels = np.transpose(blocks)
    shares = tries / rows
    is_never = shares < (min(_LEAST_CHANCE, least_given / 5) if least_given else _LEAST_CHANCE)
    return np.asarray(np.where(is_never, 0, shares).repeat(levels.astype(int))[level])


def _described(is_never: Array, columns: Sequence[Series], *, is_given: bool) -> str:
    """The one condition on a column that best tells those rows from the others."""
    if is_never.all():
        return "all of them"
    conditions = [each for column in columns for each in _conditions(column, is_never)]
    fits = [np.corrcoef(rows, is_never)[0, 1] if np.ptp(rows * 1) else 0 for _, rows in conditions]
    if fits and max(fits) >= _WELL_DESCRIBED:
        return f"mostly those where {conditions[int(np.argmax(fits))][0]}"
    if is_given:
        return "those that got another option with a propensity of 1"
    return "those that are most like the rows which got other options"


def _conditions(column: Series, is_never: Array) -> Iterator[tuple[str, Array]]:
    name, values = column.name, column.values
    if column.categories:
        mostly = [at for at in range(len(column.categories)) if _is_most(is_never[values == at])]
        yield (
            f"{name} is {listing(column.categories[at] for at in mostly)}",
            np.isin(values, mostly),
        )
        return
    known = values[~np.isnan(values)]
    for cut in (
        np.unique(np.quantile(known, np.arange(BINS) / BINS, method="lower")) if len(known) else ()
    ):
        yield f"{name} is at most {cut:g}", values <= cut
        yield f"{name} is over {cut:g}", values > cut


def _is_most(flags: Array) -> bool:
    return 2 * int(flags.sum()) > len(flags)
