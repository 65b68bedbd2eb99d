"""Scoring an exported model on the held-out rows, and writing its bundle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version

from sepnet._bundle.bundle import GRAPH, HOLDOUT, replacing_bundle, stored_policies, write_bundle
from sepnet._bundle.holdout import dump_holdout
from sepnet._bundle.manifest import AnyEncoder, Manifest, Provenance
from sepnet._pareto.front import Sweep
from sepnet._pareto.rays import DEFAULT_RAYS, spread_rays
from sepnet._runtime.evaluator import Evaluator
from sepnet._runtime.network import Network
from sepnet._task.labels import LabelledRows
from sepnet._task.scorer import Scorer
from sepnet._task.trivial import default_reference, trivial_scores
from sepnet_trainer._extra import TRAINING_LIBRARIES
from sepnet_trainer._method.seo import Trained
from sepnet_trainer._running.run import Run


@dataclass(frozen=True)
class Export:
    graph: bytes
    encoder: AnyEncoder
    scorer: Scorer
    holdout: LabelledRows
    score_graphs: Mapping[str, bytes] = field(default_factory=dict)
    """By file name."""


def publish(export: Export, trained: Trained, run: Run) -> None:
    task, holdout = export.scorer.task, export.holdout
    network, rays = Network(export.graph), spread_rays(DEFAULT_RAYS, len(task.objectives))
    scores = Evaluator(network, export.scorer, holdout).sweep(rays, trained.phi.found)
    trivial = trivial_scores(task, holdout.labels)
    references = {
        name: default_reference(task, name, [each.metrics.get(name, 0) for each in scores], trivial)
        for name in task.metrics
    }
    manifest = Manifest(
        task=task,
        encoder=export.encoder,
        phi=trained.phi,
        reference=references | dict(zip(task.axes, trained.reference, strict=True)),
        front=Sweep(rows=len(holdout), scores=scores),
        film_sites=trained.network.sites,
        training=Provenance(
            settings=run.schedule.model_dump(mode="json", exclude={"resume"}),
            seed=run.schedule.seed,
            data_sha256=run.data_sha256,
            libraries={name: version(name) for name in ("sepnet", "onnx", *TRAINING_LIBRARIES)},
            history=trained.history,
            best_epoch=trained.best_epoch,
        ),
    )
    files = {GRAPH: export.graph, **export.score_graphs}
    if not run.schedule.no_holdout:
        files[HOLDOUT] = dump_holdout(holdout, network.feature_names, task)
    with replacing_bundle(run.out):
        policies = stored_policies(run.out)
        write_bundle(run.out, manifest.model_copy(update={"policies": policies}), files)
