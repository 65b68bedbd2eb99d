"""Undefined ratios, constant predictors and rows without a group, in fronts and selections."""

import csv
import io

import pytest
from fastapi.testclient import TestClient
from tests.choice.shy import UNGROUPED, write_shy_model

import sepnet
from sepnet._choice.search import search, search_with_confidence
from sepnet._pareto import RayScores, spread_rays
from sepnet._reports import FRONT_FORMATS
from sepnet._task import Bounds
from sepnet_server._app import create_app
from sepnet_server._settings import Settings


def as_first_released(scores):
    """A rate of 0 stood as 1e-300, and neither constants nor rows without a group were noted."""
    (report,) = scores.groups
    rates = [max(own["selection_rate"], 1e-300) for own in report["rates"].values()]
    return RayScores(
        ray=scores.ray,
        metrics=scores.metrics | {"parity_ratio": min(rates) / max(rates)},
        groups=[{key: part for key, part in report.items() if key != "ungrouped_rows"}],
    )


@pytest.fixture(scope="module")
def shy_folder(tmp_path_factory):
    return write_shy_model(tmp_path_factory.mktemp("models") / "shy")


@pytest.fixture(
    scope="module",
    params=[{}, {"holdout": False}, {"holdout": False, "store": as_first_released}],
    ids=["held out", "stored", "stored by 0.1.0"],
)
def shy(request, tmp_path_factory):
    return sepnet.load(write_shy_model(tmp_path_factory.mktemp("models") / "shy", **request.param))


def messages(answer):
    return {warning["code"]: warning["message"] for warning in answer["warnings"]}


def selects_anyone(point):
    return any(own["selection_rate"] for own in point["groups"][0]["rates"].values())


def test_a_ratio_is_zero_where_one_group_is_selected_and_absent_where_none_is(shy):
    found = {(selects_anyone(p), p["metrics"].get("parity_ratio")) for p in shy.front()["points"]}
    assert found == {(True, 0), (False, None)}


def test_a_model_that_selects_nobody_meets_no_bound_on_the_ratio(shy):
    with pytest.raises(sepnet.SepnetError) as refusal:
        shy.select(min="parity_ratio:0.8", confidence=None)
    assert refusal.value.details["nearest"] == {"parity_ratio": 0}
    assert selects_anyone(shy.select(min="parity_ratio:0", minimize="parity_gap", confidence=None))
    assert selects_anyone(shy.select(maximize="parity_ratio"))


def test_bounds_that_only_a_constant_predictor_meets_are_refused(shy):
    with pytest.raises(sepnet.SepnetError, match="Only a constant predictor") as refusal:
        shy.select(max="parity_gap:0", confidence=None)
    assert selects_anyone(shy.select(max=refusal.value.details["nearest"], confidence=None))
    assert "the same 'income' for every row" in messages(shy.front(ray="0,1"))["constant_predictor"]
    assert "constant_predictor" not in messages(shy.select(maximize="parity_gap"))


def test_such_bounds_are_neither_served_nor_frozen_nor_saved(run, tmp_path, record):
    folder = write_shy_model(tmp_path / "shy")
    served = TestClient(create_app(Settings(path=folder)))
    refused = served.post("/predict?max=parity_gap:0&confidence=none", json=record)
    assert (refused.status_code, refused.json()["code"]) == (422, "bounds_not_met")
    bounds = ["--max", "parity_gap:0", "--confidence", "none"]
    for command, *flags in (["freeze", "--out", tmp_path / "shy.onnx"], ["select", "--save", "p"]):
        status, _, printed = run(command, folder, *bounds, *flags)
        assert (status, "the same 'income'" in printed) == (1, True)
    printed = run("freeze", folder, "--ray", "0,1", "--out", tmp_path / "shy.onnx")[2]
    assert f"{UNGROUPED} of " in printed


@pytest.mark.parametrize("bound", ["income.selection_rate:70", "parity_gap:5", "income.auc:90"])
@pytest.mark.parametrize("side", ["max", "min"])
def test_a_percentage_is_refused_with_the_share_that_it_means(adult, side, bound):
    metric, value = bound.split(":")
    with pytest.raises(sepnet.SepnetError, match=f"write {metric}:{int(value) / 100}"):
        adult.select(**{side: bound})


def test_a_point_without_a_value_on_an_axis_is_dominated_and_adds_no_volume(shy):
    front = shy.front(axes="income.loss,parity_ratio", reference="1,-1", ray="0,1")
    undefined = [point for point in front["points"] if not selects_anyone(point)]
    for point in (*undefined, front["chosen"]):
        assert (point["values"][1], point["dominated"]) == (None, True)
    assert f"undefined at {len(undefined)} of 25 rays" in messages(front)["undefined_metric"]
    lowest = min(point["values"][0] for point in front["points"] if selects_anyone(point))
    assert front["hypervolume"] == pytest.approx(1 - lowest)


def test_rows_without_a_group_are_counted_in_a_front_and_a_selection(shy):
    for answer in (shy.front(), shy.select()):
        expected = f"{UNGROUPED} of {answer['rows']} rows have no value in column 'sex'"
        assert messages(answer)["ungrouped_rows"].startswith(expected)


