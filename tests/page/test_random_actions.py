"""Whatever is done, and however late or badly the server answers, the page's parts agree."""

import json
import random
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect
from tests.samples import KEY, borrowers

import sepnet

pytestmark = pytest.mark.slow

SEED = 1
SCRIPT = Path(__file__).with_name("unreliable.js").read_text()
# The last bound of each is one that no setting meets.
BOUNDS = {"adult": ["5%", "8%", "0%"], "lender": ["30%", "40%", "-0%"]}
BOUNDED = {"adult": "parity_gap", "lender": "repaid.selection_rate"}
POLICIES = {"adult": "fair", "lender": "approve"}
CELLS = {"adult": ["25", "48", "61"], "lender": ["600", "680", "720"]}


class User:
    """Each action returns the address that it must lead to, if it chooses a setting."""

    def __init__(self, page, rng, files):
        self.page, self.rng, self.files = page, rng, files

    @property
    def model(self):
        return self.page.locator("#model").input_value()

    def bound(self):
        text = self.rng.choice(BOUNDS[name := self.model])
        self.page.get_by_label("Measure").select_option(BOUNDED[name])
        self.page.get_by_label("Bound").fill(text)
        self.page.keyboard.press("Enter")
        return f"#{name}?max={BOUNDED[name]}:{abs(float(text[:-1])) / 100:g}"

    def policy(self):
        self.page.get_by_text("Policy:").click()
        return f"#{self.model}?policy={POLICIES[self.model]}"

    def slide(self):
        self.page.get_by_role("slider").first.press(self.rng.choice(["Home", "End", "PageUp"]))

    def draft(self):
        self.page.get_by_label("Bound").fill("12")

    def switch(self):
        self.page.locator("#model").select_option(self.rng.choice([*BOUNDS]))

    def travel(self):
        self.page.evaluate("navigation.canGoBack && navigation.back().finished.then(() => {})")

    def type(self):
        self.page.locator("#record input").first.fill(self.rng.choice(CELLS[self.model]))

    def file(self):
        if self.page.locator("#remove-file").is_visible():
            self.page.locator("#remove-file").click()
        else:
            self.page.locator("#file").set_input_files(self.files[self.model])


class Oracle:
    """What the library gives for an address."""

    def __init__(self, models, files):
        self.models = {name: sepnet.load(models / name) for name in BOUNDS}
        self.files = files
        self.audit = cache(self._audit)

    def _audit(self, hash, has_file=False):
        name, _, query = hash[1:].partition("?")
        data = self.files[name] if has_file else None
        return self.models[name].audit(**dict(parse_qsl(query)), data=data, rays=2)

    def check(self, sight):
        name, _, query = sight["hash"][1:].partition("?")
        choice, has_file = dict(parse_qsl(query)), "audit on" in sight["download"]
        assert (sight["model"], sight["policy"]) == (name, choice.get("policy"))
        limit = choice.get("max", "").partition(":")[2]
        assert sight["bound"] in (None, limit and f"{100 * float(limit):g}%")
        assert f"/models/{name}/predict?{query}'" in sight["curl"]
        assert f":{sight['cell']}," in sight["curl"]
        if not any(sight[part] for part in ("ray", "words", "status", "ring", "answer", "file")):
            return False

        audit = self.audit(sight["hash"])
        ray, values = audit["chosen"]["ray"], audit["chosen"]["values"]
        assert (
            [*map(float, sight["ray"][4:].split(","))] == pytest.approx(ray, abs=1e-4)
            if sight["ray"]
            else sight["file"]
        )
        assert not sight["sliders"] or sight["sliders"] == pytest.approx(
            ray[len(ray) == 2 :], abs=0.0051
        )
        assert sight["words"] in (None, audit["gives"][0])
        assert not sight["ring"] or sight["ring"] == pytest.approx(values[:2])
        if sight["status"]:
            assert (
                f"{self.audit(sight['hash'], has_file)['chosen']['values'][1]:.1%}"
                in sight["status"]
            )
        if sight["file"]:
            assert has_file
            assert sight["file"] == self.audit(sight["hash"], True)["gives"][0]
        if sight["answer"]:
            record = json.loads(sight["curl"].partition(" -d ")[2].strip("'"))
            ((_, own),) = self.models[name].predict(record, ray)["predictions"][0].items()
            chance = f"{[*own['probabilities'].values()][1]:.1%}"
            assert sight["answer"] == [own["label"], chance]
            assert "was needed" not in sight["reasons"] or f"is {chance[:-2]}" in sight["reasons"]
        return bool(sight["words"] and sight["answer"])


def test_the_parts_always_agree_and_the_latest_action_wins(
    browser, server, models, adult_rows, tmp_path
):
    files = {name: tmp_path / f"{name}.csv" for name in BOUNDS}
    adult_rows[:400].to_csv(files["adult"], index=False)
    borrowers(400, 7).to_csv(files["lender"], index=False)
    context = browser.new_context(extra_http_headers={"authorization": f"Bearer {KEY}"})
    page, faults, rng = context.new_page(), [], random.Random(SEED)
    page.on("pageerror", faults.append)
    page.add_init_script(SCRIPT.replace("SEED", str(12_345 * SEED)))
    page.goto(f"{server.address}/#adult")
    expect(page.locator("#words li").first).to_be_visible()
    user, oracle = User(page, rng, files), Oracle(models, files)
    actions = [
        user.bound,
        user.policy,
        user.slide,
        user.draft,
        user.switch,
        user.travel,
        user.type,
        user.file,
    ]

    for step in range(1, 49):
        if wanted := rng.choice(actions)():
            assert page.url.endswith(wanted)
        page.wait_for_timeout(500 * rng.random() ** 2)
        if step % 16 == 0:
            expect(page.locator(".working, .problem:has-text('Trying again')")).to_have_count(0)
    wanted = user.policy()
    with page.expect_download() as download:
        page.locator("#audit").click()
    audit = oracle.audit(wanted, page.locator("#remove-file").is_visible())
    assert audit["gives"][0] in download.value.path().read_text()

    sights = [*map(json.loads, page.evaluate("[...sights]"))]
    context.close()
    assert faults == []
    assert sum(map(oracle.check, sights)) >= 10
