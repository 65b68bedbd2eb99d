"""What the page shows of each kind of model."""

import json
import re
import shutil

import onnx
import pytest
from PIL import Image
from playwright.sync_api import expect
from tests.samples import applicants, saved

import sepnet
from sepnet_trainer import Config, train

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"
FITS = """select => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.font = getComputedStyle(select).font;
  return pen.measureText(select.selectedOptions[0].text).width + 36 < select.clientWidth;
}"""
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def models(models, mixed_folder, tiles_folder):
    shutil.copytree(mixed_folder, models / "six")
    shutil.copytree(tiles_folder / "tiler", models / "tiler")
    rows = applicants(600).rename(columns={"approved": MARKUP}).replace({"group": {"a": MARKUP}})
    config = Config(target=[MARKUP, "amount"], fair=["group"], epochs=2)
    train(rows, config, out=models / "three <b>", quiet=True)
    return models


def test_the_keyboard_and_a_bound_each_pick_a_ray(visit, adult):
    page = visit(refusals=[422])
    expect(page.get_by_role("button", name="Policy: fair")).to_have_attribute(
        "aria-pressed", "true"
    )
    volume = adult.front(axes="income.error,parity_gap")["hypervolume"]
    expect(page.locator("#volume")).to_contain_text(f"{volume:.3}")
    page.get_by_role("slider").press("End")
    expect(page.locator("#ray")).to_have_text("ray 0,1")
    accurate, fair = (point["metrics"] for point in adult.front(2)["points"])
    errors = f"rises from {accurate['income.error']:.1%} to {fair['income.error']:.1%}"
    expect(page.locator("#words .cost")).to_contain_text(errors)
    expect(page.locator("#words .gain")).to_contain_text("by sex falls from")
    expect(page.locator("#groups")).to_contain_text("Female")

    page.get_by_label("Bound").fill("0")
    page.keyboard.press("Enter")
    expect(page.locator("#unmet")).to_contain_text("The nearest bound that can be shown is")
    page.get_by_label("Bound").fill("0.05")
    page.keyboard.press("Enter")
    ray = adult.select(max="parity_gap:0.05")["ray"]
    expect(page.locator("#ray")).to_have_text(f"ray {ray[0]},{ray[1]}")

    with page.expect_download() as download:
        page.get_by_text("Download this model").click()
    facts = {
        each.key: each.value for each in onnx.load(download.value.path(), "protobuf").metadata_props
    }
    assert json.loads(facts["ray"]) == ray
    with page.expect_download() as download:
        page.get_by_text("Download the audit").press("Enter")
    assert "must be at most 5.0 percentage points" in download.value.path().read_text()


def test_a_bound_is_certified_unless_the_box_is_cleared(visit, adult):
    page = visit()
    expect(page.locator("#confident")).to_be_checked()
    page.locator("#confident").uncheck()
    page.get_by_label("Bound").fill("5%")
    page.keyboard.press("Enter")
    ray = adult.select(max="parity_gap:0.05", confidence=None)["ray"]
    expect(page.locator("#ray")).to_have_text(f"ray {ray[0]},{ray[1]}")
    expect(page.locator("#words")).to_contain_text("Unproven")
    page.reload()
    expect(page.locator("#confident")).not_to_be_checked()


def test_a_file_without_labels_gets_the_audits_verdict(visit, models, adult_rows, tmp_path):
    adult_rows.drop(columns="income").to_csv(file := tmp_path / "month.csv", index=False)
    page = visit(refusals=[422])  # such rows have no front
    page.locator("#file").set_input_files(file)
    (verdict,) = sepnet.load(models / "adult").audit(policy="fair", data=file)["verdicts"]
    expect(page.locator("#file-summary")).to_contain_text(verdict["message"])
    expect(page.locator("#file-summary")).to_contain_text("need no label")


