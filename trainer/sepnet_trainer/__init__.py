"""Training, from a table, from images or from your own network. It needs the extra `train`.

    model = train(frame, Config(target=["income"], fair=["sex"]), out="models/adult")

The names below are the public interface. Modules that start with an underscore are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sepnet._errors import require_extra
from ._config import Config, Schedule
from ._extra import require_training

if TYPE_CHECKING:
    from ._estimators import ParetoClassifier, ParetoRegressor
    from ._modalities import Objective
    from ._pipeline import train, train_module

__all__ = [
    "Config",
    "Objective",
    "ParetoClassifier",
    "ParetoRegressor",
    "Schedule",
    "train",
    "train_module",
]

# These import torch, and `sepnet --help` imports this package without it.
_HOMES = {
    "Objective": "_modalities",
    "ParetoClassifier": "_estimators",
    "ParetoRegressor": "_estimators",
    "train": "_pipeline",
    "train_module": "_pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_training()
    if _HOMES[name] == "_estimators":
        require_extra(name, "train", ["sklearn"])
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
