import numpy as np
import pytest
from tests.samples import applicants

import sepnet
from sepnet_trainer import Config, _pipeline, train


def test_a_checkpoint_is_refused_once_a_cost_that_is_no_input_has_changed(tmp_path, monkeypatch):
    rows = applicants(300)[["score", "approved", "amount"]]
    costs = {"false_positive": "amount", "false_negative": 5_000}
    settings = {"target": "approved", "score": "score", "cost": costs, "drop": "amount"}
    settings |= {"defer": True, "epochs": 1}

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(_pipeline, "publish", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train(rows, Config(**settings), out=tmp_path / "m", quiet=True)
    resume = Config(**settings, resume=True)
    with pytest.raises(sepnet.SepnetError, match="other data"):
        train(rows.assign(amount=np.ones(300)), resume, out=tmp_path / "m", quiet=True)
    model = train(rows, resume, out=tmp_path / "m", quiet=True)
    # All the weight on deferral defers nothing by construction, so no sample has to show it.
    assert model.select(max="deferral_rate:0")["ray"] == [0, 1]
