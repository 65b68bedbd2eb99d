"""The promise of `confidence` on a population that is known."""

import numpy as np
import pytest
from benchmarks.limits import coverage, promises
from benchmarks.populations import CASES
from scipy import stats

from sepnet import SepnetError
from sepnet._choice.search import search, search_with_confidence
from sepnet._pareto import spread_rays
from sepnet._task import (
    Bounds,
    ClassTarget,
    Grouping,
    Labels,
    Membership,
    Metric,
    ObjectiveSpec,
    Scorer,
    Task,
)

TASK = Task(
    targets=[ClassTarget(name="y", classes=["no", "yes"])],
    objectives=[
        ObjectiveSpec(name="y", metric=Metric(target="y", kind="loss")),
        ObjectiveSpec(
            name="parity_gap", metric=Metric(target="y", kind="parity_gap", grouping="g")
        ),
    ],
    groupings=[Grouping(name="g", columns=["g"], groups=["a", "b"])],
)
MEANS = np.array([-0.55, -1.25])  # of each group's logit, which is normal with a deviation of 1
LATTICE = spread_rays(101, 2)


def shifts(ray):
    """Weight on the gap moves the two groups' logits towards each other."""
    return ray[1] * (MEANS.mean() - MEANS)


def true_gap(ray):
    return np.ptp(stats.norm.cdf(MEANS + shifts(ray)))


def sample(rng, rows, metrics=TASK.axes):
    """The function that scores rays on a new draw from the population."""
    group = (rng.random(rows) < 1 / 3).astype(int)
    logits = rng.normal(MEANS[group])
    truth = (rng.logistic(size=rows) < logits).astype(float)
    labels = Labels({"y": truth}, {"g": Membership(["a", "b"], group)}, np.ones(rows))
    return lambda rays: [
        Scorer(TASK).score(ray, [logits + shifts(ray)[group]], labels, metrics) for ray in rays
    ]


@pytest.mark.slow
def test_the_promise_holds_and_is_useful_where_a_plain_selection_fails_often():
    rng, plain = np.random.default_rng(0), Bounds(max={"parity_gap": 0.05}, minimize="y.loss")
    promised, gaps, plain_gaps = plain.model_copy(update={"confidence": 0.95}), [], []
    for _ in range(150):
        scores = sample(rng, 5_000)(LATTICE[::-1])
        plain_gaps.append(true_gap(search(scores, plain, TASK, None).ray))

        def score(rays, scores=scores):
            np.testing.assert_allclose(rays, LATTICE[::-1])
            return scores

        try:
            gaps.append(true_gap(search_with_confidence(promised, TASK, LATTICE, score, 5_000).ray))
        except SepnetError as refusal:
            gaps.append({"too_few_rows": np.nan}[refusal.code])
    assert np.mean(np.array(plain_gaps) > 0.05) > 0.3
    assert np.mean(np.array(gaps) > 0.05) <= 0.05
    assert np.mean(np.isfinite(gaps)) >= 0.9
    assert np.nanmean(gaps) > 0.015


def test_too_few_rows_are_named():
    bounds = Bounds(max={"parity_gap": 0.05}, minimize="y.loss", confidence=0.95)
    with pytest.raises(SepnetError, match="The 84 held-out rows of the group 'b' of column 'g'"):
        search_with_confidence(bounds, TASK, LATTICE, sample(np.random.default_rng(0), 300), 300)


@pytest.mark.parametrize(
    ("case", "widest"),
    [
        ("Nothing hard", 1.4),
        ("50 positives, 5 hidden", 1.6),
        ("Groups of 20 and 30", 1.7),
        ("Heavy mistakes", 2),
        ("A heavy stratum", 1.8),
        ("Normal errors", 1.35),
        ("Lognormal errors", 1.8),
        ("Skewed groups of 20 and 30", 2.7),
        ("Lognormal errors and weights", 1.8),
        ("Groups of 20 and 30, deciding", 1.7),
        ("Lognormal costs", 1.8),
        ("Nothing hard, a column", 1.5),
    ],
)
def test_limits_hold_on_hard_data_and_are_not_needlessly_wide(case, widest):
    """Of 300 draws, a limit that breaks in 5% breaks in over 8% once in 100 seeds."""
    for name, found in coverage(CASES[case], draws=300, seed=0).items():
        assert max(found.too_high, found.too_low) <= 0.08, name
        assert found.width < widest, name
        assert found.offered > 0.95, name


