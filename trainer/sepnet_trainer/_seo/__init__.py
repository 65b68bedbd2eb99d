"""The paper's method: a SEPNet, trained by self-evolutionary optimisation (SEO).

Start at `optimise` in algorithm.py, which is Algorithm 1. It knows nothing of tables or images:
whoever calls it describes the data, the network and the losses as a `Problem`.
"""

from .algorithm import Trained, optimise
from .film import LOG_PHI_UNIT, Film, Inputs, SEPNet, infer, named_layers
from .learner import Descent, Optimiser
from .losses import Loss
from .problem import Batch, Problem, Validation, shuffled_batches, validation_on
from .strategy import OFFSETS, POPULATION, DefaultStrategy, Strategy
