"""Files that decisions other than an approval filtered: a deferral, and one class of several."""

import numpy as np
import pytest
from tests.samples import applicants

from sepnet_trainer import Config, train


@pytest.fixture(scope="module")
def triage(tmp_path_factory):
    config = Config(target="band", drop=["approved", "amount", "weight"], defer=True, epochs=2)
    out = tmp_path_factory.mktemp("triage") / "triage"
    model = train(applicants(1_500), config, test=applicants(2_000, 1), out=out, quiet=True)
    return model.with_policy("lean", max={"deferral_rate": 0.3})


@pytest.mark.parametrize("left_out", ["none", "the deferred", "one class"])
def test_rows_that_are_left_out_for_their_decision_are_noticed(triage, left_out):
    rows = applicants(3_000, 2)
    answers = triage.predict_frame(rows)
    commonest = answers["band.label"].mode()[0]
    is_left_out, named = {
        "none": (np.zeros(len(rows), bool), None),
        "the deferred": (answers["band.deferred"], "are not decided by the model"),
        "one class": (answers["band.label"] == commonest, f"are given '{commonest}'"),
    }[left_out]
    warnings = triage.front(2, data=rows[~is_left_out])["warnings"]
    messages = [each["message"] for each in warnings if each["code"] == "filtered_rows"]
    assert [named in each for each in messages] == ([True] if named else [])
