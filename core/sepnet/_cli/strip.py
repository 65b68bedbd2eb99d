"""`sepnet strip`: take the inputs of your rows out of a model."""

from .._bundle import read_bundle, storage_of
from .._model import strip_inputs
from .._reports import console
from .flags import Folder


def strip(model: Folder, /) -> None:
    """Replace the held-out rows' inputs by what a new bundle keeps. This cannot be undone.

    Predictions and policies stay as they are. The previous version and a model that waits to be
    promoted are stripped too.
    """
    out = console()
    if stripped := strip_inputs(model):
        out.print(f"Stripped: {', '.join(stripped)}.")
        out.print(f"{storage_of(model)} is version {read_bundle(model).version}.")
    else:
        out.print(f"{storage_of(model)} holds no inputs.")
