"""docs/reference.md, which is built from the docstrings."""

import runpy

from tests.samples import ROOT


def test_the_reference_is_current():
    built = runpy.run_path(str(ROOT / "docs" / "reference.py"))["page"]()
    assert (ROOT / "docs" / "reference.md").read_text("utf-8") == built, "Run `make reference`."
