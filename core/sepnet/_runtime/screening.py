"""What a caller's rows can show: which are new, which are independent, and whose labels count."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._bundle import FINGERPRINTS, Bundle, Holdout
from .._choice import Evaluator, share_among, with_selective_marked
from .._dependence import TrainedRows, count_shared, find_clusters, fingerprints
from .._documents import Notice
from .._errors import InputError, quote
from .._task import LabelledRows, Scorer, Task, with_chances
from .labelled import EncodedRows
from .runner import Runner

_MANY = 0.25  # of the rows
_NEARLY_ALL = 0.9  # of the rows
_WORTH_SAYING = 0.01  # of the rows


def screened(
    given: EncodedRows, bundle: Bundle, runner: Runner, scorer: Scorer, held_out: Holdout | None
) -> Evaluator:
    """An evaluator of the rows that the model did not train on, with what it left out."""
    task = scorer.task
    network = runner.network
    rows, warnings, traits, clusters = given
    rows = replace(rows, inputs=runner.score(rows.inputs))
    if not task.independent_rows:
        clusters = find_clusters(traits, rows.labels.outcomes(task.targets), clusters)
    if clusters is not None:
        rows = replace(rows, labels=rows.labels.in_clusters(clusters))
    if task.options:
        columns, texts = runner.encoder.series(rows.inputs), next(iter(traits.texts), None)
        rows = replace(rows, labels=with_chances(rows.labels, task.targets[0], columns, texts))
    is_trained, is_related = _trained(given, bundle)
    warnings = [*warnings, *_about_trained(is_trained, is_related, task)]
    if not (is_new := ~(is_trained | is_related)).all():
        rows = rows.take(np.flatnonzero(is_new))
    warnings += _about_clusters(rows)
    rows = with_selective_marked(rows, network, task, bundle.manifest.phi.found)
    rows = replace(rows, labels=rows.labels.without_selective(task.targets))
    for target, reason in rows.labels.selective.items():
        message = f"{reason} Only the metrics that need no label are scored."
        warnings.append(Notice(code="selective_labels", column=target, message=message))
    inputs = network.inputs_in(rows.inputs)
    is_known = held_out is not None and share_among(held_out, inputs) > _MANY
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
