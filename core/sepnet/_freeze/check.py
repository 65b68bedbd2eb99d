"""Running a frozen file before anyone gets it, against the model that it was made from."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import cycle, islice

import numpy as np

from sepnet._arrays import Array, Tensors
from sepnet._errors import SepnetError, quote
from sepnet._inputs.columns import BooleanColumn, CategoricalColumn, Column, DateColumn
from sepnet._inputs.table_encoder import TableEncoder
from sepnet._pareto.phi import PhiValue
from sepnet._runtime.engine import Engine
from sepnet._runtime.session import Session
from sepnet._task.targets import ClassTarget

_TOLERANCE = 1e-3  # far above the rounding that folding the weights brings
_DATES = 26


def check_frozen(frozen: bytes, engine: Engine, ray: Sequence[float], phi: PhiValue) -> None:
    feeds, features = _probes(engine)
    expected = engine.network.run(features, np.array(ray), phi)
    try:
        session = Session(frozen)
        outputs = dict(zip(session.outputs, session.run(feeds), strict=True))
    except SepnetError as fault:
        raise cannot_freeze(str(fault)) from None
    for target, raw in zip(engine.task.targets, expected, strict=True):
        is_class = isinstance(target, ClassTarget)
        got = outputs[f"{target.name}.{'probabilities' if is_class else 'value'}"]
        wanted = target.decode(raw)
        slack = _TOLERANCE * (1 if isinstance(target, ClassTarget) else target.scale)
        if not np.allclose(got, wanted, rtol=_TOLERANCE, atol=slack, equal_nan=True):
            raise cannot_freeze(f"Its predictions of {quote(target.name)} differ from the model's.")


def cannot_freeze(reason: str) -> SepnetError:
    return SepnetError(f"This model cannot be frozen. {reason}", code="cannot_freeze")


def _probes(engine: Engine) -> tuple[Tensors, Tensors]:
    """Rows as the frozen file takes them, and as the network does."""
    encoder = engine.manifest.encoder
    if not isinstance(encoder, TableEncoder):
        sample = engine.sample()
        return sample, sample
    cells = {column.name: _spellings(column) for column in encoder.columns}
    rows = max(map(len, cells.values()))
    feeds: dict[str, Array] = {
        name: np.array([*islice(cycle(own), rows)], object if isinstance(own[0], str) else float)
        for name, own in cells.items()
    }
    records = [dict(zip(feeds, row, strict=True)) for row in zip(*feeds.values(), strict=True)]
    return feeds, encoder.encode(records).tensors


def _spellings(column: Column) -> Sequence[str] | Sequence[float]:
    """Every category and word for no value that training saw, and a spread of other values."""
    missing = ["", *column.reader.missing]
    if isinstance(column, CategoricalColumn):
        return [*column.categories, *(column.format.spellings if column.format else ()), *missing]
    if isinstance(column, BooleanColumn):
        return ["true", "false", "Yes", "0", *missing]
    if isinstance(column, DateColumn):
        start = datetime.fromisoformat(str(column.example()))
        return [*(str(start + timedelta(days=15, hours=1) * n) for n in range(_DATES)), *missing]
    spread = [column.centre + column.scale * steps for steps in (0, -1, 1)]
    return [*spread, np.nan, *column.reader.sentinels]
