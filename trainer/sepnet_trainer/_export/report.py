"""What a user reads before training starts, and when it has finished."""

import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from sepnet import Front, Model, SepnetError, load
from sepnet._documents import Selection
from sepnet._pareto.front import format_numbers
from sepnet._reports.terminal import print_front, print_table
from sepnet._task.task import Task
from sepnet._task.trivial import constant_targets
from sepnet_trainer._running.run import Run

_SAME_SHARE = 0.01  # of the reference point
_MOST_CONSTANT_SHARE = 0.2  # of the rays


def introduce(
    run: Run, task: Task, verdicts: Mapping[str, str], rows: Sequence[int], notes: Sequence[str]
) -> None:
    """`rows` counts those for training, for validating and held out."""
    print_table(run.console, ["column", "read as"], verdicts.items())
    run.say(
        f"\n{rows[0]:,} rows to train on, {rows[1]:,} to validate on, {rows[2]:,} held out. "
        f"Objectives: {', '.join(task.names)}."
    )
    for note in notes:
        run.say(f"Warning: {note}")
    run.say()


def report(run: Run) -> Model:
    """Load the bundle that a run wrote, and print its front and the command that serves it."""
    model = load(run.out, device="cpu")
    if run.console.quiet:
        return model
    front = model.front()
    run.say()
    print_front(run.console, front)
    for line in (*diagnose(front), *(warning["message"] for warning in front["warnings"])):
        run.say(f"Note: {line}")
    for policy in model.describe()["policies"]:
        try:
            outcome = _describe(model.select(policy=policy))
        except SepnetError as fault:
            outcome = f"cannot be served. {fault}"
        run.say(f"The policy {policy}, kept from the last bundle, {outcome}")
    run.say(f"\nWrote {run.out}, version {model.version}.")
    if not run.schedule.no_holdout:
        run.say(
            f"It holds {front['rows']:,} held-out rows of your data, for computing fronts. No "
            "route returns them; --no-holdout leaves them out."
        )
    run.say(f"Serve it with:\n\n    sepnet serve {shlex.quote(str(run.out))}\n")
    return model


def _describe(selection: Selection) -> str:
    """The warnings about the rows are left out, since the front has just given them."""
    constant = [w["message"] for w in selection["warnings"] if w["code"] == "constant_predictor"]
    return " ".join([f"is now ray {format_numbers(selection['ray'])}.", *constant])


def diagnose(front: Front) -> list[str]:
    """Say so when the ray is not worth turning."""
    points = front["points"]
    notes = []
    constant = sum(bool(constant_targets(point["metrics"])) for point in points)
    if constant > _MOST_CONSTANT_SHARE * len(points):
        notes.append(
            f"The front has collapsed: {constant} of {len(points)} rays give every row the same "
            "label. If one class is rare, a --threshold near its share will tell rows apart."
        )
    values = np.array([point["values"] for point in points])
    regret = (values - values.min(axis=0)) / np.abs(front["reference"]).clip(min=1e-30)
    if regret.max() < _SAME_SHARE:
        notes.append(
            "The objectives do not conflict: every ray scores about the same, so the front is "
            "one point and any ray will do."
        )
    elif regret.max(axis=1).min() < _SAME_SHARE:
        ray = points[regret.max(axis=1).argmin()]["ray"]
        notes.append(
            f"The objectives hardly conflict: ray {format_numbers(ray)} is near the best on all "
            "of them at once."
        )
    return notes
