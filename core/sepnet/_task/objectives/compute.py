"""The two sides of a cascade's trade-off: the work that rows take, and the answers that change."""

import numpy as np

from ..cascade import COMPUTE_PART, CascadeOutputs
from ..estimates import Estimate, bounded_mean
from ..outcome import Outcome
from .kind import ObjectiveKind, has_classes


def _cascade(outcome: Outcome) -> CascadeOutputs:
    assert outcome.cascade is not None
    return outcome.cascade


def _compute(outcome: Outcome) -> Estimate:
    work, most = _cascade(outcome).work.astype(np.float64).T
    if _cascade(outcome).skips_ladder:
        return Estimate.exactly(1.0)
    extremes = float(work.min()), float(most.max())
    weights, clusters = outcome.all_weights, outcome.clusters
    return bounded_mean(work, weights, clusters, extremes, (0.0, extremes[1]), "the sample")


def _changed(outcome: Outcome) -> Estimate:
    if _cascade(outcome).skips_ladder:
        return Estimate.exactly(0.0)
    assert outcome.is_changed is not None
    return outcome.share(outcome.is_changed, outcome.all_weights)


COMPUTE = ObjectiveKind(
    "compute",
    "mean work, as a share of the full model's",
    _compute,
    has_classes,
    label="compute per case",
    title="share of the full model's work that a case takes",
    unit="work",
    stands_alone=True,
    needs_label=False,
    at_corner=lambda outcome: float(_cascade(outcome).work[0, 0]),
    spend=lambda _, parts, __: parts[COMPUTE_PART],
)
CHANGED = ObjectiveKind(
    "changed",
    "share of labels that differ from the full model's",
    _changed,
    has_classes,
    label="share of answers changed",
    title="share of answers that differ from the full model's",
    unit="share",
    fixed_reference=0.5,
    family="fit",
    headline=True,
    stands_alone=True,
    needs_label=False,
)
KINDS = [CHANGED, COMPUTE]
