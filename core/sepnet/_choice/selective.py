"""Labels that only the accepted cases have, which would score a model on its easiest rows."""

from dataclasses import replace

import numpy as np

from .._errors import quote
from .._onnx import Head, Network
from .._pareto import PhiValue
from .._task import LabelledRows, Task, follows
from .lattice import Lattice


def with_selective_marked(
    rows: LabelledRows, network: Network | Head | Lattice, task: Task, phi: PhiValue
) -> LabelledRows:
    """The rows, with a reason against each target whose labels follow the model's outputs."""
    labels = rows.labels
    if all(labels.is_known(each).all() for each in task.targets):
        return rows
    outputs = network.over(rows.inputs)(np.array(task.ray(None)), phi)
    reasons = {}
    for target, output in zip(task.targets, outputs, strict=False):
        is_known = labels.is_known(target)
        if follows(is_known[:, None], output.reshape(len(output), -1)).any():
            reasons[target.name] = (
                f"Only {is_known.sum():,} of {len(rows):,} rows have a label for "
                f"{quote(target.name)}, and having one follows the decision, so those labels say "
                "nothing of the other rows."
            )
    return replace(rows, labels=replace(labels, selective=reasons))
