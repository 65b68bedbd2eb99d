"""The kinds of target that training knows."""

from typing import Any

from sepnet._task import Target
from .answer import AnswerTrainer
from .classes import ClassTrainer
from .decision import DecisionTrainer
from .numeric import NumericTrainer
from .options import OptionTrainer
from .target_trainer import TargetTrainer

TARGET_TRAINERS: dict[str, TargetTrainer[Any]] = {
    "answer": AnswerTrainer(),
    "options": OptionTrainer(),
    "decision": DecisionTrainer(),
    "numeric": NumericTrainer(),
    "classes": ClassTrainer(),
}
"""By the target's `kind`. They are offered a column in turn, and the last takes any."""


def trainer_of(target: Target) -> TargetTrainer[Any]:
    return TARGET_TRAINERS[target.kind]
