"""What a caller should know about scored rays, as an answer's warnings."""

from collections.abc import Sequence

from .._arrays import Floats
from .._documents import GroupReport, Notice
from .._errors import listing, quote
from .._pareto import RayScores, format_numbers
from .._task import AUC, Bounds, Task

_CHANCE = 0.5
_REVERSAL_RISK = 0.001
_SMALL_GROUP = 30  # rows


def constant_predictor(chosen: RayScores) -> list[Notice]:
    return [
        {
            "code": "constant_predictor",
            "column": target,
            "message": f"At ray {format_numbers(chosen.ray)} the model predicts the same "
            f"{quote(target)} for every row that was scored, so it has no gap and tells no rows "
            "apart. Bound its error too, or choose another ray.",
        }
        for target in chosen.constant
    ]


def nothing_saved(chosen: RayScores, task: Task, rows: int) -> list[Notice]:
    if not task.trades_compute or chosen.metrics[task.axes[-1]] < 1:
        return []
    message = (
        f"Ray {format_numbers(chosen.ray)} saves no compute. Minimise or bound compute if that is "
        f"the aim. If it was, ease the other bounds, or hold out more than these {rows:,} rows."
    )
    return [{"code": "nothing_saved", "message": message}]


def broken_limits(policy: Bounds | None, chosen: RayScores) -> list[Notice]:
    notices: list[Notice] = []
    for limit in policy.limits if policy else []:
        value = chosen.metrics.get(limit.metric)
        if limit.metric not in chosen.unlabelled and (value is None or limit.excess(value) > 0):
            found = "undefined" if value is None else f"{value:.4g}"
            message = f"The policy asks for {limit}, and on these rows it is {found}."
            notices.append({"code": "policy_not_met", "message": message})
    return notices


def undefined_axes(scores: Sequence[RayScores], axes: Sequence[str]) -> list[Notice]:
    notices: list[Notice] = []
    for axis in axes:
        if lacking := [each for each in scores if axis not in each.metrics]:
            message = (
                f"{axis} is undefined at {len(lacking)} of {len(scores)} rays, which count as "
                f"dominated. {lacking[0].why_undefined(axis)}"
            )
            notices.append({"code": "undefined_metric", "message": message})
    return notices


def withheld_limits(scores: RayScores) -> list[Notice]:
    """Confidence limits are withheld because of the rows, so any one ray gives all the reasons."""
    return [
        {"code": "no_confidence_limits", "message": scores.why_no_limits(name)}
        for name in scores.reasons
        if name in scores.metrics
    ]


def ungrouped_rows(scores: RayScores, rows: int) -> list[Notice]:
    """One for each sensitive column that some of the `rows` have no value in."""
    notices: dict[str, Notice] = {}
    for report in scores.groups:
        lack = f"no value in column {quote(report['column'])}"
        count = report.get("ungrouped_rows")
        if count is None:
            # A front of format 1 tells only how many rows did count.
            count = rows - int(sum(own["rows"] for own in report["rates"].values()))
            lack += ", no label or no weight"
        if count:
            message = (
                f"{count:,} of {rows:,} rows have {lack}, so its gaps leave them out. If a value "
                "such as NA names a group, train with --categorical and that column to keep it."
            )
            notice = Notice(code="ungrouped_rows", column=report["column"], message=message)
            notices.setdefault(report["column"], notice)
    return [*notices.values()]


def worse_than_chance(
    task: Task, scores: Sequence[RayScores], stored: Sequence[RayScores]
) -> list[Notice]:
    """No drift turns a model upside down. A score or a label that is coded anew does."""
    notices: list[Notice] = []
    for name in (name for name, metric in task.metrics.items() if metric.kind is AUC):
        limits = [each.limits[name] for each in scores if name in each.limits]
        before = max(each.metrics.get(name, 0) for each in stored)
        if limits and all(each(_REVERSAL_RISK)[1] < _CHANCE < before for each in limits):
            message = (
                f"On these rows, {name} is {scores[0].metrics[name]:.2f}, worse than chance, where "
                f"it was {before:.2f}. Check that the labels, and any score, run the same way as "
                "in training."
            )
            notices.append({"code": "worse_than_chance", "message": message})
    return notices


def small_groups(reports: Sequence[GroupReport]) -> list[Notice]:
    """One for each sensitive column, however many targets its groups are compared on."""
    found: dict[str, Notice] = {}
    for report in reports:
        column = report["column"]
        if small := [name for name, own in report["rates"].items() if own["rows"] < _SMALL_GROUP]:
            message = (
                f"In column {quote(column)}, fewer than {_SMALL_GROUP} rows belong to "
                f"{listing(small)}, so its gaps are mostly noise."
            )
            found.setdefault(column, Notice(code="small_group", column=column, message=message))
    return [*found.values()]


def beyond_reference(
    values: Floats, reference: Sequence[float], signs: Floats | int = 1
) -> list[Notice]:
    """A warning when points lie beyond the reference, where they add no volume."""
    beyond = int(((values - reference) * signs >= 0).any(axis=1).sum())
    if beyond == 0 and len(values) > 0:
        return []
    message = (
        f"{beyond} of {len(values)} points are not better than the reference point "
        f"({format_numbers(reference)}), and add nothing to the hypervolume."
    )
    return [{"code": "beyond_reference", "message": message}]
