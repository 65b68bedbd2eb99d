"""The runs that the docs quote."""

import json
import shutil
from statistics import mean, stdev

import pytest
from tests.samples import ROOT

STORED = ROOT / "benchmarks" / "paper" / "stored"


@pytest.fixture
def report(run, tmp_path):
    shutil.copytree(STORED / "runs", tmp_path / "runs")
    run("benchmark", "--out", tmp_path)
    return (tmp_path / "report.md").read_text("utf-8")


def area(front):
    """What the points dominate, up to (2, 2), in horizontal strips."""
    total, ceiling = 0, 2
    for x, y in sorted(front):
        if x < 2 and y < ceiling:
            total += (2 - x) * (ceiling - y)
            ceiling = y
    return total


def areas(dataset, method):
    """Of each seed's stored front."""
    runs = (json.loads(path.read_bytes()) for path in (STORED / "runs" / dataset).iterdir())
    own = (each for each in runs if each["trial"]["method"] == method)
    return [area(each["front"]) for each in sorted(own, key=lambda each: each["trial"]["seed"])]


def cell(report, section, row, column):
    lines = report.partition(f"## {section}\n")[2].partition("\n## ")[0].splitlines()
    header, _, *rows = ([c.strip() for c in each.split("|")[1:-1]] for each in lines if "|" in each)
    return next(each for each in rows if each[0] == row)[header.index(column)]


def summary(values, sign=""):
    spread = f" ± {stdev(values):.3f}" if len(values) > 1 else ""
    return f"{mean(values):{sign}.3f}{spread} "


def test_the_reports_figures_follow_from_the_stored_fronts(report):
    for dataset in ("multi-mnist", "multi-fashion", "multi-fashion-mnist"):
        ours, theirs = areas(dataset, "sepnet"), areas(dataset, "cosmos")
        for method, values in (("sepnet", ours), ("cosmos", theirs)):
            shown = cell(report, "Hypervolume", dataset, method)
            assert shown.startswith(summary(values))
            assert shown.endswith(f" n={len(values)}")
        margins = [one - other for one, other in zip(ours, theirs, strict=True)]
        assert cell(report, "Margins", dataset, "sepnet - cosmos").startswith(summary(margins, "+"))


def test_the_stored_report_is_the_one_that_the_stored_runs_give(report):
    assert report == (STORED / "report.md").read_text("utf-8")
