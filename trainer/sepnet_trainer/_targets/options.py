"""Training a choice among options, from the outcomes that were logged for each."""

from dataclasses import replace
from typing import cast

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._errors import InputError, listing, quote
from sepnet._tables import NumberFormat, Table
from sepnet._task import (
    MAXIMISED_OUTCOME,
    MINIMISED_OUTCOME,
    Labels,
    Metric,
    ObjectiveSpec,
    OptionOutcome,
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
        return target.changed(formats=formats)

    def read_as(self, target: OptionTarget) -> dict[str, str]:
        return {}

    def notes(self, target: OptionTarget, task: Task, table: Table, labels: Labels) -> list[str]:
        if not target.untried:
            return []
        return [
            f"Too few rows have an outcome of {listing(target.untried)} to learn from. Only a "
            "policy with --explore chooses such an option, and its log can train the next model."
        ]

    def objectives(self, target: OptionTarget, task: Task) -> list[ObjectiveSpec]:
        objectives = []
        for outcome in target.outcomes:
            kind = MAXIMISED_OUTCOME if outcome.maximised else MINIMISED_OUTCOME
            metric = Metric(target=target.name, kind=kind, outcome=outcome.name)
            objectives.append(ObjectiveSpec(name=outcome.name, metric=metric))
        return objectives

    def label_columns(self, target: OptionTarget, labels: Labels) -> list[LabelColumn]:
        """One for each logged outcome of each option, and in a sparse log one for any option.

        What makes a row hard for one option mostly makes it hard for all, and that last column
        learns it from every row.
        """
        columns = []
        for position in np.flatnonzero(target.is_logged):
            name, logged = (
                target.outcomes[position].name,
                labels.targets[target.name][:, :, position],
            )
            learnt = _worst_if_never_tried(logged, target.outcomes[position], labels)
            standard, centres, scales = _standardised(learnt)
            for values, centre, scale in zip(standard.T, centres, scales, strict=True):
                column = LabelColumn.of(name, 0, values, labels.weights)
                columns.append(replace(column, centre=float(centre), scale=float(scale)))
            if labels.chances is not None:
                pooled = np.ma.masked_invalid(_standardised(logged)[0]).mean(axis=1).filled(np.nan)
                columns.append(LabelColumn.of(f"{name} of any option", 0, pooled, labels.weights))
        return columns

    def strata(self, target: OptionTarget, labels: Labels) -> list[Array]:
        return (
            [target.tried_in(labels.targets[target.name]).argmax(axis=1)] if target.chosen else []
        )

    def check_labels(self, target: OptionTarget, labels: Labels, unit: str) -> None:
        """An option cannot be chosen, or a choice be scored, by an outcome that is never known."""
        if target.chosen and unit not in ("row", "training row"):
            return  # what a sparse log lacks in a small part counts there at its worst
        is_empty = np.isnan(labels.targets[target.name][labels.weights > 0]).all(axis=0)
        for option, outcome in np.argwhere(is_empty):
            raise InputError(
                f"Column {quote(target.outcomes[outcome].columns[option])} is empty in every "
                f"{unit}{' of that option' if target.chosen else ''}. Log more of the option "
                f"{quote(target.options[option])}, or leave it out."
            )

    def head(self, data: HeadData) -> Head:
        return ChoiceHead(cast(OptionTarget, data.task.targets[0]), data)


def _standardised(values: Floats) -> tuple[Floats, Floats, Floats]:
    centres, scales = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    scales = np.where(scales > 0, scales, 1)
    return (values - centres) / scales, centres, scales


def _worst_if_never_tried(logged: Floats, outcome: OptionOutcome, labels: Labels) -> Floats:
    """The model then expects the worst of an option where nothing is known, and keeps away."""
    if labels.chances is None or outcome.per:
        return logged
    worst = np.nanmin(logged) if outcome.maximised else np.nanmax(logged)
    return np.where(np.isnan(logged) & (labels.chances == 0), worst, logged)
