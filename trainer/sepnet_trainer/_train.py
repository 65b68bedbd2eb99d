"""`train`, which tells a table of features from one that names pictures."""

import os
from pathlib import Path

from sepnet import Model
from sepnet._bundle.bundle import check_destination
from sepnet._errors import WrongTypeError
from sepnet._tables import as_table
from sepnet_trainer._config import Config
from sepnet_trainer._dataset.splits import HOLDOUT, VALIDATION
from sepnet_trainer._pictures.celeba import is_celeba, read_celeba
from sepnet_trainer._pictures.survey import picture_column
from sepnet_trainer._pictures.train import train_pictures
from sepnet_trainer._tabular.train import train_table


def train(
    data: object,
    config: Config,
    *,
    out: str | os.PathLike[str],
    validation: object = None,
    test: object = None,
    quiet: bool = False,
) -> Model:
    """Train a SEPNet on a table, write its bundle to the folder `out`, and load it.

    Each of `data`, `validation` and `test` is a pandas or polars data frame, a mapping of column
    names to values, or the path of a file. `test` becomes the bundle's held-out rows. Whichever of
    the last two is left out is split off from `data`. If a column holds the paths of pictures,
    the model reads those. `data` may also be CelebA's folder, which brings its own split.
    """
    if not isinstance(config, Config):
        raise WrongTypeError.of("`config`", config, "a Config")
    if not isinstance(out, str | os.PathLike):
        raise WrongTypeError.of("`out`", out, "the path of a folder")
    check_destination(Path(out))
    if isinstance(data, str | os.PathLike) and is_celeba(Path(data)):
        data, own_validation, own_test = read_celeba(Path(data))
        validation = own_validation if validation is None else validation
        test = own_test if test is None else test
    table, parts = as_table(data), {VALIDATION: validation, HOLDOUT: test}
    given = {part: as_table(each) for part, each in parts.items() if each is not None}
    if column := picture_column(table, config):
        return train_pictures(table, column, config, given, Path(out), quiet=quiet)
    return train_table(table, config, given, Path(out), quiet=quiet)
