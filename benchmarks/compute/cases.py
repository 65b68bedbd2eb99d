"""The networks and data of the benchmark, each with its split and the policy that is served."""

import base64
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchmarks.datasets import data_file
from sepnet import Model

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINI_LM = "sentence-transformers/all-MiniLM-L12-v2"
VIT = "vit_small_patch16_224.augreg_in21k_ft_in1k"
_FLOWERS_TO_TEST = 734  # a fifth


class Rows(NamedTuple):
    training: pd.DataFrame
    test: pd.DataFrame
    """With the column `label`."""
    held_out: pd.DataFrame | None = None


class Case(NamedTuple):
    read: Callable[[Path], Rows]
    """It may unpack files into the folder."""
    settings: dict[str, Any]
    extra_error: float | None = None
    """What the policy may add to the held-out error: half of what may be lost on the test rows.
    Without labels, the policy is that at most 2% of labels change, at 95% confidence."""

    @property
    def network(self) -> str:
        return next(filter(None, map(self.settings.get, ("base", "text_model", "backbone"))))

    def policy(self, model: Model) -> dict[str, Any]:
        if self.extra_error is None:
            return {"max": {"changed": 0.02}}
        error = model.front(rays=2)["points"][0]["metrics"]["label.error"]
        return {"max": {"label.error": error + self.extra_error}, "confidence": None}

    def records(self, rows: pd.DataFrame) -> list[dict[str, str]]:
        if "text" in rows:
            return rows[["text"]].to_dict("records")
        return [{"image": base64.b64encode(Path(p).read_bytes()).decode()} for p in rows.image]


def _texts(name: str, part: str, label: str) -> pd.DataFrame:
    rows = pd.read_csv(data_file(f"{name}/{part}.csv.gz"))
    return rows.rename(columns={label: "label"})[["text", "label"]]


def _sst2(_: Path) -> Rows:
    """The model was tuned on the training sentences, so the policy is certified on others."""
    training, held_out, test = (_texts("sst2", part, "label") for part in ("train", "dev", "test"))
    named = test.assign(label=test.label.map({0: "NEGATIVE", 1: "POSITIVE"}))
    return Rows(training[["text"]], named, held_out[["text"]])


def _published(name: str, label: str) -> Callable[[Path], Rows]:
    return lambda _: Rows(*(_texts(name, part, label) for part in ("train", "test")))


def _flowers(training_rows: int | None = None) -> Callable[[Path], Rows]:
    def read(folder: Path) -> Rows:
        with tarfile.open(data_file("flowers/flowers.tar.gz")) as archive:
            archive.extractall(folder, filter="data")
        (labels,) = folder.rglob("labels.csv")
        rows = pd.read_csv(labels).sample(frac=1, random_state=0)
        rows["image"] = [str(labels.parent / each) for each in rows.image]
        return Rows(rows[_FLOWERS_TO_TEST:][:training_rows], rows[:_FLOWERS_TO_TEST])

    return read


_LABELLED = {"target": "label", "objective": "compute"}
_ON_MINI_LM = {**_LABELLED, "text": "text", "text_model": MINI_LM}
CASES = {
    "sst2": Case(_sst2, {"text": "text", "base": DISTILBERT}),
    "banking77": Case(_published("banking77", "category"), _ON_MINI_LM, 0.0025),
    "trec": Case(_published("trec", "coarse"), _ON_MINI_LM, 0.0025),
    "flowers": Case(_flowers(), {**_LABELLED, "backbone": "resnet50.a1_in1k"}, 0.005),
    "flowers-vit": Case(_flowers(1_000), {**_LABELLED, "backbone": VIT}, 0.005),
}
