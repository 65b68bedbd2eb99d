"""`Modality`: what the training pipeline asks of a kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from rich.console import Console

from sepnet._reports import print_table
from sepnet._tables import Table
from .._config import Config
from .._export import Export
from .._run import Run
from .._seo import Problem, Trained
from .._split import Split, Subset


class Modality(ABC):
    """One run's data. Creating it prepares them, and refuses whatever would fail later."""

    data_sha256: str
    """The checksum of the data. A checkpoint resumes only if this matches."""
    identity = ""
    """Describes the model, if the settings do not. A checkpoint resumes only if this matches."""
    threads: int | None = None
    """For torch, where its default does not suit."""

    @abstractmethod
    def problem(self, run: Run) -> Problem:
        """The network, its losses and its batches. It may also tell the user about the data."""

    @abstractmethod
    def export(self, trained: Trained, run: Run) -> Export:
        """The trained network as an ONNX graph that was checked against it."""


PrepareTable = Callable[[Table, Config, Mapping[Subset, Table], Console], Modality | None]
"""Prepares a table, or returns None if it is not of its kind. It also gets the configuration, the
parts that have tables of their own, and a console for progress."""


def introduce(run: Run, split: Split, read_as: Mapping[str, str], notes: Sequence[str]) -> None:
    """Tell the user how the table was read. `read_as` and `notes` are about the inputs."""
    print_table(run.console, ["column", "read as"], {**read_as, **split.read_as}.items())
    training, validation, holdout = (len(split.labels[part]) for part in Subset)
    run.say(
        f"\n{training:,} rows to train on, {validation:,} to validate on, {holdout:,} held out. "
        f"Objectives: {', '.join(split.task.names)}."
    )
    if split.dependence:
        run.say(split.dependence)
    for note in (*split.notes, *notes):
        run.say(f"Warning: {note}")
    run.say()
