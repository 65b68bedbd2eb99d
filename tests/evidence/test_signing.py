"""What a reviewer signs for, against `select` and against figures from plain predictions."""

import hashlib
import html
import re

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tests.samples import borrowers
from tests.text.samples import logs

import sepnet
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train

HELD_OUT = borrowers(3_000, 1)


def text_of(audit):
    """What a reader of the page sees."""
    page = html.unescape(re.search(r'srcdoc="(.*?)" title', audit._repr_html_(), re.S)[1])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2])).split())


@pytest.fixture(scope="module")
def lender(lender_folder):
    return sepnet.load(lender_folder)


@pytest.fixture(scope="module")
def audit(lender):
    return lender.audit(policy="approve")


def approved(model, ray):
    return (model.predict_frame(HELD_OUT, ray)["repaid.label"] == "yes").astype(bool)


def cost_of(is_approved):
    repaid = HELD_OUT.repaid == "yes"
    return (3 * (is_approved & ~repaid) + (~is_approved & repaid)).mean()


def test_the_price_of_each_bound_and_of_fairness_is_what_select_gives(lender, audit):
    both = lender.select(policy="approve")
    only_fair = lender.select(min="parity_ratio:0.7", minimize="repaid.cost")
    only_capped = lender.select(max="selection_rate:0.45")
    assert audit["chosen"]["metrics"] == both["metrics"]
    assert audit["comparison"]["point"]["metrics"] == only_capped["metrics"]
    for price, without in zip(audit["prices"], (only_fair, only_capped), strict=True):
        assert price["point"]["metrics"] == without["metrics"]
        assert lender.select(**price["bounds"])["ray"] == without["ray"]
        old, new = (cost_of(approved(lender, each["ray"])) for each in (without, both))
        assert f"rises from {old:.3} to {new:.3}: {1_000 * (new - old):.3g} more" in text_of(audit)


def test_a_bound_with_room_to_spare_is_given_no_price(lender):
    audit = lender.audit(max="selection_rate:0.95", min="parity_ratio:0.7")
    assert re.search("does not bind|costs nothing", audit["prices"][0]["message"])


def test_chance_is_named_where_a_paired_test_finds_no_difference(lender):
    seen = set()
    for ray in ("0.9,0.1,0", "0.3,0.7,0", "0.1,0.9,0"):
        new, old = approved(lender, ray), approved(lender, "1,0,0")
        change = (new * 1 - old) * np.where(HELD_OUT.repaid == "yes", -1, 3)
        errors = abs(change.mean()) / change.sem()
        for each in lender.audit(ray)["comparison"]["changes"]:
            if each["metric"] == "repaid.cost" and not 1.5 < errors < 3:
                assert ("Chance could explain" in each["message"]) == (errors < 2)
                seen.add(errors < 2)
    assert seen


def test_who_gains_and_who_loses_is_counted_case_by_case(lender, audit):
    before, after = (
        approved(lender, e["ray"]) for e in (audit["comparison"]["point"], audit["chosen"])
    )
    cases = pd.DataFrame(
        {"before": before, "after": after, "gained": after & ~before, "lost": before & ~after}
    )
    (impact,) = audit["impacts"]
    for group, own in cases.groupby(HELD_OUT.age):
        theirs = {
            "rows": len(own),
            **own[["before", "after"]].mean(),
            **own[["gained", "lost"]].sum(),
        }
        assert impact["groups"][group] == pytest.approx(theirs)
        verb = "falls" if group == "old" else "rises"
        moves = f"{verb} for “{group}” (from {theirs['before']:.1%} to {theirs['after']:.1%})"
        assert moves in text_of(audit)
    assert not impact["levels_down"]


def test_it_shows_how_differently_equal_risks_are_treated(lender, audit):
    made = lender.predict_frame(HELD_OUT)
    chances, is_approved = made["repaid.probabilities"].str[1], made["repaid.label"] == "yes"
    (impact,) = audit["impacts"]
    for band in impact["equal_risk"]:
        low, high = band["chances"]
        within = is_approved[chances.between(low - 1e-9, high + 1e-9)].groupby(HELD_OUT.age)
        assert band["rows"] == within.size().to_dict()
        assert band["selected"] == pytest.approx(within.mean().to_dict())
    least, greatest = chances[is_approved].min(), chances[~is_approved].max()
    assert f"chance of {least:.1%} is given “yes”, and one with {greatest:.1%} is not" in text_of(
        audit
    )
    assert impact["is_inferred"]
    assert "The model is not told age." in text_of(audit)


def test_it_states_the_inputs_the_costs_and_the_bounded_metrics(lender, audit):
    for words in (
        "It reads the columns score and limit.",
        "Other columns serve only to infer the group.",
        "Deciding “yes” for a case that is truly “no” costs 3.",
        "Deciding “no” for a case that is truly “yes” costs 1.",
    ):
        assert words in text_of(audit)
    assert "lowest cost" not in text_of(audit)
    for each in audit["alternatives"]:
        rates = approved(lender, each["ray"]).groupby(HELD_OUT.age).mean()
        if rates.any():
            assert each["metrics"]["parity_ratio"] == pytest.approx(rates.min() / rates.max())
        assert ("parity_ratio" in each["broken"]) == (not rates.min() >= 0.7 * rates.max() > 0)


