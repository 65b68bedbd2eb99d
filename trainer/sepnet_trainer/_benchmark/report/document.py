"""`report.md`. A section for which there are no runs is left out."""

import io
from collections import Counter
from pathlib import Path

from sepnet._atomic import replace_file
from sepnet._ranking import Ranking, plot_ranking, print_ranking, rank
from sepnet._reports import console
from ..results import saved_results
from ..suite import COMPARED
from . import plots, tables
from .runs import Runs

REPORT = "report.md"
_OPENING = """\
# The paper, repeated

`sepnet benchmark` wrote this page. A figure is the mean ± the standard deviation over n seeds, and
the paper's follows in brackets. A data set's name gives its epochs where they are not the paper's.
The composite images are not the paper's, so on those compare the margins and not the figures."""
_TABLES = {
    "Hypervolume": (tables.hypervolumes, "On the test rows, at 25 rays, up to the point (2, 2)."),
    "Margins": (tables.margins, "Differences in hypervolume, paired by seed."),
    "Ablations": (tables.ablations, "Hypervolume less that of `sepnet`, paired by seed."),
    "Equal recipes": (
        tables.equal_recipes,
        "The hypervolume of `sepnet-defaults` less that of each method, paired by seed. All have "
        "the same batch size, learning rates, weight decay, clipping and averaged weights.",
    ),
    "Parameters": (
        tables.parameters,
        "The paper gives whole thousands, and often rounds down: the 304k of its PHN on COMPAS is "
        "a hypernetwork for 2,811 weights, which it gives as 2k. On a table, `sepnet-defaults` "
        "includes its base models.",
    ),
    "Training time": (
        tables.overheads,
        "Processor time over that of one single-task model on the same kind of device: the median "
        "over the seeds. Unless it is of the steps alone, it includes validation, and for SEPNet "
        "the fitness of SEO's population. The paper has SEPNet within 1.10.",
    ),
    "Sensitivity to alpha and lambda": (tables.sensitivity, "Hypervolume."),
    "Preference conflict": (
        tables.conflict,
        "One network trains on the rays a = (0.2, 0.8) and b = (0.8, 0.2). Ray a always gets as "
        "many steps. A cell is the ray's weighted validation score after the last step, so under "
        "conflict, a's rises from left to right.",
    ),
}
_PLOTS = {
    "Fronts by method": (plots.fronts_by_method, "On the test rows, averaged over the seeds."),
    "Fronts across phi": (
        plots.fronts_across_phi,
        "One SEPNet on the test rows, at the phi that SEO found and at the ends of its range.",
    ),
    "Fronts over training": (plots.fronts_over_training, "One SEPNet on the validation rows."),
    "Trends in alpha and lambda": (plots.phi_trends, "A line for each seed."),
    "Correlation between preferences": (
        plots.correlation,
        "How alike the test predictions of 100 networks are, each trained for one ray.",
    ),
}


def write_report(folder: Path) -> Path:
    def image(title: str, content: bytes) -> str:
        name = title.lower().replace(" ", "-") + ".png"
        _write(folder / name, content)
        return f"![{title}]({name})"

    runs = Runs(saved_results(folder))
    parts = [_OPENING]
    for title, (tabulate, caption) in _TABLES.items():
        if (table := tabulate(runs)).rows:
            parts += [f"## {title}", caption, str(table)]
    for title, (plot, caption) in _PLOTS.items():
        if content := plot(runs):
            parts += [f"## {title}", caption, image(title, content)]
    if ranking := _rank_methods(runs):
        diagrams = image("Ordering", plot_ranking(ranking, "png"))
        caption = "`sepnet rank`, on each data set and seed that has every method."
        parts += ["## Ordering", caption, diagrams, f"```\n{_as_text(ranking)}\n```"]
    _write(folder / REPORT, "\n\n".join(parts).encode() + b"\n")
    return folder / REPORT


def _write(path: Path, content: bytes) -> None:
    with replace_file(path) as stream:
        stream.write(content)


def _rank_methods(runs: Runs) -> Ranking | None:
    """By hypervolume, time and size, on each data set and seed that all the methods have run."""
    methods = [method for method in COMPARED if runs.having(method)]
    rows = []
    for regime in runs.regimes:
        results = [each for method in methods for each in runs.of(regime, method)]
        alike = Counter((each.trial.seed, each.timed_on) for each in results)
        complete = (r for r in results if alike[r.trial.seed, r.timed_on] == len(methods))
        rows += [each.summary() | {"dataset": str(regime)} for each in complete]
    if len(methods) < 2 or len(rows) < 2 * len(methods):
        return None
    return rank({name: [row[name] for row in rows] for name in rows[0]})


def _as_text(ranking: Ranking) -> str:
    printer = console()
    printer.file = text = io.StringIO()
    print_ranking(printer, ranking)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
