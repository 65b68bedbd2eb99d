"""`Model`, the public interface to a loaded bundle, and the commands that change a stored one."""

from .frames import check_frame, frame_like, reason_columns
from .model import Model, load
from .promotion import cannot_meet, promote_candidate, publish_bundle, roll_back, unmet_policies
from .recalibration import compared, recalibrated
from .repricing import repriced
from .stripping import strip_inputs
