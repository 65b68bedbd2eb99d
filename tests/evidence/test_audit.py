"""An audit's figures against fairlearn's and SciPy's, its verdicts, and its page."""

import hashlib
import json
from html.parser import HTMLParser

import pytest
from fairlearn import metrics
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score
from tests.samples import DIGITS, EXAMPLE, applicants

import sepnet
from sepnet_trainer import Config, train

RATES = {
    "selection_rate": metrics.selection_rate,
    "true_positive_rate": metrics.true_positive_rate,
    "false_positive_rate": metrics.false_positive_rate,
}


def decisions(model, rows, ray, target, positive):
    return [each[target]["label"] == positive for each in model.predict(rows, ray)["predictions"]]


def test_the_figures_are_fairlearns(adult, adult_rows):
    audit = adult.audit(data=adult_rows, max="parity_gap:0.08")
    truth = adult_rows.income == ">50K"
    by_sex = {"sensitive_features": adult_rows.sex}
    for point in (audit["chosen"], audit["comparison"]["point"]):
        given = decisions(adult, adult_rows, point["ray"], "income", ">50K")
        theirs = {
            "income.error": 1 - accuracy_score(truth, given),
            "parity_gap": metrics.demographic_parity_difference(truth, given, **by_sex),
            "parity_ratio": metrics.demographic_parity_ratio(truth, given, **by_sex),
            "opportunity_gap": metrics.equal_opportunity_difference(truth, given, **by_sex),
            "odds_gap": metrics.equalized_odds_difference(truth, given, **by_sex),
        }
        assert {name: point["metrics"][name] for name in theirs} == pytest.approx(theirs)

    given = decisions(adult, adult_rows, audit["chosen"]["ray"], "income", ">50K")
    frame = metrics.MetricFrame(
        metrics=RATES | {"rows": metrics.count}, y_true=truth, y_pred=given, **by_sex
    )
    (report,) = audit["chosen"]["groups"]
    for sex, theirs in frame.by_group.iterrows():
        assert {name: report["rates"][sex][name] for name in theirs.index} == pytest.approx(
            {**theirs}
        )
        counts = report["counts"][sex]
        assert counts["positives"] == truth[adult_rows.sex == sex].sum()
        assert counts["true_positives"] / counts["positives"] == pytest.approx(
            theirs.true_positive_rate
        )
        exact = binomtest(counts["selected"], int(theirs.rows)).proportion_ci(0.95)
        assert report["intervals"][sex]["selection_rate"] == pytest.approx([*exact], abs=0.001)
    assert (
        f"{1_000 * frame.by_group.selection_rate['Male']:.0f} in every 1,000" in audit["gives"][2]
    )


def test_weighted_rates_are_fairlearns(mixed, mixed_test_rows):
    rows = mixed_test_rows
    chosen = mixed.audit((1,) * 6)["chosen"]
    frame = metrics.MetricFrame(
        metrics=RATES,
        y_true=rows.approved == "yes",
        y_pred=decisions(mixed, rows, chosen["ray"], "approved", "yes"),
        sensitive_features=rows.group,
        sample_params={name: {"sample_weight": rows.weight} for name in RATES},
    )
    for group, theirs in frame.by_group.iterrows():
        ours = chosen["groups"][0]["rates"][group]
        assert {name: ours[name] for name in RATES} == pytest.approx({**theirs})


def test_a_bound_holds_only_if_it_was_certified_or_new_rows_show_it(adult, adult_rows):
    def status(**asked):
        return adult.audit(max="parity_gap:0.06", **asked)["verdicts"][0]["status"]

    assert (status(confidence=None), status()) == ("unproven", "holds")
    assert status(confidence=0.95, data=adult_rows[:150]) != "holds"
    rich_men = adult_rows[(adult_rows.sex == "Female") | (adult_rows.income == ">50K")]
    assert status(data=rich_men) == "broken"


