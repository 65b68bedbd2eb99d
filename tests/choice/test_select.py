import json

import moocore
import numpy as np
import pandas as pd
import pytest
from tests.bundles import write_bundle
from tests.samples import EXAMPLE, records_of

import sepnet
from sepnet._bundle import GRAPH, read_bundle
from sepnet._choice.search import search
from sepnet._pareto import RayScores, spread_rays
from sepnet._task import Bounds, Metric, NumericTarget, ObjectiveSpec, Task


def squares(rays):
    """Objective i is (1 - weight i) squared, so every optimum can be worked out by hand."""
    return [
        RayScores(
            ray=ray, metrics={name: (1 - w) ** 2 for name, w in zip("abc", ray, strict=False)}
        )
        for ray in np.asarray(rays).tolist()
    ]


@pytest.mark.parametrize(
    ("bounds", "axes", "expected"),
    [
        (Bounds(max={"b": 0.1}, minimize="a"), "ab", [0.1**0.5, 1 - 0.1**0.5]),
        (Bounds(min={"b": 0.3}, maximize="a"), "ab", [0.3**0.5, 1 - 0.3**0.5]),
        (Bounds(), "ab", [0.5, 0.5]),
        (Bounds(max={"b": 0.5, "c": 0.8}, minimize="a"), "abc", [0.6015, 0.2929, 0.1056]),
        (Bounds(max={"a": 0.2485, "b": 0.2565}, minimize="a"), "ab", [0.5064, 0.4936]),
    ],
)
def test_the_search_finds_the_optimum_between_the_rays_it_starts_from(bounds, axes, expected):
    start = squares(spread_rays(101 if len(axes) == 2 else 210, len(axes)))
    task = Task(
        targets=[NumericTarget(name="y")],
        objectives=[ObjectiveSpec(name=n, metric=Metric(target="y", kind="score")) for n in axes],
    )
    found = search(start, bounds, task, squares)
    assert found.ray == pytest.approx(expected, abs=0.001 if len(axes) == 2 else 0.015)
    assert all((found.metrics[name] - limit) * sign <= 0 for name, sign, limit in bounds.limits)


def test_a_selection_meets_its_bounds_and_no_plotted_point_within_them_is_better(adult):
    for limit in (0.02, 0.05, 0.1):
        chosen = adult.select(max={"parity_gap": limit}, confidence=None)
        within = [p["values"][0] for p in adult.front()["points"] if p["values"][1] <= limit]
        assert chosen["bounds"] == {"max": {"parity_gap": limit}, "minimize": "income.error"}
        assert chosen["values"][1] <= limit
        assert chosen["values"][0] <= min(within)
        assert not chosen["dominated"]
        assert adult.front(ray=chosen["ray"])["chosen"]["metrics"] == chosen["metrics"]


@pytest.mark.parametrize(
    ("bounds", "goal"),
    [
        ({"max": "income.error:0.13"}, "parity_gap"),
        ({"max": "income:0.3"}, "parity_gap"),
        ({"min": ["parity_ratio:0.8"]}, "income.error"),
        ({"max": ["income.parity_gap.sex:0.1", "income.loss:0.3"]}, "income.error"),
    ],
)
def test_the_default_goal_is_the_first_objective_that_is_not_bounded(adult, bounds, goal):
    assert adult.select(**bounds, confidence=None)["bounds"]["minimize"] == goal


def test_impossible_bounds_name_a_value_that_can_be_typed_back(client):
    for extra in ("", "&confidence=none"):
        refused = client.get(f"/select?max=parity_gap:-1{extra}")
        assert (refused.status_code, refused.json()["code"]) == (422, "bounds_not_met")
        nearest = refused.json()["nearest"]["parity_gap"]
        assert f"{nearest:g}" in refused.json()["error"]
        assert client.get(f"/select?max=parity_gap:{nearest}{extra}").status_code == 200
        assert client.get(f"/select?max=parity_gap:{nearest - 0.001}{extra}").status_code == 422


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("max=parity_gp:0.1", "Did you mean 'parity_gap'"),
        ("max=parity_gap", "a colon and a finite number"),
        ("max=parity_gap:nan", "a colon and a finite number"),
        ("max=0.05", "a colon and a finite number"),
        ("minimize=income&maximize=income.auc", "not both"),
        ("max=parity_gap:0.1&confidence=95", "such as 0.95"),
        ("max=income.calibration_error:0.1&confidence=0.9", "no confidence limits"),
        ("policy=fair", "no policy 'fair'"),
        ("policy=fair&max=parity_gap:0.1", "not both"),
        ("max=parity_gap:0.015&confidence=0.999", "too few"),
    ],
)
def test_bad_bounds_are_refused_alike_everywhere(client, record, query, cause):
    answers = [client.get(f"/{route}?{query}") for route in ("select", "model")]
    answers += [client.post(f"/predict?{query}", json=record) for _ in range(2)]
    assert {answer.status_code for answer in answers} == {422}
    assert all(cause in answer.json()["error"] for answer in answers)


