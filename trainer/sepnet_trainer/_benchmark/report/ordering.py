"""`sepnet rank` on the methods' hypervolume, time and size."""

import io

from sepnet._ranking.document import Ranking
from sepnet._reports.ranking import print_ranking
from sepnet._reports.terminal import console
from sepnet.ranking import rank
from sepnet_trainer._benchmark.plan import COMPARED
from sepnet_trainer._benchmark.report.runs import Runs


def rank_methods(runs: Runs) -> Ranking | None:
    """A problem is a data set and a seed on which all the methods have run."""
    methods = [method for method in COMPARED if runs.having(method)]
    rows = []
    for budget in runs.budgets:
        results = [each for method in methods for each in runs.of(budget, method)]
        seeds = [each.trial.seed for each in results]
        complete = (each for each in results if seeds.count(each.trial.seed) == len(methods))
        rows += [each.summary() | {"dataset": str(budget)} for each in complete]
    if len(methods) < 2 or len(rows) < 2 * len(methods):
        return None
    return rank({name: [row[name] for row in rows] for name in rows[0]})


def as_text(ranking: Ranking) -> str:
    printer = console()
    printer.file = text = io.StringIO()
    print_ranking(printer, ranking)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
