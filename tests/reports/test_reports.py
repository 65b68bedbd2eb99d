import csv
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from sepnet._pareto import spread_rays
from sepnet._reports import console, delimited, print_front
from sepnet._reports.figures import plot_front
from sepnet._reports.formats import front_csv
from sepnet._task import Metric

AWKWARD = ["<script>alert(1)</script>", "=1+1", r"$\frac$", "[/bold]", "收入", "bell\a"]


@pytest.fixture
def awkward_front(adult):
    def build(objectives):
        names, rays = AWKWARD[:objectives], spread_rays(10, objectives).tolist()
        points = [
            {
                "ray": ray,
                "values": (values := [1 - w for w in ray]),
                "dominated": index == 1,
                "metrics": dict(zip(names, values, strict=True)),
            }
            for index, ray in enumerate(rays)
        ]
        changes = {"objectives": names, "axes": names, "reference": [2.0] * objectives}
        return adult.front(2) | changes | {"model": "$a_b^$", "points": points, "hypervolume": 1.25}

    return build


@pytest.mark.parametrize("objectives", [2, 3, 6])
def test_a_plot_names_its_axes_in_plain_text_and_states_the_hypervolume(awkward_front, objectives):
    front = awkward_front(objectives)
    svg = ElementTree.fromstring(plot_front(front, "svg"))
    text = "".join(each.text or "" for each in svg.iter("{http://www.w3.org/2000/svg}text"))
    for expected in (*AWKWARD[: min(objectives, 5)], "$a_b^$", "Hypervolume 1.25", "dominated"):
        assert expected in text
    assert not list(svg.iter("{http://www.w3.org/2000/svg}script"))
    assert np.asarray(Image.open(io.BytesIO(plot_front(front, "png")))).std() > 5


def test_a_front_wholly_beyond_its_reference_is_still_drawn(adult):
    assert b"Hypervolume 0 " in plot_front(adult.front(3, reference="0,0"), "svg")


def test_text_cannot_become_a_formula(awkward_front):
    header = next(csv.reader(io.StringIO(front_csv(awkward_front(2)).decode())))
    assert header[2:] == [AWKWARD[0], "'=1+1", "dominated"]
    assert delimited([["@a", " +a", "-1", -2.5, "<=50K"]]) == b"'@a,' +a,-1,-2.5,<=50K\n"


def test_a_narrow_terminal_loses_no_name_and_no_digit(awkward_front, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    print_front(console(), awkward_front(5), {})
    printed = capsys.readouterr().out
    assert all(name in printed for name in AWKWARD[:5])
    assert "…" not in printed


def test_the_table_shows_the_ratio_of_every_sensitive_column(awkward_front, capsys):
    front = awkward_front(3)
    extra = {"y.error": 0.1, "y.parity_ratio.sex": 0.25, "y.parity_ratio.race": 0.75}
    for point in front["points"]:
        point["metrics"] |= extra
    metrics = {
        "y.error": Metric(target="y", kind="error"),
        "y.parity_ratio.sex": Metric(target="y", kind="parity_ratio", grouping="sex"),
        "y.parity_ratio.race": Metric(target="y", kind="parity_ratio", grouping="race"),
    }
    print_front(console(), front, metrics)
    header, _, row, *_ = capsys.readouterr().out.splitlines()
    assert header.split()[-3:] == [*extra]
    assert row.split()[-3:] == ["0.1000", "0.2500", "0.7500"]
