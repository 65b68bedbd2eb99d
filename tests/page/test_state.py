"""The page never disagrees with its address, its fields, its file or its server."""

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
    expect(page).to_have_url(re.compile(r"/#adult\?policy=fair$"))


def test_a_typed_number_means_what_was_meant_or_draws_a_message(visit, adult, record):
    page = visit()
    for text, limit in (("5%", 0.05), ("0,08", 0.08)):
        bound(page, text)
        shows(page, ray := adult.select(max={"parity_gap": limit})["ray"])
    bound(page, "13")
    expect(page.locator("#bounds .problem")).to_have_text("Write 13% or 0.13.")
    shows(page, ray)

    age = page.get_by_label("age", exact=True)
    age.fill("27,5")
    age.press("Tab")
    label, chances = adult.predict(record | {"age": 27.5}, ray)["predictions"][0]["income"].values()
    expect(page.locator("#prediction")).to_contain_text(f"{label} ({chances[label]:.1%})")
    for text, message in (("3-7", "Write one number"), ("1,234", "Write 1234 or 1.234")):
        age.fill(text)
        age.press("Tab")
        expect(page.locator("#record .problem")).to_contain_text(message)
        expect(page.locator("#prediction")).to_contain_text("Mend the marked field")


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
    page.locator("#file").set_input_files(tmp_path / "short.csv")
    expect(summary).to_contain_text("There is no column 'sex' in short.csv")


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
    listing = page.locator(".opblock-get", has=page.locator('[data-path="/models"]'))
    listing.locator(".opblock-summary-control").click()
    listing.get_by_text("Try it out").click()
    listing.get_by_text("Execute").click()
    expect(listing.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")


def test_work_and_failure_show_where_they_happen(visit, fair_ray, adult_rows, tmp_path):
    for name, rows in (("first", 300), ("second", 400)):
        adult_rows[:rows].to_csv(tmp_path / f"{name}.csv", index=False)
    page = visit(refusals=["ERR_FAILED"])
    summary = page.locator("#file-summary")
    shows(page, fair_ray)
    held = []
    page.route(
        "**/audit*", lambda r: held.append(r) if r.request.method == "POST" else r.fallback()
    )

    def release():
        while not held:
            page.wait_for_timeout(50)
        held.pop().fallback()

    page.locator("#file").set_input_files(tmp_path / "first.csv")
    page.locator("#file").set_input_files(tmp_path / "second.csv")
    release()
    release()
    expect(summary).to_contain_text("400 cases of second.csv")
    page.get_by_role("slider").press("End")
    expect(summary).to_have_text("Scoring second.csv…")
    release()
    expect(summary).to_contain_text("400 cases of second.csv")

    adult_rows[:500].to_csv(tmp_path / "second.csv", index=False)
    os.utime(tmp_path / "second.csv", (1, 1))
    page.get_by_role("slider").press("Home")
    expect(summary).to_have_text("Choose second.csv again: it has changed, or cannot be read.")
    expect(page.locator("#front-chart .legend")).not_to_contain_text("your file")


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
    expect(page.locator("#failure")).to_have_text("The server cannot be reached.")
    for part in ("#words", "#groups", "#front-chart", "#prediction"):
        expect(page.locator(part)).to_be_empty()
    page.close()


def test_a_newcomer_reads_plain_words_first(visit, server, models, adult_rows):
    page = visit()
    expect(page.locator("#words")).to_contain_text("in every 1,000")
    first = page.locator("#choice-card").inner_text() + page.locator("#front-card").inner_text()
    assert first.startswith("What is traded\n\nThis model trades the share of wrong predictions")
    assert not re.search(r"[Hh]ypervolume|\bray\b|_gap|log loss|--\w|better income", first)

    moved = adult_rows.assign(race=None).to_csv(index=False)
    headers = {"authorization": f"Bearer {KEY}"}
    url = f"{server.address}/models/adult/predict"
    HTTP.post(url, content=moved, headers=headers)
    expect(page.locator("#drift li")).to_contain_text(["race: The value is missing"])

    rows = applicants(2_000).drop(columns=["approved", "weight"])
    train(rows, Config(target=["band", "amount"], epochs=3), out=models / "one", quiet=True)
    url = f"{server.address}/models/one"
    eventually(lambda: HTTP.get(url, headers=headers).is_success)
    page.goto(f"{server.address}/#one")
    expect(page.locator("#traded")).to_contain_text("There is nothing to trade here.")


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
