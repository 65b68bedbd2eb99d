"""`sepnet benchmark`, on made-up rows in COMPAS's form."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from sepnet_trainer._benchmark.report import tables
from sepnet_trainer._benchmark.report.runs import Runs
from sepnet_trainer._benchmark.results import Trial, TrialResult


@pytest.fixture
def benchmark(run, tmp_path):
    rng, rows = np.random.default_rng(0), 400
    label = rng.integers(2, size=rows)
    texts = ["c_charge_degree", "race", "age_cat", "score_text"]
    numbers = ["age", "priors_count", "days_b_screening_arrest", "decile_score"]
    frame = pd.DataFrame(
        {name: rng.choice(["a", "b"], rows) for name in texts}
        | {name: rng.integers(9, size=rows) for name in numbers}
        | {"c_jail_in": "2013-01-01", "c_jail_out": "2013-01-03", "is_recid": label}
        | {"sex": rng.choice(["Male", "Female"], rows, p=[0.8, 0.2]), "two_year_recid": label}
    )
    (tmp_path / "compas").mkdir()
    frame.to_csv(tmp_path / "compas" / "compas-scores-two-years.csv", index=False)
    places = ["--data-dir", tmp_path, "--out", tmp_path / "out"]
    return lambda *arguments: run("benchmark", *arguments, *places)


@pytest.mark.slow
def test_every_method_runs_and_rank_reads_the_results(benchmark, run, tmp_path):
    status, out, _ = benchmark("compas", "--seeds", 2, "--epochs", 3, "--json")
    results = json.loads(out)["results"]
    assert (status, len(results)) == (0, 12)
    assert [*results[0]] == ["dataset", "method", "seed", "hypervolume", "seconds", "parameters"]
    assert all(2 < each["hypervolume"] < 4 for each in results)
    (tmp_path / "results.json").write_text(out)
    assert len(json.loads(run("rank", tmp_path / "results.json", "--json")[1])["problems"]) == 2

    report = (tmp_path / "out" / "report.md").read_text()
    mean = np.mean([each["hypervolume"] for each in results if each["method"] == "sepnet"])
    assert re.search(rf"\| compas, 3 epochs \| {mean:.3f} ± \S+ \(3.72\) n=2 \|", report)
    images = re.findall(r"!\[.*\]\((.*)\)", report)
    assert sorted(images) == sorted(each.name for each in (tmp_path / "out").glob("*.png"))
    assert len(images) == 5


def test_a_suite_resumes_and_a_seed_gives_one_result(benchmark, tmp_path):
    command = ["compas", "--method", "single-task", "--seeds", 2, "--epochs", 2, "--json"]
    first = json.loads(benchmark(*command)[1])["results"]
    (lost,) = (tmp_path / "out").glob("runs/compas/single-task-1-*")
    lost.write_text("{")
    assert f"{lost} is damaged" in benchmark(*command)[2]
    lost.unlink()
    _, out, progress = benchmark(*command)
    kept, repeated = json.loads(out)["results"]
    assert (kept, progress.count("as saved")) == (first[0], 1)
    assert repeated["hypervolume"] == first[1]["hypervolume"] != kept["hypervolume"]


@pytest.mark.slow
def test_the_studies_fill_their_sections(benchmark, tmp_path):
    studies = ["ablations", "sensitivity", "conflict", "correlation"]
    assert benchmark("compas", "--study", *studies, "--seeds", 1, "--epochs", 1)[0] == 0
    report = (tmp_path / "out" / "report.md").read_text()
    for title in ("Ablations", "Sensitivity", "Preference conflict", "Correlation"):
        assert f"## {title}" in report
    assert "## Ordering" not in report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compass"], "Did you mean 'compas'?"),
        (["compas", "--method", "cosmo"], "Did you mean 'cosmos'?"),
        (["compas", "--seeds", 0], "--seeds"),
        (["celeba-easy", "--method", "phn-ls"], "too large"),
        (["celeba-easy"], "list_attr_celeba.txt is in neither"),
        (["default"], "kaggle"),
        ([], "Name a data set"),
    ],
)
def test_refusals(benchmark, arguments, message):
    status, _, error = benchmark(*arguments)
    assert status != 0
    assert message in error


def test_margins_pair_seeds_and_keep_schedules_apart():
    def result(method, seed, hypervolume, epochs=100):
        trial = Trial(dataset="multi-mnist", method=method, seed=seed, epochs=epochs)
        return TrialResult(trial=trial, hypervolume=hypervolume, front=[], seconds=1, parameters=1)

    ours = [result("sepnet", 0, 3.0), result("sepnet", 1, 2.5), result("sepnet", 2, 9.0)]
    theirs = [result("cosmos", 1, 2.2), result("cosmos", 0, 2.9), result("cosmos", 2, 0, epochs=9)]
    assert tables.margins(Runs(ours + theirs)).rows == [
        ["multi-mnist", "+0.200 ± 0.141 (+0.10) n=2"]
    ]


def test_times_from_different_devices_are_not_compared():
    def result(method, seed, seconds, timed_on):
        trial = Trial(dataset="multi-mnist", method=method, seed=seed, epochs=100)
        return TrialResult(
            trial=trial, hypervolume=3, front=[], seconds=seconds, timed_on=timed_on, parameters=1
        )

    plain = [result("single-task", 0, 10, "cpu"), result("single-task", 1, 1, "cuda")]
    cosmos = [result("cosmos", 0, 12, "cpu"), result("cosmos", 1, 12, "cpu")]
    assert tables.overheads(Runs(plain + cosmos)).rows == [["multi-mnist", "1.20"]]


@pytest.mark.slow
def test_sepnet_reaches_the_papers_hypervolume_on_compas(run, shared_data, tmp_path):
    places = ["--data-dir", shared_data, "--out", tmp_path]
    results = json.loads(run("benchmark", "compas", "--method", "sepnet", "--json", *places)[1])
    assert np.mean([r["hypervolume"] for r in results["results"]]) == pytest.approx(3.72, abs=0.02)
