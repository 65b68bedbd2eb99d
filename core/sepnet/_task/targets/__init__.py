"""The kinds of target. Each owns all that is particular to it, so no other code asks its kind.

A new kind is a subclass of `Target` in a file of its own, and a line in `TARGETS`. Its half in the
trainer is in `sepnet_trainer._targets`.
"""

from .answer import AnswerTarget
from .classes import ClassTarget
from .costs import Costs
from .decision import DecisionTarget, Reviewer
from .measure import Measure
from .numeric import NumericTarget
from .options import FACTORS, PROPENSITY_PART, Menu, OptionOutcome, OptionTarget, OutcomeFormat
from .target import Target

TARGETS: dict[str, type[Target]] = {
    "classes": ClassTarget,
    "numeric": NumericTarget,
    "decision": DecisionTarget,
    "options": OptionTarget,
    "answer": AnswerTarget,
}
"""By the `kind` that a manifest stores."""
