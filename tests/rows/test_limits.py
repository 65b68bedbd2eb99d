"""Confidence limits on rows that come in clusters."""

import numpy as np
import pytest

from sepnet._task import (
    ClassTarget,
    Grouping,
    Labels,
    Membership,
    Metric,
    ObjectiveSpec,
    Scorer,
    Task,
)

SCORER = Scorer(
    Task(
        targets=[ClassTarget(name="y", classes=["no", "yes"])],
        objectives=[
            ObjectiveSpec(name="y", metric=Metric(target="y", kind="loss")),
            ObjectiveSpec(
                name="parity_gap", metric=Metric(target="y", kind="parity_gap", grouping="g")
            ),
        ],
        groupings=[Grouping(name="g", columns=["g"], groups=["a", "b"])],
    )
)


def draw(rng, entities, spread=1.0, shared=1.0):
    """`shared` is the part of each row's luck that is its entity's."""
    entity = np.repeat(np.arange(entities), np.ceil(rng.lognormal(1, spread, entities)).astype(int))
    group = rng.integers(2, size=entities)[entity]

    def noise():
        return shared**0.5 * rng.normal(size=entities)[entity] + (1 - shared) ** 0.5 * rng.normal(
            size=len(entity)
        )

    logits = 1.5 * noise() + group - 0.8
    truth = (logits + 1.7 * noise() > 0).astype(float)
    labels = Labels({"y": truth}, {"g": Membership(["a", "b"], group)}, np.ones(len(entity)))
    return logits, labels, entity


def scored(logits, labels):
    return SCORER.score((1, 0), [logits], labels)


def test_copies_of_every_row_narrow_no_limit():
    logits, labels, _ = draw(np.random.default_rng(0), 100, spread=0, shared=0)
    rows = np.repeat(np.arange(len(labels)), 7)
    once, copied = scored(logits, labels), scored(logits[rows], labels.take(rows).in_clusters(rows))
    assert once.limits.keys() == copied.limits.keys()
    for name, limits in once.limits.items():
        assert copied.limits[name](0.05) == pytest.approx(limits(0.05)), name


def test_clusters_of_unrelated_rows_cost_little():
    logits, labels, entity = draw(np.random.default_rng(0), 3_000, spread=0, shared=0)
    apart, together = scored(logits, labels), scored(logits, labels.in_clusters(entity))
    for name in ("y.error", "y.loss", "y.recall", "parity_gap"):
        assert np.ptp(together.limits[name](0.05)) < 1.1 * np.ptp(apart.limits[name](0.05)), name


@pytest.mark.parametrize(("entities", "shared"), [(60, 1.0), (200, 0.5)])
@pytest.mark.slow
def test_limits_hold_on_entities_of_uneven_size_where_those_of_rows_do_not(entities, shared):
    """Of 300 draws, a limit that breaks in 5% breaks in over 8% once in 100 seeds."""
    rng = np.random.default_rng(0)
    truth = scored(*draw(rng, 100_000, shared=shared)[:2]).metrics
    breaks = {}
    for _ in range(300):
        logits, labels, entity = draw(rng, entities, shared=shared)
        for kind, each in (("rows", labels), ("clusters", labels.in_clusters(entity))):
            for name, limits in scored(logits, each).limits.items():
                low, high = limits(0.05)
                breaks.setdefault(kind, {}).setdefault(name, []).append(
                    [low > truth[name], high < truth[name]]
                )
    worst = {
        kind: {n: np.mean(b, axis=0).max() for n, b in own.items()} for kind, own in breaks.items()
    }
    assert max(worst["clusters"].values()) <= 0.08, worst["clusters"]
    assert worst["rows"]["parity_gap"] > 0.12
