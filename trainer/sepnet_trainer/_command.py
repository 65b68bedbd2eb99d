"""`sepnet train`, whose flags may also be the keys of a TOML file."""

import tomllib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token
from pydantic import TypeAdapter, ValidationError

from sepnet._bundle import storage_of
from sepnet._cli import FileFlags
from sepnet._errors import InputError, invalid_setting, quote, suggestion
from sepnet._reports import ProgressBar
from sepnet._tables import read_table
from ._config import Config, outcome_name
from ._extra import require_training

FORMAT_VERSION = 1
_PATHS = ("data", "out", "validation", "test")


def _with_flags(_: object, tokens: Sequence[Token]) -> list[str]:
    """`--maximize` and `--minimize` share one list, since their order is the ray's."""
    return [f"{token.keyword} {token.value}" for token in tokens]


def train(
    data: Path,
    /,
    *,
    out: Path | None = None,
    validation: Path | None = None,
    test: Path | None = None,
    config: Annotated[Config, Parameter(name="*")] = Config(),
    outcome: Annotated[
        list[str] | None,
        Parameter(name=["--maximize", "--minimize"], converter=_with_flags, negative=()),
    ] = None,
    verbose: bool = False,
    quiet: bool = False,
    file: FileFlags = FileFlags(),
) -> None:
    """Train a SEPNet on a table, or on the images that one names, and write its bundle.

    Args:
        data: The table, CelebA's folder, or a .toml file of these settings. Flags override the
            file.
        out: The bundle's folder, or its s3:// or gs:// address.
        validation: A table for SEO to validate on. Default: a tenth of the data.
        test: A table to hold out and compute fronts on. Default: 15% of the data.
        outcome: What an option brings: with --chosen a column, as 'quality=ok'; one for each, as
            'quality={option}_score'; or prices, as 'cost=small:0.2,large:5', or each times
            a column, as in small:0.2*tokens. Repeatable, in the ray's order.
        verbose: Also print how every column is read, each epoch's figures, and the whole front.
        quiet: Print only errors: no progress, warnings or result.
    """
    require_training()
    reading = asdict(file)
    printing = {"verbose": verbose or None, "quiet": quiet or None}
    flags = {"out": out, "validation": validation, "test": test, **reading, **printing}
    settings: dict[str, Any] = {"data": data}
    if data.suffix.lower() == ".toml":
        settings = _read_config_file(data, [*_PATHS, *reading, *printing, *Config.model_fields])
    settings |= {name: value for name, value in flags.items() if value is not None}
    settings |= config.model_dump(exclude_unset=True)
    settings |= _outcome_settings(outcome) if outcome else {}

    data_path, out, validation, test = (settings.pop(name, None) for name in _PATHS)
    verbose, quiet = (settings.pop(name, False) for name in printing)
    if not (isinstance(verbose, bool) and isinstance(quiet, bool)):
        raise InputError(f"In {data}, verbose and quiet take true or false, without quotes.")
    if data_path is None or out is None:
        missing = "--out, the folder to write to" if data_path else 'data = "FILE", the table'
        raise InputError(f"Give {missing}.")
    storage_of(out).check_destination()
    try:
        chosen = {name: settings.pop(name) for name in reading if name in settings}
        if isinstance(chosen.get("columns"), list):  # a file may list what the flag joins by commas
            chosen["columns"] = ",".join(map(str, chosen["columns"]))
        options = TypeAdapter(FileFlags).validate_python(chosen).options()
        config = Config(**settings)
    except ValidationError as invalid:
        raise invalid_setting(invalid) from None
    with ProgressBar("Reading the data", hidden=quiet) as progress:
        table, *others = (
            read_table(path, options) if path and not path.is_dir() else path
            for path in (data_path, validation, test)
        )
        progress.begin("Loading PyTorch")
        from ._pipeline import train as train_on  # torch is slow to import

    train_on(
        table, config, out=out, validation=others[0], test=others[1], quiet=quiet, verbose=verbose
    )


def _outcome_settings(flagged: Sequence[str]) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {"maximize": [], "minimize": [], "outcome_order": []}
    for flag, entry in (each.split(" ", 1) for each in flagged):
        settings[flag.removeprefix("--")].append(entry)
        settings["outcome_order"].append(outcome_name(entry))
    return settings


def _read_config_file(path: Path, known: list[str]) -> dict[str, Any]:
    """The file's settings under the names in `known`. Paths are relative to the file."""
    content = path.read_bytes()
    try:
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        document = tomllib.loads(content.decode(encoding))
    except (UnicodeError, tomllib.TOMLDecodeError) as fault:
        raise InputError(f"{path} is not valid TOML in UTF-8: {fault}.") from None
    version = document.pop("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {quote(version)}; this sepnet reads {FORMAT_VERSION}."
        )
    names = {name.removesuffix("_"): name for name in known}  # `lambda` is `lambda_` in Python
    settings = {}
    for key, value in document.items():
        name = names.get(key.replace("-", "_"))
        if name is None:
            raise InputError(f"{path} has the unknown key {quote(key)}. {suggestion(key, names)}")
        is_path = name in (*_PATHS, "base")
        if is_path and not isinstance(value, str):
            raise InputError(f"In {path}, {key} is {quote(value)}; it takes a path in quotes.")
        if is_path:
            beside = path.parent / Path(value).expanduser()
            is_on_hub = name == "base" and not (beside.exists() or beside.suffix == ".onnx")
            value = Path(value) if "://" in value or is_on_hub else beside
        settings[name] = value
    return settings
