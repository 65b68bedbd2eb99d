"""The models behind the routes: loading and swapping them, and the queues of their work."""

from .accepted import ACCEPTED_FOLDER
from .batcher import MAX_BATCH_ROWS
from .body_reader import CUT_OFF, HEADERS, invalid_body, too_large
from .messages import BodyLimits, Job, NeedsIsolation, Origin, Parsed, Parser, Reply, Upload, Writer
from .queries import (
    QUERY_NAMES,
    AuditQuery,
    FrontQuery,
    HypervolumeQuery,
    ModelQuery,
    PredictQuery,
    SelectQuery,
    TradeOffQuery,
)
from .served import ServedModel
from .service import Service
