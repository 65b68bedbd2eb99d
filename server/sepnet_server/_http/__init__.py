"""sepnet's own HTTP interface: connections, the gateway, the routes, and the bodies they read."""

from .connection import Connection
from .gateway import Gateway
from .models import add_model_routes
from .openapi import DEFAULT_TAG, path_parameter
from .prediction_routes import add_prediction_route
from .records import check_rows, expanded, json_in, refuse_misplaced
from .site import DOCS_FILES, add_page, get_and_head, server_routes
