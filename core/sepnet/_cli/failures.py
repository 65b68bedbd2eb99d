"""Running a command so that each failure is a line or two, and an exit status."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError
from pydantic import ValidationError

from .._errors import CheckFailedError, SepnetError, UnprovenError, invalid_setting
from .._reports import escape_streams, plain


def run_command(app: App, arguments: Sequence[str]) -> None:
    escape_streams(json="--json" in arguments)
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as misuse:
        cause = misuse.__cause__
        message = invalid_setting(cause) if isinstance(cause, ValidationError) else misuse
        _fail(f"{message} See --help.", status=2)
    except CheckFailedError as finding:
        _fail(str(finding), status=3)
    except UnprovenError as finding:
        _fail(str(finding), status=4)
    except SepnetError as error:
        _fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as fault:
        _fail(f"{fault.filename}: {fault.strerror}." if fault.filename else f"{fault}.")
    except KeyboardInterrupt as interrupt:
        _fail(str(interrupt) or "Interrupted.", status=130)


def _fail(message: str, status: int = 1) -> NoReturn:
    print(plain(f"sepnet: {message}"), file=sys.stderr)
    raise SystemExit(status)