def test_the_callers_rows_without_a_group_are_counted(adult, client, adult_rows):
    rows = adult_rows.assign(sex=adult_rows.sex.where(adult_rows.index % 10 > 0))
    answer = client.post("/hypervolume?rays=2", content=rows.to_csv(index=False)).json()
    assert messages(answer)["ungrouped_rows"].startswith("200 of 2,000 rows have no value")
    assert "ungrouped_rows" not in messages(adult.front(2, data=adult_rows))


def test_a_policy_on_a_ratio_that_the_rows_leave_undefined_is_not_met(shy_folder, adult_rows):
    model = sepnet.load(shy_folder)
    rows = adult_rows[adult_rows.age < 20]
    front = model.front(2, data=rows, policy="any")
    assert messages(front)["policy_not_met"].endswith("on these rows it is undefined.")
    with pytest.raises(sepnet.SepnetError, match=r"at any ray\. No row is selected in any group"):
        model.front(2, data=rows, axes="income.loss,parity_ratio")


@pytest.mark.parametrize(
    "axes",
    [
        "income,parity_ratio",
        "income,parity_ratio,odds_gap",
        "income,parity_ratio,odds_gap,income.auc",
    ],
)
def test_a_plot_copes_with_undefined_values(shy_folder, axes):
    front = sepnet.load(shy_folder).front(5, axes=axes, confidence=0.9, ray="0,1")
    image = FRONT_FORMATS["svg"].render(front).decode()
    assert "parity_ratio" in image
    assert ">nan<" not in image


def test_a_table_and_a_csv_file_keep_undefined_values_in_their_columns(run, shy_folder, tmp_path):
    file = tmp_path / "front.csv"
    _, out, _ = run("front", shy_folder, "--rays", 2, "--confidence", 0.9, "--out", file)
    assert ["undefined" in line for line in out.splitlines()[2:4]] == [False, True]
    accurate, fair = csv.DictReader(io.StringIO(file.read_text()))
    assert accurate["parity_ratio"] == accurate["parity_ratio.low"] == "0.0"
    assert fair["parity_ratio"] == fair["parity_ratio.high"] == ""


def test_rays_with_an_undefined_value_do_not_hide_those_that_meet_a_bound(adult):
    def score(rays):
        """The ratio is the gap's weight, give or take 0.05, and undefined from 0.9 on."""
        return [
            RayScores(
                ray=[1 - w, w],
                metrics={"income.error": w, "parity_gap": 1 - w}
                | ({"parity_ratio": w} if w < 0.9 else {}),
                limits={"parity_ratio": lambda _, w=w: (w - 0.05, w + 0.05)},
            )
            for w in rays[:, 1].tolist()
        ]

    task = adult._predictor.task
    lattice = spread_rays(101, 2)
    plain = Bounds(min={"parity_ratio": 0.795}, minimize="income.error")
    promised = plain.model_copy(update={"confidence": 0.95})
    assert search(score(lattice), plain, task, None).ray[1] == pytest.approx(0.8)
    assert search_with_confidence(promised, task, lattice, score, 1).ray[1] == pytest.approx(0.85)


def test_withheld_limits_are_explained_on_a_front_and_refused_in_a_selection(adult, adult_rows):
    rows = adult_rows[adult_rows.income == "<=50K"]
    front = adult.front(2, data=rows, confidence=0.95)
    assert "income.loss" not in front["points"][0]["intervals"]
    assert "Every row has the same class" in messages(front)["no_confidence_limits"]
    assert "no_confidence_limits" not in messages(adult.front(2, data=rows))

    metrics = {"income.loss": 0.1, "parity_gap": 0.1}
    scores = RayScores(ray=[1, 0], metrics=metrics, reasons={"income.loss": "Too few."})
    bounds = Bounds(max={"income.loss": 1}, confidence=0.95)
    with pytest.raises(sepnet.SepnetError, match=r"no confidence limits\. Too few\.") as refusal:
        search_with_confidence(bounds, adult._predictor.task, None, lambda r: [scores] * len(r), 1)
    assert refusal.value.code == "too_few_rows"


def test_the_dominated_share_is_that_of_the_points_along_the_axes_asked_for(adult):
    """Weight on the gap raises both the loss and the error, so the first ray beats the others."""
    front = adult.front(3, axes="income.loss,income.error")
    assert [point["dominated"] for point in front["points"]] == [False, True, True]
    assert front["dial"]["dominated_share"] == pytest.approx(2 / 3)


def test_rows_without_a_label_and_a_group_without_rows_are_named(adult, adult_rows):
    rows = adult_rows[:300].assign(sex=["Male", "Female", "Other"] * 100)
    rows = rows.assign(income=rows.income.where(rows.sex != "Female"))
    told = messages(adult.front(2, data=rows))
    assert told["unlabelled_rows"].startswith("100 of 300 rows have no label for 'income'")
    assert "absent_group" not in told  # they still count in the parity gap
    told = messages(adult.front(2, data=rows[rows.sex != "Female"]))
    assert "belongs to 'Female' in column 'sex'" in told["absent_group"]
    assert not {"unlabelled_rows", "absent_group"} & {*messages(adult.front(2, data=adult_rows))}


@pytest.mark.parametrize("bounds", [{"max": 0.3}, {"max": "parity_gap:0.1", "confidence": "0.9"}])
def test_a_bound_of_the_wrong_type_is_named(adult, bounds):
    with pytest.raises(sepnet.SepnetError, match="is of type"):
        adult.select(**bounds)
