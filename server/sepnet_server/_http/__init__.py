"""sepnet's own HTTP interface: the gateway, the routes, and the bodies that they read."""

from .gateway import Gateway
from .models import add_model_routes
from .predict import answer
from .protocol import Connection
from .records import check_rows, expanded, json_in, refuse_misplaced
from .site import DOCS_FILES, add_page, get_and_head, server_routes
