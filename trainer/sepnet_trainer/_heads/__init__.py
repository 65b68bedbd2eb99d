"""The SEPNets that read base models' logits, whatever those models read. A target chooses one."""

from .choice import ChoiceHead
from .head import Head, HeadData
from .residual import ResidualHead
from .rule import ProbabilityHead, RuleHead
from .terms import LINEAR_TERMS, can_solve
