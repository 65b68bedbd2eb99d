"""The teachers: cross-fitted models whose predictions are what a table's SEPNet reads.

The best decision under a fairness constraint depends on a row only through two things: how likely
each label is, and how likely each group is. Teachers estimate both, once for all rays, and better
than a conditioned network can. The SEPNet is left with the trade-off itself.
"""

FOLDS = 5
