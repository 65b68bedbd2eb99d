"""The models behind the routes: loading and swapping them, and the queues of their work."""

from .accepted import ACCEPTED_FOLDER
from .exchange import SMALL_BYTES, Channel, Exchange, Head
from .keyring import Key
from .messages import (
    JSON_HEADERS,
    BodyLimits,
    JsonWriter,
    NeedsIsolation,
    Parsed,
    Parser,
    Reply,
    Upload,
    Writer,
    invalid_body,
    too_large,
)
from .prediction import predict
from .queries import (
    QUERY_NAMES,
    AuditQuery,
    DriftQuery,
    FrontQuery,
    HypervolumeQuery,
    ModelQuery,
    PredictQuery,
    SelectQuery,
    TradeOffQuery,
)
from .served import ServedModel
from .service import Service
