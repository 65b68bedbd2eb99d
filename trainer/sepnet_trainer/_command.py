"""`sepnet train`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from pydantic import TypeAdapter, ValidationError

from sepnet._bundle.bundle import check_destination
from sepnet._cli.flags import FileFlags
from sepnet._errors import InputError, invalid_setting
from sepnet._tables import read_table
from sepnet_trainer._config import Config
from sepnet_trainer._config_file import PATHS, read_config_file
from sepnet_trainer._extra import require_training_extra


def train(
    data: Path,
    /,
    *,
    out: Path | None = None,
    validation: Path | None = None,
    test: Path | None = None,
    config: Annotated[Config, Parameter(name="*")] = Config(),
    file: FileFlags = FileFlags(),
) -> None:
    """Train a SEPNet on a table, or on the pictures that one names, and write its bundle.

    Parameters
    ----------
    data
        The table, CelebA's folder, or a .toml file of these settings. Flags override the file.
    out
        The bundle's folder.
    validation
        A table for SEO to validate on. Default: a tenth of the data.
    test
        A table to hold out and compute fronts on. Default: 15% of the data.
    """
    require_training_extra()
    reading = asdict(file)
    flags = {"out": out, "validation": validation, "test": test, **reading}
    settings: dict[str, Any] = {"data": data}
    if data.suffix.lower() == ".toml":
        settings = read_config_file(data, [*PATHS, *reading, *Config.model_fields])
    settings |= {name: value for name, value in flags.items() if value is not None}
    settings |= config.model_dump(exclude_unset=True)

    data_path, out, validation, test = (settings.pop(name, None) for name in PATHS)
    if data_path is None or out is None:
        missing = "--out, the folder to write to" if data_path else 'data = "FILE", the table'
        raise InputError(f"Give {missing}.")
    check_destination(out)
    try:
        chosen = {name: settings.pop(name) for name in reading if name in settings}
        options = TypeAdapter(FileFlags).validate_python(_joined(chosen)).options()
        config = Config(**settings)
    except ValidationError as invalid:
        raise invalid_setting(invalid) from None
    table, *others = (
        read_table(path, options) if path and not path.is_dir() else path
        for path in (data_path, validation, test)
    )

    from sepnet_trainer._train import train as train_on  # torch is slow to import

    train_on(table, config, out=out, validation=others[0], test=others[1])


def _joined(reading: dict[str, Any]) -> dict[str, Any]:
    """A file may list the column names that the flag separates by commas."""
    columns = reading.get("columns")
    return (
        {**reading, "columns": ",".join(map(str, columns))}
        if isinstance(columns, list)
        else reading
    )
