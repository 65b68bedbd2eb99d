"""Limits against SciPy's, and the promise of `confidence` on a population that is known."""

import numpy as np
import pytest
from scipy import stats

from sepnet import SepnetError
from sepnet._choice.bounds import Bounds
from sepnet._choice.confidence import search_with_confidence
from sepnet._choice.search import search
from sepnet._pareto.rays import spread_rays
from sepnet._task.estimates import Means
from sepnet._task.gaps import widest_gap
from sepnet._task.groups import Grouping, Membership
from sepnet._task.labels import Labels
from sepnet._task.scorer import Scorer
from sepnet._task.targets import ClassTarget
from sepnet._task.task import Metric, Objective, Task

TASK = Task(
    targets=[ClassTarget(name="y", classes=["no", "yes"])],
    objectives=[
        Objective(name="y", metric=Metric(target="y", kind="loss")),
        Objective(name="parity_gap", metric=Metric(target="y", kind="parity_gap", grouping="g")),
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
        plain_gaps.append(true_gap(search(scores, plain, TASK.axes, None).ray))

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
    with pytest.raises(SepnetError, match="300 held-out rows are too few"):
        search_with_confidence(bounds, TASK, LATTICE, sample(np.random.default_rng(0), 300), 300)


def test_every_interval_covers_the_populations_value_about_as_often_as_it_says():
    rng, ray = np.random.default_rng(1), [[0.7, 0.3]]
    (population,) = sample(rng, 600_000, TASK.metrics)(ray)
    draws = [sample(rng, 1_500, TASK.metrics)(ray)[0] for _ in range(300)]
    for name in population.limits:
        low, high = np.array([draw.limits[name](0.05) for draw in draws]).T
        value = population.metrics[name]
        assert max(np.mean(value < low), np.mean(value > high)) < 0.085, name
        spread = np.std([draw.metrics[name] for draw in draws])
        assert np.mean(high - low) < 1.4 * 2 * 1.645 * spread, name


@pytest.mark.parametrize(("hits", "rows"), [(0, 20), (1, 29), (81, 263), (15, 15)])
def test_a_rates_limits_are_scipys_wilson_limits(hits, rows):
    expected = stats.binomtest(hits, rows).proportion_ci(0.95, method="wilsoncc")
    assert Means(np.array(hits / rows), np.array(rows)).limits(0.025) == pytest.approx(expected)


def test_a_gaps_limits_are_newcombes():
    """56 of 70 against 48 of 80. By hand, Wilson's limits are .6839 to .8826 and .4842 to .7061."""
    rates = Means(np.array([[56 / 70], [48 / 80]]), np.array([[70], [80]]))
    upper = 0.2 + np.hypot(0.8826 - 0.8, 0.6 - 0.4842)
    assert widest_gap([rates]).limits(0.025)[1] == pytest.approx(upper, abs=3e-4)
