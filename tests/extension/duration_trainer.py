"""The toy target, as the trainer sees it: a column that is called `wait`."""

import numpy as np
from tests.extension.duration_target import DurationTarget

from sepnet._task import RMSE
from sepnet_trainer._objectives import LabelColumn, own_objective
from sepnet_trainer._targets.target_trainer import TargetTrainer


class DurationTrainer(TargetTrainer):
    def infer(self, schema, config, column):
        return DurationTarget(name=column) if column == "wait" else None

    def read_as(self, target):
        return {target.name: "target: a duration"}

    def objectives(self, target, task):
        return [own_objective(target, RMSE)]

    def label_columns(self, target, labels):
        return [LabelColumn.of(target.name, 0, np.log(labels.targets[target.name]), labels.weights)]
