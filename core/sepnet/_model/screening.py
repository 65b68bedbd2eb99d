"""What a caller's rows can show: which are new, which are independent, and whose labels count."""

from collections import Counter
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._bundle import FINGERPRINTS, Bundle, Manifest
from .._dependence import TrainedRows, count_shared, find_clusters, fingerprints
from .._documents import Notice
from .._errors import InputError, quote
from .._onnx import Network
from .._task import LabelledRows, Scorer, Task, follows
from .evaluator import Evaluator
from .labelled import EncodedRows

_MANY = 0.25  # of the rows
_NEARLY_ALL = 0.9  # of the rows
_WORTH_SAYING = 0.01  # of the rows


def screened(
    given: EncodedRows, bundle: Bundle, network: Network, scorer: Scorer, held_out: Evaluator | None
) -> Evaluator:
    """An evaluator of the rows that the model did not train on, with what it left out."""
    task = scorer.task
    rows, warnings, traits, clusters = given
    if not task.independent_rows:
        clusters = find_clusters(traits, rows.labels.outcomes(task.targets), clusters)
    if clusters is not None:
        rows = replace(rows, labels=rows.labels.in_clusters(clusters))
    is_trained, is_related = _trained(given, bundle)
    warnings = [*warnings, *_about_trained(is_trained, is_related, task)]
    if not (is_new := ~(is_trained | is_related)).all():
        rows = rows.take(np.flatnonzero(is_new))
    warnings += _about_clusters(rows)
    rows = with_selective_marked(rows, bundle.manifest, network)
    rows = replace(rows, labels=rows.labels.without_selective(task.targets))
    for target, reason in rows.labels.selective.items():
        message = f"{reason} Only the metrics that need no label are scored."
        warnings.append(Notice(code="selective_labels", column=target, message=message))
    is_known = held_out is not None and _share_among(held_out.rows, rows) > _MANY
    return Evaluator(network, scorer, rows, warnings, has_held_out_rows=is_known)


def _trained(given: EncodedRows, bundle: Bundle) -> tuple[Array, Array]:
    """Which of the rows the model trained on, and which others belong with such rows."""
    if FINGERPRINTS not in bundle.files:
        none = np.zeros(len(given.rows), bool)
        return none, none
    prints = fingerprints(given.traits, given.rows.labels.columns())
    known = TrainedRows.parse(bundle.files[FINGERPRINTS])
    is_trained, hidden = known.recognise(prints)
    if hidden:
        raise InputError(
            f"The model trained on about {hidden:,} of these {len(prints):,} rows, and they cannot "
            "be told from new rows that have the same values. Give only new rows.",
            code="trained_rows",
        )
    return is_trained, known.related(given.traits, ~is_trained)


def _about_trained(is_trained: Array, is_related: Array, task: Task) -> list[Notice]:
    """Such rows would flatter the model, so a file of little else is refused."""
    rows, related = len(is_trained), int(is_related.sum())
    if not (count := int(is_trained.sum()) + related):
        return []
    found = f"The model trained on {count:,} of the {rows:,} rows"
    advice = ""
    if related:
        entity = task.entity_column
        kin = f"rows of the same {quote(entity)}" if entity else "rows of the same entity"
        found += f", or on near-copies or {kin}"
        advice = " If new rows are meant to repeat the known ones, train with --independent-rows."
    # The few that go unrecognised in an edited file are no newer than the rest.
    if count == rows or related > _NEARLY_ALL * rows:
        raise InputError(
            f"{found}, so they show nothing of new ones. Give rows that it has not seen.{advice}",
            code="trained_rows",
        )
    message = f"{found}, so those are left out.{advice}"
    return [Notice(code="trained_rows", count=count, message=message)]


def _about_clusters(rows: LabelledRows) -> list[Notice]:
    if rows.labels.clusters is None:
        return []
    count, _ = count_shared(rows.labels.clusters)
    if count < _WORTH_SAYING * len(rows):
        return []
    message = (
        f"{count:,} of {len(rows):,} rows are copies or near-copies of another, or share its "
        f"entity. For a confidence, the rows count as {rows.labels.draws:,} independent draws."
    )
    return [Notice(code="dependent_rows", count=count, message=message)]


def with_selective_marked(rows: LabelledRows, manifest: Manifest, network: Network) -> LabelledRows:
    """Labels that only the accepted cases have would score the model on its easiest rows."""
    task = manifest.task
    labels = rows.labels
    if all(labels.is_known(each).all() for each in task.targets):
        return rows
    outputs = network.over(rows.inputs)(np.array(task.ray(None)), manifest.phi.found)
    reasons = {}
    for target, output in zip(task.targets, outputs, strict=True):
        is_known = labels.is_known(target)
        if follows(is_known[:, None], output.reshape(len(output), -1)).any():
            reasons[target.name] = (
                f"Only {is_known.sum():,} of {len(rows):,} rows have a label for "
                f"{quote(target.name)}, and having one follows the decision, so those labels say "
                "nothing of the other rows."
            )
    return replace(rows, labels=replace(labels, selective=reasons))


def _share_among(held_out: LabelledRows, rows: LabelledRows) -> float:
    """Of the fewer of two sets of rows, about the share that is also in the other."""

    def contents(each: LabelledRows) -> list[bytes]:
        parts = (each.inputs[name].reshape(len(each), -1) for name in held_out.inputs)
        return [b"".join(part.tobytes() for part in row) for row in zip(*parts, strict=True)]

    fewer, more = sorted(map(contents, (held_out, rows)), key=len)
    # Where held-out rows often match each other, a match shows nothing.
    once = [row for row, count in Counter(fewer).items() if count == 1]
    return len({*once} & {*more}) / len(fewer)
