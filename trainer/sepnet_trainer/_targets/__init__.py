"""The trainer's half of each kind of target: its labels, its objectives and its head.

A new kind is a `TargetTrainer` in a file of its own, and a line in `TARGET_TRAINERS`. Its other
half is in `sepnet._task.targets`.
"""

from .answer import class_positions
from .registry import trainer_of
from .task import infer_task, label_columns_of
