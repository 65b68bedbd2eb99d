"""A loaded bundle at work: predictions, fronts, the selection of a ray, evidence and freezing.

`Model` is the public face of all this. The server and the commands use the `Predictor` behind it.
"""

from .batch import (
    Batch,
    Call,
    Outputs,
    PreparedCall,
    Result,
    TradeOff,
    check_count,
    policy_names,
    prepare_batch,
    row_policies,
)
from .drift import Observer, about_reading
from .evaluator import Evaluator
from .frames import check_frame, frame_like, reason_columns
from .freeze import frozen_warnings
from .fronts import compute_front
from .holdout import evaluator_of, holdout_of
from .labelled import EncodedRows, read_labelled
from .model import Model, load
from .predictor import Predictor, scorer_of
from .promotion import cannot_meet, promote_candidate, publish_bundle, roll_back, unmet_policies
from .reasons import check_reasons, with_reasons
from .recalibration import front_to_store, recalibrated
from .selector import pilot_of
from .stripping import strip_inputs
from .verdicts import check_policy_on
