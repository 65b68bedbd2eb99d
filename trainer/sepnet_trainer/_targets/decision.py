"""Training a decision rule: a classifier whose label, and not its probabilities, the ray moves."""

from typing import cast

from sepnet._errors import InputError, quote
from sepnet._task import COST, ERROR, ClassTarget, DecisionTarget, ObjectiveSpec, Task
from .._config import Config, decision_flags
from .._dataset import Schema, costs_of
from .._heads import Head, HeadData, RuleHead
from .._objectives import own_objective
from .classes import ClassTrainer
from .numeric import NumericTrainer


class DecisionTrainer(ClassTrainer):
    how_to_add_objective = "Add a --fair column, an --objective such as selection_rate, or --defer."

    def infer(self, schema: Schema, config: Config, column: str) -> DecisionTarget | None:
        if not (flags := decision_flags(config)):
            return None
        roles = schema.roles
        if len(roles.targets) > 1 or NumericTrainer().infer(schema, config, column):
            is_alone = len(roles.targets) == 1
            found = f"{quote(column)} is numeric" if is_alone else f"there are {len(roles.targets)}"
            raise InputError(f"{flags[0]} needs one target, with classes, and {found}.")
        target = super().infer(schema, config, column)
        assert target is not None
        _check_flags(target, config, flags[0])
        formats = {name: schema.number_format(name) for name in roles.cost_columns}
        return DecisionTarget(
            name=target.name,
            classes=target.classes,
            format=target.format,
            costs=costs_of(roles.costs, target, schema.table, formats) if roles.costs else None,
            defers=config.defer,
        )

    def objectives(self, target: ClassTarget, task: Task) -> list[ObjectiveSpec]:
        return [own_objective(target, COST if target.user_costs else ERROR)]

    def needs_base_models(self, task: Task) -> bool:
        return True

    def head(self, data: HeadData) -> Head:
        return RuleHead(cast(DecisionTarget, data.task.targets[0]), data)

    def _about_positive(self, target: ClassTarget) -> str:
        return "positive, which is what is selected"


def _check_flags(target: ClassTarget, config: Config, flag: str) -> None:
    if config.score and config.base:
        raise InputError("Give your model as --score or as --base, not both.")
    if (config.score or config.base) and not target.binary:
        raise InputError(
            f"{flag} needs two classes, and {quote(target.name)} has {len(target.classes)}."
        )
    if config.threshold and target.binary:
        raise InputError(
            f"With {flag}, the costs set the threshold. In place of --threshold, give --cost "
            f"false_positive={target.threshold:g} --cost false_negative={1 - target.threshold:g}."
        )
    if config.split_errors and (config.cost or config.defer):
        raise InputError("--split-errors replaces the objective that --cost and --defer act on.")
