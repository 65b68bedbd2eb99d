"""The JSON documents that the routes, the commands and `Model` all answer with."""

from .answers import (
    Answer,
    ClassPrediction,
    Deferral,
    Explained,
    Explanation,
    Live,
    LivePolicyState,
    Notice,
    OptionPrediction,
    Prediction,
    Predictions,
    Reason,
    ValuePrediction,
)
from .evidence import (
    Alternative,
    Audit,
    Change,
    Comparison,
    Drift,
    GroupChange,
    Impact,
    Movement,
    Price,
    RiskBand,
    Section,
)
from .fronts import (
    Dial,
    Front,
    Gain,
    GroupReport,
    Hypervolume,
    LiveStep,
    Point,
    PolicyCheck,
    Scored,
    Selection,
    Status,
    Verdict,
)
from .models import Calibration, Description, PolicyChange, PolicyRay, Recalibration, UnmetPolicy
