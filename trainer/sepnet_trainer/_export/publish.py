"""Scoring an exported model on the held-out rows, and writing its bundle."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import NamedTuple

from sepnet._arrays import Tensors
from sepnet._base_graphs import BaseGraph, Ladder
from sepnet._bundle import (
    FINGERPRINTS,
    GRAPH,
    Manifest,
    Provenance,
    TrainingScores,
    Where,
    new_bundle,
)
from sepnet._choice import Evaluator, evaluator_of, front_to_store
from sepnet._dependence import TrainedRows
from sepnet._errors import UnmetPolicyError
from sepnet._evidence import SeriesExtractor, stronger_backgrounds
from sepnet._inputs import Encoder
from sepnet._model import publish_bundle
from sepnet._runtime import LadderRunner, Runner, scorer_of
from sepnet._task import (
    LabelledRows,
    Task,
    default_reference,
    trivial_scores,
)
from .._extra import TRAINING_LIBRARIES
from .._run import Run
from .._seo import Trained


class Export(NamedTuple):
    """What a modality contributes to a bundle."""

    graph: bytes
    encoder: Encoder
    task: Task
    holdout: LabelledRows
    files: Mapping[str, bytes] = {}
    """The other graphs, by file name: the `base_graph`'s, the `ladder`'s, or a user's scores'."""
    base_graph: BaseGraph | None = None
    ladder: Ladder | None = None
    training_scores: TrainingScores | None = None
    training: Tensors | None = None
    """The training rows, if they are in memory. Drift is then measured against them."""
    fingerprints: TrainedRows | None = None


def publish(export: Export, trained: Trained, run: Run, out: Where) -> UnmetPolicyError | None:
    """Write the bundle. A refusal is returned, so that every process of the run can raise it."""
    run.reporter.begin("Scoring the front and writing the bundle")
    encoder, task, holdout, training = export.encoder, export.task, export.holdout, export.training
    files = {GRAPH: export.graph, **export.files}
    ladder = export.ladder
    runner = (
        LadderRunner(encoder, ladder, files)
        if ladder
        else Runner(encoder, export.base_graph, files)
    )
    network = runner.network
    scorer = scorer_of(task, files)
    phi = trained.phi.found
    keeps_inputs = run.schedule.keep_inputs
    if run.schedule.no_holdout:
        kept = None
        evaluator = Evaluator(network, scorer, holdout)
    else:
        kept = runner.holdout(holdout, task, phi, keeps_inputs=keeps_inputs)
        evaluator = evaluator_of(kept, network, scorer, phi)
    front = front_to_store(evaluator, task, phi)
    seen = [trivial_scores(task, holdout.labels), *(each.metrics for each in front.scores)]
    references = {name: default_reference(task, name, seen) for name in task.metrics}
    validated = trained.tracker.reference * task.signs(task.axes)
    references |= zip(task.axes, validated.tolist(), strict=True)
    extractor = SeriesExtractor(runner, task, phi)
    manifest = Manifest(
        task=task,
        encoder=encoder,
        phi=trained.phi,
        reference=references,
        front=front,
        base_graph=export.base_graph,
        ladder=ladder,
        pilot=export.training_scores,
        baseline=extractor.baseline(
            "training" if training else "held-out", holdout.inputs, training
        ),
        background=encoder.typical(training) or None,
        stronger_backgrounds=stronger_backgrounds(runner, task, phi, training) if training else {},
        keeps_inputs=keeps_inputs,
        film_sites=trained.network.sites,
        training=Provenance(
            settings=run.schedule.model_dump(mode="json", exclude={"resume", "force"}),
            seed=run.schedule.seed,
            data_sha256=run.data_sha256,
            libraries={name: version(name) for name in ("sepnet", "onnx", *TRAINING_LIBRARIES)},
            history=trained.tracker.history,
            best_epoch=trained.tracker.best.epoch,
        ),
    )
    if export.fingerprints:
        files[FINGERPRINTS] = export.fingerprints.dump()
    bundle = new_bundle(manifest, files, kept)
    try:
        publish_bundle(out, bundle, force=run.schedule.force)
    except UnmetPolicyError as refusal:
        return refusal
    return None