def test_a_posted_file_is_named_with_its_checksum(lender_folder):
    body = borrowers(500, 2).to_csv(index=False).encode()
    client = TestClient(create_app(Settings(path=lender_folder)))
    data = client.post("/audit?ray=1,1,0&rays=2&format=json&file=may.csv", content=body).json()[
        "data"
    ]
    assert "no new check" in text_of(
        sepnet.load(lender_folder).audit("1,1,0", data=HELD_OUT, rays=2)
    )
    assert data == {"name": "may.csv", "sha256": hashlib.sha256(body).hexdigest()}


@pytest.mark.slow
def test_a_reviewers_queue_is_audited_and_levelling_down_is_no_gain(tmp_path):
    def with_few_old(rows):
        return rows[(rows.age == "young") | (rows.index % 30 == 0)]

    rows = with_few_old(borrowers(12_000, 3))
    config = Config(
        target="repaid", score="score", fair="age", fair_input=True, reviewer="perfect", epochs=2
    )
    model = train(
        with_few_old(borrowers(12_000, 2)), config, test=rows, out=tmp_path / "m", quiet=True
    )
    audit = model.audit("1,1,2")

    def ended(ray):
        made = model.predict_frame(rows, ray)
        return made["repaid.label"].mask(made["repaid.deferred"], rows.repaid), made[
            "repaid.deferred"
        ]

    (before, _), (after, deferred) = ended("1,1,0"), ended("1,1,2")
    old, new = ((each == "yes").groupby(rows.age).mean() for each in (before, after))
    assert new.young - old.young < 0.1 * (old.old - new.old)
    for words in (
        f"A person decides {1_000 * deferred.mean():.0f} of every 1,000 cases.",
        "a reviewer who is always right",
        f"The error rate after review is {(after != rows.repaid).mean():.1%}",
        f"falls for “old” (from {old.old:.1%} to {new.old:.1%})",
        "That is levelling down",
        "Levelling down. The gap in selection rate by age falls",
        "The model reads age,",
    ):
        assert words in text_of(audit)
    (gap,) = (each for each in audit["comparison"]["changes"] if each["metric"] == "parity_gap")
    assert not gap["is_gain"]


def test_a_live_router_is_audited_in_its_own_terms(router_folder):
    router = sepnet.load(router_folder).with_policy(
        "budget", max="cost:1.5", pace=True, explore=0.1
    )
    audit, selection = router.audit(policy="budget"), router.select(policy="budget")
    assert (audit["gains"], audit["steps"]) == (selection["gains"], selection["steps"])
    assert audit["front"]["chosen"]["metrics"] == audit["chosen"]["metrics"] == selection["metrics"]
    rows = logs(1_000, 1)
    chosen = router.predict_frame(rows, selection["ray"])["option.label"]
    scores = rows.filter(like="_score")
    own = np.mean([scores.at[row, f"{option}_score"] for row, option in chosen.items()])
    quality = 0.9 * own + 0.1 * scores.to_numpy().mean()
    costs = [each["metrics"]["cost"] for each in selection["steps"]]
    for words in (
        f"The average quality is {quality:.3}.",
        "10.0% of the cases get an option at random",
        f"it moves among {len(costs)} settings",
        f"their average cost runs from {min(costs):.3} to {max(costs):.3}",
        "small for every case",
    ):
        assert words in text_of(audit)


def test_where_a_cost_follows_a_column_that_is_not_blamed_on_fairness(tmp_path):
    costs = ["false_positive=0.002*limit", "false_negative=1"]
    config = Config(target="repaid", score="score", cost=costs, fair="age", defer=True, epochs=1)
    model = train(borrowers(2_000), config, test=HELD_OUT, out=tmp_path / "m", quiet=True)
    made = model.predict_frame(HELD_OUT, ray := "1,3,1")
    chances, stakes = made["repaid.probabilities"].str[1], 0.002 * HELD_OUT.limit
    leads = chances - stakes / (1 + stakes)
    deferred, is_given = made["repaid.deferred"], made["repaid.label"] == "yes"
    (impact,) = model.audit(ray, rays=2)["impacts"]
    ends = impact["equal_risk"][0]["chances"][0], impact["equal_risk"][-1]["chances"][1]
    theirs = leads[~deferred & is_given].min(), leads[~deferred & ~is_given].max()
    assert (impact["risk"], ends) == ("lead", pytest.approx(theirs, abs=1e-5))

    risks = np.minimum(chances, stakes * (1 - chances))
    (own,) = model.predict(HELD_OUT[deferred][:1], ray, reasons=1)["predictions"]
    deferral = own["repaid"]["explained"]["deferral"]
    theirs = risks[deferred].iloc[0], risks[~deferred].max()
    assert (deferral["expected_cost"], deferral["most_cost"]) == pytest.approx(theirs)
    (verdict,) = model.audit(max="parity_gap:0.5", rays=2)["verdicts"]
    assert "counts the model's own guess" in verdict["message"]


def test_it_names_inputs_that_may_be_protected_and_a_better_looking_setting(adult):
    audit = adult.audit(max="parity_gap:0.05")
    assert "By name, age, marital_status and race may be protected" in text_of(audit)
    met = (p["metrics"] for p in adult.front()["points"] if p["metrics"]["parity_gap"] <= 0.05)
    assert (
        f"Another has {min(each['income.error'] for each in met):.1%} on these" in audit["choice"]
    )
