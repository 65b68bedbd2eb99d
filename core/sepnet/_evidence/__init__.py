"""What a model shows of itself: fronts, verdicts on bounds, audits, drift and reasons."""

from .audit import about_data, compute_audit, what_is_traded
from .drift import DriftMonitor, DriftRows, SeriesExtractor, Setting, drift_of, setting_of
from .filtering import signs_of_filtering
from .fronts import compute_front, compute_selection
from .reasons import check_reasons, stronger_backgrounds, with_reasons
from .sensitive import Cells, SensitiveColumns
from .verdicts import check_policy_on
from .wording import parse_wording