def test_behind_a_prefix_the_record_and_a_dropped_file_are_scored(visit, adult, adult_rows):
    record = adult.describe()["background"]
    page = visit("/models/adult/front", prefix="/team/ml")
    page.get_by_label("age", exact=True).fill("61")
    page.keyboard.press("Tab")
    (expected,) = adult.predict(record | {"age": 61}, max="parity_gap:0.05")["predictions"]
    label, probabilities = expected["income"].values()
    expect(page.locator("#prediction dd")).to_have_text(
        [label, f"{probabilities['>50K']:.1%}", "50.0%"]
    )
    expect(page.locator("#reasons")).to_contain_text("age is 61 (typically")

    files = page.evaluate_handle(
        "csv => { const d = new DataTransfer; d.items.add(new File([csv], 'new.csv')); return d }",
        adult_rows.to_csv(index=False),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": files})
    error = adult.front(data=adult_rows, ray="0.15,0.85")["chosen"]["metrics"]["income.error"]
    expect(page.locator("#file-summary")).to_contain_text(f"The error rate is {error:.1%}")
    expect(page.locator("#legend")).to_contain_text("your file")


def test_a_chosen_image_is_predicted_however_large(visit, tiler, tiles_folder):
    page = visit("/models/tiler/front", refusals=[422])
    expect(page.locator("#prediction")).to_have_text("Choose an image to see an answer.")
    page.locator("#target").select_option("tint")

    def choose(content):
        file = {"name": "a.png", "mimeType": "image/png", "buffer": content}
        page.locator("#record input").set_input_files(file)

    path = tiles_folder / "tiles" / "1-0.png"
    label, probabilities = tiler.predict(path)["predictions"][0]["tint"].values()
    choose(path.read_bytes())
    expect(page.locator("#prediction dd").first).to_have_text(label)
    expect(page.locator("#prediction")).to_contain_text(f"{[*probabilities.values()][-1]:.1%}")
    expect(page.locator("#curl")).to_contain_text("--data-binary '@a.png'")
    choose(path.read_bytes()[:200])
    expect(page.locator("#prediction")).to_contain_text("damaged or incomplete")
    with Image.open(path) as small:
        choose(saved(small.resize((1_200, 1_000)), compress_level=0))  # 22 of these are too many
    expect(page.locator("#prediction dd").first).to_have_text(label)

    for name in ("tiler", "adult"):  # an image is no file of cases for either
        page.locator("#model").select_option(name)
        page.locator("#file").set_input_files(path)
        expect(page.locator("#file-summary :not(.working)").first).to_be_visible()
        assert not re.search(
            r"b'|\\x|NaN|[{`]", page.locator("main").inner_text().partition("For engineers")[0]
        )
    expect(page.locator("#status")).to_contain_text("The file 1-0.png is an image")


def test_a_typed_text_gets_a_fresh_answer_and_a_sign_that_one_is_coming(visit):
    page = visit("/models/router/front", refusals=["ERR_ABORTED"])
    answer, options = page.locator("#prediction"), page.locator("#record-chart .ytick")
    expect(answer).to_have_text("Type a text to see an answer.")
    page.get_by_label("Weight on a lower average cost").press("Home")
    page.get_by_label("prompt").fill('the courier lost\nmy "parcel"')
    expect(answer.locator("dd").first).to_have_text("large")
    expect(page.locator("#reasons li").first).to_contain_text(re.compile("“(courier|parcel)” in"))
    expect(options).to_have_text(["large", "small"])

    held = []
    page.route("**/predict*", lambda route: held.append(route))
    page.get_by_label("Weight on a lower average cost").press("End")
    page.get_by_label("prompt").press("Enter")
    expect(answer).to_have_text("Working…")
    expect(page.locator("#reasons")).to_be_empty()
    page.unroute("**/predict*")
    page.get_by_label("prompt").press_sequentially("today")
    expect(answer.locator("dd").first).to_have_text("small")
    expect(page.locator("#groups tbody")).to_have_text("small100.0%")


def test_a_routers_single_options_have_figures_and_hide_no_setting(visit, router_folder):
    page = visit("/#router")
    front = sepnet.load(router_folder).front()
    for name, own in front["options"].items():
        row = page.locator("#options tbody tr", has_text=name)
        expect(row.locator("td")).to_have_text([f"{own['quality']:.3g}", f"{own['cost']:.3g}"])
        expect(row).to_have_attribute("tabindex", "0")
        expect(page.locator("#front-chart .textpoint", has_text=name)).to_be_visible()
    page.locator("#front-chart .trace").first.locator(".point").first.click(force=True)  # small
    expect(page.locator("#status")).to_contain_text("Average cost 0.2")
    page.get_by_text("Choose from a list").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    best = next(each for each in front["points"] if not each["dominated"])
    expect(page.locator("#status")).to_contain_text(f"Average cost {best['metrics']['cost']:.3g}")


@pytest.mark.parametrize("visit", [PHONE], indirect=True)
def test_on_a_phone_a_tap_picks_its_own_mark_and_the_verdict_stays_in_view(visit, adult):
    page = visit()
    front = adult.front(axes="income.error,parity_gap")
    points = [each for each in front["points"] if not each["dominated"]]
    marks = page.locator("#front-chart .trace").nth(1).locator(".point")
    expect(marks).to_have_count(len(points))
    marks.first.scroll_into_view_if_needed()
    places = [each.bounding_box() for each in marks.all()]
    for at in (2, 9, len(points) - 1):
        box = places[at]
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        gap = points[at]["metrics"]["parity_gap"]
        expect(page.locator("#status")).to_contain_text(f"by sex {gap:.1%}")
        expect(page.locator("#words")).not_to_contain_text("Another setting")
        expect(page.locator("#front-chart .hovertext")).to_have_count(0)
        assert [each.bounding_box() for each in marks.all()] == places
    page.get_by_label("Bound").fill("5%")
    page.keyboard.press("Enter")
    expect(page.locator("#status .holds")).to_be_in_viewport(ratio=1)


def test_an_axis_that_some_rays_leave_undefined_is_drawn_and_explained(visit, models):
    page = visit("/models/shy/front")
    first, second = sepnet.load(models / "shy").select(policy="any")["ray"]  # its only policy
    expect(page.locator("#ray")).to_have_text(f"ray {first:g},{second:g}")
    page.get_by_text("Show other measures").click()
    page.locator("#up").select_option("parity_ratio")
    page.get_by_role("slider").press("End")
    expect(page.locator("#ray")).to_have_text("ray 0,1")
    expect(page.locator("#front-notes")).to_contain_text("parity_ratio is undefined at")
    expect(page.locator("#words")).to_contain_text("predicts the same 'income' for every row")
    expect(page.locator("#front-chart .trace .point").first).to_be_visible()
    assert "NaN" not in page.locator("main").inner_text()


def test_more_objectives_on_a_dark_phone_keep_names_as_text(visit):
    page = visit()
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for name, objectives in (("six", 6), ("three <b>", 3)):
        page.locator("#model").select_option(name)
        expect(page.locator("#front-chart .js-plotly-plot")).to_have_count(objectives - 1)
        page.get_by_role("slider").last.press("End")
        expect(page.locator("#sliders output", has_text="100%")).to_have_count(1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for part in ("#words", "#groups tbody", "#sliders", "#status"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("#front-chart")).to_contain_text(re.compile(MARKUP[:10].replace(" ", " ?")))
    # No name is cut off in its list.
    page.locator("#model").select_option("adult")
    expect(page.locator("#terms")).to_contain_text("by sex")
    for select in (page.get_by_label("Measure"), page.locator("#goal")):
        assert select.evaluate(FITS)
    assert page.locator("img").count() == 0
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
