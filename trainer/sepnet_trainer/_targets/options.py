"""Training a choice among options, from the outcomes that were logged for each."""

from dataclasses import replace
from typing import cast

import numpy as np

from sepnet._errors import InputError, quote
from sepnet._tables import NumberFormat
from sepnet._task import (
    MAXIMISED_OUTCOME,
    MINIMISED_OUTCOME,
    Labels,
    Metric,
    ObjectiveSpec,
    OptionTarget,
    OutcomeFormat,
    Task,
)
from .._config import Config
from .._dataset import Schema
from .._heads import ChoiceHead, Head, HeadData
from .._objectives import LabelColumn
from .target_trainer import TargetTrainer


class OptionTrainer(TargetTrainer[OptionTarget]):
    how_to_add_objective = "Add a --maximize or a --minimize."

    def infer(self, schema: Schema, config: Config, column: str) -> OptionTarget | None:
        if (target := schema.roles.option_target) is None:
            return None
        formats = {}
        for name in schema.roles.targets:
            inferred = schema.formats.get(name)
            own = dict(inferred) if isinstance(inferred, NumberFormat) else {}
            own |= {"missing": schema.roles.missing[name], "infinite": False}
            formats[name] = OutcomeFormat(**own)
        return target.model_copy(update={"formats": formats})

    def read_as(self, target: OptionTarget) -> dict[str, str]:
        return {}

    def objectives(self, target: OptionTarget, task: Task) -> list[ObjectiveSpec]:
        objectives = []
        for outcome in target.outcomes:
            kind = MAXIMISED_OUTCOME if outcome.maximised else MINIMISED_OUTCOME
            metric = Metric(target=target.name, kind=kind, outcome=outcome.name)
            objectives.append(ObjectiveSpec(name=outcome.name, metric=metric))
        return objectives

    def label_columns(self, target: OptionTarget, labels: Labels) -> list[LabelColumn]:
        """One for each logged outcome of each option."""
        columns = []
        for position, outcome in enumerate(target.outcomes):
            for values in labels.targets[target.name][:, :, position].T if outcome.columns else []:
                centre = float(np.nanmean(values))
                scale = float(np.nanstd(values)) or 1.0
                column = LabelColumn.of(outcome.name, 0, (values - centre) / scale, labels.weights)
                columns.append(replace(column, centre=centre, scale=scale))
        return columns

    def check_labels(self, target: OptionTarget, labels: Labels, unit: str) -> None:
        """An option cannot be chosen, or a choice be scored, by an outcome that is never known."""
        is_empty = np.isnan(labels.targets[target.name][labels.weights > 0]).all(axis=0)
        for option, outcome in np.argwhere(is_empty):
            raise InputError(
                f"Column {quote(target.outcomes[outcome].columns[option])} is empty in every "
                f"{unit}. Log more of the option {quote(target.options[option])}, or leave it out."
            )

    def head(self, data: HeadData) -> Head:
        return ChoiceHead(cast(OptionTarget, data.task.targets[0]), data)
