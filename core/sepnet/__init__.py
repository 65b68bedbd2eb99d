"""One network for every trade-off between your objectives.

    model = sepnet.load("exported_models/adult")  # or sepnet.connect("http://localhost:8000")
    model.predict_frame(frame, ray=(0.3, 0.7))
    sepnet.plot(model.front())
    model.select(max={"parity_gap": 0.02})

The names below are the public interface, with the modules `sepnet.ranking`, `sepnet.mlflow` and
`sepnet.litellm`. Modules that start with an underscore are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Audit",
    "Client",
    "Description",
    "Drift",
    "Front",
    "Model",
    "Predictions",
    "Selection",
    "SepnetError",
    "SepnetWarning",
    "connect",
    "load",
    "plot",
]

if TYPE_CHECKING:
    from ._client import Client, connect
    from ._documents import Audit, Description, Drift, Front, Predictions, Selection
    from ._errors import SepnetError, SepnetWarning
    from ._model import Model, load
    from ._reports import plot
else:
    # These import NumPy, polars and pydantic, and `sepnet --help` needs none of them.
    _HOMES = {
        **dict.fromkeys(__all__, "_documents"),
        **dict.fromkeys(["Client", "connect"], "_client"),
        **dict.fromkeys(["SepnetError", "SepnetWarning"], "_errors"),
        **dict.fromkeys(["Model", "load"], "_model"),
        "plot": "_reports",
    }

    def __getattr__(name: str) -> object:
        if name == "mlflow":
            return import_module(f"{__name__}.mlflow")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
