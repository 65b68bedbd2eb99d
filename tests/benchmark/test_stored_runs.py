"""The runs that the docs quote."""

import shutil

from tests.samples import ROOT

STORED = ROOT / "docs" / "paper" / "stored"


def test_one_command_rebuilds_the_report_from_the_stored_runs(run, tmp_path):
    shutil.copytree(STORED / "runs", tmp_path / "runs")
    run("benchmark", "--out", tmp_path)
    assert (tmp_path / "report.md").read_bytes() == (STORED / "report.md").read_bytes()
