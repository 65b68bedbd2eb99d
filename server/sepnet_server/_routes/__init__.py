"""The routes. They parse, call a model, and format its answer."""
