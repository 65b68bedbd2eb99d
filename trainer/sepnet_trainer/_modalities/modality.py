"""`Modality`: what the training pipeline asks of a kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from rich.console import Console

from sepnet._tables import Table
from .._config import Config
from .._dataset import Subset
from .._export import Export
from .._run import Run
from .._seo import Problem, Trained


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
