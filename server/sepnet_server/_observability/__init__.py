"""What an operator sees: JSON logs, Prometheus metrics and the decision log."""

from .access import AccessLog
from .decisions import DecisionLog
from .logs import LOG_CONFIG, log, logger
from .metrics import SHARED_FOLDER, Metrics, remove_folder_of_orphan
