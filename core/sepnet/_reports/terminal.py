"""Tables and notes for a terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from .._documents import (
    Audit,
    Drift,
    Front,
    Hypervolume,
    Notice,
    Point,
    PolicyCheck,
    Scored,
    Selection,
)
from .._pareto import format_numbers
from .._task import Bounds, Metric, Task, familiar_axes, paced_limits, percent
from .escapes import plain

COLUMN_GAP = 3  # characters between a table's columns
_UNBOUNDED_WIDTH = 10_000
_MAX_AXES_AND_TARGETS = 5
_MAX_SHARES = 2
_STATES = {"holds": "holds", "unproven": "is unproven", "broken": "is broken"}


class _PlainConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        """Rich passes every string through here, to measure it as well as to print it."""
        return super().render_str(plain(text, self.encoding), **options)


def console(*, stderr: bool = False, quiet: bool = False) -> Console:
    """A console that prints users' text as text, whatever brackets and controls it holds.

    In a notebook its lines are one stream of text, and not a display each.
    """
    return _PlainConsole(
        stderr=stderr,
        quiet=quiet,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
    )


def print_warnings(warnings: Iterable[Notice]) -> None:
    for warning in warnings:
        rows = len(warning.get("rows", ()))
        count = f" ({rows:,} row{'s' * (rows > 1)})" if rows else ""
        console(stderr=True).print(warning["message"] + count)


def print_table(
    out: Console,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    justify: Literal["left", "right"] = "left",
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(name, justify=justify)
    for row in rows:
        table.add_row(*row)
    # At its full width: a terminal may wrap a long line, but no digit is cut off.
    table.width = Measurement.get(out, out.options.update_width(_UNBOUNDED_WIDTH), table).maximum
    for segments in out.render_lines(table, out.options.update_width(table.width), pad=False):
        line = Text.assemble(*((each.text, each.style or "") for each in segments))
        line.rstrip()  # or a narrow terminal would wrap the padding into empty lines
        out.print(line)


def print_front(out: Console, front: Front, metrics: Mapping[str, Metric]) -> None:
    """Beside its axes stand the headline ones among the task's `metrics`."""
    points = front["points"]
    defined = {name for point in points for name in point["metrics"]}
    headlines = [name for name in metrics if name in defined and metrics[name].kind.headline]
    of_groups = [name for name in headlines if metrics[name].grouping]
    of_targets = [name for name in headlines if name not in of_groups]
    room = max(0, _MAX_AXES_AND_TARGETS - len(front["axes"]))
    axes = [name for name in front["axes"] if name in defined]
    shown = list(dict.fromkeys(axes + of_targets[:room] + of_groups))
    rows = (
        [
            ",".join(f"{weight:.2f}" for weight in point["ray"]),
            *(_metric(point, name) for name in shown),
            *([most_chosen(point)] if "shares" in point else []),
            "dominated" if point["dominated"] else "",
        ]
        for point in points
    )
    chosen = ["chosen most"] if "shares" in points[0] else []
    print_table(out, ["ray", *shown, *chosen, ""], rows, justify="right")
    if options := front.get("options"):
        alone = ([name, *(_figure(own[n]) for n in shown)] for name, own in options.items())
        out.print()
        print_table(out, ["one option for all", *shown], alone, justify="right")
    _print_selected(out, front)
    out.print(summarise(front))
    if not (dial := front["dial"]):
        return
    correlations = ("none" if each is None else f"{each:.2f}" for each in dial["rank_correlation"])
    out.print(
        f"Spread {dial['spread']:.2f}, {dial['dominated_share']:.0%} of points dominated, "
        f"rank correlation of weight and score {', '.join(correlations)}"
    )


def print_point(out: Console, point: Point) -> None:
    out.print(f"Ray {format_numbers(point['ray'])}{', dominated' if point['dominated'] else ''}\n")
    _print_scores(out, point, point["metrics"])
    _print_groups(out, point)


def print_selection(out: Console, selection: Selection, task: Task, *, verbose: bool) -> None:
    """Print the ray and what it promises, then its scores on what was traded or asked about."""
    bounds = Bounds(**selection["bounds"])
    out.print(_promise(selection, bounds))
    if bounds.latency_ms is not None:
        out.print(f"A server answers within {bounds.latency_ms:g} ms, or refuses the request.")
    if paced := paced_limits(bounds, task):
        out.print(f"A server holds {' and '.join(map(str, paced))} on live traffic.")
    if bounds.explore:
        out.print(f"{percent(bounds.explore)} of the rows get an option at random.")
    names = [*familiar_axes(task), *bounds.max, *bounds.min]
    names += filter(None, [bounds.minimize, bounds.maximize])
    out.print(f"\nOn {selection['rows']:,} held-out rows:")
    _print_scores(
        out, selection, dict.fromkeys([*names, *(selection["metrics"] if verbose else ())])
    )
    if verbose:
        _print_groups(out, selection)
    _print_selected(out, selection)
    _print_gains(out, selection)
    _print_steps(out, selection)


def _promise(selection: Selection, bounds: Bounds) -> str:
    ray = f"Ray {format_numbers(selection['ray'])}"
    limits = " and ".join(map(str, bounds.limits))
    if bounds.is_certified:
        promise = f"{ray} keeps {limits}, with {100 * (bounds.confidence or 0):g}% confidence."
    elif limits:
        promise = f"{ray} has {limits} on the held-out rows. New rows may break that."
    elif goal := bounds.minimize or bounds.maximize:
        promise = f"{ray} has the {'lowest' if bounds.minimize else 'highest'} {goal}."
    else:
        promise = f"{ray} is the knee of the front, where the objectives are in balance."
    if selection["dominated"]:
        promise += "\nIt is dominated: on the held-out rows, another ray scores better."
    return promise


