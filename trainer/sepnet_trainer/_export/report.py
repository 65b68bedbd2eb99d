"""What a finished run tells its user: what the model trades, where it is, and what to run next."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from sepnet import Front, Model, Selection, SepnetError
from sepnet._bundle import Where, storage_of
from sepnet._errors import listing
from sepnet._pareto import are_level, format_numbers
from sepnet._reports import print_front, print_overview
from sepnet._runtime import Predictor
from sepnet._task import DEFAULT_CONFIDENCE, Target, Task, has_one_label
from .._run import Run
from .suggestion import provable_bound

_MAX_CONSTANT_SHARE = 0.2  # of the rays
_ABOUT_WHOLE_FRONT = ("beyond_reference", "stored_rays")  # warnings on figures that `verbose` shows


def report(run: Run, out: Where) -> Model:
    """Load the bundle that a run wrote, and print what its user can now choose."""
    predictor = Predictor(out, "cpu")
    model = Model(predictor)
    reporter, task = run.reporter, predictor.task
    if reporter.console.quiet:
        return model
    reporter.begin("Trying out the bundle")
    front = model.front()
    policies = [*_kept_policies(model)]
    # A second policy would leave a model without a default, and its callers would be refused.
    # And where inputs are kept, a search runs the whole network at each of a hundred rays.
    bound = None if policies or run.schedule.keep_inputs else provable_bound(model, front, task)
    reporter.stop()

    reporter.say()
    if reporter.verbose:
        print_front(reporter.console, front, task.metrics)
        reporter.say()
    print_overview(reporter.console, front, task)
    warnings = [
        each["message"]
        for each in front["warnings"]
        if reporter.verbose or each["code"] not in _ABOUT_WHOLE_FRONT
    ]
    for note in (*diagnose(front, task.targets), *warnings):
        reporter.say(f"Note: {note}")
    for line in policies:
        reporter.say(line)
    reporter.say(f"Wrote {storage_of(out)}, version {model.version}.")
    if not run.schedule.no_holdout:
        reporter.say(_what_is_kept(task, keeps_inputs=run.schedule.keep_inputs))

    place = str(storage_of(out))
    folder = shlex.quote(f"./{place}" if place.startswith("-") else place)
    if bound:
        holds = f"holds with {DEFAULT_CONFIDENCE:.0%} confidence"
        reporter.say(f"\nNext, save a bound that {holds}, and serve it:\n")
        reporter.say(f"  sepnet select {folder} {shlex.join(bound)} --save my-policy")
    elif policies:
        reporter.say("\nNext, serve it:\n")
    else:
        reporter.say("\nNext, find a balanced setting, and serve the model:\n")
        reporter.say(f"  sepnet select {folder}")
    reporter.say(f"  sepnet serve {folder}")
    return model


def _what_is_kept(task: Task, *, keeps_inputs: bool) -> str:
    labels = f"{listing(task.label_columns)} and " if task.label_columns else ""
    rest = "and their inputs too" if keeps_inputs else "but no other column"
    return f"It keeps the held-out rows' {labels}scores, {rest}."


def _kept_policies(model: Model) -> Iterator[str]:
    for policy in model.describe()["policies"]:
        try:
            outcome = _describe(model.select(policy=policy))
        except SepnetError as fault:
            outcome = f"cannot be served. {fault}"
        yield f"The policy {policy}, kept from the last bundle, {outcome}"


def _describe(selection: Selection) -> str:
    """The warnings about the rows are left out, since the front has just given them."""
    constant = [w["message"] for w in selection["warnings"] if w["code"] == "constant_predictor"]
    return " ".join([f"is now ray {format_numbers(selection['ray'])}.", *constant])


def diagnose(front: Front, targets: Sequence[Target]) -> list[str]:
    """Warnings that the front has collapsed to one label, or that no objectives conflict."""
    points = front["points"]
    notes = []
    constant = sum(any(has_one_label(t.name, each["metrics"]) for t in targets) for each in points)
    if constant > _MAX_CONSTANT_SHARE * len(points):
        remedy = targets[0].remedy_for_rare_class
        notes.append(
            f"The front has collapsed: {constant} of {len(points)} rays give every row the same "
            f"label. If one class is rare, {remedy} will tell rows apart."
        )
    signs = np.where(np.isin(front["axes"], front["maximized"]), -1, 1)
    values = signs * np.array([point["values"] for point in points])
    level = are_level(values, front["reference"])
    if level.all():
        notes.append(
            "The objectives do not conflict: every ray scores about the same, so the front is "
            "one point and any ray will do."
        )
    elif level.any():
        ray = points[np.flatnonzero(level)[level.sum() // 2]]["ray"]
        notes.append(
            f"The objectives hardly conflict: ray {format_numbers(ray)} is near the best on all "
            "of them at once."
        )
    return notes
