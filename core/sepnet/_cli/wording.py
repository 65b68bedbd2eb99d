"""`sepnet wording`: your own names for the reasons of a decision."""

from .._bundle import editing_bundle, rewrite_manifest, storage_of
from .._errors import InputError, quote
from .._evidence import parse_wording
from .._reports import console, print_table
from .._runtime import Predictor
from .flags import Folder


def wording(model: Folder, /, *reasons: str, clear: bool = False) -> None:
    """Name the reasons that a model gives, and group its columns. With no names, list them.

    Args:
        reasons: Each is NAME=COLUMN,COLUMN, such as 'Recent payments=PAY_*'. A group counts as one
            reason. They replace all the earlier names, and retraining keeps them.
        clear: Go back to the columns' own names.
    """
    if reasons and clear:
        raise InputError("--clear takes no names.")
    if reasons or clear:
        with editing_bundle(model) as bundle:
            columns = [*Predictor(model, "cpu", bundle=bundle).background]
            parsed = parse_wording(_by_name(reasons, columns), columns)
            version = rewrite_manifest(model, bundle, wording=parsed)
        console(stderr=True).print(f"{storage_of(model)} is now version {version}.")
    predictor = Predictor(model, "cpu")
    if not predictor.background:
        raise InputError("This model has no columns, and so gives no reasons.", code="no_reasons")
    named = predictor.manifest.wording
    others = [c for c in predictor.background if all(c not in own for own in named.values())]
    rows = [[name, ", ".join(own)] for name, own in named.items()] + [[c, c] for c in others]
    print_table(console(), ["reason", "columns"], rows)


def _by_name(reasons: tuple[str, ...], columns: list[str]) -> dict[str, list[str]]:
    """A name that is repeated gets more columns, so one with a comma in it can be given alone."""
    found: dict[str, list[str]] = {}
    for each in reasons:
        name, equals, listed = (part.strip() for part in each.partition("="))
        if not equals:
            raise InputError(f"{quote(each)} is not NAME=COLUMN,COLUMN.", code="invalid_wording")
        patterns = [listed] if listed in columns else [part.strip() for part in listed.split(",")]
        found.setdefault(name, []).extend(patterns)
    return found