def _print_scores(out: Console, point: Point, names: Iterable[str]) -> None:
    print_table(out, ["metric", "value"], ([name, _metric(point, name)] for name in names))
    if shares := point.get("shares"):
        out.print()
        print_table(out, ["option", "share"], ([n, f"{s:.1%}"] for n, s in shares.items()))


def _print_groups(out: Console, point: Point) -> None:
    for report in point["groups"]:
        figures = {**report["rates"], "lowest / highest": report["ratios"]}
        names = list(dict.fromkeys(name for own in figures.values() for name in own))
        rows = (
            [group, *(_figure(own[n], whole=n == "rows") if n in own else "" for n in names)]
            for group, own in figures.items()
            if own
        )
        about = f"{report['target']} = {report['label']}" if "label" in report else report["target"]
        out.print()
        print_table(out, [f"{about}, by {report['column']}", *names], rows, justify="right")


def print_checks(out: Console, policies: Mapping[str, PolicyCheck]) -> None:
    for name, check in policies.items():
        if check["ray"] is None:
            out.print(f"\nNo ray meets the policy {name} on the held-out rows.")
            continue
        state = _STATES[check["status"]]
        out.print(f"\nThe policy {name}, at ray {format_numbers(check['ray'])}, {state}.")
        for verdict in check["verdicts"]:
            out.print(f"  {verdict['message']}")


def print_audit(out: Console, audit: Audit) -> None:
    comparison = audit["comparison"]
    paragraphs = [
        [audit["traded"], audit["choice"]],
        [
            f"On {audit['data']['name']}, at ray {format_numbers(audit['chosen']['ray'])}:",
            *audit["gives"],
        ],
        [
            f"{verdict['status'].capitalize()}. {verdict['message']} {price['message']}"
            for verdict, price in zip(audit["verdicts"], audit["prices"], strict=True)
        ],
        [comparison["message"], *(each["message"] for each in comparison["changes"])],
        *([each["who_pays"], *each["treatment"]] for each in audit["impacts"]),
    ]
    out.print("\n\n".join("\n".join(lines) for lines in paragraphs if lines))


def print_drift(out: Console, drift: Drift) -> None:
    moved = [each for each in drift["columns"] if each["drifted"]]
    if moved:
        rows = ([each["name"], each["role"], each["message"]] for each in moved)
        print_table(out, ["drifted", "", "how"], rows)
        out.print()
    out.print(
        f"{len(moved) or 'None'} of {len(drift['columns'])} inputs and outputs drifted, on "
        f"{drift['rows']:,} row{'s' * (drift['rows'] != 1)} against the {drift['reference']} rows."
    )
    span = (
        f" The rows are from {drift['since'][:16]} to {drift['until'][:16]} UTC."
        if "until" in drift
        else ""
    )
    out.print(f"The outputs are those of {drift['setting']}.{span}")


def _print_selected(out: Console, scored: Scored) -> None:
    if scored["positive"]:
        out.print(name_selected(scored))


def _print_gains(out: Console, selection: Selection) -> None:
    cells: dict[str, dict[str, str]] = {}
    for gain in selection.get("gains", []):
        ends = " to ".join(f"{each:+.4g}" for each in gain.get("interval", []))
        over = "the logged rule" if gain["over"] is None else f"{gain['over']} for all"
        shown = f"{gain['value']:+.4g}" + (f" ({ends})" if ends else "")
        cells.setdefault(over, {})[gain["outcome"]] = "at worst " * ("is_worst" in gain) + shown
    if cells:
        out.print()
        rows = ([over, *own.values()] for over, own in cells.items())
        print_table(out, ["against", *next(iter(cells.values()))], rows)


def _print_steps(out: Console, selection: Selection) -> None:
    """The two ends between which a server moves a live policy."""
    steps = selection.get("steps", [])
    if len(steps) == 1:
        out.print(f"\nA server has only the ray {format_numbers(steps[0]['ray'])} to give.")
    elif steps:
        out.print(f"\nA server moves among {len(steps)} rays:")
        names = [name for name in steps[0]["metrics"] if name in steps[-1]["metrics"]]
        rows = (
            [end, format_numbers(step["ray"]), *(_figure(step["metrics"][name]) for name in names)]
            for end, step in (("from", steps[0]), ("to", steps[-1]))
        )
        print_table(out, ["", "ray", *names], rows)


def name_selected(scored: Scored) -> str:
    classes = (f"{target} = {label}" for target, label in scored["positive"].items())
    return f"Selected means {', '.join(classes)}"


def summarise(front: Hypervolume) -> str:
    if front["hypervolume"] is None:
        return f"No hypervolume, since an axis needs labels, on {front['rows']:,} rows"
    about = "about " if front["estimated"] else ""
    stored = ", as stored at export" if front["source"] == "stored" else ""
    return (
        f"Hypervolume {about}{front['hypervolume']:.4g} up to the reference "
        f"({format_numbers(front['reference'])}), on {front['rows']:,} rows{stored}"
    )


def most_chosen(point: Point) -> str:
    most = Counter(point["shares"]).most_common(_MAX_SHARES)
    return ", ".join(f"{name} {share:.0%}" for name, share in most if share)


def _metric(point: Point, name: str) -> str:
    if name not in point["metrics"]:
        return "undefined"
    ends = point.get("intervals", {}).get(name)
    interval = f" ({' to '.join(map(_figure, ends))})" if ends else ""
    return _figure(point["metrics"][name]) + interval


def _figure(value: float, *, whole: bool = False) -> str:
    if whole:
        return f"{value:,.0f}"
    return f"{value:.4f}" if value == 0 or 1e-4 <= abs(value) < 1e5 else f"{value:.3e}"
