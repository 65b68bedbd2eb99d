"""Which features may reach which base model, so that the promises of monotonicity hold."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from sepnet._arrays import Array
from sepnet._errors import InputError, listing, quote
from sepnet._inputs import (
    FEATURES,
    BooleanColumn,
    CategoricalColumn,
    NumericColumn,
    ScoredTableEncoder,
    TableEncoder,
)
from sepnet._tables import text_of
from sepnet._task import LabelledRows
from .._objectives import LabelColumn
from .._run import Run
from .._split import Split, Subset
from .._targets import label_columns_of
from .blend import Scores, blend
from .ensemble import EnsembleSpec, fit_ensemble
from .logit_model import LogitModel, SideBySide
from .ridge import fit_ridge
from .score import CalibratedScore, calibrate, find_codes

# The ensemble reads a text's scores beside the columns, unless they are so many as to drown those.
_MAX_STACKED = 32


class FeatureRoles(NamedTuple):
    """The parts that a table's features play. A feature goes by its position."""

    targets: int
    ordinary: int
    """How many features the columns give. Any after them are a base graph's logits."""
    categorical: list[int]
    monotone: dict[int, int]
    score: CalibratedScore | None
    allows_trees: bool
    """Not beside a user's model, whose own trees may need another opset in a frozen file."""
    is_sparse_log: bool
    read_as: dict[str, str]
    notes: list[str]


def find_inputs(encoder: TableEncoder, split: Split, training: LabelledRows) -> FeatureRoles:
    roles = split.schema.roles
    task = split.task
    _check_monotone(encoder, split)
    monotone = {encoder.names.index(name): sign for name, sign in roles.monotone.items()}
    read_as = {}
    notes = []
    score = None
    features = training.inputs[FEATURES]
    target = label_columns_of(task, training.labels)[0]
    holds_model = isinstance(encoder, ScoredTableEncoder)
    if holds_model:
        score = calibrate(features, features.shape[1] - 1, target, "The base model's score")
        notes.append(f"The base model gives {_describe(score, split)}.")
    elif roles.score:
        position = _position(encoder, roles.score)
        codes = _codes(roles.score, split, features[:, position])
        called = f"The score {quote(roles.score)}"
        score = calibrate(features, position, target, called, [*codes.values()])
        read_as[roles.score] = _describe(score, split)
        if codes:
            notes.append(
                f"{called} is {listing(codes)} in many rows, far from its other values. That is "
                "taken for no score, and such rows get the probability that they had in training."
            )
        if monotone.pop(position, 0) == (-1 if score.rises else 1):
            raise InputError(f"--monotone contradicts the data on {read_as[roles.score]}.")
    if task.groupings and not {*encoder.names, *roles.texts} - {roles.score, *roles.monotone}:
        notes.append(
            "No column is left to infer a row's group from, so a gap can close only as everyone "
            "or no one is selected. Add columns, or let the model read the group with --fair-input."
        )
    categorical = [i for i, c in enumerate(encoder.columns) if isinstance(c, CategoricalColumn)]
    sizes = len(task.targets), features.shape[1]
    flags = not holds_model, training.labels.chances is not None
    return FeatureRoles(*sizes, categorical, monotone, score, *flags, read_as, notes)


def fit_base_models(
    inputs: FeatureRoles, features: Array, columns: Sequence[LabelColumn], entities: Array, run: Run
) -> LogitModel:
    """The base models of all the label columns, as one.

    A score or a monotone column moves the targets alone, and never the guess at a group.
    """
    graph_logits = range(inputs.ordinary, features.shape[1])

    def fit(spec: EnsembleSpec, own: slice, kept: LogitModel | None = None) -> LogitModel:
        if len(graph_logits) > _MAX_STACKED:
            spec = spec._replace(hidden=[*spec.hidden, *graph_logits])
        parts = [kept] if kept else []
        if inputs.ordinary and not kept:
            parts = [fit_ensemble(features, spec, columns[own], entities, run)]
        if inputs.ordinary and inputs.is_sparse_log:
            ridge = fit_ridge(features[:, : inputs.ordinary], spec.categorical, columns, entities)
            parts += [ridge] if ridge else []
        if not graph_logits:
            return blend(parts, columns[own]) if len(parts) > 1 else parts[0]
        first = graph_logits.start + sum(each.width for each in columns[: own.start])
        places = slice(first, first + sum(each.width for each in columns[own]))
        return blend([Scores(places, torch.from_numpy(features[:, places])), *parts], columns[own])

    spec = EnsembleSpec(inputs.categorical, has_trees=inputs.allows_trees)
    if not (inputs.score or inputs.monotone):
        return fit(spec, slice(0, None))
    of_targets = spec._replace(monotone=inputs.monotone)
    parts = [fit(of_targets, slice(0, inputs.targets), kept=inputs.score)]
    if len(columns) > inputs.targets:
        hidden = [*inputs.monotone, *([inputs.score.position] if inputs.score else [])]
        of_groups = spec._replace(hidden=hidden, stage="groups")
        parts.append(fit(of_groups, slice(inputs.targets, None)))
    return SideBySide(parts)


def _check_monotone(encoder: TableEncoder, split: Split) -> None:
    roles = split.schema.roles
    for name in (*roles.monotone, *filter(None, [roles.score])):
        column = encoder.columns[_position(encoder, name)]
        if not isinstance(column, NumericColumn | BooleanColumn):
            raise InputError(f"--monotone needs numbers, and {quote(name)} is {column.kind}.")
        if name in roles.cost_columns:
            flag = "--score" if name == roles.score else "--monotone"
            raise InputError(
                f"{flag} promises a decision that is monotone in {quote(name)}, which it cannot "
                "be if its cost depends on that column."
            )
    for target in split.task.targets if roles.monotone else []:
        if len(target.class_names) > 2:
            raise InputError(
                f"--monotone needs a number or two classes to predict, and {quote(target.name)} "
                f"has {len(target.class_names)} classes."
            )


def _position(encoder: TableEncoder, name: str) -> int:
    if name not in encoder.names:
        raise InputError(
            f"Column {quote(name)} is left out as empty, constant, repeated or an identifier, so "
            "the model cannot read it. Unless it is empty or repeated, --numeric keeps it."
        )
    return encoder.names.index(name)


def _describe(score: CalibratedScore, split: Split) -> str:
    target = split.task.targets[0]
    likelier = quote(target.class_names[score.rises])
    return f"the score: higher makes {likelier} likelier, with an AUC of {score.auc:.2f}"


def _codes(name: str, split: Split, feature: Array) -> dict[str, float]:
    """The values of a score that stand for none, as written and as the feature has them."""
    scores = split.tables[Subset.TRAINING].read(name, split.schema.number_format(name)).values
    codes = find_codes(scores).tolist()
    return {text_of(code): float(feature[scores == code][0]) for code in codes}
