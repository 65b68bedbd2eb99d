"""The libraries that only training needs."""

from importlib.util import find_spec

from sepnet._errors import SepnetError

TRAINING_LIBRARIES = ("torch", "onnxscript", "lightgbm")


class MissingExtraError(SepnetError, ImportError):
    code = "missing_extra"


def require_training_extra() -> None:
    if missing := [name for name in TRAINING_LIBRARIES if find_spec(name) is None]:
        raise MissingExtraError(
            f"Training needs the extra `train` (sepnet[train]), which brings {', '.join(missing)}. "
            'In a checkout, run: pip install ".[train]"'
        )
