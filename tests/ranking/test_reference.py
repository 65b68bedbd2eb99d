"""The depths and the counts of ufg sets on the tables of Rodemann and Blocher."""

import csv
from fractions import Fraction

import pytest

from sepnet.ranking import rank

UCI = {"maximize": ["acc", "auc"], "dominance": "all"}


@pytest.fixture
def folder(shared_data):
    return shared_data / "rankings"


def exact_depths(path, key):
    rows = csv.DictReader(path.read_text().splitlines())
    return {row[key]: float(Fraction(row["depth_exact"])) for row in rows}


@pytest.mark.parametrize(
    ("table", "settings", "expected", "sets"),
    [
        ("deepobs", {}, "deepobs", 20),
        ("moea", {}, "moea", 1_029),
        ("bbob_dim2", {"maximize": "levels_reached"}, "bbob_dim2_corrected", 23_528),
        ("bbob_dim2", {}, "bbob_dim2_as_published", 73_700),
        ("bbob_alldims", {}, "bbob_alldims", 66_780),
        ("uci", UCI, "uci", 4_010),
        ("uci", {**UCI, "digits": 12}, "uci_rounded12", 3_949),
    ],
)
def test_the_observed_depths(folder, table, settings, expected, sets):
    ranking = rank(folder / f"{table}.csv", **settings)
    found = {each["problem"]: each["depth"] for each in ranking["problems"]}
    depths = exact_depths(folder / f"expected_{expected}.csv", "problem")
    assert found == pytest.approx(depths, rel=0, abs=1e-12)
    assert ranking["ufg_sets"] == sets


def test_the_depth_of_every_order_of_three_methods(folder):
    depths = exact_depths(folder / "expected_deepobs_all19.csv", "edges_better_gt_worse")
    orders = [[edge.split(">") for edge in text.split()] for text in depths]
    ranking = rank(folder / "deepobs.csv", orders=orders)
    found = [each["depth"] for each in ranking["orders"]]
    assert found == pytest.approx(list(depths.values()), rel=0, abs=1e-12)
    assert [each["edges"] for each in ranking["deepest"]] == [sorted(orders[0])]


def test_the_problems_that_the_authors_left_out_are_those_with_ties(folder):
    every, kept = (
        rank(folder / name, budget=0.01)["problems"]
        for name in ("bbob_dim2_all24.csv", "bbob_dim2.csv")
    )
    left_out = {each["problem"] for each in every} - {each["problem"] for each in kept}
    assert {each["problem"] for each in every if each["ties"]} == left_out
    assert len(left_out) == 3