def test_front_check_fails_on_a_broken_policy_and_without_any(run, bundle, adult_rows, tmp_path):
    rich_men = adult_rows[(adult_rows.sex == "Female") | (adult_rows.income == ">50K")]
    rich_men.to_csv(new := tmp_path / "new.csv", index=False)
    assert "no policy to check" in run("front", bundle, "--check")[2]
    run("select", bundle, "--max", "parity_gap:0.06", "--save", "fair")
    run("select", bundle, "--max", "income.error:0.6", "--save", "lax")
    assert run("front", bundle, "--check")[0] == run("front", bundle, "--data", new)[0] == 0
    assert run("front", bundle, "--data", new, "--policy", "lax", "--check")[0] == 0
    status, out, error = run("front", bundle, "--data", new, "--check", "--json")
    broken = {name: each["broken"] for name, each in json.loads(out)["policies"].items()}
    assert (status, broken) == (3, {"fair": True, "lax": False})
    assert "break the policy 'fair'" in error


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links |= {value for name, value in attributes if name in ("src", "href", "xlink:href")}

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_the_page_stands_alone_and_keeps_users_text_as_text(run, tmp_path):
    nasty = "</svg><script>alert(1)</script>{{7*7}} {x} $\\frac$"
    rows = applicants(900).replace({"group": {"a": nasty}, "approved": {"no": nasty + "!"}})
    rows = rows.rename(columns={"group": nasty + "g"}).drop(columns=["band", "amount"])
    config = Config(target="approved", fair=nasty + "g", positive=nasty + "!", defer=True, epochs=1)
    train(rows, config, out=tmp_path / "m<b>", quiet=True)
    rows.to_csv(data := tmp_path / "<i>rows.csv", index=False)
    assert run("audit", tmp_path / "m<b>", "--data", data, "--out", tmp_path / "a.html")[0] == 0
    page = Page((tmp_path / "a.html").read_text())
    assert page.tags.isdisjoint({"script", "b", "i", "link", "img"})
    assert all(link.startswith("#") for link in page.links)
    digest = hashlib.sha256(data.read_bytes()).hexdigest()
    for words in (f"“{nasty}!”", digest, "Passed to a person", "does not establish compliance"):
        assert words in page.text


@pytest.mark.slow
def test_options_and_a_bundle_without_rows_are_audited(run, router_folder, tmp_path):
    for folder, words in ((router_folder, "Where the cases go"), (DIGITS, "have no intervals")):
        assert run("audit", folder, "--out", tmp_path / "a.html")[0] == 0
        assert words in (tmp_path / "a.html").read_text()
    with pytest.raises(sepnet.SepnetError, match="all the options"):
        sepnet.load(router_folder).audit(allow="small")


def test_the_route_and_the_command_give_one_document(run, client):
    printed = json.loads(run("audit", EXAMPLE, "--ray", "3,7", "--confidence", 0.9, "--json")[1])
    served = client.get("/audit?ray=3,7&confidence=0.9&format=json").json()
    assert served | {"created": ""} == printed | {"created": ""}
    assert served["confidence"] == 0.9


@pytest.mark.slow
def test_rows_that_cannot_prove_a_bound_leave_it_unproven(run, bundle, adult_rows, tmp_path):
    def status(model, rows, **bounds):
        return model.audit(data=rows, **bounds)["verdicts"][0]["status"]

    run("select", bundle, "--max", "parity_gap:0.9", "--confidence", "none", "--save", "lax")
    adult_rows.to_csv(tmp_path / "new.csv", index=False)
    assert status(sepnet.load(bundle), adult_rows, policy="lax") == "holds"
    flipped = adult_rows.replace({"income": {">50K": "<=50K", "<=50K": ">50K"}})
    assert status(sepnet.load(bundle), flipped, policy="lax") == "unproven"
    flipped.to_csv(tmp_path / "flipped.csv", index=False)
    assert run("front", bundle, "--data", tmp_path / "flipped.csv", "--check")[0] == 1
    others = adult_rows.assign(sex=adult_rows.sex.replace("Male", "Other"))
    assert status(sepnet.load(bundle), others, policy="lax") == "unproven"
    run("recalibrate", bundle, tmp_path / "new.csv")
    assert status(sepnet.load(bundle), adult_rows, policy="lax") == "unproven"


def test_a_ray_is_compared_with_itself_without_fairness(mixed):
    assert mixed.audit((2, 1, 1, 3, 2, 1))["comparison"]["point"]["ray"] == [
        0.5,
        0.25,
        0.25,
        0,
        0,
        0,
    ]
