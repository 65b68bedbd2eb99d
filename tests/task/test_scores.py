"""Every metric against scikit-learn's and fairlearn's."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn import metrics as sk

from sepnet import SepnetError
from sepnet._task import (
    ClassTarget,
    Grouping,
    Labels,
    Membership,
    Metric,
    NumericTarget,
    ObjectiveSpec,
    Scorer,
    Task,
)

BINARY = ClassTarget(name="y", classes=["no", "yes"])
GROUPS = ["a", "b", "c", "d"]


def scores(*arguments, **options):
    return scored(*arguments, **options).metrics


def scored(target, output, truth, groups, weights=None, gap="parity_gap"):
    task = Task(
        targets=[target],
        objectives=[ObjectiveSpec(name=gap, metric=Metric(target="y", kind=gap, grouping="g"))],
        groupings=[Grouping(name="g", columns=["g"], groups=GROUPS)],
    )
    weights = np.ones(len(truth)) if weights is None else weights
    labels = Labels(
        {"y": np.array(truth, float)},
        {"g": Membership(GROUPS[: max(2, np.max(groups) + 1)], np.array(groups))},
        weights,
    )
    return Scorer(task).score([1], [np.array(output, float)], labels)


@pytest.mark.parametrize("seed", range(6))
def test_binary_metrics(seed):
    rng = np.random.default_rng(seed)
    truth, groups = rng.integers(2, size=300), rng.integers(2 + seed % 3, size=300)
    logits, weights = (rng.normal(size=300) + truth + groups / 2 - 1).round(1), rng.random(300)
    threshold = (0.5, 0.3)[seed % 2]
    probability = 1 / (1 + np.exp(-logits))
    labels, weighted = (probability >= threshold).astype(int), {"sample_weight": weights}
    grouped = {"sensitive_features": groups, **weighted}
    target = BINARY.model_copy(update={"threshold": threshold})
    by_bin = pd.Series(weights * (probability - truth)).groupby((probability * 10).astype(int))
    assert scores(target, logits, truth, groups, weights) == pytest.approx(
        {
            "y.loss": sk.log_loss(truth, probability, **weighted),
            "y.error": sk.zero_one_loss(truth, labels, **weighted),
            "y.calibration_error": by_bin.sum().abs().sum() / weights.sum(),
            "parity_ratio": fair.demographic_parity_ratio(truth, labels, **grouped),
            "y.auc": sk.roc_auc_score(truth, probability, **weighted),
            "y.false_positive_rate": fair.false_positive_rate(truth, labels, **weighted),
            "y.false_negative_rate": fair.false_negative_rate(truth, labels, **weighted),
            "y.selection_rate": fair.selection_rate(truth, labels, **weighted),
            "y.precision": sk.precision_score(truth, labels, **weighted),
            "y.recall": sk.recall_score(truth, labels, **weighted),
            "y.f1": sk.f1_score(truth, labels, **weighted),
            "y.balanced_error": 1 - sk.balanced_accuracy_score(truth, labels, **weighted),
            "y.worst_group_recall": fair.recall_score_group_min(truth, labels, **grouped),
            "parity_gap": fair.demographic_parity_difference(truth, labels, **grouped),
            "opportunity_gap": fair.true_positive_rate_difference(truth, labels, **grouped),
            "odds_gap": fair.equalized_odds_difference(truth, labels, **grouped),
        }
    )


def test_with_several_classes_the_largest_one_against_rest_gap_counts():
    rng = np.random.default_rng(0)
    truth, groups, logits = (
        rng.integers(3, size=300),
        rng.integers(3, size=300),
        rng.normal(size=(300, 3)),
    )
    found = scores(ClassTarget(name="y", classes=["p", "q", "r"]), logits, truth, groups)
    for name, gap in [
        ("parity_gap", fair.demographic_parity_difference),
        ("odds_gap", fair.equalized_odds_difference),
    ]:
        each = [
            gap(truth == k, logits.argmax(axis=1) == k, sensitive_features=groups) for k in range(3)
        ]
        assert found[name] == pytest.approx(max(each))


def test_numeric_metrics_are_in_the_targets_units():
    target = NumericTarget(name="y", centre=10, scale=2)  # predicts 10, 12, 14, 20
    # The last row has no label, which the gap does not need.
    found = scores(target, [[0], [1], [2], [5]], [10, 15, 10, np.nan], [0, 0, 1, 1])
    assert found == pytest.approx({"y.rmse": (25 / 3) ** 0.5, "y.mae": 7 / 3, "parity_gap": 6})


def test_a_row_without_a_group_counts_in_no_rate():
    assert scores(BINARY, [9, -9, 9, -9], [1, 0, 1, 0], [0, 0, 1, -1])["parity_gap"] == 0.5


def test_one_group_is_an_error_and_not_a_gap_of_zero():
    with pytest.raises(SepnetError, match="'g' holds only the group 'b'"):
        scores(BINARY, [1, -1], [1, 0], [1, 1])


def test_a_group_without_positives_has_no_opportunity_gap():
    rows = [1, -1, 1], [1, 0, 0], [0, 0, 1]
    assert "opportunity_gap" not in scores(BINARY, *rows)
    with pytest.raises(SepnetError, match="Group 'b' of column 'g' has no row whose 'y' is 'yes'"):
        scores(BINARY, *rows, gap="opportunity_gap")


def test_the_ratio_of_a_model_that_selects_nobody_is_undefined():
    rows = [1, 0, 1, 0], [0, 0, 1, 1]
    assert "parity_ratio" not in scores(BINARY, [-1, -2, -1, -2], *rows)
    assert scores(BINARY, [1, 2, 1, 2], *rows)["parity_ratio"] == 1


def test_a_class_that_no_row_is_given_has_no_part_in_the_ratio():
    target = ClassTarget(name="y", classes=["p", "q", "r"])
    logits = np.eye(3)[[0, 0, 0, 1, 0, 0, 1, 1]]  # p in 3/4 and 2/4, q in 1/4 and 2/4
    assert scores(target, logits, [0, 1, 2, 0] * 2, [0] * 4 + [1] * 4)["parity_ratio"] == 0.5


@pytest.mark.parametrize(
    ("target", "same", "different"),
    [
        (BINARY, [1, 2, 3], [1, 2, -3]),
        (ClassTarget(name="y", classes=["p", "q", "r"]), [[0, 1, 0]] * 3, np.eye(3)),
        (NumericTarget(name="y"), [4, 4, 4], [4, 4, 5]),
    ],
)
def test_a_constant_predictor_is_noticed_for_every_kind_of_target(target, same, different):
    assert scored(target, same, [0, 1, 1], [0, 0, 1]).constant == ["y"]
    assert scored(target, different, [0, 1, 1], [0, 0, 1]).constant == []
