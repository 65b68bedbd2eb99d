"""The model's kind of input decides how the labels in a caller's records are read."""

import json

import pytest
from tests.samples import ROOT

import sepnet
from sepnet._runtime import Predictor, read_labelled
from sepnet._task import Task

FILES = ROOT / "tests" / "released" / "files"


def read(name, labels, **changes):
    predictor = Predictor(FILES / name)
    task = Task.model_validate(dict(predictor.task) | changes)
    records = json.loads((FILES / f"{name}-records.json").read_text())
    return read_labelled([each | labels for each in records], predictor.manifest.encoder, task)


def test_a_table_model_refuses_a_list_for_a_label():
    with pytest.raises(sepnet.SepnetError, match="amount"):
        read("table", {"amount": [5]}, groupings=[], weight_column=None)


def test_a_module_takes_tensors_for_labels():
    rows, *_ = read("module", {"topic": "art", "minutes": [1, 2]})
    assert rows.labels.targets["minutes"].tolist() == [[1, 2]] * 6


def test_a_modules_scalar_labels_are_not_read_as_a_table():
    with pytest.raises(sepnet.SepnetError, match="in the same shape in every row"):
        read("module", {"topic": "art", "minutes": "soon"})
