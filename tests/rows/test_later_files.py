"""A later file that holds edited training rows, or new rows of the entities that trained."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from tests.rows.tables import skewed

import sepnet
from sepnet_trainer import Config, train


def trained(rows, folder, test=None, **settings):
    config = Config(target="y", defer=True, epochs=1, **settings)
    return train(rows, config, out=folder / "m", test=test, quiet=True)


def left_out(model, rows):
    warnings = model.front(data=rows, rays=2)["warnings"]
    return sum(each["count"] for each in warnings if each["code"] == "trained_rows")


def strangers(seed, rows=2_000):
    """Their ids are those of the first file, as when an export numbers them anew."""
    return skewed(np.random.default_rng(seed), rows).rename(columns={"truth": "customer_id"})


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    rows = strangers(0, 3_000)
    model = trained(rows, tmp_path_factory.mktemp("orders"))
    return rows, model, left_out(model, rows)


def test_new_customers_are_all_kept(orders):
    assert [left_out(orders[1], strangers(seed)) for seed in (1, 2, 3)] == [0, 0, 0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda rows: rows.assign(amount=rows.amount.round()),
        lambda rows: rows.assign(amount=rows.amount + 1, items=1, channel="web"),
        lambda rows: rows.assign(amount=rows.amount + 1, items=1).drop(columns="customer_id"),
        lambda rows: rows.assign(amount=1.0, customer_id=rows.customer_id.map("{:06}".format)),
        lambda rows: rows.assign(amount=1.0, age=rows.age + 1, region="N"),
        lambda rows: rows.assign(amount=1.0, age=rows.age + 1).drop(columns="customer_id"),
    ],
    ids=["rounded", "new orders", "new orders without the id", "padded ids", "moved", "a year on"],
)
def test_the_customers_that_trained_are_left_out(orders, edit):
    rows, model, trained_rows = orders
    assert trained_rows > len(rows) / 2
    assert trained_rows <= left_out(model, edit(rows)) <= trained_rows + 0.05 * len(rows)


def test_a_named_entity_is_known_though_it_keeps_no_column(tmp_path):
    rng = np.random.default_rng(0)

    def visits(patients):
        x = rng.normal(size=(len(patients), 3)).round(3)
        frame = pd.DataFrame(x).add_prefix("x").assign(patient=[f"P{n}" for n in patients])
        return frame.assign(y=np.where(patients % 2, "yes", "no"))

    rows = visits(np.arange(300).repeat(4))
    model = trained(rows, tmp_path)
    assert left_out(model, visits(np.arange(300, 900).repeat(2))) == 0
    assert left_out(model, visits(np.arange(300).repeat(4))) == pytest.approx(
        left_out(model, rows), abs=12
    )


def test_a_row_is_known_after_any_two_of_its_columns_are_edited(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 8)).round(3)).add_prefix("x")
    rows = frame.assign(y=np.where(frame.x0 > 0, "yes", "no"))
    model = trained(rows, tmp_path)
    least = left_out(model, rows)
    for pair in combinations(frame, 2):
        assert least <= left_out(model, rows.assign(**dict.fromkeys(pair, 0.5))) <= least + 15


def test_new_applicants_from_known_districts_are_kept(tmp_path):
    districts = np.random.default_rng(0).normal(size=(300, 2)).round(3)

    def applicants(seed):
        rng = np.random.default_rng(seed)
        own = rng.normal(size=(2_000, 3)).round(3)
        frame = pd.DataFrame(np.hstack([own, rng.choice(districts, 2_000)])).add_prefix("x")
        return frame.assign(y=np.where(frame.x0 + rng.logistic(size=2_000) > 0, "yes", "no"))

    assert left_out(trained(applicants(1), tmp_path), applicants(2)) == 0


def test_forwarded_tickets_are_left_out_and_a_file_of_nothing_else_is_refused(tmp_path):
    rng = np.random.default_rng(0)

    def tickets(count):
        bodies = [" ".join(f"w{n}" for n in row) for row in rng.integers(900, size=(count, 14))]
        return pd.DataFrame({"body": bodies, "y": rng.choice(["a", "b"], count)})

    rows, new = tickets(500), tickets(500)
    model = trained(rows, tmp_path, text="body", test=tickets(200))
    forwarded = rows.assign(body="Fwd: " + rows.body)
    assert left_out(model, new) == 0
    assert 490 <= left_out(model, pd.concat([forwarded, new])) <= 520
    with pytest.raises(sepnet.SepnetError, match=r"near-copies.*--independent-rows"):
        model.front(data=forwarded)
