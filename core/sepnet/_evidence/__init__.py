"""What a model shows of itself: fronts, verdicts on bounds, audits, drift and reasons."""

from .audit import about_data, compute_audit
from .drift import DriftMonitor, SeriesExtractor, about_reading
from .filtering import signs_of_filtering
from .fronts import compute_front, compute_selection
from .reasons import check_reasons, stronger_backgrounds, with_reasons
from .verdicts import check_policy_on
from .wording import parse_wording
