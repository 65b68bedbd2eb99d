"""A target that is whatever the user's own classifier answers, so that rows need no label."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from ..._tables import Format, Reading, Table
from .classes import ClassTarget


class AnswerTarget(ClassTarget):
    """The classes of a model that is kept. No column holds its labels, and no metric reads one."""

    has_labels = False

    kind: Literal["answer"] = "answer"  # type: ignore[assignment]

    @property
    def label_formats(self) -> Mapping[str, Format]:
        return {}

    def about_costs(self) -> list[str]:
        return [
            "No true labels were given. An answer counts as a mistake if it differs from the full "
            "model's, so nothing here says whether that model is right."
        ]

    def read_labels(self, table: Table) -> Reading:
        """A stand-in for each row, since a row without a label would be left out or warned of."""
        return Reading(np.zeros(len(table)), [])
