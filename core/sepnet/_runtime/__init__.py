"""A bundle at work: running its graphs, the path from records to predictions, and freezing.

The server and the commands use the `Predictor`, which `Model` also has behind it.
"""

from .batch import (
    Batch,
    Call,
    Outputs,
    PreparedCall,
    RayParser,
    Result,
    TradeOff,
    check_count,
    policy_names,
    prepare_batch,
    row_policies,
)
from .freeze import freeze, frozen_warnings
from .labelled import EncodedRows, read_labelled
from .ladder_runner import LadderRunner, probe_rows
from .predictor import Predictor
from .runner import Runner, scorer_of
