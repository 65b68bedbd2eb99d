"""The dial of every combination of objectives, on rows whose chances are known.

The head is given those chances in place of base models. Its rules are scored here from the same
chances, and its ends are compared with those of SciPy's linear programme.
"""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import expit
from tests.tabular.prepared import prepare

from sepnet._tables import as_table
from sepnet_trainer import Config
from sepnet_trainer._heads import HeadData, RuleHead
from sepnet_trainer._run import Reporter
from sepnet_trainer._seo import infer
from sepnet_trainer._targets import label_columns_of

ROWS = 4_000
RATES = ("selection_rate", "recall", "false_positive_rate", "precision", "worst_group_recall")
DEFERRAL = {"": {}, "defer": {"defer": True}, "review": {"reviewer": "perfect"}}
COMBINATIONS = [
    pytest.param(
        (own, deferral),
        marks=[pytest.mark.slow] * (len(own) + bool(deferral) > 1),
        id=f"{own}-{deferral}",
    )
    for deferral in DEFERRAL
    for count in range(len(RATES) + 2)
    for own in combinations(("gap", *RATES), count)
    if (own or deferral) and ("gap" in own or "worst_group_recall" not in own)
]
TOO_COARSE = [
    (("gap", "selection_rate"), "review"),
    (("gap", "recall", "worst_group_recall"), "review"),
    (("gap", "selection_rate", "false_positive_rate", "worst_group_recall"), "review"),
    (("gap", "false_positive_rate", "precision", "worst_group_recall"), "defer"),
]


class World:
    """A head, and the figures that its rules have in expectation."""

    def __init__(self, objectives, deferral):
        rng = np.random.default_rng(len(objectives))
        x = rng.normal(size=(ROWS, 2))
        of_label, of_group = 2 * x[:, 0] - 0.5, x[:, 0] + 1.5 * x[:, 1]
        table = pd.DataFrame({"of_label": of_label, "of_group": of_group}).assign(
            y=1 * (rng.random(ROWS) < expit(of_label)), g=1 * (rng.random(ROWS) < expit(of_group))
        )
        config = Config(
            target="y",
            cost={"false_positive": 2, "false_negative": 1},
            fair=["g"] if "gap" in objectives else [],
            objective=[each for each in objectives if each != "gap"],
            independent_rows=True,
            **DEFERRAL[deferral],
        )
        prepared = prepare(as_table(table), config, {})
        self.task, labels = prepared.task, prepared.training.labels
        logits = np.column_stack([of_label, of_group])[prepared.is_training]
        self.positive, second = expit(logits.T)
        self.groups = np.array([1 - second, second])
        self.case = objectives, deferral
        self.is_reviewed = deferral == "review"
        columns = label_columns_of(self.task, labels)
        logits = logits[:, : len(columns)].astype(np.float32)
        run = SimpleNamespace(reporter=Reporter(quiet=True, verbose=False))
        data = HeadData(self.task, columns, labels, logits, logits, (), False, ROWS, run)
        self.head = RuleHead(self.task.targets[0], data)
        self.signals = self.head.signals(logits, logits)
        self.kinds = [each.metric.kind.name for each in self.task.objectives]

    def figures(self, ray):
        """Each objective at a ray. Lower is better."""
        (output,) = infer(self.head, self.signals, ray, (1, 1), ROWS)
        selected, p = output[:, 1] >= 0, self.positive
        deferred = output[:, -1] > 0 if "deferral_rate" in self.kinds else np.zeros(len(p), bool)
        reviewed = deferred & self.is_reviewed
        found, alarms = p * (selected | reviewed), (1 - p) * (selected & ~reviewed)
        costs = 2 * alarms + p - found
        figures = {
            "cost": costs[~deferred].mean() if not deferred.all() else 0,
            "final_cost": costs.mean(),
            "deferral_rate": deferred.mean(),
            "selection_rate": np.mean(found + alarms),
            "recall": -found.sum() / p.sum(),
            "false_positive_rate": alarms.sum() / (1 - p).sum(),
            "precision": -found.sum() / (found + alarms).sum() if found.any() else -1,
            "parity_gap": np.ptp(self.groups @ (found + alarms) / self.groups.sum(axis=1)),
            "worst_group_recall": -np.min(self.groups @ found / (self.groups @ p)),
        }
        return np.array([figures[kind] for kind in self.kinds])

    def cheapest_with_gap(self, gap):
        p, shares = self.positive, self.groups / self.groups.sum(axis=1, keepdims=True)
        difference = shares[1] - shares[0]
        solved = linprog(2 * (1 - p) - p, [difference, -difference], [gap, gap], bounds=(0, 1))
        return (solved.fun + p.sum()) / len(p)


@pytest.fixture(scope="module", params=COMBINATIONS)
def world(request):
    return World(*request.param)


def test_more_weight_never_makes_an_objective_worse(world, request):
    """Exactly, or where multipliers are interpolated, to within the error that the docs give."""
    if world.case in TOO_COARSE:
        request.applymarker(pytest.mark.xfail(reason="The gap rises by up to 0.1 between knots."))
    count, rng = len(world.kinds), np.random.default_rng(0)
    is_exact = not {"parity_gap", "selection_rate"} & {*world.kinds}
    tolerance = 0.002 if is_exact else 0.04 if count <= 5 else 0.08
    for own, corner in [*enumerate(np.eye(count))] * 3:
        others = rng.dirichlet(np.ones(count)) * (1 - corner)
        path = np.linspace(others / others.sum(), corner, 11)
        values = np.array([world.figures(ray)[own] for ray in path])
        assert (values - np.minimum.accumulate(values)).max() <= tolerance, world.kinds[own]


def test_each_end_is_the_exact_solvers(world):
    p = world.positive
    for kind, corner in zip(world.kinds, np.eye(len(world.kinds)), strict=True):
        found = dict(zip(world.kinds, world.figures(corner), strict=True))
        if kind == "parity_gap":
            assert found[kind] < 0.025  # the gap's standard error on these rows is 0.018
            if "deferral_rate" not in found:
                # The end may lie past the point where the gap closes, so no dearer than there.
                assert found["cost"] == pytest.approx(world.cheapest_with_gap(0), rel=0.04)
        elif kind == "precision":
            assert -found[kind] >= np.quantile(p, 0.98)
        elif kind == "cost" and "deferral_rate" in found:  # the surest tenth is decided
            risks = np.sort(np.minimum(2 * (1 - p), p))
            assert found[kind] == pytest.approx(risks[: len(p) // 10].mean(), abs=0.002)
        elif kind == "cost":
            assert found[kind] == pytest.approx(world.cheapest_with_gap(1), abs=1e-6)
        else:
            assert found[kind] == pytest.approx(-1 if "recall" in kind else 0, abs=0.002), kind
