"""The best rule for a trade-off among costs, rates, gaps and outcomes, from each row's chances.

Every such figure is a sum over rows of what the row's answer adds to it. So the best rule gives
each row the answer with the lowest weighted sum of those terms, and only the weights, or
*multipliers*, remain to be found.
"""

from .correction import corrected
from .dial import Dial, Lattice, solve_dial
from .programme import TIE_BREAK, Programme, Terms, Worst
