"""The `sepnet` entry point, and the commands that need neither torch nor a server."""
