"""The `sepnet` command. Each package holds its own sub-commands, which load when they are run."""

import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from sepnet._errors import SepnetError

_COMMANDS = {
    "train": "sepnet_trainer._command:train",
    "serve": "sepnet_server._command:serve",
    "predict": "sepnet._cli.predict:predict",
    "front": "sepnet._cli.front:front",
}


def main(arguments: Sequence[str] | None = None) -> None:
    app = App(
        name="sepnet",
        help="Train one network for every trade-off between your objectives, and serve any of them.",
        version=lambda: version("sepnet"),
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for name, command in _COMMANDS.items():
        app.command(command, name=name)
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as misuse:
        _fail(f"{misuse} See --help.", status=2)
    except SepnetError as error:
        _fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as fault:
        _fail(f"{fault.filename}: {fault.strerror}." if fault.filename else f"{fault}.")
    except KeyboardInterrupt as interrupt:
        _fail(str(interrupt) or "Interrupted.", status=130)


def _fail(message: str, status: int = 1) -> NoReturn:
    print(f"sepnet: {message}", file=sys.stderr)
    raise SystemExit(status)
