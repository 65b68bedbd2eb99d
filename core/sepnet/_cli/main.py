"""The `sepnet` command. Each package holds its own sub-commands, which load when they are run."""

import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

_OWN_FLAGS = frozenset({"--help", "-h", "--version"})
_COMMANDS = {
    "train": ("sepnet_trainer._command:train", "Train a SEPNet on a table or on images."),
    "serve": ("sepnet_server._command:serve", "Serve models over HTTP."),
    "key": ("sepnet_server._key_command:key", "Add, list or remove the keys of a server."),
    "predict": ("sepnet._cli.predict:predict", "Predict the rows of a table, or images."),
    "front": ("sepnet._cli.trade_offs:front", "Compute a model's Pareto front."),
    "select": ("sepnet._cli.trade_offs:select", "Find the best trade-off within bounds."),
    "recalibrate": ("sepnet._cli.recalibrate:recalibrate", "Replace held-out rows or prices."),
    "promote": ("sepnet._cli.rollback:promote", "Put in place a model that `train` kept aside."),
    "rollback": ("sepnet._cli.rollback:rollback", "Bring back a model's previous version."),
    "strip": ("sepnet._cli.strip:strip", "Take the inputs of your rows out of a model."),
    "drift": ("sepnet._cli.evidence:drift", "Compare unlabelled rows with those of training."),
    "audit": ("sepnet._cli.evidence:audit", "Write the evidence on one trade-off as a page."),
    "wording": ("sepnet._cli.wording:wording", "Name and group the reasons of a decision."),
    "freeze": ("sepnet._cli.trade_offs:freeze", "Write one trade-off as a standalone ONNX model."),
    "rank": ("sepnet._cli.rank:rank", "Compare methods on several criteria."),
    "benchmark": ("sepnet_trainer._benchmark.command:benchmark", "Repeat the paper's experiments."),
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    app = App(
        name="sepnet",
        help="Train one network for every trade-off between your objectives, and serve any one.",
        version=_version,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for order, (name, (command, summary)) in enumerate(_COMMANDS.items()):
        app.command(command, name=name, help=summary, sort_key=order)
    if _OWN_FLAGS.issuperset(arguments):
        app(arguments)
        return

    from .failures import run_command  # it imports most of the core, which is slow

    run_command(app, arguments)


def _version() -> str:
    from importlib.metadata import version  # slow to import

    return version("sepnet")
