"""One network for every trade-off between your objectives.

    model = sepnet.load("exported_models/adult")
    model.predict(records, ray=(0.3, 0.7))
    model.front()
    model.select(max={"parity_gap": 0.02})

The names below are the public interface. Modules that start with an underscore are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Audit",
    "Description",
    "Drift",
    "Front",
    "Model",
    "Predictions",
    "Selection",
    "SepnetError",
    "load",
]

if TYPE_CHECKING:
    from ._documents import Audit, Description, Drift, Front, Predictions, Selection
    from ._errors import SepnetError
    from ._model import Model, load
else:
    # These import NumPy, polars and pydantic, and `sepnet --help` needs none of them.
    _HOMES = {
        "Audit": "_documents",
        "Description": "_documents",
        "Drift": "_documents",
        "Front": "_documents",
        "Predictions": "_documents",
        "Selection": "_documents",
        "SepnetError": "_errors",
        "Model": "_model",
        "load": "_model",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
