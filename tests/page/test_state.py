"""The page never disagrees with its address, its fields, its file or its server."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect
from tests.processes import HTTP, eventually, serving
from tests.samples import EXAMPLE, KEY, applicants

import sepnet
from sepnet_trainer import Config, train

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fair_ray(adult):
    """That of the only policy of the served `adult`, on which the page opens."""
    return adult.select(max="parity_gap:0.05")["ray"]


def shows(page, ray):
    expect(page.locator("#ray")).to_have_text("ray " + ",".join(f"{round(w, 4):g}" for w in ray))


def bound(page, text):
    page.get_by_label("Bound").fill(text)
    page.keyboard.press("Enter")


def test_the_address_holds_the_model_and_the_choice(visit, adult, models):
    ray = adult.select(max="parity_gap:0.07")["ray"]
    page = visit()
    bound(page, "7%")
    shows(page, ray)
    page.reload()
    shows(page, ray)
    expect(page.get_by_label("Bound")).to_have_value("7%")
    page.locator("#model").select_option("shy")
    shows(page, sepnet.load(models / "shy").select(policy="any")["ray"])
    page.go_back()
    shows(page, ray)
    expect(page.locator("#model")).to_have_value("adult")
    page.get_by_text("Policy: fair").click()
    expect(page).to_have_url(re.compile(r"/#adult\?policy=fair$"))

    shows(visit("/front?ray=0.1,0.9"), [0.1, 0.9])
    expect(page).to_have_url(re.compile(r"\d/#adult\?ray=0.1,0.9$"))
    expect(visit("/#nosuch").locator("#problem")).to_contain_text("There is no model “nosuch”")
    expect(page.locator("main")).to_be_hidden()


def test_no_part_of_a_link_is_dropped_in_silence(visit):
    for query, cause in (
        ("mx=parity_gap:0.05", "The link has “mx”"),
        ("policy=fair&max=parity_gap:0.02", "not both"),
        ("ray=1,0&max=parity_gap:0.05", "not both"),
    ):
        page = visit(f"/#adult?{query}", refusals=[422])
        expect(page.locator("#status")).to_contain_text(cause)
        expect(page.locator("#ray")).to_be_empty()
        assert page.url.endswith(query)


def test_the_form_the_address_and_the_setting_agree(visit, adult):
    page, ray = visit(), adult.select(max="parity_gap:0.07")["ray"]
    field = page.get_by_label("Bound")
    field.fill("7%")
    expect(page.locator("#draft")).to_have_text("Not applied yet.")
    field.press("Enter")
    shows(page, ray)
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        page.get_by_role("slider").press(key)
    shows(page, [0.02, 0.98])
    expect(field).to_have_value("")
    page.go_back()
    expect(field).to_have_value("7%")
    for name in ("shy", "adult"):
        page.locator("#model").select_option(name)
    shows(page, ray)
    expect(field).to_have_value("7%")
    expect(page).to_have_url(re.compile(r"#adult\?max=parity_gap:0.07$"))


def test_the_latest_bound_wins_while_the_first_is_searched(visit, adult):
    page = visit(refusals=["ERR_ABORTED"])
    with page.expect_request(first := re.compile(r"/audit.*parity_gap:0.06")):
        page.route(first, lambda _: None)  # it is never answered
        bound(page, "6%")
    expect(page.locator("#status")).to_contain_text("Working…")
    bound(page, "9%")
    shows(page, adult.select(max="parity_gap:0.09")["ray"])


def test_every_name_of_a_metric_works_in_the_address(visit, lender_folder):
    ray = sepnet.load(lender_folder).select(max="selection_rate:0.4")["ray"]
    expect(visit("/#lender?min=recall:0.5").get_by_label("Measure")).to_have_value("repaid.recall")
    for name in ("selection_rate", "repaid.selection_rate"):
        page = visit(f"/#lender?max={name}:0.4")
        expect(page.get_by_label("Measure")).to_have_value("repaid.selection_rate")
        page.get_by_text("Find the best setting").click()
        expect(page).to_have_url(re.compile(r"max=repaid.selection_rate:0.4$"))
        shows(page, ray)


def test_a_typed_number_means_what_was_meant_or_draws_a_message(visit, adult):
    page = visit()
    for text, limit in (("5%", 0.05), ("0,08", 0.08)):
        bound(page, text)
        shows(page, ray := adult.select(max={"parity_gap": limit})["ray"])
    bound(page, "13")
    expect(page.locator("#bounds .problem")).to_have_text("Write 13% or 0.13.")
    shows(page, ray)

    age = page.get_by_label("age", exact=True)
    age.fill("27,5")
    record = adult.describe()["background"]
    _, chances = adult.predict(record | {"age": 27.5}, ray)["predictions"][0]["income"].values()
    expect(page.locator("#prediction")).to_contain_text(f"{chances['>50K']:.1%}")
    for text, meant in (("3-7", [37.5]), ("1,234", [1234, 1.234]), ("500,000", [500_000])):
        age.fill(text)
        expect(page.locator("#prediction")).to_contain_text("Mend the marked field")
        advice = re.findall(r"\d+(?:\.\d+)?", page.locator("#record .problem").first.inner_text())
        for written, value in zip(advice, meant, strict=True):
            age.fill(written)
            expect(page.locator("#curl")).to_contain_text(f'"age":{value},')


def test_a_clicked_point_does_not_lose_to_itself(visit, adult, fair_ray):
    page = visit()
    shows(page, fair_ray)
    points = [
        p for p in adult.front(axes="income.error,parity_gap")["points"] if not p["dominated"]
    ]
    marks = page.locator("#front-chart .trace").nth(1).locator(".point")
    expect(marks).to_have_count(len(points))
    for at in (2, 5, len(points) - 1):
        marks.nth(at).hover(force=True)
        # Plotly's click takes the mark whose label shows, and it labels one at most every 50 ms.
        gap = points[at]["metrics"]["parity_gap"]
        expect(page.locator("#front-chart .hovertext")).to_contain_text(f": {100 * gap:.1f}")
        marks.nth(at).click(force=True)
        shows(page, points[at]["ray"])
        expect(page.locator("#words")).to_contain_text(f"by sex is {100 * gap:.1f}")
        expect(page.locator("#words")).not_to_contain_text("Another")
    rounded = (adult.audit(np.round(each["ray"], 4))["warnings"] for each in points)
    assert not any(rounded)


def test_a_file_gets_a_verdict_and_its_warnings(visit, adult_rows, tmp_path):
    rich_men = adult_rows[(adult_rows.sex == "Female") | (adult_rows.income == ">50K")]
    rich_men.assign(workclass="Gig").to_csv(tmp_path / "new.csv", index=False)
    adult_rows.drop(columns="sex").to_csv(tmp_path / "short.csv", index=False)
    page = visit("/#adult?max=parity_gap:0.05", refusals=[422])
    summary = page.locator("#file-summary")
    expect(page.locator("#words")).to_contain_text("Holds")
    page.locator("#file").set_input_files(tmp_path / "new.csv")
    expect(summary).to_contain_text("No, a bound is broken.")
    expect(summary).to_contain_text(
        "'workclass' holds a category that training saw rarely or never"
    )
    expect(page.locator("#status")).to_contain_text("Broken on new.csv")
    with page.expect_download() as download:
        page.get_by_text("Download the audit on new.csv").click()
    audit = download.value.path().read_text()
    assert (">Broken.<" in audit, ">Holds.<" in audit) == (True, False)
    assert hashlib.sha256((tmp_path / "new.csv").read_bytes()).hexdigest() in audit
    page.locator("#file").set_input_files(tmp_path / "short.csv")
    expect(summary).to_contain_text("There is no column 'sex' in the file short.csv")
    expect(page.locator("#audit")).to_be_disabled()


def test_a_key_is_asked_for_and_the_present_request_is_copied(visit, fair_ray):
    page = visit(key=None, refusals=[401])
    for key, message in ((f"“{KEY}”", "curly quote"), ("wrong", "That key was refused.")):
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#problem")).to_contain_text(message)
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")
    shows(page, fair_ray)
    page.route("**/audit*", lambda _: None)  # no answer comes before the copy
    page.get_by_role("slider").press("End")
    page.get_by_label("age", exact=True).fill("500")
    page.get_by_text("Copy the curl command").click()
    expect(page.locator("#done")).to_contain_text("Copied. Set SEPNET_KEY to your API key")
    command = ["bash", "-c", page.evaluate("navigator.clipboard.readText()") + " --noproxy '*'"]
    assert b"set it to your API key" in subprocess.run(command, capture_output=True).stderr
    done = subprocess.run(command, capture_output=True, env=os.environ | {"SEPNET_KEY": KEY})
    answer = json.loads(done.stdout)
    assert (answer["ray"], answer["warnings"][0]["column"]) == ([0, 1], "age")


def test_the_apis_page_can_be_used_with_a_key(visit):
    page = visit("/docs", key=None, refusals=[401])
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")
    for path in ("/models/{name}/predict", "/v2/models/{name}/versions/{version}/infer"):
        route = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
        route.locator(".opblock-summary-control").click()
        route.get_by_text("Try it out").click()
        route.get_by_text("Execute", exact=True).click()
        expect(route.locator(".live-responses-table tbody .response-col_status")).to_have_text(
            "200"
        )
    expect(page.locator("meta[name=viewport]")).to_have_count(1)
    expect(page.locator('[data-path="/predict"]')).to_have_count(0)  # no model is the default


@pytest.mark.parametrize("status", [502, 503])
def test_a_balancers_error_is_retried(visit, fair_ray, status):
    page = visit("/health/live", refusals=[status])
    seen = set()

    def fail_once(route):
        if route.request.url in seen:
            return route.fallback()
        seen.add(route.request.url)
        return route.fulfill(status=status, body="<h1>Bad Gateway</h1>")

    page.route(re.compile(r"/models"), fail_once)
    page.goto(page.url.removesuffix("health/live"))
    shows(page, fair_ray)
    expect(page.locator("#front-chart .point").first).to_be_visible()
    expect(page.locator("#reasons")).to_contain_text("was needed")
    expect(page.locator(".problem:visible")).to_have_count(0)


def test_nothing_stale_stays_when_the_server_stops_and_the_page_follows_a_swap(
    browser, run, tmp_path
):
    folder = shutil.copytree(EXAMPLE, tmp_path / "adult")
    page = browser.new_page()
    with serving(
        [sys.executable, "-m", "sepnet", "serve", folder, "--reload-seconds", 0.2]
    ) as server:
        page.goto(server.address + "/#adult?ray=0.2,0.8")
        shows(page, [0.2, 0.8])
        run("select", folder, "--max", "parity_gap:0.05", "--save", "new")
        expect(page.locator("#version")).to_have_text(f"version {sepnet.load(folder).version}")
        expect(page.locator("#policies")).to_contain_text("Policy: new")
        shows(page, [0.2, 0.8])
    page.get_by_role("slider").press("End")
    for part in ("#words", "#prediction"):
        expect(page.locator(part)).to_have_text("The server cannot be reached. Trying again…")
    expect(page.locator("#groups")).to_be_empty()
    page.close()


def test_a_newcomer_reads_plain_words_first(visit, server, models, adult_rows):
    page = visit()
    expect(page.locator("#words")).to_contain_text("in every 1,000")
    first = "".join(
        page.locator(f"#{card}-card").inner_text() for card in ("choice", "words", "front")
    )
    assert first.startswith("What is traded\n\nThis model trades the error rate against")
    assert not re.search(r"[Hh]ypervolume|\bray\b|_gap|log loss|--\w|better income", first)

    moved = adult_rows.assign(race=None).to_csv(index=False)
    headers = {"authorization": f"Bearer {KEY}"}
    url = f"{server.address}/models/adult/predict"
    HTTP.post(url, content=moved, headers=headers)
    expect(page.locator("#drift li")).to_contain_text(["race: The value is missing"])
    expect(page.locator("#drift")).to_contain_text(re.compile(r"The cases are from .* to \d"))

    rows = applicants(2_000).drop(columns=["approved", "weight"])
    train(rows, Config(target=["band", "amount"], epochs=3), out=models / "one", quiet=True)
    page.locator("#model").select_option("one")  # once the picker lists it
    expect(page.locator("#traded")).to_contain_text("There is nothing to trade here.")
    expect(page.locator("#drift")).to_contain_text("No cases since")


def test_a_live_policy_shows_its_ray_and_its_spend(visit, server, models, adult, adult_rows):
    bounds = {"max": {"income.selection_rate": 0.2}, "pace": True, "latency_ms": 5_000}
    adult.with_policy("capped", **bounds).save(models / "live")
    headers, url = {"authorization": f"Bearer {KEY}"}, f"{server.address}/models/live"
    eventually(lambda: HTTP.get(url, headers=headers).is_success)
    answer = HTTP.post(f"{url}/predict", content=adult_rows.to_csv(), headers=headers).json()
    share = sum(each["income"]["label"] == ">50K" for each in answer["predictions"]) / 2_000
    page = visit("/#live")
    expect(page.locator("#live")).to_contain_text(f"is {share:.1%}. The bound is 20.0%.")
    expect(page.locator("#live")).to_contain_text(re.compile(r"capped is at .* \(ray \d"))