@pytest.mark.slow
@pytest.mark.parametrize("case", ["Heavy mistakes", "Lognormal errors"])
def test_a_bound_on_any_metric_holds_after_selecting_on_hard_data(case):
    found = promises(CASES[case], draws=100, seed=0)
    assert max(each.broken for each in found.values()) <= 0.08
    assert found["parity_gap"].answered > 0.3


def test_a_small_group_is_named_with_the_rows_that_it_would_take():
    """Were the rates all 0.5, Wald's margin for 0.1 at 95.5% would take 72 rows beside 2,000."""
    groups = [*"abcde"]
    task = TASK.model_copy(update={"groupings": [Grouping(name="g", columns=["g"], groups=groups)]})

    def select(small):
        group = np.repeat(np.arange(5), [2_000] * 4 + [small])
        logits = np.resize([1.0, -1.0], len(group))
        labels = Labels({"y": 1.0 * (logits > 0)}, {"g": Membership(groups, group)}, logits**2)
        scores = Scorer(task).score((0, 1), [logits], labels, task.axes)
        bounds = Bounds(max={"parity_gap": 0.1}, minimize="y.loss", confidence=0.95)
        return search_with_confidence(
            bounds, task, LATTICE, lambda r: [scores] * len(r), len(group)
        )

    with pytest.raises(SepnetError, match="14 held-out rows of the group 'e'") as refusal:
        select(14)
    assert "--min-group" in str(refusal.value)
    needed = refusal.value.details["rows_needed"]
    assert 72 <= needed <= 110
    assert select(needed + needed % 2).metrics["parity_gap"] == 0


def refused(most, *, task=TASK, copies=1):
    """The refusal of a bound on 1,000 rows of two equal groups, whose gap is 0.02."""
    group = np.repeat([0, 1], 500)
    logits = np.where(np.arange(1_000) % 500 < 250 + 10 * group, 1.0, -1.0)
    labels = Labels({"y": 1.0 * (logits > 0)}, {"g": Membership(["a", "b"], group)}, logits**2)
    labels = labels.in_clusters(np.arange(1_000) // copies)
    scores = Scorer(task).score((0, 1), [logits], labels, task.axes)
    bounds = Bounds(max={"parity_gap": most}, minimize="y.loss", confidence=0.95)
    with pytest.raises(SepnetError) as refusal:
        search_with_confidence(
            bounds, task, LATTICE, lambda rays: [scores] * len(rays), 1_000, draws=labels.draws
        )
    return refusal.value


def test_two_groups_are_not_advised_to_be_pooled():
    refusal = refused(0.05)
    assert (refusal.code, refusal.details["rows_needed"] < 5_000) == ("too_few_rows", True)
    assert "sepnet recalibrate" in str(refusal)
    assert "--" not in str(refusal)


@pytest.mark.parametrize("most", [0.0205, 0.001])
def test_a_bound_at_the_noise_floor_is_not_promised_with_more_rows(most):
    refusal = refused(most)
    assert (refusal.code, "rows_needed" in refusal.details) == ("bounds_not_met", False)
    assert "more rows are unlikely to help" in str(refusal)
    assert refusal.details["nearest"]["parity_gap"] > 0.05


@pytest.mark.parametrize(
    ("entity", "flags"),
    [("shop", "--categorical shop or --independent-rows"), (None, "--independent-rows")],
)
def test_a_refusal_on_clusters_counts_the_draws_and_names_the_flags(entity, flags):
    message = str(refused(0.1, task=TASK.model_copy(update={"entity_column": entity}), copies=10))
    assert "1,000 held-out rows count as only 100 independent draws" in message
    assert message.endswith(f"train with {flags}.")
