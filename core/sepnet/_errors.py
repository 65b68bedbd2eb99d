"""Every failure that a user can cause or mend. Each carries its HTTP status and a stable code."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib.util import find_spec

from pydantic import ValidationError


class SepnetError(Exception):
    """A failure whose message says what is wrong, where, and what would be accepted.

    `code` is its stable name, as in the HTTP routes, and `status` is its HTTP status. `details`
    holds any further facts, such as the `row` at fault, the `nearest` bounds that can be met, or
    the path of a `candidate` model that training kept aside.
    """

    status = 422
    code = "invalid_input"

    def __init__(self, message: str, *, code: str | None = None, **details: object) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.details = details


class InputError(SepnetError, ValueError):
    """A file, record, parameter or setting that cannot be used as it is."""


class TooLargeError(InputError):
    """Input past a stated limit."""

    status = 413
    code = "too_large"


class WrongTypeError(InputError, TypeError):
    """An argument of the wrong type."""

    @classmethod
    def of(cls, subject: str, value: object, expected: str) -> "WrongTypeError":
        found = f"of type {type(value).__name__}"
        if isinstance(value, type):
            found = f"the class {value.__name__} itself"
        return cls(f"{subject} is {found}. It must be {expected}.")


class BundleError(SepnetError):
    """A bundle that cannot be read or written."""

    status = 503
    code = "broken_bundle"


class StoreError(SepnetError):
    """An object store that cannot be reached, or refuses. It says nothing about what is stored."""

    status = 503
    code = "store_unavailable"


class DeniedError(StoreError):
    """An object store's refusal of access to one address. It may allow others."""


class UnmetPolicyError(InputError):
    """A model that is not put in the place of another, since it cannot meet a stored policy."""

    code = "policy_not_met"


class TrainingError(SepnetError):
    """A training run or an export that could not finish."""

    code = "training_failed"


class CheckFailedError(SepnetError):
    """What `--check` looks for was found. It has an exit status of its own."""

    code = "check_failed"


class UnprovenError(SepnetError):
    """`--check` found nothing broken, and could not show that all holds."""

    code = "check_unproven"


class MissingExtraError(SepnetError, ImportError):
    code = "missing_extra"


class SepnetWarning(UserWarning):
    """A warning from a call whose result, such as a frame, has no place for `warnings`."""


def require_extra(purpose: str, extra: str, libraries: Iterable[str]) -> None:
    if missing := [name for name in libraries if find_spec(name) is None]:
        raise MissingExtraError(
            f"{purpose} needs the extra `{extra}` (sepnet[{extra}]), which brings "
            f'{", ".join(missing)}. In a checkout, run: pip install ".[{extra}]"'
        )


def invalid_setting(invalid: ValidationError, known: Collection[str] = ()) -> InputError:
    """Pydantic's report, as one line about the first setting at fault.

    `known` holds the names of the settings that there are.
    """
    first = invalid.errors()[0]
    if not first["loc"]:  # pydantic has wrapped the error of a class that reports its own
        return InputError(str(first["ctx"]["error"]))
    given = str(first["loc"][0])
    name = given.removesuffix("_")
    if first["type"] != "extra_forbidden":
        return InputError(f"The setting {name} is {quote(first['input'])}. {first['msg']}.")
    advice = f" {suggestion(given, known)}" if known else ""
    return InputError(f"There is no setting {quote(name)}.{advice}")


def quote(value: object, longest: int = 60) -> str:
    """A user's value as it appears in a message: quoted, escaped and of bounded length."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    text = repr(value)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quoted values separated by commas, cut short when there are many."""
    quoted = [quote(value) for value in values]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def first_sentence(fault: Exception) -> str:
    """Of a library's error, without its full stop."""
    return str(fault).strip().partition("\n")[0].partition(". ")[0].rstrip(".")


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` most likely misspells."""
    by_case = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_case, n=1)
    return by_case[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such name": the nearest one, or all of them."""
    names = list(known)
    close = nearest(name, names)
    return f"Did you mean {quote(close)}?" if close else f"Choose from {listing(names)}."
