"""Base models that have a graph of their own: a text's, an image's, or the user's.

A `Runner` runs one between the encoder and the SEPNet. Each kind says only how its graph takes
rows. A new kind is a subclass in a file of its own, and a line in `BASE_GRAPHS`.
A `Ladder` has several graphs, of which a row takes as many as its ray is willing to pay for.
"""

from .base_graph import BaseGraph, RowName
from .ladder import LENGTHS, POSITIONS, STATE, ImageLadder, Ladder, Rung, TextLadder
from .text import TextGraph, run_on_ids
from .user_model import UserGraph

BASE_GRAPHS: dict[str, type[BaseGraph]] = {
    "network": BaseGraph,
    "text": TextGraph,
    "user": UserGraph,
}
"""By the `kind` that a manifest stores."""
LADDERS: dict[str, type[Ladder]] = {"text": TextLadder, "image": ImageLadder}
