"""Choosing a ray: scoring rays on labelled rows, searching them, and certifying bounds."""

from . import notices
from .certification import holds, worst_case
from .evaluator import Evaluator
from .holdout import as_signals, evaluator_of, on_lattice, share_among
from .lattice import Lattice
from .search import nearest_ray
from .selective import with_selective_marked
from .selector import Selector, front_to_store
from .steps import Step, steered_limits
from .training_scores import training_scores_of
