"""Confidence limits against SciPy's, against resampling, and against values worked out by hand."""

import numpy as np
import pytest
from scipy import optimize, stats
from tests.task.test_scores import BINARY, scored

from sepnet._task import ClassTarget, NumericTarget
from sepnet._task.estimates import Means

NUMERIC = NumericTarget(name="y")
RISKS = (0.5, 0.05, 5e-5, 1e-12)


def selecting(*groups, weights=None):
    """The scores of a model that selects `hits` of each group's `rows`, which are all negative."""
    logits = np.concatenate([np.where(np.arange(rows) < hits, 1, -1) for hits, rows in groups])
    index = np.repeat(range(len(groups)), [rows for _, rows in groups])
    return scored(BINARY, logits, np.zeros(len(logits)), index, weights)


def exact(hits, rows, risk):
    return stats.binomtest(hits, rows).proportion_ci(1 - 2 * risk, method="exact")


@pytest.mark.parametrize("risk", [0.05, 5e-5])
@pytest.mark.parametrize(("hits", "rows"), [(0, 20), (1, 29), (81, 263), (15, 15), (3, 5_000)])
def test_a_rates_limits_are_clopper_and_pearsons_or_a_little_wider(hits, rows, risk):
    low, high = selecting((hits, rows - 1), (hits == rows, 1)).limits["y.error"](risk)
    expected = exact(hits, rows, risk)
    width = expected.high - expected.low
    assert -0.01 * width < expected.low - low < 0.07 * width
    assert -0.01 * width < high - expected.high < 0.07 * width


def test_a_weighted_rate_with_no_hits_allows_for_one_as_heavy_as_any_row():
    """Fay and Feuer's limit is then that weight, times the quantile of an exponential variable."""
    weights = np.r_[np.ones(9_990), np.full(10, 7.0)]
    _, high = selecting((0, 5_000), (0, 5_000), weights=weights).limits["y.error"](0.05)
    assert high == pytest.approx(7 * -np.log(0.05) / weights.sum(), rel=0.02)


def test_a_gaps_limits_are_newcombes():
    """56 of 70 against 48 of 80."""
    upper = 0.2 + np.hypot(exact(56, 70, 0.025).high - 0.8, 0.6 - exact(48, 80, 0.025).low)
    found = selecting((56, 70), (48, 80)).limits["parity_gap"](0.025)
    assert found[1] == pytest.approx(upper, abs=3e-4)


def test_a_ratios_lower_limit_is_where_newcombes_for_the_difference_is_zero():
    down = 0.3 - exact(30, 100, 0.05).low
    up = exact(60, 100, 0.05).high - 0.6
    expected = optimize.brentq(lambda r: 0.3 - r * 0.6 - np.hypot(down, r * up), 0, 1)
    low, _ = selecting((30, 100), (60, 100)).limits["parity_ratio"](0.05)
    assert low == pytest.approx(expected, abs=3e-4)


def test_a_ratio_of_zero_is_zero_and_its_upper_limit_is_not():
    found = selecting((0, 50), (25, 50))
    low, high = found.limits["parity_ratio"](0.05)
    assert found.metrics["parity_ratio"] == low == 0
    assert high == pytest.approx(exact(0, 50, 0.025).high / 0.5, rel=0.1)


def test_a_means_limits_are_the_bayesian_bootstraps_with_a_row_at_either_end():
    rng = np.random.default_rng(0)
    values = rng.beta(0.5, 3, 200)
    shares = rng.dirichlet(np.ones(201), 20_000)
    low = np.quantile(shares @ np.r_[values, 0], 0.05)
    high = np.quantile(shares @ np.r_[values, 1], 0.95)
    found = Means.of(values, np.ones(200), None, tail=None).limits(0.05)
    assert np.concatenate(found) == pytest.approx([low, high], abs=6e-4)


def test_a_perfect_auc_on_few_positives_is_not_certain():
    """Were 14% of the positives to rank last, 20 would still miss them once in 20 draws."""
    truth = np.arange(1_000) < 20
    low, high = scored(BINARY, truth, truth, np.arange(1_000) % 2).limits["y.auc"](0.05)
    assert (low, high) == pytest.approx((0.05 ** (1 / 20), 1), abs=0.012)


@pytest.mark.parametrize(
    "target", [BINARY, ClassTarget(name="y", classes=["p", "q", "r"]), NUMERIC]
)
@pytest.mark.parametrize("spread", [0, 1])
def test_limits_widen_as_the_risk_falls_and_ignore_the_weights_unit(target, spread):
    rng = np.random.default_rng(0)
    classes = len(getattr(target, "classes", "ab"))
    output = 1 + spread * rng.normal(size=(300, classes if classes > 2 else 1))
    rows = output, rng.integers(classes, size=300), rng.integers(3, size=300)
    weights = rng.lognormal(size=300)
    found = scored(target, *rows, weights)
    rescaled = scored(target, *rows, 1e9 * weights)
    for name, limits in found.limits.items():
        lows, highs = np.array([limits(risk) for risk in RISKS]).T
        ordered = [*lows[::-1], found.metrics[name], *highs]
        assert (np.diff(ordered) > -1e-9).all(), name
        assert rescaled.limits[name](0.05) == pytest.approx(limits(0.05), abs=1e-9), name


@pytest.mark.parametrize(
    ("groups", "weights", "withheld"),
    [
        ([0] * 40 + [1] * 10, [1] * 50, {}),
        ([0] * 41 + [1] * 9, [1] * 50, {"parity_gap": "the group 'b' of column 'g' has 9."}),
        ([0, 1] * 24, [1] * 48, dict.fromkeys(["y.rmse", "y.mae"], "and column 'y' has 48.")),
        ([0, 1] * 25, [99] + [1] * 49, dict.fromkeys(["y.rmse", "y.mae", "parity_gap"], "has ")),
    ],
)
def test_a_mean_of_too_few_rows_has_no_limits_and_says_why(groups, weights, withheld):
    values = np.arange(len(groups))
    found = scored(NUMERIC, values, values % 7, groups, np.array(weights, float))
    assert found.metrics.keys() - found.limits.keys() == withheld.keys()
    assert all(reason in found.why_no_limits(name) for name, reason in withheld.items())


def test_a_loss_on_rows_of_one_class_has_no_limits():
    assert "the same class" in selecting((1, 50), (1, 50)).why_no_limits("y.loss")
