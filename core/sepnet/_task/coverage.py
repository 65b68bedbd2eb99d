"""Which labelled rows a score leaves out, and which groups it then misses."""

import numpy as np

from sepnet._documents import Notice
from sepnet._errors import listing, quote
from sepnet._task.labels import Labels
from sepnet._task.task import Task


def unscored_rows(task: Task, labels: Labels) -> list[Notice]:
    notices = []
    for target in task.targets:
        is_scored = labels.is_known(target) & (labels.weights > 0)
        if not is_scored.all():
            lack = "no label" if labels.weights.all() else "no label or no weight"
            message = (
                f"{np.sum(~is_scored):,} of {len(labels):,} rows have {lack} for "
                f"{quote(target.name)}, so its scores leave them out."
            )
            notices.append(Notice(code="unlabelled_rows", column=target.name, message=message))
        for name, membership in labels.groups.items():
            sizes = membership.take(is_scored).sizes()
            if absent := [g for g, rows in zip(membership.groups, sizes, strict=True) if not rows]:
                message = (
                    f"No row that is scored for {quote(target.name)} belongs to {listing(absent)} "
                    f"in column {quote(name)}, so its gaps compare only the other groups."
                )
                notices.append(Notice(code="absent_group", column=name, message=message))
    return notices
