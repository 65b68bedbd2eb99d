"""Scoring an exported model on the held-out rows, writing its bundle, and reporting on it."""

import shlex
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from sepnet import Front, Model, Selection, SepnetError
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
    storage_of,
)
from sepnet._choice import Evaluator, evaluator_of, front_to_store
from sepnet._dependence import TrainedRows
from sepnet._errors import UnmetPolicyError, listing
from sepnet._evidence import SeriesExtractor, stronger_backgrounds
from sepnet._inputs import Encoder
from sepnet._model import publish_bundle
from sepnet._pareto import are_level, format_numbers
from sepnet._reports import print_front
from sepnet._runtime import LadderRunner, Predictor, Runner, scorer_of
from sepnet._task import (
    LabelledRows,
    Target,
    Task,
    default_reference,
    has_one_label,
    trivial_scores,
)
from .._extra import TRAINING_LIBRARIES
from .._run import Run
from .._seo import Trained

_MAX_CONSTANT_SHARE = 0.2  # of the rays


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


def report(run: Run, out: Where) -> Model:
    """Load the bundle that a run wrote, and print its front and the command that serves it."""
    predictor = Predictor(out, "cpu")
    model = Model(predictor)
    if run.console.quiet:
        return model
    front = model.front()
    run.say()
    print_front(run.console, front, predictor.task.metrics)
    targets = predictor.task.targets
    for line in (*diagnose(front, targets), *(warning["message"] for warning in front["warnings"])):
        run.say(f"Note: {line}")
    for policy in model.describe()["policies"]:
        try:
            outcome = _describe(model.select(policy=policy))
        except SepnetError as fault:
            outcome = f"cannot be served. {fault}"
        run.say(f"The policy {policy}, kept from the last bundle, {outcome}")
    run.say(f"\nWrote {storage_of(out)}, version {model.version}.")
    if not run.schedule.no_holdout:
        held = f"the scores of {front['rows']:,}"
        if columns := predictor.task.label_columns:
            held = f"{listing(columns)} and {held}"
        rest = "and their inputs too" if run.schedule.keep_inputs else "but no other column"
        run.say(f"For computing fronts, it holds {held} held-out rows, {rest}.")
    run.say(f"Serve it with:\n\n    sepnet serve {shlex.quote(str(storage_of(out)))}\n")
    return model


def _describe(selection: Selection) -> str:
    """The warnings about the rows are left out, since the front has just given them."""
    constant = [w["message"] for w in selection["warnings"] if w["code"] == "constant_predictor"]
    return " ".join([f"is now ray {format_numbers(selection['ray'])}.", *constant])


def diagnose(front: Front, targets: Sequence[Target]) -> list[str]:
    """Warnings that the front has collapsed to one label, or that no objectives conflict."""
    points = front["points"]
    notes = []
    constant = sum(any(has_one_label(t.name, each["metrics"]) for t in targets) for each in points)
    if constant > _MAX_CONSTANT_SHARE * len(points):
        remedy = targets[0].remedy_for_rare_class
        notes.append(
            f"The front has collapsed: {constant} of {len(points)} rays give every row the same "
            f"label. If one class is rare, {remedy} will tell rows apart."
        )
    signs = np.where(np.isin(front["axes"], front["maximized"]), -1, 1)
    values = signs * np.array([point["values"] for point in points])
    level = are_level(values, front["reference"])
    if level.all():
        notes.append(
            "The objectives do not conflict: every ray scores about the same, so the front is "
            "one point and any ray will do."
        )
    elif level.any():
        ray = points[np.flatnonzero(level)[level.sum() // 2]]["ray"]
        notes.append(
            f"The objectives hardly conflict: ray {format_numbers(ray)} is near the best on all "
            "of them at once."
        )
    return notes
