"""The example model, with held-out rows of which its fairest rays select none."""

import numpy as np
from tests.samples import EXAMPLE

from sepnet._bundle.bundle import GRAPH, HOLDOUT, read_bundle, write_bundle
from sepnet._bundle.holdout import dump_holdout
from sepnet._choice.bounds import Bounds
from sepnet._pareto.front import Sweep
from sepnet._pareto.rays import spread_rays
from sepnet._runtime.engine import Engine
from sepnet._runtime.evaluator import Evaluator
from sepnet._task.groups import NO_GROUP

UNGROUPED = 40


def write_shy_model(folder, *, holdout=True, store=lambda scores: scores):
    """Other rays select some men and no women. The first `UNGROUPED` rows have no group."""
    engine = Engine(EXAMPLE, "cpu")
    phi = engine.manifest.phi.found
    rows = engine.holdout.rows.take(np.arange(1_000))
    outputs_at = engine.network.over(rows.inputs)
    logits = [outputs_at(np.array(ray), phi)[0].ravel() for ray in ([0.3, 0.7], [0.0, 1.0])]
    rows = rows.take(np.flatnonzero(np.maximum(*logits) < 0))
    rows.labels.groups["sex"].index[:UNGROUPED] = NO_GROUP

    scores = Evaluator(engine.network, engine.scorer, rows).sweep(spread_rays(25, 2), phi)
    front = Sweep(rows=len(rows), scores=[*map(store, scores)])
    files = {GRAPH: read_bundle(EXAMPLE).files[GRAPH]}
    if holdout:
        files[HOLDOUT] = dump_holdout(rows, engine.network.feature_names, engine.task)
    policies = {"any": Bounds(min={"parity_ratio": 0})}
    manifest = engine.manifest.model_copy(update={"front": front, "policies": policies})
    write_bundle(folder, manifest, files)
    return folder
