"""The Open Inference Protocol under /v2, which Triton's and KServe's clients speak."""

from .inference import metadata
from .routes import add_v2_routes
