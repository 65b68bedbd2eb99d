"""`Modality`: what the training pipeline asks of a kind of data."""

import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from sepnet._tables import Table
from .._config import Config
from .._export import Export
from .._run import Reporter, Run
from .._seo import Problem, Trained
from .._split import Split, Subset

# Any other description tells of a guess or a choice that could be wrong, such as a date's order.
_ORDINARY_INPUT = re.compile(r"numeric|boolean|categorical, [\d,]+ values")
_MAX_READ_ALIKE = 8  # columns with one description that are named without `verbose`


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


PrepareTable = Callable[[Table, Config, Mapping[Subset, Table], Reporter], Modality | None]
"""Prepares a table, or returns None if it is not of its kind. It also gets the configuration, the
parts that have tables of their own, and a reporter for progress."""


def introduce(run: Run, split: Split, read_as: Mapping[str, str], notes: Sequence[str]) -> None:
    """Tell the user how the table was read. `read_as` and `notes` are about the inputs."""
    reporter = run.reporter
    columns = {**read_as, **split.read_as}
    reporter.table(["column", "read as"], columns.items() if reporter.verbose else _brief(columns))
    training, validation, holdout = (len(split.labels[part]) for part in Subset)
    reporter.say(
        f"{training:,} rows to train on, {validation:,} to validate on, {holdout:,} held out."
    )
    if split.dependence:
        reporter.say(split.dependence)
    for note in (*split.notes, *notes):
        reporter.say(f"Warning: {note}")
    reporter.begin("Preparing the model")


def _brief(read_as: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """A line for each column that a user should check, and one line for the ordinary inputs."""
    ordinary = Counter[str]()
    notable = defaultdict(list)
    for name, how in read_as.items():
        if _ORDINARY_INPUT.fullmatch(how):
            ordinary[how.partition(",")[0]] += 1
        else:
            notable[how].append(name)
    for how, names in notable.items():
        shown = names if len(names) <= _MAX_READ_ALIKE + 1 else names[:_MAX_READ_ALIKE]
        yield from ((name, how) for name in shown)
        if more := len(names) - len(shown):
            yield f"{more:,} more", f"{how} (--verbose lists them)"
    if ordinary:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in ordinary.most_common())
        yield "the rest", f"inputs: {kinds}"
