"""The SEPNets that read base models' logits, whatever those models read. A target chooses one."""

from .cascade import CascadeHead, Gate, confidence_margins, first_stop, logit_spans
from .choice import ChoiceHead
from .head import Head, HeadData
from .residual import ResidualHead
from .rule import ProbabilityHead, RuleHead
from .spaced import SpacedHead
from .terms import LINEAR_TERMS, can_solve
