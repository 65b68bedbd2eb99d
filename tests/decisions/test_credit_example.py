"""The commands of docs/decisions.md, on the UCI credit data, against figures from pandas."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from tests.processes import HTTP, documented_commands, serving
from tests.samples import ROOT

pytestmark = pytest.mark.slow


def cost_of(approved, rows):
    repaid = (rows.repaid == "yes").to_numpy()
    return np.mean(5 * (approved & ~repaid) + (~approved & repaid))


def test_three_commands_give_a_policy_that_holds_on_later_rows(shared_data, tmp_path):
    script = [sys.executable, ROOT / "docs" / "score_credit.py"]
    subprocess.run([*script, shared_data / "credit/UCI_Credit_Card.csv"], cwd=tmp_path, check=True)
    train, select, serve = documented_commands("decisions.md")
    for command in (train, select):
        subprocess.run(command, cwd=tmp_path, check=True)
    later = pd.read_csv(tmp_path / "later.csv")
    body = later.drop(columns=["repaid", "AGE"]).to_csv(index=False)

    with serving(serve, cwd=tmp_path) as server:

        def approved(query):
            address = f"{server.address}/predict?{query}"
            answer = HTTP.post(address, content=body).json()
            return np.array([each["repaid"]["label"] == "yes" for each in answer["predictions"]])

        by_policy = approved("policy=approve")
        cheapest = approved("ray=1,0,0")
        rationed = approved("ray=2,0,1")

    rates = pd.Series(by_policy).groupby(later.AGE < 25).mean()
    assert by_policy.mean() <= 0.7
    assert rates.min() / rates.max() >= 0.8
    best_cut = min(cost_of((later.bureau >= cut).to_numpy(), later) for cut in set(later.bureau))
    assert cost_of(cheapest, later) <= 1.02 * best_cut
    assert rationed.sum() < cheapest.sum()
    for plain in (cheapest, rationed):
        assert later.bureau[plain].min() > later.bureau[~plain].max()
