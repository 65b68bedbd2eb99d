"""Compare methods on several criteria, with partial orders and their ufg depth.

>>> ranking = rank(
...     {
...         "problem": ["P1", "P1", "P2", "P2", "P3", "P3"],
...         "method": ["Adam", "SGD"] * 3,
...         "accuracy": [0.9, 0.8, 0.7, 0.8, 0.9, 0.7],
...         "seconds": [10, 20, 30, 20, 30, 20],
...     },
...     maximize="accuracy",
... )
>>> [(each["problem"], each["edges"]) for each in ranking["problems"]]
[('P1', [['Adam', 'SGD']]), ('P2', [['SGD', 'Adam']]), ('P3', [])]
"""

from sepnet._ranking.document import Ranking
from sepnet._ranking.rank import rank

__all__ = ["Ranking", "rank"]