def test_bounds_stand_in_for_a_ray(client, adult, record, run):
    chosen = client.get("/select?max=parity_gap:0.05").json()
    assert json.loads(run("select", EXAMPLE, "--max", "parity_gap:0.05", "--json")[1]) == chosen
    answer = client.post("/predict?max=parity_gap:0.05", json=record).json()
    assert answer["ray"] == chosen["ray"]
    assert answer["predictions"] == adult.predict(record, chosen["ray"])["predictions"]
    assert client.post("/predict?max=parity_gap:0.05&ray=1,1", json=record).status_code == 422
    with pytest.raises(TypeError, match="maximum"):
        adult.predict(record, maximum={"parity_gap": 0.05})


def test_the_command_leads_with_the_ray_and_what_it_promises(run, bundle):
    command = ["select", bundle, "--max", "parity_gap:0.05"]
    brief = run(*command, "--save", "fair", "--latency-ms", 250)[1]
    promise, latency, *_ = brief.splitlines()
    assert promise.endswith("keeps parity_gap at most 0.05, with 95% confidence.")
    assert "within 250 ms" in latency
    full = run(*command, "--confidence", "none", "--verbose")[1]
    assert "New rows may break that" in full.splitlines()[0]
    for out in (brief, full):
        assert "income.error" in out
        assert ("income.auc" in out) == ("by sex" in out) == (out is full)


def test_snap_moves_a_dominated_ray_to_one_that_dominates_it_and_stays_there(mixed):
    record, points = mixed.describe()["example"]["inputs"], mixed.front(210)["points"]
    assert any(point["dominated"] for point in points)
    for point in points[::7]:
        ray = mixed.predict(record, point["ray"], snap=True)["ray"]
        values = mixed.front(2, ray=ray)["chosen"]["values"]
        moved = ray != pytest.approx(point["ray"])
        assert moved >= point["dominated"]
        assert moved == (
            not moocore.is_nondominated([point["values"], values], keep_weakly=True)[0]
        )
        assert mixed.predict(record, ray, snap=True)["ray"] == pytest.approx(ray)


def test_a_policy_is_stored_called_and_forgotten(run, bundle, adult, record):
    example = read_bundle(bundle)
    write_bundle(bundle, example.manifest, example.files)  # in the newest format
    before = sepnet.load(bundle).version
    status, out, _ = run("select", bundle, "--max", "parity_gap:0.05", "--save", "fair", "--json")
    saved = sepnet.load(bundle)
    assert (status, json.loads(out)["version"]) == (0, saved.version)
    assert saved.version != before
    assert saved.predict(record, policy="fair")["ray"] == adult.select(max="parity_gap:0.05")["ray"]

    assert run("select", bundle, "--max", "parity_gap:-1", "--save", "never")[0] == 1
    assert [*sepnet.load(bundle).describe()["policies"]] == ["fair"]
    assert run("select", bundle, "--forget", "fair")[0] == 0
    assert sepnet.load(bundle).version == before


def test_without_held_out_rows_a_selection_comes_from_the_stored_front(tmp_path):
    example = read_bundle(EXAMPLE)
    write_bundle(tmp_path / "bare", example.manifest, {GRAPH: example.files[GRAPH]})
    bare = sepnet.load(tmp_path / "bare")
    chosen = bare.select(max="parity_gap:0.05", confidence=None)
    assert chosen["source"] == "stored"
    assert chosen["ray"] in [point["ray"] for point in bare.front()["points"]]
    with pytest.raises(sepnet.SepnetError, match="only on held-out rows"):
        bare.select(max="parity_gap:0.05")


@pytest.mark.slow
def test_the_examples_selection_holds_on_the_published_test_rows(adult, shared_data):
    rows = pd.read_csv(shared_data / "adult" / "test.csv")
    ray = adult.select(max="parity_gap:0.05", confidence=None)["ray"]
    labels = pd.Series(
        p["income"]["label"] for p in adult.predict(records_of(rows), ray)["predictions"]
    )
    scores = [point["metrics"] for point in adult.front(101, data=rows)["points"]]
    lowest = min(each["income.error"] for each in scores if each["parity_gap"] <= 0.05)
    assert np.ptp((labels == ">50K").groupby(rows.sex).mean()) <= 0.07
    assert (labels != rows.income).mean() <= lowest + 0.005
