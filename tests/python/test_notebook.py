import pytest
from tests.samples import ROOT


@pytest.mark.slow
def test_the_tour_runs_and_shows_its_work():
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "docs" / "tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": ROOT / "docs"}}).execute()
    training, plot, policy, served, _ = (c.outputs for c in notebook.cells if c.cell_type == "code")
    assert "trades income.error against parity_gap" in "".join(
        each.get("text", "") for each in training
    )
    assert "a lower error rate" in training[-1].data["text/html"]
    assert "image/png" in plot[-1].data
    assert "≤ 0.1" in policy[-1].data["text/html"]
    assert "Female" in served[-1].data["text/html"]
