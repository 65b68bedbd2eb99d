"""All that is known of earlier formats: what brings their manifests to the newest one.

A bundle is migrated in memory, once its checksums have held, and keeps its version id. Saving a
policy raised a bundle's format number and left the rest as it was. So most steps go by what a
manifest lacks, and change nothing in one that is up to date.

A field that was added with a default needs no step, since that default is the earlier behaviour.
"""

import sys
from typing import Any, TypeVar

from .._base_graphs import BaseGraph, TextGraph, UserGraph
from .._inputs import (
    CategoricalColumn,
    Encoder,
    NumericColumn,
    ScoredTableEncoder,
    TableEncoder,
    TextTableEncoder,
)
from .._pareto import RayScores, Sweep
from .._spec import Spec
from .._tables import Categories, CategoryFormat, NumberFormat
from .._task import (
    GROUP_JOINER,
    PARITY_RATIO,
    POOL,
    Bounds,
    ClassTarget,
    Grouping,
    NumericTarget,
    Task,
    has_one_label,
)
from .manifest import Manifest, undefined_ratios
from .storage import ENCODER_FILE

Stored = TypeVar("Stored", bound=Spec)

_STAND_IN_FOR_ZERO = 1e-200
"""Format 1 took a rate of 0 to be 1e-300, so 0/0 came out as 1, and 0/0.5 as 2e-300."""
_WIDEST_SPREAD = 20  # in scales from a column's centre


def migrated(stored: Manifest, format_version: int) -> Manifest:
    """A manifest of any format, as one of the newest that gives the same answers."""
    task = _changed(
        stored.task,
        targets=[*map(_with_format, stored.task.targets)],
        groupings=[*map(_with_group_formats, stored.task.groupings)],
    )
    scores = [_corrected(each, task) for each in stored.front.scores]
    policies = stored.policies
    if format_version < 4:
        policies = {name: _allowing_constant(each) for name, each in policies.items()}
    return _changed(
        stored,
        task=task,
        encoder=_with_column_formats(stored.encoder),
        base_graph=stored.base_graph or _base_graph_of(stored.encoder),
        front=Sweep(rows=stored.front.rows, scores=scores),
        policies=policies,
    )


def _base_graph_of(encoder: Encoder) -> BaseGraph | None:
    """The base model that an encoder held among its own files, up to format 3."""
    if isinstance(encoder, TextTableEncoder):
        is_pretrained = encoder.tokens.model is not None
        file = f"{ENCODER_FILE}text.onnx"
        return TextGraph(file=file, name=encoder.text_name, is_costly=is_pretrained)
    if isinstance(encoder, ScoredTableEncoder):
        columns = [each.name for each in encoder.sources]
        file = f"{ENCODER_FILE}base.onnx"
        return UserGraph(file=file, columns=columns, is_batched=encoder.is_batched)
    return None


def _with_column_formats(encoder: Encoder) -> Encoder:
    if not isinstance(encoder, TableEncoder):
        return encoder
    return _changed(encoder, columns=[*map(_with_format, encoder.columns)])


def _with_format(stored: Stored) -> Stored:
    """A column or a target with a format for its cells, which format 1 did not record."""
    if "format" in stored.model_fields_set:
        return stored
    if isinstance(stored, NumericColumn | NumericTarget):
        magnitude = min(sys.float_info.max, abs(stored.centre) + _WIDEST_SPREAD * stored.scale)
        return _changed(stored, format=NumberFormat(magnitude=magnitude))
    if isinstance(stored, CategoricalColumn | ClassTarget):
        return _changed(stored, format=CategoryFormat(respelt=True))
    return stored


def _with_group_formats(grouping: Grouping) -> Grouping:
    """A grouping with its columns' values, which format 1 had only in the names of the groups."""
    if grouping.formats:
        return grouping
    count = len(grouping.columns)
    parts = [group.split(GROUP_JOINER, count - 1) for group in grouping.groups if group != POOL]
    columns = zip(*parts, strict=True) if parts else [()] * count
    formats = [Categories(values=[*dict.fromkeys(values)], respelt=True) for values in columns]
    return _changed(grouping, formats=formats)


def _corrected(scores: RayScores, task: Task) -> RayScores:
    """A ray's stored scores without format 1's wrong ratios, and with its constant targets."""
    undefined = undefined_ratios(scores, task)
    metrics = {name: value for name, value in scores.metrics.items() if name not in undefined}
    for name, metric in task.metrics.items():
        if metric.kind == PARITY_RATIO and metrics.get(name, 1) < _STAND_IN_FOR_ZERO:
            metrics[name] = 0.0
    constant = scores.constant or [t.name for t in task.targets if has_one_label(t.name, metrics)]
    return _changed(scores, metrics=metrics, constant=constant)


def _allowing_constant(policy: Bounds) -> Bounds:
    """A policy that a constant predictor meets, as every policy was up to format 3."""
    return _changed(policy, allows_constant=True)


def _changed(stored: Stored, **fields: Any) -> Stored:
    return stored.model_copy(update=fields)
