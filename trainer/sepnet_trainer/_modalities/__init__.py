"""The kinds of training data. Each supplies what the pipeline cannot know: see `Modality`.

A new kind of input is a `PrepareTable` in its own file, and a line below. Its encoder is its
counterpart in `sepnet._inputs`.
"""

from .celeba import is_celeba, read_celeba
from .compute import prepare_ladder
from .end_to_end import MAX_VALIDATION_ROWS, Recipe, end_to_end_problem
from .image import image_recipe, prepare_images
from .modality import Modality, PrepareTable
from .module import ModuleModality, Objective, check_arguments
from .table import TabularModality

TABLE_MODALITIES: list[PrepareTable] = [prepare_ladder, prepare_images, TabularModality]
"""`train` tries them in turn. The last takes any table."""
