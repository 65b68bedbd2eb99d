"""The HTTP server behind `sepnet serve`. Its routes are public; its modules are private."""
