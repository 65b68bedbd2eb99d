"""The example model, with held-out rows of which its fairest rays select none."""

import numpy as np
import pandas as pd
from tests.bundles import write_bundle
from tests.samples import EXAMPLE, ROOT

from sepnet._bundle import GRAPH, HOLDOUT, Holdout, read_bundle
from sepnet._bundle.holdout import dump_holdout
from sepnet._choice import Evaluator
from sepnet._pareto import Sweep, spread_rays
from sepnet._runtime import Predictor, read_labelled
from sepnet._task import NO_GROUP, Bounds

UNGROUPED = 40


def write_shy_model(folder, *, holdout=True, store=lambda scores: scores):
    """Other rays select some men and no women. The first `UNGROUPED` rows have no group."""
    predictor = Predictor(EXAMPLE, "cpu")
    phi = predictor.manifest.phi.found
    frame = pd.read_csv(ROOT / "data" / "adult-new.csv.gz", nrows=1_000)
    rows, *_ = read_labelled(frame, predictor.encoder, predictor.task)
    outputs_at = predictor.network.over(rows.inputs)
    logits = [outputs_at(np.array(ray), phi)[0].ravel() for ray in ([0.3, 0.7], [0.0, 1.0])]
    rows = rows.take(np.flatnonzero(np.maximum(*logits) < 0))
    rows.labels.groups["sex"].index[:UNGROUPED] = NO_GROUP

    scores = Evaluator(predictor.network, predictor.scorer, rows).sweep(spread_rays(25, 2), phi)
    front = Sweep(rows=len(rows), scores=[*map(store, scores)])
    files = {GRAPH: read_bundle(EXAMPLE).files[GRAPH]}
    if holdout:
        files[HOLDOUT] = dump_holdout(Holdout(rows), predictor.task)
    policies = {"any": Bounds(min={"parity_ratio": 0})}
    manifest = predictor.manifest.model_copy(update={"front": front, "policies": policies})
    write_bundle(folder, manifest, files)
    return folder
