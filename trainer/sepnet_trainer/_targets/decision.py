"""Training a decision rule: a classifier whose label, and not its probabilities, the ray moves."""

from typing import cast

from sepnet._errors import InputError, listing, quote, suggestion
from sepnet._tables import Table
from sepnet._task import (
    COMPUTE,
    COST,
    DEFERRAL_RATE,
    ERROR,
    FINAL_COST,
    FINAL_ERROR,
    WORST_GROUP_RECALL,
    ClassTarget,
    DecisionTarget,
    Labels,
    Metric,
    ObjectiveSpec,
    Task,
)
from .._config import Config, decision_flags
from .._dataset import Schema, costs_of
from .._heads import LINEAR_TERMS, Head, HeadData, RuleHead
from .._objectives import named_objectives, own_objective
from .classes import ClassTrainer
from .numeric import NumericTrainer

_RATES = {kind.name: kind for kind in (*LINEAR_TERMS, WORST_GROUP_RECALL)}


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
            defers=config.defer or roles.reviewer is not None,
            reviewer=roles.reviewer,
            margin_is_chance=target.binary,
        )

    def objectives(self, target: ClassTarget, task: Task) -> list[ObjectiveSpec]:
        with_costs, without = (FINAL_COST, FINAL_ERROR) if target.has_reviewer else (COST, ERROR)
        deferral = [Metric(target=target.name, kind=DEFERRAL_RATE)] if target.can_defer else []
        own = own_objective(target, with_costs if target.user_costs else without)
        return [own, *named_objectives(deferral, short=True)]

    def further_objectives(
        self, target: ClassTarget, task: Task, config: Config
    ) -> list[ObjectiveSpec]:
        metrics = []
        for written in config.rate_objectives:
            name = written.removeprefix(f"{target.name}.")
            if name not in _RATES:
                advice = suggestion(name, [*_RATES, COMPUTE.name])
                raise InputError(f"There is no --objective {quote(written)}. {advice}")
            if _RATES[name].needs_groups and not task.groupings:
                raise InputError(f"{name} needs a sensitive column. Name one with --fair.")
            metrics.append(Metric(target=target.name, kind=_RATES[name]))
        return named_objectives(metrics, short=True)

    def notes(self, target: ClassTarget, task: Task, table: Table, labels: Labels) -> list[str]:
        rates = [name for name in task.names[2:] if name != COMPUTE.name]
        if not target.can_defer or target.has_reviewer or not rates:
            return []
        return [
            f"{listing(rates)} will count a deferred row with the model's own label, as "
            "if nobody reviewed it. Say who does, with --reviewer perfect, --reviewer 0.05 for one "
            "who is wrong that often, or --reviewer COLUMN."
        ]

    def needs_base_models(self, task: Task) -> bool:
        return True

    def head(self, data: HeadData) -> Head:
        return RuleHead(cast(DecisionTarget, data.task.targets[0]), data)

    def _about_positive(self, target: ClassTarget) -> str:
        return "positive, which is what is selected"


def _check_flags(target: ClassTarget, config: Config, flag: str) -> None:
    if config.score and config.base:
        raise InputError("Give your model as --score or as --base, not both.")
    if (config.score or config.onnx_base) and not target.binary:
        raise InputError(
            f"{flag} needs two classes, and {quote(target.name)} has {len(target.classes)}."
        )
    if config.threshold and target.binary:
        raise InputError(
            f"With {flag}, the costs set the threshold. In place of --threshold, give --cost "
            f"false_positive={target.threshold:g} --cost false_negative={1 - target.threshold:g}."
        )
    if config.split_errors and (config.cost or config.defer or config.reviewer):
        raise InputError("--split-errors replaces the objective that --cost and --defer act on.")
