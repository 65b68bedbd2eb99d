"""Two attributes of CelebA, which may not be redistributed and is never downloaded."""

from pathlib import Path

import numpy as np

from sepnet._inputs.picture_files import PictureFiles, paths_in
from sepnet_trainer._benchmark.protocol import Part, Splits
from sepnet_trainer._pictures.celeba import COLUMN, is_celeba, read_celeba

_SHAPE = (64, 64, 3)


def faces(attributes: tuple[str, str], data_dir: Path) -> Splits:
    parts = []
    for table in read_celeba(data_dir if is_celeba(data_dir) else data_dir / "celeba"):
        labels = np.stack([table.column(name).cast(int).to_numpy() for name in attributes], axis=1)
        parts.append(Part(PictureFiles(paths_in(table, COLUMN), _SHAPE), labels))
    return Splits(*parts)
