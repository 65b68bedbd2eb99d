"""Where the releases' files are, and how today's answers are compared with theirs."""

import json
import re
from pathlib import Path

import pytest

FILES = Path(__file__).parent / "files"
SECOND = FILES / "second"


def stored(name):
    return json.loads((FILES / name).read_text(encoding="utf-8"))


def assert_includes(today, released, tolerance=1e-4, path=""):
    """`today` may have further keys, and its numbers another processor's rounding."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_includes(today[key], value, tolerance, f"{path}/{key}")
    elif isinstance(released, list):
        assert len(today) == len(released), path
        for index, value in enumerate(released):
            assert_includes(today[index], value, tolerance, f"{path}/{index}")
    elif isinstance(released, float):
        assert today == pytest.approx(released, rel=tolerance, abs=tolerance), path
    else:
        assert today == released, path


def epochs_trained(printed):
    """The last such line repeats the best epoch."""
    return [int(epoch) for epoch in re.findall(r"^epoch +(\d+)/", printed, re.MULTILINE)[:-1]]
