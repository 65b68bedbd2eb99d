"""`sepnet.connect`: a served model, behind the methods of a local one."""

from .client import Client, connect
